package world

// SetOwner gives an object, and all that it owns, to an account. If the class
// is per account they move to space, which is that account's, and lose their
// relations with what stays behind.
func (t *Txn) SetOwner(object *Object, class *Class, account string, space *Space) error {
	if object.Owner() == account {
		return nil
	}
	family, err := t.family(object, class)
	if err != nil {
		return err
	}
	if !class.Layout.PerAccount {
		for _, member := range family {
			t.setText(member, Owner, &member.object.extras().owner, account)
		}
		return nil
	}
	if err := t.isolate(family); err != nil {
		return err
	}
	for _, member := range family {
		object := member.object
		from, to := object.table, space.ensureTable(member.class)
		if err := t.checkRoomIn(to, object.layout, object.key()); err != nil {
			return err
		}
		others := object.move(to)
		t.did(object, member.class, Owner, func() { object.move(from) }).from = from.space
		if err := t.spend(others / 4); err != nil {
			return err
		}
	}
	return nil
}

// SetSet names the set of players who see the object's groups that go to a set.
func (t *Txn) SetSet(object *Object, class *Class, set string) {
	t.setText(end{object: object, class: class}, Set, &object.extras().set, set)
}

func (t *Txn) setText(e end, mask Mask, place *string, text string) {
	if old := *place; old != text {
		*place = text
		t.did(e.object, e.class, mask, func() { *place = old })
	}
}

// move returns how many other objects it shifts.
func (o *Object) move(to *table) (others int) {
	o.table.unindex(o)
	o.table.unlink(o)
	others = o.table.cut(o)
	o.table = to
	others += to.insert(o)
	o.touch()
	return others
}
