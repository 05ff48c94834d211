package bots

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/sdk/client"
)

// maxCauses bounds a report against a server that words each error differently.
const maxCauses = 50

// Report is the figures of a run.
type Report struct {
	Seconds float64 `json:"seconds"`
	Bots    int     `json:"bots"`
	Joined  int     `json:"joined"`
	Playing int     `json:"-"`
	// Failed counts the bots that could not join, were disconnected or went without an answer.
	Failed   int    `json:"failed"`
	Messages uint64 `json:"messages"`

	// Each of these is timed from when the schedule called for it.
	Join    Latency `json:"join"`
	Request Latency `json:"request"`
	Sync    Latency `json:"sync"`
	// Lag is how late the bots took their turns. Request and Sync include it.
	Lag Latency `json:"lag"`

	Sent     Traffic `json:"sent"`
	Received Traffic `json:"received"`
	// Errors has the commonest cause first.
	Errors []Cause `json:"errors"`
}

// Traffic leaves out the UDP and IP headers.
type Traffic struct {
	Packets uint64 `json:"packets"`
	Bytes   uint64 `json:"bytes"`
}

// Cause is one kind of error, in the words of its first occurrence.
type Cause struct {
	Text  string `json:"cause"`
	Count int    `json:"count"`
}

// tally gathers a Report from all the bots.
type tally struct {
	joins, requests, syncs, lag histogram

	mu      sync.Mutex
	playing map[*client.Client]bool
	failed  map[int]bool
	causes  map[string]Cause
	// gone has the traffic of the bots that have left.
	gone Report
}

func newTally() *tally {
	return &tally{playing: map[*client.Client]bool{}, failed: map[int]bool{}, causes: map[string]Cause{}}
}

func (t *tally) joined(c *client.Client, took time.Duration) {
	t.joins.add(took)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.playing[c] = true
}

func (t *tally) left(c *client.Client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.playing, c)
	t.gone.addTraffic(c.Stats())
}

func (t *tally) fail(bot int, err error) {
	t.note(err)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failed[bot] = true
}

func (t *tally) note(err error) {
	text := err.Error()
	kind := text
	// A plugin's words may differ each time.
	if refused, ok := errors.AsType[*client.RefusedError](err); ok {
		kind = fmt.Sprint(refused.Type, " ", refused.Reason)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.causes[kind]; !known && len(t.causes) >= maxCauses {
		kind, text = "", "other causes"
	}
	t.causes[kind] = Cause{cmp.Or(t.causes[kind].Text, text), t.causes[kind].Count + 1}
}

func (t *tally) report(bots int, elapsed time.Duration) Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.gone
	r.Join, r.Request, r.Sync, r.Lag = t.joins.latency(), t.requests.latency(), t.syncs.latency(), t.lag.latency()
	r.Seconds, r.Messages = elapsed.Round(time.Millisecond).Seconds(), r.Lag.Count
	r.Bots, r.Joined, r.Playing, r.Failed = bots, int(r.Join.Count), len(t.playing), len(t.failed)
	for c := range t.playing {
		r.addTraffic(c.Stats())
	}
	r.Errors = make([]Cause, 0, len(t.causes))
	for _, cause := range t.causes {
		r.Errors = append(r.Errors, cause)
	}
	slices.SortFunc(r.Errors, func(a, b Cause) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Text, b.Text)) })
	return r
}

func (r *Report) addTraffic(link client.Stats) {
	r.Sent.Packets += link.PacketsSent
	r.Sent.Bytes += link.BytesSent
	r.Received.Packets += link.PacketsReceived
	r.Received.Bytes += link.BytesReceived
}
