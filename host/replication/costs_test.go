package replication

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestAMarkOfAllTracksOnlyWhatIsUnderWay(t *testing.T) {
	r := sparks(t, 100, "ada")
	c := r.clients[0]
	r.change(1, "x", 1)
	r.remove(2)
	lost := c.next()
	r.change(3, "x", 1)
	mark := c.MarkAll()
	if tracked := len(slices.Collect(c.sharable.all)); tracked != 2 {
		t.Errorf("%d objects are tracked for two changes", tracked)
	}
	lost.receipt.Lost()
	if c.deliver(c.next()); !c.mirror.Reached(mark) || c.mirror.Object(2) != nil {
		t.Error("the mark or the removal has not arrived")
	}
	c.has(1)
	c.has(3)
}

func TestALongLinkStillGetsEdits(t *testing.T) {
	const lag = maxLag + 6
	r := sparks(t, 1, "ada")
	c, diary := r.clients[0], strings.Repeat("day ", 2000)
	r.add(2, "Runner", "", "diary", strconv.Quote(diary))
	r.settle()
	for tick := range 10 * lag {
		if r.change(1, "x", tick); tick%(3*lag) == 2*lag {
			r.change(2, "diary", strconv.Quote(fmt.Sprint(diary, tick)))
		}
		before := c.sent
		if r.flush(); c.sent-before > 100 {
			t.Fatalf("tick %d took %d bytes", tick, c.sent-before)
		}
		for len(c.wire) > lag {
			c.deliver(c.wire[0])
			c.wire = c.wire[1:]
		}
	}
	r.settle()
	c.has(1)
	c.has(2)
}

func TestAReplacedLevelIsShared(t *testing.T) {
	const objects = 2 * spareCommonSlots
	r := sparks(t, objects, "ada")
	for id := range uint64(objects) {
		r.remove(id + 1)
	}
	for id := range uint64(objects) {
		r.add(objects+id+1, "Spark", "")
	}
	r.settle()
	r.change(2*objects, "x", 1)
	r.settle()
	if shared := len(slices.Collect(r.clients[0].shared.all)); shared < objects || !r.clients[0].shares(r.objects.Get(2*objects)) {
		t.Errorf("%d objects of %d are shared", shared, objects)
	}
}

func TestAPrivateChangeMakesNoBulletin(t *testing.T) {
	r := sparks(t, 0, "ada", "bob")
	r.add(1, "Runner", "ada")
	r.settle()
	before := r.bulletin
	r.change(1, "secret", 1)
	r.settle()
	if r.clients[0].has(1); r.bulletin != before {
		t.Error("every viewer was visited for what one sees")
	}
}

func TestAnActionIsTrackedOnlyByItsAudience(t *testing.T) {
	r := sparks(t, 1, "ada", "bob")
	ada, bob := r.clients[0], r.clients[1]
	ada.events, bob.events = nil, nil
	if err := r.ActFor(map[*Viewer]bool{ada.Viewer: true}, 1, []byte("wink")); err != nil || !bob.shares(r.objects.Get(1)) {
		t.Errorf("bob tracks the object, or %v", err)
	}
	r.settle()
	ada.saw("1 does wink")
	bob.saw()
}

func TestVacantSlotsAreTakenLowestFirst(t *testing.T) {
	var n numbering
	for range 200 {
		n.newSlot()
	}
	var got []uint32
	for _, vacated := range [][]uint32{{199, 130, 70}, {3}, {131}, {}, {}, {}, {}} {
		for _, slot := range vacated {
			n.vacate(slot)
		}
		got = append(got, n.takeVacant())
	}
	if want := []uint32{70, 3, 130, 131, 199, 200, 201}; !slices.Equal(got, want) {
		t.Errorf("the slots were %v and not %v", got, want)
	}
}
