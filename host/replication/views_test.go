package replication

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
)

func TestGainingAndLosingTheRightToSee(t *testing.T) {
	r := newRoom(t, unit)
	r.add(1, "Unit", "ada", "secret", `"mine"`, "plan", `"ours"`, "hidden", `"nobody's"`)
	ada := r.join("ada")
	r.settle()
	ada.saw(`1 add at=[0,0] hp=0 pal=0 secret="mine"`)

	// The owner's body has been encoded by now, and a stranger must not be given it.
	bob := r.join("bob")
	p := bob.next()
	if p.holds("mine") || p.holds("ours") || p.holds("nobody") {
		t.Error("a stranger was sent a hidden value")
	}
	bob.deliver(p)
	r.SetOwner(1, "bob")
	r.SetSet(1, "red")
	ada.JoinSet("red")
	r.settle()
	ada.saw(`1 change at=[0,0] hp=0 pal=0 plan="ours"`)
	ada.wants(1, "secret", `""`)
	bob.saw(`1 add hp=0 pal=0`, `1 change at=[0,0] hp=0 pal=0 secret="mine"`)
	ada.LeaveSet("red")
	r.settle()
	ada.saw(`1 change at=[0,0] hp=0 pal=0`)
}

func TestNearHasHysteresisAndAnObjectReturnsWhole(t *testing.T) {
	r, c := playing(t, unit+ghost)
	r.add(2, "Ghost", "", "at", "[10.5,0]", "name", `"g"`)
	for _, step := range []struct{ at, event string }{
		{"[10.25,0]", ""}, {"[10,0]", `2 add at=[10,0] name="g"`}, {"[10.75,0]", `2 change at=[10.75,0] name="g"`},
		{"[11.25,0]", "2 remove"}, {"[10.5,0]", ""}, {"[0,-9]", `2 add at=[0,-9] name="g"`}, {"[3e38,-3e38]", "2 remove"},
	} {
		r.change(2, "at", step.at)
		r.settle()
		c.saw(strings.FieldsFunc(step.event, func(rune) bool { return false })...)
	}
	r.remove(2)
	c.quiet()
}

func TestLeavingViewAndThenDestructionIsOneRemoval(t *testing.T) {
	r, c := playing(t, unit+ghost)
	r.add(2, "Ghost", "")
	r.settle()
	r.change(2, "at", "[99,0]")
	left := c.next()
	r.remove(2)
	c.apply(left)
	left.receipt.Lost()
	r.settle()
	c.saw(`2 add at=[0,0] name=""`, "2 remove")
}

func TestViewpoint(t *testing.T) {
	r := newRoom(t, ghost)
	c := r.join("ada")
	sees := func(want uint64) {
		t.Helper()
		if r.settle(); c.mirror.Object(want) == nil || c.mirror.Len() != 1 {
			t.Fatalf("does not see object %d alone: %q", want, c.events)
		}
	}
	for id := range uint64(4) {
		r.add(id+1, "Ghost", "", "at", fmt.Sprintf("[%d,0]", 100*id))
	}
	c.quiet()
	r.SetOwner(3, "ada")
	sees(3)
	r.SetOwner(2, "ada")
	sees(2)
	c.Follow(4)
	r.change(4, "at", "[900,900]")
	sees(4)
	r.remove(4)
	sees(2)
	c.LookFrom(1, 1, 0)
	r.remove(2)
	sees(1)
	c.Follow(0)
	sees(3)
	r.SetOwner(3, "")
	sees(3)
}

func TestMovedChildAndMutualRefs(t *testing.T) {
	r, c := playing(t, unit+ghost+box)
	r.add(2, "Box", "", "items", "[4]")
	r.add(3, "Box", "")
	r.add(4, "Box", "")
	r.add(5, "Unit", "", "pal", 1)
	r.add(6, "Ghost", "", "at", "[50,0]")
	r.change(1, "pal", 5)
	r.settle()
	r.change(2, "items", "[]")
	r.change(3, "items", "[4]")
	late := r.join("late")
	late.mirror.config.Add = func(o *Object) {
		if o.Class.Name == "s.Unit" && late.mirror.Object(abi.Load64(o.Row[o.Class.Body.Fields[2].Offset:])) == nil {
			t.Errorf("the ref of object %d does not resolve", o.ID)
		}
	}
	r.settle()
	for _, each := range []*client{c, late} {
		each.wants(2, "items", "[]")
		each.wants(3, "items", "[4]")
		if n := len(each.mirror.OfClass(abi.IDOf("s.Box"))); n != 3 {
			t.Errorf("%s has %d boxes", each.account, n)
		}
	}
	r.change(1, "pal", 6)
	r.settle()
	unseen := c.mirror.Object(6)
	r.change(6, "at", "[5,0]")
	r.settle()
	if c.wants(1, "pal", "6"); unseen != nil || c.mirror.Object(6) == nil {
		t.Error("a ref does not resolve just when its object comes into view")
	}
}

func TestReusedSlotNeverMixesObjects(t *testing.T) {
	// The first has private slots, and the second common ones.
	for _, to := range []string{`to="near" radius="10"`, `to="room"`} {
		const class = `<class name="%s"><group name="g" %s><field name="at" type="vec2"/><field name="%s" type="%s"/></group></class>`
		r, c := playing(t, unit+fmt.Sprintf(class, "Old", to, "name", "string")+fmt.Sprintf(class, "New", to, "hp", "int"))
		r.add(2, "Old", "", "name", `"old"`)
		r.settle()
		slot, old := c.slot(2), c.mirror.Object(2)
		r.change(2, "name", `"stale"`)
		stale := c.next()
		stale.receipt.Lost()
		r.remove(2)
		r.add(3, "Old", "")
		r.settle()
		r.change(1, "hp", 1)
		r.settle()
		r.change(1, "hp", 2)
		r.settle()
		r.add(4, "New", "", "hp", 1)
		creation := c.next()
		r.change(4, "at", "[1,0]")
		c.events = nil
		c.deliver(c.next())
		c.apply(stale)
		c.deliver(creation)
		c.saw(`4 add at=[1,0] hp=1`)
		if c.slot(4) != slot || visibleJSON(old) != `at=[0,0] name="old"` {
			t.Errorf("slot %d is not %d, or the old object is now %s", c.slot(4), slot, visibleJSON(old))
		}
	}
}

func TestBulletsOnAThrottledLink(t *testing.T) {
	r, c := playing(t, unit+ghost)
	c.SetBudget(1000)
	for id := uint64(2); id < 3000; id++ {
		r.add(id, "Ghost", "")
		if id > 20 {
			r.remove(id - 19)
		}
		if id%5 == 0 {
			r.flush()
			for i, p := range c.wire {
				if (int(id)+i)%3 == 0 {
					p.receipt.Lost()
				} else {
					c.deliver(p)
				}
			}
			c.wire = nil
		}
	}
	if r.settle(); c.mirror.Len() != 20 || len(c.entries) > 200 {
		t.Errorf("%d objects in %d slots", c.mirror.Len(), len(c.entries))
	}
}

func refs(ids []uint64) []byte {
	list := abi.Append32(nil, abi.Array32, uint32(len(ids)))
	for _, id := range ids {
		list = abi.Append64(list, abi.Uint64, id)
	}
	return list
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return abi.AppendBinary(nil, data)
}

func TestListsAndMapsSendOnlyWhatChanged(t *testing.T) {
	r := newRoom(t, box)
	ids, tags := make([]uint64, 65_000), make([]string, 2000)
	for i := range ids {
		ids[i] = uint64(1000 + 3*i)
	}
	for i := range tags {
		tags[i] = fmt.Sprintf(`"%d":"tag %d"`, i, i*i)
	}
	write := func() { r.change(1, "items", refs(ids), "tags", "{"+strings.Join(tags, ",")+"}") }
	r.add(1, "Box", "")
	write()
	c := r.join("ada")
	r.settle()
	for name, edit := range map[string]func(){
		"append":      func() { ids = append(ids, 1<<50) },
		"queue":       func() { ids = append(ids[1:], 1<<51) },
		"two far off": func() { ids[9], ids[60_000] = 1, 2 },
		"cut":         func() { ids = append(ids[:100], ids[5000:]...) },
		"map":         func() { tags = append(tags[1:], `"5000":"new"`); tags[700] = `"-1":"moved"` },
	} {
		edit()
		write()
		c.sent = 0
		r.settle()
		if c.has(1); c.sent > 100 {
			t.Errorf("%s took %d bytes", name, c.sent)
		}
	}
	ids = append(ids, 7)
	write()
	between := r.join("between")
	r.settle()
	c.has(1)
	between.has(1)
}

func TestUnseenListKeepsMemoryFlat(t *testing.T) {
	r := newRoom(t, box)
	r.add(1, "Box", "")
	for _, watched := range []bool{false, true} {
		if watched {
			r.join("ada")
		}
		for i := range 3000 {
			ids := make([]uint64, 100)
			ids[i%100] = uint64(i)
			r.change(1, "items", refs(ids))
			r.tick()
		}
		if b := r.objects.Get(1).groups[0].blobs[0]; cap(b.canonical)+cap(b.encoded)+cap(b.log)+cap(b.edits.items) > 2000 || !watched && b.encoded != nil {
			t.Errorf("the list holds %d bytes of log", cap(b.log))
		}
	}
}

func TestHugeGroupArrivesWholeWhileOthersGoOn(t *testing.T) {
	const part = `<field name="%s" type="binary" length="1048576"/>`
	r := newRoom(t, `<class name="Big"><group name="a" to="room">`+fmt.Sprintf(part+part+part+part, "w", "x", "y", "z")+
		`</group><group name="b" to="room"><field name="n" type="int"/></group></class>`)
	r.add(1, "Big", "")
	c := r.join("ada")
	c.SetBudget(4 << 20)
	r.settle()
	empty, size := len(c.mirror.Object(1).Row), 1<<20-16
	r.change(1, "w", noise(size, 1), "x", noise(size, 2), "y", noise(size, 3), "z", noise(size, 4))
	mark := c.Mark(1)
	for i := 1; !c.mirror.Reached(mark); i++ {
		if len(c.mirror.Object(1).Row) != empty || i > 500 {
			t.Fatal("the group came in part, without its mark, or never")
		}
		if i < 10 {
			r.change(1, "n", i)
		}
		r.flush()
		for j, p := range c.wire {
			if j%10 == 9 {
				p.receipt.Lost()
			} else {
				c.deliver(p)
			}
		}
		c.wire = nil
		c.wants(1, "n", fmt.Sprint(min(i, 9)))
	}
	c.has(1)
}

func TestFiftyJoinIntoMegabytes(t *testing.T) {
	r, player := playing(t, unit+box)
	for id := range uint64(1000) {
		r.add(id+2, "Box", "", "data", noise(int(id%2)*2000+100, byte(id)))
	}
	r.settle()
	for i := range 50 {
		r.join(fmt.Sprint("guest", i)).mirror.config = MirrorConfig{MaxBytes: DefaultMirrorBytes}
	}
	newcomer := r.clients[1]
	for i := 1; i == 1 || r.joining.size() > 0 || newcomer.mirror.Len() < 1001; i++ {
		r.change(1, "hp", i)
		newcomer.sent = 0
		r.tick()
		player.wants(1, "hp", fmt.Sprint(i))
		if i == 1 && r.joining.size() == 0 || newcomer.sent > int(newcomer.burst())+MaxPacket {
			t.Fatalf("the first views are not paced: %d bytes in a tick", newcomer.sent)
		}
		newcomer.wants(1, "hp", fmt.Sprint(i))
	}
	r.settle()
	for _, c := range r.clients {
		for id := range uint64(1000) {
			c.has(id + 2)
		}
	}
}

func TestReloadKeepsObjectsAndOldClients(t *testing.T) {
	const first = `<class name="C"><field name="hidden" type="int" default="1"/><group name="g" to="room"><field name="a" type="int"/></group>%s</class>`
	old, grown := fmt.Sprintf(first, ""), fmt.Sprintf(first, `<group name="g"><field name="b" type="string" default="new"/></group>`)
	grown = strings.Replace(grown, `name="a"`, `name="alpha" was="a"`, 1)
	r := newRoom(t, old)
	r.add(1, "C", "", "a", 5, "hidden", 9)
	dynamic, older, newer := r.join("dynamic"), r.join("older", parse(old).Classes[0]), r.join("newer", parse(grown).Classes[0])
	r.settle()
	object := older.mirror.Object(1)
	r.reload(grown)
	r.change(1, "b", `"b"`)
	r.settle()
	r.reload(old)
	r.change(1, "a", 6)
	r.settle()
	dynamic.saw("1 add a=5", `1 change alpha=5 b="b"`, "1 change a=6")
	older.saw("1 add a=5", "1 change a=5", "1 change a=6")
	newer.saw("1 add alpha=5", `1 change alpha=5 b="b"`, "1 change alpha=6")
	if older.wants(1, "hidden", "1"); older.mirror.Object(1) != object {
		t.Error("the object was replaced")
	}

	unchanged := must(r.registry.With(parse(strings.Replace(old, `to="room"`, `to="room" priority="9"`, 1) + `<message name="M"/>`)))
	r.Reload(must(NewClasses(unchanged)), func(uint64) []byte { panic("a row was asked for") })
	dynamic.quiet()
	r.Reload(must(NewClasses(must(r.registry.With()))), func(id uint64) []byte { return r.things[id].row })
	r.settle()
	dynamic.saw("1 remove")
	r.reload(old)
	r.settle()
	dynamic.saw("1 add a=6")

	stranger := NewMirror(MirrorConfig{})
	stranger.Expect(parse(`<class name="C"><field name="a" type="string"/></class>`).Classes[0])
	if err := stranger.Learn(published(r.schema)); err == nil || !strings.Contains(err.Error(), "s.C.a") {
		t.Errorf("a client for another class got %v", err)
	}
}

func TestPlainestSchemaSendsNothing(t *testing.T) {
	r := newRoom(t, `<class name="Node"><field name="n" type="int"/><field name="b" type="binary"/><field name="s" type="string"/>
		<field name="parent" type="ref"/><field name="children" type="ownsmany" related="Node" inverse="parent"/></class>`)
	c := r.join("ada")
	r.add(1, "Node", "ada", "s", `"x"`)
	r.change(1, "n", 1)
	c.quiet()
	if text := published(r.schema).Text(); strings.Contains(text, "Node") {
		t.Errorf("clients learn %s", text)
	}
}
