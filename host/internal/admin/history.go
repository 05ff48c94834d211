package admin

import (
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/transport"
)

const (
	sampleEvery = time.Second
	keptSamples = 600
)

// sample describes the time since the one before it.
type sample struct {
	Number     int       `json:"number"`
	Time       time.Time `json:"time"`
	Ticks      uint64    `json:"ticks"`
	TickP50    float64   `json:"tick_p50_ms"`
	TickP99    float64   `json:"tick_p99_ms"`
	TickMax    float64   `json:"tick_max_ms"`
	Busy       float64   `json:"busy"`
	Messages   float64   `json:"messages"`
	Faults     float64   `json:"faults"`
	BytesIn    float64   `json:"bytes_in"`
	BytesOut   float64   `json:"bytes_out"`
	PacketsIn  float64   `json:"packets_in"`
	PacketsOut float64   `json:"packets_out"`
	Players    int       `json:"players"`
	Rooms      int       `json:"rooms"`
}

type history struct {
	mu      sync.Mutex
	count   int
	samples []sample
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.count++
	s.Number = h.count
	h.samples = append(h.samples[max(0, len(h.samples)-keptSamples+1):], s)
}

func (h *history) after(number int) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	wanted := min(max(0, h.count-number), len(h.samples))
	return append([]sample{}, h.samples[len(h.samples)-wanted:]...)
}

func (h *history) latest() (s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.samples) > 0 {
		s = h.samples[len(h.samples)-1]
	}
	return s
}

// reading is the running totals at one time.
type reading struct {
	*dispatch.Stats
	gateway.Totals
	time time.Time
}

func (a *API) read(ctx context.Context) (r reading, err error) {
	if r.Stats, err = a.Engine.Stats(ctx); a.Gateway != nil {
		r.Totals = a.Gateway.Totals()
	}
	r.time = time.Now()
	return r, err
}

func (r reading) traffic() (sum transport.Traffic) {
	for _, t := range r.Traffic {
		sum.BytesReceived += t.BytesReceived
		sum.BytesSent += t.BytesSent
		sum.PacketsReceived += t.PacketsReceived
		sum.PacketsSent += t.PacketsSent
	}
	return sum
}

func (r reading) since(before reading) sample {
	seconds, ticks := r.time.Sub(before.time).Seconds(), r.Ticks.Since(&before.Ticks)
	rate := func(now, was uint64) float64 { return math.Round(10*float64(now-was)/seconds) / 10 }
	var busiest time.Duration
	for i, busy := range r.Busy {
		busiest = max(busiest, busy-before.Busy[i])
	}
	now, was := r.traffic(), before.traffic()
	return sample{
		Time: r.time, Ticks: ticks.Count(), Busy: min(1, busiest.Seconds()/seconds), Players: r.Players, Rooms: r.Rooms,
		TickP50: milliseconds(ticks.Quantile(0.5)), TickP99: milliseconds(ticks.Quantile(0.99)), TickMax: milliseconds(ticks.Max()),
		Messages: rate(r.Messages, before.Messages), Faults: rate(r.Faults, before.Faults),
		BytesIn: rate(now.BytesReceived, was.BytesReceived), BytesOut: rate(now.BytesSent, was.BytesSent),
		PacketsIn: rate(now.PacketsReceived, was.PacketsReceived), PacketsOut: rate(now.PacketsSent, was.PacketsSent),
	}
}

// KeepHistory takes samples until ctx is done or the engine stops.
func (a *API) KeepHistory(ctx context.Context) {
	before, err := a.read(ctx)
	for err == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sampleEvery):
		}
		var now reading
		if now, err = a.read(ctx); err == nil {
			a.history.add(now.since(before))
			before = now
		}
	}
}

func (a *API) samples(r *http.Request) (any, error) {
	q := readQuery(r, "after")
	samples := a.history.after(q.number("after", 0, math.MaxInt32))
	stats, err := a.Engine.Stats(r.Context())
	if err != nil {
		return nil, err
	}
	return map[string]any{"tick_budget_ms": milliseconds(stats.TickPeriod), "samples": samples}, q.err
}
