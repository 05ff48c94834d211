package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/replication"
)

const (
	crowdSchema = `<schema name="crowd"><class name="Walker">
		<group name="motion" %[1]s>
			<field name="at" type="vec3" min="0" max="%[2]g" precision="%[3]g"/>
			<field name="yaw" type="float32" min="0" max="6.2831855" precision="%[4]g" wrap="true"/>
		</group>
		<group name="state" %[1]s>
			<field name="hp" type="uint16"/>
			<field name="name" type="string" length="8"/>
		</group>
	</class></schema>`
	motionGroup, stateGroup = 1, 2
	// Positions have 16 bits on a map 1000 wide, and the same step on a wider one.
	positionStep = 1000.0 / math.MaxUint16
	yawStep      = 2 * math.Pi / math.MaxUint16
	ackDelay     = 3
	crowdTickGap = replication.Time(time.Second / 30)
)

// crowdHost does with a scene what a room's worker does.
type crowdHost struct {
	*crowd
	schema *registry.Schema
	scene  *replication.Scene
	rows   [][]byte
	// The offsets of fields in a row.
	at, yaw, hp int
	now         replication.Time
	unacked     [ackDelay][]*replication.Receipt
	sent        int
	// recorded has the packets of the clients that are checked.
	recorded [checkedClients][][]byte
}

func newCrowdHost(c *crowd) (*crowdHost, error) {
	audience := `to="room"`
	if c.near {
		audience = fmt.Sprintf(`to="near" radius="%d"`, viewRadius)
	}
	schema, err := registry.Parse("crowd.xml", fmt.Appendf(nil, crowdSchema, audience, c.side, positionStep, yawStep))
	if err != nil {
		return nil, err
	}
	types, err := registry.New().With(schema)
	if err != nil {
		return nil, err
	}
	classes, err := replication.NewClasses(types)
	if err != nil {
		return nil, err
	}
	class := schema.Classes[0]
	fields := class.Body.Fields
	h := &crowdHost{crowd: c, schema: schema, scene: replication.NewScene(classes, nil), at: fields[0].Offset, yaw: fields[1].Offset, hp: fields[2].Offset}
	for i, w := range c.start {
		row := abi.AppendVec3(abi.Append16(nil, abi.Array16, uint16(len(fields))), abi.Vec3{X: w.x, Y: w.y, Z: w.z})
		row = abi.AppendString(abi.Append16(abi.AppendFloat32(row, w.yaw), abi.Uint16, w.hp), walkerName(i))
		h.rows = append(h.rows, row)
		owner := ""
		if i < c.clients {
			owner = walkerName(i)
		}
		h.scene.Add(uint64(i+1), class.ID, owner, row)
	}
	for i := range c.clients {
		viewer := h.scene.AddViewer(walkerName(i))
		if i < checkedClients {
			viewer.Data = &h.recorded[i]
		}
	}
	return h, nil
}

func (h *crowdHost) tick(number int) {
	receipts := &h.unacked[number%ackDelay]
	for _, receipt := range *receipts {
		receipt.Ack()
	}
	*receipts = (*receipts)[:0]
	for _, s := range h.ticks[number].steps {
		row := h.rows[s.object]
		abi.Store32(row[h.at+1:], math.Float32bits(s.x))
		abi.Store32(row[h.at+6:], math.Float32bits(s.y))
		abi.Store32(row[h.yaw:], math.Float32bits(s.yaw))
		h.scene.Change(uint64(s.object+1), motionGroup, row)
	}
	for _, object := range h.ticks[number].hits {
		row := h.rows[object]
		abi.Store16(row[h.hp:], abi.Load16(row[h.hp:])-1)
		h.scene.Change(uint64(object+1), stateGroup, row)
	}
	h.now += crowdTickGap
	h.scene.Flush(h.now, func(to *replication.Viewer, packet []byte, receipt *replication.Receipt) {
		h.sent += len(packet)
		*receipts = append(*receipts, receipt)
		if recorded, ok := to.Data.(*[][]byte); ok {
			*recorded = append(*recorded, bytes.Clone(packet))
		}
	})
}

// check decodes a client's packets, compares its mirror with the script, and returns how many objects it has.
func (h *crowdHost) check(client int) (int, error) {
	public, err := h.schema.Public()
	if err != nil {
		return 0, err
	}
	mirror := replication.NewMirror(replication.MirrorConfig{})
	err = mirror.Learn(public)
	for _, packet := range h.recorded[client] {
		err = errors.Join(err, mirror.Apply(packet, h.now))
	}
	if err != nil {
		return 0, err
	}
	apart := func(a walker, b abi.Vec3) float64 {
		return math.Hypot(math.Hypot(float64(a.x-b.X), float64(a.y-b.Y)), float64(a.z-b.Z))
	}
	for i, want := range h.end {
		distance, got := apart(h.end[client], abi.Vec3{X: want.x, Y: want.y, Z: want.z}), mirror.Object(uint64(i+1))
		switch {
		case got == nil && h.near && distance > viewRadius:
		case got == nil, h.near && distance > 1.1*viewRadius:
			return 0, fmt.Errorf("client %d is wrong about whether it sees object %d, at a distance of %g", client, i, distance)
		case apart(want, abi.LoadVec3(got.Row[h.at:])) > positionStep, math.Abs(float64(want.yaw-abi.LoadFloat32(got.Row[h.yaw:]))) > yawStep,
			abi.Load16(got.Row[h.hp:]) != want.hp, !bytes.HasSuffix(got.Row, []byte(walkerName(i))):
			return 0, fmt.Errorf("client %d has %s for %+v", client, got.Class.Body.ToJSON(nil, got.Row), want)
		}
	}
	return mirror.Len(), nil
}

func replicateCrowd(c *crowd) (cost tickCost, err error) {
	h, err := newCrowdHost(c)
	if err != nil {
		return cost, err
	}
	runtime.GC() // of the set-up
	var started time.Duration
	for number := range c.ticks {
		if number == warmTicks {
			started, h.sent = processTime(), 0
		}
		h.tick(number)
	}
	cost.Milliseconds = (processTime() - started).Seconds() * 1000 / float64(c.timedTicks)
	cost.BytesPerClient = float64(h.sent) / float64(c.timedTicks*c.clients)
	for client := range checkedClients {
		inView, err := h.check(client)
		if err != nil {
			return cost, err
		}
		cost.InView += float64(inView) / checkedClients
	}
	return cost, nil
}
