package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/thwonk-host/thwonk/internal/localhost"
)

var postgresDialect = &dialect{
	boolean: "boolean", integer: "bigint", unsigned: "numeric(20)", float: "double precision", text: `text COLLATE "C"`, blob: "bytea",
	floatFormat: "'%.17e'", blobFormat: "decode('%x', 'hex')",
	// A default that seems to vary is written into each row, where it has room.
	longDefaultFormat: "(CASE WHEN random() >= 0 THEN %s END)",
	insert:            "INSERT",
	numbered:          true,
	// An index entry holds about 2,700 bytes: a space's name and 128 characters fit.
	indexedFormat: "substr(%s, 1, 128)",
	addsKeys:      true,
	exists:        "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'thwonk_store'",
	clusterTables: clusterTables,
	dissolve:      dissolve,
}

const (
	// lockClass is "thwk". With the OID of the SQL schema it names the advisory lock.
	lockClass = 0x7468776b
	// lockNotAvailable is PostgreSQL's code for the end of lock_timeout.
	lockNotAvailable = "55P03"
	// connectTime applies unless the URL has a connect_timeout.
	connectTime = 10 * time.Second
)

func openPostgres(url string, shared bool) (*database, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The driver's error repeats the URL, and cannot find the password in a malformed one.
		return nil, errors.New("the PostgreSQL URL cannot be used; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE " +
			"with special characters percent-encoded, and check its options and the files that they name")
	}
	if err := checkSSLMode(url, config); err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTime
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["standard_conforming_strings"] = "on"
	config.RuntimeParams["application_name"] = "thwonk"
	if shared {
		// A node that freezes as it joins has no lease by which the others could end its locks.
		config.RuntimeParams["idle_in_transaction_session_timeout"] = "15s"
	}
	db := &database{dialect: postgresDialect, tag: rand.Text()}
	db.name = "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	db.claim = func(ctx context.Context, conn *sql.Conn, wait time.Duration) (session, error) {
		return claimPostgres(ctx, conn, wait, shared)
	}
	connector := func(job string) driver.Connector {
		own := config.Copy()
		own.RuntimeParams["application_name"] = "thwonk " + job + " " + db.tag
		// A migration that waits behind someone's open transaction would hold up every commit and Load.
		own.RuntimeParams["lock_timeout"] = "3s"
		// A lease that a crash has shortened is renewed before anyone may end it.
		if job == "pulse" {
			own.RuntimeParams["synchronous_commit"] = "off"
		}
		return stdlib.GetConnector(*own)
	}
	db.connectBy(stdlib.GetConnector(*config), connector("writer"))
	if shared {
		db.pulses, db.clerks = sql.OpenDB(connector("pulse")), sql.OpenDB(connector("clerk"))
		db.clerks.SetMaxIdleConns(0)
	}
	return db, nil
}

// checkSSLMode refuses the driver's default for a database on another machine. That
// checks no certificate, and goes on unencrypted if the other end asks.
func checkSSLMode(url string, config *pgx.ConnConfig) error {
	if strings.Contains(url, "sslmode") || os.Getenv("PGSSLMODE") != "" {
		return nil
	}
	for _, to := range append([]*pgconn.FallbackConfig{{Host: config.Host, TLSConfig: config.TLSConfig}}, config.Fallbacks...) {
		if network, _ := pgconn.NetworkAddress(to.Host, 0); network == "tcp" && to.TLSConfig == nil && !localhost.Is(to.Host) {
			return errors.New("the PostgreSQL URL names another machine and no sslmode, so the password and the data could cross the network unencrypted: " +
				"add sslmode=verify-full, or sslmode=disable for a network that you trust")
		}
	}
	return nil
}

func claimPostgres(ctx context.Context, conn *sql.Conn, wait time.Duration, shared bool) (session, error) {
	var encoding string
	var schema sql.NullString
	if err := conn.QueryRowContext(ctx, "SELECT current_setting('server_encoding'), current_schema()").Scan(&encoding, &schema); err != nil {
		return nil, err
	}
	if encoding != "UTF8" {
		return nil, fmt.Errorf("its encoding is %s, which cannot hold every string; create the database with ENCODING 'UTF8'", encoding)
	}
	if !schema.Valid {
		return nil, errors.New("its search_path names no schema that exists; create one")
	}
	lock := "pg_advisory_lock"
	if shared {
		lock = "pg_advisory_lock_shared"
	}
	// The keepalives free the lock of a machine that has vanished. This server's
	// own earlier session, which may not know that it was cut off, is ended at once.
	// The first lock waits until it is gone, so that nothing of it can commit later.
	_, err := conn.ExecContext(ctx, fmt.Sprintf(`
		SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE application_name = current_setting('application_name') AND usename = session_user AND pid <> pg_backend_pid();
		SET LOCAL lock_timeout = %d;
		SELECT pg_advisory_lock(hashtextextended(current_setting('application_name'), 0));
		SELECT %s(%d, oid::int) FROM pg_namespace WHERE nspname = current_schema()`, wait.Milliseconds(), lock, lockClass))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == lockNotAvailable {
		return nil, errors.New("another server is using it; stop that one, give this one a database of its own, or give each a NATS URL to make them one cluster")
	}
	return postgresSession{}, err
}

// postgresSession sends a whole transaction before it reads any answer.
type postgresSession struct{}

func (postgresSession) run(ctx context.Context, driverConn any, statements []statement) error {
	var pipeline pgx.Batch
	pipeline.Queue("BEGIN")
	for _, each := range statements {
		pipeline.Queue(each.sql, each.args...)
	}
	pipeline.Queue("COMMIT")
	return driverConn.(*stdlib.Conn).Conn().SendBatch(ctx, &pipeline).Close()
}

func (postgresSession) close() {}
