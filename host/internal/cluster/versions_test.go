package cluster_test

import (
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
)

// edited is the realm with a changed schema.
type edited struct {
	abi.Program
	changes *strings.Replacer
}

func (e edited) Manifest() *abi.Manifest {
	manifest := *e.Program.Manifest()
	manifest.Schema = e.changes.Replace(manifest.Schema)
	return &manifest
}

func TestAClassChangesBetweenTwoMoves(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("match")
	ada := a.join("ada", "match")
	ada.send(realm.Mark{})
	ada.hears(`{"text":"mark 1"}`)
	next := func() abi.Program {
		return edited{newRealm(), strings.NewReplacer(
			`<class name="Slate">`, `<class name="Slate" persist="true">`,
			`<class name="Pouch" scope="account">`, `<class name="Pouch" scope="account" persist="true">`,
			`<field name="comings" type="int64"/></class>`, `<field name="comings" type="int64"/><field name="extra" type="int64" default="7"/></class>`,
		)}
	}
	b.install(next())
	a.drain()
	ada.arrives()
	r.eventually("what has become persistent is stored", func() bool {
		return r.number("SELECT count(*) FROM realm_slate, realm_pouch WHERE _room = 'match' AND extra = 7 AND pebbles = 1") == 1
	})

	// This node still runs the older version, which must not lose the newer field.
	r.must(b.Refresh())
	c := r.add()
	b.drain()
	ada.arrives().send(realm.Mark{})
	ada.hears(`{"text":"mark 2"}`)
	c.reads(account("ada"), realm.Reading{Marks: 2, Pebbles: 2, Comings: 1})
	if extra := r.number("SELECT extra FROM realm_slate WHERE _room = 'match'"); extra != 7 {
		t.Fatal("the newer field holds", extra)
	}
}

func TestALoneServerBecomesAClusterAndGoesBack(t *testing.T) {
	r, _ := start(t, 0)
	post := realm.Post{Account: "ada", Count: 50, Stored: true}
	alone := r.launch(false)
	alone.emit(room("from"), post)
	alone.emit(room("from"), realm.Wind{Ms: hour, Stored: true})
	alone.stop()

	a, b := r.add(), r.add()
	r.eventually("the timer's room reopens", func() bool { return a.has("from") || b.has("from") })
	a.emit(room("from"), post)
	b.emit(room("from"), realm.Post{Account: "bob", Count: 1, Stored: true})
	b.reads(account("ada"), realm.Reading{Notes: 100})
	a.emit(room("from"), post)
	a.kill()
	b.kill()

	alone = r.launch(false)
	alone.emit(room("from"), post)
	alone.emit(room("from"), realm.Post{Account: "cy", Count: 1, Stored: true})
	alone.reads(account("ada"), realm.Reading{Notes: 200})
	alone.reads(account("cy"), realm.Reading{Notes: 1})
	r.eventually("only the timer is left", func() bool { return r.number("SELECT count(*) FROM thwonk_letters") == 1 })
	if boxes := r.number("SELECT count(*) FROM realm_mailbox"); boxes != 3 {
		t.Fatalf("three accounts have %d mailboxes, so an ID was used twice", boxes)
	}
}
