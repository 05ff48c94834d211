package main

import (
	"math/rand/v2"

	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/internal/plane"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	// longestStep keeps a fighter from jumping a pillar after a stall, in seconds.
	longestStep = 0.1
	// spotTries is how many random places are compared to find a free one.
	spotTries = 8
	// margin keeps pillars, pickups and spawns off the edge.
	margin = 60
)

// step is what one tick has read.
type step struct {
	tx      *plugin.Tx
	now     int64
	seconds float32
	size    plane.Vec
	pillars []plane.Circle
	living  []body
}

// scratch lends each tick the memory of the last, which spares the garbage collector.
var scratch step

// body is a living fighter, after it has moved.
type body struct {
	at      plane.Vec
	ref     plugin.Ref
	fighter arenatypes.Fighter
}

func tick(tx *plugin.Tx, t plugin.Tick) error {
	round := arenatypes.EnsureRound(tx)
	s := &scratch
	*s = step{tx: tx, now: tx.Now().UnixMilli(), seconds: t.Seconds, size: round.Size(), pillars: s.pillars[:0], living: s.living[:0]}
	if s.now >= round.Ends() {
		if round.Playing() {
			endRound(tx, round)
		} else if len(tx.Players()) > 0 {
			s.startRound(round)
		}
		return nil
	}
	if !round.Playing() {
		return nil
	}

	for pillar := range arenatypes.EachPillar(tx) {
		s.pillars = append(s.pillars, plane.Circle{Centre: pillar.Position(), Radius: pillar.Radius()})
	}
	var due []string
	for fighter := range arenatypes.EachFighter(tx) {
		if fighter.Health() > 0 {
			s.living = append(s.living, body{s.move(fighter), fighter.Ref(), fighter})
		} else if s.now >= fighter.NextSpawn() {
			due = append(due, fighter.Account())
		}
	}
	s.flyShots()
	for _, b := range s.living {
		s.shoot(b)
	}
	s.tendPickups(round)
	for _, account := range due {
		tx.Emit(arenatypes.Spawn{Account: account, Position: s.freeSpot(), Health: settings.Health})
	}
	return nil
}

func between(random *rand.Rand, low, high float32) float32 {
	return low + random.Float32()*(high-low)
}

// freeSpot returns a place that is far from pillars and fighters.
func (s *step) freeSpot() (best plane.Vec) {
	most := -(s.size.X + s.size.Y)
	for range spotTries {
		spot := plane.Vec{X: between(s.tx.Rand(), margin, s.size.X-margin), Y: between(s.tx.Rand(), margin, s.size.Y-margin)}
		room := s.size.X + s.size.Y
		for _, pillar := range s.pillars {
			room = min(room, plane.Distance(spot, pillar.Centre)-pillar.Radius)
		}
		for _, b := range s.living {
			room = min(room, plane.Distance(spot, b.at))
		}
		if room > most {
			best, most = spot, room
		}
	}
	return best
}
