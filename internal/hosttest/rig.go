package hosttest

import (
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// Rig is a server that a test restarts with other settings for one native plugin.
type Rig struct {
	testing.TB
	*host.Host
	Config host.Config
	// Plugin names the one that takes the settings.
	Plugin string
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Open stops the server if it runs, and starts it until the test ends.
func (r *Rig) Open(settings string) (err error) {
	if r.Host != nil {
		r.Close()
	}
	r.Config.NativeSettings = map[string]string{r.Plugin: settings}
	if r.Host, err = host.New(r.Config); err == nil {
		r.Cleanup(r.Close)
	}
	return err
}

// Types returns a plugin that only declares a schema.
func Types(name, schema string) *plugin.Plugin {
	return plugin.New(plugin.Info{Schema: &abi.Schema{Name: name, Text: schema}})
}
