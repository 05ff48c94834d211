package dispatch_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/town"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func gemRefs(chest town.Chest) (refs []abi.Ref) {
	for _, gem := range chest.Gems() {
		refs = append(refs, gem.Ref())
	}
	return refs
}

// A call faults once it has shifted too many bytes, so this needs no clock.
func TestALongListEmptiesFromEitherEndInOneCall(t *testing.T) {
	const members = 20_000
	ways := map[string]func(mine, bobs town.Chest, gem town.Gem){
		"remove":  func(mine, _ town.Chest, gem town.Gem) { mine.RemoveFromGems(gem) },
		"destroy": func(_, _ town.Chest, gem town.Gem) { gem.Destroy() },
		"give":    func(_, bobs town.Chest, gem town.Gem) { bobs.AddToGems(gem) },
	}
	inTown(t, nil, func(s *stage) {
		s.join("bob", "main")
		var full []abi.Ref
		s.do(func(tx *plugin.Tx) {
			chest := town.MyChest(tx)
			for serial := range int64(members) {
				chest.AddToGems(town.MyGem(tx, serial))
			}
			full = gemRefs(chest)
		})
		for name, take := range ways {
			for _, backward := range []bool{false, true} {
				left := -1
				s.try(func(tx *plugin.Tx) error {
					mine, bobs := town.MyChest(tx), town.EnsureChest(tx, "bob")
					gems := mine.Gems()
					if backward {
						slices.Reverse(gems)
					}
					for _, gem := range gems {
						take(mine, bobs, gem)
					}
					left = len(mine.Gems())
					return errors.New("roll back")
				})
				s.do(func(tx *plugin.Tx) {
					if after := gemRefs(town.MyChest(tx)); left != 0 || len(after) != members || !slices.Equal(after, full) {
						s.Errorf("%s, backward %v: %d were left, and %d came back", name, backward, left, len(after))
					}
				})
			}
		}
	})
}

func TestTheOldestObjectIsFoundPastThoseJustDestroyed(t *testing.T) {
	inTown(t, nil, func(s *stage) {
		var pets []abi.Ref
		s.do(func(tx *plugin.Tx) {
			for range 20_000 {
				pets = append(pets, town.NewPet(tx).Ref())
			}
		})
		for _, outcome := range []error{errors.New("roll back"), nil} {
			var found []abi.Ref
			s.try(func(tx *plugin.Tx) error {
				for pet, ok := town.FindPet(tx); ok; pet, ok = town.FindPet(tx) {
					found = append(found, pet.Ref())
					pet.Destroy()
				}
				newest := town.NewPet(tx)
				s.equal(town.EnsurePet(tx).Ref(), newest.Ref())
				return outcome
			})
			if !slices.Equal(found, pets) {
				s.Errorf("before %v, %d of %d pets were found", outcome, len(found), len(pets))
			}
		}
	})
}
