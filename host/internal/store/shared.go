package store

import (
	"context"
	"time"
)

// Nodes keep a few things in common besides objects, such as their secrets, as
// values under a topic and a name.

// Share keeps a value unless the name has one already, and returns the one that stands.
func (l *Lease) Share(ctx context.Context, topic, name string, value []byte) (stands []byte, err error) {
	err = l.store.db.statement(ctx, &stands, `INSERT INTO thwonk_shared VALUES ($1, $2, $3)
		ON CONFLICT (topic, name) DO UPDATE SET value = thwonk_shared.value RETURNING value`, topic, toText(name), value)
	return stands, err
}

// Shared returns a name's value, or nil.
func (l *Lease) Shared(ctx context.Context, topic, name string) (value []byte, err error) {
	err = l.store.db.read(ctx, func(s snapshot) error {
		return s.each("SELECT value FROM thwonk_shared WHERE topic = ? AND name = ?", []any{topic, toText(name)}, []any{&value}, func() error { return nil })
	})
	return value, err
}

// Swap replaces a value, and reports whether it was still old, or new already. After an
// error it may have been replaced.
func (l *Lease) Swap(ctx context.Context, topic, name string, old, value []byte) (swapped bool, err error) {
	err = l.store.db.statement(ctx, &swapped, `WITH swapped AS
		(UPDATE thwonk_shared SET value = $4 WHERE topic = $1 AND name = $2 AND value IN ($3, $4) RETURNING 1)
		SELECT count(*) > 0 FROM swapped`, topic, toText(name), old, value)
	return swapped, err
}

// Prune deletes a topic's values but for the named one and those to keep, if the
// named one still has that value.
func (l *Lease) Prune(ctx context.Context, topic, name string, value []byte, keep []string) error {
	return l.store.db.statement(ctx, nil, `DELETE FROM thwonk_shared WHERE topic = $1 AND name <> ALL($4)
		AND (SELECT value FROM thwonk_shared WHERE topic = $1 AND name = $2) = $3`, topic, toText(name), value, append([]string{toText(name)}, keep...))
}

// The rule with no topic counts the changes. Raising it locks it until the commit,
// so changes become visible in the order of their numbers.
const ruleTables = `;
CREATE TABLE thwonk_rules (topic text, name text COLLATE "C", reason text NOT NULL, until timestamptz NOT NULL, number bigint NOT NULL, PRIMARY KEY (topic, name));
CREATE INDEX thwonk_rules_number ON thwonk_rules (number);
CREATE INDEX thwonk_rules_until ON thwonk_rules (until);
INSERT INTO thwonk_rules VALUES ('', '', '', 'infinity', 0)`

// Rule holds on every node until a time, as a ban does. To lift one, set it to end now.
type Rule struct {
	Topic, Name, Reason string
	Until               time.Time
}

// SetRules takes at most one rule for each topic and name. Those that have ended
// are kept for a week, so that every node hears of it.
func (l *Lease) SetRules(ctx context.Context, rules []Rule) error {
	var topics, names, reasons []string
	var ends []time.Time
	for _, r := range rules {
		topics, names, reasons = append(topics, r.Topic), append(names, toText(r.Name)), append(reasons, toText(r.Reason))
		ends = append(ends, r.Until)
	}
	db := l.store.db
	err := db.statement(ctx, nil, "DELETE FROM thwonk_rules WHERE until < now() - interval '7 days'")
	if err == nil {
		err = db.statement(ctx, nil, `WITH next AS (UPDATE thwonk_rules SET number = number + 1 WHERE topic = '' RETURNING number)
			INSERT INTO thwonk_rules SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[]), next
			ON CONFLICT (topic, name) DO UPDATE SET reason = excluded.reason, until = excluded.until, number = excluded.number`, topics, names, reasons, ends)
	}
	return err
}

// Rules returns those that were set after a number, and the number to ask with next.
func (l *Lease) Rules(ctx context.Context, after int64) (rules []Rule, next int64, err error) {
	var r Rule
	next = after
	err = l.store.db.read(ctx, func(s snapshot) error {
		return s.each("SELECT topic, name, reason, until, number FROM thwonk_rules WHERE number > ? AND length(topic) > 0 ORDER BY number",
			[]any{after}, []any{&r.Topic, &r.Name, &r.Reason, &r.Until, &next}, func() error {
				rules = append(rules, Rule{r.Topic, fromText(r.Name), fromText(r.Reason), r.Until})
				return nil
			})
	})
	return rules, next, err
}
