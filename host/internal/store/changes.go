package store

import "github.com/thwonk-host/thwonk/host/registry"

// Space is what an object belongs to. Exactly one name is set, of at most 512 bytes.
type Space struct{ Room, Account string }

func (s Space) name() string {
	if s.Account != "" {
		return s.Account
	}
	return s.Room
}

// Row is an object. One of an account is known by its class and ID, and one of
// a room by its room as well.
type Row struct {
	// Layout is any version of the class that Migrate has seen.
	Layout      *registry.Type
	Space       Space
	ID, Version uint64
	Owner, Set  string
	// Fields is the canonical struct in Layout. An ownsmany whose inverse is a
	// ref is not stored but rebuilt from the refs of its space. Such a ref is
	// stored as 0 if its object is not stored, so append the two together.
	Fields []byte
	// Relinked has every member that the object's lists have gained or lost since
	// it was last put. The rest of a junction table is left as it is.
	Relinked Span
}

// Letter is a message in transit or a timer.
type Letter struct {
	ID uint64
	// Account is whom it concerns, for Export and Erase.
	Account string
	Data    []byte
}

// Key is an idempotency key and its answer.
type Key struct {
	// Account is empty for the operator.
	Account string
	Name    string
	Answer  []byte
}

// Changes is what is stored together or not at all. Delete counts as coming
// before Put, and Letters before Delivered.
type Changes struct {
	// Delete needs no Fields.
	Put, Delete []Row
	// Left lists the accounts that an object in Put has moved away from, so that
	// their Load waits for the move. A Delete from the old account does as well.
	Left []Space
	// Letters are put or replaced.
	Letters   []Letter
	Delivered []uint64
	Keys      []Key
	// LastID is the high-water mark of object and letter IDs. A lower one is ignored.
	LastID uint64
}

// Append queues changes, and returns the epoch that Stored reaches once they
// are durable. It copies what it keeps and never waits for the database.
func (s *Store) Append(c *Changes) (epoch uint64) {
	return s.enqueue(func(q *backlog) { q.add(c) })
}

// Erase removes an account's objects, keys and letters, in order with Appends.
func (s *Store) Erase(account string) (epoch uint64) {
	return s.enqueue(func(q *backlog) { q.erase(account) })
}

func (s *Store) enqueue(change func(*backlog)) uint64 {
	s.mu.Lock()
	q := &s.backlog
	q.epoch++
	epoch, idle := q.epoch, len(q.batches) == 0
	if !q.closed {
		change(q)
	}
	changed := s.review()
	s.mu.Unlock()
	if idle {
		select {
		case s.work <- struct{}{}:
		default:
		}
	}
	if changed {
		s.wake()
	}
	return epoch
}
