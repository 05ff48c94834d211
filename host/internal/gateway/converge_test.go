package gateway_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// herd is a random history. An account's name is its team's and a digit, and each
// hidden value names who may see it.
type herd struct {
	*farmRig
	random  *rand.Rand
	farmers map[string]*farmer
	// replayed is each farmer's view as its events have built it.
	replayed map[string]map[abi.Ref]string
}

var herders = []string{"red1", "red2", "blue1", "blue2"}

func (h *herd) join(account string) {
	view, team := map[abi.Ref]string{}, account[:len(account)-1]
	p := h.enterWith(account, func(c *client.Client) {
		client.Watch(c, func(kind client.EventKind, o client.Typed[farm.CowFields]) {
			if o.Visible("price") && !strings.HasPrefix(o.Fields.Price, "HIDDEN "+account) || o.Visible("plan") && !strings.HasPrefix(o.Fields.Plan, "HIDDEN "+team) {
				h.Errorf("%s saw %s", account, o.JSON())
			}
			if _, known := view[o.ID]; known == (kind == client.Added) {
				h.Errorf("%s got %s out of turn for %s", account, kind, o.JSON())
			}
			if view[o.ID] = fmt.Sprint(o.Fields); kind == client.Removed {
				delete(view, o.ID)
			}
		})
	})
	p.run(func(tx *plugin.Tx) { tx.JoinGroup(team, account) })
	h.farmers[account], h.replayed[account] = p, view
}

func (h *herd) write(step int64) func(*plugin.Tx) {
	tag, what, account := h.random.Int64N(12), h.random.IntN(8), herders[h.random.IntN(len(herders))]
	return func(tx *plugin.Tx) {
		c, team := farm.EnsureCow(tx, tag), account[:len(account)-1]
		switch c.SetLedger("HIDDEN"); what {
		case 0:
			c.Destroy()
		case 1, 2:
			c.SetOwner(account)
			c.SetPrice(fmt.Sprint("HIDDEN ", account, " ", step))
		case 3:
			c.ShowTo(team)
			c.SetPlan(fmt.Sprint("HIDDEN ", team, " ", step))
		case 4:
			c.SetMeals(append(c.Meals(), step))
		case 5:
			c.SetBrand(strings.Repeat("PUBLIC", 1+int(step%150)))
		default:
			c.SetWeight(step)
		}
	}
}

// permitted returns what the plugin's own objects say that an account may see.
func (h *herd) permitted(account string) map[abi.Ref]string {
	views := make(chan map[abi.Ref]string, 1)
	h.farmers[account].run(func(tx *plugin.Tx) {
		view := map[abi.Ref]string{}
		for c := range farm.EachCow(tx) {
			fields := farm.CowFields{Tag: c.Tag(), Weight: c.Weight(), Meals: c.Meals(), Brand: c.Brand(), Price: "unknown"}
			if c.Owner() == account {
				fields.Price = c.Price()
			}
			if strings.HasPrefix(c.Plan(), "HIDDEN "+account[:len(account)-1]) {
				fields.Plan = c.Plan()
			}
			view[c.Ref()] = fmt.Sprint(fields)
		}
		views <- view
	})
	return <-views
}

// holdsText looks at every offset, since state is packed in bits, lowest first.
func holdsText(frames []session.Frame, text string) bool {
	return slices.ContainsFunc(frames, func(f session.Frame) bool {
		for shift := range 8 {
			shifted := append(bytes.Clone(f.Body), 0)
			for i := range f.Body {
				shifted[i] = shifted[i]>>shift | shifted[i+1]<<(8-shift)
			}
			if bytes.Contains(shifted, []byte(text)) {
				return true
			}
		}
		return false
	})
}

func TestEveryClientEndsWithItsPermittedView(t *testing.T) {
	t.Parallel()
	looser := []string{`<field name="brand" type="string"/>`, `<field name="brand" type="string" length="2000"/>`}
	wider := []string{`<field name="plan" type="string"/>`, `<field name="plan" type="string"/><field name="rival" type="string"/>`}
	versions := [][]string{nil, looser, slices.Concat(looser, wider)}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := &herd{start(t, gateway.Config{Transport: rough}).farm(), rand.New(rand.NewPCG(seed, 1)), map[string]*farmer{}, map[string]map[abi.Ref]string{}}
			for _, version := range versions {
				h.install(h.plugin(version...))
			}
			for _, account := range herders {
				h.join(account)
			}
			stranger, _ := h.joinBare("stranger")
			for step := range int64(400) {
				switch account, roll := herders[h.random.IntN(len(herders))], h.random.IntN(100); roll {
				case 0:
					h.join(account)
				case 1, 2:
					h.install(h.plugin(versions[h.random.IntN(len(versions))]...))
				default:
					h.must(h.farmers[account].Send(h.job(h.write(step))))
				}
				stranger.until(func() bool { return true })
				time.Sleep(time.Millisecond)
			}
			for _, p := range h.farmers {
				p.synced()
			}
			for account, p := range h.farmers {
				want, got := h.permitted(account), map[abi.Ref]string{}
				for _, c := range p.cows() {
					got[c.ID] = fmt.Sprint(c.Fields)
				}
				if len(want) == 0 || !maps.Equal(got, want) || !maps.Equal(h.replayed[account], want) {
					t.Errorf("%s has\n%v\nand from its events\n%v\nwant\n%v", account, got, h.replayed[account], want)
				}
			}
			stranger.send(session.Frame{Kind: session.KindSync, Tag: 1}.Append(nil))
			frames := stranger.upTo(session.KindSync)
			if public, hidden := holdsText(frames, "PUBLIC"), holdsText(frames, "HIDDEN"); !public || hidden {
				t.Errorf("a stranger's bytes have public text: %v, and hidden text: %v", public, hidden)
			}
		})
	}
}
