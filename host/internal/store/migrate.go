package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// migrationTime has room to index tens of millions of rows.
	migrationTime = 10 * time.Minute
	// mostNameBytes leaves room for a suffix within PostgreSQL's 63 bytes.
	mostNameBytes = 56
)

// Migrate gives the database the tables, columns and indexes that types need,
// and has it remember their schemas. It only adds, and does all or nothing.
// Call it before any row in a new layout is appended.
func (s *Store) Migrate(types *registry.Registry) error {
	if m, err := s.catalog.Load().migration(types); err != nil || m == nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.life.Err() != nil {
		return ErrClosed
	}
	ctx, cancel := context.WithTimeout(s.life, migrationTime)
	defer cancel()
	var steps []string
	var next *catalog
	s.writer.dropIfDead(ctx)
	err := s.writer.transact(ctx, func(tx *sql.Tx) (err error) {
		if next = s.catalog.Load(); s.writer.unsure || s.lease != nil {
			if next, err = s.readCatalogAlone(ctx, tx); err != nil {
				return err
			}
		}
		m, err := next.migration(types)
		if err != nil || m == nil {
			return err
		}
		for _, each := range m.statements {
			if _, err := tx.ExecContext(ctx, each.sql, each.args...); err != nil {
				return err
			}
		}
		next, steps, s.writer.unsure = m.to, m.steps, true
		return nil
	})
	if err != nil {
		return s.db.fault(fmt.Errorf("migrating: %w", err))
	}
	s.writer.unsure = false
	s.catalog.Store(next)
	for _, step := range steps {
		s.log.Info("migrated the store", "step", step)
	}
	return nil
}

// Plan says what Migrate would do if these schemas were live. It changes
// nothing, and works while a server runs. A missing store counts as empty.
func Plan(config Config, schemas ...*registry.Schema) (steps []string, err error) {
	c := emptyCatalog(sqliteDialect)
	db, err := openDatabase(config, true)
	if err == nil {
		err = db.read(context.Background(), func(s snapshot) (err error) {
			c, err = readCatalog(s.ctx, s.dialect, s.tx)
			return err
		})
		err = errors.Join(err, db.close())
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	types, err := c.types.With(schemas...)
	if err != nil {
		return nil, err
	}
	m, err := c.migration(types)
	if m == nil {
		return nil, err
	}
	return m.steps, nil
}

// migration is the way from one catalog to the next.
type migration struct {
	from, to   *catalog
	steps      []string
	statements []statement
}

// migration returns nil if there is nothing to do.
func (c *catalog) migration(types *registry.Registry) (*migration, error) {
	var persistent []string
	var live []*registry.Type
	grows := false
	for _, schema := range types.Schemas() {
		if slices.ContainsFunc(slices.Concat(schema.Classes, schema.Messages), func(t *registry.Type) bool { return t.Persist }) {
			persistent = append(persistent, schema.Name)
		}
		for _, class := range schema.Classes {
			if t := c.byID[class.ID]; t != nil || class.Persist && !class.Retired {
				live, grows = append(live, class), grows || t == nil || t.lacksIndexOf(class)
			}
		}
	}
	memory, err := c.types.Remembering(types, persistent...)
	if err != nil || memory == c.types && !grows {
		return nil, err
	}

	next := &catalog{dialect: c.dialect, types: memory, byID: map[abi.TypeID]*table{}}
	tableNames := names{}
	for id, t := range c.byID {
		next.byID[id] = &table{name: t.name, layout: memory.Widest(id), fields: slices.Clone(t.fields)}
		tableNames[t.name] = true
		for _, f := range t.fields {
			if f.kept == keptJunction {
				tableNames[f.name] = true
			}
		}
	}
	var order []*table
	for _, t := range c.tables {
		order = append(order, next.byID[t.layout.ID])
	}
	for _, class := range live {
		if next.byID[class.ID] == nil {
			next.byID[class.ID] = &table{name: tableNames.giveTable(class.Name), layout: memory.Widest(class.ID)}
			order = append(order, next.byID[class.ID])
		}
	}
	for _, t := range order {
		next.placeFields(t, tableNames)
	}
	for _, class := range live {
		for i, f := range class.Body.Fields {
			if f.Indexed && !f.Retired {
				next.byID[class.ID].fields[i].indexed = true
			}
		}
	}
	if err := next.finish(); err != nil {
		return nil, err
	}
	m := &migration{from: c, to: next}
	m.write(order)
	return m, nil
}

func (t *table) lacksIndexOf(class *registry.Type) bool {
	for i, f := range class.Body.Fields {
		if f.Indexed && !f.Retired && (i >= len(t.fields) || !t.fields[i].indexed) {
			return true
		}
	}
	return false
}

// placeFields decides where the fields that t has gained are kept.
func (c *catalog) placeFields(t *table, tableNames names) {
	// One database or the other has these columns in every table.
	columns := names{"rowid": true, "oid": true, "tableoid": true, "xmin": true, "cmin": true, "xmax": true, "cmax": true, "ctid": true}
	for _, f := range t.fields {
		if f.hasColumn() {
			columns[f.name] = true
		}
	}
	for i := len(t.fields); i < len(t.layout.Body.Fields); i++ {
		declared := t.layout.Body.Fields[i]
		shape, f := declared.Shape, field{kept: keptColumn, indexed: i == t.layout.Key}
		paired := shape.Inverse >= 0 && c.byID[shape.Related.ID] != nil
		switch owns := shape.Kind == registry.KindOwnsMany; {
		case owns && paired && shape.Related.Body.Fields[shape.Inverse].Shape.Kind == registry.KindRef:
			f.kept = keptInverse
		case owns:
			f.kept, f.name = keptJunction, tableNames.giveTable(t.name+"_"+declared.Name)
		case paired:
			f.kept = keptForeignKey
		}
		if f.hasColumn() {
			f.name = columns.give(declared.Name)
		}
		t.fields = append(t.fields, f)
	}
}

// names is a set of SQL names that are taken.
type names map[string]bool

// give returns a free name that is as like a name in a schema as SQL allows.
func (taken names) give(name string) string {
	stem := strings.NewReplacer(".", "_", "-", "_").Replace(strings.ToLower(name))
	stem = stem[:min(len(stem), mostNameBytes)]
	name = stem
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s_%d", stem, n)
	}
	taken[name] = true
	return name
}

// giveTable stays clear of the tables of the store and of the databases themselves.
func (taken names) giveTable(name string) string {
	first, _, _ := strings.Cut(names{}.give(name), "_")
	if first == "thwonk" || first == "sqlite" || first == "pg" {
		name = "t_" + name
	}
	return taken.give(name)
}
