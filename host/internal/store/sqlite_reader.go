package store

import (
	"context"
	"database/sql/driver"
)

// mostPrepared is how many statements a reader may carry into a transaction.
const mostPrepared = 512

// statementCache keeps one SQLite connection's statements, since parsing one
// takes longer than running it. The driver of PostgreSQL does so by itself.
type statementCache map[string]driver.Stmt

func (c statementCache) get(conn driver.Conn, query string) (prepared driver.Stmt, err error) {
	if prepared = c[query]; prepared == nil {
		if prepared, err = conn.Prepare(query); err == nil {
			c[query] = prepared
		}
	}
	return prepared, err
}

func (c statementCache) empty() {
	for _, prepared := range c {
		_ = prepared.Close() // It repeats the error of the statement's last run.
	}
	clear(c)
}

// sqliteConn is what database/sql uses of the driver's connection.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.SessionResetter
	driver.Validator
}

// sqliteReaders makes connections that keep their queries prepared.
type sqliteReaders struct{ driver.Connector }

func (r sqliteReaders) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := r.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &readerConn{conn.(sqliteConn), statementCache{}}, nil
}

// readerConn must not be given a query while it has rows of the same one open.
type readerConn struct {
	sqliteConn
	prepared statementCache
}

func (c *readerConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	// Only between transactions is no statement in use.
	if len(c.prepared) > mostPrepared {
		c.prepared.empty()
	}
	return c.sqliteConn.BeginTx(ctx, options)
}

func (c *readerConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	prepared, err := c.prepared.get(c.sqliteConn, query)
	if err != nil {
		return nil, err
	}
	return prepared.(driver.StmtQueryContext).QueryContext(ctx, args)
}

func (c *readerConn) Close() error {
	c.prepared.empty()
	return c.sqliteConn.Close()
}
