package transport

import (
	"encoding/binary"
	"errors"
	"time"
)

// The first byte of a frame, and what follows it.
const (
	framePadding = iota
	framePing
	frameAck       // largest u32, delay, held, count u8, length, count x (gap, length)
	frameClose     // code u8, length, text
	frameClock     // nanoseconds u64
	frameChallenge // u64
	frameResponse  // u64
	frameUntracked // length, payload

	// These three carry a stream in their low five bits. Then come the message
	// ID as a u24 and, on streamLatest, the key.
	frameWhole    = 0x80 // length, payload
	frameFragment = 0xA0 // total length, index, bytes
	frameSkip     = 0xC0

	streamMask = 0x1F
)

// Streams below Lanes are the lanes.
const (
	streamUnordered = Lanes + iota
	streamLatest    // takes its IDs from streamUnordered
	idSpaces        = streamLatest
)

const (
	// idBits is how much of a message ID is sent. The receive window and the
	// replay window together keep an ID well within 2^23 of the expected one.
	idBits        = 24
	challengeSize = 8
	fragmentSize  = MaxUnfragmented
	maxFragments  = (MaxPayload + fragmentSize - 1) / fragmentSize
	// maxMessageHeader is a fragment's: kind, ID, key, total length and index.
	maxMessageHeader = 1 + idBits/8 + binary.MaxVarintLen64 + 3 + 2
	// maxAckRanges keeps an acknowledgement to about a tenth of a packet.
	maxAckRanges = 32
	ackDelayUnit = 100 * time.Microsecond
	// maxAckField bounds the numbers in an ack, so that sums of them cannot overflow.
	maxAckField = 1<<31 - 1
)

var errMalformed = errors.New("malformed frame")

// frame is any frame, parsed. Its data aliases the packet.
type frame struct {
	kind   byte
	stream uint8
	id     uint32
	key    uint64
	total  int // of the message that a fragment is part of
	index  int
	value  uint64 // a clock, a challenge or a close code
	data   []byte
	ack    ack
}

// ack lists received packets as runs, counting down from the largest.
type ack struct {
	largest uint32
	delay   time.Duration
	held    int // how much of the receive window is taken
	count   int
	runs    [maxAckRanges]ackRun
}

// ackRun is length received packets below gap missing ones. The first gap is zero.
type ackRun struct{ gap, length uint32 }

// reader takes fields from the front of a packet. After a short read it is
// empty and failed, and returns zeros.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) bytes(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.fail()
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) fixed(size int) (value uint64) {
	for _, b := range r.bytes(size) {
		value = value<<8 | uint64(b)
	}
	return value
}

func (r *reader) varint() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

func (r *reader) upTo(limit int) int {
	value := r.varint()
	if value > uint64(limit) {
		r.fail()
		return 0
	}
	return int(value)
}

// parse reads the first of frames into f and returns the others.
func (f *frame) parse(frames []byte) ([]byte, error) {
	r := reader{rest: frames}
	f.kind = byte(r.fixed(1))
	switch f.kind {
	case framePadding, framePing:
	case frameAck:
		f.ack.parse(&r)
	case frameClose:
		f.value = r.fixed(1)
		f.data = r.bytes(r.upTo(maxReasonText))
	case frameClock, frameChallenge, frameResponse:
		f.value = r.fixed(8)
	case frameUntracked:
		f.data = r.bytes(r.upTo(MaxUnfragmented))
	default:
		f.parseMessage(&r)
	}
	if r.failed {
		return nil, errMalformed
	}
	return r.rest, nil
}

func (f *frame) parseMessage(r *reader) {
	f.kind, f.stream = f.kind&^streamMask, f.kind&streamMask
	f.id = uint32(r.fixed(idBits / 8))
	if f.stream > streamLatest {
		r.fail()
	} else if f.stream == streamLatest {
		f.key = r.varint()
	}
	switch f.kind {
	case frameWhole:
		f.data = r.bytes(r.upTo(MaxUnfragmented))
	case frameFragment:
		f.total = r.upTo(MaxPayload)
		if f.total <= MaxUnfragmented {
			r.fail()
			return
		}
		f.index = r.upTo(fragmentCount(f.total) - 1)
		f.data = r.bytes(min(fragmentSize, f.total-f.index*fragmentSize))
	case frameSkip:
	default:
		r.fail()
	}
}

func (a *ack) parse(r *reader) {
	a.largest = uint32(r.fixed(numberSize))
	a.delay = time.Duration(r.upTo(maxAckField)) * ackDelayUnit
	a.held = r.upTo(maxAckField)
	a.count = 1 + r.upTo(maxAckRanges-1)
	for i := range a.count {
		a.runs[i].gap = 0
		if i > 0 {
			a.runs[i].gap = uint32(r.upTo(maxAckField))
		}
		a.runs[i].length = uint32(r.upTo(maxAckField))
	}
}

func (a *ack) append(p []byte) []byte {
	p = binary.BigEndian.AppendUint32(append(p, frameAck), a.largest)
	p = appendInt(p, int(min(a.delay/ackDelayUnit, maxAckField)))
	p = appendInt(appendInt(p, a.held), a.count-1)
	for i, run := range a.runs[:a.count] {
		if i > 0 {
			p = appendInt(p, int(run.gap))
		}
		p = appendInt(p, int(run.length))
	}
	return p
}

func fragmentCount(total int) int { return (total + fragmentSize - 1) / fragmentSize }

func appendInt(p []byte, value int) []byte { return binary.AppendUvarint(p, uint64(value)) }

func appendSized(p, data []byte) []byte { return append(appendInt(p, len(data)), data...) }

func appendValue(p []byte, kind byte, value uint64) []byte {
	return binary.BigEndian.AppendUint64(append(p, kind), value)
}

func appendClose(p []byte, reason Reason) []byte {
	return appendSized(append(p, frameClose, byte(reason.Code)), []byte(reason.Text))
}

func appendMessageHeader(p []byte, kind, stream byte, id int64, key uint64) []byte {
	p = append(p, kind|stream, byte(id>>16), byte(id>>8), byte(id))
	if stream == streamLatest {
		p = binary.AppendUvarint(p, key)
	}
	return p
}

// fragmentSet has a bit for each fragment of a message.
type fragmentSet [(maxFragments + 63) / 64]uint64

func (s *fragmentSet) has(index int) bool { return s[index/64]&(1<<(index%64)) != 0 }
func (s *fragmentSet) add(index int)      { s[index/64] |= 1 << (index % 64) }
