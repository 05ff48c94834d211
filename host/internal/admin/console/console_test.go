package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/browsertest"
	"github.com/thwonk-host/thwonk/internal/bundle"
)

func TestBundleIsFresh(t *testing.T) { bundle.Check(t, "src/main.ts", "static/main.js") }

func TestFromSignInUntilTheServerGoes(t *testing.T) {
	data := t.TempDir()
	server := serve(t, host.Config{Data: data})
	info := server.Info()
	o := operator{browsertest.Open(t), t}
	o.Do(chromedp.Navigate(info.Admin))
	o.sees("form", "Sign in", "server.json")

	service, err := os.ReadFile(filepath.Join(data, "service.token"))
	check(t, err)
	for _, wrong := range []struct{ token, complaint string }{
		{"wrong", "refused that token"},
		{"two wörds", "not a token"},
		{strings.TrimSpace(string(service)), "the service token opens only"},
	} {
		o.fill("token", wrong.token+kb.Enter)
		o.sees("[role=alert]", wrong.complaint)
		o.holds(`sessionStorage.length === 0 && !document.querySelector("nav")`)
	}
	o.fits()
	o.fill("token", " "+info.Token+" "+kb.Enter)
	o.sees(".notice", "Healthy")
	o.click("button", "Sign out")
	o.sees("h1", "Sign in")
	o.holds(`sessionStorage.length === 0`)

	o.run(fmt.Sprintf("location.hash = %q", "token="+info.Token))
	o.sees(".notice", "Healthy")
	o.holds(`!location.href.includes("token") && localStorage.length === 0 && document.cookie === ""`)
	o.Do(chromedp.Reload())
	o.sees(".notice", "Healthy")

	// Past the link that skips the navigation, and the overview.
	o.Do(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Tab + kb.Enter))
	o.sees("h1", "Plugins")
	o.holds(`document.activeElement.matches("main")`)

	for title, nothing := range map[string]string{
		"Plugins": "There are no plugins", "Wiring": "No plugin is loaded", "Players": "Nobody is connected", "Bans": "Nobody is banned",
		"Objects": "no such objects", "Trace": "No message has matched", "Send": "No plugin declares",
	} {
		o.goTo(title)
		o.sees(".empty", nothing)
	}
	o.holds(`(() => { try { document.body.innerHTML = "<b>"; } catch (error) { return error instanceof TypeError; } })()`)

	o.goTo("Rooms")
	server.Close()
	o.sees(".status", "Offline")
	o.sees("[role=alert]", "does not answer", "What you see is from")
	o.sees(".outdated", "main")

	// The same address, with a new token.
	again, err := host.New(host.Config{Admin: strings.TrimPrefix(info.Admin, "http://"), Log: silence})
	check(t, err)
	defer again.Close()
	o.sees("[role=alert]", "refused that token")
	o.fill("token", again.Info().Token+kb.Enter)
	o.sees("h1", "Rooms")
}

func TestAnotherOriginCannotDriveTheAPI(t *testing.T) {
	info := serve(t, host.Config{}).Info()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>Another site</title>")
	}))
	defer other.Close()
	ban := func(account, mode string) string {
		return fmt.Sprintf(`fetch(%q, {method: "POST", mode: %q, headers: {Authorization: %q}, body: '{"account": %q}'})
			.then(response => response.ok ? "done" : response.type, () => "blocked")`, info.Admin+"/api/ban", mode, "Bearer "+info.Token, account)
	}

	o := signIn(t, info.Admin, info.Token)
	if got := browsertest.Eval[string](o.Page, ban("by-console", "cors")); got != "done" {
		t.Fatalf("from the console's own origin the request was %s", got)
	}
	// The other page runs in the tab that is signed in, and even knows the token.
	o.Do(chromedp.Navigate(other.URL))
	for _, mode := range []string{"cors", "no-cors"} {
		if got := browsertest.Eval[string](o.Page, ban("by-other", mode)); got == "done" {
			t.Errorf("in the mode %s the request was %s", mode, got)
		}
	}
	o.Do(chromedp.Navigate(info.Admin + "/#/bans"))
	o.sees("tbody", "by-console")
	o.counts("tbody tr", 1)

	response, err := http.Get(info.Admin)
	check(t, err)
	defer response.Body.Close()
	if policy := response.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy lets in frames or inline code: %s", policy)
	}
}
