package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/internal/logtest"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for what must happen.
const patience = 60 * time.Second

var (
	secret = []byte("0123456789abcdef0123456789abcdef")
	rough  = udp.Config{Impair: netsim.Conditions{Latency: 2 * time.Millisecond, Jitter: 6 * time.Millisecond, Loss: 0.1, Duplicate: 0.05}}
)

// rig is a real engine behind a real gateway on loopback.
type rig struct {
	testing.TB
	ctx     context.Context
	engine  *dispatch.Engine
	gateway *gateway.Gateway
	url     string
	log     logtest.Buffer
	// notes is what the plugins have seen.
	notes chan string
}

func start(t testing.TB, config gateway.Config) *rig { return startWith(t, config, dispatch.Limits{}) }

func startWith(t testing.TB, config gateway.Config, limits dispatch.Limits) *rig {
	return startOn(t, config, dispatch.Config{Limits: limits})
}

func startOn(t testing.TB, config gateway.Config, engine dispatch.Config) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	r := &rig{TB: t, ctx: ctx, notes: make(chan string, 1<<15)}
	config.Log = slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	config.TokenSecret = secret
	var err error
	engine.Workers, engine.Log = 2, config.Log
	r.engine, err = dispatch.New(engine)
	r.must(err)
	t.Cleanup(r.engine.Close)
	r.gateway, err = gateway.Listen(r.engine, config)
	r.must(err)
	t.Cleanup(r.gateway.Close)
	r.url = r.gateway.URL().String()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// install makes these the running plugins, and returns the longest pause of a worker.
func (r *rig) install(programs ...*plugin.Plugin) time.Duration {
	r.Helper()
	var plugins []*dispatch.Plugin
	var schemas []*registry.Schema
	for _, program := range programs {
		p, err := dispatch.NewPlugin("native", program)
		r.must(err)
		if plugins = append(plugins, p); p.Schema != nil {
			schemas = append(schemas, p.Schema)
		}
	}
	types, err := r.engine.Build().Types.With(schemas...)
	r.must(err)
	build, err := r.engine.Link(types, plugins, nil)
	r.must(err)
	pause, err := r.engine.Install(build)
	r.must(err)
	return pause
}

type script map[string]func(*plugin.Tx)

// game returns a plugin that echoes Ping and Ask, and runs the script for Do.
func (r *rig) game(actions script) (*plugin.Plugin, plugin.Option) {
	p := plugin.New(plugin.Info{Schema: game.Schema})
	in := plugin.In(p)
	game.OnPing(plugin.Handle, func(tx *plugin.Tx, m game.Ping) error {
		tx.Reply(game.Pong(m))
		return nil
	}, in)
	game.OnAsk(plugin.Handle, func(tx *plugin.Tx, m game.Ask) error {
		switch m.Text {
		case "reject":
			return errors.New("not today")
		case "panic":
			panic("as asked")
		}
		tx.Reply(game.Answer(m))
		return nil
	}, in)
	game.OnDo(plugin.Handle, func(tx *plugin.Tx, m game.Do) error {
		actions[m.What](tx)
		return nil
	}, in)
	return p, in
}

func (r *rig) installGame(actions script) {
	p, _ := r.game(actions)
	r.install(p)
}

// door returns a plugin that notes who comes and goes.
func (r *rig) door() *plugin.Plugin {
	p := plugin.New(plugin.Info{Name: "door"})
	plugin.OnJoin(plugin.Observe, func(tx *plugin.Tx, m plugin.Join) error {
		return r.note("%s joined %s", m.Account, tx.Room())
	}, plugin.In(p))
	plugin.OnLeave(plugin.Observe, func(_ *plugin.Tx, m plugin.Leave) error {
		return r.note("%s left: %s", m.Account, m.Reason)
	}, plugin.In(p))
	return p
}

// declare returns a plugin with a schema that no code was generated from.
func declare(name, text string) *plugin.Plugin {
	return plugin.New(plugin.Info{Schema: &abi.Schema{Name: name, Text: text}})
}

// gameWith declares the game's schema with each old text replaced by the new one after it.
func (r *rig) gameWith(oldNew ...string) *plugin.Plugin {
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(game.Schema.Text, oldNew[i]) {
			r.Fatalf("the schema lacks %s", oldNew[i])
		}
	}
	return declare("game", strings.NewReplacer(oldNew...).Replace(game.Schema.Text))
}

func (r *rig) note(format string, args ...any) error {
	r.notes <- fmt.Sprintf(format, args...)
	return nil
}

func (r *rig) want(notes ...string) {
	r.Helper()
	wantNext(r, r.notes, notes...)
}

func next[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func wantNext[T comparable](t testing.TB, from <-chan T, wanted ...T) {
	t.Helper()
	for _, want := range wanted {
		if got := next(t, from); got != want {
			t.Fatalf("got %.300v, want %.300v", got, want)
		}
	}
}

func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want %v with %q", err, kind, text)
	}
}

func (r *rig) eventually(what string, happened func() bool) {
	r.Helper()
	for end := time.Now().Add(patience); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.Fatalf("it never happened that %s", what)
		}
	}
}

func (r *rig) token(account string) string {
	token, err := session.NewToken(secret, account, time.Hour)
	r.must(err)
	return token
}

func (r *rig) dial(options client.Options) (*client.Client, error) {
	options.Timeout = patience
	c, err := client.Dial(r.ctx, r.url, options)
	if err == nil {
		r.Cleanup(c.Close)
	}
	return c, err
}

// player is a client that keeps what it receives, as lines of a name and JSON.
type player struct {
	*client.Client
	rig  *rig
	seen chan string
}

func (r *rig) join(account, room string) *player {
	r.Helper()
	p := &player{rig: r, seen: make(chan string, 1<<13)}
	_, err := r.dial(client.Options{Token: r.token(account), Room: room, Setup: func(c *client.Client) {
		p.Client = c
		c.OnJSON("", func(name string, data []byte) { p.seen <- name + string(data) })
		c.OnNotice(func(err error) { p.seen <- err.Error() })
		c.OnLink(func(up bool) { p.seen <- fmt.Sprint("link ", up) })
	}})
	r.must(err)
	return p
}

func (r *rig) joinWith(account string, setup func(*client.Client)) *client.Client {
	r.Helper()
	c, err := r.dial(client.Options{Token: r.token(account), Schemas: []*abi.Schema{game.Schema}, Setup: setup})
	r.must(err)
	return c
}

func (p *player) do(what string) {
	p.rig.Helper()
	p.rig.must(p.Send(game.Do{What: what}))
}

func (p *player) want(lines ...string) {
	p.rig.Helper()
	wantNext(p.rig, p.seen, lines...)
}

// wantNoMore checks that the server has sent nothing else so far.
func (p *player) wantNoMore() {
	p.rig.Helper()
	p.rig.must(p.Sync(p.rig.ctx))
	if len(p.seen) > 0 {
		p.rig.Fatalf("%s also got %.300s", p.Account(), <-p.seen)
	}
}

func (p *player) wantClosed(kind error, text string) {
	p.rig.Helper()
	next(p.rig, p.Done())
	wantError(p.rig, p.Err(), kind, text)
}

func pong(n int) string { return fmt.Sprintf(`game.Pong{"n":%d,"text":""}`, n) }
