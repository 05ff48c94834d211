package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const probeSource = "testdata/plugins/probe"

func write(t *testing.T, folder, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(folder, name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func say(t *testing.T, c *client.Client, typeName, data string) {
	t.Helper()
	check(t, c.SendJSON(typeName, []byte(data)))
	check(t, c.Sync(t.Context()))
}

func (o operator) upload(path string) {
	o.t.Helper()
	o.Do(chromedp.SetUploadFiles(chromedp.CSS("dialog[open] input"), []string{path}))
}

// The steps share a server, since compiling the probe is the slow part.
func TestOperatingAPlugin(t *testing.T) {
	folder := t.TempDir()
	server := serve(t, host.Config{Plugins: folder, Data: t.TempDir()})
	proxy := behindProxy(t, server)
	o := signIn(t, proxy.address, server.Info().Token)

	o.goTo("Plugins")
	o.click("button", "Upload a plugin")
	o.upload(write(t, t.TempDir(), "probe.wasm", wasmtest.Build(t, probeSource)))
	o.confirm("Upload", "probe.wasm is running")
	o.sees("tbody tr", "probe", "running")
	o.fits()

	player := hosttest.Dial(t, server, markup, nil)
	sends(o)
	inspects(o, player)
	traces(o, player, proxy)
	showsFaults(o, player)
	changesPlugin(o, server, player)
	write(t, folder, "probe.wasm", []byte("not a module"))
	server.Refresh()
	o.sees("header .badge", "stale")
	o.sees(".notice", server.Plugins()[0].Problem)
	graphs(o)
}

func showsFaults(o operator, player *client.Client) {
	o.goTo("Plugins")
	o.click("td a", "probe")
	o.sees("main", "It has had no faults", "probe.Ping", "handle", "active")
	o.click("th button", "Calls")
	o.sees("tbody tr:first-child", "probe.Ping")

	say(o.t, player, "probe.Fail", `{"how": "panic"}`)
	o.click(".fault summary", "")
	o.sees(".fault[open] summary", "probe was told to panic", "probe.Fail", markup)
	o.sees(".fault[open] pre", "failBy")
	say(o.t, player, "probe.Fail", `{"how": "panic"}`)
	o.counts(".fault", 2)
	o.counts(".fault:last-child[open]", 1)
	o.fits()

	o.goTo("Overview")
	o.sees(".notice", "probe has had 2 faults")
	o.click(".notice a", "probe")
}

func changesPlugin(o operator, server *host.Host, player *client.Client) {
	t := o.t
	earns := func() bool {
		_, err := player.CallJSON(t.Context(), "probe.Earn", []byte("{}"))
		return err == nil
	}
	runs := func(version string) {
		t.Helper()
		o.Await(labelled(".facts div", "Version"+version))
		if got := server.Plugins()[0].Version; got != version || !earns() {
			t.Fatalf("version %s runs, want a working %s", got, version)
		}
	}
	o.click("main button", "Pause")
	o.confirm("Pause", "probe is paused")
	o.sees("header .badge", "paused")
	if earns() {
		t.Error("a paused plugin answered")
	}
	o.click("main button", "Resume")
	o.confirm("Resume", "probe runs again")
	runs("1")
	o.holds("!" + labelled("main button", "Roll back"))

	o.click("main button", "Upload a version")
	o.upload(write(t, t.TempDir(), "broken.wasm", []byte("not a module")))
	o.click("dialog button", "Upload")
	o.counts("dialog[open] [role=alert]", 1)
	runs("1")
	o.upload(write(t, t.TempDir(), "next.wasm", wasmtest.Build(t, probeSource, "-X main.version=2")))
	o.confirm("Upload", "probe.wasm is running")
	runs("2")

	o.click("main button", "Roll back")
	o.confirm("Roll back", "probe is rolled back")
	runs("1")
}

func TestWiringOfFiftyPlugins(t *testing.T) {
	// Each guards its neighbour's Hit, and handles and observes its own types.
	const crowd = 50
	var config host.Config
	nothing := func(*plugin.Tx, plugin.Dynamic) error { return nil }
	for i := range crowd {
		name := fmt.Sprintf("mod%02d", i)
		p := plugin.New(plugin.Info{Schema: &abi.Schema{Name: name, Text: strings.ReplaceAll(
			`<schema name="NAME"><message name="Hit" from="client" doc="A blow."/><message name="Miss"/></schema>`, "NAME", name)}})
		plugin.On(name+".Hit", plugin.Handle, nothing, plugin.In(p))
		plugin.On(name+".Miss", plugin.Observe, nothing, plugin.In(p))
		plugin.On(fmt.Sprintf("mod%02d.Hit", (i+1)%crowd), plugin.Guard, nothing, plugin.In(p))
		config.Native = append(config.Native, p)
	}
	server := serve(t, config)
	o := signIn(t, server.Info().Admin, server.Info().Token)

	o.goTo("Wiring")
	o.sees(".pager", "1–50 of 100")
	o.click("button", "Next")
	o.sees(".diagram", "mod49.Miss")
	o.fill("q", "mod07")
	o.counts(".diagram .type", 3)
	o.sees(".diagram .type", "mod07.Hit", "mod07.Miss", "mod08.Hit")
	o.sees(".diagram .party", "the clients", "mod06")
	o.counts(".wire.guard", 2)
	o.counts(".wire.handle", 1)
	o.counts(".wire.observe", 1)
	o.fits()

	o.run(labelled(".diagram .type", "mod07.Miss") + ".focus()")
	o.counts(".wire.lit.observe", 1)
	o.counts(".wire.lit.guard", 0)

	o.click(".diagram .type", "mod07.Hit")
	o.sees("main", "A blow.")
	o.sees("tbody tr:first-child", "mod06", "guard")
	o.fits()
	o.click("main a", "Send one")
	o.Await(`document.querySelector("[name=type]")?.value === "mod07.Hit"`)

	o.goTo("Plugins")
	o.counts("tbody tr", crowd)
	o.click("th button", "Plugin")
	o.sees("tbody tr:first-child", "mod49")
	o.fill("q", "MOD1")
	o.counts("tbody tr", 10)
	o.click("td a", "mod13")
	o.sees("tbody", "mod14.Hit")
}
