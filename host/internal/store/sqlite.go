package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
)

// A column with no type keeps a value as it came: REAL would lose the sign of
// zero, and INTEGER would round the digits of a large uint64.
var sqliteDialect = &dialect{
	boolean: "INTEGER", integer: "INTEGER", unsigned: "", float: "", text: "TEXT", blob: "BLOB",
	floatFormat: "%.17e", blobFormat: "x'%x'", longDefaultFormat: "%s",
	// A failure ends the whole transaction anyway, and saying so spares each statement a journal.
	insert:    "INSERT OR ROLLBACK",
	clustered: " WITHOUT ROWID",
	exists:    "SELECT count(*) FROM sqlite_schema WHERE name = 'thwonk_store'",
	scrub:     "PRAGMA wal_checkpoint(TRUNCATE)",
}

const (
	// On macOS a sync reaches the disk only with fullfsync. A reader writes backups.
	sqliteReader = "mode=ro&_pragma=busy_timeout(5000)&_pragma=fullfsync(ON)"
	// The writer waits only briefly for a lock, since it retries anyway. Its cache is 32 MiB.
	sqliteWriter = "mode=rw&_txlock=immediate&_pragma=busy_timeout(250)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
		"&_pragma=fullfsync(ON)&_pragma=secure_delete(ON)&_pragma=cache_size(-32768)&_pragma=journal_size_limit(67108864)"
)

func openSQLite(path string, readOnly bool) (*database, error) {
	db := &database{dialect: sqliteDialect, name: path}
	db.claim = func(context.Context, *sql.Conn, time.Duration) (session, error) {
		return &sqliteSession{prepared: statementCache{}}, nil
	}
	absolute, err := filepath.Abs(path)
	switch {
	case err != nil:
	case readOnly:
		_, err = os.Stat(path)
	default:
		// SQLite gives its other files the mode of this one.
		if err = createPrivate(path); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err != nil {
		return nil, db.fault(err)
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")}
	reader, readerErr := sqlite.NewConnector(uri.String() + "?" + sqliteReader)
	writer, writerErr := sqlite.NewConnector(uri.String() + "?" + sqliteWriter)
	if err := errors.Join(readerErr, writerErr); err != nil {
		return nil, db.fault(err)
	}
	db.connectBy(sqliteReaders{reader}, writer)
	return db, nil
}

// createPrivate never opens a file that exists: closing it would drop the
// locks that SQLite holds on it in this process.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// sqliteSession goes straight to the driver, since database/sql would copy
// and check every argument.
type sqliteSession struct {
	prepared statementCache
	args     []driver.NamedValue
}

func (s *sqliteSession) run(ctx context.Context, driverConn any, statements []statement) error {
	conn := driverConn.(driver.Conn)
	if err := s.exec(conn, statement{sql: "BEGIN IMMEDIATE"}); err != nil {
		return err
	}
	for _, each := range statements {
		if err := errors.Join(ctx.Err(), s.exec(conn, each)); err != nil {
			return err
		}
	}
	return s.exec(conn, statement{sql: "COMMIT"})
}

func (s *sqliteSession) exec(conn driver.Conn, st statement) error {
	clear(s.args)
	s.args = s.args[:0]
	for i, arg := range st.args {
		s.args = append(s.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	if st.shortcut != nil {
		if changed, err := s.step(conn, st.shortcut.sql); err != nil || changed == st.shortcut.rows {
			return err
		}
	}
	_, err := s.step(conn, st.sql)
	return err
}

func (s *sqliteSession) step(conn driver.Conn, query string) (changed int64, err error) {
	prepared, err := s.prepared.get(conn, query)
	if err != nil {
		return 0, err
	}
	// A context that can end would cost a goroutine for each statement.
	result, err := prepared.(driver.StmtExecContext).ExecContext(context.Background(), s.args)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *sqliteSession) close() { s.prepared.empty() }

// Backup writes a consistent copy of a SQLite store, which may be in use, to a
// new file that only its owner can read.
func Backup(from, to string) error {
	db, err := openSQLite(from, true)
	if err != nil {
		return err
	}
	defer db.close()
	var format int
	if err := db.readers.QueryRow("SELECT format FROM thwonk_store").Scan(&format); err != nil {
		return db.fault(err)
	}
	// An absolute path is never mistaken for a URI.
	if to, err = filepath.Abs(to); err != nil {
		return err
	}
	if err := createPrivate(to); err != nil {
		return fmt.Errorf("a backup needs a new file in a folder that exists: %w", err)
	}
	if _, err := db.readers.Exec("VACUUM INTO ?", to); err != nil {
		return errors.Join(db.fault(err), os.Remove(to))
	}
	return nil
}
