package replication

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

func crowded(b *testing.B) *room {
	r := newRoom(b, ghost)
	for id := range uint64(10_000) {
		r.add(id+1, "Ghost", fmt.Sprint("player", id), "at", fmt.Sprintf("[%d,%d]", id*37%125, id/80))
	}
	for i := range 500 {
		r.AddViewer(fmt.Sprint("player", i*20))
	}
	return r
}

// BenchmarkReload is a worker's pause, with 10,000 objects and 500 viewers of about 200 each.
func BenchmarkReload(b *testing.B) {
	for name, next := range map[string]string{"same": ghost + `<message name="M"/>`, "regrouped": strings.Replace(ghost, `"g"`, `"h"`, 1)} {
		b.Run(name, func(b *testing.B) {
			r := crowded(b)
			classes := [2]*Classes{must(NewClasses(must(r.registry.With(parse(next))))), r.classes}
			for i := 0; b.Loop(); i++ {
				r.Reload(classes[i%2], func(id uint64) []byte { return r.things[id].row })
			}
		})
	}
}

func BenchmarkFlushAtRest(b *testing.B) {
	r := crowded(b)
	var receipts []*Receipt
	send := func(_ *Viewer, _ []byte, receipt *Receipt) { receipts = append(receipts, receipt) }
	for r.Flush(r.now, send) != Never || len(receipts) > 0 {
		for _, receipt := range receipts {
			receipt.Ack()
		}
		r.now, receipts = r.now+tickTime, nil
	}
	for b.Loop() {
		r.Flush(r.now, send)
	}
}

const (
	players, shotsPerTick, shotTicks = 50, 4, 12

	shooter = `<class name="Fighter">
		<group name="motion" to="room"><field name="at" type="vec2" min="0" max="4000" precision="0.25"/><field name="aim" type="float32" precision="0.02"/></group>
		<group name="body" to="room"><field name="hp" type="int32"/><field name="shield" type="int32"/></group>
		<group name="private" to="owner"><field name="ammo" type="int32"/></group>
		<group name="score" to="room"><field name="score" type="int32"/><field name="account" type="account"/></group>
	</class><class name="Shot"><group name="flight" to="room"><field name="from" type="vec2"/><field name="fired" type="int64"/></group></class>`
)

// newShooter returns a room of fighters, of which so many have viewers.
func newShooter(b *testing.B, viewers uint64) *room {
	r := newRoom(b, shooter)
	for id := range uint64(players) {
		if r.add(id+1, "Fighter", fmt.Sprint("player", id)); id < viewers {
			r.AddViewer(fmt.Sprint("player", id))
		}
	}
	return r
}

// shoot moves two thirds of the fighters, and has a few shots come and go.
func (r *room) shoot(tick uint64) {
	row, shot := r.things[1].row, r.registry.ByName("s.Shot")
	abi.Store32(row[abi.StructHeadSize+1:], math.Float32bits(float32(tick%500*7)))
	for id := range uint64(players) {
		if (id*id+tick/60)%3 != 0 {
			r.Change(id+1, 1, row)
		}
	}
	for i := range uint64(shotsPerTick) {
		r.Add(100+(tick+shotTicks)*shotsPerTick+i, shot.ID, "", shot.Body.Default())
		r.Remove(100 + tick*shotsPerTick + i)
	}
	r.now += tickTime
}

// BenchmarkShooter has rooms of 50 viewers who see everything. With many rooms,
// the viewers no longer fit in a core's cache.
func BenchmarkShooter(b *testing.B) {
	for _, count := range []int{1, 20} {
		b.Run(fmt.Sprint("rooms=", count), func(b *testing.B) {
			var rooms []*room
			for range count {
				rooms = append(rooms, newShooter(b, players))
			}
			var receipts []*Receipt
			for tick := uint64(0); b.Loop(); tick++ {
				for _, r := range rooms {
					r.shoot(tick)
				}
				for _, receipt := range receipts {
					receipt.Ack()
				}
				receipts = receipts[:0]
				for _, r := range rooms {
					r.Flush(r.now, func(_ *Viewer, _ []byte, receipt *Receipt) { receipts = append(receipts, receipt) })
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count*players), "ns/viewer-tick")
		})
	}
}

// BenchmarkApply is one client's decoding of 300 ticks of that.
func BenchmarkApply(b *testing.B) {
	r := newShooter(b, 1)
	var packets []packet
	for tick := range uint64(300) {
		r.shoot(tick)
		r.Flush(r.now, func(_ *Viewer, data []byte, receipt *Receipt) {
			packets = append(packets, packet{bytes.Clone(data), receipt, r.now})
		})
		packets[len(packets)-1].receipt.Ack()
	}
	public := published(r.schema)
	for b.Loop() {
		m := NewMirror(MirrorConfig{})
		err := m.Learn(public)
		for _, p := range packets {
			err = errors.Join(err, m.Apply(p.data, p.at))
		}
		if err != nil || m.Len() != players+shotsPerTick*shotTicks {
			b.Fatal(m.Len(), err)
		}
	}
}
