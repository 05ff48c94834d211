package store

import (
	"context"
	"database/sql"
	"errors"
)

var errSuperseded = errors.New("another server has opened the store since this one did, so what this one holds is stale; restart it")

// writer is the one connection that changes the database. It is dropped after
// any failure, which rolls back whatever was begun.
type writer struct {
	db      *database
	pool    *sql.DB
	limits  *limits
	conn    *sql.Conn
	session session
	// opened is the store's count of openings as of this one, or 0 during Open and under a lease.
	opened int64
	// unscrubbed says that erased data may still be in the database's log.
	unscrubbed bool
	// unsure says that the outcome of the latest migration is unknown.
	unsure bool
}

// use calls f with a connection that holds the store.
func (w *writer) use(ctx context.Context, f func() error) (err error) {
	if w.conn == nil {
		err = w.connect(ctx)
	}
	if err == nil {
		err = f()
	}
	if err != nil {
		w.disconnect()
	}
	return err
}

func (w *writer) connect(ctx context.Context) (err error) {
	if w.conn, err = w.pool.Conn(ctx); err != nil {
		return err
	}
	if w.session, err = w.db.claim(ctx, w.conn, w.limits.lockWait); err != nil {
		return err
	}
	if w.limits.connected != nil {
		if err := w.limits.connected(ctx, w.conn); err != nil {
			return err
		}
	}
	if w.opened == 0 {
		return nil
	}
	var opened int64
	if err = w.conn.QueryRowContext(ctx, "SELECT opened FROM thwonk_store").Scan(&opened); err == nil && opened != w.opened {
		return errSuperseded
	}
	return err
}

func (w *writer) disconnect() {
	if w.session != nil {
		w.session.close()
	}
	if w.conn != nil {
		_ = w.conn.Close() // It fails only if the connection is gone already.
	}
	w.conn, w.session = nil, nil
}

// dropIfDead spares the next use from a connection that died while it was idle.
func (w *writer) dropIfDead(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, w.limits.attempt)
	defer cancel()
	if w.conn != nil && w.conn.PingContext(ctx) != nil {
		w.disconnect()
	}
}

// run executes statements as one transaction.
func (w *writer) run(ctx context.Context, statements []statement) error {
	if len(statements) == 0 {
		return nil
	}
	return w.use(ctx, func() error {
		return w.conn.Raw(func(raw any) error { return w.session.run(ctx, raw, statements) })
	})
}

// transact is for the rare transactions that read as well as write.
func (w *writer) transact(ctx context.Context, f func(*sql.Tx) error) error {
	return w.use(ctx, func() error {
		tx, err := w.conn.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		if err := f(tx); err != nil {
			_ = tx.Rollback() // Disconnecting rolls back too.
			return err
		}
		return tx.Commit()
	})
}

func (w *writer) hasKeysBefore(ctx context.Context, ns int64) (found bool, err error) {
	var oldest sql.NullInt64
	err = w.use(ctx, func() error {
		return w.conn.QueryRowContext(ctx, "SELECT min(stored_ns) FROM thwonk_keys").Scan(&oldest)
	})
	return oldest.Valid && oldest.Int64 < ns, err
}

// scrub clears erased data from the log. If a reader is in the way, a later call does.
func (w *writer) scrub(ctx context.Context) error {
	if !w.unscrubbed || w.db.scrub == "" {
		return nil
	}
	return w.use(ctx, func() error {
		return w.conn.QueryRowContext(ctx, w.db.scrub).Scan(&w.unscrubbed, new(int), new(int))
	})
}
