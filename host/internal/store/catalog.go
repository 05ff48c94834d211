package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// format changes when an older Thwonk could no longer use the tables.
const format = 1

// memoryName stands for a file in errors about a remembered schema.
const memoryName = "thwonk_schemas"

const storeTables = `
CREATE TABLE thwonk_store (format INT NOT NULL, opened INT NOT NULL, last_id INT NOT NULL);
CREATE TABLE thwonk_schemas (memory TEXT NOT NULL);
CREATE TABLE thwonk_classes (class_id INT PRIMARY KEY, class TEXT NOT NULL, table_name TEXT NOT NULL);
CREATE TABLE thwonk_fields (class_id INT NOT NULL REFERENCES thwonk_classes, place INT NOT NULL, field TEXT NOT NULL,
	type TEXT NOT NULL, kept_as TEXT NOT NULL, sql_name TEXT NOT NULL, indexed INT NOT NULL, PRIMARY KEY (class_id, place));
CREATE TABLE thwonk_letters (id INT PRIMARY KEY, account TEXT NOT NULL, data BLOB NOT NULL, node INT NOT NULL);
CREATE INDEX thwonk_letters_account ON thwonk_letters (account);
CREATE TABLE thwonk_keys (account TEXT NOT NULL, digest BLOB NOT NULL, name TEXT NOT NULL, answer BLOB NOT NULL,
	stored_ns INT NOT NULL, PRIMARY KEY (account, digest));
CREATE INDEX thwonk_keys_newest ON thwonk_keys (account, stored_ns);
CREATE INDEX thwonk_keys_oldest ON thwonk_keys (stored_ns);
INSERT INTO thwonk_schemas VALUES ('');
INSERT INTO thwonk_store VALUES (%d, 0, 0)`

func createStore(ctx context.Context, d *dialect, tx *sql.Tx) error {
	types := strings.NewReplacer(" INT ", " "+d.integer+" ", " TEXT ", " "+d.text+" ", " BLOB ", " "+d.blob+" ")
	_, err := tx.ExecContext(ctx, types.Replace(fmt.Sprintf(storeTables, format))+d.clusterTables)
	return err
}

// catalog is an immutable snapshot of what the database has tables for.
type catalog struct {
	*dialect
	// missing says that the database had no store when it was read.
	missing bool
	types   *registry.Registry
	// tables is in order of class ID.
	tables []*table
	byID   map[abi.TypeID]*table
	// ofRooms and ofAccounts divide the tables between them.
	ofRooms, ofAccounts []census
}

// table is where a class is kept. Names in SQL never change once they are given.
type table struct {
	name   string
	layout *registry.Type
	// fields matches the fields of layout.
	fields []field

	// The rest is derived by finish.

	// space is the column of the room or account, and key the columns that identify a row.
	space string
	key   []string
	// body is layout's, with nothing retired.
	body *registry.Shape
	sql  tableSQL
}

// The ways in which a field is kept.
const (
	keptColumn     = "column"
	keptForeignKey = "foreign key" // a ref with an inverse
	keptInverse    = "inverse"     // an ownsmany, found by its members' refs
	keptJunction   = "junction"    // any other ownsmany
)

type field struct {
	kept string
	// name is that of the column or the junction table, if there is one.
	name    string
	indexed bool

	codec
	related *table
}

func (f *field) hasColumn() bool { return f.kept == keptColumn || f.kept == keptForeignKey }

func emptyCatalog(d *dialect) *catalog {
	return &catalog{dialect: d, missing: true, types: registry.New(), byID: map[abi.TypeID]*table{}}
}

func readCatalog(ctx context.Context, d *dialect, tx *sql.Tx) (*catalog, error) {
	c := emptyCatalog(d)
	var found int
	if err := tx.QueryRowContext(ctx, d.exists).Scan(&found); err != nil || found == 0 {
		return c, err
	}
	c.missing = false
	if err := tx.QueryRowContext(ctx, "SELECT format FROM thwonk_store").Scan(&found); err != nil {
		return nil, err
	}
	if found != format {
		return nil, fmt.Errorf("it has format %d and this thwonk reads format %d; use a newer thwonk", found, format)
	}
	var memory []byte
	err := tx.QueryRowContext(ctx, "SELECT memory FROM thwonk_schemas").Scan(&memory)
	if err != nil {
		return nil, err
	}
	if c.types, err = registry.Restore(memoryName, memory); err != nil {
		return nil, fmt.Errorf("%w; restore the store from a backup", err)
	}

	var id abi.TypeID
	var name string
	var f field
	s := snapshot{d, ctx, tx}
	err = s.each("SELECT class_id, table_name FROM thwonk_classes", nil, []any{&id, &name}, func() error {
		c.byID[id] = &table{name: name, layout: c.types.Widest(id)}
		return nil
	})
	if err != nil {
		return nil, err
	}
	const fields = "SELECT class_id, kept_as, sql_name, indexed FROM thwonk_fields JOIN thwonk_classes USING (class_id) ORDER BY class_id, place"
	err = s.each(fields, nil, []any{&id, &f.kept, &f.name, &f.indexed}, func() error {
		c.byID[id].fields = append(c.byID[id].fields, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, t := range c.byID {
		if t.layout == nil || len(t.fields) != len(t.layout.Body.Fields) {
			return nil, fmt.Errorf("thwonk_fields and thwonk_schemas disagree about the table %q; restore the store from a backup", t.name)
		}
	}
	return c, c.finish()
}

// finish derives all that follows from the layouts and the names.
func (c *catalog) finish() (err error) {
	c.tables = slices.SortedFunc(maps.Values(c.byID), func(a, b *table) int { return cmp.Compare(a.layout.ID, b.layout.ID) })
	unretired := map[*registry.Schema]*registry.Schema{}
	for _, t := range c.tables {
		schema := t.layout.Schema
		if unretired[schema] == nil {
			if unretired[schema], err = schema.Unretired(); err != nil {
				return err
			}
		}
		t.body = unretired[schema].Type(t.layout.Name).Body
		if t.space, t.key = "_room", []string{"_room", "_id"}; t.layout.PerAccount {
			t.space, t.key = "_account", []string{"_id"}
		}
		for i := range t.fields {
			f := &t.fields[i]
			if f.codec = codecOf(t.body.Fields[i].Shape); f.shape.Related != nil {
				f.related = c.byID[f.shape.Related.ID]
			}
			if f.related == nil && (f.kept == keptForeignKey || f.kept == keptInverse) {
				return fmt.Errorf("thwonk_classes lacks a class to which the table %q is related; restore the store from a backup", t.name)
			}
		}
	}
	for _, t := range c.tables {
		t.sql = c.compose(t)
	}
	c.ofRooms, c.ofAccounts = censusesOf(c.tables, false), censusesOf(c.tables, true)
	return nil
}

// record returns the statements that write a table's entries in the catalogue.
func (c *catalog) record(t *table) []statement {
	id := int64(t.layout.ID)
	statements := []statement{{sql: c.bind(`INSERT INTO thwonk_classes VALUES (?, ?, ?)
		ON CONFLICT (class_id) DO UPDATE SET class = excluded.class`), args: []any{id, t.layout.Name, t.name}}}
	upsert := c.bind(`INSERT INTO thwonk_fields VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (class_id, place) DO UPDATE SET field = excluded.field, type = excluded.type, indexed = excluded.indexed`)
	for i, f := range t.fields {
		indexed := 0
		if f.indexed {
			indexed = 1
		}
		typeName := cmp.Or(f.shape.Name, f.shape.Kind.String())
		statements = append(statements, statement{sql: upsert, args: []any{id, i, t.body.Fields[i].Name, typeName, f.kept, f.name, indexed}})
	}
	return statements
}
