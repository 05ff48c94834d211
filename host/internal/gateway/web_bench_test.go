//go:build unix

package gateway_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	crowdSize, crowdRoom, crowdRate = 200, 50, 30
	// crowdVariable has a server's URL, and makes the test binary that server's clients.
	crowdVariable = "THWONK_BENCH_CROWD"
)

// BenchmarkWebRoundTrip is BenchmarkRoundTrip over a WebSocket.
func BenchmarkWebRoundTrip(b *testing.B) {
	r := start(b, onWeb(unlimited))
	r.installGame(nil)
	ann, ask := r.joinWeb("ann", ""), frameOf(game.Ask{N: 1, Text: "hello"}, 1)
	for b.Loop() {
		ann.send(ask)
		ann.next(session.KindCall)
	}
}

// BenchmarkCrowd reports the server's own CPU time for rooms of clients that see
// each other and steer in each tick. They run in another process. An operation is a tick.
func BenchmarkCrowd(b *testing.B) {
	for _, carrier := range []string{"udp", "websocket"} {
		b.Run(carrier, func(b *testing.B) {
			f := &farmRig{rig: startOn(b, onWeb(gateway.Config{}), dispatch.Config{TickRate: crowdRate})}
			p := f.plugin()
			plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, m plugin.Join) error {
				placeDog(tx, m.Account, 0)
				return nil
			}, plugin.In(p))
			plugin.OnTick(plugin.Handle, moveDogs(crowdRate), plugin.In(p))
			f.install(p)
			crowd := exec.Command(os.Args[0])
			crowd.Env, crowd.Stderr = append(os.Environ(), crowdVariable+"="+map[string]string{"udp": f.url, "websocket": f.webURL()}[carrier]), os.Stderr
			leash, err := crowd.StdinPipe()
			f.must(err)
			f.must(crowd.Start())
			f.eventually("all had joined", func() bool { return len(f.gateway.Links()) == crowdSize })
			time.Sleep(time.Second)

			ticks := time.NewTicker(time.Second / crowdRate)
			defer ticks.Stop()
			cpu, packets, began := cpuTime(), packetsOf(f.gateway), time.Now()
			b.ReportAllocs()
			for b.Loop() {
				<-ticks.C
			}
			clientTicks, after := time.Since(began).Seconds()*crowdRate*crowdSize, packetsOf(f.gateway)
			b.ReportMetric(float64((cpuTime()-cpu).Microseconds())/clientTicks, "cpu-µs/client-tick")
			b.ReportMetric((after[0]-packets[0])/clientTicks, "in/client-tick")
			b.ReportMetric((after[1]-packets[1])/clientTicks, "out/client-tick")
			f.must(leash.Close())
			f.must(crowd.Wait())
		})
	}
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func packetsOf(g *gateway.Gateway) (inOut [2]float64) {
	for _, t := range g.Totals().Traffic {
		inOut[0], inOut[1] = inOut[0]+float64(t.PacketsReceived), inOut[1]+float64(t.PacketsSent)
	}
	return inOut
}

func init() {
	if url := os.Getenv(crowdVariable); url != "" {
		for i := range crowdSize {
			go steerForever(url, i)
		}
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
}

// steerForever steers on a clock of its own, out of step with the server and the others.
func steerForever(url string, i int) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	token, err := session.NewToken(secret, fmt.Sprint("p", i), time.Hour)
	must(err)
	room := fmt.Sprint("room", i/crowdRoom)
	var steer func(farm.Steer)
	if strings.HasPrefix(url, "ws:") {
		steer = steerBrowser(&browser{must: must, url: url}, session.SignIn{Token: token, Room: room})
	} else {
		c, err := client.Dial(context.Background(), url, client.Options{Token: token, Room: room, Timeout: patience})
		must(err)
		steer = func(m farm.Steer) { must(c.Send(m)) }
	}
	time.Sleep(time.Duration(i) * time.Second / crowdRate / crowdSize)
	turn := float64(i)
	for range time.Tick(time.Second / crowdRate) {
		turn += 0.3
		y, x := math.Sincos(turn)
		steer(farm.Steer{Speed: abi.Vec2{X: 5 * float32(x), Y: 5 * float32(y)}})
	}
}

// steerBrowser gives a browser the event loop that it would have in a page.
func steerBrowser(b *browser, request session.SignIn) func(farm.Steer) {
	b.dial()
	b.open().signIn(request)
	events := make(chan func(), 64)
	go func() {
		for event := range events {
			event()
		}
	}()
	go func() {
		for {
			_, message, err := b.socket.Read(context.Background())
			b.must(err)
			events <- func() { b.handle(message) }
		}
	}()
	return func(m farm.Steer) { events <- func() { b.say(m) } }
}
