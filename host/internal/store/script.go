package store

import (
	"crypto/sha256"
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// reusedArgs is the longest script whose memory is kept for the next.
	reusedArgs = 1 << 17
	// reusedTables bounds what is kept for the tables of earlier catalogs.
	reusedTables = 256
)

// script turns a batch into statements. Running them twice does no harm.
type script struct {
	own *storeSQL
	// node is the fencing number of a shared store, or 0.
	node       int64
	statements []statement
	// args holds the arguments of all statements, one after another.
	args []any
	// byTable indexes the rows of the batch.
	byTable map[*table][]int
	// afterwards runs once every table has its new rows.
	afterwards []func()
}

func (s *script) reset() {
	clear(s.statements)
	clear(s.args)
	s.statements, s.args, s.afterwards = s.statements[:0], s.args[:0], nil
	if cap(s.args) > reusedArgs || len(s.byTable) > reusedTables {
		*s = script{own: s.own, node: s.node}
	}
	for t, places := range s.byTable {
		s.byTable[t] = places[:0]
	}
}

func (s *script) add(sql string, args ...any) {
	start := len(s.args)
	s.args = append(s.args, args...)
	s.statements = append(s.statements, statement{sql: sql, args: s.args[start:]})
}

// insert adds statements for the rows whose values were appended from start on.
func (s *script) insert(in *insertion, start int) {
	for i, rows := range chunks {
		for n := rows * in.width; start+n <= len(s.args); start += n {
			s.statements = append(s.statements, statement{in.sql[i], s.args[start : start+n], in.shortcuts[i]})
		}
	}
}

func (s *script) prune(expiryNs int64, most int) { s.add(s.own.prune, expiryNs, int64(most)) }

func digestOf(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}

func (s *script) store(c *catalog, b *batch, expiryNs int64) error {
	if s.node != 0 {
		s.add(passFence, s.node, lastIDCounter, int64(b.lastID))
	} else if b.lastID != 0 {
		s.add(s.own.setID, int64(b.lastID))
	}
	if err := s.objects(c, b); err != nil {
		return err
	}
	start := len(s.args)
	for _, letter := range b.letters {
		s.args = append(s.args, int64(letter.ID), toText(letter.Account), blob(letter.Data), s.node)
	}
	s.insert(s.own.putLetters, start)
	for id := range b.delivered {
		s.add(s.own.deliver, int64(id))
	}
	start = len(s.args)
	for name, key := range b.keys {
		s.args = append(s.args, toText(name.account), digestOf(name.name), toText(name.name), blob(key.answer), key.storedNs)
	}
	if s.insert(s.own.putKeys, start); len(b.keys) > 0 {
		s.prune(expiryNs, mostPruned+len(b.keys))
	}
	for _, account := range b.erased {
		for _, t := range c.tables {
			s.addAll(t.sql.erase, toText(account))
		}
		s.addAll(s.own.erase, toText(account))
	}
	return nil
}

func (s *script) addAll(statements []string, args ...any) {
	for _, sql := range statements {
		s.add(sql, args...)
	}
}

func (t *table) keyOf(row *Row) []any {
	if t.layout.PerAccount {
		return []any{int64(row.ID)}
	}
	return []any{toText(row.Space.Room), int64(row.ID)}
}

func (s *script) objects(c *catalog, b *batch) error {
	if s.byTable == nil {
		s.byTable = map[*table][]int{}
	}
	for i := range b.rows {
		row := &b.rows[i]
		switch t := c.byID[row.Layout.ID]; {
		case t == nil:
			return fmt.Errorf("%s has no table, since the store has not been migrated to it", row.Layout.Name)
		case row.deleted:
			s.addAll(t.sql.remove, t.keyOf(&row.Row)...)
		default:
			s.byTable[t] = append(s.byTable[t], i)
		}
	}
	for _, t := range c.tables {
		start := len(s.args)
		for _, place := range s.byTable[t] {
			if err := s.values(t, b, &b.rows[place].Row); err != nil {
				return err
			}
		}
		s.insert(t.sql.put, start)
	}
	for _, relate := range s.afterwards {
		relate()
	}
	return nil
}

// values appends the values of a row's columns.
func (s *script) values(t *table, b *batch, row *Row) error {
	fields := row.Fields
	if from := row.Layout.Body; row.Layout != t.layout && !registry.Same(from, t.body) {
		if !fitsIn(from, t.body) {
			return fmt.Errorf("%s has fields that its table lacks, since the store has not been migrated to it", row.Layout.Name)
		}
		fields = registry.Adapt(nil, from, t.body, fields)
	}
	s.args = append(s.args, int64(row.ID), toText(row.Space.name()), int64(row.Version), textArg(row.Owner), textArg(row.Set))
	if len(t.sql.unlist) > 0 && !row.Relinked.empty() {
		low, high := row.Relinked.bounds()
		s.afterwards = append(s.afterwards, func() { s.addAll(t.sql.unlist, append(t.keyOf(row), low, high)...) })
	}
	rest := fields[abi.StructHeadSize:]
	for i := range t.fields {
		f := &t.fields[i]
		size := f.shape.Size
		if size == 0 {
			size = abi.Size(rest)
		}
		value := rest[:size]
		if rest = rest[size:]; f.hasColumn() {
			s.args = append(s.args, f.encode(value))
		}
		switch f.kept {
		case keptForeignKey:
			// A ref that dangled would make PostgreSQL refuse the batch for ever.
			target := object{abi.Load64(value), row.Space.Room, f.related.layout.ID}
			if place, held := b.places[target]; target.id != 0 && (!held || b.rows[place].deleted) {
				s.afterwards = append(s.afterwards, func() { s.add(t.sql.mend[i], t.keyOf(row)...) })
			}
		case keptJunction:
			s.afterwards = append(s.afterwards, func() { s.members(t.sql.list[i], t.keyOf(row), row.Relinked.within(value)) })
		}
	}
	return nil
}

// textArg spares the allocation for a name that is empty, as most are.
func textArg(name string) any {
	if name == "" {
		return ""
	}
	return toText(name)
}

func (s *script) members(in *insertion, key []any, refs []byte) {
	start := len(s.args)
	for ; len(refs) > 0; refs = refs[refBytes:] {
		s.args = append(append(s.args, key...), int64(abi.Load64(refs)))
	}
	s.insert(in, start)
}

// fitsIn reports whether wide has every field that narrow has, at any depth.
func fitsIn(narrow, wide *registry.Shape) bool {
	if narrow.Kind != wide.Kind || len(narrow.Fields) > len(wide.Fields) {
		return false
	}
	for i, f := range narrow.Fields {
		if !fitsIn(f.Shape, wide.Fields[i].Shape) {
			return false
		}
	}
	return narrow.Elem == nil || fitsIn(narrow.Elem, wide.Elem)
}
