// Package storetest gives tests a PostgreSQL store of their own. It imports no
// other package of this module.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres returns the URL of an empty SQL schema that is dropped after the
// test. It skips the test unless THWONK_TEST_POSTGRES names a server.
func Postgres(t testing.TB) string {
	t.Helper()
	server := os.Getenv("THWONK_TEST_POSTGRES")
	if server == "" {
		t.Skip("THWONK_TEST_POSTGRES is not set; .ci/postgres runs a command with a PostgreSQL server")
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("THWONK_TEST_POSTGRES is not a URL")
	}
	exec := func(statement string) {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, server)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, statement); err != nil {
			t.Fatal(err)
		}
	}
	schema := "test_" + strings.ToLower(rand.Text())
	exec("CREATE SCHEMA " + schema)
	t.Cleanup(func() { exec("DROP SCHEMA " + schema + " CASCADE") })
	options := address.Query()
	options.Set("search_path", schema)
	address.RawQuery = options.Encode()
	return address.String()
}
