package console_test

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/browsertest"
)

// markup is a name that would add an element, if it were not kept as text.
const markup = `<img src=x id=planted><b>ada</b>`

const (
	wide, narrow = 1280, 390
	tall         = 800
)

var silence = slog.New(slog.DiscardHandler)

// serve starts a server whose plugins may fault.
func serve(t *testing.T, config host.Config) *host.Host {
	t.Helper()
	const patientMS = 20_000
	config.Admin, config.Listen, config.Workers, config.Log = ":0", ":0", 1, silence
	config.Limits.DeadlineMS, config.Limits.StartDeadlineMS = patientMS, patientMS
	server, err := host.New(config)
	check(t, err)
	t.Cleanup(server.Close)
	return server
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// operator works the console as a person does: by labels, with the mouse and the keys.
type operator struct {
	*browsertest.Page
	t *testing.T
}

func signIn(t *testing.T, address, token string) operator {
	t.Helper()
	o := operator{browsertest.Open(t), t}
	o.Do(chromedp.Navigate(address + "/#token=" + token))
	// Refreshing sooner shortens every wait, and gives a refresh more chances to disturb something.
	o.run(`const after = setTimeout; window.setTimeout = (act, ms) => after(act, ms === 1000 ? 200 : ms)`)
	o.sees(".status", "Live")
	return o
}

// labelled is an expression for the first element that matches selector and whose text starts with label.
func labelled(selector, label string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => e.textContent.startsWith(%q))`, selector, label)
}

func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("\n")`, selector)
}

// sees waits until each of the texts is in what selector matches.
func (o operator) sees(selector string, texts ...string) {
	o.t.Helper()
	for _, text := range texts {
		o.Await(textOf(selector) + ".includes(" + strconv.Quote(text) + ")")
	}
}

func (o operator) counts(selector string, want int) {
	o.t.Helper()
	o.Await(fmt.Sprintf(`document.querySelectorAll(%q).length === %d`, selector, want))
}

// holds fails unless an expression is true already.
func (o operator) holds(expression string) {
	o.t.Helper()
	if !browsertest.Eval[bool](o.Page, "Boolean("+expression+")") {
		o.t.Errorf("%s is false", expression)
	}
}

func (o operator) run(script string) {
	o.t.Helper()
	browsertest.Eval[bool](o.Page, "{"+script+"}; true")
}

func (o operator) click(selector, label string) {
	o.t.Helper()
	o.Await(labelled(selector, label))
	at := browsertest.Eval[[2]float64](o.Page, `(e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+labelled(selector, label)+`)`)
	o.Do(chromedp.MouseClickXY(at[0], at[1]))
}

func (o operator) goTo(title string) {
	o.t.Helper()
	o.click("nav a", title)
	o.sees("h1", title)
	o.sees(".status", "Live")
}

// fill replaces what is in the control of that name.
func (o operator) fill(name, text string) {
	o.t.Helper()
	control := fmt.Sprintf(`(document.querySelector("dialog[open]") ?? document).querySelector("[name=%s]")`, name)
	o.Await(control)
	o.run(control + ".focus();" + control + ".select()")
	// Each key takes three round trips, so the start of a long text is pasted.
	const longestTyped = 12
	if line, _, _ := strings.Cut(text, kb.Enter); len(line) > longestTyped {
		o.run(fmt.Sprintf(`document.execCommand("insertText", false, %q)`, line))
		o.Do(chromedp.KeyEvent(text[len(line):]))
		return
	}
	o.Do(chromedp.KeyEvent(kb.Backspace + text))
}

func (o operator) choose(name, value string) {
	o.t.Helper()
	o.Do(chromedp.SetValue(chromedp.CSS("select[name="+name+"]"), value))
}

// confirm goes ahead in the dialog, and waits for the news that it is done.
func (o operator) confirm(verb, news string) {
	o.t.Helper()
	o.click("dialog[open] button", verb)
	o.counts("dialog[open]", 0)
	o.sees("#toast", news)
}

// outwaitRefresh returns once the page has been loaded and drawn again: a load starts only after the last has been drawn.
func (o operator) outwaitRefresh(route string) {
	o.t.Helper()
	o.run("performance.clearResourceTimings()")
	o.Await(fmt.Sprintf(`performance.getEntriesByType("resource").filter(r => r.name.includes(%q)).length >= 2`, "/api/"+route))
}

// fits checks that on a phone nothing is cut off or scrolls sideways, and that no name has become markup.
func (o operator) fits() {
	o.t.Helper()
	o.Do(chromedp.EmulateViewport(narrow, tall))
	o.Await(`innerWidth < 640 && !document.querySelector(".diagram:not(.small)")`)
	spills := browsertest.Eval[[]string](o.Page, `[...document.querySelectorAll("html, .card, .scroller, dialog[open]")]
		.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent.slice(0, 200))`)
	if len(spills) > 0 {
		o.t.Errorf("too wide for a phone:\n%s", strings.Join(spills, "\n"))
	}
	o.holds(`!document.querySelector("#planted, b")`)
	o.Do(chromedp.EmulateViewport(wide, tall))
	o.Await(`innerWidth > 640 && !document.querySelector(".diagram.small")`)
}
