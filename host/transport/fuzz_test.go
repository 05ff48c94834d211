package transport

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"
)

type nowhere struct{}

func (nowhere) WritePacket([]byte, Path) {}
func (nowhere) Flush()                   {}

// FuzzFrames gives any bytes, as the frames of authentic packets, to a connection that has messages in flight.
func FuzzFrames(f *testing.F) {
	for _, v := range readVectors(f).Frames {
		f.Add([]byte(v.Bytes), []byte(v.Bytes))
	}
	f.Add(append([]byte{0xA3, 0, 0, 1, 0xF3, 8, 0}, make([]byte, fragmentSize)...), []byte("\xa3\x00\x00\x01\xf3\x08\x01end"))
	seal := newSealer([keySize]byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		now, done := Time(time.Hour), 0
		hub := &Hub{endpoint: &endpoint{config: must(Config{}.resolve())}, writer: nowhere{}}
		c := newConn(hub, Path{}, now)
		c.isClient, c.state, c.sealer, c.opener = true, open, seal, seal
		pass := func(after time.Duration) {
			now = now.Add(after)
			hub.Poll(now)
			hub.Flush(now)
		}
		for _, size := range []int{10, 1000, 3000} {
			_, _ = hub.Track(To(c), Message{Body: make([]byte, size)}, Tracking{Done: func(any) { done++ }})
		}
		for number, frames := range [][]byte{first, second, first} {
			pass(30 * time.Millisecond)
			packet := append(make([]byte, 0, MaxPacket), packetToClient, 0, 0, 0, byte(number))
			packet = append(packet, frames[:min(len(frames), maxUnsealed-toClientHeader)]...)
			c.handlePacket(seal.seal(packet, toClientHeader, int64(number)), Path{}, now, now)
			for _, ok := c.Receive(); ok; _, ok = c.Receive() {
			}
			if in := &c.in; in.held < in.assembling || in.held > receiveWindow+messageCost(MaxPayload) || c.flight.bytes < 0 {
				t.Fatalf("%d bytes are held and %d in flight", in.held, c.flight.bytes)
			}
		}
		for range maxCloseTries + 1 {
			pass(time.Minute)
		}
		if done != 3 || c.state != closed {
			t.Fatalf("after the peer fell silent, %d of 3 sends are done and the state is %d", done, c.state)
		}
	})
}

// FuzzPacket gives any datagram to a server, an open client and a dialling one. None may mind.
func FuzzPacket(f *testing.F) {
	for _, v := range readVectors(f).Packets {
		f.Add([]byte(v.Bytes))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		l := newLoopback(t)
		client, server := l.connect(Config{Random: rand.NewChaCha8([32]byte{})})
		answered := 0
		l.tap = func(answer []byte) bool {
			answered += len(answer)
			return false
		}
		from := Path{Remote: netip.MustParseAddrPort("192.0.2.1:9")}
		l.server.Deliver([]Packet{{Data: packet, From: from}}, l.now, server.hub.writer)
		l.pass(server.hub)
		if answered > len(packet) {
			t.Fatalf("%d bytes drew %d", len(packet), answered)
		}
		l.tap = nil
		l.clients[0].Deliver(packet, l.now)
		l.tick(time.Millisecond)
		if client.Err() != nil || server.Err() != nil {
			t.Fatal(client.Err(), server.Err())
		}

		dialling, err := NewClient(netip.AddrPort{}, l.key.Public(), Config{}, wire{l, 1}, func() {})
		if err != nil {
			t.Fatal(err)
		}
		l.clients = append(l.clients, dialling)
		answer := bytes.Clone(packet)
		if len(answer) > 0 {
			copy(answer[1:], dialling.Conn.dial.hello[helloNoiseAt:][:echoSize])
		}
		dialling.Deliver(answer, l.now)
		l.pass(dialling.Hub)
		if dialling.Conn.state != dialing {
			t.Fatalf("the handshake ended: %v", dialling.Conn.Err())
		}
	})
}
