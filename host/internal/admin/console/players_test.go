package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/client"
)

func TestPlayersAndRooms(t *testing.T) {
	server := serve(t, host.Config{})
	o := signIn(t, server.Info().Admin, server.Info().Token)
	kicksAndBans(o, server)
	refreshDisturbsNothing(o, server)
	pagesRooms(o, server)
}

func toldWhy(t *testing.T, c *client.Client, why string) {
	t.Helper()
	if !hosttest.Eventually(func() bool { return c.Err() != nil }) || !strings.Contains(c.Err().Error(), why) {
		t.Fatalf("the connection's end is %v, want %q in it", c.Err(), why)
	}
}

func kicksAndBans(o operator, server *host.Host) {
	t := o.t
	player := hosttest.Dial(t, server, markup, nil)
	o.goTo("Players")
	o.sees("tbody tr", markup, "main", "udp 127.0.0.1")
	o.Await(`/^[\d.]+ (µs|ms|s)$/.test(` + textOf(`[data-label="Round trip"]`) + `) && /^[\d.]+%$/.test(` + textOf("[data-label=Loss]") + `)`)
	o.fits()

	o.click("td button", "Kick")
	o.sees("dialog[open] h2", markup)
	o.fits()
	o.Do(chromedp.KeyEvent(kb.Escape))
	o.counts("dialog[open]", 0)
	check(t, player.Sync(t.Context()))

	o.click("td button", "Kick")
	o.fill("reason", strings.Repeat("ü", 129))
	o.click("dialog button", "Kick")
	o.sees("dialog [role=alert]", "256")
	o.fill("reason", "take a break")
	o.confirm("Kick", "Kicked "+markup)
	toldWhy(t, player, "take a break")
	o.sees(".empty", "Nobody is connected")

	player = hosttest.Dial(t, server, markup, nil)
	o.click("td button", "Ban")
	o.fill("reason", "<b>rude</b>")
	o.confirm("Ban", "Banned "+markup)
	toldWhy(t, player, "<b>rude</b>")

	o.goTo("Bans")
	o.sees("tbody tr", markup, "<b>rude</b>")
	o.holds(`Math.round((Date.parse(` + textOf("[data-label=Until]") + `) - Date.now()) / 3600e3) === 24`)
	o.click("button", "Ban an account")
	o.fill("account", "eve")
	o.run(`document.execCommand("insertText", false, "\u202enimda")`)
	o.choose("seconds", "")
	o.confirm("Ban", `Banned eve\u202enimda`)
	o.counts("tbody tr", 2)
	o.fits()

	token, err := server.Token(markup, time.Hour)
	check(t, err)
	if c, err := client.Dial(t.Context(), server.Info().URL, client.Options{Token: token}); err == nil {
		c.Close()
		t.Fatal("a banned account joined")
	}
	o.fill("q", "ADA")
	o.counts("tbody tr", 1)
	o.click("td button", "Unban")
	o.confirm("Unban", "Unbanned "+markup)
	o.sees(".empty", "No ban matches")
	hosttest.Dial(t, server, markup, nil)
}

func refreshDisturbsNothing(o operator, server *host.Host) {
	const crowd = 25
	for i := range crowd {
		hosttest.Dial(o.t, server, fmt.Sprintf("guest-m%02d", i), nil)
	}
	o.goTo("Players")
	o.fill("q", "guest"+kb.ArrowLeft)
	o.counts("tbody tr", crowd)
	hosttest.Dial(o.t, server, "guest-b", nil)
	o.counts("tbody tr", crowd+1)
	o.holds(`document.activeElement.value === "guest" && document.activeElement.selectionStart === 4`)

	// A row that comes in above must not move the focused one on the screen.
	o.run(`window.row = ` + labelled("tbody tr", "guest-m24") + `; row.querySelector("button").focus(); window.was = row.getBoundingClientRect().top`)
	hosttest.Dial(o.t, server, "guest-a", nil)
	o.counts("tbody tr", crowd+2)
	o.holds(`scrollY > 0 && row.contains(document.activeElement) && Math.abs(row.getBoundingClientRect().top - was) < 1`)

	o.run(`getSelection().selectAllChildren(row.querySelector("bdi"))`)
	o.sees(".status", "Held")
	hosttest.Dial(o.t, server, "guest-c", nil)
	o.outwaitRefresh("players")
	o.holds(fmt.Sprintf(`getSelection().toString() === "guest-m24" && row.parentNode.children.length === %d`, crowd+2))
	o.run(`getSelection().removeAllRanges()`)
	o.counts("tbody tr", crowd+3)
}

func pagesRooms(o operator, server *host.Host) {
	hosttest.Join(o.t, server, "first", markup)
	for i := range 58 {
		hosttest.Join(o.t, server, fmt.Sprint("sitter", i), fmt.Sprintf("room-%02d", i))
	}
	o.goTo("Rooms")
	o.sees("main", markup, "1–50 of 60")
	o.fits()
	o.click("button", "Next")
	o.sees("main", "51–60 of 60", "room-57")
	o.counts("tbody tr", 10)
	o.fill("q", "main")
	o.counts("tbody tr", 1)
	o.click("td a", "Players")
	o.sees("tbody", "guest-a")
	o.holds(`document.querySelector("[name=room]").value === "main"`)
	o.fill("room", "room-07")
	o.Await("!" + textOf("tbody") + `.includes("guest-a")`)
}
