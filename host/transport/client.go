package transport

import (
	"bytes"
	"fmt"
	"net/netip"
	"time"

	"github.com/flynn/noise"
)

const (
	// helloEvery is the wait between hellos. It does not grow, because a
	// handshake is short and needs two round trips to survive.
	helloEvery = 200 * time.Millisecond
	// refusalsBelieved is more than one, because a damaged hello draws a refusal too.
	refusalsBelieved = 3
)

// Client is the dialling end of one connection.
type Client struct {
	endpoint
	// Hub owns Conn. Its first event is [Opened], or [Closed] if the handshake fails.
	Hub *Hub
	// Conn accepts sends at once, and holds them until it is open.
	Conn *Conn
}

// dial is a client's handshake in progress.
type dial struct {
	handshake *noise.HandshakeState
	hello     [MaxPacket]byte
	hasCookie bool
	sentAt    Time
	tries     int // with the present cookie
	refusals  int
	giveUpAt  Time
}

// NewClient returns a client whose handshake begins at its hub's first Flush.
// Its packets go to writer. wake is called, from any goroutine, when the hub
// needs polling; it must not block.
func NewClient(server netip.AddrPort, key PublicKey, config Config, writer Writer, wake func()) (*Client, error) {
	config, err := config.resolve()
	if err != nil {
		return nil, err
	}
	client := &Client{endpoint: endpoint{config: config}}
	handshake, err := newHandshake(client.config.Random, noise.Config{Initiator: true, PeerStatic: key[:]})
	if err != nil {
		return nil, fmt.Errorf("start the handshake: %w", err)
	}
	first, _, _, err := handshake.WriteMessage(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("start the handshake with the server key %v: %w", key, err)
	}
	d := &dial{handshake: handshake, hello: [MaxPacket]byte{packetHello, Version}}
	copy(d.hello[helloNoiseAt:], first)

	client.Hub = &Hub{endpoint: &client.endpoint, writer: writer, wake: wake}
	c := newConn(client.Hub, Path{Remote: server}, 0)
	c.isClient, c.dial = true, d
	c.out.peerTaken = receiveWindow - MaxBeforeAdmit
	client.Conn = c
	client.Hub.everyone.add(c)
	return client, nil
}

// Deliver copies a packet from the server for the hub's next Poll. Any goroutine may call it.
func (c *Client) Deliver(packet []byte, now Time) {
	if len(packet) == 0 || len(packet) > MaxPacket {
		c.drop(DropMalformed)
	} else if c.Hub.postPacket(c.Conn, packet, Path{}, now) {
		c.Hub.wake()
	}
}

func (c *Conn) transmitHello(now Time) Time {
	d := c.dial
	if d.giveUpAt == 0 {
		d.giveUpAt = now.Add(c.timeout)
	}
	if now >= d.giveUpAt {
		text := "no answer from %v within %v: check the address, that the server runs, and that UDP is not blocked"
		if d.hasCookie {
			text = "%v answered but did not finish the handshake within %v: it may be overloaded, so try again"
		}
		c.finish(newReason(CodeTimeout, fmt.Sprintf(text, c.path.Remote, c.timeout)))
		return Never
	}
	if d.tries == 0 || now.Sub(d.sentAt) >= helloEvery {
		c.hub.writer.WritePacket(d.hello[:], c.path)
		d.sentAt = now
		d.tries++
	}
	return min(d.sentAt.Add(helloEvery), d.giveUpAt)
}

func (c *Conn) handleHandshake(packet []byte, at Time) {
	d, r := c.dial, reader{rest: packet[1:]}
	if c.state != dialing || !bytes.Equal(r.bytes(echoSize), d.hello[helloNoiseAt:][:echoSize]) {
		c.endpoint.drop(DropUnknown)
		return
	}
	c.hub.touch(c)
	switch kind := packet[0]; {
	case kind == packetCookie && len(r.rest) == cookieSize:
		if cookie := d.hello[helloCookieAt:helloNoiseAt]; !bytes.Equal(cookie, r.rest) {
			copy(cookie, r.rest)
			d.hasCookie, d.tries = true, 0
		}
	case kind == packetWelcome && len(packet) == welcomeSize:
		c.handleWelcome(r.rest, at)
	case kind == packetRefusal && len(r.rest) == 1:
		text := fmt.Sprintf("%v has another key than the one in the URL: get the URL from the server again", c.path.Remote)
		if version := r.rest[0]; version != Version {
			text = fmt.Sprintf("%v speaks protocol version %d and this client version %d: update the older one",
				c.path.Remote, version, Version)
		}
		if d.refusals++; d.refusals == refusalsBelieved {
			c.finish(newReason(CodeRefused, text))
		}
	default:
		c.endpoint.drop(DropMalformed)
	}
}

func (c *Conn) handleWelcome(message []byte, at Time) {
	d := c.dial
	// The library recovers from a wrong tag, but a key that it cannot use would spoil
	// the handshake for the real welcome.
	if _, err := cipherSuite.DH(d.handshake.LocalEphemeral().Private, message[:keySize]); err != nil {
		c.endpoint.drop(DropForged)
		return
	}
	payload, sending, receiving, err := d.handshake.ReadMessage(nil, message)
	if err != nil {
		c.endpoint.drop(DropForged)
		return
	}
	c.setKeys(d.handshake, sending, receiving)
	t := parseTerms(payload)
	c.id, c.timeout, c.grace, c.resetToken = t.id, t.timeout, t.grace, t.resetToken
	c.clock = serverClock{ahead: t.clock.Sub(at), at: at}
	if d.tries == 1 {
		c.rtt.observe(at.Sub(d.sentAt))
	}
	c.state, c.dial, c.heardAt = open, nil, at
	c.hub.emit(Opened, c)
}
