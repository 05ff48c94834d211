package transport

import (
	"crypto/sha256"
	"encoding/binary"
)

// migration follows a client to a new address, once the client has shown that
// it receives there. Otherwise it could aim the server's traffic at a stranger.
type migration struct {
	candidate    Path
	challenge    uint64
	challengedAt Time

	owed     bool // the peer awaits a response
	response uint64
}

func (c *Conn) challenge(candidate Path, now Time) {
	m := &c.migration
	if m.challengedAt != 0 && now.Sub(m.challengedAt) < min(c.rtt.smoothed, maxBackoff) {
		return
	}
	if candidate != m.candidate {
		// The client must not be able to guess it, and hubs share no source of randomness.
		seed := binary.BigEndian.AppendUint64(c.hub.server.secret[:], uint64(c.flight.next))
		sum := sha256.Sum256(append(seed, c.binding[:]...))
		m.candidate, m.challenge = candidate, binary.BigEndian.Uint64(sum[:])
	}
	m.challengedAt = now
	c.sendPacket(appendValue(c.beginPacket(), frameChallenge, m.challenge), candidate, false, now)
}

func (c *Conn) handleResponse(response uint64) {
	m := &c.migration
	if m.challengedAt == 0 || response != m.challenge {
		return
	}
	if m.candidate.Remote.Addr() != c.path.Remote.Addr() {
		// Another network. A new port alone is just a router forgetting its mapping.
		c.congestion, c.rtt.least = newCongestion(), 0
	}
	c.path, c.flight.backoff = m.candidate, 0
	*m = migration{}
}
