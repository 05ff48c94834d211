package cluster_test

import (
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
)

// post has the room "from" send three stored notes, and waits until their owner has taken them.
func (n *node) post(to cluster.Place) {
	n.rig.Helper()
	n.emit(room("from"), realm.Post{Room: to.Room, Account: to.Account, Count: 3, Stored: true})
	n.rig.eventually("the notes are taken", func() bool { return n.QueuedBytes() == 0 })
}

// withNotesWaiting returns a sender, and a node that has a place and has put three notes for it aside.
func withNotesWaiting(t *testing.T, to cluster.Place) (r *rig, sender, paused *node) {
	r, nodes := start(t, 2)
	sender, paused = nodes[0], nodes[1]
	sender.open("from")
	hold, err := paused.Find(r.Context(), to, cluster.Keep)
	r.must(err)
	defer hold.Release()
	paused.engine.Pause("realm", true)
	sender.post(to)
	// This is refused, once the notes have been looked at.
	paused.emit(to, realm.Read{})
	return r, sender, paused
}

func TestMailThatWaitsForAListenerIsNotOvertaken(t *testing.T) {
	t.Parallel()
	for kind, to := range map[string]cluster.Place{"room": room("to"), "account": account("ada")} {
		t.Run(kind+" resumes", func(t *testing.T) {
			_, sender, paused := withNotesWaiting(t, to)
			resume := paused.stall()
			sender.post(to)
			paused.engine.Pause("realm", false)
			resume()
			sender.reads(to, realm.Reading{Notes: 6})
		})
		t.Run(kind+" drains", func(t *testing.T) {
			r, sender, paused := withNotesWaiting(t, to)
			r.must(paused.empty())
			sender.post(to)
			paused.stop()
			sender.reads(to, realm.Reading{Notes: 6})
		})
		t.Run(kind+" falls idle", func(t *testing.T) {
			r, sender, paused := withNotesWaiting(t, to)
			paused.emit(account("idle"), realm.Read{})
			r.eventually("what is idle is given up", func() bool {
				r.passHour()
				_, err := paused.Owner(r.Context(), account("idle"))
				return err != nil && !paused.has("to")
			})
			sender.emit(room("from"), realm.Post{Room: to.Room, Account: to.Account, Count: 3, Stored: true})
			if !paused.engine.Tenant().Has(to) {
				t.Error("the place can be given up without its mail")
			}
			paused.engine.Pause("realm", false)
			sender.reads(to, realm.Reading{Notes: 6})
		})
	}
}

func TestMailThatWaitsFollowsAnAccount(t *testing.T) {
	_, sender, paused := withNotesWaiting(t, account("ada"))
	sender.join("ada", "from")
	sender.read(account("ada"))
	sender.post(account("ada"))
	paused.engine.Pause("realm", false)
	sender.reads(account("ada"), realm.Reading{Notes: 6, Comings: 1})
}

func (n *node) uninstall() {
	types, err := n.engine.Build().Types.With()
	n.rig.must(err)
	build, err := n.engine.Link(types, nil, nil)
	n.rig.must(err)
	_, err = n.engine.Install(build)
	n.rig.must(err)
}

func TestMailThatWaitsForItsPluginFollowsARoom(t *testing.T) {
	r, sender, other := withNotesWaiting(t, room("to"))
	other.uninstall()
	r.must(other.empty())
	sender.post(room("to"))
	other.stop()
	sender.reads(room("to"), realm.Reading{Notes: 6})
}

func TestMailThatWaitsForTheLimitOfRoomsIsNotOvertaken(t *testing.T) {
	r, nodes := start(t, 1)
	sender := nodes[0]
	sender.open("from")
	r.roomLimit = crowdRooms
	full := r.add()
	full.crowd()
	hold, err := full.Find(r.Context(), room("to"), cluster.Keep)
	r.must(err)
	sender.post(room("to"))
	hold.Release()

	full.loseNATS()
	if _, shed := full.Shed(room("to")); !shed {
		t.Error("the room went nowhere")
	}
	sender.open("to")
	sender.post(room("to"))
	full.regainNATS()
	sender.reads(room("to"), realm.Reading{Notes: 6})
}

func TestErasingEndsMailThatWaitsOnAnotherNode(t *testing.T) {
	t.Parallel()
	for kind, stored := range map[string]bool{"stored": true, "not stored": false} {
		t.Run(kind, func(t *testing.T) {
			r, nodes := start(t, 2)
			a, b := nodes[0], nodes[1]
			a.open("from")
			b.emit(account("ada"), realm.Gift{To: "ada", N: 1})
			a.loseNATS()
			a.emit(room("from"), realm.Post{Account: "ada", Count: 5, Stored: stored})
			if b.engine.Erase(r.briefly(), "ada") == nil {
				t.Error("it was erased while mail for it waited")
			}
			a.regainNATS()
			r.must(b.engine.Erase(r.Context(), "ada"))
			r.eventually("no mail waits", func() bool { return a.QueuedBytes() == 0 })
			a.reads(account("ada"), realm.Reading{})
		})
	}
}
