package transport_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

const ms = time.Millisecond

// A link with a 50 ms round trip and no faults.
var clean = netsim.Conditions{Latency: 25 * ms}

// end records what happens to one end of a connection.
type end struct {
	*transport.Conn
	events    []transport.EventKind
	got       [][]byte
	paused    bool
	onMessage func(payload []byte) // if set, in place of got
}

func (e *end) read() {
	for !e.paused {
		payload, ok := e.Receive()
		switch {
		case !ok:
			return
		case e.onMessage != nil:
			e.onMessage(payload)
		default:
			e.got = append(e.got, bytes.Clone(payload))
		}
	}
}

func (e *end) saw(kind transport.EventKind) bool { return slices.Contains(e.events, kind) }
func (e *end) closed() bool                      { return e.saw(transport.Closed) }

func (e *end) texts() (texts []string) {
	for _, payload := range e.got {
		texts = append(texts, string(payload))
	}
	return texts
}

// pair is both ends of a connection.
type pair struct {
	client, server *end
	host           *netsim.Client
}

// rig is a simulated server whose lobby moves each connection to one worker.
type rig struct {
	*netsim.Network
	t       testing.TB
	config  transport.Config
	server  *netsim.Server
	worker  *transport.Hub
	ends    map[[32]byte]*end // the server's, by binding
	keepOut bool              // the lobby admits nobody
}

func newRig(t testing.TB, seed uint64, config transport.Config) *rig {
	r := &rig{Network: netsim.New(seed), t: t, config: config}
	r.start()
	return r
}

func (r *rig) start() {
	r.ends = map[[32]byte]*end{}
	r.server = r.NewServer(r.config, r.pass)
	r.worker = r.server.NewHub(r.pass)
}

func (r *rig) pass(hub *transport.Hub) {
	for event := range hub.Events() {
		if event.Conn.Data == nil {
			e := &end{Conn: event.Conn}
			event.Conn.Data, r.ends[e.Binding()] = e, e
		}
		e := event.Conn.Data.(*end)
		if event.Kind != transport.Readable {
			e.events = append(e.events, event.Kind)
		}
		if hub == r.server.Lobby() && event.Kind == transport.Opened && !r.keepOut {
			e.Move(r.worker)
		} else {
			e.read()
		}
	}
}

// dial starts a client and does not wait for it.
func (r *rig) dial(up, down *netsim.Link) *pair {
	p := &pair{client: &end{}}
	p.host = r.NewClient(r.config, up, down, r.pass)
	p.client.Conn, p.host.Conn.Data = p.host.Conn, p.client
	return p
}

func (r *rig) connect(conditions netsim.Conditions) *pair {
	r.t.Helper()
	return r.open(r.dial(r.NewLink(conditions), r.NewLink(conditions)))
}

func (r *rig) open(p *pair) *pair {
	r.t.Helper()
	r.until("the connection opens", time.Minute, func() bool {
		p.server = r.ends[p.client.Binding()]
		return p.server != nil && (r.keepOut || p.server.saw(transport.Arrived))
	})
	return p
}

func (r *rig) until(what string, limit time.Duration, done func() bool) {
	r.t.Helper()
	if !r.RunUntil(limit, done) {
		r.t.Fatalf("waited %v in vain until %s", limit, what)
	}
}

func (r *rig) send(from *end, message transport.Message) {
	r.t.Helper()
	if err := from.Send(message); err != nil {
		r.t.Fatal(err)
	}
}

// set changes both directions of the link.
func (p *pair) set(conditions netsim.Conditions) {
	p.host.Up.Conditions, p.host.Down.Conditions = conditions, conditions
}

// connected returns a rig with default settings and one settled connection.
func connected(t testing.TB, conditions netsim.Conditions) (*rig, *pair) {
	t.Helper()
	r := newRig(t, 1, transport.Config{})
	p := r.connect(conditions)
	r.Run(500 * ms)
	return r, p
}

func text(body string) transport.Message { return transport.Message{Body: []byte(body)} }

// numbered returns a payload of at least 8 bytes, all of which depend on its number.
func numbered(number, size int) []byte {
	payload := make([]byte, 0, size+8)
	for word := uint64(number); len(payload) < size; word = word*6364136223846793005 + 1 {
		payload = binary.BigEndian.AppendUint64(payload, word)
	}
	return payload[:size]
}

func numberOf(payload []byte) int { return int(binary.BigEndian.Uint64(payload)) }

func wantNumbered(t testing.TB, got [][]byte, count, size int) {
	t.Helper()
	if len(got) != count {
		t.Fatalf("got %d messages, want %d", len(got), count)
	}
	for i, payload := range got {
		if !bytes.Equal(payload, numbered(i, size)) {
			t.Fatalf("message %d is damaged or out of order: it begins %x", i, payload[:8])
		}
	}
}

func wantTexts(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func wantCode(t testing.TB, e *end, code transport.Code) {
	t.Helper()
	if !e.closed() || e.Reason().Code != code {
		t.Fatalf("closed: %v, with %v; want code %d", e.closed(), e.Err(), code)
	}
}

// dropLarge makes a link lose its next count packets above the given size.
func dropLarge(link *netsim.Link, size, count int) {
	link.Drop = func(packet []byte) bool {
		if len(packet) <= size || count == 0 {
			return false
		}
		count--
		return true
	}
}
