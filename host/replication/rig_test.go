package replication

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	epoch    = 1_800_000_000_000 * millisecond
	tickTime = 20 * millisecond
)

// unit has a group for each audience.
const unit = `<class name="Unit">
	<group name="motion" to="near" radius="10"><field name="at" type="vec2" precision="0.25"/></group>
	<group name="state" to="room"><field name="hp" type="int"/><field name="pal" type="ref"/></group>
	<group name="own" to="owner"><field name="secret" type="string"/></group>
	<group name="team" to="set"><field name="plan" type="string"/></group>
	<field name="hidden" type="string"/>
</class>`

// ghost is seen only from nearby.
const ghost = `<class name="Ghost"><group name="g" to="near" radius="10"><field name="at" type="vec2"/><field name="name" type="string"/></group></class>`

// box has groups that can be large.
const box = `<class name="Box">
	<group name="items" to="room"><field name="items" type="ownsmany" related="Box"/><field name="tags" type="map" key="int" of="string" length="9999"/></group>
	<group name="data" to="room"><field name="data" type="binary" length="1048576"/></group>
	<group name="state" to="room"><field name="hp" type="int"/></group>
</class>`

// room is a scene, the rows that its caller would hold, and its clients.
type room struct {
	testing.TB
	*Scene
	registry *registry.Registry
	schema   *registry.Schema
	now      Time
	things   map[uint64]*thing
	clients  []*client
}

type thing struct {
	class      abi.TypeID
	owner, set string
	row        []byte
}

type client struct {
	*Viewer
	room    *room
	mirror  *Mirror
	account string
	events  []string
	// wire has the packets that are under way, and sent counts the bytes of all.
	wire []*packet
	sent int
}

type packet struct {
	data    []byte
	receipt *Receipt
	at      Time
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(declarations string) *registry.Schema {
	return must(registry.ParseNamed("s.xml", "s", []byte("<schema>"+declarations+"</schema>")))
}

// published returns a schema as a client reads it.
func published(s *registry.Schema) *registry.Schema {
	return must(registry.ParseNamed("server", "", []byte(must(s.Public()).Text())))
}

func newRoom(t testing.TB, declarations string) *room {
	r := &room{TB: t, schema: parse(declarations), now: epoch, things: map[uint64]*thing{}}
	r.registry = must(registry.New().With(r.schema))
	r.Scene = NewScene(must(NewClasses(r.registry)), nil)
	return r
}

func (r *room) reload(declarations string) {
	before := r.registry
	r.schema = parse(declarations)
	r.registry = must(before.With(r.schema))
	for _, o := range r.things {
		o.row = registry.Adapt(nil, before.Widest(o.class).Body, r.registry.Widest(o.class).Body, o.row)
	}
	r.Reload(must(NewClasses(r.registry)), func(id uint64) []byte { return r.things[id].row })
	for _, c := range r.clients {
		c.learn()
	}
}

// write takes pairs of a field's name and its value as JSON, and returns the live groups that they are in.
func (r *room) write(o *thing, pairs []any) (groups uint32) {
	widest, live := r.registry.Widest(o.class), r.registry.ByID(o.class)
	for pair := range slices.Chunk(pairs, 2) {
		i := fieldsByFirstName(widest)[pair[0].(string)]
		value, canonical := pair[1].([]byte)
		if !canonical {
			value = must(widest.Body.Fields[i].Shape.FromJSON(nil, fmt.Append(nil, pair[1])))
		}
		start, end := widest.Body.FieldAt(o.row, i)
		o.row = slices.Concat(o.row[:start], value, o.row[end:])
		if live != nil && i < len(live.Body.Fields) && live.Body.Fields[i].Group != nil {
			groups |= 1 << slices.Index(live.Groups, live.Body.Fields[i].Group)
		}
	}
	return groups
}

// lend passes a copy of a row and then spoils it, as the scene may not keep it.
func lend(row []byte, to func([]byte)) {
	row = bytes.Clone(row)
	to(row)
	clear(row)
}

func (r *room) add(id uint64, class, owner string, pairs ...any) {
	o := &thing{class: abi.IDOf("s." + class), owner: owner}
	o.row, r.things[id] = r.registry.Widest(o.class).Body.Default(), o
	r.write(o, pairs)
	lend(o.row, func(row []byte) { r.Add(id, o.class, owner, row) })
}

func (r *room) change(id uint64, pairs ...any) {
	groups := r.write(r.things[id], pairs)
	lend(r.things[id].row, func(row []byte) { r.Change(id, groups, row) })
}

func (r *room) remove(id uint64) {
	delete(r.things, id)
	r.Remove(id)
}

func (r *room) join(account string, expected ...*registry.Type) *client {
	c := &client{Viewer: r.AddViewer(account), room: r, account: account}
	log := func(what string, o *Object) {
		if len(o.Row) < 1000 {
			what += " " + visibleJSON(o)
		}
		c.events = append(c.events, fmt.Sprint(o.ID, " ", what))
	}
	c.mirror = NewMirror(MirrorConfig{
		Add:    func(o *Object) { log("add", o) },
		Change: func(o *Object, _ uint32) { log("change", o) },
		Remove: func(o *Object) { c.events = append(c.events, fmt.Sprint(o.ID, " remove")) },
		Action: func(o *Object, data []byte) { c.events = append(c.events, fmt.Sprintf("%d does %s", o.ID, data)) },
	})
	for _, class := range expected {
		c.mirror.Expect(class)
	}
	c.Data, r.clients = c, append(r.clients, c)
	c.learn()
	return c
}

func (c *client) slot(id uint64) uint32 {
	o := c.room.objects.Get(id)
	if c.shares(o) {
		return o.slot
	}
	slot, known := c.slotOf(o)
	if !known {
		c.room.Fatalf("object %d has no slot", id)
	}
	return slot
}

func (c *client) learn() {
	if err := c.mirror.Learn(published(c.room.schema)); err != nil {
		c.room.Fatal(err)
	}
}

func fieldJSON(body *registry.Shape, row []byte, i int) string {
	start, end := body.FieldAt(row, i)
	return string(body.Fields[i].Shape.ToJSON(nil, row[start:end]))
}

func visibleJSON(o *Object) string {
	var fields []string
	for i, f := range o.Class.Body.Fields {
		if o.Visible(i) {
			fields = append(fields, f.Name+"="+fieldJSON(o.Class.Body, o.Row, i))
		}
	}
	return strings.Join(fields, " ")
}

// flush lets a tick pass and puts the packets on the clients' wires.
func (r *room) flush() Time {
	r.now += tickTime
	return r.Flush(r.now, func(to *Viewer, data []byte, receipt *Receipt) {
		if len(data) > MaxPacket {
			r.Fatalf("a packet takes %d bytes", len(data))
		}
		c := to.Data.(*client)
		c.wire, c.sent = append(c.wire, &packet{bytes.Clone(data), receipt, r.now}), c.sent+len(data)
	})
}

// next flushes, and takes the one packet that must result off the wire.
func (c *client) next() *packet {
	c.room.Helper()
	if c.room.flush(); len(c.wire) != 1 {
		c.room.Fatalf("%d packets are under way, not one", len(c.wire))
	}
	p := c.wire[0]
	c.wire = nil
	return p
}

func (c *client) quiet() {
	c.room.Helper()
	if c.room.flush(); len(c.wire) != 0 {
		c.room.Fatalf("%d packets are under way, not none", len(c.wire))
	}
}

func (c *client) apply(p *packet) {
	c.room.Helper()
	if err := c.mirror.Apply(p.data, c.room.now); err != nil {
		c.room.Fatal(err)
	}
}

func (c *client) deliver(packets ...*packet) {
	c.room.Helper()
	for _, p := range packets {
		c.apply(p)
		p.receipt.Ack()
	}
}

// tick flushes over clean links, and reports whether there was or will be anything to send.
func (r *room) tick() bool {
	r.Helper()
	busy := r.flush() != Never
	for _, c := range r.clients {
		busy = busy || len(c.wire) > 0
		c.deliver(c.wire...)
		c.wire = nil
	}
	return busy
}

func (r *room) settle() {
	r.Helper()
	for i := 0; r.tick(); i++ {
		if i == 20_000 {
			r.Fatal("the scene does not come to rest")
		}
	}
}

// saw checks the events since it was last called.
func (c *client) saw(want ...string) {
	c.room.Helper()
	if !slices.Equal(c.events, want) {
		c.room.Fatalf("%s saw\n%.2000q\nand not\n%q", c.account, c.events, want)
	}
	c.events = nil
}

// has checks that the client's row of an object that it sees in full is the server's.
func (c *client) has(id uint64) {
	c.room.Helper()
	if o := c.mirror.Object(id); o == nil || !bytes.Equal(o.Row, c.room.things[id].row) {
		c.room.Fatalf("%s does not have object %d as it is", c.account, id)
	}
}

// alignments returns a packet as read from each of the first eight bits, since values are not aligned.
func alignments(data []byte) (all []byte) {
	for shift := range 8 {
		for i := 0; i+1 < len(data); i++ {
			all = append(all, data[i]>>shift|data[i+1]<<(8-shift))
		}
		all = append(all, data[len(data)-1]>>shift)
	}
	return all
}

func (p *packet) holds(text string) bool { return bytes.Contains(alignments(p.data), []byte(text)) }
