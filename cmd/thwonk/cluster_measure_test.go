//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/sdk/client"
)

var clusterMeasure = flag.Bool("cluster.measure", false, "take the figures of a cluster, on Linux, with a PostgreSQL server that nothing else is using")

// measuring starts no node.
func measuring(t *testing.T, folders ...string) *farm {
	if !*clusterMeasure {
		t.Skip("this takes figures and checks none: run .ci/postgres go test ./cmd/thwonk -run MeasureCluster -v -cluster.measure")
	}
	return newFarm(t, 30, folders...)
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	at := func(percent int) time.Duration { return times[(len(times)-1)*percent/100].Round(10 * time.Microsecond) }
	return fmt.Sprintf("median %v, p99 %v, most %v, of %d", at(50), at(99), at(100), len(times))
}

// silences returns each client's longest time between two answers while disturb runs.
// That includes its rest between requests.
func (f *farm) silences(clients []*client.Client, rest time.Duration, disturb func()) []time.Duration {
	longest := make([]time.Duration, len(clients))
	disturbing, end := context.WithCancel(f.Context())
	var asking sync.WaitGroup
	for i, c := range clients {
		asking.Go(func() {
			time.Sleep(rest * time.Duration(i) / time.Duration(len(clients)))
			for last, final := time.Now(), false; !final; time.Sleep(rest) {
				final = disturbing.Err() != nil
				if _, err := ask(f.Context(), c, "courier.Look", ""); err != nil {
					f.Error(err)
					return
				}
				longest[i], last = max(longest[i], time.Since(last)), time.Now()
			}
		})
	}
	defer asking.Wait()
	defer end()
	time.Sleep(2 * rest)
	disturb()
	return longest
}

func (w *town) clientsOf(n *site) (clients []*client.Client) {
	for _, c := range w.couriers[:2*townRooms] {
		if w.ownerOf(c.Room()) == n {
			clients = append(clients, c.Client)
		}
	}
	return clients
}

func TestMeasureClusterFailover(t *testing.T) {
	w := openTown(measuring(t, gameFolders...))
	var killed, drained []time.Duration
	for range 6 {
		for silences, stop := range map[*[]time.Duration]func(*site){&killed: (*site).kill, &drained: (*site).terminate} {
			w.underLoad(func() {
				w.dally(time.Second)
				victim := w.victim()
				*silences = append(*silences, w.silences(w.clientsOf(victim), 10*time.Millisecond, func() { stop(victim) })...)
				victim.start()
			})
		}
	}
	t.Log("a client's silence when its node is killed:", spread(killed))
	t.Log("and when it drains:", spread(drained))
}

func TestMeasureClusterDrain(t *testing.T) {
	for _, size := range []struct{ rooms, clients, crates int }{{200, 200, 100}, {1, 1, 100_000}, {1, 200, 100}} {
		t.Run(fmt.Sprintf("%d clients in %d rooms of %d objects", size.clients, size.rooms, size.crates), func(t *testing.T) {
			f := measuring(t, courierFolder)
			f.start()
			var clients []*client.Client
			for i := range size.clients {
				clients = append(clients, f.dial(fmt.Sprint("p", i), fmt.Sprint("r", i%size.rooms)))
			}
			for i := range size.rooms {
				for range 10 {
					f.ask(clients[i], "courier.Fill", fmt.Sprint(`"crates":`, size.crates/10))
				}
			}
			// Only one node stays, so that each drain moves every room.
			for round := range 4 {
				f.nodes[(round+1)%2].start()
				var took time.Duration
				silences := f.silences(clients, 50*time.Millisecond, func() {
					began := time.Now()
					f.nodes[round%2].terminate()
					took = time.Since(began)
				})
				t.Logf("the node took %v to stop; a client's silence: %s", took.Round(time.Millisecond), spread(silences))
				for _, c := range clients {
					f.equal("crates", f.ask(c, "courier.Look", "").Crates, int64(size.crates))
				}
			}
		})
	}
}

func TestMeasureClusterMail(t *testing.T) {
	f := measuring(t, courierFolder)
	f.start()
	ada := f.dial("ada", "here")
	f.dial("bob", "near")
	other := f.nodes[1]
	other.start()
	other.dial("cy", "far")
	if f.ownerOf("far") != other {
		t.Fatal("the far room is on the first node")
	}
	caught := make(chan struct{}, 100)
	ada.OnJSON("courier.Caught", func(string, []byte) { caught <- struct{}{} })
	timed := func(throws int, fields string) time.Duration {
		began := time.Now()
		for range throws {
			f.must(ada.SendJSON("courier.Throw", []byte(fields)))
		}
		for range throws {
			<-caught
		}
		return time.Since(began)
	}
	for _, room := range []string{"near", "far"} {
		for _, stored := range []bool{false, true} {
			const hops, throws, balls = 20, 10, 5000
			var perHop []time.Duration
			for range 50 {
				perHop = append(perHop, timed(1, fmt.Sprintf(`{"room":%q,"stored":%v,"balls":1,"hops":%d}`, room, stored, hops))/hops)
			}
			took := timed(throws, fmt.Sprintf(`{"room":%q,"stored":%v,"balls":%d,"hops":1}`, room, stored, balls))
			t.Logf("%s, stored %v: %.0f messages a second; a hop, as the mean of %d: %s", room, stored, throws*balls/took.Seconds(), hops, spread(perHop))
		}
	}

	for _, way := range []struct {
		name, room string
		// from is a room on the other node that the account is still in.
		from string
	}{{"at the room's node", "here", ""}, {"at another node", "far", ""}, {"with the account on another node", "here", "far"}} {
		var times []time.Duration
		for i := range 100 {
			account := fmt.Sprint(way.name, i)
			if way.from != "" {
				other.dial(account, way.from)
			}
			began := time.Now()
			c := f.dial(account, way.room)
			times = append(times, time.Since(began))
			c.Close()
		}
		t.Logf("a sign-in %s: %s", way.name, spread(times))
	}
}
