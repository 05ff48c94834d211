// Package client connects a Go game, bot or tool to a Thwonk server.
//
//	c, err := client.Dial(ctx, url, client.Options{
//		Token: token,
//		Setup: func(c *client.Client) {
//			client.On(c, func(m arena.Hit) { fmt.Println(m.Damage) })
//		},
//	})
//	...
//	defer c.Close()
//	err = c.Send(arena.Move{Heading: 1.5})
//	bought, err := client.Call(ctx, c, arena.Buy{Item: "rope"})
//	for _, fighter := range client.All[arena.FighterFields](c.Mirror()) { ... }
//
// Everything is safe for concurrent use. Handlers run one at a time, in order
// of arrival, on a goroutine of the client's, and may call anything.
//
// It imports abi, registry, replication, sdk/plugin, userfile and the transport's packages.
package client

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/replication"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// Options says who signs in, and where.
type Options struct {
	// Token comes from the operator's backend. Give it or GuestKey.
	Token string
	// RefreshToken, if set, gives a new token when the client must sign in again by
	// itself, after its node of a cluster has died, and Token has expired. It runs
	// on a goroutine of its own, and is asked again if it fails.
	RefreshToken func(context.Context) (string, error)
	// GuestKey is the same guest for as long as it is kept; see LoadGuestKey.
	GuestKey ed25519.PrivateKey
	// Room is the room to join. The default is main.
	Room string
	// Version is the game's version, such as "1.4.2", for a server that demands a minimum.
	Version string
	// Schemas are the generated Schema variables that the client was built with.
	// Dial fails with ErrOutdated if the server's types do not agree with them,
	// and the client then never joins. A type from any other schema is checked when it is first used.
	Schemas []*abi.Schema
	// Setup runs before anything is sent, so that the handlers it registers miss nothing.
	Setup func(*Client)
	// NoMirror leaves the mirror empty: the state of objects arrives and is
	// acknowledged, but is not decoded. It is for load tests and for tools that
	// only exchange messages.
	NoMirror bool
	// Timeout is how long the server has to answer at all: 5 s by default, and at least 2 s.
	Timeout time.Duration
}

// Client is in one room at a time. In a cluster it follows that room from node to node.
type Client struct {
	options  Options
	alarm    *udp.Alarm
	types    atomic.Pointer[types]
	handlers handlers
	// welcomed, disconnected and done are closed in that order, though the first may never be.
	welcomed, disconnected, done chan struct{}

	// mu guards the rest, and makes its holder the owner of the transport's hub.
	mu sync.Mutex
	// link is the connection of the moment. Its socket is closed once over is set.
	link *udp.Client
	conn *transport.Conn
	over bool
	// earlier has the traffic of the connections before it.
	earlier Stats
	// address is that of its node, and nodes has others to turn to.
	address string
	nodes   []string
	// journey is nil unless the client is between nodes.
	journey *journey
	// linkDown is what the handlers were last told.
	linkDown  bool
	parked    parked
	router    session.Router
	learner   session.Learner
	welcome   session.Welcome
	inbox     inbox
	mirror    *replication.Mirror
	carried   carried
	held      held
	lastInput uint64
	// progress is signalled whenever a waiting sender may be able to go on.
	progress sync.Cond
	// fences counts the syncs for which senders must pause.
	fences  int
	lastTag uint64
	// unanswered counts tags, including those that nobody waits for any more.
	unanswered int
	waiters    map[uint64]*waiter
	// err is why the connection is ending or has ended.
	err error
	// giveUpAt is when a close stops waiting for the server to confirm it.
	giveUpAt transport.Time
}

// Dial connects to a URL of the form thwonk://KEY@HOST:PORT and returns once the
// client is in its room. ctx bounds only that. A refusal is a *ClosedError.
func Dial(ctx context.Context, url string, options Options) (*Client, error) {
	server, err := transport.ParseURL(url)
	if err != nil {
		return nil, err
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	c := &Client{
		options: options, address: url, alarm: udp.NewAlarm(), waiters: map[uint64]*waiter{}, giveUpAt: transport.Never,
		welcomed: make(chan struct{}), disconnected: make(chan struct{}), done: make(chan struct{}),
	}
	c.mirror = c.newMirror()
	c.progress.L, c.inbox.filled.L = &c.mu, &c.mu
	if c.link, err = udp.Dial(server, transport.Config{Timeout: options.Timeout}, c.alarm.Wake); err != nil {
		return nil, err
	}
	c.conn = c.link.Conn
	if options.Setup != nil {
		options.Setup(c)
	}
	go c.run()
	go c.deliver()
	select {
	case <-c.welcomed:
		return c, nil
	case <-ctx.Done():
		c.Close()
		return nil, fmt.Errorf("connect to %s: %w", server.Address, context.Cause(ctx))
	case <-c.disconnected:
	}
	select {
	case <-c.welcomed: // and sent away at once, perhaps with messages to handle first
		return c, nil
	default:
		return nil, c.Err()
	}
}

func (o *Options) check() error {
	switch size := len(o.Token) + len(o.Room) + len(o.Version); {
	case (o.Token == "") == (o.GuestKey == nil):
		return errors.New("give Dial a Token or a GuestKey, and not both")
	case o.GuestKey != nil && len(o.GuestKey) != ed25519.PrivateKeySize:
		return fmt.Errorf("the GuestKey has %d bytes, not %d: get one from LoadGuestKey", len(o.GuestKey), ed25519.PrivateKeySize)
	case size > session.MaxSignIn:
		return fmt.Errorf("the token, room and version take %d bytes; the limit is %d", size, session.MaxSignIn)
	}
	for _, schema := range o.Schemas {
		if _, err := parsed(schema); err != nil {
			return err
		}
	}
	return nil
}

// Close leaves the room. What has been sent goes first, for up to 10 s while the
// link lasts. No further handler starts, though one may still be running: see Done.
func (c *Client) Close() {
	c.inbox.abandoned.Store(true)
	c.settle()
	c.mu.Lock()
	c.hangUp(transport.CodeNormal, "this client closed it")
	c.mu.Unlock()
	c.alarm.Wake()
	<-c.disconnected
}

// Done is closed once the connection has ended and the last handler has returned.
func (c *Client) Done() <-chan struct{} { return c.done }

// Err returns nil until the connection begins to end, and then a *ClosedError.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Account returns the account that the server signed in.
func (c *Client) Account() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome.Account
}

// Room returns the name of the room that the client is in.
func (c *Client) Room() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome.Room
}

// Nodes returns the URLs of up to 8 other open nodes, if the server is one of a
// cluster. The client turns to them by itself.
func (c *Client) Nodes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Stats describes the link: its round trip, its loss and its traffic.
type Stats = transport.Stats

// Stats returns the link's present figures.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats()
}

func (c *Client) stats() Stats {
	s, e := c.conn.Stats(), c.earlier
	s.PacketsSent, s.PacketsReceived = s.PacketsSent+e.PacketsSent, s.PacketsReceived+e.PacketsReceived
	s.BytesSent, s.BytesReceived = s.BytesSent+e.BytesSent, s.BytesReceived+e.BytesReceived
	return s
}

// ServerTime returns what the server's clock reads now.
func (c *Client) ServerTime() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Unix(0, int64(c.conn.ServerTime(udp.Now())))
}
