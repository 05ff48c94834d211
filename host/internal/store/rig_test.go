package store

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/store/storetest"
	"github.com/thwonk-host/thwonk/host/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const shop = `
	<class name="Player" scope="account" persist="true">
		<field name="score" type="int" index="true" min="-1000"/>
		<field name="period" type="string"/>
		<field name="items" type="ownsmany" related="Item" inverse="holder"/>
		<field name="badges" type="ownsmany" related="Item"/>
	</class>
	<class name="Item" scope="account" persist="true">
		<field name="name" type="string" length="16"/>
		<field name="holder" type="ref" index="true"/>
	</class>
	<class name="Node" persist="true" key="n">
		<field name="n" type="uint64"/>
		<field name="parent" type="ref"/>
		<field name="children" type="ownsmany" related="Node" inverse="parent"/>
	</class>`

var ada, bob, lobby = Space{Account: "ada"}, Space{Account: "bob"}, Space{Room: "lobby"}

// rig is a store of the schema "s" that a test can close and open again.
type rig struct {
	*Store
	t      testing.TB
	config Config
	limits limits
	types  *registry.Registry
}

func sqliteConfig(t testing.TB) Config {
	return Config{Path: filepath.Join(t.TempDir(), "a store#1%.db")}
}

func postgresConfig(t testing.TB) Config { return Config{URL: storetest.Postgres(t)} }

func newRig(t testing.TB, config Config) *rig {
	r := &rig{t: t, config: config, limits: defaultLimits}
	t.Cleanup(r.close)
	return r
}

// onBoth runs a test on each database, with the store open.
func onBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for name, config := range map[string]func(testing.TB) Config{"sqlite": sqliteConfig, "postgres": postgresConfig} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, config(t))
			r.reopen()
			test(t, r)
		})
	}
}

func (r *rig) must(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatal(err)
	}
}

// ctx ends only if something hangs.
func (r *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *rig) close() {
	r.t.Helper()
	if s := r.Store; s != nil {
		r.Store = nil
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		r.must(s.Close(ctx))
	}
}

func (r *rig) reopen() {
	r.t.Helper()
	r.close()
	s, err := open(r.config, r.limits)
	r.must(err)
	r.Store, r.types = s, s.Types()
}

func parse(t testing.TB, declarations string) *registry.Schema {
	t.Helper()
	schema, err := registry.ParseNamed("s.xml", "s", []byte("<schema>"+declarations+"</schema>"))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func (r *rig) migrate(declarations string) {
	r.t.Helper()
	types, err := r.types.With(parse(r.t, declarations))
	r.must(err)
	r.must(r.Migrate(types))
	r.types = types
}

func (r *rig) class(name string) *registry.Type { return r.types.Widest(abi.IDOf("s." + name)) }

func (r *rig) row(class string, space Space, id uint64, json string) Row {
	r.t.Helper()
	layout := r.class(class)
	fields, err := layout.Body.FromJSON(nil, []byte(json))
	r.must(err)
	return Row{Layout: layout, Space: space, ID: id, Fields: fields}
}

func (r *rig) put(rows ...Row) uint64 { return r.Append(&Changes{Put: rows}) }

func (r *rig) wait() {
	r.t.Helper()
	r.must(r.Wait(r.ctx()))
}

// want checks a space's objects, each given as in `Item 7 {"name":"axe"}`.
func (r *rig) want(space Space, want ...string) {
	r.t.Helper()
	rows, _, err := r.Load(r.ctx(), space)
	r.must(err)
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprintf("%s %d %s", strings.TrimPrefix(row.Layout.Name, "s."), row.ID, row.Layout.Body.ToJSON(nil, row.Fields)))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Errorf("%v holds\n%s\nwant\n%s", space, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// operator is someone else's connection to the database.
func (r *rig) operator() *sql.DB {
	r.t.Helper()
	db, err := openDatabase(r.config, false)
	r.must(err)
	r.t.Cleanup(func() { r.must(db.close()) })
	return db.writers
}

func (r *rig) exec(statement string) {
	r.t.Helper()
	_, err := r.operator().Exec(statement)
	r.must(err)
}

func (r *rig) wantSQL(query, want string) {
	r.t.Helper()
	var got string
	if r.must(r.operator().QueryRow(query).Scan(&got)); got != want {
		r.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

// hold keeps commits from starting until release is called.
func (r *rig) hold() (release func()) {
	r.wait()
	r.writing.Lock()
	// Only this batch can be taken meanwhile, so later changes share the next.
	r.Append(&Changes{})
	r.update(func(q *backlog) { q.seal(q.batches[0]) })
	return r.writing.Unlock
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// wantError checks that err holds each of the parts that | separates in want.
func wantError(t testing.TB, err error, want string) {
	t.Helper()
	for part := range strings.SplitSeq(want, "|") {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v\nwant one with %q", err, part)
		}
	}
}
