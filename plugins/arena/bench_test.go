package main

import (
	"fmt"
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

// BenchmarkTickOf50 runs 20 rooms of bots on one worker, as Wasm and in real time.
// Native listeners on either side time the arena's handlers of Tick and Steer.
// The network, replication and the messages that a tick emits are left out.
func BenchmarkTickOf50(b *testing.B) {
	const rooms, warmUp = 20, 90
	folder := b.TempDir()
	hosttest.Install(b, folder, ".", "arena", "score_limit = 1000000\nround_seconds = 86400\n")
	looks := map[string]chan chan bot.View{}
	for i := range rooms {
		looks[fmt.Sprint("room", i)] = make(chan chan bot.View, 1)
	}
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
	crowds := map[string]*crowd{}
	for room := range looks {
		crowds[room] = newCrowd(b, server, room, 50)
	}
	turn := func() {
		views := map[string]chan bot.View{}
		for room := range looks {
			views[room] = make(chan bot.View, 1)
			looks[room] <- views[room]
		}
		for room, view := range views {
			crowds[room].steer(<-view)
		}
	}
	for range warmUp {
		turn()
	}
	for b.Loop() {
		turn()
	}
	server.Close()
	ticks = ticks[rooms*warmUp:]
	slices.Sort(ticks)
	slices.Sort(steers)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ticks[len(ticks)/2]), "median-ns/tick")
	b.ReportMetric(float64(ticks[len(ticks)*99/100]), "p99-ns/tick")
	b.ReportMetric(float64(steers[len(steers)/2]), "median-ns/steer")
}
