package replication

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

var seeds = flag.Int("seeds", 30, "how many seeds each simulation runs")

// versions regroup, grow and, taken in random order, go back.
var versions = func() (all []string) {
	const text = `<struct name="Gem"><field name="cut" type="float32" precision="0.5"/><field name="mark" type="string"/>%s</struct>
	<class name="Hero">
		<group name="motion" to="near" radius="%s" priority="4"><field name="at" type="vec3" precision="%s" min="-100" max="100"/></group>
		<group name="state" to="room" resend="100ms"><field name="count" type="int"/><field name="small" type="int16"/></group>
		<group name="own" to="%s"><field name="secret" type="string" length="9000"/><field name="gems" type="list" of="Gem"/></group>
		%s
		%s
	</class>
	<class name="Spirit">
		<field name="at" type="vec3"/>
		<group name="close" to="near" radius="8"><field name="secret" type="string" length="9000"/></group>
		<group name="team" to="%s"><field name="small" type="int16"/><field name="plan" type="string"/><field name="gems" type="list" of="Gem"/></group>
	</class>`
	const plan, extra, weight = `<field name="plan" type="string"/>`, `<group name="state"><field name="extra" type="string"/></group>`, `<field name="weight" type="int" default="3"/>`
	const teamPlan = `<group name="team" to="set">` + plan + `</group>`
	return []string{
		fmt.Sprintf(text, "", "20", "0.01", "owner", teamPlan, "", "set"),
		fmt.Sprintf(text, "", "12", "0.01", "set", teamPlan, "", "set"),
		fmt.Sprintf(text, weight, "20", "0.1", "owner", plan, extra, "owner"),
		fmt.Sprintf(text, weight, "20", "0.01", "owner", teamPlan, extra, "set"),
	}
}()

var (
	// A marker is a text that is written once, or an object's ID.
	markers  = regexp.MustCompile(`MARK\d{6}END`)
	idMarker = []byte("OBJEC")
	accounts = []string{"", "ada", "bob", "cy"}
	teams    = []string{"", "red", "blue"}
)

func idOf(n int) uint64 {
	return binary.LittleEndian.Uint64(slices.Concat([]byte{0, 0}, idMarker, []byte{0})) + uint64(n)
}

type simulation struct {
	*room
	*rand.Rand
	players       []*player
	ids, gone     []uint64
	made, written int
	texts         map[*thing]map[string][]string
	leaksSought   int
}

// player is a client, its link, and what the model says of it.
type player struct {
	*client
	sets       map[string]bool
	eye        *point
	loss       float64
	delay      int
	late       []*packet
	permitted  map[string]bool
	marks      []promised
	owed       map[string]uint64
	inView     map[uint64]bool
	lastAction map[uint64]int
}

// promised is the count of a hero when a mark was made, or -1 if it was gone.
type promised struct {
	mark  Mark
	id    uint64
	count int
}

func pick[T any](s *simulation, from []T) T { return from[s.IntN(len(from))] }

func (s *simulation) marker() string {
	s.written++
	return fmt.Sprintf("MARK%06dEND", s.written)
}

func (s *simulation) place() string {
	return fmt.Sprintf("[%g,%g,%g]", s.Float32()*50-25, s.Float32()*50-25, s.Float32()*4-2)
}

func positionOf(o *thing) point {
	v := abi.LoadVec3(o.row[abi.StructHeadSize:])
	return point{float64(v.X), float64(v.Y), float64(v.Z)}
}

// edit inserts, replaces and removes the parts of one of a thing's fields.
func (s *simulation) edit(o *thing, field string, part func() string) []string {
	if s.texts[o] == nil {
		s.texts[o] = map[string][]string{}
	}
	parts := s.texts[o][field]
	for range pick(s, []int{1, 1, 1, 2, 3, 5, 200}) {
		at := s.IntN(len(parts) + 1)
		if s.IntN(3) == 0 && at < len(parts) {
			parts = slices.Delete(parts, at, at+1)
		} else if len(parts) < 400 {
			parts = slices.Insert(parts, at, part())
		}
	}
	if s.IntN(12) == 0 {
		parts = nil
	}
	s.texts[o][field] = parts
	return parts
}

func (s *simulation) writeTo(id uint64) {
	o := s.things[id]
	hero := o.class == abi.IDOf("s.Hero")
	switch at, n := positionOf(o), s.IntN(14); {
	case n < 5:
		step := func(x float64) float64 { return min(max(x+s.NormFloat64(), -99), 99) }
		s.change(id, "at", fmt.Sprintf("[%g,%g,%g]", step(at.x), step(at.y), at.z))
	case n == 5:
		s.change(id, "at", s.place())
	case n == 6:
		s.change(id, "small", s.IntN(1<<s.IntN(16))*pick(s, []int{-1, 1}))
	case n == 7:
		s.change(id, "plan", strconv.Quote(s.marker()))
	case n == 8:
		s.change(id, "secret", strconv.Quote(strings.Join(s.edit(o, "secret", s.marker), " ")))
	case n == 9:
		gem := func() string { return fmt.Sprintf(`[%g,%q]`, float64(s.IntN(99))/2, s.marker()) }
		s.change(id, "gems", "["+strings.Join(s.edit(o, "gems", gem), ",")+"]")
	case n == 10 && hero && len(s.registry.Widest(o.class).Body.Fields) > 6:
		s.change(id, "extra", strconv.Quote(s.marker()))
	case hero:
		s.written++
		s.change(id, "count", s.written)
		if n == 11 {
			s.mark(id, s.written)
		}
	}
}

func (s *simulation) mark(id uint64, count int) {
	p := pick(s, s.players)
	mark := p.Mark(id)
	if s.IntN(8) == 0 {
		mark = max(mark, p.MarkAll())
	}
	p.marks = append(p.marks, promised{mark, id, count})
}

func (s *simulation) addPlayer() {
	p := &player{
		client: s.join(pick(s, accounts)), sets: map[string]bool{}, permitted: map[string]bool{}, owed: map[string]uint64{},
		inView: map[uint64]bool{}, lastAction: map[uint64]int{}, loss: pick(s, []float64{0, 0.05, 0.3}), delay: pick(s, []int{1, 4, 12}),
	}
	p.mirror.config.Change = nil
	p.mirror.config.Add = func(o *Object) { s.flip(p, o.ID, true) }
	p.mirror.config.Remove = func(o *Object) { s.flip(p, o.ID, false) }
	p.mirror.config.Action = func(o *Object, data []byte) {
		n := must(strconv.Atoi(string(data[4:10])))
		if _, added := p.inView[o.ID]; !added || p.owed[string(data)] != o.ID || n <= p.lastAction[o.ID] {
			s.Fatalf("the action %s came twice, out of order, unasked or before its object", data)
		}
		p.lastAction[o.ID] = n
		delete(p.owed, string(data))
	}
	s.players = append(s.players, p)
}

func (s *simulation) flip(p *player, id uint64, inView bool) {
	if p.inView[id] == inView {
		s.Fatalf("an object was added or removed twice over")
	}
	p.inView[id] = inView
}

func (s *simulation) actOnPlayer(p *player) {
	switch team := pick(s, teams[1:]); s.IntN(7) {
	case 0:
		p.sets[team] = true
		p.JoinSet(team)
	case 1:
		p.sets[team] = false
		p.LeaveSet(team)
	case 2:
		p.SetBudget(pick(s, []int{500, 5000, 50_000, DefaultBudget}))
	case 3:
		x, y := float32(s.IntN(40)-20), float32(s.IntN(40)-20)
		p.LookFrom(x, y, 0)
		p.eye = &point{float64(x), float64(y), 0}
	case 4:
		p.Follow(0)
	case 5:
		p.Pause()
	case 6:
		if s.IntN(3) == 0 {
			p.Close()
			s.players, s.clients = without(s.players, p), without(s.clients, p.client)
			for _, packet := range p.wire {
				packet.receipt.Lost()
			}
			s.addPlayer()
		}
	}
}

func (s *simulation) act() {
	n := s.IntN(200)
	if n < 8 || len(s.ids) == 0 {
		s.made++
		s.ids = append(s.ids, idOf(s.made))
		s.add(idOf(s.made), pick(s, []string{"Hero", "Spirit"}), pick(s, accounts), "at", s.place(), "secret", strconv.Quote(s.marker()))
		return
	}
	id := pick(s, s.ids)
	o := s.things[id]
	switch {
	case n < 12:
		s.remove(id)
		if s.ids = without(s.ids, id); o.class == abi.IDOf("s.Hero") {
			s.mark(id, -1)
		} else {
			s.gone = append(s.gone, id)
		}
	case n < 14 && len(s.gone) > 0:
		id = pick(s, s.gone)
		s.gone, s.ids = without(s.gone, id), append(s.ids, id)
		s.add(id, "Spirit", pick(s, accounts), "at", s.place())
	case n < 20:
		o.owner = pick(s, accounts)
		s.SetOwner(id, o.owner)
	case n < 26:
		o.set = pick(s, teams)
		s.SetSet(id, o.set)
	case n < 34:
		s.actOnPlayer(pick(s, s.players))
	case n < 42:
		data := s.marker()
		s.permit()
		for _, p := range s.players {
			if p.join(); len(s.fieldsSeen(p, o, hysteresis)) > 0 {
				p.owed[data], p.permitted[data] = id, true
			}
		}
		if err := s.Act(id, []byte(data)); err != nil {
			s.Fatal(err)
		}
	case n == 42 && s.IntN(3) == 0:
		s.reload(pick(s, versions))
	case n < 50:
		pick(s, s.players).SetInput(uint64(s.written))
	default:
		s.writeTo(id)
	}
}

// aim moves the model's viewpoints.
func (s *simulation) aim() {
	for _, p := range s.players {
		owned := slices.DeleteFunc(slices.Clone(s.ids), func(id uint64) bool { return s.things[id].owner != p.account })
		if !p.fixed && p.account != "" && len(owned) > 0 {
			at := positionOf(s.things[slices.Min(owned)])
			p.eye = &at
		}
	}
}

// fieldsSeen returns the live fields that a player sees if near means so many radii.
func (s *simulation) fieldsSeen(p *player, o *thing, radii float64) (fields []int) {
	for i, f := range s.registry.ByID(o.class).Body.Fields {
		if g := f.Group; g != nil && (g.To == "room" || g.To == "owner" && o.owner == p.account && o.owner != "" || g.To == "set" && p.sets[o.set] ||
			g.To == "near" && p.eye != nil && math.Sqrt(squared(*p.eye, positionOf(o))) <= g.Radius*radii) {
			fields = append(fields, i)
		}
	}
	return fields
}

// permit notes the markers that each player may be sent now.
func (s *simulation) permit() {
	for _, p := range s.players {
		for _, id := range s.ids {
			o := s.things[id]
			for _, i := range s.fieldsSeen(p, o, hysteresis) {
				start, end := s.registry.Widest(o.class).Body.FieldAt(o.row, i)
				p.permitted[strconv.FormatUint(id, 10)] = true
				for rest, found := o.row[start:end], true; found; {
					if _, rest, found = bytes.Cut(rest, []byte("MARK")); found {
						p.permitted["MARK"+string(rest[:9])] = true
					}
				}
			}
		}
	}
}

func (s *simulation) inspect(p *player, data []byte) {
	all := alignments(data)
	var found []string
	for _, marker := range markers.FindAll(all, -1) {
		found = append(found, string(marker))
	}
	for at := 2; at < len(all); at++ {
		if bytes.HasPrefix(all[at:], idMarker) {
			found = append(found, strconv.FormatUint(idOf(int(binary.LittleEndian.Uint16(all[at-2:]))), 10))
		}
	}
	for _, marker := range found {
		if s.leaksSought++; !p.permitted[marker] {
			s.Fatalf("%q was sent %s, which it may not see", p.account, marker)
		}
	}
}

// carry settles some of a player's packets: out of order, lost, arriving though
// reported lost, or twice.
func (s *simulation) carry(p *player) {
	s.Shuffle(len(p.wire), func(i, j int) { p.wire[i], p.wire[j] = p.wire[j], p.wire[i] })
	p.wire = slices.DeleteFunc(p.wire, func(packet *packet) bool {
		if packet.at == s.now {
			s.inspect(p, packet.data)
		}
		if s.IntN(p.delay) > 0 {
			return false
		}
		if s.Float64() < p.loss {
			packet.receipt.Lost()
		} else {
			p.deliver(packet)
			s.checkMarks(p)
		}
		if s.IntN(4) == 0 {
			p.late = append(p.late, packet)
		}
		return true
	})
	p.late = slices.DeleteFunc(p.late, func(packet *packet) bool {
		if s.IntN(3*p.delay) > 0 {
			return false
		}
		p.apply(packet)
		s.checkMarks(p)
		return true
	})
}

func (s *simulation) checkMarks(p *player) {
	p.marks = slices.DeleteFunc(p.marks, func(m promised) bool {
		if !p.mirror.Reached(m.mark) {
			return false
		}
		o := p.mirror.Object(m.id)
		if m.count < 0 && o != nil && m.mark != 0 {
			s.Fatalf("mark %d came before a removal", m.mark)
		}
		if s.things[m.id] != nil && (o == nil || must(strconv.Atoi(fieldJSON(o.Class.Body, o.Row, 1))) < m.count) {
			s.Fatalf("mark %d came before its state", m.mark)
		}
		return true
	})
}

func (s *simulation) compare(p *player) {
	inView := 0
	for id, want := range s.things {
		live, got := s.registry.ByID(want.class), p.mirror.Object(id)
		row := registry.Adapt(nil, s.registry.Widest(want.class).Body, live.Body, want.row)
		owed, allowed := s.fieldsSeen(p, want, 1), s.fieldsSeen(p, want, hysteresis)
		if got == nil {
			if len(owed) > 0 {
				s.Fatalf("%q lacks object %d", p.account, id)
			}
			continue
		}
		inView++
		indexes := fieldsByFirstName(got.Class)
		for i, f := range live.Body.Fields {
			j, public := indexes[f.Name]
			switch visible := public && got.Visible(j); {
			case visible && !slices.Contains(allowed, i), !visible && slices.Contains(owed, i):
				s.Fatalf("%q sees %s of object %d: %v", p.account, f.Name, id, visible)
			case visible && f.Name == "at":
				if off := math.Sqrt(squared(positionOf(want), positionOf(&thing{row: got.Row}))); off > f.Shape.Precision {
					s.Fatalf("object %d is %g from where it should be", id, off)
				}
			case visible && fieldJSON(got.Class.Body, got.Row, j) != fieldJSON(live.Body, row, i):
				s.Fatalf("%s of object %d is\n%.300s and not\n%.300s", f.Name, id, fieldJSON(got.Class.Body, got.Row, j), fieldJSON(live.Body, row, i))
			case !visible && public && fieldJSON(got.Class.Body, got.Row, j) != string(f.Shape.ToJSON(nil, f.Default)):
				s.Fatalf("%s of object %d is hidden but not dropped", f.Name, id)
			}
		}
	}
	if inView != p.mirror.Len() || inView != len(slices.Collect(p.mirror.All())) {
		s.Fatalf("%q has %d objects and not %d", p.account, p.mirror.Len(), inView)
	}
	for data, id := range p.owed {
		if o := s.things[id]; o != nil && o.class == abi.IDOf("s.Hero") {
			s.Fatalf("the action %s never arrived", data)
		}
	}
	if s.checkMarks(p); len(p.marks) > 0 || p.mirror.Input() != p.input {
		s.Fatalf("the marks %v were never reached, or input %d is not %d", p.marks, p.mirror.Input(), p.input)
	}
}

func (s *simulation) tick(actions int) (busy bool) {
	for range actions {
		s.act()
		s.aim()
	}
	s.permit()
	busy = s.flush() != Never
	for _, p := range s.players {
		if s.IntN(20) == 0 {
			p.Resume()
		}
		busy = busy || len(p.wire)+len(p.late) > 0 || p.paused || p.due
		s.carry(p)
	}
	return busy
}

func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := &simulation{room: newRoom(t, versions[0]), Rand: rand.New(rand.NewPCG(uint64(seed), 1)), texts: map[*thing]map[string][]string{}}
			for range 4 {
				s.addPlayer()
			}
			for range 3 {
				for range 80 {
					s.tick(s.IntN(12))
				}
				for _, p := range s.players {
					p.SetBudget(50_000)
				}
				for i := 0; s.tick(0); i++ {
					if i == 5000 {
						t.Fatal("the scene does not come to rest")
					}
				}
				for _, p := range s.players {
					s.compare(p)
				}
			}
			if s.leaksSought == 0 {
				t.Error("no marker was found in any packet, so a leak would not have been")
			}
			for _, id := range slices.Sorted(maps.Keys(s.things)) {
				s.remove(id)
			}
			s.settle()
			for _, p := range s.players {
				if p.mirror.Len()+len(p.active) > 0 || slices.ContainsFunc(p.entries, func(e entry) bool { return e.object != nil }) {
					t.Errorf("%q still holds something", p.account)
				}
				p.Close()
			}
			for _, g := range s.grids {
				if len(g.cells) > 0 {
					t.Error("a grid still has cells")
				}
			}
			if s.objects.Len()+len(s.accounts)+len(s.sets) > 0 {
				t.Error("the empty scene still holds something")
			}
		})
	}
}
