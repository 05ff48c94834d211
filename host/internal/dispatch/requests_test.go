package dispatch_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func shop(options ...plugin.Option) *plugin.Plugin {
	g, in := newGame()
	game.OnBuy(plugin.Guard, func(_ *plugin.Tx, buy game.Buy) error {
		if buy.Item == "banned" {
			return plugin.Veto("not here")
		}
		return nil
	}, in)
	game.OnBuy(plugin.Handle, func(tx *plugin.Tx, buy game.Buy) error {
		switch buy.Item {
		case "dear":
			tx.Reply(game.Bought{Price: 1})
			return errors.New("too dear")
		case "bug":
			panic("a private detail")
		case "wrong":
			tx.Reply(game.Note{})
		case "twice":
			tx.Reply(game.Bought{})
			tx.Reply(game.Bought{})
		case "sword":
			tx.Reply(game.Bought{Price: 9})
		}
		return nil
	}, append(options, in)...)
	return g
}

const hidden = "a plugin could not handle it; the server's log says why"

var purchases = []struct{ item, reason, text string }{
	{"sword", "", ""},
	{"dear", "rejected", "too dear"},
	{"banned", "vetoed", "not here"},
	{"bug", "failed", hidden},
	{"wrong", "failed", hidden},
	{"twice", "failed", hidden},
	{"silence", "failed", "no plugin replied"},
}

// Each asker meets a handler in its own room, in another room and offline.
func TestRequestsAlwaysGetOneAnswer(t *testing.T) {
	for _, buyer := range []string{"ann", "bob", "offline"} {
		run(t, dispatch.Config{}, func(r *rig) {
			mod, in := newMod("mod")
			game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
				tx.Request(uint64(do.N), game.Buy{Item: do.What, Buyer: buyer})
				return nil
			}, in)
			game.OnBought(plugin.Handle, func(tx *plugin.Tx, m game.Bought) error { r.note(fmt.Sprint(tx.Tag(), m, tx.Room())); return nil }, in)
			plugin.OnRefused(plugin.Handle, func(tx *plugin.Tx, m plugin.Refused) error { r.note(fmt.Sprint(tx.Tag(), m)); return nil }, in)
			bystander, in := newMod("bystander")
			game.OnBought(plugin.Observe, noting[game.Bought](r, "overheard"), in)
			r.install(shop(game.BuyAtBuyer), mod, bystander)
			ann := r.join("ann", "main")
			r.join("bob", "side")
			for _, p := range purchases {
				buy := game.Buy{Item: p.item, Buyer: buyer}
				toClient := fmt.Sprintf(`ann <- thwonk.Refused{"type":"game.Buy","reason":%q,"text":%q}`, p.reason, p.text)
				toPlugin := fmt.Sprintf("7 {game.Buy %s %s}", p.reason, p.text)
				toOperator := p.text
				if p.reason == "" {
					toClient, toPlugin, toOperator = `ann <- game.Bought{"price":9}`, "7 {9}main", "game.Bought"
				}
				ann.send(buy)
				r.want(toClient)
				ann.say(p.item, 7)
				r.want(toPlugin)
				if p.text == hidden && p.item != "bug" {
					continue // Three faults of the operator's would pause the handler.
				}
				answers, err := r.engine.Emit(r.Context(), []dispatch.Order{{Type: buy.TypeInfo().ID, Data: buy.AppendMsgpack(nil)}})
				if err != nil {
					r.Fatal(err)
				} else if a := answers[0]; a.Refused != nil {
					r.note(a.Refused.Text)
				} else {
					r.note(a.Type.Name)
				}
				r.want(toOperator)
			}
		})
	}
}

func TestARequestWithNoHandlerSaysSo(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		g, in := newGame()
		game.OnBuy(plugin.Observe, func(*plugin.Tx, game.Buy) error { return nil }, in)
		r.install(g)
		r.join("ann", "main").send(game.Buy{Item: "sword"})
		r.want(`ann <- thwonk.Refused{"type":"game.Buy","reason":"failed","text":"it is a request, and no plugin that is loaded has a handler for it"}`)
	})
}

func TestObserversWaitForAHandlerAtAnotherHolder(t *testing.T) {
	run(t, dispatch.Config{}, func(r *rig) {
		mod, in := newMod("mod")
		game.OnBuy(plugin.Observe, func(tx *plugin.Tx, buy game.Buy) error { r.note(buy.Item, tx.Room()); return nil }, in)
		r.install(shop(game.BuyAtBuyer), mod)
		ann := r.join("ann", "main")
		ann.send(game.Buy{Item: "dear", Buyer: "far"})
		r.want(`ann <- thwonk.Refused{"type":"game.Buy","reason":"rejected","text":"too dear"}`)
		ann.send(game.Buy{Item: "sword", Buyer: "far"})
		r.want(`ann <- game.Bought{"price":9}`, "sword main")
	})
}

func TestRequestOpensItsRoomOrIsRefused(t *testing.T) {
	run(t, dispatch.Config{Limits: dispatch.Limits{Rooms: 2}}, func(r *rig) {
		mod, in := newMod("mod")
		game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error { tx.EmitIn(do.What, game.Buy{Item: "sword"}); return nil }, in)
		game.OnBought(plugin.Handle, func(tx *plugin.Tx, _ game.Bought) error { r.note("bought", tx.Room()); return nil }, in)
		plugin.OnRefused(plugin.Handle, func(_ *plugin.Tx, m plugin.Refused) error { r.note(m.Text); return nil }, in)
		r.install(shop(), mod)
		ann := r.join("ann", "main")
		ann.say("side", 0)
		r.want("bought main")
		ann.say("third", 0)
		r.want("its room could not be opened")
	})
}
