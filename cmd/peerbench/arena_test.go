//go:build linux

package main

import (
	"slices"
	"testing"
)

func TestArenaRefusesARunThatDidLessWork(t *testing.T) {
	sound := func() arenaResult {
		return arenaResult{
			players: arenaRoomSize, ticks: 1, inputs: 1, shots: 2, kills: 0.2, unlocks: 1,
			looks: slices.Repeat([]look{{Fighters: arenaRoomSize, Secrets: 1, Kills: 4, Credited: 4, AgeMS: 40}}, decoders),
		}
	}
	if err := sound().check(sound()); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*arenaResult){
		"skipped ticks":    func(r *arenaResult) { r.ticks = 0.9 },
		"dropped inputs":   func(r *arenaResult) { r.inputs = 0.9 },
		"fewer shots":      func(r *arenaResult) { r.shots = 1.5 },
		"no kills":         func(r *arenaResult) { r.kills = 0 },
		"no unlocks":       func(r *arenaResult) { r.unlocks = 0 },
		"no state":         func(r *arenaResult) { r.looks = nil },
		"a lost fighter":   func(r *arenaResult) { r.looks[1].Fighters-- },
		"a stray fighter":  func(r *arenaResult) { r.looks[1].Astray++ },
		"a leaked secret":  func(r *arenaResult) { r.looks[1].Secrets++ },
		"uncredited kills": func(r *arenaResult) { r.looks[1].Credited = 0 },
		"old state":        func(r *arenaResult) { r.looks[1].AgeMS = 2000 },
	} {
		r := sound()
		if spoil(&r); r.check(sound()) == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
