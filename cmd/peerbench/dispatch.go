package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/thwonk-host/thwonk/cmd/peerbench/kill"
)

const (
	killers = 1000
	// killsPerBatch is enough that each batch earns unlocks.
	killsPerBatch = killers * kill.UnlockEvery
	// A contestant's turn is about dispatchTurn long, and it gets
	// dispatchRounds of them, so that drift in the machine falls on all alike.
	dispatchTurn   = 60 * time.Millisecond
	dispatchRounds = 41
)

func init() { workloads["dispatch"] = dispatch }

// unlockFunc is how a contestant reports that a killer has reached a count.
type unlockFunc func(killer, count uint64)

// handleFunc handles the messages from first up to last.
type handleFunc func(first, last int) error

type contestant struct {
	name, ratio string
	start       func(w *killWorkload, unlock unlockFunc) (handleFunc, error)

	handle handleFunc
	// next is the place in the batch, and done the number of messages handled.
	next, done, perTurn int
	unlocks             [][2]uint64
	nanoseconds, allocs []float64
}

type killWorkload struct {
	kills    []kill.Kill
	messages [][]byte
	dir      string
	closers  []func()
}

func newKillWorkload() (*killWorkload, error) {
	dir, err := os.MkdirTemp("", "peerbench")
	if err != nil {
		return nil, err
	}
	w := &killWorkload{dir: dir}
	random := rand.New(rand.NewPCG(1, 2))
	weapons := []string{"crossbow", "railgun-2", "plasma-gun", "chaingun-xl", "rocket-salvo"}
	for _, i := range random.Perm(killsPerBatch) {
		k := kill.Kill{
			Killer: uint64(1 + i%killers), Victim: 1 + random.Uint64N(killers), Weapon: weapons[random.IntN(len(weapons))],
			Damage: random.Int32N(200), X: 1000 * random.Float32(), Y: 1000 * random.Float32(), Z: 100 * random.Float32(),
		}
		var encoded bytes.Buffer
		encoder := msgpack.NewEncoder(&encoded)
		encoder.UseCompactInts(true)
		if err := encoder.Encode(k); err != nil {
			return nil, err
		}
		if kill.Decode(encoded.Bytes()) != k {
			return nil, fmt.Errorf("the peers' decoder misreads %+v", k)
		}
		w.kills, w.messages = append(w.kills, k), append(w.messages, encoded.Bytes())
	}
	return w, nil
}

func (w *killWorkload) close() {
	for _, stop := range w.closers {
		stop()
	}
	_ = os.RemoveAll(w.dir)
}

// each makes a handleFunc of a function that takes one message.
func (w *killWorkload) each(handle func(message []byte) error) handleFunc {
	return func(first, last int) error {
		for _, message := range w.messages[first:last] {
			if err := handle(message); err != nil {
				return err
			}
		}
		return nil
	}
}

// run handles the next n messages and returns the time of each.
func (c *contestant) run(n int) (nanoseconds float64, err error) {
	began := time.Now()
	for left := n; left > 0 && err == nil; {
		last := min(c.next+left, killsPerBatch)
		err = c.handle(c.next, last)
		left, c.next = left-(last-c.next), last%killsPerBatch
	}
	c.done += n
	return float64(time.Since(began)) / float64(n), err
}

// check compares the unlocks with those of a plain count.
func (c *contestant) check(w *killWorkload) error {
	var counts [killers + 1]uint64
	var want [][2]uint64
	for i := range c.done {
		killer := w.kills[i%killsPerBatch].Killer
		if counts[killer]++; counts[killer]%kill.UnlockEvery == 0 {
			want = append(want, [2]uint64{killer, counts[killer]})
		}
	}
	if len(want) == 0 || !slices.Equal(c.unlocks, want) {
		return fmt.Errorf("%s sent %d unlocks, which are not the model's %d", c.name, len(c.unlocks), len(want))
	}
	return nil
}

func dispatch() (report, error) {
	w, err := newKillWorkload()
	if err != nil {
		return report{}, err
	}
	defer w.close()
	contestants := []*contestant{
		{name: "Thwonk, 10 types", start: thwonkKills(10, false)},
		{name: "Thwonk, 10,000 types", start: thwonkKills(10_000, false)},
		{name: "Thwonk, count per account", start: thwonkKills(10, true)},
		{name: "gopher-lua", ratio: "lua", start: luaKills},
		{name: "goja", ratio: "goja", start: gojaKills},
		{name: "Extism, timeout on", ratio: "extism", start: extismKills(true)},
		{name: "Extism, timeout off", start: extismKills(false)},
		{name: "native Go (floor)", start: nativeKills},
	}
	for _, c := range contestants {
		c.unlocks = make([][2]uint64, 0, 1<<20)
		c.handle, err = c.start(w, func(killer, count uint64) { c.unlocks = append(c.unlocks, [2]uint64{killer, count}) })
		if err != nil {
			return report{}, fmt.Errorf("%s: %w", c.name, err)
		}
		warm, err := c.run(killsPerBatch)
		if err != nil {
			return report{}, fmt.Errorf("%s: %w", c.name, err)
		}
		c.perTurn = int(float64(dispatchTurn) / warm)
	}
	for range dispatchRounds {
		for _, c := range contestants {
			// One contestant's garbage is not to be collected in another's turn.
			runtime.GC()
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			took, err := c.run(c.perTurn)
			if err != nil {
				return report{}, fmt.Errorf("%s: %w", c.name, err)
			}
			runtime.ReadMemStats(&after)
			c.nanoseconds = append(c.nanoseconds, took)
			c.allocs = append(c.allocs, float64(after.Mallocs-before.Mallocs)/float64(c.perTurn))
		}
	}
	result := report{rows: [][]string{{"", "ns a message", "host allocations", "against Thwonk"}}, ratios: map[string]float64{}}
	for _, c := range contestants {
		if err := c.check(w); err != nil {
			return report{}, err
		}
		ratio := median(c.nanoseconds) / median(contestants[0].nanoseconds)
		result.rows = append(result.rows, []string{c.name, fmt.Sprintf("%.0f", median(c.nanoseconds)), fmt.Sprintf("%.2f", median(c.allocs)), fmt.Sprintf("%.2f", ratio)})
		if c.ratio != "" {
			result.ratios[c.ratio] = ratio
		}
	}
	result.notes = []string{fmt.Sprintf("Medians of %d interleaved turns. Every contestant's unlocks match the model.", dispatchRounds)}
	return result, nil
}
