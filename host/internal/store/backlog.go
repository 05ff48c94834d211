package store

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// entryBytes is roughly what an entry of a batch costs beyond its data.
	entryBytes = 256
	// reusedBytes is the largest batch whose memory is kept for the next, and
	// reusedRowBytes the largest row in it.
	reusedBytes    = 4 << 20
	reusedRowBytes = 1 << 10
)

// backlog is what has been appended and is not yet durable.
type backlog struct {
	// batches is oldest first. Only the last can be open to changes.
	batches []*batch
	spare   *batch
	epoch   uint64
	bytes   int
	closed  bool

	lastID uint64
	// lastLetter is the highest ID of a letter that a sealed batch has held.
	lastLetter uint64
	// keyClock is the time of the newest key. It never repeats or goes back.
	keyClock int64

	// committed, if anyone waits on it, is closed by the next commit.
	committed chan struct{}
	// failure is why the latest try failed. stalled says that patience has run out.
	failure error
	stalled bool
}

// batch is one SQL transaction. Once sealed it does not change, so that it
// can be repeated when the outcome of a commit is unknown.
type batch struct {
	epoch  uint64
	bytes  int
	sealed bool

	rows    []change
	places  map[object]int // indexes rows
	spaces  map[Space]struct{}
	letters map[uint64]Letter
	// delivered holds the letters to delete.
	delivered map[uint64]struct{}
	keys      map[keyName]timedKey
	// lastID is 0 unless it has risen.
	lastID uint64
	// erased comes after all else.
	erased []string
}

type object struct {
	id    uint64
	room  string
	class abi.TypeID
}

// change is the latest state of an object.
type change struct {
	Row
	deleted bool
}

type keyName struct{ account, name string }

type timedKey struct {
	answer   []byte
	storedNs int64
}

// last returns the newest batch, which from now on covers the current epoch.
func (q *backlog) last(mayBeErasing bool) *batch {
	var b *batch
	if n := len(q.batches); n > 0 {
		b = q.batches[n-1]
	}
	if b == nil || b.sealed || len(b.erased) > 0 && !mayBeErasing {
		if b != nil {
			q.seal(b)
		}
		if b, q.spare = q.spare, nil; b == nil {
			b = &batch{
				places: map[object]int{}, spaces: map[Space]struct{}{},
				letters: map[uint64]Letter{}, delivered: map[uint64]struct{}{}, keys: map[keyName]timedKey{},
			}
		}
		q.batches = append(q.batches, b)
	}
	b.epoch = q.epoch
	return b
}

func (q *backlog) seal(b *batch) {
	b.sealed = true
	for id := range b.letters {
		q.lastLetter = max(q.lastLetter, id)
	}
}

func (q *backlog) add(c *Changes) {
	b := q.last(false)
	before := b.bytes
	for i := range c.Delete {
		b.setRow(&c.Delete[i], true)
	}
	for i := range c.Put {
		b.setRow(&c.Put[i], false)
	}
	for _, space := range c.Left {
		b.touch(space)
	}
	for _, letter := range c.Letters {
		b.forget(letter.ID)
		letter.Data = bytes.Clone(letter.Data)
		b.letters[letter.ID] = letter
		b.bytes += entryBytes + len(letter.Data)
	}
	for _, id := range c.Delivered {
		if b.forget(id); id <= q.lastLetter {
			b.delivered[id] = struct{}{}
			b.bytes += entryBytes
		}
	}
	for _, key := range c.Keys {
		name := keyName{key.Account, key.Name}
		old, known := b.keys[name]
		if b.bytes += len(key.Answer) - len(old.answer); !known {
			b.bytes += entryBytes + len(key.Name)
		}
		q.keyClock = max(q.keyClock+1, time.Now().UnixNano())
		b.keys[name] = timedKey{bytes.Clone(key.Answer), q.keyClock}
		b.touch(Space{Account: key.Account})
	}
	if c.LastID > q.lastID {
		q.lastID, b.lastID = c.LastID, c.LastID
	}
	q.bytes += b.bytes - before
}

func (q *backlog) erase(account string) {
	b := q.last(true)
	// The empty name is not an account: it marks the operator's keys.
	if account != "" {
		b.erased = append(b.erased, account)
		b.spaces[Space{Account: account}] = struct{}{}
		b.bytes += entryBytes
		q.bytes += entryBytes
	}
}

func (b *batch) touch(space Space) {
	known := len(b.spaces)
	b.spaces[space] = struct{}{}
	b.bytes += (len(b.spaces) - known) * len(space.name())
}

func (b *batch) setRow(row *Row, deleted bool) {
	key := object{row.ID, row.Space.Room, row.Layout.ID}
	place, known := b.places[key]
	if !known {
		place = len(b.rows)
		b.places[key] = place
		// Growing in place finds the buffer that an earlier batch left there.
		b.rows = slices.Grow(b.rows, 1)[:place+1]
		b.bytes += entryBytes + cap(b.rows[place].Fields)
	}
	c := &b.rows[place]
	fields := c.Fields[:0]
	b.bytes -= cap(fields)
	if !deleted {
		fields = append(fields, row.Fields...)
	}
	b.bytes += cap(fields)
	relinked := row.Relinked
	if deleted {
		// Should it be put again, all its members are to be replaced.
		relinked = Span{}
	} else if known {
		relinked = relinked.union(c.Relinked)
	}
	c.Row, c.deleted = *row, deleted
	c.Fields, c.Relinked = fields, relinked
	b.touch(row.Space)
}

// forget drops what the batch says about a letter.
func (b *batch) forget(id uint64) {
	if letter, held := b.letters[id]; held {
		delete(b.letters, id)
		b.bytes -= entryBytes + len(letter.Data)
	} else if _, held := b.delivered[id]; held {
		delete(b.delivered, id)
		b.bytes -= entryBytes
	}
}

// pop removes the oldest batch, which is durable.
func (q *backlog) pop() {
	b := q.batches[0]
	q.batches = slices.Delete(q.batches, 0, 1)
	q.bytes -= b.bytes
	if b.bytes > reusedBytes {
		return
	}
	for i := range b.rows {
		if c := &b.rows[i]; cap(c.Fields) > reusedRowBytes {
			c.Fields = nil
		}
	}
	clear(b.places)
	clear(b.spaces)
	clear(b.letters)
	clear(b.delivered)
	clear(b.keys)
	*b = batch{rows: b.rows[:0], places: b.places, spaces: b.spaces, letters: b.letters, delivered: b.delivered, keys: b.keys}
	q.spare = b
}

// epochOf returns an epoch by which every change to a space is stored.
func (q *backlog) epochOf(space Space) uint64 {
	for _, b := range slices.Backward(q.batches) {
		if _, touched := b.spaces[space]; touched {
			return b.epoch
		}
	}
	return 0
}

func (q *backlog) describe() string {
	var rows, letters, keys, erased int
	for _, b := range q.batches {
		rows, letters = rows+len(b.rows), letters+len(b.letters)+len(b.delivered)
		keys, erased = keys+len(b.keys), erased+len(b.erased)
	}
	return fmt.Sprintf("changes to objects (%d), messages and timers (%d), keys (%d) and erased accounts (%d)", rows, letters, keys, erased)
}
