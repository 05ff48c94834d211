// Package arenatypes holds the arena's messages and classes, and the few rules
// that its clients need too. It imports abi and sdk/plugin.
package arenatypes

// The sizes of things, in arena units.
const (
	FighterRadius = 16
	PickupRadius  = 12
)

// Gun is how a Weapon shoots.
type Gun struct {
	// Damage is for each of its Pellets, which stray by up to Spread radians.
	Damage  int32
	Pellets int
	Spread  float32
	// Speed is in units a second.
	Speed, Range float32
	ReloadMS     int64
}

// Gun returns how the weapon shoots.
func (w Weapon) Gun() Gun {
	switch w {
	case WeaponScatter:
		return Gun{Damage: 16, Pellets: 5, Spread: 0.2, Speed: 750, Range: 320, ReloadMS: 650}
	case WeaponRail:
		return Gun{Damage: 70, Pellets: 1, Speed: 2400, Range: 1200, ReloadMS: 1000}
	default:
		return Gun{Damage: 20, Pellets: 1, Spread: 0.03, Speed: 700, Range: 600, ReloadMS: 280}
	}
}
