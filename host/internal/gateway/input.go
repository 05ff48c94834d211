package gateway

import (
	"fmt"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

const (
	// A client's turn ends after turnMessages or turnTime, whichever comes first.
	turnMessages = 256
	turnTime     = time.Millisecond
	// rateBurst is how far ahead of its rate a client may be.
	rateBurst = time.Second
	// rateNap keeps a client that is at its rate from waking the worker for each message.
	rateNap = 5 * time.Millisecond
	// syncPatience is how long a sync waits for answers from other workers.
	syncPatience = 10 * time.Second
	// syncPrice keeps a client's syncs, each of which visits all that it sees, to
	// a tenth of the worker's time.
	syncPrice = 10
	// untagged stands in for the tag of a request that came as a plain message,
	// so that its answer is known for one.
	untagged = session.MaxTag + 1
)

// input is the state of reading one client.
type input struct {
	// The client has used up its rates until these times.
	messagesPaidTo, bytesPaidTo transport.Time
	// unanswered counts the requests that await an answer, by tag.
	unanswered map[uint64]int
	// syncTag, if not zero, is a sync that holds up reading. It waits for answers
	// until syncBy at the latest, and then for the store to reach syncEpoch.
	syncTag, syncEpoch uint64
	syncBy             transport.Time
}

// advanceSync queues the echo if it need wait no longer, and otherwise returns when to try again.
func (c *client) advanceSync(now transport.Time) transport.Time {
	if c.syncBy != 0 {
		if len(c.unanswered) > 0 && now < c.syncBy {
			return c.syncBy
		}
		c.syncBy, c.syncEpoch = 0, c.player.Backlog()
	}
	if !c.player.Released(c.syncEpoch) && c.conn.Err() == nil {
		return transport.Never
	}
	began := udp.Now()
	c.lastMark = max(c.lastMark, c.player.MarkAll())
	c.messagesPaidTo = max(c.messagesPaidTo, now).Add(min(syncPrice*udp.Now().Sub(began), rateBurst))
	c.held.push(&heldEntry{catalog: c.hub.catalog, syncTag: c.syncTag, mark: uint32(c.lastMark)})
	c.syncTag = 0
	return now
}

// read submits a share of what the client has sent. It returns when to go on,
// or Never if a packet or an answer will say.
func (c *client) read(now transport.Time) transport.Time {
	if c.syncTag != 0 {
		if due := c.advanceSync(now); c.syncTag != 0 {
			return due
		}
	}
	config := &c.hub.gateway.config
	var turnEnds transport.Time
	for count := 0; c.conn.Unread() > 0; count++ {
		// Most turns have one message, and need not read the clock.
		if count == 1 {
			turnEnds = udp.Now().Add(turnTime)
		}
		if count == turnMessages || count > 1 && udp.Now() >= turnEnds {
			return now
		}
		if wait := c.player.Wait(); wait > 0 {
			return now.Add(wait)
		}
		if at := max(c.messagesPaidTo, c.bytesPaidTo).Add(-rateBurst); at > now {
			return max(at, now.Add(rateNap))
		}
		// The other half is for what the next message may bring.
		if c.conn.Err() == nil && c.conn.Queued()+c.held.bytes > config.Transport.MaxQueue/2 {
			return transport.Never
		}
		payload, _ := c.conn.Receive()
		c.messagesPaidTo = max(c.messagesPaidTo, now).Add(time.Second / time.Duration(config.MessagesPerSecond))
		c.bytesPaidTo = max(c.bytesPaidTo, now).Add(time.Duration(len(payload)) * time.Second / time.Duration(config.BytesPerSecond))
		if c.take(payload, now); c.player == nil || c.farewell != nil || c.syncTag != 0 {
			return now
		}
	}
	return transport.Never
}

func (c *client) take(payload []byte, now transport.Time) {
	frame, err := session.Parse(payload)
	switch {
	case err != nil:
		c.end(transport.CodeProtocol, err.Error())
	case frame.Kind == session.KindMessage || frame.Kind == session.KindCall:
		c.submit(frame)
		c.noteInput(frame.Input)
	case frame.Kind == session.KindSync:
		c.syncTag, c.syncBy = frame.Tag, now.Add(syncPatience)
	case frame.Kind == session.KindTypes:
		// A client from another node says how far its inputs had got.
		c.noteInput(frame.Input)
	default:
		c.end(transport.CodeProtocol, fmt.Sprintf("a client that has signed in may not send a frame of kind %d", frame.Kind))
	}
}

func (c *client) submit(frame session.Frame) {
	c.hub.follow()
	typ, tag := c.hub.types.ByID(frame.Type), frame.Tag
	if typ != nil && typ.Reply != nil && tag == 0 {
		tag = untagged
	}
	if tag != 0 {
		c.unanswered[tag]++
	}
	var err error
	if typ != nil && typ.FromClient && typ.Reply == nil && tag != 0 {
		err = fmt.Errorf("%s is no request: its schema names no reply", typ.Name)
	} else if err = c.player.SubmitOnce(frame.Key, frame.Type, frame.Body, tag); err == nil {
		return
	}
	c.hub.gateway.inputLog.warn("a client's message was refused", "account", c.account, "room", c.room.Name, "cause", err)
	switch {
	case tag == 0:
		c.notify(frame.Type, err)
	case typ == nil:
		c.Deliver(refusal("", tag, err))
	default:
		c.Deliver(refusal(typ.Name, tag, err))
	}
}

func (c *client) notify(id abi.TypeID, cause error) {
	notice := session.Frame{Kind: session.KindNotice, Type: id, Body: []byte(causeText(cause))}.Append(nil)
	c.hold(&heldEntry{catalog: c.hub.catalog, message: transport.Message{Body: notice}, size: len(notice)})
}

// causeText cuts a cause to what thwonk.Refused can hold.
func causeText(cause error) string {
	text := cause.Error()
	return strings.ToValidUTF8(text[:min(len(text), refusedType.Body.Fields[2].Shape.Length)], "")
}
