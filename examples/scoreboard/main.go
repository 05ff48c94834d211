// Scoreboard is a plugin that keeps the scores of a deathmatch.
package main

import "github.com/thwonk-host/thwonk/sdk/plugin"

// world is the killer when a player dies of a fall or of lava.
const world = 1022

var version = "1"

func init() {
	plugin.Declare(plugin.Info{Schema: Schema, Version: version})

	OnMatchStart(plugin.Handle, func(tx *plugin.Tx, _ MatchStart) error {
		for seat := range EachSeat(tx) {
			seat.Destroy()
		}
		return nil
	})

	OnSeatReset(plugin.Handle, func(tx *plugin.Tx, reset SeatReset) error {
		EnsureSeat(tx, reset.Seat).SetScore(0)
		return nil
	})

	OnKill(plugin.Handle, func(tx *plugin.Tx, kill Kill) error {
		number, points := kill.Killer, int32(1)
		if kill.Killer == world || kill.Killer == kill.Victim {
			number, points = kill.Victim, -1
		}
		seat := EnsureSeat(tx, number)
		seat.SetScore(seat.Score() + points)
		return nil
	})

	OnAsk(plugin.Handle, func(tx *plugin.Tx, ask Ask) error {
		score := Score{Seat: ask.Seat}
		if seat, ok := FindSeat(tx, ask.Seat); ok {
			score.Score = seat.Score()
		}
		tx.Reply(score)
		return nil
	})
}

// A plugin's main never runs.
func main() {}
