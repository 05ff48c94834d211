package store

import "context"

// Nodes keep a few things in common besides objects, such as their secrets, as
// values under a topic and a name.

// Share keeps a value unless the name has one already, and returns the one that stands.
func (l *Lease) Share(ctx context.Context, topic, name string, value []byte) (stands []byte, err error) {
	err = l.store.db.readers.QueryRowContext(ctx, `INSERT INTO thwonk_shared VALUES ($1, $2, $3)
		ON CONFLICT (topic, name) DO UPDATE SET value = thwonk_shared.value RETURNING value`, topic, toText(name), value).Scan(&stands)
	return stands, l.store.db.fault(err)
}
