package main

import (
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/internal/plane"
)

// hitRadius is a little more than a fighter's, since shots have a width.
const hitRadius = arenatypes.FighterRadius + 3

// shoot fires a fighter's weapon, if it wants to and can.
func (s *step) shoot(b body) {
	fighter := b.fighter
	if !fighter.Firing() || s.now < fighter.NextShot() {
		return
	}
	weapon := fighter.Weapon()
	gun := weapon.Gun()
	fighter.SetNextShot(s.now + gun.ReloadMS)
	fighter.SetSafe(false)
	if weapon != arenatypes.WeaponBlaster {
		fighter.SetAmmo(max(0, fighter.Ammo()-1))
		if fighter.Ammo() == 0 {
			fighter.SetWeapon(arenatypes.WeaponBlaster)
		}
	}
	for range gun.Pellets {
		velocity := plane.Scale(plane.Heading(fighter.Aim()+between(s.tx.Rand(), -gun.Spread, gun.Spread)), gun.Speed)
		// Pillars and edges stand still, so where a shot ends is known from the start.
		life := min(gun.Range/gun.Speed, toEdge(b.at.X, velocity.X, s.size.X), toEdge(b.at.Y, velocity.Y, s.size.Y))
		for _, pillar := range s.pillars {
			life = pillar.Meets(b.at, velocity, life)
		}
		shot := arenatypes.NewShot(s.tx)
		shot.SetOrigin(b.at)
		shot.SetVelocity(velocity)
		shot.SetFired(s.now)
		shot.SetLife(life)
		shot.SetWeapon(weapon)
		shot.SetShooter(b.ref)
	}
}

// toEdge returns the seconds until a shot leaves the arena, along one axis.
func toEdge(at, velocity, size float32) float32 {
	if velocity < 0 {
		return at / -velocity
	}
	return (size - at) / max(velocity, 1)
}

// flyShots follows each shot along the whole of this tick's path, so that a
// fast one skips nobody.
func (s *step) flyShots() {
	for shot := range arenatypes.EachShot(s.tx) {
		age, life, velocity := float32(s.now-shot.Fired())/1000, shot.Life(), shot.Velocity()
		since := min(max(0, age-s.seconds), life)
		from := plane.Along(shot.Origin(), velocity, since)
		if victim := s.firstHit(shot, from, velocity, min(age, life)-since); victim != nil {
			weapon := shot.Weapon()
			hit := arenatypes.Damage{Victim: victim.fighter.Account(), Amount: weapon.Gun().Damage * settings.DamagePercent / 100, Weapon: weapon}
			if shooter, ok := arenatypes.GetFighter(s.tx, shot.Shooter()); ok {
				hit.Attacker = shooter.Account()
			}
			s.tx.Emit(hit)
			shot.Destroy()
		} else if age >= life {
			shot.Destroy()
		}
	}
}

func (s *step) firstHit(shot arenatypes.Shot, from, velocity plane.Vec, seconds float32) (victim *body) {
	middle := plane.Along(from, velocity, seconds/2)
	reach, shooter := plane.Distance(from, middle)+hitRadius, shot.Shooter()
	for i := range s.living {
		if b := &s.living[i]; plane.Within(b.at, middle, reach) && b.ref != shooter {
			if when := (plane.Circle{Centre: b.at, Radius: hitRadius}).Meets(from, velocity, seconds); when < seconds {
				victim, seconds = b, when
			}
		}
	}
	return victim
}
