package admin

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

// member is a node of the cluster.
type member struct {
	cluster.Peer
	// label is its name, with its number if an older node has that name too.
	label string
	self  bool
}

// members is empty for a server that stands alone.
func (a *API) members() (members []member) {
	if a.Node == nil {
		return nil
	}
	self, taken := a.Node.Self().Node, map[string]bool{}
	for _, peer := range a.Node.Peers() {
		m := member{peer, peer.Name, peer.Node == self}
		if taken[peer.Name] || peer.Name == "" {
			m.label = fmt.Sprint(peer.Name, "#", peer.Node)
		}
		members, taken[peer.Name] = append(members, m), true
	}
	return members
}

func (a *API) findNode(label string) (member, error) {
	if a.Node == nil {
		return member{}, fail(http.StatusBadRequest, "this server stands alone, so it has no nodes to choose from")
	}
	var labels []string
	for _, m := range a.members() {
		if m.label == label || fmt.Sprint(m.Name, "#", m.Node) == label {
			return m, nil
		}
		labels = append(labels, m.label)
	}
	return member{}, fail(http.StatusNotFound, "there is no node %.128q; the cluster has %.500s", label, strings.Join(labels, ", "))
}

func stateOf(peer cluster.Peer) string {
	switch {
	case peer.Late:
		return "late"
	case peer.Draining:
		return "draining"
	case peer.Ready:
		return "serving"
	}
	return "starting"
}

// nodeEntry is what the store says of a node, and Report what the node does itself.
type nodeEntry struct {
	Name    string    `json:"name"`
	Number  int64     `json:"number"`
	Self    bool      `json:"self"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	State   string    `json:"state"`
	cluster.Addresses
	cluster.Load
	Report *nodeReport `json:"report,omitempty"`
}

type nodeReport struct {
	Generation  uint64  `json:"generation"`
	NATS        bool    `json:"nats"`
	QueuedBytes int64   `json:"queued_bytes"`
	TickP50     float64 `json:"tick_p50_ms"`
	TickP99     float64 `json:"tick_p99_ms"`
	Busy        float64 `json:"busy"`
	Problem     string  `json:"problem,omitempty"`
}

func (a *API) report(*http.Request) (any, error) {
	last := a.history.latest()
	report := nodeReport{NATS: a.Node.Connected(), QueuedBytes: a.Node.QueuedBytes(), TickP50: last.TickP50, TickP99: last.TickP99, Busy: last.Busy}
	generation, lag := a.Loader.Generation()
	if report.Generation = generation; lag != "" {
		report.Problem = "it cannot switch to the cluster's plugins: " + lag
	}
	if err := a.Server.Health(); err != nil {
		report.Problem = err.Error()
	}
	return report, nil
}

func (a *API) nodes(r *http.Request) (any, error) {
	members, entries := a.members(), []nodeEntry{}
	for i, report := range askAll[nodeReport](r.Context(), a, members, question{View: "report"}) {
		m := members[i]
		entries = append(entries, nodeEntry{m.label, m.Node, m.self, m.Version, m.Started, stateOf(m.Peer), m.Addresses, m.Load, report})
	}
	return entries, nil
}

// wholeCluster asks no other node: their loads are those of the last pulse.
func (a *API) wholeCluster(own *dispatch.Stats) any {
	var whole struct {
		Node  string   `json:"node"`
		Nodes []string `json:"nodes"`
		cluster.Load
	}
	for _, m := range a.members() {
		if m.self {
			whole.Node, m.Players, m.Rooms = m.label, own.Players, own.Rooms
		}
		whole.Nodes, whole.Players, whole.Rooms = append(whole.Nodes, m.label), whole.Players+m.Players, whole.Rooms+m.Rooms
	}
	return whole
}
