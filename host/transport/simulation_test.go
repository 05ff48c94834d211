package transport_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

var (
	seeds     = flag.Uint64("seeds", 16, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("first-seed", 0, "the simulation's first seed")
)

// TestSimulation sends at random through random faults, lets the network heal,
// and then checks every promise.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { simulate(t, seed) })
	}
}

func TestSimulationReplaysFromItsSeed(t *testing.T) {
	if first, second := simulate(t, 3), simulate(t, 3); first != second {
		t.Errorf("two runs differ: %+v and %+v", first, second)
	}
}

// fate is what is known of one message to one recipient.
type fate struct {
	size         int
	message      transport.Message
	tracked      bool
	mayBeDropped bool // it is unreliable, has limited tries, or was cancelled
	cancelled    bool
	arrivals     int
	acks, fails  int
	why          error
}

// stream is one direction of one connection.
type stream struct {
	from, to *end
	fates    map[int]*fate
	lastSeen map[[2]uint64]int // by delivery, and lane or key
	newest   map[uint64]*fate  // by Latest key
}

type simulation struct {
	*rig
	random  *rand.Rand
	hubs    []*transport.Hub
	pairs   []*pair
	streams map[*transport.Conn]*stream // by sender
	dones   map[int]int
	cancels []func()
	sent    int
}

func simulate(t *testing.T, seed uint64) transport.Stats {
	s := &simulation{
		rig:    newRig(t, seed, transport.Config{Grace: 2 * time.Minute}.StartingAt(int64(seed%2)*(1<<32-100))),
		random: rand.New(rand.NewPCG(seed, 1)), streams: map[*transport.Conn]*stream{}, dones: map[int]int{},
	}
	s.hubs = []*transport.Hub{s.worker, s.server.NewHub(s.pass)}
	for range 3 {
		p := s.connect(netsim.Conditions{Latency: 20 * ms, Jitter: 20 * ms, Loss: 0.1, Duplicate: 0.1, Corrupt: 0.05})
		s.pairs = append(s.pairs, p)
		s.watch(p.client, p.server)
		s.watch(p.server, p.client)
		s.disturb(p)
	}
	for range 1500 {
		s.step()
		s.Run(time.Duration(s.random.IntN(30)) * ms)
	}
	for _, p := range s.pairs {
		p.set(clean)
		p.client.paused, p.server.paused = false, false
		p.client.read()
		p.server.read()
	}
	s.until("nothing is left over", 2*time.Minute, func() bool {
		for conn := range s.streams {
			if conn.Leftovers() > 0 {
				return false
			}
		}
		return true
	})
	s.Run(ms)
	s.check()
	return s.pairs[0].server.Stats()
}

func (s *simulation) one(in int) bool { return s.random.IntN(in) == 0 }

func (s *simulation) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

func (s *simulation) disturb(p *pair) {
	for _, link := range []*netsim.Link{p.host.Up, p.host.Down} {
		link.Conditions = netsim.Conditions{
			Latency: s.upTo(150 * ms), Jitter: s.upTo(100 * ms), Loss: 0.4 * s.random.Float64(), Burst: float64(s.random.IntN(6)),
			Duplicate: 0.1 * s.random.Float64(), Corrupt: 0.03 * s.random.Float64(),
		}
		if s.one(4) {
			link.Bandwidth, link.Queue = 8000+s.random.IntN(100_000), 50*ms+s.upTo(300*ms)
		}
	}
	if s.one(8) {
		p.set(netsim.Conditions{Loss: 1})
	}
}

func (s *simulation) hubOf(c *transport.Conn) *transport.Hub {
	if s.hubs[0].Owns(c) {
		return s.hubs[0]
	}
	return s.hubs[1]
}

func (s *simulation) step() {
	p := s.pairs[s.random.IntN(len(s.pairs))]
	switch dice := s.random.IntN(200); {
	case dice == 0:
		s.disturb(p)
	case dice == 1:
		p.host.Rebind()
	case dice < 5:
		p.server.Move(s.hubs[s.random.IntN(2)])
	case dice < 8:
		e := []*end{p.client, p.server}[s.random.IntN(2)]
		e.paused = !e.paused
		e.read()
	case dice < 20 && len(s.cancels) > 0:
		s.cancels[max(0, len(s.cancels)-1-s.random.IntN(10))]()
	case dice < 100:
		s.sendSome(p.host.Hub, p.host.Hub.Conns())
	case dice < 170:
		s.sendSome(s.hubOf(p.server.Conn), []*transport.Conn{p.server.Conn})
	default:
		s.sendSome(s.hubOf(p.server.Conn), s.hubOf(p.server.Conn).Conns())
	}
}

func (s *simulation) sendSome(hub *transport.Hub, to []*transport.Conn) {
	for range 1 + s.random.IntN(3) {
		size := 8 + s.random.IntN([]int{80, 80, 80, 300, 1500}[s.random.IntN(5)])
		if s.one(60) {
			size += s.random.IntN(20_000)
		} else if s.one(1500) {
			size = transport.MaxPayload
		}
		for _, c := range to {
			if !c.HasRoom(max(size, transport.MaxUnfragmented)) {
				return
			}
		}
		s.sendOne(hub, to, size)
	}
}

func (s *simulation) sendOne(hub *transport.Hub, to []*transport.Conn, size int) {
	s.sent++
	number, tracked := s.sent, s.one(2)
	message := transport.Message{
		Delivery: transport.Delivery(s.random.IntN(4)), Lane: uint8(s.random.IntN(3)), Key: s.random.Uint64N(3),
	}
	fates := map[*transport.Conn]*fate{}
	for _, c := range to {
		f := &fate{size: size, message: message, tracked: tracked, mayBeDropped: message.Delivery == transport.Unreliable}
		fates[c], s.streams[c].fates[number] = f, f
		if message.Delivery == transport.Latest {
			s.streams[c].newest[message.Key] = f
		}
	}
	message.Body = numbered(number, size)
	if !tracked {
		if err := hub.Send(transport.ToList(to), message); err != nil {
			s.t.Fatal(err)
		}
		return
	}
	tracking := s.newTracking(number, fates)
	if s.one(5) {
		message.Body = nil
		tracking.Build = func(_ any, _ *transport.Conn, space []byte) []byte { return append(space, numbered(number, size)...) }
	}
	ticket := s.track(hub, transport.ToList(to), message, tracking)
	s.cancels = append(s.cancels, func() {
		for c := range ticket.Waiting() {
			fates[c].cancelled, fates[c].mayBeDropped = true, true
		}
		ticket.Cancel()
	})
}

func (s *simulation) newTracking(number int, fates map[*transport.Conn]*fate) transport.Tracking {
	s.dones[number] = 0
	end := func(f *fate, count *int) {
		if *count++; s.dones[number] > 0 || f.cancelled {
			s.t.Errorf("message %d has a callback after Done or its cancelling", number)
		}
	}
	tracking := transport.Tracking{
		Ack:  func(_ any, to *transport.Conn) { end(fates[to], &fates[to].acks) },
		Done: func(any) { s.dones[number]++ },
		Fail: func(_ any, to *transport.Conn, why error) {
			f := fates[to]
			end(f, &f.fails)
			f.why, f.mayBeDropped = why, f.mayBeDropped || errors.Is(why, transport.ErrMoved)
		},
	}
	if s.one(3) {
		tracking.Interval = 20*ms + s.upTo(300*ms)
	}
	if s.one(3) {
		tracking.Tries = 1 + s.random.IntN(3)
		for _, f := range fates {
			f.mayBeDropped = true
		}
	}
	if s.one(4) {
		tracking.Approve = func(_ any, to *transport.Conn) bool {
			f := fates[to]
			if f.cancelled || f.acks+f.fails > 0 {
				s.t.Errorf("message %d is transmitted after its end", number)
			}
			if s.one(5) {
				f.cancelled, f.mayBeDropped = true, true
			}
			return !f.cancelled
		}
	}
	return tracking
}

func (s *simulation) watch(from, to *end) {
	st := &stream{from: from, to: to, fates: map[int]*fate{}, lastSeen: map[[2]uint64]int{}, newest: map[uint64]*fate{}}
	s.streams[from.Conn] = st
	to.onMessage = func(payload []byte) {
		number := numberOf(payload)
		f := st.fates[number]
		if f == nil || !bytes.Equal(payload, numbered(number, f.size)) {
			s.t.Fatalf("message %d is damaged, or was not sent here", number)
		}
		if f.arrivals++; f.arrivals > 1 {
			s.t.Fatalf("message %d arrived twice", number)
		}
		order := [2]uint64{uint64(f.message.Delivery), uint64(f.message.Lane)}
		switch f.message.Delivery {
		case transport.Latest:
			order[1] = f.message.Key
		case transport.Unordered, transport.Unreliable:
			return
		}
		if number < st.lastSeen[order] {
			s.t.Fatalf("message %d arrived after %d", number, st.lastSeen[order])
		}
		st.lastSeen[order] = number
	}
}

func (s *simulation) check() {
	for number, dones := range s.dones {
		if dones != 1 {
			s.t.Errorf("message %d was done %d times", number, dones)
		}
	}
	for _, st := range s.streams {
		if err := st.from.Err(); err != nil {
			s.t.Fatal(err)
		}
		for number, f := range st.fates {
			replaced := f.message.Delivery == transport.Latest && st.newest[f.message.Key] != f
			overtaken := replaced && st.lastSeen[[2]uint64{uint64(transport.Latest), f.message.Key}] > number
			switch {
			case f.arrivals == 0 && !f.mayBeDropped && !replaced:
				s.t.Errorf("message %d never arrived: %+v", number, f)
			case f.arrivals == 0 && f.acks > 0 && !overtaken:
				s.t.Errorf("message %d was acknowledged and never arrived: %+v", number, f)
			case f.tracked && !f.cancelled && f.acks+f.fails != 1:
				s.t.Errorf("message %d has %d acks and %d fails", number, f.acks, f.fails)
			case f.fails > 0 && !f.mayBeDropped && !replaced:
				s.t.Errorf("message %d failed without cause: %v", number, f.why)
			}
		}
	}
}
