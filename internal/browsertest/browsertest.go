// Package browsertest drives headless Chromium for tests. It imports no other
// package of this module.
package browsertest

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const (
	// browserVariable names the browser. With it set, a test cannot skip.
	browserVariable = "THWONK_TEST_CHROMIUM"
	// shotsVariable names a folder for screenshots.
	shotsVariable = "THWONK_TEST_SHOTS"

	// patience is how long one step may take on a loaded machine.
	patience  = 90 * time.Second
	pollEvery = 25 * time.Millisecond
)

// Page is a tab. Its methods fail the test on any error.
type Page struct {
	// Context is for calling chromedp directly.
	Context context.Context
	t       testing.TB
}

// Open starts a browser that lasts until the test ends, and can reach only
// loopback. An uncaught exception fails the test, and the console is logged.
func Open(t testing.TB, more ...chromedp.ExecAllocatorOption) *Page {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv(browserVariable), "chromium"))
	if err != nil && os.Getenv(browserVariable) == "" {
		t.Skip("this test needs chromium on PATH, or a browser named by " + browserVariable)
	} else if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.StartTimeout(patience), chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		// Chromium's own sandbox refuses to run as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(closeBrowser)
	return newPage(browser, t)
}

func newPage(parent context.Context, t testing.TB) *Page {
	t.Helper()
	tab, closeTab := chromedp.NewContext(parent)
	var listening sync.WaitGroup
	t.Cleanup(listening.Wait)
	t.Cleanup(closeTab)
	// The first call starts the tab, which then lives as long as that call's context.
	if err := chromedp.Do(tab); err != nil {
		t.Fatal(err)
	}
	messages := chromedp.Console(tab)
	listening.Go(func() {
		for message, err := range messages {
			switch {
			case err != nil:
				return
			case message.IsException():
				t.Errorf("the page threw: %s", message)
			default:
				t.Logf("console: %s", message)
			}
		}
	})
	return &Page{Context: tab, t: t}
}

// Run runs one action of chromedp and returns its value.
func Run[T any](p *Page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.Context, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		p.t.Fatal(err)
	}
	return value
}

// Eval returns the value of a JavaScript expression, waiting for it if it is a promise.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return Run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Do runs steps in order.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	Run(p, chromedp.Steps(steps...))
}

// Await waits until a JavaScript expression is truthy.
func (p *Page) Await(expression string) {
	p.t.Helper()
	for end := time.Now().Add(patience); !Eval[bool](p, "Boolean("+expression+")"); time.Sleep(pollEvery) {
		if time.Now().After(end) {
			p.t.Fatalf("%s never came true; the page reads:\n%s", expression, Eval[string](p, "document.body.innerText"))
		}
	}
}

// Shoot saves the page as NAME.png, if THWONK_TEST_SHOTS names a folder.
func (p *Page) Shoot(name string) {
	p.t.Helper()
	const lossless = 100
	if folder := os.Getenv(shotsVariable); folder != "" {
		if err := os.WriteFile(filepath.Join(folder, name+".png"), Run(p, chromedp.FullScreenshot(lossless)), 0o600); err != nil {
			p.t.Fatal(err)
		}
	}
}
