package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/abi/testwire"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

// rehearsal is a server that one test of package plugintest drives.
type rehearsal struct {
	conn   *testwire.Conn
	parse  func(text string) (Config, error)
	server *Host
	// now is the virtual clock, in nanoseconds since 1970.
	now atomic.Int64
	// cache keeps compiled plugins from one test to the next.
	cache  string
	actors map[string]*actor

	mu  sync.Mutex
	log []testwire.LogEntry
}

// ServeTest is the server's side of package plugintest. parse reads the text of a
// thwonk.toml. It returns when in ends.
func ServeTest(in io.Reader, out io.Writer, parse func(text string) (Config, error)) error {
	r := &rehearsal{conn: testwire.NewConn(in, out), parse: parse, cache: userCache(), actors: map[string]*actor{}}
	return errors.Join(r.conn.Serve(r.step), r.stop())
}

func (r *rehearsal) clock() time.Time { return time.Unix(0, r.now.Load()) }

// refusal is an error that a test may have expected.
type refusal struct{ error }

func (r *rehearsal) step(c testwire.Command) (result testwire.Result) {
	var err error
	result.Messages, err = r.do(c)
	if _, ok := errors.AsType[refusal](err); ok {
		result.Refusal, err = err.Error(), nil
	}
	if err == nil && r.server != nil {
		_, err = r.server.engine.Settle()
	}
	if err != nil {
		result.Problem = err.Error()
	}
	result.Time, result.Rooms = r.clock(), r.rooms()
	r.mu.Lock()
	defer r.mu.Unlock()
	result.Log, r.log = r.log, nil
	return result
}

func (r *rehearsal) do(c testwire.Command) (messages [][]byte, err error) {
	switch c.Op {
	case testwire.Start:
		err = r.start(c)
	case testwire.Stop:
		err = r.stop()
	case testwire.Reload:
		err = r.reload(c)
	case testwire.Join:
		err = r.join(c.Account, c.Room)
	case testwire.Leave:
		r.actors[c.Account].player.Leave()
	case testwire.Send:
		return r.send(c)
	case testwire.Take:
		return r.take(c.Account, c.Want)
	case testwire.Emit:
		_, err = r.server.emit(context.Background(), dispatch.Order{Room: c.Room, Account: c.Account, Type: c.Type, Data: c.Data})
		if _, ok := errors.AsType[*RefusedError](err); ok {
			err = refusal{err}
		}
	case testwire.Advance:
		err = r.advance(r.clock().Add(c.Duration))
	case testwire.Skip:
		r.now.Add(int64(c.Duration))
	default:
		err = fmt.Errorf("this thwonk cannot %s: upgrade it", c.Op)
	}
	return nil, err
}

func (r *rehearsal) start(c testwire.Command) error {
	if c.Version != testwire.Version {
		return errors.New("the plugin's SDK and the thwonk binary are of different releases: run thwonk gen to update the SDK")
	}
	config, err := r.parse(c.Config)
	if err != nil {
		return err
	}
	config.Plugins, config.Data = filepath.Join(c.Dir, testwire.PluginsDir), filepath.Join(c.Dir, "data")
	config.Store, config.Listen, config.Admin, config.Workers = "", "", "", 1
	config.NativeSettings, config.rehearsal = map[string]string{c.Name: c.Settings}, r
	config.Log = AuthorLog(func(record slog.Record, text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.log = append(r.log, testwire.LogEntry{Text: text, Fault: record.Message == dispatch.FaultLogMessage})
	})
	for _, export := range c.Native {
		program, err := r.conn.Import(export)
		if err != nil {
			return err
		}
		config.Native = append(config.Native, program)
	}
	r.now.Store(c.Time.UnixNano())
	if r.server, err = New(config); err != nil {
		return err
	}
	return r.checkRunning()
}

// direct makes an engine follow the test.
func (r *rehearsal) direct(engine *dispatch.Config) {
	engine.Now = r.clock
	engine.Seed = func(room string) uint64 { return uint64(abi.IDOf(room)) }
	engine.Grants[testwire.Stagehand] = dispatch.Grant{Everything: true}
}

func (r *rehearsal) checkRunning() (err error) {
	for _, status := range r.server.Plugins() {
		if status.State == "waiting" {
			status.Problem += ": add its plugin or schema to Options.Files"
		}
		if status.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", status.Name, status.Problem))
		}
	}
	return err
}

func (r *rehearsal) stop() error {
	server := r.server
	if r.server = nil; server == nil {
		return nil
	}
	server.Close()
	return server.closeErr
}

func (r *rehearsal) reload(c testwire.Command) error {
	if len(c.Native) == 0 {
		r.server.loader.Refresh(c.Name + ".wasm")
	} else if program, err := r.conn.Import(c.Native[0]); err != nil {
		return err
	} else if err := r.server.loader.Replace(program, c.Settings); err != nil {
		return refusal{err}
	}
	if err := r.checkRunning(); err != nil {
		return refusal{err}
	}
	return nil
}

// advance stops the clock at each tick and timer on the way.
func (r *rehearsal) advance(until time.Time) error {
	for r.clock().Before(until) {
		next, err := r.server.engine.Settle()
		if err != nil {
			return err
		}
		r.now.Store(min(next.UnixNano(), until.UnixNano()))
	}
	return nil
}
