package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	// mostReaders bounds the connections that Load and Query use at once.
	mostReaders = 8
	// readTime ends a read whose connection has gone silent.
	readTime = 30 * time.Second
)

// dialect is what differs between the SQL of the two databases.
type dialect struct {
	// The types of columns.
	boolean, integer, unsigned, float, text, blob string
	// The spellings of literals.
	floatFormat, blobFormat, longDefaultFormat string
	// insert starts an INSERT.
	insert string
	// clustered follows a table whose key is not one integer.
	clustered string
	// numbered says that parameters are $1, $2 and so on.
	numbered bool
	// indexedFormat cuts a text down to what an index can hold, if it must.
	indexedFormat string
	// addsKeys says that a foreign key can be added to a table that exists.
	addsKeys bool
	// exists counts the tables called thwonk_store.
	exists string
	// scrub empties the write-ahead log. Its first column says that it could not.
	scrub string
	// clusterTables is what nodes need to share the store, and dissolve ends all
	// their leases.
	clusterTables, dissolve string
}

// bind respells the ? parameters of a statement that has no literals.
func (d *dialect) bind(query string) string {
	if !d.numbered {
		return query
	}
	var out strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			out.WriteString("$" + strconv.Itoa(i))
		}
		out.WriteString(part)
	}
	return out.String()
}

// database is the way to one SQLite file or PostgreSQL database.
type database struct {
	*dialect
	// name is safe to log.
	name             string
	readers, writers *sql.DB
	// A node renews its lease through pulses and trades through clerks, so that
	// neither waits for a commit. The names of its sessions end in tag.
	pulses, clerks *sql.DB
	tag            string
	// claim makes a new connection the only one that writes.
	claim func(ctx context.Context, conn *sql.Conn, wait time.Duration) (session, error)
}

// session is a driver's quickest way to run statements as one transaction.
type session interface {
	run(ctx context.Context, driverConn any, statements []statement) error
	close()
}

type statement struct {
	sql  string
	args []any
	// shortcut, if there is one, may be tried first.
	shortcut *shortcut
}

// shortcut is a cheaper statement with the same arguments. It has done the
// whole job if it changes that many rows, and no harm otherwise.
type shortcut struct {
	sql  string
	rows int64
}

func openDatabase(config Config, readOnly bool) (*database, error) {
	switch {
	case config.URL != "":
		return openPostgres(config.URL, config.Shared)
	case config.Shared:
		return nil, errors.New("several nodes need a PostgreSQL store: set store or THWONK_STORE")
	case config.Path != "":
		return openSQLite(config.Path, readOnly)
	}
	return nil, errors.New("the store needs the path of a SQLite file or the URL of a PostgreSQL database")
}

func (db *database) connectBy(reader, writer driver.Connector) {
	db.readers, db.writers = sql.OpenDB(reader), sql.OpenDB(writer)
	db.readers.SetMaxOpenConns(mostReaders)
	db.readers.SetMaxIdleConns(mostReaders)
	db.writers.SetMaxIdleConns(0)
}

func (db *database) close() (err error) {
	for _, pool := range []*sql.DB{db.readers, db.pulses, db.clerks, db.writers} {
		if pool != nil {
			err = errors.Join(err, pool.Close())
		}
	}
	return err
}

// fault names the store in an error, if there is one.
func (db *database) fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the store %s: %w", db.name, err)
}

// pastDeadConnections repeats a step that can safely be, since after a restart of the
// database each idle connection fails once.
func pastDeadConnections(pool *sql.DB, step func() error) error {
	tries := pool.Stats().Idle
	err := step()
	for ; err != nil && tries > 0; tries-- {
		err = step()
	}
	return err
}

// statement runs one that can safely be repeated, and scans its row into result unless that is nil.
func (db *database) statement(ctx context.Context, result any, query string, args ...any) error {
	return db.fault(pastDeadConnections(db.readers, func() error {
		if result != nil {
			return db.readers.QueryRowContext(ctx, query, args...).Scan(result)
		}
		_, err := db.readers.ExecContext(ctx, query, args...)
		return err
	}))
}

// snapshot is a read-only transaction.
type snapshot struct {
	*dialect
	ctx context.Context
	tx  *sql.Tx
}

func (db *database) read(ctx context.Context, f func(snapshot) error) error {
	ctx, cancel := context.WithTimeout(ctx, readTime)
	defer cancel()
	options := &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	var tx *sql.Tx
	err := pastDeadConnections(db.readers, func() (err error) {
		tx, err = db.readers.BeginTx(ctx, options)
		return err
	})
	if err == nil {
		err = f(snapshot{db.dialect, ctx, tx})
		_ = tx.Rollback() // Nothing was written.
	}
	return db.fault(err)
}

// each calls visit once for each row, after scanning it into columns.
func (s snapshot) each(query string, args, columns []any, visit func() error) error {
	rows, err := s.tx.QueryContext(s.ctx, s.bind(query), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}
