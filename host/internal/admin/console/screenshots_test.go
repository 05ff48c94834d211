package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
	"github.com/thwonk-host/thwonk/internal/browsertest"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/plugins/arena/bot"
)

// TestScreenshots pictures every page during a match of bots, for a person to look at.
func TestScreenshots(t *testing.T) {
	if os.Getenv("THWONK_TEST_SHOTS") == "" {
		t.Skip("set THWONK_TEST_SHOTS to a folder for the pictures")
	}
	plugins := t.TempDir()
	for _, name := range []string{"arena", "chat", "leaderboard", "achievements"} {
		settings, err := os.ReadFile(filepath.Join(wasmtest.Root(), "plugins/demo/settings", name+".toml"))
		check(t, err)
		hosttest.Install(t, plugins, filepath.Join(wasmtest.Root(), "plugins", name), name, string(settings))
	}
	write(t, plugins, "probe.wasm", wasmtest.Build(t, probeSource))
	server := serve(t, host.Config{Plugins: plugins, Data: t.TempDir(), Impair: host.Impair{LatencyMS: 12, JitterMS: 4, LossPercent: 1}})
	o := signIn(t, server.Info().Admin, server.Info().Token)

	var bots sync.WaitGroup
	t.Cleanup(bots.Wait)
	for i, name := range []string{"amber", "basalt", "cobalt", "dune", "ember", "flint", "garnet", "heather", "indigo", "jasper"} {
		c := hosttest.Dial(t, server, name, nil)
		bots.Go(func() { _ = bot.Play(t.Context(), c, uint64(i)) })
	}
	o.Await(`document.querySelector(".chart polyline")?.points.length > 40`)

	shoot := func(name string) {
		o.fits()
		for _, view := range []struct {
			name, scheme string
			width        int64
		}{{"narrow", "light", narrow}, {"dark", "dark", wide}, {"wide", "light", wide}} {
			_, err := chromedp.Call(o.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}},
			})
			check(t, err)
			o.Do(chromedp.EmulateViewport(view.width, tall))
			o.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 0, 0))
			o.run(`scrollTo(0, 0)`)
			browsertest.Eval[float64](o.Page, `new Promise(requestAnimationFrame)`)
			o.Shoot(strings.ToLower(name) + "-" + view.name)
		}
	}
	shoot("overview")

	visitor := hosttest.Dial(t, server, markup, nil)
	say(t, visitor, "probe.Fail", `{"how": "panic"}`)
	write(t, plugins, "chat.toml", []byte("lines_per_minut = 10"))
	server.Refresh()
	for i := range 3 {
		hosttest.Join(t, server, fmt.Sprint("duellist", i), fmt.Sprint("duel-", i/2+1))
	}
	for _, title := range []string{"Plugins", "Wiring", "Rooms", "Objects", "Players"} {
		o.goTo(title)
		shoot(title)
	}
	o.click("td button", "Ban")
	o.fill("reason", "Spamming the chat")
	shoot("dialog")
	o.confirm("Ban", "Banned")
	o.goTo("Bans")
	shoot("bans")

	o.run(`location.hash = "/plugins?file=probe"`)
	o.click(".fault summary", "")
	shoot("plugin")
	o.run(`location.hash = "/wiring?type=arena.Kill"`)
	o.sees("h2", "arena.Kill")
	shoot("type")
	o.run(`location.hash = "/send?type=chat.Say"`)
	o.fill("data", `{"text": "The server restarts in five minutes."}`)
	o.click("main button", "Send")
	o.counts(".results li", 1)
	shoot("send")
	o.run(`location.hash = "/trace?type=arena.Damage,arena.Kill,arena.Spawn,arena.Collect"`)
	o.Await(`document.querySelectorAll(".trace details").length > 12`)
	o.click("button", "Pause")
	o.click(".trace details:nth-child(3) summary", "")
	shoot("trace")

	o.goTo("Overview")
	server.Close()
	o.sees(".status", "Offline")
	shoot("offline")
	o.click("button", "Sign out")
	shoot("signin")
}
