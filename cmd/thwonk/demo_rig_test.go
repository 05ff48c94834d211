package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/browsertest"
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/sdk/client"
)

// demoPage is a browser's tab with a person's hands on it.
type demoPage struct{ *browsertest.Page }

func dispatchInput[P any](p demoPage, command cdp.Command[P, cdp.Empty], params P) {
	p.Do(chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		_, err := cdp.Call(ctx, t, command, params)
		return err
	}))
}

func (p demoPage) key(event input.DispatchKeyEventType, code string) {
	dispatchInput(p, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: event, Code: code, Key: code})
}

func (p demoPage) button(event input.DispatchMouseEventType, x, y float64) {
	p.Do(chromedp.MouseEvent(event, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func (p demoPage) touch(event input.DispatchTouchEventType, points ...*input.TouchPoint) {
	dispatchInput(p, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: event, TouchPoints: append([]*input.TouchPoint{}, points...)})
}

// reads waits for an element that shows and holds a text.
func (p demoPage) reads(selector, text string) {
	p.Await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text))
}

// told waits for a toast or a notice, which may have gone again before a loaded machine looks.
func (p demoPage) told(text string) {
	p.Await(fmt.Sprintf("told.some(text => text.includes(%q))", text))
}

const recordPassingTexts = `window.told = [];
for (const id of ["toasts", "link", "feed"]) {
	const box = document.getElementById(id);
	new MutationObserver(() => told.push(id + ": " + box.textContent)).observe(box, {childList: true});
}
true`

// drawSparingly leaves the processor to the compiler: with no GPU, frames are the test's largest cost.
const drawSparingly = `window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 100); true`

// udpPlayer is a Go client in the browser's room.
type udpPlayer struct {
	*testing.T
	*client.Client

	mu sync.Mutex
	// volleys counts shots by when they were fired.
	volleys map[int64]int
}

func (d *desk) joinDemo(account string) *udpPlayer {
	data := filepath.Join(d.dir, demoFolder, devDir, "data")
	info, err := host.ReadServerInfo(data)
	if err != nil {
		d.Fatal(err)
	}
	token, err := host.MintToken(data, account, time.Hour)
	if err != nil {
		d.Fatal(err)
	}
	u := &udpPlayer{T: d.T, volleys: map[int64]int{}}
	u.Client, err = client.Dial(d.Context(), info.URL, client.Options{Token: token, Timeout: patience, Setup: func(c *client.Client) {
		client.Watch(c, func(kind client.EventKind, shot client.Typed[arenatypes.ShotFields]) {
			u.mu.Lock()
			defer u.mu.Unlock()
			if kind == client.Added {
				u.volleys[shot.Fields.Fired]++
			}
		})
	}})
	if err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() { u.Close() })
	return u
}

func (u *udpPlayer) widestVolley() (most int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, shots := range u.volleys {
		most = max(most, shots)
	}
	return most
}

func (u *udpPlayer) fighter(account string) (found client.Typed[arenatypes.FighterFields]) {
	for _, fighter := range client.All[arenatypes.FighterFields](u.Mirror()) {
		if fighter.Fields.Account == account {
			return fighter
		}
	}
	return found
}

// sees waits until something is true of an account's fighter.
func (u *udpPlayer) sees(account, what string, is func(arenatypes.FighterFields) bool) {
	u.Helper()
	for deadline := time.Now().Add(patience); !is(u.fighter(account).Fields); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("%s never %s: %+v", account, what, u.fighter(account).Fields)
		}
	}
}

// relay stands between the browser and the demo, as a network that can fail.
type relay struct {
	net.Listener
	mu     sync.Mutex
	target string
	conns  []net.Conn
}

func newRelay(t *testing.T) *relay {
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{Listener: listener}
	t.Cleanup(func() {
		listener.Close()
		r.leadTo("")
	})
	go func() {
		for near, err := r.Accept(); err == nil; near, err = r.Accept() {
			r.carry(near)
		}
	}()
	return r
}

func (r *relay) carry(near net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.target == "" {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", r.target)
	if err != nil {
		near.Close()
		return
	}
	r.conns = append(r.conns, near, far)
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go pour(near, far)
	go pour(far, near)
}

// leadTo cuts every connection, and takes new ones to a URL, or with none nowhere.
func (r *relay) leadTo(url string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.target, r.conns = strings.TrimPrefix(url, "http://"), nil
}
