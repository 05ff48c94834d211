package main

import (
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// BenchmarkTickOf50 runs a room of bots as Wasm, in real time. Native listeners
// on either side time the arena's handlers of Tick and Steer, commits included.
// The network, replication and the messages that a tick emits are left out.
func BenchmarkTickOf50(b *testing.B) {
	const warmUp = 90
	folder := b.TempDir()
	hosttest.Install(b, folder, ".", "arena", "score_limit = 1000000\nround_seconds = 86400\n")
	looks := make(chan chan bot.View, 1)
	before, after := newSpy(looks), plugin.New(plugin.Info{Name: "stopwatch"})
	var (
		started       time.Time
		ticks, steers []time.Duration
	)
	start := func() error { started = time.Now(); return nil }
	stop := func(all *[]time.Duration) error { *all = append(*all, time.Since(started)); return nil }
	first, last := []plugin.Option{plugin.In(before), plugin.Before("arena")}, []plugin.Option{plugin.In(after), plugin.After("arena")}
	plugin.OnTick(plugin.Handle, func(*plugin.Tx, plugin.Tick) error { return start() }, first...)
	plugin.OnTick(plugin.Handle, func(*plugin.Tx, plugin.Tick) error { return stop(&ticks) }, last...)
	arenatypes.OnSteer(plugin.Handle, func(*plugin.Tx, arenatypes.Steer) error { return start() }, first...)
	arenatypes.OnSteer(plugin.Handle, func(*plugin.Tx, arenatypes.Steer) error { return stop(&steers) }, last...)

	server := hosttest.Start(b, host.Config{Plugins: folder, Workers: 1, Native: []abi.Program{before, after}})
	c := newCrowd(b, server, 50)
	for range warmUp {
		c.steer(look(looks))
	}
	for b.Loop() {
		c.steer(look(looks))
	}
	server.Close()
	ticks = ticks[warmUp:]
	slices.Sort(ticks)
	slices.Sort(steers)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ticks[len(ticks)/2]), "median-ns/tick")
	b.ReportMetric(float64(ticks[len(ticks)*99/100]), "p99-ns/tick")
	b.ReportMetric(float64(steers[len(steers)/2]), "median-ns/steer")
}
