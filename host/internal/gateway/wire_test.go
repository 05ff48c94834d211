package gateway_test

import (
	"bytes"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/internal/logtest"
)

// relay stands between one client and the server.
type relay struct {
	cut atomic.Bool
	// carried has every packet that passed.
	carried logtest.Buffer
}

// relayed runs dial, which is to connect one client, through a new relay.
func (r *rig) relayed(dial func()) *relay {
	url := r.gateway.URL()
	server := netip.MustParseAddrPort(url.Address)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	link := &relay{}
	var running sync.WaitGroup
	running.Go(func() {
		var client netip.AddrPort
		space := make([]byte, transport.MaxPacket)
		for {
			size, from, err := socket.ReadFromUDPAddrPort(space)
			if err != nil {
				return
			}
			to := client
			if from != server {
				client, to = from, server
			}
			if !link.cut.Load() {
				_, _ = link.carried.Write(space[:size])
				_, _ = socket.WriteToUDPAddrPort(space[:size], to)
			}
		}
	})
	r.Cleanup(func() {
		_ = socket.Close()
		running.Wait()
	})
	direct := r.url
	url.Address = socket.LocalAddr().String()
	r.url = url.String()
	dial()
	r.url = direct
	return link
}

// bare is a client with nothing but the transport, to send what sdk/client would not.
// It runs only while the test waits on it.
type bare struct {
	*udp.Client
	rig   *rig
	alarm *udp.Alarm
	open  bool
}

func (r *rig) dialBare() *bare {
	b := &bare{rig: r, alarm: udp.NewAlarm()}
	var err error
	b.Client, err = udp.Dial(r.gateway.URL(), transport.Config{Timeout: patience}, b.alarm.Wake)
	r.must(err)
	r.Cleanup(func() {
		b.Conn.Close(transport.CodeNormal, "")
		b.Hub.Flush(udp.Now())
		_ = b.Close()
	})
	b.until(func() bool { return b.open })
	return b
}

// joinBare also returns the frames up to the welcome.
func (r *rig) joinBare(account string) (*bare, []session.Frame) {
	b := r.dialBare()
	b.send(session.SignIn{Token: r.token(account)}.Append(nil))
	frames := b.upTo(session.KindTypes)
	b.send(session.TypesFrame(nil))
	return b, append(frames, b.upTo(session.KindWelcome)...)
}

func (b *bare) send(frame []byte) { b.rig.must(b.Conn.Send(transport.Message{Body: frame})) }

func (b *bare) until(done func() bool) {
	b.rig.Helper()
	for {
		b.Hub.Poll(udp.Now())
		for event := range b.Hub.Events() {
			b.open = b.open || event.Kind == transport.Opened
		}
		deadline := min(b.Hub.Flush(udp.Now()), udp.Now().Add(10*time.Millisecond))
		if done() {
			return
		}
		if !b.alarm.Sleep(b.rig.ctx, deadline) {
			b.rig.Fatal("a bare client waited in vain: ", b.Conn.Err())
		}
	}
}

// upTo returns the frames until and with the next of that kind.
func (b *bare) upTo(kind session.Kind) (frames []session.Frame) {
	b.rig.Helper()
	for {
		b.until(func() bool { return b.Conn.Unread() > 0 || b.Conn.Err() != nil })
		payload, ok := b.Conn.Receive()
		if !ok {
			b.rig.Fatal(b.Conn.Err())
		}
		frame, err := session.Parse(bytes.Clone(payload))
		b.rig.must(err)
		if frames = append(frames, frame); frame.Kind == kind {
			return frames
		}
	}
}

func (b *bare) wantClosed(code transport.Code, text string) {
	b.rig.Helper()
	b.until(func() bool { return b.Conn.Err() != nil })
	wantError(b.rig, b.Conn.Err(), nil, text)
	if got := b.Conn.Reason().Code; got != code {
		b.rig.Fatalf("closed with the code %d, want %d", got, code)
	}
}
