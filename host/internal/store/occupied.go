package store

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// tablesAtOnce is how many tables one census looks into, well within what both databases allow a statement.
	tablesAtOnce = 64
	// fewTables are read outright, since asking first would save next to nothing.
	fewTables = 2
)

// census finds out, in one statement, which of some tables have rows of a space.
// Most have none, and each would cost every sign-in and new room a statement.
type census struct {
	tables []*table
	sql    string
}

func censusesOf(all []*table, perAccount bool) (censuses []census) {
	ofScope := slices.DeleteFunc(slices.Clone(all), func(t *table) bool { return t.layout.PerAccount != perAccount })
	for tables := range slices.Chunk(ofScope, tablesAtOnce) {
		var tests []string
		for _, t := range tables {
			// The order keeps PostgreSQL to the index. For EXISTS it may scan a table in hope of an early match.
			tests = append(tests, fmt.Sprintf("coalesce((SELECT %s FROM %s WHERE %[1]s >= $1 ORDER BY %[1]s LIMIT 1) = $1, false)", t.space, quoted(t.name)))
		}
		censuses = append(censuses, census{tables, "SELECT " + strings.Join(tests, ", ")})
	}
	return censuses
}

// occupied returns the tables that may have rows of a space, in order of class ID.
func (r snapshot) occupied(c *catalog, space Space) (tables []*table, err error) {
	censuses := c.ofRooms
	if space.Account != "" {
		censuses = c.ofAccounts
	}
	for _, census := range censuses {
		if len(census.tables) <= fewTables {
			tables = append(tables, census.tables...)
			continue
		}
		found, columns := make([]bool, len(census.tables)), make([]any, len(census.tables))
		for i := range found {
			columns[i] = &found[i]
		}
		err := r.each(census.sql, []any{toText(space.name())}, columns, func() error {
			for i, t := range census.tables {
				if found[i] {
					tables = append(tables, t)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}
