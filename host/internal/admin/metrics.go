package admin

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
)

// scrapePatience is how long a scrape waits for the workers.
const scrapePatience = 5 * time.Second

// tickBounds are the buckets of tick time, as shares of a tick's period.
var tickBounds = []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 5, 10}

func (a *API) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{a})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn)})
}

// collector reads the server at each scrape, so that nothing is counted twice.
// No label is anything that a player can choose.
type collector struct{ *API }

// Describe says nothing, which leaves the registry to check each scrape instead.
func (collector) Describe(chan<- *prometheus.Desc) {}

// scrape takes metrics whose labels are given as names and values in turn.
type scrape chan<- prometheus.Metric

func (s scrape) add(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	pairs := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		pairs[labels[i]] = labels[i+1]
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("thwonk_"+name, help, nil, pairs), kind, value)
}

func (s scrape) gauge(name, help string, value int, labels ...string) {
	s.add(prometheus.GaugeValue, name, help, float64(value), labels)
}

func (s scrape) flag(name, help string, set bool, labels ...string) {
	value := 0
	if set {
		value = 1
	}
	s.gauge(name, help, value, labels...)
}

func (s scrape) counter(name, help string, value uint64, labels ...string) {
	s.add(prometheus.CounterValue, name+"_total", help, float64(value), labels)
}

func (s scrape) seconds(name, help string, value time.Duration, labels ...string) {
	s.add(prometheus.CounterValue, name+"_seconds_total", help, value.Seconds(), labels)
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	now, err := c.read(ctx)
	var report *dispatch.Report
	if err == nil {
		report, err = c.Engine.Report(ctx)
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	s := scrape(out)
	s.flag("ready", "Whether the server takes players.", c.Server.Ready() == nil)
	s.flag("store_healthy", "Whether the store takes writes.", c.Server.Health() == nil)
	files := map[string]int{"running": 0, "stale": 0, "waiting": 0, "refused": 0}
	for _, file := range c.Loader.Status() {
		files[file.State]++
	}
	for state, count := range files {
		s.gauge("plugin_files", "Files of the plugins folder.", count, "state", state)
	}
	s.workers(now.Stats)
	s.network(now)
	if c.Node != nil {
		generation, _ := c.Loader.Generation()
		s.cluster(c.Node, generation)
	}
	for _, p := range report.Plugins {
		s.plugin(p)
	}
}

func (s scrape) workers(stats *dispatch.Stats) {
	s.gauge("players", "Players in rooms.", stats.Players)
	s.gauge("rooms", "Open rooms.", stats.Rooms)
	s.counter("messages", "Messages dispatched to plugins.", stats.Messages)
	s.counter("ticks_skipped", "Ticks that a worker was too late for.", stats.SkippedTicks)
	for i, busy := range stats.Busy {
		s.seconds("worker_busy", "Time that a worker has worked.", busy, "worker", strconv.Itoa(i))
	}
	buckets := map[float64]uint64{}
	for _, share := range tickBounds {
		bound := time.Duration(share * float64(stats.TickPeriod)).Round(time.Microsecond)
		buckets[bound.Seconds()] = stats.Ticks.Below(bound)
	}
	about := prometheus.NewDesc("thwonk_tick_duration_seconds", "A worker's passes in which its rooms ticked, with sending.", nil, nil)
	s <- prometheus.MustNewConstHistogram(about, stats.Ticks.Count(), stats.Ticks.Sum().Seconds(), buckets)
}

func (s scrape) network(now reading) {
	for i, t := range now.Traffic {
		carrier := transport.Carrier(i).String()
		s.counter("received_bytes", "Bytes from clients.", t.BytesReceived, "transport", carrier)
		s.counter("sent_bytes", "Bytes to clients.", t.BytesSent, "transport", carrier)
		s.counter("received_packets", "Packets from clients.", t.PacketsReceived, "transport", carrier)
		s.counter("sent_packets", "Packets to clients.", t.PacketsSent, "transport", carrier)
	}
	for reason, count := range now.Drops {
		s.counter("drops", "Packets and messages that the transport has dropped.", count, "reason", transport.DropReason(reason).String())
	}
}

func (s scrape) cluster(node *cluster.Node, generation uint64) {
	states := map[string]int{"starting": 0, "serving": 0, "draining": 0, "late": 0}
	for _, peer := range node.Peers() {
		states[stateOf(peer)]++
	}
	for state, count := range states {
		s.gauge("cluster_nodes", "Nodes that this one knows of, itself included.", count, "state", state)
	}
	s.flag("cluster_nats_connected", "Whether the node can reach NATS.", node.Connected())
	s.gauge("cluster_plugin_generation", "The number of the set of plugins that the node runs.", int(generation))
	s.gauge("cluster_queued_bytes", "Messages that no owner has taken yet.", int(node.QueuedBytes()))
	traffic := node.Traffic()
	s.counter("cluster_sent_messages", "Messages that have crossed to other nodes.", traffic.Items)
	s.counter("cluster_nats_requests", "Requests to NATS, repeats included.", traffic.Requests)
	s.counter("cluster_sent_bytes", "Bytes in those requests.", traffic.Bytes)
	s.counter("cluster_lookups", "Readings of owners from PostgreSQL.", traffic.Lookups)
	s.counter("cluster_trades", "Transactions that changed owners or took messages over.", traffic.Trades)
}

func (s scrape) plugin(p dispatch.PluginReport) {
	s.counter("plugin_calls", "Calls of this version's listeners.", p.Calls, "plugin", p.Name)
	s.seconds("plugin_call", "Time in this version's listeners, by sampling.", p.Time, "plugin", p.Name)
	s.counter("plugin_faults", "Faults of this version's listeners.", p.Faults, "plugin", p.Name)
	s.gauge("plugin_memory_bytes", "Wasm memory of the instances at work.", p.MemoryBytes, "plugin", p.Name)
	s.gauge("plugin_state_bytes", "Memory of the plugin's objects and timers.", p.StateBytes, "plugin", p.Name)
	s.flag("plugin_paused", "Whether the operator has paused it.", p.Paused, "plugin", p.Name)
	faulted := 0
	for _, l := range p.Listeners {
		if l.State == "faulted" {
			faulted++
		}
	}
	s.gauge("plugin_faulted_listeners", "Listeners that are paused after faults.", faulted, "plugin", p.Name)
}
