package cluster

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/thwonk-host/thwonk/host/internal/store"
)

const (
	// requestWait is how long a part waits for its receipt before it is sent again.
	requestWait = time.Second
	// writeWait is how long NATS may leave a write unread before it counts as away.
	writeWait = 5 * time.Second
	// reconnectWait is the pause between tries to reach NATS.
	reconnectWait = 200 * time.Millisecond
	// maxPartBytes is well within NATS's usual limit, and partOverhead is what a
	// part adds to its data.
	maxPartBytes, partOverhead = 512 << 10, 256
)

// everyone stands for all nodes. A part to them is answered only by those that
// know its sender to be dead.
const everyone = 0

// ErrBadURL does not repeat the URL, which may hold a password.
var ErrBadURL = errors.New("the NATS URL cannot be used; write it as nats://USER:PASSWORD@HOST:PORT with special characters percent-encoded")

// part is a piece of a batch. Like all below it is msgpack with named fields, so
// that nodes of two versions can read each other.
type part struct {
	From, To           int64
	Number, Generation uint64
	Last               bool
	Data               []byte
}

type verdict uint8

const (
	taken verdict = iota
	busy
	senderDead
)

// receipt answers a part.
type receipt struct {
	From, To int64
	Number   uint64
	Verdict  verdict
	// Bounced lists the places whose mail was not taken.
	Bounced []Place
}

// entry is an item of a batch or, with no To, a call or its answer.
type entry struct {
	To      Place  `msgpack:",omitempty"`
	From    Place  `msgpack:",omitempty"`
	Letter  uint64 `msgpack:",omitempty"`
	IfOwned bool   `msgpack:",omitempty"`
	Topic   string `msgpack:",omitempty"`
	Asks    uint64 `msgpack:",omitempty"`
	Answers uint64 `msgpack:",omitempty"`
	Error   string `msgpack:",omitempty"`
	Data    []byte `msgpack:",omitempty"`
}

// Pack encodes what crosses to another node. It takes only plain types, which always encode.
func Pack(value any) []byte {
	data, err := msgpack.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// wire is the connection to NATS. All on it is sealed with a key from the
// database, so whoever can use NATS can neither read nor forge it.
type wire struct {
	conn *nats.Conn
	node int64
	seal cipher.AEAD
	// prefix keeps clusters that share a NATS apart.
	prefix    string
	partBytes int
	closed    sync.WaitGroup
}

// request is a part that has arrived.
type request struct {
	part
	respond func(receipt)
}

func dial(ctx context.Context, config Config, lease *store.Lease) (*wire, error) {
	fresh := make([]byte, chacha20poly1305.KeySize)
	rand.Read(fresh)
	key, err := lease.Share(ctx, "secret", "nats", fresh)
	if err != nil {
		return nil, err
	}
	name := sha256.Sum256(key)
	w := &wire{node: lease.Node, prefix: fmt.Sprintf("thwonk.%x.", name[:8])}
	if w.seal, err = chacha20poly1305.NewX(key); err != nil {
		return nil, err
	}
	log := config.Log
	options := []nats.Option{
		nats.Name("thwonk " + config.Name), nats.CustomInboxPrefix(w.prefix + "inbox"),
		nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.IgnoreAuthErrorAbort(), nats.PingInterval(2 * time.Second),
		// A write that blocks locks the whole connection, and its pings with it.
		nats.FlusherTimeout(writeWait), nats.ReconnectOnFlusherError(),
		// The links repeat what is lost, so nothing need be kept for a reconnection.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if ctx.Err() == nil {
				log.Warn("NATS is away; messages for other nodes wait", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reports an error", "error", err) }),
		nats.ClosedHandler(func(*nats.Conn) { w.closed.Done() }),
	}
	if config.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(config.CredentialsFile))
	}
	if config.AuthorityFile != "" {
		options = append(options, nats.RootCAs(config.AuthorityFile))
	}
	w.closed.Add(1)
	if w.conn, err = nats.Connect(config.NATS, options...); err != nil {
		// The parser's error repeats the URL, with any password in it.
		if _, malformed := errors.AsType[*url.Error](err); malformed {
			return nil, ErrBadURL
		}
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	w.partBytes = max(1, min(maxPartBytes, int(w.conn.MaxPayload())-partOverhead))
	return w, nil
}

func (w *wire) subject(node int64) string { return fmt.Sprint(w.prefix, node) }

// The kind of a value is authenticated too, so that neither can pass for the other.
var partKind, receiptKind = []byte("part"), []byte("receipt")

func (w *wire) wrap(kind []byte, value any) []byte {
	nonce := make([]byte, w.seal.NonceSize())
	rand.Read(nonce)
	return w.seal.Seal(nonce, nonce, Pack(value), kind)
}

func (w *wire) unwrap(kind, sealed []byte, value any) bool {
	size := w.seal.NonceSize()
	if len(sealed) < size {
		return false
	}
	plain, err := w.seal.Open(nil, sealed[:size], sealed[size:], kind)
	return err == nil && msgpack.Unmarshal(plain, value) == nil
}

func (w *wire) listen(receive func(request)) error {
	for _, to := range []int64{w.node, everyone} {
		_, err := w.conn.Subscribe(w.subject(to), func(m *nats.Msg) {
			var p part
			if w.unwrap(partKind, m.Data, &p) && p.To == to {
				receive(request{p, func(r receipt) {
					r.From, r.To, r.Number = to, p.From, p.Number
					_ = m.Respond(w.wrap(receiptKind, r)) // The sender asks again.
				}})
			}
		})
		if err != nil {
			return fmt.Errorf("subscribing to %s in NATS: %w", w.subject(to), err)
		}
	}
	if err := w.conn.Flush(); err != nil {
		return fmt.Errorf("subscribing in NATS: %w", err)
	}
	return nil
}

// request returns nil if no receipt came.
func (w *wire) request(ctx context.Context, p *part) (r *receipt, mayHaveArrived bool) {
	if !w.conn.IsConnected() {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, requestWait)
	defer cancel()
	m, err := w.conn.RequestWithContext(ctx, w.subject(p.To), w.wrap(partKind, p))
	if err != nil {
		return nil, !errors.Is(err, nats.ErrNoResponders)
	}
	if r = new(receipt); !w.unwrap(receiptKind, m.Data, r) || r.From != p.To || r.To != p.From || r.Number != p.Number {
		return nil, true
	}
	return r, true
}

func (w *wire) close() {
	w.conn.Close()
	w.closed.Wait()
}

// Connected reports whether the node can reach NATS at the moment.
func (n *Node) Connected() bool { return n.wire.conn.IsConnected() }
