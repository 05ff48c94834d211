package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// mostKeys is how many of an account's keys Load returns: more requests than
	// a client has in flight.
	mostKeys = 256
	// keysAtOnce is how many of the operator's keys one statement looks up.
	keysAtOnce = 256
)

const allLetters = "SELECT id, account, data FROM thwonk_letters"

// Recover returns the highest LastID and the letters not yet delivered, in ID
// order. A node gets its letters from Lease.Inherit instead.
func (s *Store) Recover() (lastID uint64, letters []Letter, err error) {
	err = s.readAll(context.Background(), func(r snapshot) (err error) {
		var id int64
		if s.lease != nil {
			err = r.tx.QueryRowContext(r.ctx, "SELECT "+highestID+" FROM thwonk_store").Scan(&id)
			lastID = uint64(id)
			return err
		}
		if err := r.tx.QueryRowContext(r.ctx, "SELECT last_id FROM thwonk_store").Scan(&id); err != nil {
			return err
		}
		lastID = uint64(id)
		letters, err = r.letters(allLetters)
		return err
	})
	return lastID, letters, err
}

// readAll reads once all that was appended so far is stored.
func (s *Store) readAll(ctx context.Context, f func(snapshot) error) error {
	if err := s.Wait(ctx); err != nil {
		return err
	}
	return s.db.read(ctx, f)
}

func (r snapshot) letters(query string, args ...any) (letters []Letter, err error) {
	var id int64
	var letter Letter
	err = r.each(query, args, []any{&id, &letter.Account, &letter.Data}, func() error {
		letters = append(letters, Letter{uint64(id), fromText(letter.Account), letter.Data})
		return nil
	})
	slices.SortFunc(letters, func(a, b Letter) int { return cmp.Compare(a.ID, b.ID) })
	return letters, err
}

// keys returns those of an account that the rest of a statement selects.
func (r snapshot) keys(account, rest string, args ...any) (keys []Key, err error) {
	var key Key
	args = append([]any{toText(account)}, args...)
	err = r.each("SELECT name, answer FROM thwonk_keys WHERE account = ? "+rest, args, []any{&key.Name, &key.Answer}, func() error {
		keys = append(keys, Key{account, fromText(key.Name), key.Answer})
		return nil
	})
	return keys, err
}

// Load returns the objects of a space, by class and then in ID order, in their
// widest layouts. For an account it also returns the newest 256 keys, oldest
// first. It waits until every change appended for that space is stored.
func (s *Store) Load(ctx context.Context, space Space) (rows []Row, keys []Key, err error) {
	s.mu.Lock()
	epoch := s.backlog.epochOf(space)
	s.mu.Unlock()
	if err := s.waitFor(ctx, epoch); err != nil {
		return nil, nil, err
	}
	c := s.catalog.Load()
	err = s.db.read(ctx, func(r snapshot) (err error) {
		if rows, err = r.space(c, space); err == nil && space.Account != "" {
			keys, err = r.keys(space.Account, fmt.Sprint("ORDER BY stored_ns DESC LIMIT ", mostKeys))
			slices.Reverse(keys)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return rows, keys, nil
}

// OperatorKeys returns the answers to those of the operator's keys that are
// stored or appended. A key is kept for 30 days.
func (s *Store) OperatorKeys(ctx context.Context, names []string) (map[string][]byte, error) {
	answers := map[string][]byte{}
	var digests []any
	// A key leaves the backlog only once it is stored, so this order misses none.
	s.mu.Lock()
	for _, b := range s.backlog.batches {
		for _, name := range names {
			if key, held := b.keys[keyName{name: name}]; held {
				answers[name] = bytes.Clone(key.answer)
			}
		}
	}
	s.mu.Unlock()
	for _, name := range names {
		if _, held := answers[name]; !held {
			digests = append(digests, digestOf(name))
		}
	}
	if len(digests) == 0 {
		return answers, nil
	}
	err := s.db.read(ctx, func(r snapshot) error {
		for some := range slices.Chunk(digests, keysAtOnce) {
			keys, err := r.keys("", "AND digest IN ("+parameters(len(some))+")", some...)
			if err != nil {
				return err
			}
			for _, key := range keys {
				answers[key.Name] = key.Answer
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

func (r snapshot) space(c *catalog, space Space) (all []Row, err error) {
	name := toText(space.name())
	tables, err := r.occupied(c, space)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		rows, err := r.rows(t, "WHERE "+t.space+" = ?", []any{name}, nil)
		if err != nil {
			return nil, err
		}
		if len(rows) == 0 {
			continue
		}
		slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.ID, b.ID) })
		if err := r.fillLists(t, rows); err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// rows reads objects with every ownsmany left empty. It gives up at an error from each, unless that is nil.
func (r snapshot) rows(t *table, rest string, args []any, each func(*Row) error) (rows []Row, err error) {
	var id int64
	var version any
	var space, owner, set string
	held := make([]any, t.sql.put.width-fixedColumns)
	columns := []any{&id, &space, &version, &owner, &set}
	for i := range held {
		columns = append(columns, &held[i])
	}
	err = r.each(fmt.Sprintf("SELECT %s FROM %s %s", t.sql.columns, quoted(t.name), rest), args, columns, func() (err error) {
		n, isInteger := version.(int64)
		row := Row{Layout: t.layout, ID: uint64(id), Version: uint64(n), Owner: fromText(owner), Set: fromText(set)}
		if row.Space.Room = fromText(space); t.layout.PerAccount {
			row.Space = Space{Account: row.Space.Room}
		}
		if !isInteger {
			return t.damaged(&row, "column _version", errors.New("it is not an integer"))
		}
		row.Fields = abi.Append16(make([]byte, 0, len(t.body.Default())), abi.Array16, uint16(len(t.fields)))
		values := held
		for i := range t.fields {
			f := &t.fields[i]
			if !f.hasColumn() {
				row.Fields = append(row.Fields, f.shape.Default()...)
				continue
			}
			if row.Fields, err = f.decode(row.Fields, values[0]); err != nil {
				return t.damaged(&row, "column "+f.name, err)
			}
			values = values[1:]
		}
		if rows = append(rows, row); each != nil {
			return each(&row)
		}
		return nil
	})
	return rows, err
}

func (t *table) damaged(row *Row, where string, err error) error {
	return fmt.Errorf("table %s, %s, _id %d, %s %q: %w; correct it with SQL", t.name, where, int64(row.ID), t.space, row.Space.name(), err)
}

// fillLists rebuilds each ownsmany of rows, which are all of one space: the
// whole of it, or a single object.
func (r snapshot) fillLists(t *table, rows []Row) error {
	for i := range t.fields {
		f := &t.fields[i]
		if f.hasColumn() {
			continue
		}
		owner, member, from := "_id", "_member", quoted(t.name)+" JOIN "+quoted(f.name)+" USING ("+joined(t.key)+")"
		if f.kept == keptInverse {
			owner, member, from = quoted(f.related.fields[f.shape.Inverse].name), "_id", quoted(f.related.name)
		}
		query := fmt.Sprintf("SELECT %s, %s FROM %s WHERE %s = ? AND %[1]s ", owner, member, from, t.space)
		args := []any{toText(rows[0].Space.name())}
		if len(rows) == 1 {
			query, args = query+"= ?", append(args, int64(rows[0].ID))
		} else {
			query += "IS NOT NULL"
		}
		var ownerID, memberID int64
		lists := map[uint64][]uint64{}
		err := r.each(query, args, []any{&ownerID, &memberID}, func() error {
			lists[uint64(ownerID)] = append(lists[uint64(ownerID)], uint64(memberID))
			return nil
		})
		if err != nil {
			return fmt.Errorf("reading the members of %s.%s from %s: %w", t.layout.Name, t.body.Fields[i].Name, from, err)
		}
		for j := range rows {
			if err := t.setList(&rows[j], i, lists[rows[j].ID]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) setList(row *Row, place int, members []uint64) error {
	if f := t.body.Fields[place]; len(members) > f.Shape.Length {
		return t.damaged(row, "the members of "+f.Name, fmt.Errorf("there are %d and the limit is %d", len(members), f.Shape.Length))
	}
	slices.Sort(members)
	list := abi.Append32(nil, abi.Array32, uint32(len(members)))
	for _, id := range members {
		list = abi.Append64(list, abi.Uint64, id)
	}
	start, end := t.body.FieldAt(row.Fields, place)
	row.Fields = slices.Replace(row.Fields, start, end, list...)
	return nil
}
