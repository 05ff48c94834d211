package dispatch_test

import (
	"fmt"
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const hello = ` <- game.Note{"text":"hello"}`

func TestSendsReachTheirAudience(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		note := game.Note{Text: "hello"}
		g, _ := script(map[string]func(*plugin.Tx, int64) error{
			"all":   func(tx *plugin.Tx, _ int64) error { tx.Broadcast(note); return nil },
			"far":   func(tx *plugin.Tx, _ int64) error { tx.Send("nobody", note); tx.Send("cy", note); return nil },
			"enter": func(tx *plugin.Tx, _ int64) error { tx.JoinGroup("red", tx.Sender()); return nil },
			"exit": func(tx *plugin.Tx, _ int64) error {
				tx.SendGroup("red", note)
				tx.LeaveGroup("red", tx.Sender())
				return nil
			},
			"list": func(tx *plugin.Tx, _ int64) error { r.note(fmt.Sprint(tx.Members("red"))); return nil },
		})
		r.install(g)
		ann, bob, cy := r.join("ann", "main"), r.join("bob", "main"), r.join("cy", "side")
		ann.say("all", 0)
		r.want("ann"+hello, "bob"+hello)
		ann.say("far", 0)
		r.want("cy" + hello)
		for _, c := range []*client{bob, bob, ann, cy} {
			c.say("enter", 0)
		}
		bob.say("exit", 0)
		bob.say("list", 0)
		r.want("bob"+hello, "ann"+hello, "[ann]")
		ann.leave()
		bob.say("list", 0)
		r.want("[]")
	})
}

func TestApprovalRunsPerRecipientAndMayOnlyVeto(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g := shop()
		game.OnDo(plugin.Handle, func(tx *plugin.Tx, _ game.Do) error {
			game.EnsureItem(tx, "bob")
			tx.Broadcast(game.Note{Text: "hello"})
			return nil
		}, plugin.In(g))
		game.OnNote(plugin.Approve, func(tx *plugin.Tx, _ game.Note) error {
			if _, ignored := game.FindItem(tx, tx.Account()); ignored {
				return plugin.Veto("ignored")
			}
			if tx.Account() == "cy" {
				game.EnsureCounter(tx)
			}
			return nil
		}, plugin.In(g))
		game.OnBought(plugin.Approve, func(*plugin.Tx, game.Bought) error { return plugin.Veto("not for you") }, plugin.In(g))
		r.install(g)
		ann := r.join("ann", "main")
		r.join("bob", "main")
		r.join("cy", "main")
		ann.say("", 0)
		r.want("ann" + hello)
		r.wantLog("may only read and veto")
		ann.send(game.Buy{Item: "sword"})
		r.want(`ann <- thwonk.Refused{"type":"game.Buy","reason":"vetoed","text":"not for you"}`)
	})
}

func TestTaggedSendsReportEachRecipientOnce(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		tagged := func(tag int64) plugin.Message {
			return plugin.Tracked(game.Note{Text: "hello"}, plugin.Tracking{Tag: uint64(tag)})
		}
		g, in := script(map[string]func(*plugin.Tx, int64) error{
			"all":    func(tx *plugin.Tx, tag int64) error { tx.Broadcast(tagged(tag)); return nil },
			"cy":     func(tx *plugin.Tx, tag int64) error { tx.Send("cy", tagged(tag)); return nil },
			"cancel": func(tx *plugin.Tx, tag int64) error { tx.CancelSend(uint64(tag)); return nil },
			"emit":   func(tx *plugin.Tx, tag int64) error { tx.Emit(tagged(tag)); return nil },
		})
		plugin.OnDelivered(plugin.Handle, func(tx *plugin.Tx, m plugin.Delivered) error { r.note(fmt.Sprint(m), tx.Room()); return nil }, in)
		plugin.OnUndelivered(plugin.Handle, func(_ *plugin.Tx, m plugin.Undelivered) error { r.note(fmt.Sprint(m)); return nil }, in)
		r.install(g)
		ann, bob := r.join("ann", "main"), r.join("bob", "main")
		ann.say("all", 1)
		ann.do(func() {
			ann.receipts[0].Delivered()
			ann.receipts[0].Delivered()
			bob.receipts[0].Undelivered(dispatch.Unconfirmed)
		})
		r.want("ann"+hello, "bob"+hello, "{1 ann} main", "{1 bob unconfirmed}")

		ann.say("cy", 2)
		r.want("{2 cy offline}")
		cy := r.join("cy", "side")
		ann.say("cy", 3)
		ann.say("cy", 4)
		r.want("cy"+hello, "cy"+hello)
		ann.say("cancel", 3)
		r.want("cy stopped")
		cy.do(func() {
			cy.receipts[0].Delivered()
			cy.receipts[1].Delivered()
		})
		r.want("{4 cy} main")
		ann.say("emit", 5)
		r.wantLog("only a send to clients can be tracked")
	})
}
