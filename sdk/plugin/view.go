package plugin

import "github.com/thwonk-host/thwonk/abi"

// Act sends a message to the clients that see an object, once they have it.
func (tx *Tx) Act(object Ref, m Message) { m.PostTo(tx, Route{op: abi.OpAct, number: uint64(object)}) }

// Follow puts a player's viewpoint on an object. With 0 it goes back to the
// oldest object that the player owns and that has a position.
func (tx *Tx) Follow(account string, object Ref) {
	tx.out = append(tx.follow(account, object), abi.Nil)
}

// LookFrom puts a player's viewpoint at a fixed point.
func (tx *Tx) LookFrom(account string, point Vec3) {
	tx.out = abi.AppendVec3(tx.follow(account, 0), point)
}

func (tx *Tx) follow(account string, object Ref) []byte {
	return abi.Append64(abi.AppendString(tx.operation(abi.OpFollow, 4), account), abi.Uint64, uint64(object))
}

// Groups narrows a watcher of a class to changes in those groups. It still
// hears of objects that are created and destroyed.
func Groups(names ...string) Option {
	return Option{apply: func(l *abi.Listener) { l.Groups = append(l.Groups, names...) }}
}

// Watch declares a listener for the changes to a class. Generated code calls it.
func Watch(class *abi.TypeInfo, listen func(*Tx, Changed) error, options []Option) Listener {
	return Register(class, Observe, func(tx *Tx) error {
		var m Changed
		m.LoadMsgpack(tx.Message(), tx.Keeper())
		return listen(tx, m)
	}, options)
}
