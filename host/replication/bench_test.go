package replication

import (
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

// BenchmarkShooter is rooms of 50 viewers who see everything: two thirds of the
// fighters move, and four shots come and go in each tick. With many rooms, the
// viewers no longer fit in a core's cache.
func BenchmarkShooter(b *testing.B) {
	const players, shotsPerTick, shotTicks = 50, 4, 12
	const shooter = `<class name="Fighter">
		<group name="motion" to="room"><field name="at" type="vec2" min="0" max="4000" precision="0.25"/></group>
		<group name="body" to="room"><field name="hp" type="int32"/></group>
		<group name="private" to="owner"><field name="ammo" type="int32"/></group>
		<group name="score" to="room"><field name="score" type="int32"/></group>
	</class><class name="Shot"><group name="flight" to="room"><field name="from" type="vec2"/><field name="fired" type="int64"/></group></class>`
	for _, count := range []int{1, 20} {
		b.Run(fmt.Sprint("rooms=", count), func(b *testing.B) {
			rooms, rows := make([]*room, count), make([][]byte, players)
			for i := range rooms {
				rooms[i] = newRoom(b, shooter)
				for id := range uint64(players) {
					rooms[i].add(id+1, "Fighter", fmt.Sprint("player", id))
					rooms[i].AddViewer(fmt.Sprint("player", id))
					rows[id] = rooms[i].things[id+1].row
				}
			}
			shot, now := rooms[0].registry.ByName("s.Shot"), epoch
			var receipts []*Receipt
			for tick := uint64(shotTicks); b.Loop(); tick++ {
				for i := range receipts {
					receipts[i*players%len(receipts)+i*players/len(receipts)].Ack()
				}
				receipts, now = receipts[:0], now+tickTime
				for _, r := range rooms {
					for id := range uint64(players) {
						if abi.Store32(rows[id][abi.StructHeadSize+1:], math.Float32bits(float32(tick%500*7))); (id*id+tick/60)%3 != 0 {
							r.Change(id+1, 1, rows[id])
						}
					}
					for i := range uint64(shotsPerTick) {
						r.Add(100+tick*shotsPerTick+i, shot.ID, "", shot.Body.Default())
						r.Remove(100 + (tick-shotTicks)*shotsPerTick + i)
					}
				}
				for _, r := range rooms {
					r.Flush(now, func(_ *Viewer, _ []byte, receipt *Receipt) { receipts = append(receipts, receipt) })
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count*players), "ns/viewer-tick")
		})
	}
}
