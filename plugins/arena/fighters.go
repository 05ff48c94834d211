package main

import (
	"errors"
	"math"
	"slices"

	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/internal/plane"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	// grip is how much of the way to the wanted velocity a fighter gets in a second.
	grip = 9
	// dashBoost multiplies the speed at the start of a dash.
	dashBoost  = 3.2
	dashRestMS = 1500
	// creep is the speed under which a coasting fighter stops, and so costs no traffic.
	creep = 2
)

var (
	errNoFighter = errors.New("that account has no fighter in this room")
	errBreak     = errors.New("no round is being played")
)

func join(tx *plugin.Tx, m plugin.Join) error {
	arenatypes.EnsureFighter(tx, m.Account).SetOwner(m.Account)
	return nil
}

func leave(tx *plugin.Tx, m plugin.Leave) error {
	if fighter, ok := arenatypes.FindFighter(tx, m.Account); ok {
		fighter.Destroy()
	}
	return nil
}

// load clears away the fighters of players who left while the plugin was removed.
func load(tx *plugin.Tx, _ plugin.Load) error {
	players := tx.Players()
	for fighter := range arenatypes.EachFighter(tx) {
		if !slices.Contains(players, fighter.Account()) {
			fighter.Destroy()
		}
	}
	return nil
}

func steer(tx *plugin.Tx, m arenatypes.Steer) error {
	fighter, ok := arenatypes.FindFighter(tx, tx.Account())
	if !ok {
		return errNoFighter
	}
	if !plane.Within(m.Move, plane.Vec{}, 1) {
		m.Move = plane.Unit(m.Move)
	}
	if m.Aim > math.Pi {
		m.Aim -= 2 * math.Pi
	} else if m.Aim < -math.Pi {
		m.Aim += 2 * math.Pi
	}
	fighter.SetMove(m.Move)
	fighter.SetAim(m.Aim)
	fighter.SetFiring(m.Fire)
	fighter.SetDashing(m.Dash)
	return nil
}

// move advances a living fighter and returns where it is.
func (s *step) move(fighter arenatypes.Fighter) plane.Vec {
	seconds := min(s.seconds, longestStep)
	wanted, velocity := plane.Scale(fighter.Move(), settings.Speed), fighter.Velocity()
	switch {
	case wanted == plane.Vec{} && plane.Within(velocity, wanted, creep):
		velocity = wanted
	case wanted != plane.Vec{} && fighter.Dashing() && s.now >= fighter.NextDash():
		velocity = plane.Scale(wanted, dashBoost)
		fighter.SetNextDash(s.now + dashRestMS)
	default:
		velocity = plane.Along(velocity, plane.Between(velocity, wanted), grip*seconds)
	}

	at := plane.Along(fighter.Position(), velocity, seconds)
	for _, pillar := range s.pillars {
		if reach := pillar.Radius + arenatypes.FighterRadius; plane.Within(at, pillar.Centre, reach) {
			out := plane.Unit(plane.Between(pillar.Centre, at))
			at = plane.Along(pillar.Centre, out, reach)
			velocity = plane.Along(velocity, out, max(0, -velocity.X*out.X-velocity.Y*out.Y))
		}
	}
	at.X, velocity.X = confine(at.X, velocity.X, s.size.X)
	at.Y, velocity.Y = confine(at.Y, velocity.Y, s.size.Y)
	fighter.SetPosition(at)
	fighter.SetVelocity(velocity)
	if fighter.Safe() && s.now >= fighter.SafeUntil() {
		fighter.SetSafe(false)
	}
	return at
}

// confine stops a fighter at the edge, along one axis.
func confine(at, velocity, size float32) (float32, float32) {
	if at < arenatypes.FighterRadius {
		return arenatypes.FighterRadius, 0
	}
	if at > size-arenatypes.FighterRadius {
		return size - arenatypes.FighterRadius, 0
	}
	return at, velocity
}

func spawn(tx *plugin.Tx, m arenatypes.Spawn) error {
	fighter, ok := arenatypes.FindFighter(tx, m.Account)
	if !ok {
		return errNoFighter
	}
	fighter.SetPosition(m.Position)
	fighter.SetHealth(m.Health)
	fighter.SetShield(0)
	fighter.SetWeapon(arenatypes.WeaponBlaster)
	fighter.SetAmmo(0)
	fighter.SetSafe(settings.SafeSeconds > 0)
	fighter.SetSafeUntil(later(tx, settings.SafeSeconds))
	return nil
}
