// Tour is a plugin that tries the parts of the SDK which differ in Wasm.
package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// kept shows whether the instance has been replaced, and what became of
// strings from earlier messages.
var kept []string

var tries = map[string]func(tx *plugin.Tx, text string) any{
	"keep":  func(_ *plugin.Tx, text string) any { kept = append(kept, text); return len(kept) },
	"kept":  func(*plugin.Tx, string) any { return strings.Join(kept, " ") },
	"panic": func(*plugin.Tx, string) any { return kept[len(kept)] },
	"now":   func(tx *plugin.Tx, _ string) any { return tx.Now().Equal(time.Now()) },
	"print": func(_ *plugin.Tx, text string) any { n, _ := fmt.Println(text); return n },
	"rand":  func(tx *plugin.Tx, _ string) any { return fmt.Sprint(tx.Rand().Uint64(), rand.Uint64()) },
	"zone": func(_ *plugin.Tx, name string) any {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return err
		}
		return time.Date(2030, time.July, 1, 12, 0, 0, 0, time.UTC).In(zone).Format("15:04")
	},
	"visit": func(tx *plugin.Tx, text string) any {
		for n := range int32(500) {
			EnsureRow(tx, n).SetText(text)
		}
		visits := 0
		for row := range EachRow(tx) {
			if row.SetVisits(row.Visits() + 1); row.Text() == text {
				visits += int(row.Visits())
			}
		}
		return visits
	},
}

func init() {
	plugin.Declare(plugin.Info{Schema: Schema})
	OnTry(plugin.Handle, func(tx *plugin.Tx, try Try) error {
		tx.Reply(Result{Text: fmt.Sprint(tries[try.What](tx, try.Text))})
		return nil
	})
}

func main() {}
