package ws

import (
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

const (
	// Waking a hub costs more than handling a message. So once messages have come
	// from crowdSize different senders in a row within one nap, hubs are woken once
	// a nap, as on UDP. One client, however fast, never waits.
	nap       = 4 * time.Millisecond
	crowdSize = 12
)

// crowd decides when the hubs are woken for messages.
type crowd struct {
	mu        sync.Mutex
	last      *transport.Socket
	senders   int // changes of sender since countedAt
	countedAt transport.Time
	crowded   bool
	waiting   []func()
}

// heard notes a message, and sees to it that wake is called, unless that is nil.
func (c *crowd) heard(from *transport.Socket, now transport.Time, wake func()) {
	c.mu.Lock()
	if since := now.Sub(c.countedAt); since >= nap {
		c.crowded, c.senders, c.countedAt = c.senders >= crowdSize && since < 2*nap, 0, now
	}
	if from != c.last {
		c.last = from
		c.senders++
	}
	later := c.crowded && wake != nil
	if later {
		if c.waiting = append(c.waiting, wake); len(c.waiting) == 1 {
			time.AfterFunc(nap, c.wakeAll)
		}
	}
	c.mu.Unlock()
	if !later && wake != nil {
		wake()
	}
}

func (c *crowd) wakeAll() {
	c.mu.Lock()
	waiting := c.waiting
	c.waiting = nil
	c.mu.Unlock()
	for _, wake := range waiting {
		wake()
	}
}
