package transport

import "errors"

const (
	// receiveWindow bounds the reliable messages that a connection holds unread
	// or incomplete. It fits the largest, with room for small ones to pass it.
	receiveWindow = 1344 << 10
	// windowUpdateStep is how much of the window must come free to be worth a packet.
	windowUpdateStep = 16 << 10
	// maxUntracked bounds the untracked messages that wait at either end.
	maxUntracked = 256 << 10
)

var (
	errWindow  = errors.New("more data than the receive window allows")
	errChanged = errors.New("a message changed size between fragments")
)

// inbox turns frames into messages: whole, once, and in order where promised.
type inbox struct {
	ready      ring[received]
	window     int // receiveWindow, or less before admission
	held       int // the cost of the reliable messages in ready and of all in early
	assembling int // the part of held that is for messages still in pieces
	untracked  int // the cost of the other messages in ready
	advertised int // the last value of taken that was sent

	// early has the IDs at or past next that something has arrived for.
	early map[slotKey]slot
	// newest has the highest ID of each Latest key, while an older ID may yet arrive.
	newest map[uint64]int64
	next   [idSpaces]int64 // the lowest ID that is not complete
}

type received struct {
	payload   *buffer
	untracked bool
}

type slotKey int64

func keyOf(space uint8, id int64) slotKey { return slotKey(id*idSpaces + int64(space)) }

// slot is a message in pieces, or one that waits its turn. With neither, it
// marks an ID that was skipped or already delivered.
type slot struct {
	pieces  *assembly
	payload *buffer
	key     uint64
}

// assembly keeps fragments apart until the last, so that a claim of a large
// total allocates nothing.
type assembly struct {
	total     int
	have      fragmentSet
	fragments []fragment
}

type fragment struct {
	index int
	bytes *buffer
}

func messageCost(size int) int { return size + MessageOverhead }

// taken is how much of a full window the peer may not use. It leaves out
// messages in pieces, which the peer counts as unacknowledged.
func (in *inbox) taken() int { return receiveWindow - in.window + in.held - in.assembling }

func (in *inbox) owesUpdate() bool { return in.advertised-in.taken() >= windowUpdateStep }

func (in *inbox) acceptUntracked(payload []byte, e *endpoint) {
	cost := messageCost(len(payload))
	if in.untracked+cost > min(in.window, maxUntracked) {
		e.drop(DropUnreliable)
		return
	}
	in.untracked += cost
	in.ready.push(received{payload: newBuffer(nil, payload), untracked: true})
}

// accept takes a whole message, a fragment or a skip.
func (in *inbox) accept(f *frame, e *endpoint) error {
	if in.held > in.window {
		return errWindow // the connection is closing, and must not grow meanwhile
	}
	space := min(f.stream, streamUnordered)
	id := expand(f.id, idBits, in.next[space])
	s, known := in.early[keyOf(space, id)]
	if id < in.next[space] || known && s.pieces == nil {
		e.drop(DropDuplicate)
		return nil
	}
	switch f.kind {
	case frameWhole:
		if known {
			return errChanged
		}
		in.held += messageCost(len(f.data))
		in.complete(f, space, id, newBuffer(nil, f.data), e)
	case frameSkip:
		if known {
			in.held -= messageCost(s.pieces.total)
			in.assembling -= messageCost(s.pieces.total)
			delete(in.early, keyOf(space, id))
		}
		in.complete(f, space, id, nil, e)
	case frameFragment:
		if !known {
			s.pieces = &assembly{total: f.total}
			in.held += messageCost(f.total)
			in.assembling += messageCost(f.total)
			in.keep(space, id, s)
		} else if s.pieces.total != f.total {
			return errChanged
		}
		if payload := s.pieces.add(f); payload != nil {
			in.assembling -= messageCost(f.total)
			delete(in.early, keyOf(space, id))
			in.complete(f, space, id, payload, e)
		}
	}
	if in.held > in.window {
		return errWindow
	}
	return nil
}

// add returns the message once its last fragment has come.
func (a *assembly) add(f *frame) *buffer {
	if a.have.has(f.index) {
		return nil
	}
	a.have.add(f.index)
	a.fragments = append(a.fragments, fragment{f.index, newBuffer(nil, f.data)})
	if len(a.fragments) < fragmentCount(a.total) {
		return nil
	}
	whole := &buffer{data: make([]byte, a.total)}
	for _, piece := range a.fragments {
		copy(whole.data[piece.index*fragmentSize:], piece.bytes.data)
		piece.bytes.release()
	}
	return whole
}

func (in *inbox) keep(space uint8, id int64, s slot) {
	if in.early == nil {
		in.early = map[slotKey]slot{}
	}
	in.early[keyOf(space, id)] = s
}

// complete settles an ID. A nil payload means that the sender skipped it.
func (in *inbox) complete(f *frame, space uint8, id int64, payload *buffer, e *endpoint) {
	if payload != nil && f.stream == streamLatest && in.isStale(f.key, id) {
		e.drop(DropStale)
		in.held -= messageCost(len(payload.data))
		payload.release()
		payload = nil
	}
	inTurn := id == in.next[space]
	if payload != nil && (inTurn || space == streamUnordered) {
		in.ready.push(received{payload: payload})
		payload = nil
	}
	if inTurn {
		in.advance(space)
		return
	}
	if payload == nil {
		in.held += MessageOverhead
	}
	in.keep(space, id, slot{payload: payload, key: f.key})
}

// isStale tells whether a newer message has the key, and otherwise notes this one.
func (in *inbox) isStale(key uint64, id int64) bool {
	if newest, ok := in.newest[key]; ok && newest > id {
		return true
	}
	if id > in.next[streamUnordered] {
		if in.newest == nil {
			in.newest = map[uint64]int64{}
		}
		in.newest[key] = id
	}
	return false
}

// advance passes the ID that has just completed and those that waited for it.
func (in *inbox) advance(space uint8) {
	for {
		in.next[space]++
		id := in.next[space]
		s, known := in.early[keyOf(space, id)]
		if !known || s.pieces != nil {
			return
		}
		delete(in.early, keyOf(space, id))
		if s.payload != nil {
			in.ready.push(received{payload: s.payload})
			continue
		}
		in.held -= MessageOverhead
		if space == streamUnordered && in.newest[s.key] == id {
			delete(in.newest, s.key)
		}
	}
}

func (in *inbox) take() *buffer {
	r := in.ready.pop()
	if r.untracked {
		in.untracked -= messageCost(len(r.payload.data))
	} else {
		in.held -= messageCost(len(r.payload.data))
	}
	return r.payload
}

func (in *inbox) trim() {
	in.ready.trim()
	if len(in.early) == 0 {
		in.early, in.newest = nil, nil
	}
}
