package store

import (
	"fmt"
	"slices"
	"strings"
)

// chunks lists how many rows a statement may write. A few sizes keep the
// prepared statements few, and the largest keeps the widest table within the
// databases' limits on parameters.
var chunks = [...]int{64, 8, 1}

// insertion writes rows of width values, with a statement for each of chunks.
type insertion struct {
	width     int
	sql       [len(chunks)]string
	shortcuts [len(chunks)]*shortcut
}

// insertion makes a row that has the same key replace the other columns.
func (d *dialect) insertion(table string, columns, key []string) *insertion {
	var updates []string
	for _, column := range columns {
		if !slices.Contains(key, column) && column != "_account" {
			updates = append(updates, column+" = excluded."+column)
		}
	}
	in := &insertion{width: len(columns)}
	row := "(" + parameters(len(columns)) + ")"
	for i, rows := range chunks {
		sql := d.bind(fmt.Sprintf("%s INTO %s (%s) VALUES %s ON CONFLICT (%s) DO ",
			d.insert, table, joined(columns), joined(slices.Repeat([]string{row}, rows)), joined(key)))
		switch update := sql + "UPDATE SET " + joined(updates); {
		case len(updates) == 0:
			in.sql[i] = sql + "NOTHING"
		case slices.Contains(columns, "_account"):
			// Objects seldom move, and SQLite rewrites the index of any column that is set.
			in.sql[i] = update + ", _account = excluded._account"
			in.shortcuts[i] = &shortcut{update + " WHERE " + table + "._account = excluded._account", int64(rows)}
		default:
			in.sql[i] = update
		}
	}
	return in
}

func parameters(n int) string { return joined(slices.Repeat([]string{"?"}, n)) }

func equal(columns []string) string { return strings.Join(columns, " = ? AND ") + " = ?" }

// tableSQL holds the statements of a table.
type tableSQL struct {
	// columns is what is written and read: the five of every table, then those of the fields.
	columns string
	put     *insertion
	// Given a key, remove deletes an object and all that points to it, and
	// unlist, given two IDs as well, deletes the members from one to the other.
	remove, unlist []string
	// erase is remove for all objects of an account.
	erase []string
	// By field: list fills a junction table, and mend, given a key, clears a foreign key that dangles.
	list []*insertion
	mend []string
}

// fixedColumns counts the columns that every table has.
const fixedColumns = 5

func (c *catalog) compose(t *table) tableSQL {
	name, isKey := quoted(t.name), equal(t.key)
	ofAccount := fmt.Sprintf("IN (SELECT _id FROM %s WHERE _account = ?)", name)
	columns := []string{"_id", t.space, "_version", "_owner", "_set"}
	s := tableSQL{list: make([]*insertion, len(t.fields)), mend: make([]string, len(t.fields))}
	add := func(to *[]string, format string, args ...any) {
		*to = append(*to, c.bind(fmt.Sprintf(format, args...)))
	}
	for i, f := range t.fields {
		if f.hasColumn() {
			columns = append(columns, quoted(f.name))
		}
		switch f.kept {
		case keptJunction:
			key := append(slices.Clone(t.key), "_member")
			s.list[i] = c.insertion(quoted(f.name), key, key)
			add(&s.remove, "DELETE FROM %s WHERE %s", quoted(f.name), isKey)
			add(&s.unlist, "DELETE FROM %s WHERE %s AND _member BETWEEN ? AND ?", quoted(f.name), isKey)
			add(&s.erase, "DELETE FROM %s WHERE _id %s", quoted(f.name), ofAccount)
		case keptForeignKey:
			target := fmt.Sprintf("target._id = %s.%s", name, quoted(f.name))
			if !t.layout.PerAccount {
				target += " AND target._room = " + name + "._room"
			}
			s.mend[i] = c.bind(fmt.Sprintf("UPDATE %s SET %s = NULL WHERE %s AND NOT EXISTS (SELECT 1 FROM %s AS target WHERE %s)",
				name, quoted(f.name), isKey, quoted(f.related.name), target))
		}
	}
	for _, other := range c.tables {
		for _, f := range other.fields {
			if ref := quoted(f.name); f.kept == keptForeignKey && f.related == t {
				add(&s.remove, "UPDATE %s SET %s = NULL WHERE %s", quoted(other.name), ref, equal(t.keyWith(ref)))
				add(&s.erase, "UPDATE %s SET %s = NULL WHERE %[2]s %s", quoted(other.name), ref, ofAccount)
			}
		}
	}
	add(&s.remove, "DELETE FROM %s WHERE %s", name, isKey)
	add(&s.erase, "DELETE FROM %s WHERE _account = ?", name)
	if !t.layout.PerAccount {
		s.erase = nil
	}
	s.columns, s.put = joined(columns), c.insertion(name, columns, t.key)
	return s
}

// storeSQL holds the statements of the store's own tables.
type storeSQL struct {
	putLetters, putKeys   *insertion
	deliver, prune, setID string
	erase                 []string
}

func (d *dialect) composeOwn() *storeSQL {
	return &storeSQL{
		putLetters: d.insertion("thwonk_letters", []string{"id", "account", "data", "node"}, []string{"id"}),
		putKeys:    d.insertion("thwonk_keys", []string{"account", "digest", "name", "answer", "stored_ns"}, []string{"account", "digest"}),
		deliver:    d.bind("DELETE FROM thwonk_letters WHERE id = ?"),
		prune: d.bind(`DELETE FROM thwonk_keys WHERE stored_ns <= (SELECT max(stored_ns) FROM
			(SELECT stored_ns FROM thwonk_keys WHERE stored_ns < ? ORDER BY stored_ns LIMIT ?) AS expired)`),
		setID: d.bind("UPDATE thwonk_store SET last_id = ?"),
		erase: []string{d.bind("DELETE FROM thwonk_letters WHERE account = ?"), d.bind("DELETE FROM thwonk_keys WHERE account = ?")},
	}
}
