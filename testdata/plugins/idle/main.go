// Idle is the least that a plugin in Go can be. A test makes others of it by
// replacing its name in the built file.
package main

import "github.com/thwonk-host/thwonk/sdk/plugin"

func init() {
	plugin.Declare(plugin.Info{Name: "idle0000"})
	plugin.OnJoin(plugin.Observe, func(*plugin.Tx, plugin.Join) error { return nil })
}

func main() {}
