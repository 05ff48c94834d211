// Package bot plays the arena as a client: it hunts the nearest fighter, leads
// its shots, circles, goes round pillars and fetches pickups.
//
// It imports arenatypes, plane and sdk/client.
package bot

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/internal/plane"
	"github.com/thwonk-host/thwonk/sdk/client"
)

const (
	// pace is how often Play steers: once for each tick of a default server.
	pace = time.Second / 30
	// A bot changes the side that it circles to, and its error of aim, once in so many turns.
	turnsPerWhim = 20
	// shakiness is the largest error of aim, in radians. It gives people a chance.
	shakiness = 0.16
	// A bot goes this far for a pickup, and thrice as far when it is hurt.
	detour = 180
	// clearance is how near a pillar may come before a bot turns aside.
	clearance = 50
)

// View is what a bot knows of its room.
type View struct {
	Round    arenatypes.RoundFields
	Fighters []arenatypes.FighterFields
	Pickups  []arenatypes.PickupFields
	Pillars  []arenatypes.PillarFields
}

// See copies a view from a client's mirror. Bots in one room can share it.
func See(mirror client.Mirror) View {
	view := View{
		Fighters: fields[arenatypes.FighterFields](mirror),
		Pickups:  fields[arenatypes.PickupFields](mirror),
		Pillars:  fields[arenatypes.PillarFields](mirror),
	}
	for _, round := range fields[arenatypes.RoundFields](mirror) {
		view.Round = round
	}
	return view
}

func fields[F any, P client.Class[F]](mirror client.Mirror) []F {
	objects := client.All[F, P](mirror)
	all := make([]F, len(objects))
	for i := range objects {
		all[i] = objects[i].Fields
	}
	return all
}

// Play steers c's fighter until ctx or the connection ends, and returns why.
func Play(ctx context.Context, c *client.Client, seed uint64) error {
	b := New(c.Account(), seed)
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			if err := c.Send(b.Steer(See(c.Mirror()))); err != nil {
				return err
			}
		}
	}
}

// Bot decides for one fighter. It is not safe for concurrent use.
type Bot struct {
	account    string
	random     *rand.Rand
	side, slip float32
}

// New returns a bot for an account's fighter.
func New(account string, seed uint64) *Bot {
	return &Bot{account: account, random: rand.New(rand.NewPCG(seed, 0)), side: 1}
}

// Steer returns the controls for one turn.
func (b *Bot) Steer(view View) (steer arenatypes.Steer) {
	var me, foe *arenatypes.FighterFields
	for i := range view.Fighters {
		if view.Fighters[i].Account == b.account {
			me = &view.Fighters[i]
		}
	}
	if me == nil || me.Health == 0 {
		return steer
	}
	distance := view.Round.Size.X + view.Round.Size.Y
	for i := range view.Fighters {
		if f := &view.Fighters[i]; f != me && f.Health > 0 && !f.Safe && plane.Within(me.Position, f.Position, distance) {
			foe, distance = f, plane.Distance(me.Position, f.Position)
		}
	}
	if b.random.IntN(turnsPerWhim) == 0 {
		b.side, b.slip = float32(b.random.IntN(2)*2-1), (b.random.Float32()*2-1)*shakiness
		steer.Dash = b.random.IntN(2) == 0
	}

	way := plane.Between(me.Position, plane.Scale(view.Round.Size, 0.5))
	steer.Aim = me.Aim
	if foe != nil {
		gun := me.Weapon.Gun()
		line := plane.Between(me.Position, plane.Along(foe.Position, foe.Velocity, distance/gun.Speed))
		steer.Aim = plane.Angle(line) + b.slip
		steer.Fire = distance < gun.Range && inSight(view, me.Position, line)
		way = plane.Unit(line)
		if steer.Fire {
			// Circle, while drifting to half the gun's range.
			way = plane.Along(plane.Scale(across(way), b.side), way, distance/gun.Range*4-2)
		}
	}
	reach := float32(detour)
	if foe == nil || me.Health < view.Round.FullHealth/2 {
		reach *= 3
	}
	for _, pickup := range view.Pickups {
		if d := plane.Distance(me.Position, pickup.Position); d < reach {
			way, reach = plane.Between(me.Position, pickup.Position), d
		}
	}
	steer.Move = avoid(view, me.Position, plane.Unit(way))
	return steer
}

func across(v plane.Vec) plane.Vec { return plane.Vec{X: -v.Y, Y: v.X} }

func inSight(view View, from, line plane.Vec) bool {
	for _, pillar := range view.Pillars {
		if (plane.Circle{Centre: pillar.Position, Radius: pillar.Radius}).Meets(from, line, 1) < 1 {
			return false
		}
	}
	return true
}

// avoid turns a way aside, along a pillar that it would run into.
func avoid(view View, from, way plane.Vec) plane.Vec {
	for _, pillar := range view.Pillars {
		if (plane.Circle{Centre: pillar.Position, Radius: pillar.Radius}).Meets(from, way, clearance) < clearance {
			aside := across(plane.Unit(plane.Between(from, pillar.Position)))
			if aside.X*way.X+aside.Y*way.Y < 0 {
				return plane.Scale(aside, -1)
			}
			return aside
		}
	}
	return way
}
