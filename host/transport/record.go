package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// A WebSocket message is a run of records, which docs/websocket.md specifies:
//
//	+------+---------------+------+
//	| kind | length varint | body |
//	+------+---------------+------+
const (
	recordFrame byte = iota
	recordOpen
	recordHello
	recordAck
	recordPing
	recordPong
	recordClose
)

const (
	socketVersion = 1
	secretSize    = 32
	// maxControls bounds a message's records that are not frames, and so are outside the window.
	maxControls = 8
	// maxRecordNumber is the largest that JavaScript holds exactly.
	maxRecordNumber = 1<<53 - 1
	// recordDelayUnit is the unit of an ack's delay.
	recordDelayUnit = 100 * time.Microsecond
)

var (
	errRecordCut  = errors.New("a record is cut short")
	errNoRecords  = errors.New("an empty message")
	errControls   = fmt.Errorf("a message has more than %d records that are not frames", maxControls)
	errFrameSize  = fmt.Errorf("a frame has more than %d bytes", MaxPayload)
	errReasonSize = fmt.Errorf("the text of a close has more than %d bytes", maxReasonText)
)

// record is one that a client may send.
type record struct {
	kind byte
	// data is a frame, an open's secret or a close's text.
	data []byte
	// number is a count, a ping's value or a code. extra is an ack's delay or an open's version.
	number, extra uint64
}

// parse reads the first of one or more records, and returns the others.
func (c *record) parse(records []byte) (rest []byte, err error) {
	r := reader{rest: records[1:]}
	body := reader{rest: r.bytes(r.upTo(len(records)))}
	*c = record{kind: records[0]}
	switch c.kind {
	case recordFrame:
		if c.data = body.rest; len(c.data) > MaxPayload {
			return nil, errFrameSize
		}
	case recordOpen:
		if c.extra = body.fixed(1); c.extra == socketVersion && len(body.rest) > 0 {
			c.data, c.number = body.bytes(secretSize), body.varint()
		}
	case recordAck:
		c.number, c.extra = body.varint(), body.varint()
	case recordPing, recordPong:
		c.number = body.varint()
	case recordClose:
		if c.number, c.data = body.fixed(1), body.rest; len(c.data) > maxReasonText {
			return nil, errReasonSize
		}
	}
	switch {
	case r.failed || body.failed:
		return nil, errRecordCut
	case c.number > maxRecordNumber:
		return nil, fmt.Errorf("a record has the number %d, and the limit is 2^53 - 1", c.number)
	}
	return r.rest, nil
}

// checkRecords tells what is wrong with a client's message, if anything.
func checkRecords(message []byte) (err error) {
	if len(message) == 0 {
		return errNoRecords
	}
	var r record
	for controls := 0; len(message) > 0; {
		if message, err = r.parse(message); err != nil {
			return err
		}
		if r.kind != recordFrame {
			controls++
		}
		if controls > maxControls {
			return errControls
		}
	}
	return nil
}

func appendRecord(b []byte, kind byte, body []byte) []byte { return appendSized(append(b, kind), body) }

// appendNumbers appends a record of head and then varints, in less than 128 bytes.
func appendNumbers(b []byte, kind byte, head []byte, numbers ...uint64) []byte {
	b = append(b, kind, 0)
	start := len(b)
	b = append(b, head...)
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	b[start-1] = byte(len(b) - start)
	return b
}

func appendHelloRecord(b []byte, binding, secret [32]byte, received uint64, timeout, grace time.Duration) []byte {
	return appendNumbers(b, recordHello, append(binding[:], secret[:]...), received, uint64(timeout.Milliseconds()), uint64(grace.Milliseconds()))
}

func appendCloseRecord(b []byte, reason Reason) []byte {
	return appendRecord(b, recordClose, append([]byte{byte(reason.Code)}, reason.Text...))
}
