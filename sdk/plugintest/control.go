package plugintest

import (
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/abi/testwire"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// Now returns the time on the server's clock.
func (s *Server) Now() time.Time { return s.now.UTC() }

// Advance moves the clock on, through every tick and timer on the way.
func (s *Server) Advance(d time.Duration) {
	s.t.Helper()
	s.moveClock(testwire.Advance, d)
}

// Skip moves the clock on in one jump, as if the machine had slept: there is one
// long tick, and each timer that fell due fires once.
func (s *Server) Skip(d time.Duration) {
	s.t.Helper()
	s.moveClock(testwire.Skip, d)
}

func (s *Server) moveClock(op testwire.Op, d time.Duration) {
	s.t.Helper()
	if d < 0 {
		s.t.Fatalf("the clock cannot go back, as %v would take it", d)
	}
	s.do(testwire.Command{Op: op, Duration: d})
}

// Reload replaces the plugin with a new instance. Objects, timers and players
// stay, and the plugin's variables do not.
func (s *Server) Reload() {
	s.t.Helper()
	s.must(s.Configure(s.options.Settings))
}

// Configure is Reload with new settings. If they are refused the old ones stay.
func (s *Server) Configure(settings string) error {
	s.t.Helper()
	native, guest := s.fresh(settings)
	_, err := s.try(testwire.Command{Op: testwire.Reload, Name: declared().Name, Native: native, Settings: settings})
	if err != nil {
		if s.must(guest.end()); s.options.Wasm {
			s.fresh(s.options.Settings)
		}
		return err
	}
	s.options.Settings = settings
	s.replaceGuest(guest)
	return nil
}

// Restart stops the server and starts another on the same store, so only what is
// persistent stays. The players then join their rooms again.
func (s *Server) Restart() {
	s.t.Helper()
	rooms := s.rooms
	s.do(testwire.Command{Op: testwire.Stop})
	s.start()
	for _, p := range s.players {
		if room, seated := rooms[p.account]; seated {
			s.do(testwire.Command{Op: testwire.Join, Account: p.account, Room: room})
		}
	}
}

// Emit sends a message to the room main as the operator, who may send any type.
// The error says why it was refused.
func (s *Server) Emit(m abi.Message) error {
	s.t.Helper()
	return s.EmitIn("", m)
}

// EmitIn is Emit to another room.
func (s *Server) EmitIn(room string, m abi.Message) error {
	s.t.Helper()
	_, err := s.try(testwire.Command{Op: testwire.Emit, Room: room, Type: m.TypeInfo().ID, Data: m.AppendMsgpack(nil)})
	return err
}

// EmitTo is Emit to wherever an account is.
func (s *Server) EmitTo(account string, m abi.Message) error {
	s.t.Helper()
	_, err := s.try(testwire.Command{Op: testwire.Emit, Account: account, Type: m.TypeInfo().ID, Data: m.AppendMsgpack(nil)})
	return err
}

// Do runs a function as a transaction in the room main, to seed objects or to
// look at them. It may change the objects, and emit the messages, of any plugin.
func (s *Server) Do(run func(*plugin.Tx)) {
	s.t.Helper()
	s.run("", "", run)
}

// DoIn is Do in another room.
func (s *Server) DoIn(room string, run func(*plugin.Tx)) {
	s.t.Helper()
	s.run(room, "", run)
}

// DoAt is Do wherever an account is, online or not. It is tx.Account().
func (s *Server) DoAt(account string, run func(*plugin.Tx)) {
	s.t.Helper()
	s.run("", account, run)
}

const (
	errandType   = testwire.Stagehand + ".Errand"
	errandSchema = `<schema name="` + testwire.Stagehand + `"><message name="Errand"/></schema>`
)

func (s *Server) run(room, account string, run func(*plugin.Tx)) {
	s.t.Helper()
	s.errand = run
	s.do(testwire.Command{Op: testwire.Emit, Room: room, Account: account, Type: abi.IDOf(errandType), Data: []byte{abi.FixArray}})
}

// stagehand is the plugin that runs errands.
type stagehand struct{ *plugin.Plugin }

func (s *Server) stagehand() abi.Program {
	p := plugin.New(plugin.Info{Schema: &abi.Schema{Name: testwire.Stagehand, Text: errandSchema}})
	plugin.On(errandType, plugin.Handle, func(tx *plugin.Tx, _ plugin.Dynamic) error {
		s.errand(tx)
		return nil
	}, plugin.In(p))
	return stagehand{p}
}

// Manifest adds every schema that the test was built with.
func (h stagehand) Manifest() *abi.Manifest {
	manifest := h.Plugin.Manifest()
	manifest.Views = append(manifest.Views, declared().Views...)
	if own := declared().Schema; own != "" {
		manifest.Views = append(manifest.Views, own)
	}
	return manifest
}
