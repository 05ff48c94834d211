package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
)

// In a shared store each room and account that is in use has a row that names
// its owner, and each letter names the node that is to see it handled.

// columnsOf returns spaces as two arrays for unnest.
func columnsOf(spaces []Space) (rooms, accounts []string) {
	for _, space := range spaces {
		rooms, accounts = append(rooms, toText(space.Room)), append(accounts, toText(space.Account))
	}
	return rooms, accounts
}

func signed(ids []uint64) []int64 {
	out := make([]int64, len(ids))
	for i, id := range ids {
		out[i] = int64(id)
	}
	return out
}

const amongSpaces = "(room, account) IN (SELECT * FROM unnest(?::text[], ?::text[]))"

// owners reads the rows of a statement that returns room, account and node.
func (s snapshot) owners(query string, args ...any) (map[Space]int64, error) {
	owners := map[Space]int64{}
	var space Space
	var node int64
	return owners, s.each(query, args, []any{&space.Room, &space.Account, &node}, func() error {
		owners[Space{fromText(space.Room), fromText(space.Account)}] = node
		return nil
	})
}

func (s snapshot) ownersOf(spaces []Space) (map[Space]int64, error) {
	rooms, accounts := columnsOf(spaces)
	return s.owners("SELECT room, account, node FROM thwonk_owners WHERE "+amongSpaces, rooms, accounts)
}

// Owners returns the node of each space that has one.
func (l *Lease) Owners(ctx context.Context, spaces []Space) (owners map[Space]int64, err error) {
	err = l.store.db.read(ctx, func(r snapshot) (err error) {
		owners, err = r.ownersOf(spaces)
		return err
	})
	return owners, err
}

// Holdings returns all spaces that this node owns, and whether any cargo waits for it.
func (l *Lease) Holdings(ctx context.Context) (owned map[Space]int64, cargo bool, err error) {
	err = l.store.db.read(ctx, func(r snapshot) (err error) {
		if owned, err = r.owners("SELECT room, account, node FROM thwonk_owners WHERE node = ?", l.Node); err != nil {
			return err
		}
		return r.tx.QueryRowContext(r.ctx, "SELECT EXISTS (SELECT FROM thwonk_arrivals WHERE node = $1)", l.Node).Scan(&cargo)
	})
	return owned, cargo, err
}

// Seal keeps other nodes from giving this one anything more. Holdings afterwards
// has all that they did give it.
func (l *Lease) Seal(ctx context.Context) error {
	return l.transact(ctx, func(s snapshot) error {
		if err := s.exec("SELECT FROM thwonk_leases WHERE node = ? FOR UPDATE", l.Node); err != nil {
			return err
		}
		return s.exec("INSERT INTO thwonk_fences VALUES (?, ?, 0) ON CONFLICT DO NOTHING", l.Node, sealedMark)
	})
}

// unsealed holds until the commit for the nodes that keepOpen has had. It must be
// in a later statement, to see a Seal which that waited for.
const unsealed = "node NOT IN (SELECT node FROM thwonk_fences WHERE counter = '" + sealedMark + "')"

// keepOpen makes other nodes' Seal, and their heirs, wait for this transaction.
func (l *Lease) keepOpen(s snapshot, nodes ...int64) error {
	if !slices.ContainsFunc(nodes, func(node int64) bool { return node != l.Node }) {
		return nil
	}
	return s.exec("SELECT FROM thwonk_leases WHERE node = ANY (?) FOR KEY SHARE", nodes)
}

// Claim gives each space that has no owner to the node wanted for it, if that
// still takes any, and returns the owners. It also takes the cargo of all that has
// been handed to this node, so no space is seen to be its own without it.
func (l *Lease) Claim(ctx context.Context, spaces []Space, wanted []int64) (owners map[Space]int64, arrivals [][]byte, err error) {
	rooms, accounts := columnsOf(spaces)
	err = l.transact(ctx, func(s snapshot) (err error) {
		if err := l.keepOpen(s, wanted...); err != nil {
			return err
		}
		// In one order, so that two nodes do not wait for each other.
		if err := s.exec(`INSERT INTO thwonk_owners SELECT * FROM unnest(?::text[], ?::text[], ?::bigint[]) AS claim (room, account, node)
			WHERE node IN (SELECT node FROM thwonk_leases WHERE expires <> '-infinity') AND (node = ? OR `+unsealed+`)
			ORDER BY room, account ON CONFLICT DO NOTHING`, rooms, accounts, wanted, l.Node); err != nil {
			return err
		}
		if owners, err = s.ownersOf(spaces); err != nil {
			return err
		}
		if err := l.readHighestID(s); err != nil {
			return err
		}
		var cargo []byte
		arrivals = nil
		return s.each("DELETE FROM thwonk_arrivals WHERE node = ? RETURNING cargo", []any{l.Node}, []any{&cargo}, func() error {
			arrivals = append(arrivals, cargo)
			return nil
		})
	})
	return owners, arrivals, err
}

// HighestID is at least each ID that was given out in the spaces which Claim and
// Inherit have returned. IDs that go on from it keep a sender's letters in order.
func (l *Lease) HighestID() uint64 { return uint64(l.highest.Load()) }

func (l *Lease) readHighestID(s snapshot) error {
	var id int64
	err := s.tx.QueryRowContext(s.ctx, "SELECT "+highestID+" FROM thwonk_store").Scan(&id)
	if err == nil {
		l.highest.Store(id)
	}
	return err
}

// Handover gives up spaces, all of whose changes are stored.
type Handover struct {
	Spaces []Space
	// To is the node that gets them, or 0 for none. Letters and Cargo go along.
	To      int64
	Letters []uint64
	Cargo   []byte
}

// HandOver carries out handovers, and returns the node that each went to. What
// was meant for a node that has gone, or is sealed, comes back to this one.
func (l *Lease) HandOver(ctx context.Context, handovers []Handover) (went []int64, err error) {
	went = make([]int64, len(handovers))
	return went, l.transact(ctx, func(s snapshot) (err error) {
		var freed []Space
		for i, h := range handovers {
			if h.To == 0 {
				freed = append(freed, h.Spaces...)
			} else if went[i], err = l.handOver(s, h); err != nil {
				return err
			}
		}
		rooms, accounts := columnsOf(freed)
		return s.exec("DELETE FROM thwonk_owners WHERE node = ? AND "+amongSpaces, l.Node, rooms, accounts)
	})
}

func (l *Lease) handOver(s snapshot, h Handover) (to int64, err error) {
	if err = l.keepOpen(s, h.To); err == nil {
		err = s.tx.QueryRowContext(s.ctx, "SELECT node FROM thwonk_leases WHERE node = $1 AND expires > now() AND "+unsealed, h.To).Scan(&to)
	}
	if errors.Is(err, sql.ErrNoRows) {
		to, err = l.Node, nil
	}
	if rooms, accounts := columnsOf(h.Spaces); err == nil {
		err = s.exec("UPDATE thwonk_owners SET node = ? WHERE node = ? AND "+amongSpaces, to, l.Node, rooms, accounts)
	}
	if err == nil && len(h.Letters) > 0 {
		err = s.exec("UPDATE thwonk_letters SET node = ? WHERE node = ? AND id = ANY (?)", to, l.Node, signed(h.Letters))
	}
	if err == nil && h.Cargo != nil {
		err = s.exec("INSERT INTO thwonk_arrivals VALUES (?, ?)", to, h.Cargo)
	}
	return to, err
}

// TakeLetters takes over those of the letters that a node still has, and returns
// them. Only the node that has a letter may handle it, so it is handled once.
func (l *Lease) TakeLetters(ctx context.Context, from int64, ids []uint64) (taken map[uint64]bool, err error) {
	l.store.noteLetters(ids...)
	err = l.transact(ctx, func(s snapshot) error {
		var id int64
		taken = map[uint64]bool{}
		return s.each("UPDATE thwonk_letters SET node = ? WHERE node = ? AND id = ANY (?) RETURNING id", []any{l.Node, from, signed(ids)}, []any{&id}, func() error {
			taken[uint64(id)] = true
			return nil
		})
	})
	return taken, err
}

// NoteLetters tells the store of letters that came with a cargo.
func (l *Lease) NoteLetters(ids []uint64) { l.store.noteLetters(ids...) }

// noteLetters makes sure that delivering another node's letters deletes them.
func (s *Store) noteLetters(ids ...uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		s.backlog.lastLetter = max(s.backlog.lastLetter, id)
	}
}

// Estate is what a node left behind.
type Estate struct {
	Spaces map[Space]int64
	// Letters is in ID order.
	Letters []Letter
}

// Inherit ends a lease that has run out, and takes over its spaces and letters.
// It returns nil if the lease was renewed, or another node came first. Node 0
// stands for a server that had the store to itself.
func (l *Lease) Inherit(ctx context.Context, node int64) (estate *Estate, err error) {
	err = l.transact(ctx, func(s snapshot) (err error) {
		if estate = nil; node != 0 {
			err := s.tx.QueryRowContext(s.ctx, "SELECT node FROM thwonk_leases WHERE node = $1 AND expires < now() FOR UPDATE SKIP LOCKED", node).Scan(new(int64))
			if errors.Is(err, sql.ErrNoRows) {
				return nil
			} else if err != nil {
				return err
			}
		}
		// This waits for its last transactions, and no other can follow.
		if err := s.exec(`WITH gone AS (DELETE FROM thwonk_fences WHERE node = ? RETURNING *)
			UPDATE thwonk_store SET last_id = greatest(last_id, (SELECT value FROM gone WHERE counter = ?))`, node, lastIDCounter); err != nil {
			return err
		}
		if err := l.readHighestID(s); err != nil {
			return err
		}
		estate = new(Estate)
		if estate.Spaces, err = s.owners("UPDATE thwonk_owners SET node = ? WHERE node = ? RETURNING room, account, node", l.Node, node); err != nil {
			return err
		}
		if estate.Letters, err = s.letters("UPDATE thwonk_letters SET node = ? WHERE node = ? RETURNING id, account, data", l.Node, node); err != nil {
			return err
		}
		return s.exec("DELETE FROM thwonk_leases WHERE node = ?", node)
	})
	if err != nil {
		return nil, err
	}
	if estate != nil && len(estate.Letters) > 0 {
		l.store.noteLetters(estate.Letters[len(estate.Letters)-1].ID)
	}
	return estate, nil
}

// Number returns one that no node has been given before.
func (l *Lease) Number(ctx context.Context) (number int, err error) {
	err = l.store.db.statement(ctx, &number, "SELECT nextval('thwonk_numbers')")
	return number, err
}
