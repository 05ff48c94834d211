package udp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

// patience is only ever waited out by a test that fails.
const patience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo runs a server's hubs. Each message is sent back tracked, and moves its connection to the other worker.
func echo(t testing.TB, server *Server, lobbyAlarm *Alarm) {
	ctx, stop := context.WithCancel(context.Background())
	alarms := []*Alarm{lobbyAlarm, NewAlarm(), NewAlarm()}
	hubs := []*transport.Hub{server.Lobby(), server.NewHub(alarms[1].Wake), server.NewHub(alarms[2].Wake)}
	var loops sync.WaitGroup
	for i, hub := range hubs {
		acks := 0 // only to let the race detector see on whose goroutine callbacks run
		tracking := transport.Tracking{Ack: func(any, *transport.Conn) { acks++ }}
		loops.Go(func() {
			for running := true; running; running = alarms[i].Sleep(ctx, hub.Flush(Now())) {
				hub.Poll(Now())
				for event := range hub.Events() {
					if payload, ok := event.Conn.Receive(); ok {
						_, _ = hub.Track(transport.To(event.Conn), transport.Message{Body: payload}, tracking)
						event.Conn.Move(hubs[1+i%2])
					}
				}
			}
		})
	}
	t.Cleanup(func() {
		stop()
		loops.Wait()
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
}

func listen(t testing.TB, address string, config Config) *Server {
	alarm := NewAlarm()
	server, err := Listen(address, transport.NewPrivateKey(), config, alarm.Wake)
	if err != nil {
		t.Fatal(err)
	}
	echo(t, server, alarm)
	return server
}

type testClient struct {
	*Client
	t     testing.TB
	alarm *Alarm
}

func dial(t testing.TB, url transport.URL) *testClient {
	alarm := NewAlarm()
	client, err := Dial(url, transport.Config{Timeout: patience}, alarm.Wake)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return &testClient{client, t, alarm}
}

// exchange sends messages of the given sizes and waits for their echoes.
func (c *testClient) exchange(sizes ...int) {
	payload := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, sizes[i]) }
	for i := range sizes {
		_ = c.Conn.Send(transport.Message{Body: payload(i)})
	}
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	for next := 0; next < len(sizes); {
		if !c.alarm.Sleep(ctx, c.Hub.Flush(Now())) || c.Conn.Err() != nil {
			c.t.Errorf("%d of %d echoes came: %v", next, len(sizes), c.Conn.Err())
			return
		}
		c.Hub.Poll(Now())
		for range c.Hub.Events() {
		}
		for got, ok := c.Conn.Receive(); ok; got, ok = c.Conn.Receive() {
			if !bytes.Equal(got, payload(next)) {
				c.t.Errorf("echo %d is wrong", next)
			}
			next++
		}
	}
}

func TestManyClientsMovingBetweenWorkers(t *testing.T) {
	server := listen(t, "127.0.0.1:0", Config{})
	var clients sync.WaitGroup
	for range 30 {
		c := dial(t, server.URL())
		clients.Go(func() {
			for range 30 {
				c.exchange(10, 500, 0, 3000)
			}
		})
	}
	clients.Wait()
	dial(t, server.URL()).exchange(1, transport.MaxPayload, 1)
}

func TestIPv6(t *testing.T) {
	probe, err := net.ListenPacket("udp6", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback:", err)
	}
	probe.Close()
	dial(t, listen(t, "[::1]:0", Config{}).URL()).exchange(10, 5000)

	both := listen(t, ":0", Config{})
	url := both.URL()
	dial(t, url).exchange(10)
	url.Address = fmt.Sprint("[::1]:", both.Addr().Port())
	dial(t, url).exchange(10)
}

// serveOn starts an echo server on a socket of the given network, after change has had its way with it.
func serveOn(t *testing.T, network string, address *net.UDPAddr, change func(packetSocket) packetSocket) *Server {
	conn, err := net.ListenUDP(network, address)
	if err != nil {
		t.Fatal(err)
	}
	addr, alarm := conn.LocalAddr().(*net.UDPAddr).AddrPort(), NewAlarm()
	socket, err := newSocket(conn)
	if err != nil {
		t.Fatal(err)
	}
	server, err := serve(change(socket), addr, transport.NewPrivateKey(), Config{}, alarm.Wake)
	if err != nil {
		t.Fatal(err)
	}
	echo(t, server, alarm)
	return server
}

// A client's socket is connected, so it takes no reply from another address.
func TestRepliesLeaveFromTheDialledAddress(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux chooses the source of replies")
	}
	for _, network := range []string{"udp", "udp4"} {
		server := serveOn(t, network, nil, func(s packetSocket) packetSocket { return s })
		for _, host := range []string{"127.0.0.1", "127.0.0.2"} {
			dial(t, transport.URL{Key: server.URL().Key, Address: fmt.Sprint(host, ":", server.Addr().Port())}).exchange(10)
		}
	}
}

// flakySocket fails every third read.
type flakySocket struct {
	packetSocket
	reads int
}

func (s *flakySocket) read() ([]transport.Packet, error) {
	if s.reads++; s.reads%3 == 0 {
		return nil, errors.New("connection reset by peer")
	}
	return s.packetSocket.read()
}

func TestReceiveErrorStopsNobody(t *testing.T) {
	server := serveOn(t, "udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}, func(s packetSocket) packetSocket {
		return &flakySocket{packetSocket: s}
	})
	first, second := dial(t, server.URL()), dial(t, server.URL())
	for range 5 {
		first.exchange(10)
		second.exchange(10)
	}
	if server.ReadErrors() == 0 {
		t.Error("no read failed")
	}
}

func TestUnsendablePacketDoesNotTakeItsBatchAlong(t *testing.T) {
	server := listen(t, "127.0.0.1:0", Config{})
	receiver, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer receiver.Close()
	writer := server.newWriter()
	writer.WritePacket([]byte("to port 0"), transport.Path{Remote: netip.MustParseAddrPort("127.0.0.1:0")})
	writer.WritePacket([]byte("next"), transport.Path{Remote: unmap(receiver.LocalAddr().(*net.UDPAddr).AddrPort())})
	writer.Flush()
	_ = receiver.SetReadDeadline(time.Now().Add(patience))
	if size, err := receiver.Read(make([]byte, 16)); size != len("next") {
		t.Fatal(size, err)
	}
}

func TestClientFindsANewSocketWhenItsLinkIsLost(t *testing.T) {
	t.Parallel()
	c := dial(t, listen(t, "127.0.0.1:0", Config{Config: transport.Config{Timeout: 2 * time.Second}}).URL())
	c.exchange(10)
	if err := c.Rebind(); err != nil {
		t.Fatal(err)
	}
	c.exchange(10)
	c.socket.Close()
	c.exchange(10, 2000)
}

func TestImpairedServer(t *testing.T) {
	t.Parallel()
	const latency = 10 * time.Millisecond
	c := dial(t, listen(t, "127.0.0.1:0", Config{Impair: netsim.Conditions{Latency: latency, Jitter: latency, Loss: 0.1}}).URL())
	c.exchange(10, 150_000, 10)
	if stats := c.Conn.Stats(); stats.RTT < 2*latency || stats.Loss == 0 {
		t.Errorf("round trip %v, loss %v", stats.RTT, stats.Loss)
	}
	if _, err := Listen("127.0.0.1:0", transport.NewPrivateKey(), Config{Impair: netsim.Conditions{Loss: 5}}, nil); err == nil {
		t.Error("a loss of 5 was taken for a share")
	}
}

func BenchmarkLoneRoundTrip(b *testing.B) {
	benchmarkExchange(b, 64)
}

func BenchmarkMegabyteEcho(b *testing.B) {
	b.SetBytes(2 << 20)
	benchmarkExchange(b, 1<<20)
}

func benchmarkExchange(b *testing.B, size int) {
	c := dial(b, listen(b, "127.0.0.1:0", Config{}).URL())
	c.exchange(1) // to be admitted
	for b.Loop() {
		c.exchange(size)
	}
}
