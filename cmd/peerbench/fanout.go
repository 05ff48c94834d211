//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

// The fanout workload: each tick a server sends every client ten messages of
// its own, and every client, on a clock of its own, sends one back. Server and
// clients are fresh processes for each round.
const (
	fanoutClients   = 500
	fanoutTick      = time.Second / 30
	messagesPerTick = 10
	inputSize       = 32
	warmUpTicks     = 20
	measuredTicks   = 60
	fanoutRounds    = 3
	fanoutPatience  = 30 * time.Second
	// leastInputs is the share of the clients' inputs that must arrive while the server is measured.
	leastInputs = 0.9
)

// fanoutPeer is both ends of one transport. Each runs in the background and calls fatal if it fails.
type fanoutPeer struct {
	title string
	// serve ticks through s once all the clients have sent their first input.
	serve func(s *fanoutServer) (address string, err error)
	// join connects a client, which sends an input every tick, starting after phase.
	join func(address string, phase time.Duration, client *fanoutClient) error
}

var fanoutPeers = map[string]fanoutPeer{
	"thwonk": {"Thwonk", serveThwonk, joinThwonk},
	"quic":   {"quic-go stream", quicPeer.serve, quicPeer.join},
	"kcp":    {"kcp-go, fast mode, AES-GCM", kcpPeer(0, 0).serve, kcpPeer(0, 0).join},
	"tls":    {"TCP with TLS", tlsPeer.serve, tlsPeer.join},
}

func init() {
	workloads["fanout"] = fanout
	children["fanout-server"] = runFanoutServer
	children["fanout-clients"] = runFanoutClients
}

// fanoutCost is the server's, per client-tick or per client.
type fanoutCost struct{ Microseconds, Allocations, KiB float64 }

func fanout() (report, error) {
	names := []string{"thwonk", "quic", "kcp", "tls"}
	cpu, allocations, memory := map[string][]float64{}, map[string][]float64{}, map[string][]float64{}
	for range fanoutRounds {
		for _, name := range names {
			cost, err := fanoutRound(name)
			if err != nil {
				return report{}, fmt.Errorf("%s: %w", name, err)
			}
			cpu[name] = append(cpu[name], cost.Microseconds)
			allocations[name] = append(allocations[name], cost.Allocations)
			memory[name] = append(memory[name], cost.KiB)
		}
	}
	r := report{
		rows:   [][]string{{"transport", "µs a client-tick", "each round", "allocations a client-tick", "KiB a client"}},
		notes:  []string{"The server's CPU, user and system; its live heap and stacks under load. Medians of the rounds."},
		ratios: map[string]float64{},
	}
	for _, name := range names {
		rounds := fmt.Sprintf("%.1f", cpu[name])
		r.rows = append(r.rows, []string{
			fanoutPeers[name].title, fmt.Sprintf("%.1f", median(cpu[name])), rounds,
			fmt.Sprintf("%.2f", median(allocations[name])), fmt.Sprintf("%.1f", median(memory[name])),
		})
		if name != "thwonk" {
			r.ratios[name] = median(cpu[name]) / median(cpu["thwonk"])
		}
	}
	return r, nil
}

func fanoutRound(name string) (cost fanoutCost, err error) {
	self, err := os.Executable()
	if err != nil {
		return cost, err
	}
	ctx, stop := context.WithTimeout(context.Background(), fanoutPatience)
	defer stop()
	server := exec.CommandContext(ctx, self, "fanout-server", name)
	server.Stderr = os.Stderr
	output, err := server.StdoutPipe()
	if err != nil {
		return cost, err
	}
	if err := server.Start(); err != nil {
		return cost, err
	}
	defer func() {
		stop()
		_ = server.Wait() // it reports having been killed
	}()
	lines := bufio.NewScanner(output)
	lines.Scan()
	clients := exec.CommandContext(ctx, self, "fanout-clients", name, lines.Text())
	clients.Stderr = os.Stderr
	if err := clients.Run(); err != nil {
		return cost, fmt.Errorf("the clients did not get every message: %w", err)
	}
	lines.Scan()
	return cost, json.Unmarshal(lines.Bytes(), &cost)
}

func fatal(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "peerbench:", err)
		os.Exit(1)
	}
}

// checkNumbered ends the process unless message is the one that is next.
func checkNumbered(message []byte, size int, next *uint64) {
	var want [messageSize]byte
	if !bytes.Equal(message, fillNumbered(want[:size], *next)) {
		fatal(fmt.Errorf("message %d is wrong or out of order", *next))
	}
	*next++
}

// fanoutServer measures the process between two ticks.
type fanoutServer struct {
	inputs     atomic.Int64
	ticks      int
	idleMemory uint64
	before     usage
}

type usage struct {
	cpu         time.Duration
	allocations uint64
	inputs      int64
}

func runFanoutServer(args []string) error {
	address, err := fanoutPeers[args[0]].serve(&fanoutServer{idleMemory: liveMemory()})
	if err != nil {
		return err
	}
	fmt.Println(address)
	time.Sleep(fanoutPatience)
	return nil
}

func (s *fanoutServer) receive(input []byte, next *uint64) {
	checkNumbered(input, inputSize, next)
	s.inputs.Add(1)
}

// beginTick returns the number of the tick's first message, or false when the run is over.
func (s *fanoutServer) beginTick() (first uint64, ok bool) {
	switch s.ticks {
	case warmUpTicks:
		s.before = s.usage()
	case warmUpTicks + measuredTicks:
		const clientTicks = fanoutClients * measuredTicks
		after := s.usage()
		if inputs := after.inputs - s.before.inputs; inputs < leastInputs*clientTicks {
			fatal(fmt.Errorf("only %d of %d inputs arrived: run it on a quieter machine", inputs, clientTicks))
		}
		fatal(json.NewEncoder(os.Stdout).Encode(fanoutCost{
			Microseconds: (after.cpu - s.before.cpu).Seconds() * 1e6 / clientTicks,
			Allocations:  float64(after.allocations-s.before.allocations) / clientTicks,
			KiB:          float64(liveMemory()-s.idleMemory) / 1024 / fanoutClients,
		}))
	case warmUpTicks + measuredTicks + 1:
		return 0, false
	}
	s.ticks++
	return uint64(s.ticks-1) * messagesPerTick, true
}

func (s *fanoutServer) usage() usage {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return usage{processTime(), memory.Mallocs, s.inputs.Load()}
}

func liveMemory() uint64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.HeapAlloc + memory.StackInuse
}

// fanoutClient checks what one client receives and numbers what it sends.
type fanoutClient struct {
	received, sent uint64
	input          [inputSize]byte
	finished       chan<- struct{}
}

func (c *fanoutClient) receive(message []byte) {
	checkNumbered(message, messageSize, &c.received)
	if c.received == (warmUpTicks+measuredTicks+1)*messagesPerTick {
		c.finished <- struct{}{}
	}
}

func (c *fanoutClient) nextInput() []byte {
	c.sent++
	return fillNumbered(c.input[:], c.sent-1)
}

func runFanoutClients(args []string) error {
	finished, start := make(chan struct{}), time.Now()
	for i := range time.Duration(fanoutClients) {
		phase := fanoutTick - time.Since(start)%fanoutTick + i*fanoutTick/fanoutClients
		if err := fanoutPeers[args[0]].join(args[1], phase, &fanoutClient{finished: finished}); err != nil {
			return err
		}
	}
	for range fanoutClients {
		<-finished
	}
	return nil
}
