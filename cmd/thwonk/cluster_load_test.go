//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/plugins/arena/bot"
)

// processorTime returns the milliseconds that the threads of a process have run.
func processorTime(pid any) (ms float64) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%v/task/*/schedstat", pid))
	for _, path := range threads {
		var ns float64
		if text, err := os.ReadFile(path); err == nil {
			_, _ = fmt.Sscan(string(text), &ns) // It may have just ended.
		}
		ms += ns / 1e6
	}
	return ms
}

// meters reads the running totals of both servers, and of the nodes.
func (f *farm) meters() map[string]float64 {
	db := f.database()
	defer db.Close()
	var transactions, rows, wal float64
	var pids string
	f.must(db.QueryRow(`SELECT xact_commit + xact_rollback, tup_inserted + tup_updated + tup_deleted, pg_current_wal_lsn() - '0/0',
		(SELECT string_agg(pid::text, ' ') FROM pg_stat_activity WHERE pid <> pg_backend_pid())
		FROM pg_stat_database WHERE datname = current_database()`).Scan(&transactions, &rows, &wal, &pids))
	request, err := http.NewRequestWithContext(f.Context(), http.MethodGet, f.nats.Monitor+"/varz", nil)
	f.must(err)
	response, err := http.DefaultClient.Do(request)
	f.must(err)
	defer response.Body.Close()
	var nats struct {
		Messages float64 `json:"in_msgs"`
		Bytes    float64 `json:"in_bytes"`
	}
	f.must(json.NewDecoder(response.Body).Decode(&nats))
	totals := map[string]float64{
		"PostgreSQL transactions": transactions, "PostgreSQL rows written": rows, "PostgreSQL WAL bytes": wal,
		"NATS messages": nats.Messages, "NATS bytes": nats.Bytes, "NATS CPU ms": processorTime(f.nats.Pid()),
	}
	for pid := range strings.FieldsSeq(pids) {
		totals["PostgreSQL CPU ms"] += processorTime(pid)
	}
	for _, n := range f.nodes {
		totals["its own CPU ms"] += processorTime(n.process.Process.Pid)
	}
	return totals
}

func (f *farm) logLoad(what string) {
	// PostgreSQL may report a session's work ten seconds late.
	time.Sleep(11 * time.Second)
	before, began := f.meters(), time.Now()
	time.Sleep(20 * time.Second)
	after, nodeSeconds := f.meters(), time.Since(began).Seconds()*float64(len(f.nodes))
	f.Logf("for each node and second, %s:", what)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		f.Logf("%10.1f %s", (after[name]-before[name])/nodeSeconds, name)
	}
}

func TestMeasureClusterLoad(t *testing.T) {
	const rooms, roomSize, postsEach = 15, 6, 2
	f := measuring(t, gameFolders...)
	f.startAll()
	f.logLoad("idle")

	ctx, stop := context.WithCancel(t.Context())
	var playing sync.WaitGroup
	defer playing.Wait()
	defer stop()
	var couriers []*courier
	for i := range rooms * roomSize {
		c := &courier{Client: f.nodes[i%3].dial(fmt.Sprint("p", i), fmt.Sprint("r", i/roomSize))}
		couriers = append(couriers, c)
		playing.Go(func() {
			if err := bot.Play(ctx, c.Client, uint64(i)); ctx.Err() == nil {
				t.Error(err)
			}
		})
	}
	f.logLoad(fmt.Sprintf("with %d arena bots in %d rooms over all three", len(couriers), rooms))

	for i, c := range couriers {
		fields := fmt.Sprintf(`{"room":"r%d","payee":"p%d"}`, (i+1)%rooms, (i*7+roomSize)%len(couriers))
		playing.Go(func() {
			time.Sleep(time.Second / postsEach * time.Duration(i) / time.Duration(len(couriers)))
			for pace := time.Tick(time.Second / postsEach); ctx.Err() == nil; <-pace {
				if err := c.SendJSON("courier.Post", []byte(fields)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	f.logLoad(fmt.Sprintf("with %d posts a second from each bot as well", postsEach))
}
