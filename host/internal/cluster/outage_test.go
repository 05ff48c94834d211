package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
)

func (n *node) loseNATS() {
	n.nats.Cut()
	n.rig.eventually("NATS is away", func() bool { return !n.Connected() })
}

func (n *node) regainNATS() {
	n.nats.Mend()
	n.rig.eventually("NATS is back", n.Connected)
}

func (r *rig) connect() *pgx.Conn {
	r.Helper()
	conn, err := pgx.Connect(r.Context(), r.postgres)
	r.must(err)
	return conn
}

func (r *rig) number(query string) (n int64) {
	r.Helper()
	conn := r.connect()
	defer conn.Close(r.Context())
	r.must(conn.QueryRow(r.Context(), query).Scan(&n))
	return n
}

func (r *rig) execute(statements string) {
	r.Helper()
	conn := r.connect()
	defer conn.Close(r.Context())
	_, err := conn.Exec(r.Context(), statements)
	r.must(err)
}

func (n *node) has(name string) bool { return len(n.engine.Rooms(name)) == 1 }

func (n *node) isTold() {
	n.rig.Helper()
	select {
	case <-n.Lease().Lost():
	case <-time.After(patience):
		n.rig.Error("the node was never told that its lease is gone")
	}
}

func TestANodeThatLosesPostgresAloneIsTold(t *testing.T) {
	r, nodes := startWithTerm(t, 2, cluster.DefaultTerm)
	a, b := nodes[0], nodes[1]
	a.open("from")
	b.open("to")
	post := realm.Post{Room: "to", Count: 1, Stored: true}
	a.emit(room("from"), post)
	a.postgres.Cut()
	confirmed := make(chan bool)
	go func() {
		answers, err := a.engine.Emit(r.Context(), []dispatch.Order{order(room("from"), post)})
		confirmed <- err == nil && answers[0].Refused == nil
	}()
	a.isTold()
	a.postgres.Mend()
	if a.stop(); <-confirmed {
		t.Error("it confirmed a write")
	}
	b.emit(room("from"), post)
	b.reads(room("to"), realm.Reading{Notes: 2})
}

func TestANodeIsToldByAnHeirThatItNeverKnew(t *testing.T) {
	r, nodes := startWithTerm(t, 1, cluster.DefaultTerm)
	nodes[0].postgres.Cut()
	r.add()
	nodes[0].isTold()
}

func TestDrainingNeedsNoNATS(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("match", "empty")
	b.open("to")
	ada := a.join("ada", "match")
	a.emit(room("empty"), realm.Ring{})
	a.loseNATS()
	for _, stored := range []bool{true, false} {
		a.emit(room("match"), realm.Post{Room: "to", Count: 3, Stored: stored})
	}
	a.drain()
	ada.arrives()
	r.eventually("a room that no client follows arrives", func() bool { return b.has("empty") })
	b.reads(room("empty"), realm.Reading{Rings: 1})
	b.reads(room("to"), realm.Reading{Notes: 6})
	b.reads(room("match"), realm.Reading{Comings: 1})
}

func TestARoomPlaysOnWhileItsMailHoldsUpADrain(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("match")
	b.open("to")
	ada := a.join("ada", "match")
	// The link must be idle, or the mail would wait behind what it carries.
	a.read(room("to"))
	r.eventually("the link is idle", func() bool { return a.QueuedBytes() == 0 })
	b.loseNATS()
	before := a.Traffic().Requests
	a.emit(room("match"), realm.Post{Room: "to", Count: 3})
	r.eventually("the mail is sent again", func() bool { return a.Traffic().Requests > before+1 })
	if err := a.Drain(r.briefly()); !errors.Is(err, context.DeadlineExceeded) || !a.has("match") {
		t.Fatalf("the drain stopped the room, and ended with %v", err)
	}
	ada.send(realm.Mark{})
	ada.hears(`{"text":"mark 1"}`)
	b.nats.Mend()
	a.drain()
	ada.arrives()
	b.reads(room("to"), realm.Reading{Notes: 3})
}

func TestADrainWaitsForALateNode(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("match")
	ada := a.join("ada", "match")
	r.execute(fmt.Sprintf(`CREATE FUNCTION lag_behind() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.expires = now() + interval '5 minutes'; RETURN NEW; END $$;
		CREATE TRIGGER lag_behind BEFORE UPDATE ON thwonk_leases FOR EACH ROW WHEN (NEW.node = %d) EXECUTE FUNCTION lag_behind()`, b.Lease().Node))
	r.must(b.Refresh())
	if err := a.Drain(r.briefly()); !errors.Is(err, context.DeadlineExceeded) || !a.has("match") {
		t.Fatalf("the drain did not wait, and ended with %v", err)
	}
	r.execute("CREATE OR REPLACE FUNCTION lag_behind() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$")
	a.drain()
	ada.arrives()
}

func TestNothingWaitsForNATSForEver(t *testing.T) {
	r, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("here")
	b.open("there")
	ada, bob := a.join("ada", "here"), b.join("bob", "there")
	a.loseNATS()
	if _, err := a.Find(r.briefly(), account("bob"), cluster.Bring); err == nil {
		t.Fatal("the account came without NATS")
	}
	ada.send(realm.Gift{To: "bob", N: 2})
	ada.hears(`{"type":"realm.Gift","reason":"failed","text":"another node did not answer in time, and it may have run"}`)

	// The sign-in that was given up does not throw the player out afterwards.
	a.regainNATS()
	ada.send(realm.Gift{To: "bob", N: 1})
	ada.hears(`{"total":3}`)
	bob.send(realm.Mark{})
	bob.hears(`{"text":"mark 1"}`)
}

func TestAReopenedRoomCannotOvertakeItsInheritedLetters(t *testing.T) {
	r, nodes := start(t, 2)
	dead, heir := nodes[0], nodes[1]
	dead.open("from")
	heir.open("r1", "r2", "r3", "r4", "r5")
	// The lightest node cannot inherit, since its database is gone for the moment.
	light := r.add()
	light.open("to")
	dead.loseNATS()
	heir.loseNATS()
	post := realm.Post{Room: "to", Count: 3, Stored: true}
	dead.emit(room("from"), post)
	light.postgres.Cut()
	dead.kill()
	r.eventually("the letters are inherited", func() bool { return r.number("SELECT count(*) FROM thwonk_leases") < 3 })
	light.postgres.Mend()
	owner := heir
	hold, err := heir.Find(r.Context(), room("from"), cluster.Open)
	if elsewhere, ok := errors.AsType[*cluster.ElsewhereError](err); ok {
		owner = r.nodeOf(elsewhere.Peer)
	}
	hold.Release()
	owner.emit(room("from"), post)
	heir.nats.Mend()
	light.reads(room("to"), realm.Reading{Notes: 6})
}

func TestLettersOfASenderThatHasMovedAreInheritedInOrder(t *testing.T) {
	r, nodes := start(t, 2)
	first, second := nodes[0], nodes[1]
	last := r.add()
	last.open("to", "r1", "r2", "r3", "r4", "r5")
	first.open("from", "near")
	// The first node's IDs run ahead of the second's.
	first.emit(room("from"), realm.Post{Room: "near", Count: 100, Stored: true})
	post := realm.Post{Room: "to", Count: 20, Stored: true}
	first.loseNATS()
	second.loseNATS()
	first.emit(room("from"), post)
	r.must(errors.Join(last.Refresh(), first.Refresh()))
	if to, shed := first.Shed(room("from")); !shed || to.Node != second.Lease().Node {
		t.Fatalf("the room went to %q", to.Name)
	}
	second.emit(room("from"), post)
	second.kill()
	first.nats.Mend()
	last.reads(room("to"), realm.Reading{Notes: 40})
}
