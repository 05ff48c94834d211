package transport

import (
	"crypto/subtle"
	"encoding/binary"
	"errors"
)

var errTwoAcks = errors.New("two acknowledgements in one packet")

// handlePacket takes a packet that arrived at the given time, and may overwrite it.
func (c *Conn) handlePacket(packet []byte, from Path, at, now Time) {
	switch kind := packet[0]; {
	case c.state == closed:
		c.endpoint.drop(DropUnknown)
	case c.dial != nil:
		c.handleHandshake(packet, at)
	case c.isClient && kind == packetReset:
		c.handleReset(packet[1:])
	case c.isClient && kind == packetToClient && len(packet) > toClientHeader+tagSize:
		c.handleSealed(packet, toClientHeader, c.path, at, now)
	case !c.isClient: // the server checked its shape in routing it
		c.handleSealed(packet, toServerHeader, from, at, now)
	default:
		c.endpoint.drop(DropMalformed)
	}
}

// handleReset believes the server's word that it has forgotten the connection
// only while nothing else suggests otherwise, because anyone can ask a server
// for the token of an ID that is not yet in use.
func (c *Conn) handleReset(token []byte) {
	switch {
	case subtle.ConstantTimeCompare(token, c.resetToken[:]) != 1:
		c.endpoint.drop(DropForged)
	case c.linkLost || c.state == closing || c.counts.PacketsReceived == 0:
		c.finish(newReason(CodeReset, overText))
	}
}

func (c *Conn) handleSealed(packet []byte, header int, from Path, at, now Time) {
	number := expand(binary.BigEndian.Uint32(packet[header-numberSize:]), numberBits, c.history.next)
	if c.history.isReplay(number) {
		c.endpoint.drop(DropReplayed)
		return
	}
	frames, err := c.opener.open(packet, header, number)
	if err != nil {
		c.endpoint.drop(DropForged)
		return
	}
	c.hub.touch(c)
	c.countReceived(1, len(packet))
	c.heard(at)

	unread, newest := c.in.ready.size, number >= c.history.next
	wantsAck, farewell, err := c.handleFrames(frames, number, at)
	if c.in.ready.size > unread {
		c.hub.announce(c)
	}
	if err != nil {
		c.violated(err)
		return
	}
	c.history.record(number, len(packet), wantsAck, at)
	switch {
	case farewell != nil:
		c.sendPacket(c.appendAck(c.beginPacket(), now), c.path, false, now)
		c.finish(*farewell)
	case c.closeTries > 0 && c.flight.largestAcked >= c.closeFrom:
		c.finish(c.reason)
	case newest && from != c.path:
		c.challenge(from, now)
	}
}

func (c *Conn) heard(at Time) {
	c.heardAt = max(c.heardAt, at)
	if c.state == halfOpen {
		c.hub.server.lobby.opened(c, at)
	}
	if c.linkLost {
		// What was lost in the outage says nothing about the link that is back.
		c.linkLost, c.flight.backoff, c.flight.loss = false, 0, 0
		if c.web == nil {
			c.congestion = newCongestion()
			c.congestion.cutAt = at
		}
		c.hub.emit(Resumed, c)
	}
}

func (c *Conn) handleFrames(frames []byte, number int64, at Time) (wantsAck bool, farewell *Reason, err error) {
	f, hasAck := &c.hub.frame, false
	for len(frames) > 0 && err == nil {
		if frames, err = f.parse(frames); err != nil {
			break
		}
		switch f.kind {
		case framePadding:
		case framePing:
			wantsAck = true
		case frameAck:
			if hasAck {
				return false, nil, errTwoAcks
			}
			hasAck = true
			if number >= c.windowNumber {
				c.windowNumber, c.out.peerTaken = number, min(f.ack.held, receiveWindow)
			}
			err = c.handleAck(&f.ack, at)
		case frameClose:
			reason := newReason(Code(f.value), string(f.data))
			reason.Remote = true
			return true, &reason, nil
		case frameClock:
			if c.isClient {
				c.clock.observe(Time(f.value), at)
			}
		case frameChallenge:
			c.migration.owed, c.migration.response = true, f.value
		case frameResponse:
			c.handleResponse(f.value)
		case frameUntracked:
			wantsAck = true
			c.in.acceptUntracked(f.data, c.endpoint)
		default:
			wantsAck = true
			err = c.in.accept(f, c.endpoint)
		}
	}
	return wantsAck, nil, err
}
