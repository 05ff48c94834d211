package gateway_test

import (
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// herald declares a new schema, and broadcasts its types during the swap itself.
func herald(name string) *plugin.Plugin {
	p := declare(name, `<schema name="`+name+`"><message name="Lane" from="client" lane="5"/><message name="Loose" delivery="unordered"/>`+
		`<message name="Last" delivery="latest"><field name="n" type="int"/></message></schema>`)
	plugin.OnLoad(plugin.Handle, func(tx *plugin.Tx, _ plugin.Load) error {
		tx.Broadcast(plugin.Dynamic{Type: name + ".Lane"})
		tx.Broadcast(plugin.Dynamic{Type: name + ".Loose"})
		for n := range 3 {
			tx.Broadcast(plugin.Dynamic{Type: name + ".Last", Fields: map[string]any{"n": n}})
		}
		return nil
	}, plugin.In(p))
	return p
}

func TestTypesArriveBeforeTheMessagesThatNeedThem(t *testing.T) {
	t.Parallel()
	const reloads = 6
	r := start(t, gateway.Config{Transport: rough})
	players := []*player{r.join("ann", ""), r.join("bob", ""), r.join("cy", "cellar")}
	// Each reload also removes the schema before it, whose messages are still on their way.
	for i := range reloads {
		r.install(herald(fmt.Sprint("news", i)))
	}
	for _, p := range players {
		r.must(p.Sync(r.ctx))
		seen := map[string]int{}
		for len(p.seen) > 0 {
			seen[<-p.seen]++
		}
		for i := range reloads {
			for _, line := range []string{"news%d.Lane{}", "news%d.Loose{}", `news%d.Last{"n":2}`} {
				if seen[fmt.Sprintf(line, i)] != 1 || len(seen) != 3*reloads {
					t.Fatalf("%s got %v", p.Account(), seen)
				}
			}
		}
		r.must(p.SendJSON(fmt.Sprintf("news%d.Lane", reloads-1), nil))
		wantError(t, p.SendJSON("news0.Lane", nil), nil, "has no message")
	}
}

func TestAReloadLosesAndReordersNothing(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: rough})
	install := func(version int) {
		var extra strings.Builder
		for i := range version {
			fmt.Fprintf(&extra, `<message name="Extra%d"/>`, i)
		}
		p := r.gameWith("</schema>", extra.String()+"</schema>")
		plugin.On("game.Ping", plugin.Handle, func(tx *plugin.Tx, m plugin.Dynamic) error {
			tx.Reply(plugin.Dynamic{Type: "game.Pong", Fields: m.Fields})
			return nil
		}, plugin.In(p))
		r.install(p)
	}
	install(0)
	ann := r.join("ann", "")
	const batch, batches = 100, 12
	for b := range batches {
		for n := range batch {
			r.must(ann.Send(game.Ping{N: int64(b*batch + n)}))
		}
		ann.want(pong(b))
		install(b % 4)
	}
	for n := batches; n < batch*batches; n++ {
		ann.want(pong(n))
	}
	ann.wantNoMore()
}

func TestAReloadSendsOnlyTheSchemasThatChanged(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.installGame(nil)
	b, _ := r.joinBare("ann")
	kindsUpToSync := func() (kinds []session.Kind) {
		b.send(session.Frame{Kind: session.KindSync, Tag: 1}.Append(nil))
		for _, frame := range b.upTo(session.KindSync) {
			kinds = append(kinds, frame.Kind)
		}
		return kinds
	}
	r.installGame(nil)
	if kinds := kindsUpToSync(); len(kinds) != 1 {
		t.Errorf("after a change of code alone came frames of the kinds %v", kinds)
	}
	p, _ := r.game(nil)
	r.install(p, declare("more", `<schema name="more"><message name="M"/></schema>`))
	if kinds := kindsUpToSync(); len(kinds) != 3 || kinds[0] != session.KindSchema || kinds[1] != session.KindTypes {
		t.Errorf("after one new schema came frames of the kinds %v", kinds)
	}
}

func TestARegistryLargerThanTheQueueIsLearnt(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: udp.Config{Config: transport.Config{MaxQueue: 400 << 10}}})
	var plugins []*plugin.Plugin
	for i := range 4 {
		text := fmt.Appendf(nil, `<schema name="big%d">`, i)
		for j := range 300 {
			// Random defaults do not compress.
			noise := make([]byte, 400)
			rand.Read(noise)
			text = fmt.Appendf(text, `<message name="M%d" from="client"><field name="s" type="string" default="%x"/></message>`, j, noise)
		}
		plugins = append(plugins, declare(fmt.Sprint("big", i), string(text)+"</schema>"))
	}
	r.install(plugins...)
	ann := r.join("ann", "")
	r.must(ann.SendJSON("big3.M299", nil))
	if ann.wantNoMore(); ann.Stats().BytesReceived < 400<<10 {
		t.Errorf("the types took only %d bytes", ann.Stats().BytesReceived)
	}
}

func TestAClientLearnsNothingOfClassesOrOfOthersMessages(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	p := r.gameWith("</schema>", `<class name="Vault"><field name="combination" type="string" default="swordfish"/></class></schema>`)
	plugin.On("game.Do", plugin.Handle, func(tx *plugin.Tx, _ plugin.Dynamic) error {
		tx.Reply(plugin.Dynamic{Type: "game.Pong", Fields: map[string]any{"text": "swordfish"}})
		return nil
	}, plugin.In(p))
	r.install(p)
	b, frames := r.joinBare("bob")
	ann := r.join("ann", "")
	ann.do("")
	ann.want(`game.Pong{"n":0,"text":"swordfish"}`)
	b.send(session.Frame{Kind: session.KindSync, Tag: 1}.Append(nil))
	var all []byte
	for _, frame := range append(frames, b.upTo(session.KindSync)...) {
		if all = append(all, frame.Body...); frame.Kind == session.KindSchema {
			unpacker, err := zlib.NewReader(bytes.NewReader(frame.Body))
			r.must(err)
			text, err := io.ReadAll(unpacker)
			r.must(err)
			all = append(all, text...)
		}
	}
	for word, want := range map[string]bool{"Paint": true, "Vault": false, "combination": false, "swordfish": false} {
		if bytes.Contains(all, []byte(word)) != want {
			t.Errorf("%s should be known: %v", word, want)
		}
	}
}

const coats = `<field name="coats" type="uint8" max="3" default="1"/>`

func TestOlderAndNewerClientsCarryOn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		changes []string
		sends   map[string]any
		heard   string
		want    game.Paint
	}{
		"older": {
			[]string{coats, `<field name="coats" type="uint8" default="1"/><field name="gloss" type="int" default="5"/>`,
				`<value name="green"/>`, `<value name="green"/><value name="blue"/>`, `name="Paint"`, `name="Daub" was="Paint"`},
			map[string]any{"colour": "blue", "coats": 200, "gloss": 9},
			"map[coats:2 colour:green gloss:5]", game.Paint{Colour: 2, Coats: 200},
		},
		"newer": {[]string{coats, ""}, map[string]any{"colour": "green"}, "map[colour:green]", game.Paint{Colour: game.ColourGreen, Coats: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, gateway.Config{})
			p := r.gameWith(c.changes...)
			plugin.On("game.Paint", plugin.Handle, func(tx *plugin.Tx, m plugin.Dynamic) error {
				tx.Reply(plugin.Dynamic{Type: "game.Paint", Fields: c.sends})
				return r.note("%v", m.Fields)
			}, plugin.In(p))
			r.install(p)
			got := make(chan game.Paint, 1)
			ann := r.joinWith("ann", func(c *client.Client) { client.On(c, func(m game.Paint) { got <- m }) })
			r.must(ann.Send(game.Paint{Colour: game.ColourGreen, Coats: 2}))
			r.want(c.heard)
			wantNext(t, got, c.want)
		})
	}
}

func TestAClientBuiltForOtherTypesIsToldToUpdate(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	early := &player{rig: r, Client: r.joinWith("ann", nil)}
	p := r.gameWith(coats, `<field name="coats" type="string"/>`)
	plugin.On("game.Do", plugin.Handle, func(tx *plugin.Tx, _ plugin.Dynamic) error {
		tx.Reply(plugin.Dynamic{Type: "game.Paint"})
		return nil
	}, plugin.In(p))
	r.install(p)
	early.wantClosed(client.ErrOutdated, "game.Paint.coats")

	_, err := r.dial(client.Options{Token: r.token("bob"), Schemas: []*abi.Schema{game.Schema}})
	wantError(t, err, client.ErrOutdated, "game.Paint.coats")

	// Without Options.Schemas, the first use finds out.
	sender := r.join("cy", "")
	wantError(t, sender.Send(game.Paint{}), client.ErrOutdated, "game.Paint.coats")
	receiver := r.join("di", "")
	client.On(receiver.Client, func(game.Paint) { t.Error("the handler ran") })
	receiver.do("")
	receiver.wantClosed(client.ErrOutdated, "game.Paint.coats")
}

func TestAMessageThatARemovalOvertakesGetsANotice(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.installGame(nil)
	var ann *player
	link := r.relayed(func() { ann = r.join("ann", "") })
	link.cut.Store(true)
	r.must(ann.Send(game.Ping{}))
	r.install()
	link.cut.Store(false)
	ann.want(fmt.Sprintf("the server did not run a message: no message has the type ID %#08x", uint32(abi.IDOf("game.Ping"))))
}

func TestAnOutdatedClientNeitherJoinsNorReplacesAnybody(t *testing.T) {
	t.Parallel()
	r := startWith(t, gateway.Config{}, dispatch.Limits{RoomLinger: time.Millisecond})
	p := r.gameWith(coats, `<field name="coats" type="string"/>`)
	plugin.OnUnload(plugin.Observe, func(tx *plugin.Tx, _ plugin.Unload) error { return r.note("%s closed", tx.Room()) }, plugin.In(p))
	r.install(p, r.door())
	ann := r.join("ann", "")
	_, err := r.dial(client.Options{Token: r.token("ann"), Room: "cellar", Schemas: []*abi.Schema{game.Schema}})
	wantError(t, err, client.ErrOutdated, "game.Paint.coats")
	r.want("ann joined main", "cellar closed")
	ann.wantNoMore()
}

func TestAClientThatNeverAcceptsTheTypesLosesItsSeat(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{MaxPlayers: 1, Transport: udp.Config{Config: transport.Config{AdmitTimeout: time.Second}}})
	r.install(r.door())
	b := r.dialBare()
	b.send(session.SignIn{Token: r.token("ann")}.Append(nil))
	b.wantClosed(transport.CodeTimeout, "did not accept the server's types")
	r.join("bob", "")
	r.want("bob joined main")
}
