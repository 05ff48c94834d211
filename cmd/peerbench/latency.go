package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

// The latency workload: a client sends reliable, ordered messages through a relay that delays and loses packets.
const (
	latencyRate     = 60 // messages a second
	latencyMessages = 40 * latencyRate
	latencySeeds    = 4
	latencyOneWay   = 50 * time.Millisecond
	// latencyPatience is how long a flow may take to open, and again to finish.
	latencyPatience = 8 * time.Second
	messageSize     = 64
)

func init() { workloads["latency"] = latency }

// startFlow connects a client to a server through f's relay, and returns how to send.
type startFlow func(f *flow) (send func([]byte), err error)

func latency() (report, error) {
	links := []struct {
		name string
		netsim.Conditions
	}{
		{"5% loss", netsim.Conditions{Latency: latencyOneWay, Loss: 0.05}},
		{"5% loss in bursts of 3", netsim.Conditions{Latency: latencyOneWay, Loss: 0.05, Burst: 3}},
		{"clean", netsim.Conditions{Latency: latencyOneWay}},
	}
	peers := []struct {
		name  string
		start startFlow
	}{
		{"Thwonk", thwonkFlow},
		{"quic-go stream", streamFlow(quicPeer)},
		{"kcp-go", streamFlow(kcpPeer(0, 0))},
		{"kcp-go, 1 parity to 2 data", streamFlow(kcpPeer(2, 1))},
		{"kcp-go, 1 parity to 1 data", streamFlow(kcpPeer(1, 1))},
	}
	const lossy, clean, thwonk, quic, kcp = 0, 2, 0, 1, 2

	var running sync.WaitGroup
	results := make([][]latencyResult, len(links))
	for l, link := range links {
		results[l] = make([]latencyResult, len(peers))
		for p, peer := range peers {
			for seed := range uint64(latencySeeds) {
				f := &flow{conditions: link.Conditions, seed: seed, events: make(chan error, 2)}
				// Flows start apart, so that their sends do not queue behind one another.
				phase := time.Duration((int(seed)*len(links)+l)*len(peers)+p) * time.Second / latencyRate /
					time.Duration(latencySeeds*len(links)*len(peers))
				running.Go(func() { results[l][p].add(f, f.run(peer.start, phase)) })
			}
		}
	}
	running.Wait()

	r := report{rows: [][]string{{"link", "transport", "p50 ms", "p99 ms", "worst ms", "bytes a message"}}}
	for l, link := range links {
		for p, peer := range peers {
			result := &results[l][p]
			if result.err != nil {
				return r, fmt.Errorf("%s, %s: %w", peer.name, link.name, result.err)
			}
			r.rows = append(r.rows, []string{
				link.name, peer.name, fmt.Sprintf("%.0f", result.quantile(0.5)), fmt.Sprintf("%.0f", result.quantile(0.99)),
				fmt.Sprintf("%.0f", result.quantile(1)), fmt.Sprintf("%.0f", result.bytesEach()),
			})
		}
	}
	r.notes = []string{
		fmt.Sprintf("One-way delays of %d messages on each of %d seeds. Bytes are UDP payload, both ways.", latencyMessages, latencySeeds),
		fmt.Sprintf("Thwonk spends %.2f times quic-go's bytes under loss, and %.2f times on the clean link.",
			results[lossy][thwonk].bytesEach()/results[lossy][quic].bytesEach(),
			results[clean][thwonk].bytesEach()/results[clean][quic].bytesEach()),
	}
	p99 := func(peer int) float64 { return results[lossy][peer].quantile(0.99) }
	r.ratios = map[string]float64{"quic": p99(quic) / p99(thwonk), "kcp": p99(kcp) / p99(thwonk)}
	return r, nil
}

// latencyResult pools the seeds of one transport on one link.
type latencyResult struct {
	mu     sync.Mutex
	delays []time.Duration
	bytes  int64
	err    error
}

func (r *latencyResult) add(f *flow, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err = errors.Join(r.err, err); err == nil {
		r.delays = append(r.delays, f.delays...)
		r.bytes += f.bytes.Load()
		slices.Sort(r.delays)
	}
}

func (r *latencyResult) quantile(q float64) (ms float64) {
	return r.delays[int(q*float64(len(r.delays)-1))].Seconds() * 1000
}

func (r *latencyResult) bytesEach() float64 { return float64(r.bytes) / float64(len(r.delays)) }

// flow is one client, one server and the relay between them. Message 0 opens it, and is not timed.
type flow struct {
	conditions netsim.Conditions
	seed       uint64
	bytes      atomic.Int64
	events     chan error // nil when the first and the last message arrive

	next   uint64
	delays []time.Duration
}

var latencyStart = time.Now()

func (f *flow) run(start startFlow, phase time.Duration) error {
	send, err := start(f)
	if err != nil {
		return err
	}
	send(stamped(0))
	if err := f.wait(); err != nil {
		return err
	}
	time.Sleep(time.Second - time.Since(latencyStart)%(time.Second/latencyRate) + phase)
	f.bytes.Store(0)
	began := time.Now()
	for number := uint64(1); number <= latencyMessages; number++ {
		time.Sleep(time.Until(began.Add(time.Duration(number) * time.Second / latencyRate)))
		send(stamped(number))
	}
	return f.wait()
}

func (f *flow) wait() error {
	select {
	case err := <-f.events:
		return err
	case <-time.After(latencyPatience):
		return fmt.Errorf("a message was still missing after %v", latencyPatience)
	}
}

func (f *flow) fail(err error) {
	if err != nil {
		f.events <- err
	}
}

// fillNumbered writes the bytes that stand for a number.
func fillNumbered(message []byte, number uint64) []byte {
	for i := 0; i < len(message); i += 8 {
		binary.LittleEndian.PutUint64(message[i:], number*0x9E3779B97F4A7C15+uint64(i))
	}
	return message
}

func stamped(number uint64) []byte {
	message := fillNumbered(make([]byte, messageSize), number)
	binary.LittleEndian.PutUint64(message, uint64(time.Since(latencyStart)))
	return message
}

func (f *flow) receive(message []byte) {
	if len(message) != messageSize || !bytes.Equal(message[8:], stamped(f.next)[8:]) {
		f.fail(fmt.Errorf("message %d is wrong or out of order", f.next))
		return
	}
	if f.next > 0 {
		f.delays = append(f.delays, time.Since(latencyStart)-time.Duration(binary.LittleEndian.Uint64(message)))
	}
	if f.next == 0 || f.next == latencyMessages {
		f.events <- nil
	}
	f.next++
}

// relayTo returns the address to dial in place of the server's.
func (f *flow) relayTo(address string) (string, error) {
	server, err := netip.ParseAddrPort(address)
	if err != nil {
		return "", err
	}
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(anyLoopbackPort)))
	if err != nil {
		return "", err
	}
	forward := func(packet []byte, to transport.Path) {
		_, err := socket.WriteToUDPAddrPort(packet, to.Remote)
		f.fail(err)
	}
	up := netsim.NewPipe(netsim.NewLink(f.conditions, 2*f.seed), forward)
	down := netsim.NewPipe(netsim.NewLink(f.conditions, 2*f.seed+1), forward)
	go func() {
		var client netip.AddrPort
		space := make([]byte, 64<<10)
		for {
			size, from, err := socket.ReadFromUDPAddrPort(space)
			if err != nil {
				f.fail(err)
				return
			}
			f.bytes.Add(int64(size))
			if from == server {
				down.WritePacket(space[:size], transport.Path{Remote: client})
			} else {
				client = from
				up.WritePacket(space[:size], transport.Path{Remote: server})
			}
		}
	}()
	return socket.LocalAddr().String(), nil
}

func streamFlow(peer streamPeer) startFlow {
	return func(f *flow) (func([]byte), error) {
		address, accept, err := peer.listen()
		if err != nil {
			return nil, err
		}
		go func() {
			stream, err := accept()
			for message := make([]byte, messageSize); err == nil; {
				if _, err = io.ReadFull(stream, message); err == nil {
					f.receive(message)
				}
			}
			f.fail(err)
		}()
		if address, err = f.relayTo(address); err != nil {
			return nil, err
		}
		stream, err := peer.dial(address)
		return func(message []byte) {
			_, err := stream.Write(message)
			f.fail(err)
		}, err
	}
}
