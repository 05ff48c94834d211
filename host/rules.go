package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/admin"
	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/store"
)

const (
	ruleBan, rulePause = "ban", "pause"
	topicRules         = "rules"
	// rulesPoll is how soon a node hears of a change without NATS, and rulesWait how
	// long a change waits for the nodes to say that they have it.
	rulesPoll = time.Second
	rulesWait = 2 * time.Second
	// pauseLength stands for no end.
	pauseLength = 100 * 365 * 24 * time.Hour
	// copiedFile marks a data folder whose bans and pauses are a copy of its cluster's.
	copiedFile = "rules.copied"
)

// rules keeps a node's bans and pauses in step with its cluster's. Each node has
// all of them in memory. It is nil on a server that stands alone.
type rules struct {
	node  *cluster.Node
	log   *slog.Logger
	apply func([]store.Rule)
	wake  chan struct{}

	// syncing guards heard, the number of the last change that was applied.
	syncing sync.Mutex
	heard   int64

	mu     sync.Mutex
	unsent map[ruleKey]store.Rule
}

type ruleKey struct{ topic, name string }

// shareRules must come before any plugin runs. What a server had while it stood
// alone joins the cluster's rules; a copy of those from an earlier run may be stale.
func (h *Host) shareRules() error {
	marker := h.inData(copiedFile)
	if h.node == nil {
		if err := os.Remove(marker); marker != "" && err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	r := &rules{node: h.node, log: h.config.Log, apply: h.applyRules, wake: make(chan struct{}, 1), unsent: map[ruleKey]store.Rule{}}
	own := h.ownRules()
	ctx, stop := context.WithCancel(context.Background())
	var following sync.WaitGroup
	h.onClose(func() {
		stop()
		following.Wait()
		r.finish()
	})
	_, unmarked := os.Stat(marker)
	shared, _, err := h.node.Lease().Rules(ctx, 0)
	if err != nil {
		return err
	}
	for i, rule := range own {
		// With no rule in the store, even a copy is the best that there is.
		if unmarked != nil || len(shared) == 0 {
			r.note(rule)
		} else {
			own[i].Until = time.Time{}
		}
	}
	h.applyRules(own)
	if _, err := r.sync(ctx); err != nil {
		return err
	}
	h.rules, h.bans.rules, h.bans.kickHere = r, r, h.kickHere
	h.node.Handle(topicRules, func(context.Context, int64, []byte) ([]byte, error) {
		_, err := r.sync(ctx)
		return nil, err
	})
	following.Go(func() { r.follow(ctx) })
	if marker == "" {
		return nil
	}
	return datadir.Write(marker, nil)
}

func (h *Host) ownRules() (own []store.Rule) {
	for account, entry := range h.bans.current() {
		own = append(own, store.Rule{Topic: ruleBan, Name: account, Reason: cmp.Or(entry.Reason, admin.UsualBanReason), Until: entry.Until})
	}
	for _, plugin := range h.engine.Paused() {
		own = append(own, pauseRule(plugin, true))
	}
	return own
}

func pauseRule(plugin string, paused bool) store.Rule {
	rule := store.Rule{Topic: rulePause, Name: plugin}
	if paused {
		rule.Until, rule.Reason = time.Now().Add(pauseLength), "the operator has paused it"
	}
	return rule
}

func (h *Host) applyRules(changed []store.Rule) {
	for _, rule := range changed {
		holds := rule.Reason != lifted && time.Now().Before(rule.Until)
		switch rule.Topic {
		case ruleBan:
			// The kick that goes with a ban needs NATS, and may come before the player's next sign-in.
			if h.bans.take(rule.Name, ban{rule.Until, rule.Reason}, holds); holds {
				h.kickHere(rule.Name, rule.Reason)
			}
		case rulePause:
			if err := h.pauseHere(rule.Name, holds); err != nil {
				h.config.Log.Warn("the data folder has no copy of a pause", "plugin", rule.Name, "error", err)
			}
		}
	}
}

func (h *Host) kickHere(account, reason string) {
	if h.engine.Online(account) {
		h.engine.Kick(account, reason)
	}
}

// lifted is the reason of a rule that has been ended, whatever a node's clock says.
// No ban has it, since one that is given no reason gets the usual one.
const lifted = ""

// note has a rule sent soon. It does not wait.
func (r *rules) note(rule store.Rule) {
	if r == nil {
		return
	}
	if rule.Until.IsZero() {
		rule.Until, rule.Reason = time.Now(), lifted
	}
	r.mu.Lock()
	r.unsent[ruleKey{rule.Topic, rule.Name}] = rule
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// spread returns once what has been noted is stored, and the nodes that answer have it.
func (r *rules) spread() error {
	if _, err := r.sync(context.Background()); err != nil {
		return fmt.Errorf("it is done on this node, and the others will follow once the store works: %w", err)
	}
	r.tellOthers(context.Background())
	return nil
}

func (r *rules) tellOthers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, rulesWait)
	defer cancel()
	var telling sync.WaitGroup
	for _, peer := range r.node.Peers() {
		if peer.Ready && !peer.Late && peer.Node != r.node.Self().Node && r.node.Connected() {
			// One that misses this finds out by polling.
			telling.Go(func() { _, _ = r.node.Call(ctx, peer.Node, topicRules, nil) })
		}
	}
	telling.Wait()
}

// sync stores this node's changes, and then applies everyone's in the store's order.
func (r *rules) sync(ctx context.Context) (sent bool, err error) {
	r.syncing.Lock()
	defer r.syncing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, sharePatience)
	defer cancel()
	if sent, err = r.send(ctx); err != nil {
		return false, err
	}
	changed, next, err := r.node.Lease().Rules(ctx, r.heard)
	if err != nil {
		return sent, err
	}
	r.mu.Lock()
	changed = slices.DeleteFunc(changed, func(rule store.Rule) bool {
		_, newer := r.unsent[ruleKey{rule.Topic, rule.Name}]
		return newer
	})
	r.mu.Unlock()
	r.apply(changed)
	r.heard = next
	return sent, nil
}

func (r *rules) send(ctx context.Context) (sent bool, err error) {
	r.mu.Lock()
	batch := maps.Clone(r.unsent)
	r.mu.Unlock()
	if len(batch) == 0 {
		return false, nil
	}
	if err := r.node.Lease().SetRules(ctx, slices.Collect(maps.Values(batch))); err != nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.unsent, func(key ruleKey, rule store.Rule) bool { return batch[key] == rule })
	return true, nil
}

func (r *rules) follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-time.After(rulesPoll):
		}
		// The store itself tells of its failures.
		if sent, _ := r.sync(ctx); sent {
			r.tellOthers(ctx)
		}
	}
}

// finish waits for a sync that is under way, and stores what is left.
func (r *rules) finish() {
	r.syncing.Lock()
	defer r.syncing.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), rulesWait)
	defer cancel()
	if _, err := r.send(ctx); err != nil {
		r.log.Error("the last bans and pauses could not be stored", "error", err)
	}
}
