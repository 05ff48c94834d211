package main

import (
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/internal/plane"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// The radii of pillars.
const thinnestPillar, thickestPillar = 28, 64

// startRound lays out a new arena. Everyone spawns at the next tick.
func (s *step) startRound(round arenatypes.Round) {
	tx := s.tx
	s.size = plane.Vec{X: settings.Width, Y: settings.Height}
	round.SetNumber(round.Number() + 1)
	round.SetPlaying(true)
	round.SetEnds(later(tx, settings.RoundSeconds))
	round.SetSize(s.size)
	round.SetScoreLimit(settings.ScoreLimit)
	round.SetFullHealth(settings.Health)
	round.SetWinner("")

	for pillar := range arenatypes.EachPillar(tx) {
		pillar.Destroy()
	}
	for range settings.Pillars {
		circle := plane.Circle{Centre: s.freeSpot(), Radius: between(tx.Rand(), thinnestPillar, thickestPillar)}
		s.pillars = append(s.pillars, circle)
		pillar := arenatypes.NewPillar(tx)
		pillar.SetPosition(circle.Centre)
		pillar.SetRadius(circle.Radius)
	}
	for pickup := range arenatypes.EachPickup(tx) {
		pickup.Destroy()
	}
	for range settings.Pickups {
		s.layPickup()
	}
	for fighter := range arenatypes.EachFighter(tx) {
		fighter.SetHealth(0)
		fighter.SetNextSpawn(0)
		fighter.SetScore(0)
		fighter.SetKills(0)
		fighter.SetDeaths(0)
		fighter.SetStreak(0)
	}
	announce(tx, arenatypes.RoundStart{Round: round.Number()})
}

func endRound(tx *plugin.Tx, round arenatypes.Round) {
	result := arenatypes.RoundOver{Round: round.Number()}
	for fighter := range arenatypes.EachFighter(tx) {
		fighter.SetVelocity(plane.Vec{})
		if score := fighter.Score(); score > result.Score {
			result.Winner, result.Score = fighter.Account(), score
		} else if score == result.Score {
			result.Winner = ""
		}
	}
	for shot := range arenatypes.EachShot(tx) {
		shot.Destroy()
	}
	round.SetPlaying(false)
	round.SetEnds(later(tx, settings.BreakSeconds))
	round.SetWinner(result.Winner)
	announce(tx, result)
}

func announce(tx *plugin.Tx, m plugin.Message) {
	tx.Emit(m)
	tx.Broadcast(m)
}

func award(tx *plugin.Tx, m arenatypes.Award) error {
	round := arenatypes.EnsureRound(tx)
	if !round.Playing() {
		return errBreak
	}
	fighter, ok := arenatypes.FindFighter(tx, m.Account)
	if !ok {
		return errNoFighter
	}
	fighter.SetScore(fighter.Score() + m.Points)
	if fighter.Score() >= round.ScoreLimit() {
		// The next tick ends it, so that whatever else this one led to still counts.
		round.SetEnds(later(tx, 0))
	}
	return nil
}
