package host_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/sdk/client"
)

var soakTime = flag.Duration("soak", 0, "run TestSoak for this long, such as 30m")

const (
	soakBots, soakCounters = 16, 4
	soakReloadEvery        = 5 * time.Second
	// soakStay is how long a bot or the vandal keeps one account and one room.
	soakStay = 20 * time.Second
)

// soak is a server under every kind of load at once, at 5% loss.
type soak struct {
	*testing.T
	*host.Host
	plugins string
	life    context.Context

	reloads, pings, earnings, failures, stays atomic.Int64
}

// Write fails the test on any error but the faults that the vandal asks for.
func (s *soak) Write(line []byte) (int, error) {
	if !strings.Contains(string(line), "probe.Fail") {
		s.Errorf("the server logged: %s", line)
	}
	return len(line), nil
}

func TestSoak(t *testing.T) {
	if *soakTime == 0 || runtime.GOOS != "linux" {
		t.Skip("run it on Linux with -soak 30m -timeout 0")
	}
	s := &soak{T: t, plugins: t.TempDir()}
	rules, err := os.ReadFile("../plugins/achievements/example.toml")
	s.must(err)
	s.install("achievements.toml", rules)
	for _, pkg := range []string{probe, "plugins/arena", "plugins/achievements"} {
		s.install(filepath.Base(pkg)+".wasm", wasmtest.Build(t, pkg))
	}
	data := t.TempDir()
	s.Host, err = host.New(host.Config{
		Plugins: s.plugins, Data: data, Listen: ":0", Admin: ":0", Workers: 2,
		Impair: host.Impair{LatencyMS: 10, JitterMS: 5, LossPercent: 5}, Limits: host.Limits{RoomLingerSeconds: 5},
		Log: slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	s.must(err)
	defer s.Close()

	var stop context.CancelFunc
	s.life, stop = context.WithTimeout(t.Context(), *soakTime)
	defer stop()
	var running sync.WaitGroup
	running.Go(s.reload)
	running.Go(s.vandalise)
	for i := range soakBots {
		running.Go(func() { s.play(i) })
	}
	for i := range soakCounters {
		running.Go(func() { s.count(i) })
	}
	const samples = 60
	var history []footprint
	for range samples {
		if !s.rest(*soakTime / (samples + 5)) {
			break
		}
		history = append(history, s.measure(data))
		t.Logf("%+v", history[len(history)-1])
	}
	running.Wait()
	t.Logf("%d reloads, %d stays, %d pings, %d stored earnings, %d failures", s.reloads.Load(), s.stays.Load(), s.pings.Load(), s.earnings.Load(), s.failures.Load())

	// The first third lets caches and the console's history fill.
	third := len(history) / 3
	if t.Failed() || third == 0 {
		t.Fatal("the soak ended early")
	}
	early, late := history[third:2*third], history[2*third:]
	for name, of := range map[string]func(footprint) int{
		"heap": func(f footprint) int { return f.HeapKiB }, "resident memory": func(f footprint) int { return f.ResidentKiB },
		"goroutines": func(f footprint) int { return f.Goroutines }, "open files": func(f footprint) int { return f.Files },
		"mappings": func(f footprint) int { return f.Mappings }, "compiled code on disk": func(f footprint) int { return f.CacheKiB },
	} {
		if before, after := median(early, of), median(late, of); after > before+before/10+2 {
			t.Errorf("%s grew from %d to %d", name, before, after)
		}
	}
}

type footprint struct{ HeapKiB, ResidentKiB, Goroutines, Files, Mappings, CacheKiB int }

func median(history []footprint, of func(footprint) int) int {
	var values []int
	for _, f := range history {
		values = append(values, of(f))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func (s *soak) measure(data string) footprint {
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	files, err := os.ReadDir("/proc/self/fd")
	s.must(err)
	mappings, err := os.ReadFile("/proc/self/maps")
	s.must(err)
	sizes, err := os.ReadFile("/proc/self/statm")
	s.must(err)
	pages, err := strconv.Atoi(strings.Fields(string(sizes))[1])
	s.must(err)
	f := footprint{int(heap.HeapAlloc >> 10), pages * os.Getpagesize() >> 10, runtime.NumGoroutine(), len(files), strings.Count(string(mappings), "\n"), 0}
	// A file may go while it is being counted.
	_ = filepath.Walk(filepath.Join(data, "cache"), func(_ string, info os.FileInfo, err error) error {
		if err == nil {
			f.CacheKiB += int(info.Size() >> 10)
		}
		return nil
	})
	return f
}

func (s *soak) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *soak) install(name string, content []byte) {
	// A file that is seen half-written would be logged as an error.
	if err := datadir.Write(filepath.Join(s.plugins, name), content); err != nil {
		s.Error(err)
	}
}

func (s *soak) rest(wait time.Duration) bool {
	select {
	case <-time.After(wait):
	case <-s.life.Done():
	}
	return s.life.Err() == nil && !s.Failed()
}

// reload makes each file new by its version, so that no cache has seen it.
func (s *soak) reload() {
	const stamp = "version-0000000000"
	module := wasmtest.Build(s, probe, "-X main.version="+stamp)
	arena := wasmtest.Build(s, "plugins/arena")
	for n := uint32(1); s.rest(soakReloadEvery); n++ {
		if n%4 == 0 {
			// A custom section with no name.
			s.install("arena.wasm", binary.BigEndian.AppendUint32(append(slices.Clip(arena), 0, 5, 0), n))
			s.reloads.Add(1)
			continue
		}
		version := fmt.Sprintf("version-%010d", n)
		s.install("probe.wasm", []byte(strings.ReplaceAll(string(module), stamp, version)))
		for !slices.ContainsFunc(s.Plugins(), func(p host.PluginStatus) bool { return p.Version == version }) {
			if !s.rest(10 * time.Millisecond) {
				return
			}
		}
		s.reloads.Add(1)
	}
}

// dial returns nil once the soak is over.
func (s *soak) dial(account, room string, setup func(*client.Client)) *client.Client {
	token, err := s.Token(account, time.Hour)
	var c *client.Client
	if err == nil {
		c, err = client.Dial(s.life, s.Info().URL, client.Options{Token: token, Room: room, Setup: setup, Timeout: time.Minute})
	}
	if err != nil && s.life.Err() == nil {
		s.Errorf("%s could not join: %v", account, err)
	}
	s.stays.Add(1)
	return c
}

// play keeps coming back as somebody new, to a new room.
func (s *soak) play(seat int) {
	for stay := 0; s.rest(0); stay++ {
		c := s.dial(fmt.Sprint("bot-", seat, "-", stay), fmt.Sprint("match-", seat%2, "-", stay), nil)
		if c == nil {
			return
		}
		ctx, leave := context.WithTimeout(s.life, soakStay)
		if err := bot.Play(ctx, c, uint64(seat)); ctx.Err() == nil {
			s.Errorf("a bot stopped: %v", err)
		}
		leave()
		c.Close()
	}
}

// count checks that each of its messages takes effect once and in order, and that
// the vandal's take none.
func (s *soak) count(seat int) {
	var last atomic.Int64
	c := s.dial(fmt.Sprint("counter-", seat), fmt.Sprint("count-", seat), func(c *client.Client) {
		c.OnJSON("probe.Pong", func(_ string, data []byte) {
			var p pong
			if err := json.Unmarshal(data, &p); err != nil || p.N != p.Count || int64(p.N) != last.Add(1) {
				s.Errorf("Pong %d was %s", last.Load(), data)
			}
		})
	})
	if c == nil {
		return
	}
	defer c.Close()
	var sent int64
	for earned := 1; s.rest(100 * time.Millisecond); earned++ {
		for range 10 {
			sent++
			if err := c.SendJSON("probe.Ping", fmt.Appendf(nil, `{"n":%d}`, sent)); err != nil {
				s.Error(err)
			}
		}
		reply, err := c.CallJSON(s.Context(), "probe.Earn", nil)
		if want := fmt.Sprintf(`{"total":%d}`, earned); err != nil || string(reply) != want {
			s.Errorf("Earn gave %s and %v, not %s", reply, err, want)
		}
		s.earnings.Add(1)
	}
	if err := c.Sync(s.Context()); err != nil || last.Load() != sent {
		s.Errorf("%d of %d Pings were answered: %v", last.Load(), sent, err)
	}
	s.pings.Add(sent)
}

// vandalise makes the plugin fail in every way, in the rooms that are counting.
func (s *soak) vandalise() {
	ways := []string{"error", "panic", "exit", "spin", "recurse", "hog", "sleep"}
	for stay := 0; s.rest(0); stay++ {
		c := s.dial(fmt.Sprint("vandal-", stay), fmt.Sprint("count-", stay%soakCounters), func(c *client.Client) {
			c.OnJSON("probe.Pong", func(_ string, data []byte) { s.Errorf("a failed call sent %s", data) })
		})
		if c == nil {
			return
		}
		for _, how := range ways {
			if err := c.SendJSON("probe.Fail", fmt.Appendf(nil, `{"how":%q}`, how)); err != nil && !errors.Is(err, client.ErrClosed) {
				s.Error(err)
			}
			s.failures.Add(1)
			s.rest(soakStay / time.Duration(len(ways)))
		}
		c.Close()
	}
}
