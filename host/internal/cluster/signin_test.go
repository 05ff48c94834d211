package cluster_test

import (
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
)

const replaced = "dismissed: the account has signed in elsewhere"

func TestAClientOnItsWayReplacesNoNewerSignIn(t *testing.T) {
	t.Parallel()
	// The room "there" is on another node than the rest. With no goal, the client follows a drain.
	for _, rooms := range [][2]string{{"there", "here"}, {"there", "there"}, {"near", "there"}, {"near", "here"}, {"", "there"}, {"", "here"}} {
		goal, newersRoom := rooms[0], rooms[1]
		t.Run("to "+goal+" and in "+newersRoom, func(t *testing.T) {
			_, nodes := start(t, 2)
			a, b := nodes[0], nodes[1]
			a.open("here", "near")
			b.open("there")
			older := a.join("ada", "here")
			if older.gate.Lock(); goal == "" {
				a.drain()
			} else {
				older.send(realm.Go{Room: goal})
			}
			<-older.leaving
			newer := b.join("ada", newersRoom)
			older.gate.Unlock()
			select {
			case <-older.settled:
				t.Fatal("the older client came in")
			case got := <-older.heard:
				if got != replaced {
					t.Fatal("the older client heard", got)
				}
			}
			newer.send(realm.Mark{})
			newer.hears(`{"text":"mark 1"}`)
		})
	}
}

func TestOfTwoClientsOnTheirWayTheNewerStays(t *testing.T) {
	_, nodes := start(t, 2)
	a, b := nodes[0], nodes[1]
	a.open("here")
	b.open("there")
	setOut := func(from, to string) *player {
		p := a.join("ada", from)
		p.gate.Lock()
		p.send(realm.Go{Room: to})
		<-p.leaving
		return p
	}
	older, newer := setOut("here", "there"), setOut("there", "here")
	older.gate.Unlock()
	older.arrives()
	newer.gate.Unlock()
	newer.arrives()
	older.hears(replaced)
}
