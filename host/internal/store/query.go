package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// The bounds on a Query.
const (
	// MaxQueryRows is the highest Limit, and what a Limit of 0 means.
	MaxQueryRows = 1000
	// MaxQueryBytes bounds the Fields of all rows together. One row always fits.
	MaxQueryBytes = 4 << 20
	// queryTime frees a connection from a query that no index serves well.
	queryTime = 5 * time.Second
	// mostQueries leaves the other readers to Load.
	mostQueries = mostReaders / 2
)

// Query selects objects of a class from all rooms or accounts.
type Query struct {
	Class abi.TypeID
	// Field is the key or an indexed field, by which rows are ordered, or -1 for
	// the ID. Ties go by ID, then by room. IDs and refs compare as int64.
	Field int
	// Low and High are canonical values of Field, and inclusive. Nil is open.
	Low, High []byte
	// Descending reverses the whole order, ties included.
	Descending    bool
	Offset, Limit int
	// Count asks for the number of all matches in place of rows.
	Count bool
	// Match holds canonical values that other fields must equal. They are of the
	// types that can be indexed, or binary.
	Match map[int][]byte
}

// Query runs q once all that was appended so far is stored. Unless q asks for
// a count, count is the number of rows.
func (s *Store) Query(ctx context.Context, q Query) (rows []Row, count int, err error) {
	c := s.catalog.Load()
	t := c.byID[q.Class]
	if t == nil {
		return nil, 0, fmt.Errorf(`the class with the ID %#x is not stored; give it persist="true"`, uint32(q.Class))
	}
	sel := selection{dialect: c.dialect, table: t}
	if err := sel.build(q); err != nil {
		return nil, 0, fmt.Errorf("a query of %s: %w", t.layout.Name, err)
	}
	if err := s.Wait(ctx); err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTime)
	defer cancel()
	select {
	case s.queries <- struct{}{}:
		defer func() { <-s.queries }()
	case <-ctx.Done():
		return nil, 0, fmt.Errorf("a query of %s waited too long for others: %w", t.layout.Name, ctx.Err())
	}
	err = s.db.read(ctx, func(r snapshot) (err error) {
		if q.Count {
			return r.tx.QueryRowContext(r.ctx, r.bind("SELECT count(*) FROM "+quoted(t.name)+sel.where()), sel.args...).Scan(&count)
		}
		rows, err = sel.rows(r, q)
		count = len(rows)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return rows, count, nil
}

// selection is a Query in SQL.
type selection struct {
	*dialect
	table             *table
	conditions, order []string
	args              []any
}

func (s *selection) where() string {
	if len(s.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(s.conditions, " AND ")
}

func (s *selection) build(q Query) error {
	t := s.table
	switch {
	case q.Offset < 0 || q.Limit < 0 || q.Limit > MaxQueryRows:
		return fmt.Errorf("the offset is %d and the limit %d; neither may be negative, nor the limit above %d", q.Offset, q.Limit, MaxQueryRows)
	case q.Field < -1 || q.Field >= len(t.fields):
		return fmt.Errorf("it has no field number %d", q.Field)
	case q.Field >= 0 && !t.fields[q.Field].indexed:
		return fmt.Errorf(`%s is neither the key nor indexed; give it index="true"`, t.body.Fields[q.Field].Name)
	}
	if q.Field >= 0 {
		f := &t.fields[q.Field]
		s.order = slices.Compact([]string{s.indexed(f, f.expression()), f.expression()})
	}
	s.order = append(s.order, t.order()...)
	if err := errors.Join(s.compare(q.Field, ">=", q.Low), s.compare(q.Field, "<=", q.High)); err != nil {
		return err
	}
	for _, place := range slices.Sorted(maps.Keys(q.Match)) {
		if place < 0 || place >= len(t.fields) {
			return fmt.Errorf("it has no field number %d", place)
		}
		if f := &t.fields[place]; f.family == asJSON {
			return fmt.Errorf("%s has the type %s, which cannot be matched", t.body.Fields[place].Name, f.shape.Kind)
		}
		if err := s.compare(place, "=", blob(q.Match[place])); err != nil {
			return err
		}
	}
	return nil
}

// expression is a column as a query sees it: a ref of 0 is stored as NULL,
// which the databases sort differently.
func (f *field) expression() string {
	if f.family == asRef {
		return "coalesce(" + quoted(f.name) + ", 0)"
	}
	return quoted(f.name)
}

// compare adds a condition. The value need not be within the field's bounds.
func (s *selection) compare(place int, operator string, value []byte) error {
	if value == nil {
		return nil
	}
	f, name, example := &field{name: "_id", codec: codec{family: asInteger}}, "the ID", abi.Append64(nil, abi.Uint64, 0)
	if place >= 0 {
		f, name = &s.table.fields[place], s.table.body.Fields[place].Name
		example = f.shape.Default()
	}
	kind, n, _ := abi.Head(value)
	switch {
	case len(value) == 0 || abi.Size(value) != len(value),
		value[0] != example[0] && (f.family != asBoolean || kind != abi.KindBool),
		f.family == asFloat && math.IsNaN(math.Float64frombits(n)):
		return fmt.Errorf("the value for %s is not of its type", name)
	}
	arg := f.encode(value)
	if arg == nil {
		arg = int64(0)
	}
	if cut := s.indexed(f, f.expression()); cut != f.expression() {
		s.conditions, s.args = append(s.conditions, cut+" "+operator+" "+s.indexed(f, "CAST(? AS text)")), append(s.args, arg)
	}
	s.conditions, s.args = append(s.conditions, f.expression()+" "+operator+" ?"), append(s.args, arg)
	return nil
}

func (s *selection) rows(r snapshot, q Query) ([]Row, error) {
	direction := ""
	if q.Descending {
		direction = " DESC"
	}
	rest := s.where() + " ORDER BY " + strings.Join(s.order, direction+", ") + direction + " LIMIT ? OFFSET ?"
	args := append(s.args, int64(cmp.Or(q.Limit, MaxQueryRows)), int64(q.Offset))
	size := 0
	grow := func(by int) error {
		if size += by; size > MaxQueryBytes && q.Limit != 1 {
			return fmt.Errorf("the answer to a query of %s is over %d bytes; ask for fewer objects", s.table.layout.Name, MaxQueryBytes)
		}
		return nil
	}
	rows, err := r.rows(s.table, rest, args, func(row *Row) error { return grow(len(row.Fields)) })
	for i := 0; i < len(rows) && err == nil; i++ {
		before := len(rows[i].Fields)
		if err = r.fillLists(s.table, rows[i:i+1]); err == nil {
			err = grow(len(rows[i].Fields) - before)
		}
	}
	return rows, err
}
