package dispatch_test

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/logtest"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// rig is an engine with native plugins, in virtual time.
type rig struct {
	*testing.T
	engine  *dispatch.Engine
	order   []string
	plugins map[abi.Program]*dispatch.Plugin
	log     logtest.Buffer

	mu    sync.Mutex
	trace []string
}

func run(t *testing.T, config dispatch.Config, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, plugins: map[abi.Program]*dispatch.Plugin{}}
		config.Log = slog.New(slog.NewTextHandler(&r.log, nil))
		config.Workers = 2
		var err error
		if r.engine, err = dispatch.New(config); err != nil {
			t.Fatal(err)
		}
		defer r.engine.Close()
		test(r)
	})
}

func (r *rig) wantLog(parts ...string) {
	r.Helper()
	synctest.Wait()
	r.log.Want(r, parts...)
}

// note records that something happened, whether or not it commits.
func (r *rig) note(words ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trace = append(r.trace, strings.Join(words, " "))
}

// want checks and clears what was noted and what clients received.
func (r *rig) want(trace ...string) {
	r.Helper()
	if got := r.take(); !slices.Equal(got, trace) {
		r.Fatalf("got  %q\nwant %q\nlog: %s", got, trace, &r.log)
	}
}

func (r *rig) take() []string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	got := r.trace
	r.trace = nil
	return got
}

func (r *rig) link(programs ...abi.Program) (*dispatch.Build, error) {
	var plugins []*dispatch.Plugin
	var schemas []*registry.Schema
	for _, program := range programs {
		if r.plugins[program] == nil {
			p, err := dispatch.NewPlugin("native", program)
			if err != nil {
				return nil, err
			}
			r.plugins[program] = p
		}
		plugins = append(plugins, r.plugins[program])
		if schema := r.plugins[program].Schema; schema != nil {
			schemas = append(schemas, schema)
		}
	}
	types, err := r.engine.Build().Types.With(schemas...)
	if err != nil {
		return nil, err
	}
	return r.engine.Link(types, plugins, r.order)
}

// install makes exactly these plugins run.
func (r *rig) install(programs ...abi.Program) {
	r.Helper()
	build, err := r.link(programs...)
	if err == nil {
		_, err = r.engine.Install(build)
	}
	if err != nil {
		r.Fatal(err)
	}
}

func newGame() (*plugin.Plugin, plugin.Option) {
	p := plugin.New(plugin.Info{Schema: game.Schema})
	return p, plugin.In(p)
}

func newMod(name string) (*plugin.Plugin, plugin.Option) {
	p := plugin.New(plugin.Info{Name: name, Uses: []*abi.Schema{game.Schema}})
	return p, plugin.In(p)
}

// script is a game whose handler of Do runs the function that Do names.
func script(actions map[string]func(tx *plugin.Tx, n int64) error) (*plugin.Plugin, plugin.Option) {
	p, in := newGame()
	game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error { return actions[do.What](tx, do.N) }, in)
	return p, in
}

// noting returns a listener that only notes that it ran.
func noting[M any](r *rig, word string) func(*plugin.Tx, M) error {
	return func(*plugin.Tx, M) error {
		r.note(word)
		return nil
	}
}

type client struct {
	rig     *rig
	account string
	worker  *dispatch.Worker
	player  *dispatch.Player
	// receipts wait for the test to settle them.
	receipts []*dispatch.Receipt
}

func (c *client) Joined(p *dispatch.Player) { c.player = p }

func (c *client) Deliver(out *dispatch.Output) {
	c.rig.note(c.account, "<-", out.Type.Name+string(out.Type.Body.ToJSON(nil, out.Data)))
	if out.Receipt != nil {
		out.Receipt.Stop = func() { c.rig.note(c.account, "stopped") }
		c.receipts = append(c.receipts, out.Receipt)
	}
}

func (c *client) Move(to *dispatch.Room) {
	c.worker = to.Worker()
	c.player.MoveOn(to)
}

func (c *client) Dismiss(_ dispatch.Dismissal, text string) {
	c.rig.note(c.account, "dismissed:", text)
}

func (r *rig) join(account, name string) *client {
	r.Helper()
	room, err := r.engine.FindSeat(r.Context(), name, "")
	if err != nil {
		r.Fatal(err)
	}
	c := &client{rig: r, account: account, worker: room.Worker()}
	c.worker.Post(func() { room.Join(account, c) })
	synctest.Wait()
	return c
}

func (c *client) do(task func()) {
	if err := c.worker.Do(task); err != nil {
		c.rig.Error(err)
	}
}

func (c *client) try(m abi.Message) (err error) {
	c.do(func() { err = c.player.Submit(m.TypeInfo().ID, m.AppendMsgpack(nil), 1) })
	return err
}

func (c *client) send(m abi.Message) {
	c.rig.Helper()
	if err := c.try(m); err != nil {
		c.rig.Fatal(err)
	}
}

func (c *client) say(what string, n int64) {
	c.rig.Helper()
	c.send(game.Do{What: what, N: n})
}

func (c *client) leave() { c.do(func() { c.player.Leave("left") }) }

func (c *client) wait() (wait time.Duration) {
	c.do(func() { wait = c.player.Wait() })
	return wait
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
