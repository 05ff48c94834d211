package plugin

import "github.com/thwonk-host/thwonk/abi"

// The host keeps both ends of a relation, and an owner, in step. So these
// methods, which are for generated code, always go to the host.

// about starts an operation on the object, behind every change so far.
func (o Object) about(op abi.Op, length byte) []byte {
	id := o.Bytes()[abi.ObjectID:abi.ObjectChanged]
	o.record.tx.flush()
	return append(o.record.tx.operation(op, length), id...)
}

// Parent returns a ref that is the inverse of an ownsmany.
func (o Object) Parent(field int) Ref {
	tx := o.record.tx
	tx.out = abi.Append8(o.about(abi.OpField, 3), abi.Uint8, byte(field))
	return Ref(abi.Load64(tx.ask()))
}

// SetParent changes such a ref.
func (o Object) SetParent(field int, parent Ref) {
	o.record.tx.out = abi.Append64(abi.Append8(o.about(abi.OpWrite, 4), abi.Uint8, byte(field)), abi.Uint64, uint64(parent))
	// The object may have moved to another account.
	o.record.tx.withdrawOffer()
}

// Members returns the objects in an ownsmany.
func (o Object) Members(field int, class abi.TypeID) []Object {
	tx, id := o.record.tx, o.Ref()
	b := append(tx.BeginQuery(abi.OpMembers, class, ""), abi.FixArray|2)
	return tx.EndSearch(abi.Append8(abi.Append64(b, abi.Uint64, uint64(id)), abi.Uint8, byte(field)))
}

// Link adds a member to an ownsmany, or takes it out.
func (o Object) Link(field int, member Ref, linked bool) {
	b := abi.Append8(o.about(abi.OpLink, 5), abi.Uint8, byte(field))
	o.record.tx.out = append(abi.Append64(b, abi.Uint64, uint64(member)), abi.BoolByte(linked))
	o.record.tx.withdrawOffer()
}

// Demolish is Destroy for an object that may own others.
func (o Object) Demolish() {
	tx := o.record.tx
	if o.Bytes(); o.record.destroyed {
		return
	}
	tx.out = o.about(abi.OpDemolish, 2)
	tx.withdrawOffer()
	for ids := tx.ask(); len(ids) > 0; ids = ids[9:] {
		if r := tx.known((*[9]byte)(ids)); r != nil {
			r.destroyed = true
		}
	}
}

// Owner returns the account that owns the object.
func (o Object) Owner() string {
	tx := o.record.tx
	tx.out = o.about(abi.OpOwner, 2)
	owner, _ := tx.keeper.String(tx.ask())
	return owner
}

// SetOwner gives the object, and all that it owns, to an account.
func (o Object) SetOwner(account string) {
	o.record.tx.out = abi.AppendString(o.about(abi.OpSetOwner, 3), account)
	o.record.tx.withdrawOffer()
}

// ShowTo names the group of players that is the object's set.
func (o Object) ShowTo(group string) {
	o.record.tx.out = abi.AppendString(o.about(abi.OpShowTo, 3), group)
}
