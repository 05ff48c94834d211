// Package store keeps persistent objects, letters and idempotency keys in
// SQLite or PostgreSQL. It owns the tables, their migrations and the one
// goroutine that commits to them. docs/storage-format.md describes the tables.
//
// It imports abi, registry and localhost.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

// Config says where a store is.
type Config struct {
	// Path is a SQLite file, in a folder that exists.
	Path string
	// URL is a PostgreSQL database. It wins over Path.
	URL string
	// Shared opens a PostgreSQL database as one of several nodes, under a Lease.
	Shared bool
	Log    *slog.Logger
	// Wake is called after each commit and each change of Behind or Err, on any
	// goroutine, that of an Append among them. It must not block.
	Wake func()
}

// limits are the bounds that tests shrink.
type limits struct {
	// behindBytes of backlog take SQLite a good part of a second to store.
	behindBytes int
	// fullBytes is the most backlog that a crash may lose, none of it confirmed.
	fullBytes int
	// patience is how long a commit may fail or hang before writes are refused.
	patience time.Duration
	// attempt ends a try whose connection has gone silent.
	attempt time.Duration
	// longestPause caps the backoff, so that recovery is prompt.
	longestPause time.Duration
	// heartbeat is how often an idle store retakes a lost lock and prunes keys.
	heartbeat time.Duration
	// lockWait outlasts the PostgreSQL session of a server that was just killed.
	lockWait time.Duration
	// keyLife is far longer than anyone goes on retrying a request.
	keyLife time.Duration
	// connected runs on each new connection of the writer.
	connected func(context.Context, *sql.Conn) error
}

var defaultLimits = limits{
	behindBytes: 8 << 20, fullBytes: 64 << 20,
	patience: 5 * time.Second, attempt: 15 * time.Second, longestPause: time.Second,
	heartbeat: 2 * time.Second, lockWait: 3 * time.Second, keyLife: 30 * 24 * time.Hour,
}

// ErrClosed is the answer of a store that has been closed.
var ErrClosed = errors.New("the store is closed")

// Store is an open store. Its methods are safe for concurrent use.
type Store struct {
	limits  limits
	log     *slog.Logger
	wake    func()
	db      *database
	catalog atomic.Pointer[catalog]
	// lease is nil unless the store is shared.
	lease *Lease

	// queries holds a token for each Query that is running.
	queries chan struct{}

	stored atomic.Uint64
	behind atomic.Bool
	health atomic.Pointer[error]

	// mu guards backlog. It is never held while the database is used.
	mu      sync.Mutex
	backlog backlog

	// writing guards writer, which commits and migrations share.
	writing sync.Mutex
	writer  writer

	// work tells the committing goroutine of an Append, and stopped is closed when it ends.
	work    chan struct{}
	stopped chan struct{}
	life    context.Context
	stop    context.CancelFunc
}

// Open opens a store, or creates it. It refuses one of a newer format, and a
// PostgreSQL database that another server is using, unless both share it.
func Open(config Config) (*Store, error) { return open(config, defaultLimits) }

func open(config Config, limits limits) (*Store, error) {
	db, err := openDatabase(config, false)
	if err != nil {
		return nil, err
	}
	s := &Store{limits: limits, log: config.Log, wake: config.Wake, db: db, work: make(chan struct{}, 1), stopped: make(chan struct{})}
	s.queries = make(chan struct{}, mostQueries)
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	if s.wake == nil {
		s.wake = func() {}
	}
	s.writer = writer{db: db, pool: db.writers, limits: &s.limits}
	if config.Shared {
		s.lease = newLease(s)
	}
	if err := s.start(); err != nil {
		s.writer.disconnect()
		_ = db.close() // The first error says more.
		return nil, db.fault(err)
	}
	s.life, s.stop = context.WithCancel(context.Background())
	go s.run()
	return s, nil
}

// start creates the store's own tables if need be, and takes them over.
func (s *Store) start() error {
	ctx, cancel := context.WithTimeout(context.Background(), readTime)
	defer cancel()
	return s.writer.transact(ctx, func(tx *sql.Tx) error {
		c, err := s.readCatalogAlone(ctx, tx)
		if err != nil {
			return err
		}
		if c.missing {
			if err := createStore(ctx, s.db.dialect, tx); err != nil {
				return err
			}
		}
		s.catalog.Store(c)
		if s.db.dissolve != "" && s.lease == nil {
			if _, err := tx.ExecContext(ctx, s.db.dissolve); err != nil {
				return err
			}
		}
		var opened, lastID, lastLetter int64
		err = tx.QueryRowContext(ctx, `UPDATE thwonk_store SET opened = opened + 1 RETURNING opened, last_id,
			(SELECT CASE WHEN (SELECT min(id) FROM thwonk_letters) < 0 THEN -1 ELSE coalesce(max(id), 0) END FROM thwonk_letters),
			(SELECT coalesce(max(stored_ns), 0) FROM thwonk_keys)`).Scan(&opened, &lastID, &lastLetter, &s.backlog.keyClock)
		s.backlog.lastID, s.backlog.lastLetter = uint64(lastID), uint64(lastLetter)
		if err == nil && s.lease != nil {
			return s.lease.begin(ctx, tx, opened)
		}
		s.writer.opened = opened
		return err
	})
}

// readCatalogAlone keeps other nodes from changing the tables until tx ends.
func (s *Store) readCatalogAlone(ctx context.Context, tx *sql.Tx) (*catalog, error) {
	if s.lease != nil {
		if _, err := tx.ExecContext(ctx, lockCatalog); err != nil {
			return nil, err
		}
	}
	return readCatalog(ctx, s.db.dialect, tx)
}

// Close stores all that was appended and lets go of the database. If ctx ends
// first, the error says what was not stored.
func (s *Store) Close(ctx context.Context) error {
	s.mu.Lock()
	again := s.backlog.closed
	s.backlog.closed = true
	accepted := s.backlog.epoch
	s.mu.Unlock()
	if again {
		return ErrClosed
	}
	waited := s.waitFor(ctx, accepted)
	s.stop()
	<-s.stopped
	// The writer goes last, so that SQLite can fold its log into the one file.
	err := s.db.readers.Close()
	if s.lease != nil {
		s.lease.end(s.Stored() >= accepted)
	}
	s.writing.Lock()
	s.writer.disconnect()
	s.writing.Unlock()
	err = errors.Join(err, s.db.close())

	s.mu.Lock()
	defer s.mu.Unlock()
	s.review()
	if s.Stored() < accepted {
		if s.backlog.failure != nil {
			waited = s.backlog.failure
		}
		err = fmt.Errorf("%s could not be stored: %w", s.backlog.describe(), waited)
	}
	return s.db.fault(err)
}

// Types returns a registry with no live schemas that remembers each one that
// has ever had anything persistent. A server's registries should descend from it.
func (s *Store) Types() *registry.Registry { return s.catalog.Load().types }

// Classes returns every class that has a table, live or not, in order of ID.
func (s *Store) Classes() []abi.TypeID {
	var ids []abi.TypeID
	for _, t := range s.catalog.Load().tables {
		ids = append(ids, t.layout.ID)
	}
	return ids
}

// Stored returns the highest epoch that is durable. Epochs start at 1 with each Open.
func (s *Store) Stored() uint64 { return s.stored.Load() }

// Behind reports that the backlog is large, so that clients should be slowed.
func (s *Store) Behind() bool { return s.behind.Load() }

// Err says why new persistent writes should be refused, if they should. The
// backlog is bounded only by callers that heed it: Append itself refuses nothing.
func (s *Store) Err() error {
	if err := s.health.Load(); err != nil {
		return *err
	}
	return nil
}

// Wait returns once all that was appended so far is durable.
func (s *Store) Wait(ctx context.Context) error {
	s.mu.Lock()
	epoch := s.backlog.epoch
	s.mu.Unlock()
	return s.waitFor(ctx, epoch)
}

func (s *Store) waitFor(ctx context.Context, epoch uint64) error {
	for s.Stored() < epoch {
		s.mu.Lock()
		if s.backlog.committed == nil {
			s.backlog.committed = make(chan struct{})
		}
		committed := s.backlog.committed
		s.mu.Unlock()
		if s.Stored() >= epoch {
			break
		}
		select {
		case <-committed:
		case <-ctx.Done():
			return fmt.Errorf("waiting for the database: %w", ctx.Err())
		case <-s.stopped:
			if s.Stored() < epoch {
				return ErrClosed
			}
		}
	}
	return nil
}
