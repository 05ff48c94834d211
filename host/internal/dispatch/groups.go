package dispatch

import (
	"slices"

	"github.com/thwonk-host/thwonk/abi"
)

// memberCost is roughly what one player's place in one group takes.
const memberCost = 2*maxNameBytes + 128

// groupKey names a set of a room's players that a plugin can send to at once.
type groupKey struct{ plugin, name string }

// String is the name of the group as a set that objects are shown to.
func (k groupKey) String() string { return k.plugin + "/" + k.name }

func (r *Room) members(plugin, group string) []*Player {
	if group == "" {
		return r.players
	}
	return r.groups[groupKey{plugin, group}]
}

func (tx *transaction) member(r *abi.Reader) error {
	group, account, in := r.Text(), r.Text(), r.Bool()
	if err := CheckName("group name", string(group)); err != nil {
		return err
	}
	player := tx.worker.cascade.room.byAccount[string(account)]
	if player == nil {
		return nil
	}
	s := staged{op: abi.OpMember, to: string(group), player: player}
	if in {
		s.number = 1
	}
	if err := tx.listener.plugin.budget.Charge(s.cost()); err != nil {
		return err
	}
	return tx.stage(s)
}

func (r *Room) setMember(s *staged) {
	key, player := groupKey{s.plugin.Name, s.to}, s.player
	_, already := player.groups[key]
	switch {
	case already && s.number == 1:
		s.plugin.budget.Refund(memberCost)
	case already:
		r.leaveGroup(key, player)
	case s.number == 1:
		r.joinGroup(key, player)
	}
}

func (r *Room) joinGroup(key groupKey, player *Player) {
	if r.groups == nil {
		r.groups = map[groupKey][]*Player{}
	}
	if player.groups == nil {
		player.groups = map[groupKey]struct{}{}
	}
	r.groups[key], player.groups[key] = append(r.groups[key], player), struct{}{}
	if player.viewer != nil {
		player.viewer.JoinSet(key.String())
	}
}

func (r *Room) leaveGroup(key groupKey, player *Player) {
	delete(player.groups, key)
	if player.viewer != nil {
		player.viewer.LeaveSet(key.String())
	}
	r.worker.engine.budget(key.plugin).Refund(memberCost)
	// The outbox may hold the old slice.
	r.groups[key] = slices.DeleteFunc(slices.Clone(r.groups[key]), func(other *Player) bool { return other == player })
	if len(r.groups[key]) == 0 {
		delete(r.groups, key)
	}
}
