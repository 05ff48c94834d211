package replication

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// playing returns a room in which ada has her unit, object 1, and is at rest.
func playing(t *testing.T, declarations string) (*room, *client) {
	r := newRoom(t, declarations)
	r.add(1, "Unit", "ada")
	c := r.join("ada")
	r.settle()
	c.events = nil
	return r, c
}

func (c *client) field(id uint64, name string) string {
	o := c.mirror.Object(id)
	return fieldJSON(o.Class.Body, o.Row, fieldsByFirstName(o.Class)[name])
}

func (c *client) wants(id uint64, name, want string) {
	c.room.Helper()
	if got := c.field(id, name); got != want {
		c.room.Fatalf("%s of object %d is %s and not %s", name, id, got, want)
	}
}

func TestAcknowledgementClearsOnlyWhatHasNotChangedSince(t *testing.T) {
	r, c := playing(t, unit)
	r.change(1, "hp", 1)
	first := c.next()
	r.change(1, "hp", 2)
	c.deliver(first)
	c.deliver(c.next())
	c.wants(1, "hp", "2")
	c.quiet()
}

func TestLossResendsThePresentValue(t *testing.T) {
	r, c := playing(t, unit)
	r.change(1, "secret", `"first"`)
	c.next().receipt.Lost()
	again := c.next()
	r.change(1, "secret", `"second"`)
	again.receipt.Lost()
	last := c.next()
	if !again.holds("first") || last.holds("first") {
		t.Error("a resend does not hold the present value alone")
	}
	c.deliver(last)
	c.wants(1, "secret", `"second"`)
}

func TestSupersededLossIsNotResentAndIsIgnoredWhenLate(t *testing.T) {
	r, c := playing(t, unit)
	r.change(1, "hp", 1)
	older := c.next()
	r.change(1, "hp", 2)
	newer := c.next()
	older.receipt.Lost()
	c.quiet()
	c.deliver(newer)
	c.apply(older)
	c.apply(newer)
	c.saw(`1 change at=[0,0] hp=2 pal=0 secret=""`)
}

func TestLostGroupHoldsUpNoOther(t *testing.T) {
	r, c := playing(t, unit)
	r.change(1, "at", "[1,1]")
	position := c.next()
	r.change(1, "hp", 5)
	c.deliver(c.next())
	c.deliver(position)
	c.saw(`1 change at=[0,0] hp=5 pal=0 secret=""`, `1 change at=[1,1] hp=5 pal=0 secret=""`)
}

func TestTwoGroupsInOnePacket(t *testing.T) {
	r, c := playing(t, unit)
	r.change(1, "at", "[1,1]")
	r.change(1, "hp", 5, "pal", 1)
	c.deliver(c.next())
	c.saw(`1 change at=[1,1] hp=5 pal=1 secret=""`)
}

func TestOnlyAnnouncedGroupsAreRead(t *testing.T) {
	r, c := playing(t, unit)
	r.write(r.things[1], []any{"secret", `"unconfirmed"`, "at", "[50,50]"})
	r.change(1, "hp", 5)
	r.settle()
	c.saw(`1 change at=[0,0] hp=5 pal=0 secret=""`)
}

func TestEachGroupHasItsResendTime(t *testing.T) {
	r, c := playing(t, strings.Replace(unit, `to="owner"`, `to="owner" resend="500ms"`, 1))
	r.change(1, "hp", 5, "secret", `"slow"`)
	lost := c.next()
	lost.receipt.Lost()
	c.deliver(c.next())
	c.saw(`1 change at=[0,0] hp=5 pal=0 secret=""`)
	if deadline := r.flush(); deadline != lost.at+500*millisecond {
		t.Fatalf("the resend is due after %v", time.Duration(deadline-lost.at))
	}
	r.settle()
	c.wants(1, "secret", `"slow"`)
}

func TestRestCostsNothing(t *testing.T) {
	r, c := playing(t, unit)
	woken := 0
	r.wake = func() { woken++ }
	r.change(1, "hp", 0, "hidden", `"x"`, "at", "[0.1,0]", "plan", `"unseen"`)
	if r.tick() || woken != 0 {
		t.Error("a write that changes nothing for the client made work")
	}
	r.change(1, "hp", 1)
	r.change(1, "at", "[1,0]")
	if c.next(); woken != 1 {
		t.Errorf("woken %d times", woken)
	}
}

func TestActionComesOnceAndAfterItsObject(t *testing.T) {
	r, c := playing(t, unit+ghost)
	far := r.join("far")
	r.settle()
	far.events = nil
	r.add(2, "Ghost", "")
	intro := c.next()
	act := func(id uint64, text string) {
		if err := r.Act(id, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	act(2, "boo")
	boo := c.next()
	c.apply(boo)
	boo.receipt.Lost()
	c.saw()
	intro.receipt.Lost()
	r.settle()
	c.saw(`2 add at=[0,0] name=""`, "2 does boo")

	act(2, "vanish")
	r.remove(2)
	r.add(3, "Ghost", "")
	act(3, "unseen")
	r.remove(3)
	r.settle()
	c.saw("2 does vanish", "2 remove")
	far.saw()
	if r.Act(1, make([]byte, MaxAction+1)) == nil {
		t.Error("an action past the limit was taken")
	}
	act(1, strings.Repeat("x", MaxAction))
	r.settle()
	c.saw("1 does " + strings.Repeat("x", MaxAction))

	c.Pause()
	for range 2 * maxActionBacklog / MaxAction {
		act(1, strings.Repeat("x", MaxAction))
	}
	if !c.Overflowed() || c.actionBacklog > maxActionBacklog+2*MaxAction {
		t.Errorf("%d bytes of actions wait", c.actionBacklog)
	}
}

func TestAnOverflowBringsAPacketThoughItsActionsAreDropped(t *testing.T) {
	r, c := playing(t, unit+ghost)
	r.add(2, "Ghost", "")
	for range 2 * maxActionBacklog / MaxAction {
		if err := r.Act(2, make([]byte, MaxAction)); err != nil {
			t.Fatal(err)
		}
	}
	r.remove(2)
	if c.apply(c.next()); !c.Overflowed() {
		t.Error("the viewer has not overflowed")
	}
}

func TestMarkIsReachedWithTheStateInOneTrip(t *testing.T) {
	r, c := playing(t, unit)
	if c.Mark(1, 99) != 0 {
		t.Error("there is a mark for what the client has")
	}
	r.change(1, "at", "[1,1]")
	earlier := c.next()
	r.change(1, "hp", 5)
	mark := c.Mark(1)
	if c.deliver(c.next()); c.mirror.Reached(mark) {
		t.Error("the mark overtook a packet")
	}
	if c.apply(earlier); !c.mirror.Reached(mark) {
		t.Error("the mark waits for more than its state")
	}
	earlier.receipt.Ack()
	c.quiet()

	r.remove(1)
	mark = c.Mark(1)
	c.next().receipt.Lost()
	r.settle()
	if !c.mirror.Reached(mark) || c.mirror.Len() != 0 {
		t.Error("a lost mark was not made good")
	}
}

func TestMarkBringsItsObjectThoughAnotherGroupAppears(t *testing.T) {
	r, c := playing(t, strings.Replace(unit, `"plan" type="string"`, `"plan" type="string" length="9000"`, 1))
	c.JoinSet("red")
	r.add(2, "Unit", "", "plan", `"`+strings.Repeat("x", 9000)+`"`)
	mark := c.Mark(2)
	r.SetSet(2, "red")
	r.flush()
	if c.deliver(c.wire[0]); !c.mirror.Reached(mark) || c.mirror.Object(2) == nil {
		t.Error("the mark or its object is missing")
	}
}

func TestLargestRecordsFitAPacket(t *testing.T) {
	var groups strings.Builder
	for g := range 32 {
		fmt.Fprintf(&groups, `<group name="g%d" to="room"><field name="f%[1]d" type="binary" length="9000"/></group>`, g)
	}
	r := newRoom(t, `<class name="Wide">`+groups.String()+`</class>`)
	c := r.join("ada")
	c.SetInput(1 << 63)
	for size := pieceBytes - 16; size < pieceBytes+4; size++ {
		id := 1<<63 + uint64(size)
		r.add(id, "Wide", "", "f0", noise(size, 1), "f31", noise(size, 2))
		c.Mark(id)
		r.settle()
		c.has(id)
	}
}

func TestMarkPassesABusySceneAndASpentBudget(t *testing.T) {
	r, c := playing(t, unit)
	c.SetBudget(0)
	for id := range uint64(2000) {
		r.add(id+2, "Unit", "")
	}
	r.tick()
	r.change(2001, "hp", 7)
	mark := c.Mark(2001)
	if r.tick(); !c.mirror.Reached(mark) || c.mirror.Len() > 100 {
		t.Fatalf("the mark is not reached, with %d objects in view", c.mirror.Len())
	}
	c.wants(2001, "hp", "7")
}

func TestMarksOfAClientThatNeverAcknowledgesStayBounded(t *testing.T) {
	r, c := playing(t, unit)
	var mark Mark
	for i := range 3 * maxNeeds {
		r.change(1, "hp", i+1)
		mark = c.Mark(1)
		r.flush()
	}
	if c.needs.size() > 2*maxNeeds || len(c.wire) != window {
		t.Errorf("%d needs and %d packets", c.needs.size(), len(c.wire))
	}
	if r.settle(); !c.mirror.Reached(mark) {
		t.Error("the last mark was not reached")
	}
}

func TestInputGoesWithTheStateThatItMade(t *testing.T) {
	r, c := playing(t, unit)
	r.change(1, "at", "[1,0]")
	c.SetInput(1)
	moved := c.next()
	r.change(1, "hp", 1)
	c.deliver(c.next())
	if o := c.mirror.Object(1); o.Input(0) != 0 || c.mirror.Input() != 1 {
		t.Errorf("the old position has input %d", o.Input(0))
	}
	c.deliver(moved)
	c.events = nil
	c.SetInput(2) // against a wall
	r.settle()
	if o := c.mirror.Object(1); o.Input(0) != 2 {
		t.Errorf("the position has input %d", o.Input(0))
	}
	c.saw()
}

func TestBudgetIsSharedByPriorityAndNothingStarves(t *testing.T) {
	const class = `<class name="C%d"><group name="g" to="room" priority="%[1]d"><field name="n" type="int"/></group></class>`
	const objects, ticks, budget = 200, 1000, 2000
	r := newRoom(t, fmt.Sprintf(class, 1)+fmt.Sprintf(class, 4))
	for id := range uint64(objects) {
		r.add(id+1, []string{"C1", "C4"}[id%2], "")
	}
	c := r.join("ada")
	r.settle()
	c.SetBudget(budget)
	c.sent = 0
	var updates [objects]int
	c.mirror.config.Change = func(o *Object, _ uint32) { updates[o.ID-1]++ }
	for i := range ticks {
		for id := range uint64(objects) {
			r.change(id+1, "n", i+1)
		}
		r.tick()
	}
	if allowed := budget * ticks * int(tickTime) / 1e9; c.sent > allowed+MaxPacket || c.sent < allowed*9/10 {
		t.Errorf("sent %d bytes of a budget of %d", c.sent, allowed)
	}
	for i := 0; i < objects; i += 2 {
		if low, high := updates[i], updates[i+1]; low < 5 || high < 3*low || high > 5*low {
			t.Fatalf("priority 1 had %d updates and priority 4 had %d", low, high)
		}
	}
}

func TestResumeSendsOnlyThePresent(t *testing.T) {
	r, c := playing(t, unit)
	c.Pause()
	for i := range uint64(5000) {
		r.change(1, "hp", i)
		r.add(i+2, "Unit", "")
		c.quiet()
		r.remove(i + 2)
	}
	if c.quiet(); len(c.entries) > 3 || r.objects.Len() > 1 {
		t.Errorf("%d slots and %d objects piled up", len(c.entries), r.objects.Len())
	}
	c.Resume()
	c.deliver(c.next())
	c.saw(`1 change at=[0,0] hp=4999 pal=0 secret=""`)
}

func TestCountersWrap(t *testing.T) {
	r, c := playing(t, unit)
	const nearEnd = 1<<32 - 5
	r.objects.Get(1).groups[1].version, *c.stream(0, 1) = nearEnd, stream{nearEnd, nearEnd}
	c.Viewer.next, c.oldest, c.lostUntil, c.mirror.newest.number = nearEnd, nearEnd, nearEnd, nearEnd-1
	for i := range 10 {
		r.change(1, "hp", i+1)
		r.add(uint64(i+2), "Unit", "")
		c.next().receipt.Lost()
		c.deliver(c.next())
		c.wants(1, "hp", fmt.Sprint(i+1))
		c.wants(uint64(i+2), "hp", "0")
	}
}
