package main

import (
	"errors"

	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// A message that these refuse has failed, so no observer counts it.
var (
	errDead = errors.New("that fighter is dead")
	errSafe = errors.New("that fighter has just spawned")
)

func alive(tx *plugin.Tx, account string) (arenatypes.Fighter, error) {
	fighter, ok := arenatypes.FindFighter(tx, account)
	if !ok {
		return fighter, errNoFighter
	}
	if fighter.Health() == 0 {
		return fighter, errDead
	}
	return fighter, nil
}

func damage(tx *plugin.Tx, m arenatypes.Damage) error {
	round := arenatypes.EnsureRound(tx)
	victim, err := alive(tx, m.Victim)
	switch {
	case err != nil:
		return err
	case !round.Playing():
		return errBreak
	case victim.Safe():
		return errSafe
	}
	absorbed := min(m.Amount, victim.Shield())
	left := victim.Health() - (m.Amount - absorbed)
	victim.SetShield(victim.Shield() - absorbed)
	// The last point is Kill's to take, since a guard may veto that.
	victim.SetHealth(max(1, left))
	if left <= 0 {
		tx.Emit(arenatypes.Kill{Killer: m.Attacker, Victim: m.Victim, Weapon: m.Weapon, Round: round.Number(), Ended: victim.Streak()})
	}
	if m.Attacker != "" {
		tx.Send(m.Attacker, m)
	}
	return nil
}

func kill(tx *plugin.Tx, m arenatypes.Kill) error {
	victim, err := alive(tx, m.Victim)
	if err != nil {
		return err
	}
	victim.SetHealth(0)
	victim.SetVelocity(plugin.Vec2{})
	victim.SetStreak(0)
	victim.SetDeaths(victim.Deaths() + 1)
	victim.SetNextSpawn(later(tx, settings.RespawnSeconds))
	if killer, ok := arenatypes.FindFighter(tx, m.Killer); ok && m.Killer != m.Victim {
		killer.SetKills(killer.Kills() + 1)
		if killer.Health() > 0 {
			killer.SetStreak(killer.Streak() + 1)
		}
		tx.Emit(arenatypes.Award{Account: m.Killer, Points: 1, Reason: "kill"})
	}
	tx.Broadcast(m)
	return nil
}
