package replication

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const shared = `<class name="Runner">
	<group name="motion" to="room"><field name="x" type="int32"/></group>
	<group name="state" to="room" resend="100ms"><field name="hp" type="int32"/></group>
	<group name="own" to="owner"><field name="secret" type="int32"/></group>
	<group name="diary" to="room"><field name="diary" type="string" length="9000"/></group>
</class><class name="Spark"><group name="g" to="room"><field name="x" type="int32"/><field name="at" type="vec2"/></group></class>`

// crowdVersions give each Runner a near group too. All objects stand at the origin.
var crowdVersions = func() []string {
	first := strings.Replace(shared, "</class>", `<group name="close" to="near" radius="10"><field name="position" type="vec2"/></group></class>`, 1)
	return []string{first, strings.Replace(first, `"g"`, `"h"`, 1), strings.Replace(first, `"motion"`, `"moves"`, 1)}
}()

// crowd is a room in which nearly all is shared, and little goes wrong.
type crowd struct {
	*room
	*rand.Rand
	ids, gone []uint64
	made      uint64
	links     map[*client]*link
	// past has each object's row at each flush.
	past map[Time]map[uint64][]byte
}

type link struct {
	loss  float64
	delay Time
	// late have been reported as lost and may yet arrive.
	late   []*packet
	claims []claim
}

// claim is what a mark stands for: an object with at least this x, or its absence if thing is nil.
type claim struct {
	mark  Mark
	id    uint64
	thing *thing
	x     int
}

func (c *crowd) claim(player *client, mark Mark, ids ...uint64) {
	l := c.links[player]
	for _, id := range ids {
		made := claim{mark: mark, id: id, thing: c.things[id]}
		if made.thing != nil {
			made.x = c.number(id, 0)
		}
		l.claims = append(l.claims, made)
	}
	c.checkClaims(player)
}

func (c *crowd) checkClaims(player *client) {
	l := c.links[player]
	l.claims = slices.DeleteFunc(l.claims, func(m claim) bool {
		if c.things[m.id] != m.thing {
			return true
		}
		if !player.mirror.Reached(m.mark) {
			return false
		}
		if o := player.mirror.Object(m.id); (o == nil) != (m.thing == nil) || o != nil && must(strconv.Atoi(fieldJSON(o.Class.Body, o.Row, 0))) < m.x {
			c.Fatalf("mark %d came before the state of object %d", m.mark, m.id)
		}
		return true
	})
}

func (c *crowd) number(id uint64, field int) int {
	o := c.things[id]
	return must(strconv.Atoi(fieldJSON(c.registry.ByID(o.class).Body, o.row, field)))
}

func (c *crowd) admit() {
	player := c.join(fmt.Sprint("player", c.IntN(4)))
	player.mirror.config.Change = nil
	c.links[player] = &link{loss: []float64{0, 0.02, 0.1}[c.IntN(3)], delay: tickTime * []Time{0, 1, 3, 9, 70}[c.IntN(5)]}
}

func (c *crowd) act() {
	n, player := c.IntN(1000), c.clients[c.IntN(len(c.clients))]
	if n < 40 || len(c.ids) == 0 {
		c.made++
		id := c.made
		if len(c.gone) > 0 && n < 10 {
			id, c.gone = c.gone[len(c.gone)-1], c.gone[:len(c.gone)-1]
		}
		c.ids = append(c.ids, id)
		c.add(id, []string{"Runner", "Spark"}[id%2], fmt.Sprint("player", c.IntN(12)), "x", c.IntN(9999))
		for _, p := range c.clients {
			c.checkClaims(p)
		}
		return
	}
	switch id := c.ids[c.IntN(len(c.ids))]; {
	case n < 80 && len(c.ids) > 12:
		c.ids, c.gone = without(c.ids, id), append(c.gone, id)
		c.remove(id)
	case n < 85:
		c.things[id].owner = fmt.Sprint("player", c.IntN(12))
		c.SetOwner(id, c.things[id].owner)
	case n < 95:
		c.claim(player, player.Mark(id), id)
	case n < 98:
		_ = c.Act(id, []byte("waves"))
	case n < 100:
		player.Pause()
	case n < 104:
		player.SetBudget([]int{1500, DefaultBudget, DefaultBudget}[c.IntN(3)])
	case n == 104:
		player.Close()
		c.clients = without(c.clients, player)
		c.admit()
	case n < 110:
		c.claim(player, player.MarkAll(), slices.Concat(c.ids, c.gone)...)
	case n < 112:
		player.LookFrom(float32(100*c.IntN(2)), 0, 0)
	case n < 114:
		player.Follow(0)
		player.SetInput(player.input + 1)
	case n == 114:
		c.reload(crowdVersions[c.IntN(len(crowdVersions))])
	case n < 200 && id%2 == 0:
		c.change(id, "hp", c.number(id, 1)+c.IntN(1<<c.IntN(9)))
	case n < 240 && id%2 == 0:
		c.change(id, "diary", strconv.Quote(strings.Repeat("day ", []int{10, 20, 20, 20, 20, 200, 400}[c.IntN(7)])+fmt.Sprint(n)))
	default:
		// A long step and then short ones show a base that is too new.
		c.change(id, "x", c.number(id, 0)+c.IntN(1<<c.IntN(10)))
	}
}

func (c *crowd) step(actions int) (busy bool) {
	for range actions {
		c.act()
	}
	busy = c.flush() != Never
	c.past[c.now] = map[uint64][]byte{}
	for id, o := range c.things {
		c.past[c.now][id] = o.row
	}
	for _, player := range c.clients {
		if c.IntN(4) == 0 {
			player.Resume()
		}
		busy = busy || len(player.wire) > 0 || player.paused || player.due
		l := c.links[player]
		player.wire = slices.DeleteFunc(player.wire, func(p *packet) bool {
			switch {
			case c.now < p.at+l.delay || c.IntN(10) == 0:
				return false
			case c.Float64() < l.loss:
				p.receipt.Lost()
				l.late = append(l.late, p)
			default:
				player.deliver(p)
				c.checkPast(player)
				c.checkClaims(player)
			}
			return true
		})
		if len(l.late) > 0 && c.IntN(20) == 0 {
			player.apply(l.late[len(l.late)-1])
			l.late = nil
			c.checkPast(player)
		}
	}
	return busy
}

// checkPast holds each value against what the server had at the time that came with it.
func (c *crowd) checkPast(player *client) {
	for o := range player.mirror.All() {
		for i, f := range o.replica.fields {
			if at := o.replica.groups[f.group].at; o.Visible(i) {
				if got, want := fieldJSON(o.Class.Body, o.Row, i), fieldJSON(o.Class.Body, c.past[at][o.ID], i); got != want {
					c.Fatalf("field %d of object %d is %.40s and was %.40s", i, o.ID, got, want)
				}
			}
		}
	}
}

func (c *crowd) rest() {
	for i := 0; c.step(0); i++ {
		if i == 5000 {
			c.Fatal("the scene does not come to rest")
		}
	}
	for _, player := range c.clients {
		for id, want := range c.things {
			got := player.mirror.Object(id)
			if got == nil {
				c.Fatalf("%s lacks object %d", player.account, id)
			}
			for i, f := range got.Class.Body.Fields {
				visible := (f.Name != "secret" || want.owner == player.account) && (f.Name != "position" || player.at == point{})
				if got.Visible(i) != visible || fieldJSON(got.Class.Body, got.Row, i) != fieldJSON(got.Class.Body, want.row, i) {
					c.Fatalf("%s has the wrong %s of object %d", player.account, f.Name, id)
				}
			}
		}
		if player.mirror.Len() != len(c.things) || !player.mirror.Reached(player.lastMark) {
			c.Fatalf("%s has %d objects of %d, or has not reached its last mark", player.account, player.mirror.Len(), len(c.things))
		}
	}
}

func TestSharingSimulation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			c := &crowd{room: newRoom(t, crowdVersions[0]), Rand: rand.New(rand.NewPCG(uint64(seed), 2)), links: map[*client]*link{}, past: map[Time]map[uint64][]byte{}}
			for range 5 {
				c.admit()
			}
			sharing := 0
			for range 6 {
				for range 50 {
					c.step(c.IntN(10))
					for range c.clients[0].shared.all {
						sharing++
					}
				}
				c.rest()
			}
			if sharing < 300 {
				t.Errorf("only %d objects were shared in 300 ticks, which leaves that untried", sharing)
			}
		})
	}
}

// sparks returns a room whose clients share so many objects.
func sparks(t *testing.T, objects uint64, accounts ...string) *room {
	r := newRoom(t, shared)
	for _, account := range accounts {
		r.join(account)
	}
	r.settle()
	for id := range objects {
		r.add(id+1, "Spark", "")
	}
	r.settle()
	return r
}

func TestWhatAllSeeIsTrackedOnlyUntilALossIsMended(t *testing.T) {
	r := sparks(t, 1, "ada")
	c, o := r.clients[0], r.objects.Get(1)
	before := len(o.watchers)
	r.change(1, "x", 1)
	c.next().receipt.Lost()
	during := len(o.watchers)
	c.deliver(c.next())
	r.change(1, "x", 2)
	c.deliver(c.next())
	if c.has(1); before != 0 || during != 1 || len(o.watchers) != 0 {
		t.Errorf("it had %d, %d and %d watchers", before, during, len(o.watchers))
	}
}

func TestASharedGroupWaitsOutItsResendTime(t *testing.T) {
	r := sparks(t, 0, "ada")
	c := r.clients[0]
	r.add(2, "Runner", "")
	r.settle()
	r.change(2, "hp", 5)
	c.next().receipt.Lost()
	for range 4 {
		c.quiet()
	}
	c.deliver(c.next())
	c.has(2)
}

func TestABulletinSpansPackets(t *testing.T) {
	const objects = 1000
	r := sparks(t, objects, "ada", "bob")
	for id := range uint64(objects) {
		r.change(id+1, "x", id*id)
	}
	r.flush()
	ada := r.clients[0]
	first := len(ada.wire[0].receipt.shared)
	ada.wire[0].receipt.Lost()
	ada.wire = ada.wire[1:]
	tracked := len(slices.Collect(ada.sharable.all))
	if first == 0 || first > objects/2 || tracked != first {
		t.Errorf("a packet had %d objects, and its loss has %d tracked", first, tracked)
	}
	r.settle()
	for id := range uint64(objects) {
		ada.has(id + 1)
		r.clients[1].has(id + 1)
	}
}

func TestASilentClientCannotGrowTheOthers(t *testing.T) {
	r := sparks(t, 0, "ada", "mute")
	ada, mute := r.clients[0], r.clients[1]
	play := func(from, to uint64) {
		for id := from; id < to; id++ {
			r.add(id, "Spark", "")
			if r.remove(id - 1); id%4 == 0 {
				r.flush()
				ada.deliver(ada.wire...)
				ada.wire = nil
			}
		}
	}
	play(1, 8*spareCommonSlots+1)
	if ada.has(8 * spareCommonSlots); len(ada.entries) > 2*spareCommonSlots || r.objects.Len() > 2*spareCommonSlots {
		t.Fatalf("%d slots and %d objects piled up", len(ada.entries), r.objects.Len())
	}
	mute.Close()
	if play(8*spareCommonSlots+1, 8*spareCommonSlots+9); !ada.shares(r.objects.Get(8*spareCommonSlots + 8)) {
		t.Error("nothing is shared, though the silent client has gone")
	}
}

func TestALargePrivateViewCostsTheOthersLittle(t *testing.T) {
	r := newRoom(t, shared+`<class name="Item"><group name="g" to="owner"><field name="x" type="int"/></group></class>`)
	ada, hoarder := r.join("ada"), r.join("hoarder")
	for id := range uint64(5020) {
		r.add(id+1, []string{"Item", "Spark"}[id/5000], "hoarder")
	}
	if r.settle(); ada.mirror.Len() != 20 || hoarder.mirror.Len() != 5020 || len(ada.entries) > 500 {
		t.Errorf("%d objects take %d slots, beside a view of %d", ada.mirror.Len(), len(ada.entries), hoarder.mirror.Len())
	}
}

func TestSharedVersionsWrap(t *testing.T) {
	r := sparks(t, 1, "ada")
	c, g := r.clients[0], &r.objects.Get(1).groups[0]
	g.version, g.published = 1<<32-3, 1<<32-3
	r.change(1, "x", 1)
	c.deliver(c.next())
	r.change(1, "at", "[1,1]")
	for x := range 3 {
		c.next()
		r.change(1, "x", x+2)
	}
	c.apply(c.next())
	c.has(1)
}

func TestALatePacketCountsThoughItsObjectLeftAndReturned(t *testing.T) {
	r := sparks(t, 2, "ada")
	c := r.clients[0]
	r.change(1, "x", 1)
	r.change(2, "x", 1)
	late := c.next()
	r.remove(1)
	c.Mark(1)
	c.deliver(c.next())
	r.add(1, "Spark", "")
	c.deliver(c.next(), late)
	r.settle()
	c.has(1)
	c.has(2)
}

func TestAMarkOfAllCoversWhatNoBulletinHasToldOf(t *testing.T) {
	r := sparks(t, 0, "ada")
	c := r.clients[0]
	r.add(1, "Spark", "")
	mark := c.MarkAll()
	before := c.mirror.Reached(mark)
	if c.deliver(c.next()); before || !c.mirror.Reached(mark) {
		t.Errorf("the mark was reached before the object: %v", before)
	}
}

func TestAnInputGoesWithASharedPosition(t *testing.T) {
	r := newRoom(t, `<class name="Pawn"><group name="g" to="room"><field name="position" type="vec2"/></group></class>`)
	c := r.join("ada")
	r.settle()
	r.add(1, "Pawn", "ada")
	r.settle()
	for input := uint64(1); input < 4; input++ {
		c.SetInput(input)
		if r.settle(); c.mirror.Object(1).Input(0) != input || c.shares(r.objects.Get(1)) {
			t.Fatalf("the position came without input %d, or is shared again for nothing", input)
		}
	}
}

func TestAClosedViewerMarksNothing(t *testing.T) {
	r := sparks(t, 0, "ada", "bob")
	ada, bob := r.clients[0], r.clients[1]
	bob.Close()
	r.add(1, "Spark", "")
	if mark := bob.MarkAll(); mark != 0 || len(r.objects.Get(1).watchers) > 0 {
		t.Fatalf("it made mark %d, and %d viewers track the object", mark, len(r.objects.Get(1).watchers))
	}
	r.settle()
	ada.has(1)
}

func TestAMarkOfAllCoversWhatWasSentBeforeItWasSharedAgain(t *testing.T) {
	r := sparks(t, 1, "ada")
	c := r.clients[0]
	c.Mark(1)
	r.change(1, "x", 1)
	c.next()
	if !c.shares(r.objects.Get(1)) || c.MarkAll() == 0 {
		t.Error("the object is not shared, or the mark waits for nothing")
	}
}
