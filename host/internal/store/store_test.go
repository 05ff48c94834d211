package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/internal/proxytest"
)

func TestRelations(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(shop)
		r.put(r.row("Item", ada, 3, `{"holder":1}`), r.row("Item", ada, 2, `{"name":"axe","holder":1}`), r.row("Item", ada, 4, `{"holder":99}`),
			r.row("Player", ada, 1, `{"badges":[4,3,4]}`),
			r.row("Node", lobby, 1, `{}`), r.row("Node", lobby, 2, `{"parent":1}`), r.row("Node", Space{Room: "ada"}, 2, `{"parent":1}`))
		r.reopen()
		r.want(ada, `Player 1 {"score":0,"period":"","items":[2,3],"badges":[3,4]}`,
			`Item 2 {"name":"axe","holder":1}`, `Item 3 {"name":"","holder":1}`, `Item 4 {"name":"","holder":0}`)
		r.want(lobby, `Node 1 {"n":0,"parent":0,"children":[2]}`, `Node 2 {"n":0,"parent":1,"children":[]}`)
		r.want(Space{Room: "ada"}, `Node 2 {"n":0,"parent":0,"children":[]}`)
		r.wantSQL(`SELECT p._account FROM s_player p JOIN s_item i ON i.holder = p._id WHERE i.name = 'axe'`, "ada")
		r.wantSQL(`SELECT sum(_member) FROM s_player_badges`, "7")

		r.Append(&Changes{Delete: []Row{r.row("Player", ada, 1, ``), r.row("Item", ada, 3, ``), r.row("Node", lobby, 1, ``)}})
		r.want(ada, `Item 2 {"name":"axe","holder":0}`, `Item 4 {"name":"","holder":0}`)
		r.want(lobby, `Node 2 {"n":0,"parent":0,"children":[]}`)
		r.wantSQL(`SELECT count(*) FROM s_player_badges`, "0")
	})
}

func TestLoadWaitsOnlyForItsSpace(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(shop)
		r.put(r.row("Item", ada, 1, `{"name":"axe"}`))
		release := r.hold()
		epoch := r.Append(&Changes{Put: []Row{r.row("Item", bob, 1, `{"name":"axe"}`)}, Left: []Space{ada}})
		r.want(lobby)
		for _, space := range []Space{ada, bob} {
			ctx, cancel := context.WithTimeout(r.ctx(), 20*time.Millisecond)
			_, _, err := r.Load(ctx, space)
			cancel()
			wantError(t, err, "waiting for the database")
		}
		if r.Stored() >= epoch {
			t.Error("the move counts as stored before its commit")
		}
		release()
		r.want(ada)
		r.want(bob, `Item 1 {"name":"axe","holder":0}`)
	})
}

func TestLetters(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.Append(&Changes{Letters: []Letter{{ID: 3}, {ID: 1, Account: "a\x00\xff", Data: []byte("one")}, {ID: 2}}, LastID: 9})
		r.reopen()
		release := r.hold()
		r.Append(&Changes{Letters: []Letter{{ID: 2, Data: []byte("replaced")}, {ID: 3, Data: []byte("three")}, {ID: 4}}, LastID: 5})
		r.Append(&Changes{Delivered: []uint64{2, 4}})
		r.update(func(q *backlog) {
			if b := q.batches[1]; len(b.letters) != 1 || len(b.delivered) != 1 {
				t.Errorf("bound for SQL are %v and %v; want neither to hold the letter 4", b.letters, b.delivered)
			}
		})
		release()
		lastID, letters, err := r.Recover()
		r.must(err)
		if want := []Letter{{1, "a\x00\xff", []byte("one")}, {3, "", []byte("three")}}; lastID != 9 || !reflect.DeepEqual(letters, want) {
			t.Errorf("recovered %d and %v", lastID, letters)
		}
	})
}

func TestKeys(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		long := incompressible(20000)
		var c Changes
		for i := range 300 {
			c.Keys = append(c.Keys, Key{"ada", fmt.Sprint(i), []byte{byte(i)}})
		}
		c.Keys = append(c.Keys, Key{"", long, []byte("old")}, Key{"", "empty\x00", nil})
		r.Append(&c)
		r.reopen()
		_, keys, err := r.Load(r.ctx(), ada)
		if r.must(err); !reflect.DeepEqual(keys, c.Keys[44:300]) {
			t.Errorf("loaded the keys %v", keys)
		}
		release := r.hold()
		r.Append(&Changes{Keys: []Key{{"", "new", []byte("new")}}})
		answers, err := r.OperatorKeys(r.ctx(), []string{long, "new", "empty\x00", "7", "none"})
		release()
		if r.must(err); len(answers) != 3 || string(answers[long]) != "old" || string(answers["new"]) != "new" {
			t.Errorf("found %.40q", answers)
		}

		r.exec(`UPDATE thwonk_keys SET stored_ns = 1 WHERE account = 'ada'`)
		r.limits.heartbeat = time.Millisecond
		r.reopen()
		r.until("the old keys are pruned", func() bool {
			_, keys, err := r.Load(r.ctx(), ada)
			return err == nil && len(keys) == 0
		})
		r.wantSQL(`SELECT count(*) FROM thwonk_keys`, "3")
	})
}

func TestExportAndErase(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(shop)
		const secret = "very secret"
		r.Append(&Changes{
			Put:     []Row{r.row("Player", ada, 1, `{"period":"`+secret+`","badges":[2]}`), r.row("Item", bob, 2, `{"holder":1}`)},
			Letters: []Letter{{1, "ada", []byte(secret)}, {2, "bob", nil}, {3, "", nil}},
			Keys:    []Key{{"ada", secret, []byte{1}}, {"", "kept", nil}},
		})
		got, err := r.Export(r.ctx(), "ada")
		r.must(err)
		const want = `{"account":"ada","objects":[{"class":"s.Player","id":1,"data":{"score":0,"period":"very secret","items":[],"badges":[2]}}],` +
			`"keys":[{"name":"very secret","answer":"AQ=="}],"letters":[{"id":1,"data":"dmVyeSBzZWNyZXQ="}]}`
		if string(got) != want {
			t.Errorf("exported %s", got)
		}
		release := r.hold()
		r.put(r.row("Item", ada, 3, `{"name":"before"}`))
		r.Erase("ada")
		r.Erase("")
		r.put(r.row("Item", ada, 4, `{"name":"after"}`))
		release()
		r.want(ada, `Item 4 {"name":"after","holder":0}`)
		r.want(bob, `Item 2 {"name":"","holder":0}`)
		if r.config.URL == "" {
			for _, suffix := range []string{"", "-wal"} {
				data, err := os.ReadFile(r.config.Path + suffix)
				if r.must(err); bytes.Contains(data, []byte(secret)) {
					t.Errorf("the file store%s still holds erased data", suffix)
				}
			}
		}
		r.wantSQL(`SELECT (SELECT count(*) FROM thwonk_keys) || ' ' || (SELECT sum(id) FROM thwonk_letters) || ' ' || count(*) FROM s_player_badges`, "1 5 0")
	})
}

func TestEditsByHand(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(shop)
		r.exec(`INSERT INTO s_player (_id, _account, score) VALUES (7, 'ada', 5)`)
		r.want(ada, `Player 7 {"score":5,"period":"","items":[],"badges":[]}`)
		r.exec(`UPDATE s_player SET score = -2000`)
		_, _, err := r.Load(r.ctx(), ada)
		wantError(t, err, `table s_player, column score, _id 7, _account "ada"|-1000`)
	})
}

func TestRefusesANewerFormat(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.close()
		r.exec(`UPDATE thwonk_store SET format = 2`)
		_, err := Open(r.config)
		wantError(t, err, "format 2|reads format 1")
		_, err = Plan(r.config)
		wantError(t, err, "format 2")
	})
}

func TestClosed(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.Store
		r.close()
		epoch := s.Append(&Changes{LastID: 1})
		if err := s.Wait(r.ctx()); !errors.Is(err, ErrClosed) || !errors.Is(s.Err(), ErrClosed) || s.Stored() >= epoch {
			t.Errorf("after Close, Wait gives %v and Err %v", err, s.Err())
		}
	})
}

func TestErrorsHoldNoPassword(t *testing.T) {
	missing := filepath.ToSlash(t.TempDir())
	for _, url := range []string{
		"postgres://ada:hunter2@127.0.0.1:port/db", "postgres://ada:hun/ter2@127.0.0.1/db", "password='hunter2 host=127.0.0.1",
		"postgres://ada:hunter2@127.0.0.1/db?sslmode=verify-full&sslrootcert=" + missing, "postgres://ada:hunter2@" + proxytest.Start(t, "").Address + "/db",
	} {
		if _, err := Open(Config{URL: url}); err == nil || strings.Contains(err.Error(), "ter2") {
			t.Errorf("%s gives the error %v", url, err)
		}
	}
}

func TestBackup(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqliteConfig(t))
	r.reopen()
	r.migrate(shop)
	r.put(r.row("Item", ada, 1, `{"name":"axe"}`))
	r.wait()
	copied := newRig(t, sqliteConfig(t))
	r.must(Backup(r.config.Path, copied.config.Path))
	if err := Backup(r.config.Path, copied.config.Path); !errors.Is(err, os.ErrExist) {
		t.Errorf("a backup over a file gives %v", err)
	}
	if err := Backup(r.config.Path+"x", copied.config.Path+"x"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a backup of nothing gives %v", err)
	}
	for _, path := range []string{r.config.Path, r.config.Path + "-wal", r.config.Path + "-shm", copied.config.Path} {
		info, err := os.Stat(path)
		if r.must(err); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
	r.want(ada, `Item 1 {"name":"axe","holder":0}`)
	r.close()
	if files, err := os.ReadDir(filepath.Dir(r.config.Path)); len(files) != 1 {
		t.Errorf("a closed store has the files %v, %v", files, err)
	}
	copied.reopen()
	copied.want(ada, `Item 1 {"name":"axe","holder":0}`)
}
