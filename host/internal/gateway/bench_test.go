package gateway_test

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestAPlainMessageAllocatesNothingOnTheServer(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools drop what they hold")
	}
	r := start(t, unlimited)
	p, in := r.game(nil)
	game.OnSpot(plugin.Handle, func(tx *plugin.Tx, m game.Spot) error {
		tx.Broadcast(m)
		return nil
	}, in)
	r.install(p)
	b, _ := r.joinBare("ann")
	frames := [][]byte{frameOf(game.Ping{N: 1}, 0), frameOf(game.Spot{N: 1}, 0)}
	arrived := func() bool { return b.Conn.Unread() == len(frames) }
	const rounds = 1000
	var before, after runtime.MemStats
	for round := range 2 * rounds {
		if round == rounds {
			runtime.ReadMemStats(&before)
		}
		for _, frame := range frames {
			_ = b.Conn.Send(transport.Message{Body: frame})
		}
		b.until(arrived)
		for range frames {
			b.Conn.Receive()
		}
	}
	if runtime.ReadMemStats(&after); after.Mallocs-before.Mallocs > rounds/2 {
		t.Errorf("%d rounds of two messages each way made %d allocations", rounds, after.Mallocs-before.Mallocs)
	}
}

// The figures of these benchmarks cover the server and its clients together.

func BenchmarkRoundTrip(b *testing.B) {
	r := start(b, unlimited)
	r.installGame(nil)
	c := r.joinWith("ann", nil)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := client.Call(r.ctx, c, game.Ask{N: 1, Text: "hello"}); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkBulk sends messages as fast as they are taken, and gets each back.
func BenchmarkBulk(b *testing.B) {
	for _, size := range []int{8, 512 << 10} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			r := start(b, unlimited)
			r.installGame(nil)
			echoed := 0
			c := r.joinWith("ann", func(c *client.Client) { client.On(c, func(game.Pong) { echoed++ }) })
			b.SetBytes(int64(size))
			b.ReportAllocs()
			b.ResetTimer()
			for n := range b.N {
				if err := c.Send(game.Ping{N: int64(n), Text: large[:size]}); err != nil {
					b.Fatal(err)
				}
			}
			if r.must(c.Sync(r.ctx)); echoed != b.N {
				b.Fatalf("%d of %d came back", echoed, b.N)
			}
		})
	}
}

// BenchmarkReload changes the types under 500 clients in one room, and reports
// the worker's pause for the swap. An operation ends when all of them know.
func BenchmarkReload(b *testing.B) {
	for _, announce := range []bool{false, true} {
		b.Run(fmt.Sprint("broadcast=", announce), func(b *testing.B) {
			r := start(b, gateway.Config{})
			var clients []*client.Client
			for i := range 500 {
				clients = append(clients, r.joinWith(fmt.Sprint("p", i), nil))
			}
			var pauses []time.Duration
			for b.Loop() {
				name := fmt.Sprint("news", len(pauses))
				p := declare(name, `<schema name="`+name+`"><message name="M"/></schema>`)
				plugin.OnLoad(plugin.Handle, func(tx *plugin.Tx, _ plugin.Load) error {
					if announce {
						tx.Broadcast(plugin.Dynamic{Type: name + ".M"})
					}
					return nil
				}, plugin.In(p))
				pauses = append(pauses, r.install(p))
				var syncing sync.WaitGroup
				for _, c := range clients {
					syncing.Go(func() {
						if err := c.Sync(r.ctx); err != nil || c.Types().ByName(name+".M") == nil {
							b.Errorf("%s has not learnt %s: %v", c.Account(), name, err)
						}
					})
				}
				syncing.Wait()
			}
			slices.Sort(pauses)
			b.ReportMetric(float64(pauses[len(pauses)/2].Microseconds()), "median-pause-µs")
		})
	}
}

// BenchmarkSteering is a room of 50 clients in sight of each other. In an
// operation, a thirtieth of a second, each steers and reads its mirror once.
func BenchmarkSteering(b *testing.B) {
	const players, rate = 50, 30
	f := &farmRig{rig: startOn(b, gateway.Config{}, dispatch.Config{TickRate: rate})}
	p := f.plugin()
	plugin.OnTick(plugin.Handle, moveDogs(rate), plugin.In(p))
	f.install(p)
	var farmers []*farmer
	for i := range players {
		p := f.enterWith(fmt.Sprint("p", i), nil)
		p.run(func(tx *plugin.Tx) { placeDog(tx, tx.Account(), float32(i)/10) })
		farmers = append(farmers, p)
	}
	farmers[0].synced()
	before, frames := farmers[0].Stats(), time.NewTicker(time.Second/rate)
	defer frames.Stop()
	b.ReportAllocs()
	for turn := 0.0; b.Loop(); turn += 0.3 {
		<-frames.C
		for i, p := range farmers {
			y, x := math.Sincos(turn + float64(i))
			_, err := p.SendInput(farm.Steer{Speed: abi.Vec2{X: 5 * float32(x), Y: 5 * float32(y)}})
			f.must(err)
			if dogs := client.All[farm.DogFields](p.Mirror().At(p.ServerTime())); len(dogs) != players && turn > 3 {
				b.Fatalf("a client sees %d dogs", len(dogs))
			}
		}
	}
	after := farmers[0].Stats()
	b.ReportMetric(float64(after.BytesReceived-before.BytesReceived)/float64(b.N), "B-down/client/op")
	b.ReportMetric(float64(after.PacketsReceived-before.PacketsReceived)/float64(b.N), "packets-down/client/op")
	b.ReportMetric(float64(after.PacketsSent-before.PacketsSent)/float64(b.N), "packets-up/client/op")
}

func moveDogs(rate float32) func(*plugin.Tx, plugin.Tick) error {
	return func(tx *plugin.Tx, _ plugin.Tick) error {
		for dog := range farm.EachDog(tx) {
			at, speed := dog.At(), dog.Speed()
			dog.SetAt(abi.Vec2{X: at.X + speed.X/rate, Y: at.Y + speed.Y/rate})
		}
		return nil
	}
}
