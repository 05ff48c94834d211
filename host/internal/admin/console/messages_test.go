package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/client"
)

// unroundable is the first integer that a JavaScript number cannot hold.
const unroundable = "9007199254740993"

// proxy serves the console under a prefix, and counts the traces that are open.
type proxy struct {
	address string
	traces  atomic.Int32
}

func behindProxy(t *testing.T, server *host.Host) *proxy {
	t.Helper()
	admin, err := url.Parse(server.Info().Admin)
	check(t, err)
	p := &proxy{}
	forward := httputil.NewSingleHostReverseProxy(admin)
	front := httptest.NewServer(http.StripPrefix("/game", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/trace" {
			p.traces.Add(1)
			defer p.traces.Add(-1)
		}
		forward.ServeHTTP(w, r)
	})))
	t.Cleanup(front.Close)
	p.address = front.URL + "/game"
	return p
}

func (p *proxy) carries(t *testing.T, want int32) {
	t.Helper()
	if !hosttest.Eventually(func() bool { return p.traces.Load() == want }) {
		t.Fatalf("%d traces are open, want %d", p.traces.Load(), want)
	}
}

func sends(o operator) {
	const data = `document.querySelector("textarea").value`
	o.goTo("Send")
	o.choose("type", "probe.Put")
	o.Await(data + `.includes('"secret": ""')`)
	o.fill("data", `{"key": 1,`)
	o.click("main button", "Send")
	o.sees("[role=alert]", "not JSON")
	o.fill("data", `{"colour": 1}`)
	o.click("main button", "Send")
	o.sees(".results li:first-child", "invalid", "colour")
	o.fill("data", `{"key": 1,`+kb.Enter+`"x": `+unroundable+`}`)
	o.click("main button", "Send")
	o.sees(".results li:first-child", "okprobe.Put")

	o.choose("type", "probe.Earn")
	o.sees("form", "Earn adds", "Its reply is probe.Earned")
	o.choose("holder", "account")
	o.fill("target", markup+kb.Enter)
	o.sees(".results li:first-child", "okprobe.Earn", markup, `"total": 1`)
	o.fits()

	o.choose("type", "probe.Put")
	o.Await(data + `.includes("` + unroundable + `")`)
	o.click("main button", "Reset")
	o.Await(data + `.includes('"x": 0')`)
}

func inspects(o operator, player *client.Client) {
	o.goTo("Objects")
	o.sees(".thing", "probe.Thing", unroundable)
	for key := 2; key <= 25; key++ {
		say(o.t, player, "probe.Put", fmt.Sprintf(`{"key": %d, "secret": "<b>%d</b>"}`, key, key))
	}
	say(o.t, player, "probe.Ping", `{}`)
	o.click(".chip", "probe.Counter 1")
	o.counts(".thing", 1)
	o.click(".chip", "probe.Thing 25")
	o.counts(".thing", 20)
	o.sees(".thing", markup, "<b>2</b>")
	o.fits()
	o.click("button", "Next")
	o.counts(".thing", 5)
	o.click("button", "Previous")
	o.counts(".thing", 20)

	o.click(".thing a", markup)
	o.sees(".thing", "probe.Wallet", "total1")
	o.choose("holder", "room")
	o.fill("name", "nowhere"+kb.Enter)
	o.sees(".empty", "No room named nowhere")
	o.choose("holder", "account")
	o.fill("name", "")
	o.run(`document.execCommand("insertText", false, "n".repeat(300))`)
	o.click("button", "Look")
	o.sees(".status", "Failing")
	o.sees("[role=alert]", "must be 1 to")
}

func traces(o operator, player *client.Client, proxy *proxy) {
	t := o.t
	o.goTo("Trace")
	o.sees(".tally", "Following")
	proxy.carries(t, 1)
	say(t, player, "probe.Ping", `{"text": "<b>hello</b>"}`)
	o.sees(".trace", "probe.Ping", "probe.Pong", markup, "<b>hello</b>")

	o.fill("type", "probe.Ping"+kb.Enter)
	o.sees(".tally", "Following0 messages")
	say(t, player, "probe.Ping", `{"n": 1}`)
	o.click(".trace summary", "")
	o.sees(".story", "From the client", "probe", "handle", `"n": 1`)
	o.fits()
	// An open row stays, however many come after it.
	for n := range 220 {
		check(t, player.SendJSON("probe.Ping", fmt.Appendf(nil, `{"n": %d}`, 1000+n)))
	}
	o.sees(".tally", "Held while you read", "221 messages")
	o.counts(".trace details", 1)
	o.click(".trace summary", "")
	o.counts(".trace details", 200)
	o.sees(".trace details:first-child", `"n": 1219`)
	o.holds("!" + textOf(".trace") + `.includes("probe.Pong")`)

	o.click("button", "Pause")
	proxy.carries(t, 0)
	o.click("button", "Clear")
	o.sees(".empty", "The trace is off")
	o.click("button", "Resume")
	proxy.carries(t, 1)
	o.goTo("Rooms")
	proxy.carries(t, 0)
}

func graphs(o operator) {
	o.goTo("Overview")
	o.sees(".tiles", "Players1", "Plugins1")
	o.counts(".chart polyline", 8)
	// The traffic of the steps before has lifted its line off the axis.
	o.holds(`[...` + labelled(".chart", "Traffic") + `.querySelector("polyline").points].some(point => point.y < 900)`)
	o.run(`document.querySelector(".chart svg").focus()`)
	o.Do(chromedp.KeyEvent(kb.ArrowLeft))
	o.counts(".chart .cursor", 1)
	o.fits()
}
