package dispatch

import (
	"bytes"
	"time"
)

const (
	// awaitWait is how long a room that has moved keeps a seat for its player, and
	// maxAwaitedBytes how much it keeps for them.
	awaitWait       = 15 * time.Second
	maxAwaitedBytes = 2 << 20
	// missedWait is how long a room remembers a kick for a client that has yet to
	// come, which is as long as one looks for its room.
	missedWait = 30 * time.Second
)

// awaitedClient stands for a client that is following its room to this node. The
// plugins see no Leave and no Join.
type awaitedClient struct {
	player  *Player
	visit   string
	outputs []Output
	bytes   int
}

func (p *Player) awaited() bool {
	_, awaited := p.client.(*awaitedClient)
	return awaited
}

// awaits tells the client that is following from a new sign-in, which replaces it.
func (p *Player) awaits(comer *Player) bool {
	c, awaited := p.client.(*awaitedClient)
	return awaited && comer.room == p.room && (c.visit == "" || c.visit == visitOf(comer.client))
}

func (p *Player) await(visit string) {
	c := &awaitedClient{player: p, visit: visit}
	p.client = c
	p.room.worker.after(awaitWait, func() {
		if p.client == c {
			p.dismiss(Shutdown, "the link was lost")
		}
	})
}

func (p *Player) welcomeBack(client Client) {
	kept := p.client.(*awaitedClient)
	kept.end()
	p.client, p.followed = client, true
	// It has brought a second seat.
	p.room.Unseat()
	client.Joined(p)
	for i := range kept.outputs {
		p.room.worker.handNow(p, &kept.outputs[i])
	}
	if name := p.onward; name != "" {
		p.afterOutput(func() { p.moveTo(name) })
	}
}

func (c *awaitedClient) end() {
	e := c.player.room.worker.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(c.player.room.awaited, c.player.Account)
}

func (c *awaitedClient) Visit() string { return c.visit }

func (c *awaitedClient) Returning() bool { return true }

func (c *awaitedClient) Joined(*Player) {}

func (c *awaitedClient) Deliver(out *Output) {
	p, before := c.player, c.bytes
	if c.bytes += len(out.Data) + letterOverhead; before > maxAwaitedBytes {
		out.Receipt.Undelivered(Offline)
		return
	}
	if c.bytes > maxAwaitedBytes {
		p.room.worker.Post(func() { p.dismiss(Shutdown, "the client fell too far behind while its room moved") })
	}
	kept := *out
	kept.Data, kept.changed, kept.Shared, kept.Encoded = bytes.Clone(out.Data), nil, false, nil
	c.outputs = append(c.outputs, kept)
}

// Move never comes, since a move waits for the client.
func (c *awaitedClient) Move(*Room) {}

func (c *awaitedClient) Dismiss(why Dismissal, text string) {
	if c.end(); why == Denied && c.visit != "" {
		c.player.room.keepKick(visitor{c.player.Account, c.visit}, text)
	}
	for _, out := range c.outputs {
		out.Receipt.Undelivered(Offline)
	}
	c.outputs = nil
}

type visitor struct{ account, visit string }

// keepKick holds the room open meanwhile, so that the client is sent to this node.
func (r *Room) keepKick(v visitor, text string) {
	if r.missedKicks == nil {
		r.missedKicks = map[visitor]string{}
	}
	r.missedKicks[v] = text
	e := r.worker.engine
	e.mu.Lock()
	r.holds++
	e.mu.Unlock()
	r.worker.after(missedWait, func() {
		delete(r.missedKicks, v)
		r.Release()
	})
}

func (p *Player) missedKick() (text string, missed bool) {
	text, missed = p.room.missedKicks[visitor{p.Account, visitOf(p.client)}]
	return text, missed
}
