//go:build !race

package replication

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

// The race detector makes sync.Pool drop things at random, so this runs without it.
func TestSteadyStateAllocatesNothing(t *testing.T) {
	r := newRoom(t, unit+ghost)
	for id := range uint64(50) {
		r.add(id+1, "Unit", fmt.Sprint("player", id%5), "secret", `"`+strings.Repeat("x", 100)+`"`)
	}
	for i := range 5 {
		c := r.join(fmt.Sprint("player", i))
		c.SetBudget(2000 << (2 * i))
		c.mirror.config = MirrorConfig{MaxBytes: DefaultMirrorBytes}
	}
	bullets := abi.IDOf("s.Ghost")
	bullet := r.registry.ByID(bullets).Body.Default()
	var receipts []*Receipt
	ticks, decode := 0, true
	send := func(to *Viewer, data []byte, receipt *Receipt) {
		if receipts = append(receipts, receipt); decode {
			if err := to.Data.(*client).mirror.Apply(data, r.now); err != nil {
				t.Fatal(err)
			}
		}
	}
	play := func() {
		for range 500 {
			ticks++
			for id := uint64(1); id <= 50; id++ {
				o := r.things[id]
				abi.Store32(o.row[abi.StructHeadSize+1:], math.Float32bits(float32((ticks+int(id*id))%50)))
				o.row[len(o.row)-20] = 'a' + byte(ticks%26)
				r.Change(id, ^uint32(0), o.row)
			}
			if !decode {
				r.Add(uint64(100+ticks), bullets, "", bullet)
				r.Remove(uint64(100 + ticks - 5))
			}
			r.now += tickTime
			r.Flush(r.now, send)
			for i, receipt := range receipts {
				if (ticks+i)%10 == 0 {
					receipt.Lost()
				} else {
					receipt.Ack()
				}
			}
			receipts = receipts[:0]
		}
	}
	// A mirror allocates for an object or a group that comes into view, so it is
	// measured while all stay near, and the scene alone once they come and go.
	for _, c := range r.clients {
		c.LookFrom(25, 0, 0)
	}
	r.reload(strings.Replace(unit, `radius="10"`, `radius="99"`, 1) + ghost)
	for _, decode = range []bool{true, false} {
		play()
		// A list still grows now and then to a new peak. Anything done for each
		// tick, loss or bullet would show as hundreds.
		if n := testing.AllocsPerRun(2, play); n > 25 {
			t.Errorf("%g allocations in 500 ticks, decoding: %v", n, decode)
		}
		r.reload(unit + ghost)
		for _, c := range r.clients {
			c.Follow(0)
		}
	}
}
