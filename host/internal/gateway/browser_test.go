package gateway_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// The kinds of record, and the client's window, from docs/websocket.md.
const (
	frameRecord = iota
	openRecord
	helloRecord
	ackRecord
	pingRecord
	pongRecord
	closeRecord

	clientWindow = 1_376_256
)

func record(kind byte, body []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		body = binary.AppendUvarint(body, n)
	}
	return append(binary.AppendUvarint([]byte{kind}, uint64(len(body))), body...)
}

func varint(b []byte) (uint64, []byte) {
	n, size := binary.Uvarint(b)
	return n, b[size:]
}

// browser is a WebSocket client written from the document alone. It has no
// timers, like a background tab, and runs only while the test waits on it.
type browser struct {
	must   func(error)
	url    string
	socket *websocket.Conn
	tcp    net.Conn

	binding, secret []byte
	greeted         bool
	closed          *transport.Reason

	received, owedBytes uint64
	arrivedAt, owedFrom time.Time
	// kept has the frames that the server has yet to read; read counts those before them.
	kept       [][]byte
	read, cost uint64
	pongs      []uint64

	learner session.Learner
	mirror  *replication.Mirror
	states  int
	// frames has all but state and types, for the test to take.
	frames []session.Frame
	taught int
}

func onWeb(config gateway.Config) gateway.Config {
	config.Web.Listen = "127.0.0.1:0"
	return config
}

func (r *rig) webURL() string { return fmt.Sprint("ws://", r.gateway.WebAddr(), "/play") }

// browse returns a browser whose WebSocket is open and unused.
func (r *rig) browse() *browser {
	b := &browser{must: r.must, url: r.webURL()}
	b.dial()
	r.Cleanup(b.cut)
	return b
}

func (r *rig) joinWeb(account, room string) *browser {
	return r.browse().open().signIn(session.SignIn{Token: r.token(account), Room: room})
}

func (b *browser) dial() {
	dialer := &http.Transport{DialContext: func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		b.tcp, err = new(net.Dialer).DialContext(ctx, network, address)
		return b.tcp, err
	}}
	var err error
	b.socket, _, err = websocket.Dial(context.Background(), b.url, &websocket.DialOptions{HTTPClient: &http.Client{Transport: dialer}}) //nolint:bodyclose // the library owns it
	b.must(err)
	b.must(b.tcp.SetDeadline(time.Now().Add(2 * patience)))
	b.socket.SetReadLimit(-1)
	b.greeted = false
}

func (b *browser) open() *browser {
	b.mirror = replication.NewMirror(replication.MirrorConfig{})
	b.write(record(openRecord, []byte{1}))
	b.until(func() bool { return b.greeted })
	return b
}

func (b *browser) signIn(request session.SignIn) *browser {
	b.send(request.Append(nil))
	b.until(func() bool { return b.taught > 0 })
	b.send(session.TypesFrame(nil))
	b.next(session.KindWelcome)
	return b
}

// cut ends the TCP connection with no word to the server.
func (b *browser) cut() { _, _ = b.tcp.Close(), b.socket.CloseNow() }

// resume returns once the server has answered, with a hello or a close.
func (b *browser) resume() {
	b.dial()
	b.write(record(openRecord, append([]byte{1}, b.secret...), b.received))
	b.until(func() bool { return b.greeted || b.closed != nil })
}

// write ignores errors, which the next read reports unless a close record explains them.
func (b *browser) write(message []byte) {
	_ = b.socket.Write(context.Background(), websocket.MessageBinary, message)
}

func (b *browser) ack() []byte {
	if b.owedBytes == 0 {
		return nil
	}
	b.owedBytes = 0
	return record(ackRecord, nil, b.received, uint64(time.Since(b.arrivedAt)/(100*time.Microsecond)))
}

func (b *browser) send(frame []byte) {
	cost := uint64(len(frame) + 64)
	b.until(func() bool { return b.cost+cost <= clientWindow })
	b.kept, b.cost = append(b.kept, frame), b.cost+cost
	b.write(append(b.ack(), record(frameRecord, frame)...))
}

func (b *browser) say(m abi.Message) { b.send(frameOf(m, 0)) }

func (b *browser) until(done func() bool) {
	for !done() {
		if b.closed != nil {
			b.must(b.closed)
		}
		_, message, err := b.socket.Read(context.Background())
		b.must(err)
		b.handle(message)
	}
}

func (b *browser) handle(message []byte) {
	var answer, pong []byte
	for len(message) > 0 {
		size, rest := varint(message[1:])
		kind, body := message[0], rest[:size]
		message = rest[size:]
		switch kind {
		case frameRecord:
			b.takeFrame(body)
		case helloRecord:
			b.binding, b.secret, b.greeted = body[:32], body[32:64], true
			arrived, _ := varint(body[64:])
			for _, frame := range b.kept[arrived-b.read:] {
				answer = append(answer, record(frameRecord, frame)...)
			}
		case ackRecord:
			for count, _ := varint(body); b.read < count; b.read++ {
				b.cost, b.kept = b.cost-uint64(len(b.kept[0])+64), b.kept[1:]
			}
		case pingRecord:
			pong = record(pongRecord, body)
		case pongRecord:
			n, _ := varint(body)
			b.pongs = append(b.pongs, n)
		case closeRecord:
			b.closed = &transport.Reason{Code: transport.Code(body[0]), Text: string(body[1:])}
		}
	}
	if answer = append(answer, pong...); len(answer) > 0 || b.owedBytes >= 4096 || b.owedBytes > 0 && time.Since(b.owedFrom) >= 50*time.Millisecond {
		b.write(append(answer, b.ack()...))
	}
}

func (b *browser) takeFrame(payload []byte) {
	if b.arrivedAt = time.Now(); b.owedBytes == 0 {
		b.owedFrom = b.arrivedAt
	}
	b.received, b.owedBytes = b.received+1, b.owedBytes+uint64(len(payload))
	frame, err := session.Parse(payload)
	b.must(err)
	switch frame.Kind {
	case session.KindState:
		b.states++
		b.must(b.mirror.Apply(frame.Body, replication.Time(udp.Now())))
	case session.KindSchemaPart, session.KindSchema, session.KindTypes:
		types, err := b.learner.Learn(frame)
		if b.must(err); types != nil {
			b.taught++
			for _, schema := range types.Schemas() {
				b.must(b.mirror.Learn(schema))
			}
		}
	case session.KindWelcome:
		b.mirror.Reset()
		fallthrough
	default:
		b.frames = append(b.frames, frame)
	}
}

// next returns the next frame, which must be of that kind, once its mark is reached.
func (b *browser) next(kind session.Kind) (frame session.Frame) {
	b.until(func() bool { return len(b.frames) > 0 && b.mirror.Reached(replication.Mark(b.frames[0].Mark)) })
	if frame, b.frames = b.frames[0], b.frames[1:]; frame.Kind != kind {
		b.must(fmt.Errorf("got a frame of kind %d (%.100q), want %d", frame.Kind, frame.Body, kind))
	}
	return frame
}

// sync checks that the server has sent no other message so far, and brings the mirror up to date.
func (b *browser) sync() {
	b.send(session.Frame{Kind: session.KindSync, Tag: 1}.Append(nil))
	b.next(session.KindSync)
}

func (b *browser) wantClosed(code transport.Code, text string) {
	b.until(func() bool { return b.closed != nil })
	if b.closed.Code != code || !strings.Contains(b.closed.Text, text) {
		b.must(fmt.Errorf("%w, want the code %d and %q", b.closed, code, text))
	}
	_ = b.socket.Close(websocket.StatusNormalClosure, "")
}
