package client

import (
	"bytes"

	"github.com/thwonk-host/thwonk/host/replication"
)

// carried is the objects that were in view when the room went to another node.
// They stay in view until they come again, or it is clear that they will not.
type carried struct {
	objects map[uint64]*replication.Object
	// until is the mark by which all that is still there has come.
	until replication.Mark
	// collecting says that the mirror is being reset.
	collecting bool
}

// carryOver starts the mirror afresh without the handlers noticing.
func (c *Client) carryOver(mark uint32) {
	if c.carried.objects == nil {
		c.carried.objects = map[uint64]*replication.Object{}
	}
	c.carried.until, c.carried.collecting = replication.Mark(mark), true
	c.mirror.Reset()
	c.carried.collecting = false
	// What waited for the old node's state waits for the new one's.
	for _, queue := range c.held.queues {
		for i := range queue {
			queue[i].Mark = mark
		}
	}
	c.catchUp()
}

// catchUp lets go what was waiting for the state that the mirror now has.
func (c *Client) catchUp() {
	if c.carried.objects != nil && c.mirror.Reached(c.carried.until) {
		c.dropCarried()
	}
	c.releaseHeld(c.mirror.Reached)
}

func (c *Client) dropCarried() {
	for _, o := range c.carried.objects {
		c.report(Removed, o)
	}
	c.carried = carried{}
}

func (c *Client) added(o *replication.Object) {
	old := c.carried.objects[o.ID]
	delete(c.carried.objects, o.ID)
	if old == nil {
		c.report(Added, o)
	} else if old.Groups != o.Groups || !bytes.Equal(old.Row, o.Row) {
		c.report(Changed, o)
	}
}

func (c *Client) removed(o *replication.Object) {
	if c.carried.collecting {
		c.carried.objects[o.ID] = o
	} else {
		c.report(Removed, o)
	}
}
