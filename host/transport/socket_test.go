package transport

import (
	"bytes"
	"errors"
	"net/netip"
	"testing"
	"time"
)

type noWriter struct{}

func (noWriter) WritePacket([]byte, Path) {}
func (noWriter) Flush()                   {}

// socketRig is a server with one admitted connection, in virtual time. The test is its carrier.
type socketRig struct {
	*Server
	socket *Socket
	conn   *Conn
	now    Time
}

func newSocketRig(t *testing.T) *socketRig {
	server, err := NewServer(NewPrivateKey(), Config{}, noWriter{}, func() {})
	if err != nil {
		t.Fatal(err)
	}
	r := &socketRig{Server: server, now: Time(time.Hour)}
	r.socket = r.Attach(appendRecord(nil, recordOpen, []byte{1}), netip.AddrPort{}, r.now, func() {})
	r.pass()
	r.conn.Admit()
	r.pass()
	return r
}

// pass echoes what has come.
func (r *socketRig) pass() {
	r.now = r.now.Add(time.Millisecond)
	r.Lobby().Poll(r.now)
	for event := range r.Lobby().Events() {
		r.conn = event.Conn
		for payload, ok := r.conn.Receive(); ok; payload, ok = r.conn.Receive() {
			_ = r.conn.Send(Message{Body: payload})
		}
	}
	r.Lobby().Flush(r.now)
}

func TestAClientThatAcknowledgesWithoutReadingIsClosed(t *testing.T) {
	r := newSocketRig(t)
	for count := uint64(1); r.conn.Err() == nil && count < 100; count++ {
		_ = r.conn.Send(Message{Body: make([]byte, 256<<10)})
		r.pass()
		r.socket.Deliver(appendNumbers(nil, recordAck, nil, count, 0), r.now)
	}
	if r.conn.Reason().Code != CodeOverflow || len(r.socket.output) > maxUnwritten+MaxPayload {
		t.Errorf("%d bytes wait, and the connection is %v", len(r.socket.output), r.conn.Err())
	}
}

func TestAnOverlongCloseTextIsCutAndALongOneIsWhole(t *testing.T) {
	for size, want := range map[int]int{400: 400, 600: maxReasonText} {
		r := newSocketRig(t)
		r.socket.Next(nil)
		r.conn.Close(CodeApplication, string(bytes.Repeat([]byte{'a'}, size)))
		r.pass()
		var got record
		if _, err := got.parse(r.socket.Next(nil)); err != nil || got.kind != recordClose || len(got.data) != want || r.socket.Next(nil) != nil {
			t.Errorf("a text of %d bytes became %+v: %v", size, got, err)
		}
	}
}

// lastWords resumes, and returns the close record that answers.
func (r *socketRig) lastWords(t *testing.T, secret [secretSize]byte) (got record) {
	t.Helper()
	opening := appendNumbers(nil, recordOpen, append([]byte{1}, secret[:]...), 0)
	if _, err := got.parse(r.Attach(opening, netip.AddrPort{}, r.now, func() {}).Next(nil)); err != nil || got.kind != recordClose {
		t.Fatalf("the answer is %+v: %v", got, err)
	}
	return got
}

func TestAResumeLearnsOfACloseThatItMissed(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*Socket)
		want   Code
	}{
		"the server knew of the cut": {(*Socket).Cut, CodeApplication},
		"it wrote into the void":     {func(*Socket) {}, CodeApplication},
		"the client had left":        {func(s *Socket) { s.Leave(Time(time.Hour)) }, CodeReset},
	} {
		r := newSocketRig(t)
		c.before(r.socket)
		r.pass()
		r.conn.Close(CodeApplication, "kicked")
		r.pass()
		if got := r.lastWords(t, r.conn.web.secret); Code(got.number) != c.want || (string(got.data) == "kicked") != (c.want != CodeReset) || r.Len() != 0 {
			t.Errorf("%s: the code is %d and the text %q, with %d connections left", name, got.number, got.data, r.Len())
		}
		if got := r.lastWords(t, [secretSize]byte{}); Code(got.number) != CodeReset {
			t.Errorf("%s: a wrong secret gets the code %d", name, got.number)
		}
	}
}

func TestOnlyTheLastFarewellsAreKept(t *testing.T) {
	var f farewells
	key := func(n int) secretHash { return secretHash{byte(n), byte(n >> 8)} }
	for n := range maxFarewells + 1 {
		f.add(key(n), Reason{Code: CodeApplication})
	}
	if len(f.reasons) != maxFarewells || f.answer(key(0)).Code != CodeReset || f.answer(key(1)).Code != CodeApplication {
		t.Errorf("%d are kept, and the first two are %v and %v", len(f.reasons), f.answer(key(0)), f.answer(key(1)))
	}
}

func FuzzRecords(f *testing.F) {
	records, malformed := recordVectors()
	for _, v := range append(records, malformed...) {
		f.Add([]byte(records[0].Bytes), []byte(v.Bytes), uint8(1))
	}
	f.Fuzz(func(t *testing.T, first, second []byte, resumeAt uint8) {
		r := newSocketRig(t)
		r.socket.Deliver(first, r.now)
		r.pass()
		opening := appendNumbers(nil, recordOpen, append([]byte{1}, r.conn.web.secret[:]...), uint64(resumeAt))
		r.socket = r.Attach(opening, netip.AddrPort{}, r.now, func() {})
		r.socket.Deliver(second, r.now)
		r.pass()
		r.conn.Close(CodeNormal, "")
		r.pass()
		r.now = r.now.Add(time.Minute)
		r.pass()
		if r.Len() != 0 || r.conn.Queued() != 0 || r.conn.out.started != 0 || !r.socket.ended {
			t.Errorf("%d connections and %d bytes are left", r.Len(), r.conn.Queued())
		}
	})
}

// ackAfter acknowledges all that has been sent, a round trip later.
func (r *socketRig) ackAfter(roundTrip time.Duration) {
	w := r.conn.web
	r.now = r.now.Add(roundTrip)
	r.socket.output = nil
	r.socket.Deliver(appendNumbers(nil, recordAck, nil, w.acked+uint64(w.unacked.size), 0), r.now)
	r.pass()
}

func TestASocketsWindowFollowsItsReader(t *testing.T) {
	r := newSocketRig(t)
	for _, phase := range []struct {
		roundTrip time.Duration
		window    int
	}{{20 * time.Millisecond, maxWindow}, {400 * time.Millisecond, leastSocketWindow}, {20 * time.Millisecond, maxWindow}} {
		for range 30 {
			for r.conn.Queued() < 2*maxWindow {
				_ = r.conn.Send(Message{Body: make([]byte, 1000)})
			}
			r.pass()
			r.ackAfter(phase.roundTrip)
		}
		if got := r.conn.Stats().Window; got != phase.window {
			t.Errorf("with acks after %v the window is %d, want %d", phase.roundTrip, got, phase.window)
		}
	}
}

func TestWhatWaitedThroughAStallIsDroppedIfUnreliable(t *testing.T) {
	for stall, want := range map[time.Duration]error{staleAfter / 2: nil, 2 * staleAfter: ErrUnconfirmed} {
		r := newSocketRig(t)
		_ = r.conn.Send(Message{Body: make([]byte, firstSocketWindow)})
		r.pass()
		fates := map[Delivery]error{}
		for _, delivery := range []Delivery{Ordered, Unreliable} {
			_, _ = r.Lobby().Track(To(r.conn), Message{Delivery: delivery}, Tracking{
				Ack:  func(any, *Conn) { fates[delivery] = nil },
				Fail: func(_ any, _ *Conn, why error) { fates[delivery] = why },
			})
		}
		r.pass()
		r.ackAfter(stall)
		r.ackAfter(time.Millisecond)
		if len(fates) != 2 || fates[Ordered] != nil || !errors.Is(fates[Unreliable], want) {
			t.Errorf("after a stall of %v the fates are %v", stall, fates)
		}
	}
}
