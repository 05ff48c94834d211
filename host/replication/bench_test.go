package replication

import (
	"fmt"
	"strings"
	"testing"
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
