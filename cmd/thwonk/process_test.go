package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

const (
	tradeFolder = "../../testdata/plugins/trade"
	// patience is far longer than anything should take, even on a loaded machine.
	patience = 3 * time.Minute
)

// totals is a trade.Totals.
type totals struct {
	Coins, Paid, Received, Misordered, Given, Steps, Minted, Rung, Closures int64
	Gems                                                                    []int64
}

// site is the folders and the database of a server that runs in a process of its own.
type site struct {
	*testing.T
	dir, data, plugins string
	// postgres is empty for SQLite.
	postgres string
	process  *exec.Cmd
	exited   chan struct{}
	flags    []string
	info     host.ServerInfo
}

func newSite(t *testing.T) *site {
	s := newEmptySite(t)
	s.must(gen.Build(tradeFolder, s.pluginFile()))
	return s
}

func newEmptySite(t *testing.T) *site {
	s := &site{T: t, dir: t.TempDir()}
	s.data, s.plugins = filepath.Join(s.dir, "data"), filepath.Join(s.dir, "plugins")
	s.must(os.Mkdir(s.plugins, 0o755))
	t.Cleanup(func() {
		s.kill()
		log := s.log()
		// A process that is killed cannot report a race by its exit code.
		if _, race, found := strings.Cut(log, "DATA RACE"); found {
			t.Error("the server has a race:", race[:min(len(race), 4000)])
		}
		if t.Failed() {
			t.Logf("the server's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return s
}

func newPostgresSite(t *testing.T) *site { return onPostgres(t, newSite) }

func onPostgres(t *testing.T, open func(*testing.T) *site) *site {
	address, err := url.Parse(os.Getenv("THWONK_TEST_POSTGRES"))
	if err != nil || address.Scheme == "" {
		t.Skip("THWONK_TEST_POSTGRES is not the URL of a database; .ci/postgres starts one")
	}
	s, schema, query := open(t), "test_"+strings.ToLower(rand.Text()), address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	s.postgres = address.String()
	s.execute("CREATE SCHEMA " + schema)
	t.Cleanup(func() {
		s.kill()
		s.execute("DROP SCHEMA " + schema + " CASCADE")
	})
	return s
}

func onBothDatabases(t *testing.T, test func(*site)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *site{"sqlite": newSite, "postgres": newPostgresSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(open(t))
		})
	}
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) pluginFile() string { return filepath.Join(s.plugins, "trade.wasm") }

func (s *site) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command("thwonk", args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), storeVariable+"="+s.postgres)
	return cmd
}

// run runs a command to its end, and checks that it prints each of parts.
func (s *site) run(succeeds bool, command string, parts ...string) string {
	s.Helper()
	output, err := s.command(strings.Fields(command)...).CombinedOutput()
	if (err == nil) != succeeds {
		s.Fatalf("thwonk %s ended with %v:\n%s", command, err, output)
	}
	for _, part := range parts {
		if !bytes.Contains(output, []byte(part)) {
			s.Fatalf("thwonk %s did not print %q:\n%s", command, part, output)
		}
	}
	return string(output)
}

const serveCommand = "serve --listen 127.0.0.1:0 --admin 127.0.0.1:0"

// launch starts the server and does not wait for it.
func (s *site) launch() {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.must(err)
	defer log.Close()
	process, exited := s.command(append(strings.Fields(serveCommand), s.flags...)...), make(chan struct{})
	process.Stderr = log
	s.must(process.Start())
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // ProcessState has the outcome.
		close(exited)
	}()
}

func (s *site) start() {
	s.Helper()
	before, _ := host.ReadServerInfo(s.data)
	s.launch()
	s.await("the server to be ready", func() bool {
		select {
		case <-s.exited:
			s.Fatal("the server ended by itself")
		default:
		}
		s.info, _ = host.ReadServerInfo(s.data)
		return s.info.Token != "" && s.info.Token != before.Token
	})
}

func (s *site) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill() // It may have ended already.
		<-s.exited
	}
}

func (s *site) terminate() {
	s.Helper()
	if err := s.process.Process.Signal(syscall.SIGTERM); err != nil {
		s.Skipf("SIGTERM cannot be sent here: %v", err)
	}
	if <-s.exited; !s.process.ProcessState.Success() {
		s.Fatal("the server ended with", s.process.ProcessState)
	}
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("gave up waiting for", what)
		}
	}
}

// database connects as an operator would. The caller closes it.
func (s *site) database() *sql.DB {
	driver, name := "pgx", s.postgres
	if name == "" {
		driver, name = "sqlite", filepath.Join(s.data, "store.db")+"?_pragma=busy_timeout(60000)"
	}
	db, err := sql.Open(driver, name)
	s.must(err)
	return db
}

func (s *site) execute(statement string) {
	s.Helper()
	db := s.database()
	defer db.Close()
	_, err := db.Exec(statement)
	s.must(err)
}

func (s *site) number(query string) (n int64) {
	s.Helper()
	db := s.database()
	defer db.Close()
	s.must(db.QueryRow(query).Scan(&n))
	return n
}

func (s *site) dial(account, room string) *client.Client {
	s.Helper()
	token, err := host.MintToken(s.data, account, time.Hour)
	s.must(err)
	c, err := client.Dial(s.Context(), s.info.URL, client.Options{Token: token, Room: room, Timeout: patience})
	s.must(err)
	// Closing takes a while once the server has been killed.
	s.Cleanup(func() { go c.Close() })
	return c
}

func callTrade(ctx context.Context, c *client.Client, request, fields string) (got totals, err error) {
	reply, err := c.CallJSON(ctx, "trade."+request, []byte("{"+fields+"}"))
	if err != nil {
		return got, fmt.Errorf("%s of %s: %w", request, c.Account(), err)
	}
	return got, json.Unmarshal(reply, &got)
}

func (s *site) call(c *client.Client, request, fields string) totals {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	got, err := callTrade(ctx, c, request, fields)
	s.must(err)
	return got
}

func (s *site) equal(what string, got, want int64) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %d, want %d", what, got, want)
	}
}
