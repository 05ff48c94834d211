package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/host/registry"
)

// longDefaultBytes is well within the page in which PostgreSQL notes the
// default of a column that was added.
const longDefaultBytes = 4 << 10

// quoted takes a name that names.give returned.
func quoted(name string) string { return `"` + name + `"` }

func joined(parts []string) string { return strings.Join(parts, ", ") }

// partName names an index or a constraint of a table, as no table can be named.
func (t *table) partName(part string, place int) string {
	return fmt.Sprintf("thwonk_%08x_%s_%d", uint32(t.layout.ID), part, place)
}

// keyWith returns the columns that identify a row, with another in place of the ID.
func (t *table) keyWith(id string) []string { return append(slices.Clone(t.key[:len(t.key)-1]), id) }

// order returns the columns that break ties.
func (t *table) order() []string {
	order := slices.Clone(t.key)
	slices.Reverse(order)
	return order
}

// indexed returns what the index of a field holds of a column or a parameter.
func (d *dialect) indexed(f *field, value string) string {
	if f.family == asText && d.indexedFormat != "" {
		return fmt.Sprintf(d.indexedFormat, value)
	}
	return value
}

func (m *migration) say(format string, args ...any) {
	m.steps = append(m.steps, fmt.Sprintf(format, args...))
}

func (m *migration) do(format string, args ...any) {
	m.statements = append(m.statements, statement{sql: fmt.Sprintf(format, args...)})
}

// write fills in the steps and the statements. Every table is created before
// anything refers to it.
func (m *migration) write(tables []*table) {
	for _, t := range tables {
		if old := m.from.byID[t.layout.ID]; old == nil {
			m.create(t)
		} else {
			m.widen(old, t)
		}
	}
	for _, t := range tables {
		old := m.from.byID[t.layout.ID]
		if old == nil {
			old = &table{}
		}
		changed := old.layout != t.layout
		for i := range t.fields {
			if i >= len(old.fields) {
				m.relate(t, i)
			}
			if t.fields[i].indexed && (i >= len(old.fields) || !old.fields[i].indexed) {
				m.index(t, i)
				changed = true
			}
		}
		if changed {
			m.statements = append(m.statements, m.to.record(t)...)
		}
	}
	m.statements = append(m.statements, statement{sql: m.to.bind("UPDATE thwonk_schemas SET memory = ?"), args: []any{string(m.to.types.Memory())}})
}

func (m *migration) create(t *table) {
	d := m.to.dialect
	m.say("create the table %s for %s", t.name, t.layout.Name)
	parts := []string{
		"_id " + d.integer + " NOT NULL", t.space + " " + d.text + " NOT NULL", "_version " + d.integer + " NOT NULL DEFAULT 1",
		"_owner " + d.text + " NOT NULL DEFAULT ''", "_set " + d.text + " NOT NULL DEFAULT ''",
	}
	for i := range t.fields {
		if t.fields[i].hasColumn() {
			parts = append(parts, d.column(t, i))
		}
	}
	parts = append(parts, fmt.Sprintf("CONSTRAINT %s PRIMARY KEY (%s)", t.partName("key", 0), joined(t.key)))
	for i, f := range t.fields {
		if f.kept == keptForeignKey && !d.addsKeys {
			parts = append(parts, t.foreignKey(i))
		}
	}
	m.do("CREATE TABLE %s (%s)", quoted(t.name), joined(parts))
	if t.layout.PerAccount {
		m.do("CREATE INDEX %s ON %s (_account)", t.partName("space", 0), quoted(t.name))
	} else {
		m.do("CREATE INDEX %s ON %s (%s)", t.partName("order", 0), quoted(t.name), joined(t.order()))
	}
}

func (d *dialect) column(t *table, place int) string {
	f := &t.fields[place]
	definition := strings.TrimSpace(quoted(f.name) + " " + d.typeOf(f.family))
	if f.family == asRef {
		return definition
	}
	literal := d.literal(f.encode(t.body.Fields[place].Default))
	if len(literal) > longDefaultBytes {
		literal = fmt.Sprintf(d.longDefaultFormat, literal)
	}
	return definition + " NOT NULL DEFAULT " + literal
}

func (t *table) foreignKey(place int) string {
	f := &t.fields[place]
	return fmt.Sprintf("CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) DEFERRABLE INITIALLY DEFERRED",
		t.partName("ref", place), joined(t.keyWith(quoted(f.name))), quoted(f.related.name), joined(t.key))
}

func (m *migration) widen(old, t *table) {
	if old.layout.Name != t.layout.Name {
		m.say("keep %s, which was %s, in the table %s", t.layout.Name, old.layout.Name, t.name)
	}
	for i, f := range t.fields {
		name := t.body.Fields[i].Name
		switch {
		case i < len(old.fields):
			if was := old.body.Fields[i].Name; was != name {
				m.say("keep %s.%s, which was %s, where it is", t.layout.Name, name, was)
			}
			if !registry.Same(old.fields[i].shape, f.shape) {
				m.say("give the stored values of %s.%s their new fields as they are read", t.layout.Name, name)
			}
		case f.hasColumn():
			m.say("add the column %s.%s for %s.%s", t.name, f.name, t.layout.Name, name)
			column := m.to.column(t, i)
			if f.kept == keptForeignKey && !m.to.addsKeys && t.layout.PerAccount {
				column += " REFERENCES " + quoted(f.related.name) + " (_id) DEFERRABLE INITIALLY DEFERRED"
			}
			m.do("ALTER TABLE %s ADD COLUMN %s", quoted(t.name), column)
		}
	}
}

// relate adds what a new field needs beyond a column.
func (m *migration) relate(t *table, place int) {
	switch d, f := m.to.dialect, &t.fields[place]; f.kept {
	case keptForeignKey:
		m.do("CREATE INDEX %s ON %s (%s)", t.partName("members", place), quoted(t.name), joined(t.keyWith(quoted(f.name))))
		if d.addsKeys {
			m.do("ALTER TABLE %s ADD %s", quoted(t.name), t.foreignKey(place))
		}
	case keptJunction:
		m.say("create the table %s for %s.%s", f.name, t.layout.Name, t.body.Fields[place].Name)
		room := ""
		if !t.layout.PerAccount {
			room = "_room " + d.text + " NOT NULL, "
		}
		m.do(`CREATE TABLE %s (%s_id %s NOT NULL, _member %[3]s NOT NULL, CONSTRAINT %s PRIMARY KEY (%s, _member),
			FOREIGN KEY (%[5]s) REFERENCES %s (%[5]s) ON DELETE CASCADE)%[7]s`,
			quoted(f.name), room, d.integer, t.partName("members", place), joined(t.key), quoted(t.name), d.clustered)
	}
}

func (m *migration) index(t *table, place int) {
	f := &t.fields[place]
	m.say("index %s by %s", t.name, f.name)
	columns := append([]string{m.to.indexed(f, f.expression())}, t.order()...)
	m.do("CREATE INDEX %s ON %s (%s)", t.partName("field", place), quoted(t.name), joined(columns))
}
