package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

// player follows its room from node to node, as a client does.
type player struct {
	rig     *rig
	account string
	heard   chan string
	// settled gets each stay as it begins.
	settled chan *dispatch.Player
	stay    *dispatch.Player
	// silent acknowledges nothing.
	silent atomic.Bool
	// visit is later for each player, and returning says that it has been sent on.
	visit     string
	returning atomic.Bool
	// gate keeps it from its next room while it is locked, and leaving gets each try to go there.
	gate    sync.Mutex
	leaving chan struct{}
}

func (n *node) join(account, room string) *player {
	n.rig.Helper()
	p := &player{rig: n.rig, account: account, heard: make(chan string, 100), settled: make(chan *dispatch.Player, 10), leaving: make(chan struct{}, 100)}
	p.visit = fmt.Sprintf("%04d", n.rig.visits.Add(1))
	n.rig.must(p.signIn(n, room))
	return p.arrives()
}

func (p *player) signIn(n *node, name string) error {
	room, err := n.engine.FindSeat(context.Background(), name, p.account)
	if elsewhere, ok := errors.AsType[*cluster.ElsewhereError](err); ok {
		return p.signIn(p.rig.nodeOf(elsewhere.Peer), elsewhere.Place.Room)
	} else if err == nil {
		room.Join(p.account, p)
	}
	return err
}

func (r *rig) nodeOf(peer cluster.Peer) *node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[slices.IndexFunc(r.nodes, func(n *node) bool { return n.Lease().Node == peer.Node })]
}

func (p *player) arrives() *player {
	p.rig.Helper()
	select {
	case p.stay = <-p.settled:
	case <-time.After(patience):
		p.rig.Fatal(p.account + " never joined")
	}
	return p
}

func (p *player) Joined(stay *dispatch.Player) { p.settled <- stay }
func (p *player) Visit() string                { return p.visit }
func (p *player) Returning() bool              { return p.returning.Load() }

func (p *player) Move(to *dispatch.Room) {
	former := p.stay
	p.goOn(func() { former.MoveOn(to) })
}

func (p *player) goOn(step func()) {
	p.leaving <- struct{}{}
	go func() {
		p.gate.Lock()
		defer p.gate.Unlock()
		step()
	}()
}

func (p *player) Dismiss(_ dispatch.Dismissal, text string) { p.heard <- "dismissed: " + text }

func (p *player) Redirect(to cluster.Peer, room string) {
	p.returning.Store(true)
	p.goOn(func() {
		if err := p.signIn(p.rig.nodeOf(to), room); err != nil {
			p.heard <- "lost: " + err.Error()
		}
	})
}

func (p *player) Deliver(out *dispatch.Output) {
	p.heard <- string(out.Type.Body.ToJSON(nil, out.Data))
	if p.silent.Load() && out.Receipt != nil {
		out.Receipt.Stop = func() { p.heard <- "cancelled" }
	} else {
		out.Receipt.Delivered()
	}
}

func (p *player) send(m abi.Message) { p.sendOnce("", m) }

func (p *player) sendOnce(key string, m abi.Message) {
	p.rig.Helper()
	var err error
	p.rig.must(p.stay.Room().Worker().Do(func() { err = p.stay.SubmitOnce(key, m.TypeInfo().ID, m.AppendMsgpack(nil), 1) }))
	p.rig.must(err)
}

func (p *player) hears(want ...string) {
	p.rig.Helper()
	for _, text := range want {
		select {
		case got := <-p.heard:
			if got != text {
				p.rig.Fatalf("%s heard %s, want %s", p.account, got, text)
			}
		case <-time.After(patience):
			p.rig.Fatalf("%s never heard %s", p.account, text)
		}
	}
}
