package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// MaxNodes is how many nodes may share a store.
const MaxNodes = 256

const clusterTables = `;
CREATE TABLE thwonk_leases (node bigint PRIMARY KEY, slot int NOT NULL UNIQUE, tag text NOT NULL, expires timestamptz NOT NULL, report text NOT NULL);
CREATE TABLE thwonk_fences (node bigint CONSTRAINT thwonk_fence REFERENCES thwonk_leases, counter text, value bigint NOT NULL, PRIMARY KEY (node, counter));
CREATE TABLE thwonk_owners (room text COLLATE "C", account text COLLATE "C", node bigint NOT NULL REFERENCES thwonk_leases, PRIMARY KEY (room, account));
CREATE INDEX thwonk_owners_node ON thwonk_owners (node);
CREATE TABLE thwonk_arrivals (node bigint NOT NULL REFERENCES thwonk_leases ON DELETE CASCADE, cargo bytea NOT NULL);
CREATE TABLE thwonk_shared (topic text, name text COLLATE "C", value bytea NOT NULL, PRIMARY KEY (topic, name));
CREATE SEQUENCE thwonk_numbers` + ruleTables

// Each of a node's transactions starts by raising one of its two counters. That
// fails once its lease is gone, and keeps the lease from going until it is over.
const (
	passFence = `INSERT INTO thwonk_fences VALUES ($1, $2, $3)
		ON CONFLICT (node, counter) DO UPDATE SET value = greatest(thwonk_fences.value, excluded.value)`
	lastIDCounter = "last_id"
	turnCounter   = "turn"
	// sealedMark is no counter. Its row says that the node is given nothing more.
	sealedMark = "sealed"

	highestID = "greatest(last_id, (SELECT max(value) FROM thwonk_fences WHERE counter = '" + lastIDCounter + "'))"
)

const dissolve = `UPDATE thwonk_store SET last_id = ` + highestID + `;
	UPDATE thwonk_letters SET node = 0 WHERE node <> 0;
	DELETE FROM thwonk_owners; DELETE FROM thwonk_fences; DELETE FROM thwonk_leases`

// lockCatalog waits longer than other locks, since the holder may be building an index.
var lockCatalog = fmt.Sprintf(`SET LOCAL lock_timeout = '15s';
	SELECT pg_advisory_xact_lock(%d, oid::int) FROM pg_namespace WHERE nspname = current_schema();
	SET LOCAL lock_timeout TO DEFAULT`, lockClass+1)

// endWait bounds the last word of a node that stops. Without it the lease runs out.
const endWait = 2 * time.Second

// ErrFenced says that the other nodes have taken over all that this one held.
var ErrFenced = errors.New("this node's lease ran out, and the others have taken over its rooms and accounts")

// Lease is a node's right to write to a shared store, and to own rooms and
// accounts in it. Its methods are safe for concurrent use.
type Lease struct {
	// Node is the fencing number, which no other opening of the store has.
	Node int64
	// Slot is below MaxNodes, and no other lease has it while this one lasts.
	Slot int

	store *Store
	lost  chan struct{}
	lose  func()
	// highest is HighestID.
	highest atomic.Int64

	// mu guards the connection on which ownership changes, and the count of its transactions.
	mu    sync.Mutex
	clerk writer
	turn  int64
}

func newLease(s *Store) *Lease {
	l := &Lease{store: s, lost: make(chan struct{}), clerk: writer{db: s.db, pool: s.db.clerks, limits: &s.limits}}
	l.lose = sync.OnceFunc(func() {
		close(l.lost)
		s.stop()
	})
	return l
}

// Lease returns nil unless the store is shared.
func (s *Store) Lease() *Lease { return s.lease }

func (l *Lease) begin(ctx context.Context, tx *sql.Tx, number int64) error {
	l.Node = number
	err := tx.QueryRowContext(ctx, `INSERT INTO thwonk_leases
		SELECT $1, free, $2, clock_timestamp() + interval '10 seconds', '{}' FROM generate_series(0, $3::int - 1) AS free
		WHERE free NOT IN (SELECT slot FROM thwonk_leases) ORDER BY free LIMIT 1 RETURNING slot`, number, l.store.db.tag, MaxNodes).Scan(&l.Slot)
	if errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("it has its limit of %d nodes", MaxNodes)
	}
	return err
}

// Lost is closed once the lease is known to be gone. The store then stores nothing more.
func (l *Lease) Lost() <-chan struct{} { return l.lost }

// Lose takes another node's word that the lease is gone.
func (l *Lease) Lose() { l.lose() }

func (l *Lease) lostBy(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if ok = ok && refusal.ConstraintName == "thwonk_fence"; ok {
		l.lose()
	}
	return ok
}

// Member is a node that has a lease.
type Member struct {
	Node int64
	// Report is what it last said of itself.
	Report []byte
	// Left is how long its lease lasts yet, and Ended says that it gave it up.
	Left  time.Duration
	Ended bool
	// Cargo says that some waits for it.
	Cargo bool
}

// Renew makes the lease last for term from now, by the database's clock, and
// returns all members. One that has run out can be renewed until it is inherited.
func (l *Lease) Renew(ctx context.Context, term time.Duration, report []byte) (members []Member, err error) {
	const renew = `WITH renewed AS
		(UPDATE thwonk_leases SET expires = now() + make_interval(secs => $2), report = $3 WHERE node = $1 RETURNING *)
		SELECT node, report, (extract(epoch FROM greatest(expires, now()) - now()) * 1e9)::bigint, expires = '-infinity',
		node IN (SELECT node FROM thwonk_arrivals)
		FROM (SELECT * FROM renewed UNION ALL SELECT * FROM thwonk_leases WHERE node <> $1) AS leases ORDER BY node`
	var rows *sql.Rows
	err = pastDeadConnections(l.store.db.pulses, func() (err error) {
		rows, err = l.store.db.pulses.QueryContext(ctx, renew, l.Node, term.Seconds(), string(report)) //nolint:rowserrcheck,sqlclosecheck // Both follow.
		return err
	})
	if err != nil {
		return nil, l.store.db.fault(err)
	}
	defer rows.Close()
	held := false
	for rows.Next() {
		var m Member
		if err := rows.Scan(&m.Node, &m.Report, &m.Left, &m.Ended, &m.Cargo); err != nil {
			return nil, err
		}
		members, held = append(members, m), held || m.Node == l.Node
	}
	if err := rows.Err(); err != nil {
		return nil, l.store.db.fault(err)
	}
	if !held {
		l.lose()
		return nil, ErrFenced
	}
	return members, nil
}

// CutOffExpired ends the sessions of nodes whose leases have run out. One that
// froze in a transaction would otherwise keep its locks.
func (l *Lease) CutOffExpired(ctx context.Context) error {
	_, err := l.store.db.pulses.ExecContext(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity, thwonk_leases
		WHERE expires < now() AND expires <> '-infinity' AND application_name LIKE 'thwonk % ' || tag AND usename = session_user`)
	return l.store.db.fault(err)
}

// end gives up all rooms and accounts. If letters are left, another node inherits
// them together, so that nothing newer overtakes those.
func (l *Lease) end(allStored bool) {
	ctx, cancel := context.WithTimeout(context.Background(), endWait)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clerk.disconnect()
	ended := `WITH gone AS (DELETE FROM thwonk_owners WHERE node = $1 AND NOT EXISTS (SELECT FROM thwonk_letters WHERE node = $1))
		UPDATE thwonk_leases SET expires = '-infinity' WHERE node = $1`
	if !allStored {
		// A commit may yet be under way, and an heir waits for that.
		ended = "UPDATE thwonk_leases SET expires = now() WHERE node = $1"
	}
	_, _ = l.store.db.pulses.ExecContext(ctx, ended, l.Node)
}

// transact commits f's work exactly once, however long that takes. f may run
// several times, and only its last run counts. It fails only once the lease is
// lost or ctx has ended; the outcome is then unknown.
func (l *Lease) transact(ctx context.Context, f func(snapshot) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turn++
	s := l.store
	unsure, allowed := false, s.limits.attempt
	for pause := firstPause; ; pause = min(2*pause, s.limits.longestPause/4) {
		attempt, cancel := context.WithTimeout(ctx, allowed)
		err := l.clerk.transact(attempt, func(tx *sql.Tx) error {
			if unsure {
				var turn int64
				err := tx.QueryRowContext(attempt, "SELECT coalesce(max(value), 0) FROM thwonk_fences WHERE node = $1 AND counter = $2", l.Node, turnCounter).Scan(&turn)
				if err != nil || turn == l.turn {
					return err
				}
			}
			_, err := tx.ExecContext(attempt, passFence, l.Node, turnCounter, l.turn)
			if err == nil {
				err = f(snapshot{s.db.dialect, attempt, tx})
			}
			unsure = err == nil
			return err
		})
		if attempt.Err() != nil {
			allowed *= 2
		}
		if cancel(); err == nil {
			return nil
		}
		if !l.lostBy(err) && pause == firstPause && ctx.Err() == nil {
			s.log.Warn("the database failed; rooms and accounts stay where they are until it works", "store", s.db.name, "error", err)
		}
		select {
		case <-time.After(pause):
		case <-l.lost:
			return ErrFenced
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s snapshot) exec(query string, args ...any) error {
	_, err := s.tx.ExecContext(s.ctx, s.bind(query), args...)
	return err
}
