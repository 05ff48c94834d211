package admin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/store/storetest"
	"github.com/thwonk-host/thwonk/internal/natstest"
)

// fleet is what the nodes of one cluster share.
type fleet struct {
	*testing.T
	store string
	nats  *natstest.Server
}

func newFleet(t *testing.T) fleet {
	t.Parallel()
	return fleet{t, storetest.Postgres(t), natstest.Start(t)}
}

// prepare makes a node that has not started, with files, as names and contents, in its folder.
func (f fleet) prepare(name string, files ...string) *server {
	// A loaded machine must not end a lease.
	s := prepare(f, host.Config{Workers: 1, Store: f.store, Cluster: host.Cluster{NATS: f.nats.URL, Name: name, LeaseSeconds: 20}})
	s.write(files...)
	return s
}

func (f fleet) node(name string, files ...string) *server {
	f.Helper()
	s := f.prepare(name, files...)
	s.start()
	return s
}

// query returns the text that a statement on the store gives.
func (f fleet) query(statement string, args ...any) (text string) {
	f.Helper()
	conn, err := pgx.Connect(f.Context(), f.store)
	if err != nil {
		f.Fatal(err)
	}
	defer conn.Close(f.Context())
	if err := conn.QueryRow(f.Context(), statement, args...).Scan(&text); err != nil {
		f.Fatal(err)
	}
	return text
}

// giveTurn makes it seem that a node is in the middle of a rollout.
func (f fleet) giveTurn(node int64) {
	f.query(`UPDATE thwonk_shared SET value = convert_to(jsonb_set(convert_from(value, 'UTF8')::jsonb, '{leader}', to_jsonb($1::bigint))::text, 'UTF8')
		WHERE topic = 'plugins' AND name = 'set' RETURNING name`, node)
}

// stallTurn gives the turn to a node that has stopped answering. Its lease runs out with end.
func (f fleet) stallTurn() (end func()) {
	// It needs a number in turn, since a lower one that is not on the roster counts as dead.
	dead, err := strconv.ParseInt(f.query(`WITH next AS (UPDATE thwonk_store SET opened = opened + 1 RETURNING opened)
		INSERT INTO thwonk_leases SELECT opened, 200, 'none', now() + interval '1 hour', '{}' FROM next RETURNING node::text`), 10, 64)
	if err != nil {
		f.Fatal(err)
	}
	f.giveTurn(dead)
	return func() { f.query(`UPDATE thwonk_leases SET expires = now() WHERE node = $1 RETURNING tag`, dead) }
}

func (s *server) write(files ...string) {
	s.Helper()
	for i := 0; i < len(files); i += 2 {
		// A scan must not see half of it.
		draft := filepath.Join(s.config.Plugins, ".draft")
		s.must(os.WriteFile(draft, []byte(files[i+1]), 0o600))
		s.must(os.Rename(draft, filepath.Join(s.config.Plugins, files[i])))
	}
}

func (s *server) logged(text string) int {
	return strings.Count(s.log.String(), text)
}

// shows waits until a route's answer has a text.
func (s *server) shows(path, text string) {
	s.Helper()
	s.await(text+" in "+path, func() bool {
		_, _, answer := s.ask("GET "+path, "")
		return strings.Contains(answer, text)
	})
}

type nodeEntry struct {
	Name, State, Version string
	Self                 bool
	Number               int64
	Report               *struct {
		Generation int
		NATS       bool
	}
}

func (s *server) self() nodeEntry {
	s.Helper()
	for _, node := range get[[]nodeEntry](s, "/api/nodes") {
		if node.Self {
			return node
		}
	}
	s.Fatal("the node does not list itself")
	return nodeEntry{}
}

// meet waits until each node knows that all serve.
func meet(nodes ...*server) {
	for _, s := range nodes {
		s.await("a full roster", func() bool {
			return strings.Contains(s.want("GET /metrics", "", 200), fmt.Sprintf(`thwonk_cluster_nodes{state="serving"} %d`, len(nodes)))
		})
	}
}

// notes is a schema with a persistent class of those fields.
func notes(fields ...string) string {
	text := `<schema name="notes"><class name="Note" persist="true">`
	for _, name := range fields {
		text += `<field name="` + name + `" type="int"/>`
	}
	return text + `</class></schema>`
}
