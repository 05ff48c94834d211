package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const (
	// Each round replays the same ticks, of which the first few fill the views and warm the caches.
	replicationRounds = 2
	warmTicks         = 30
	viewRadius        = 80
	stepLength        = 0.5
	startingHP        = 1000
	// checkedClients is how many clients are decoded and compared with the server.
	checkedClients = 5
)

func init() { workloads["replication"] = replicationWorkload }

// crowd is a script of objects that wander. Client i follows object i.
type crowd struct {
	objects, clients, timedTicks int
	side                         float64
	// near says that clients see what is within viewRadius, and not everything.
	near       bool
	start, end []walker
	ticks      []crowdTick
}

type walker struct {
	x, y, z, yaw float32
	hp           uint16
}

type crowdTick struct {
	steps []crowdStep
	hits  []int
}

type crowdStep struct {
	object    int
	x, y, yaw float32
}

// tickCost is the mean cost of a timed tick.
type tickCost struct {
	Milliseconds, BytesPerClient, InView float64
}

func walkerName(i int) string { return fmt.Sprintf("u%07d", i) }

func newCrowd(objects, clients, timedTicks int, side float64, near bool) *crowd {
	c := &crowd{objects: objects, clients: clients, timedTicks: timedTicks, side: side, near: near}
	random := rand.New(rand.NewPCG(1, 2))
	within := func(v float64) float32 { return float32(min(max(v, 0), side)) }
	for range objects {
		c.start = append(c.start, walker{within(random.Float64() * side), within(random.Float64() * side), random.Float32() * 4, random.Float32() * 2 * math.Pi, startingHP})
	}
	c.end = append(c.end, c.start...)
	for range warmTicks + timedTicks {
		var tick crowdTick
		for i := range c.end {
			w := &c.end[i]
			if random.Float64() < 0.2 {
				yaw := random.Float64() * 2 * math.Pi
				w.x, w.y, w.yaw = within(float64(w.x)+stepLength*math.Cos(yaw)), within(float64(w.y)+stepLength*math.Sin(yaw)), float32(yaw)
				tick.steps = append(tick.steps, crowdStep{i, w.x, w.y, w.yaw})
			}
			if random.Float64() < 0.01 {
				w.hp--
				tick.hits = append(tick.hits, i)
			}
		}
		c.ticks = append(c.ticks, tick)
	}
	return c
}

// save writes the script as the float32s that colyseus/peer.js reads.
func (c *crowd) save(file string) error {
	values := []float32{float32(c.objects), float32(c.clients), float32(c.side), 0, warmTicks, float32(c.timedTicks), startingHP, checkedClients}
	if c.near {
		values[3] = viewRadius
	}
	for _, w := range c.start {
		values = append(values, w.x, w.y, w.z, w.yaw)
	}
	for _, tick := range c.ticks {
		values = append(values, float32(len(tick.steps)), float32(len(tick.hits)))
		for _, s := range tick.steps {
			values = append(values, float32(s.object), s.x, s.y, s.yaw)
		}
		for _, object := range tick.hits {
			values = append(values, float32(object))
		}
	}
	data, err := binary.Append(nil, binary.NativeEndian, values)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

// processTime is the CPU time of all threads, so that it counts a garbage collector too.
func processTime() time.Duration {
	var used syscall.Rusage
	fatal(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func replicationWorkload() (report, error) {
	folder, err := os.MkdirTemp("", "peerbench")
	if err != nil {
		return report{}, err
	}
	defer os.RemoveAll(folder)
	usual, shared := newCrowd(10_000, 500, 60, 1000, true), newCrowd(1000, 100, 600, 1000, false)
	wide, wideAndFull := newCrowd(100_000, 500, 40, 1000*math.Sqrt(10), true), newCrowd(100_000, 5000, 20, 1000*math.Sqrt(10), true)
	colyseus := func(floats string) func(*crowd) (tickCost, error) {
		return func(c *crowd) (tickCost, error) { return runColyseus(c, floats, filepath.Join(folder, "script")) }
	}
	runs := []struct {
		name  string
		crowd *crowd
		run   func(*crowd) (tickCost, error)
		times []float64
		cost  tickCost
	}{
		{name: "thwonk", crowd: usual, run: replicateCrowd},
		{name: "colyseus, float32", crowd: usual, run: colyseus("float32")},
		{name: "colyseus, 16 bits", crowd: usual, run: colyseus("quantized")},
		{name: "thwonk, ten times the area", crowd: wide, run: replicateCrowd},
		{name: "thwonk, and ten times the clients", crowd: wideAndFull, run: replicateCrowd},
		{name: "thwonk, all see all", crowd: shared, run: replicateCrowd},
		{name: "colyseus, 16 bits, all see all", crowd: shared, run: colyseus("quantized")},
	}
	for round := range replicationRounds {
		for i := range runs {
			r := &runs[i]
			if round > 0 && r.crowd == wideAndFull {
				continue // It alone takes a quarter of a round.
			}
			runtime.GC()
			if r.cost, err = r.run(r.crowd); err != nil {
				return report{}, fmt.Errorf("%s: %w", r.name, err)
			}
			r.times = append(r.times, r.cost.Milliseconds)
		}
	}
	result := report{rows: [][]string{{"", "objects", "clients", "in view", "CPU ms a tick", "bytes a client-tick"}}}
	for i := range runs {
		r := &runs[i]
		r.cost.Milliseconds = median(r.times)
		result.rows = append(result.rows, []string{
			r.name, fmt.Sprint(r.crowd.objects), fmt.Sprint(r.crowd.clients),
			fmt.Sprintf("%.0f", r.cost.InView), fmt.Sprintf("%.2f", r.cost.Milliseconds), fmt.Sprintf("%.0f", r.cost.BytesPerClient),
		})
	}
	own, plain, quantised := runs[0].cost, runs[1].cost, runs[2].cost
	result.notes = []string{
		"Thwonk's time covers writes, interest, encoding and acknowledgements. Colyseus's leaves out finding who is near what.",
		"cpu is against the faster Colyseus and bytes against the smaller.",
		fmt.Sprintf("Ten times the objects and the area cost %.1f times as much, and %.1f times with ten times the clients too.",
			runs[3].cost.Milliseconds/own.Milliseconds, runs[4].cost.Milliseconds/own.Milliseconds),
	}
	result.ratios = map[string]float64{
		"cpu":   min(plain.Milliseconds, quantised.Milliseconds) / own.Milliseconds,
		"bytes": min(plain.BytesPerClient, quantised.BytesPerClient) / own.BytesPerClient,
	}
	return result, nil
}
