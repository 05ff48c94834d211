package transport

// group is a set of a hub's connections, in an order that is the same in every run.
type group struct {
	name    string
	members []*Conn
}

func (g *group) add(c *Conn) {
	if _, member := c.groups[g]; member {
		return
	}
	if c.groups == nil {
		c.groups = map[*group]int{}
	}
	c.groups[g] = len(g.members)
	g.members = append(g.members, c)
}

// Join adds c to the named group, which exists while it has members. A
// connection leaves all its groups when it closes or moves, and one that has
// done either joins nothing.
func (h *Hub) Join(name string, c *Conn) {
	if !h.Owns(c) || c.state == closed {
		return
	}
	g := h.groups[name]
	if g == nil {
		if h.groups == nil {
			h.groups = map[string]*group{}
		}
		g = &group{name: name}
		h.groups[name] = g
	}
	g.add(c)
}

// Leave takes c out of the named group. Messages already sent to it carry on.
func (h *Hub) Leave(name string, c *Conn) {
	if g := h.groups[name]; g != nil && h.Owns(c) {
		h.leave(g, c)
	}
}

func (h *Hub) leave(g *group, c *Conn) {
	index, member := c.groups[g]
	if !member {
		return
	}
	last := len(g.members) - 1
	g.members[index] = g.members[last]
	g.members[index].groups[g] = index
	g.members[last] = nil
	g.members = g.members[:last]
	delete(c.groups, g)
	if last == 0 && g != &h.everyone {
		delete(h.groups, g.name)
	}
}

func (h *Hub) leaveAll(c *Conn) {
	for g := range c.groups {
		h.leave(g, c)
	}
}

// Recipients is who a send goes to. The zero value is nobody.
type Recipients struct {
	one      *Conn
	list     []*Conn
	group    string
	isGroup  bool
	everyone bool
}

// To is one connection.
func To(c *Conn) Recipients { return Recipients{one: c} }

// ToList is the given connections. The slice is not kept.
func ToList(conns []*Conn) Recipients { return Recipients{list: conns} }

// ToGroup is the members of a group at the moment of sending.
func ToGroup(name string) Recipients { return Recipients{group: name, isGroup: true} }

// ToEveryone is all of the hub's admitted connections at the moment of sending.
func ToEveryone() Recipients { return Recipients{everyone: true} }

// Members returns a group's connections. The slice is the hub's own, and is
// valid until one joins, leaves, moves or closes.
func (h *Hub) Members(name string) []*Conn {
	if g := h.groups[name]; g != nil {
		return g.members
	}
	return nil
}

// Conns returns the hub's admitted connections, on the same terms as [Hub.Members].
func (h *Hub) Conns() []*Conn { return h.everyone.members }

func (h *Hub) resolve(to *Recipients, single *[1]*Conn) []*Conn {
	switch {
	case to.one != nil:
		single[0] = to.one
		return single[:]
	case to.isGroup:
		return h.Members(to.group)
	case to.everyone:
		return h.Conns()
	}
	return to.list
}

// Send queues one copy of the payload for all the recipients. It fails only if
// the message is invalid: recipients that have closed or moved are passed over.
func (h *Hub) Send(to Recipients, message Message) error {
	if err := message.check(); err != nil {
		return err
	}
	shared := message.shared()
	var single [1]*Conn
	for _, c := range h.resolve(&to, &single) {
		if h.Owns(c) {
			_ = c.enqueue(&message, shared, nil, nil) // its Closed event tells the caller
		}
	}
	shared.release()
	return nil
}
