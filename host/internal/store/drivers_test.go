package store

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestADatabaseElsewhereNeedsAnSSLMode(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for url, allowed := range map[string]bool{
		"postgres://localhost/db": true, "postgres://[::1]/db": true, "host=/run/postgresql": true,
		"postgres://db.example/db?sslmode=verify-full": true, "postgres://db.example/db?sslmode=disable": true,
		"postgres://db.example/db": false, "postgres://localhost,db.example/db": false,
	} {
		config, err := pgx.ParseConfig(url)
		if err != nil {
			t.Fatal(err)
		}
		if err := checkSSLMode(url, config); (err == nil) != allowed {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

// SQLite passes over a pragma that it does not know.
func TestSQLiteSyncsAllTheWayToTheDisk(t *testing.T) {
	db, err := openSQLite(filepath.Join(t.TempDir(), "store.db"), false)
	if err != nil {
		t.Fatal(err)
	}
	defer db.close()
	for _, pool := range []*sql.DB{db.writers, db.readers} {
		for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1"} {
			var got string
			if err := pool.QueryRow("PRAGMA " + pragma).Scan(&got); err != nil || got != want {
				t.Errorf("%s is %q, want %s: %v", pragma, got, want, err)
			}
		}
	}
}
