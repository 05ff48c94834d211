package main

import (
	"errors"

	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/internal/plane"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// amounts is what each kind of loot gives: points of health or shield, or shots.
var amounts = [...]int32{arenatypes.LootHealth: 50, arenatypes.LootShield: 50, arenatypes.LootScatter: 10, arenatypes.LootRail: 6}

var errTaken = errors.New("that pickup has gone")

// tendPickups hands out the pickups that are touched, and lays a new one when it is due.
func (s *step) tendPickups(round arenatypes.Round) {
	lying := 0
	for pickup := range arenatypes.EachPickup(s.tx) {
		lying++
		at, loot := pickup.Position(), pickup.Loot()
		for i := range s.living {
			if b := &s.living[i]; plane.Within(at, b.at, arenatypes.FighterRadius+arenatypes.PickupRadius) {
				s.tx.Emit(arenatypes.Collect{Account: b.fighter.Account(), Pickup: pickup.Ref(), Loot: loot, Amount: amounts[loot]})
			}
		}
	}
	if s.now >= round.NextPickup() {
		round.SetNextPickup(later(s.tx, settings.PickupSeconds))
		if lying < int(settings.Pickups) {
			s.layPickup()
		}
	}
}

func (s *step) layPickup() {
	pickup := arenatypes.NewPickup(s.tx)
	pickup.SetPosition(s.freeSpot())
	pickup.SetLoot(arenatypes.Loot(s.tx.Rand().IntN(len(amounts))))
}

func collect(tx *plugin.Tx, m arenatypes.Collect) error {
	fighter, err := alive(tx, m.Account)
	if err != nil {
		return err
	}
	pickup, ok := arenatypes.GetPickup(tx, m.Pickup)
	if !ok {
		return errTaken
	}
	pickup.Destroy()
	switch m.Loot {
	case arenatypes.LootHealth:
		fighter.SetHealth(max(fighter.Health(), min(fighter.Health()+m.Amount, settings.Health)))
	case arenatypes.LootShield:
		fighter.SetShield(min(fighter.Shield()+m.Amount, settings.Health))
	case arenatypes.LootScatter:
		fighter.SetWeapon(arenatypes.WeaponScatter)
		fighter.SetAmmo(m.Amount)
	case arenatypes.LootRail:
		fighter.SetWeapon(arenatypes.WeaponRail)
		fighter.SetAmmo(m.Amount)
	}
	tx.Send(m.Account, m)
	return nil
}
