package gateway

import (
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

const (
	// lessonsPerPass spreads the news of a reload, so that no pass is long
	// however many clients there are.
	lessonsPerPass = 32
	// lessonWindow bounds a lesson's unacknowledged bytes, so that a registry of
	// any size fits through a connection's queue.
	lessonWindow = 256 << 10
)

// welcomeStage is how far a client's welcome has got. It ends the first lesson after the join.
type welcomeStage uint8

const (
	notJoined welcomeStage = iota
	welcomeOwed
	welcomeSent
	welcomed
)

// teacher brings one client's types up to date, a lesson at a time.
type teacher struct {
	// known is what the client has acknowledged, and is nil until its first lesson is over.
	known   *catalog
	welcome welcomeStage
	// greeting is the welcome that is owed.
	greeting []byte
	// subject is the catalog of the lesson under way, or nil.
	subject *catalog
	unsent  []lessonFrame
	// unacked counts frames, and burst their bytes since it was last zero.
	unacked, burst int
}

// knows tells whether the client has, and is not about to lose, a catalog's
// version of the named schema, or with no name all of them.
func (t *teacher) knows(c *catalog, schema string) bool {
	switch {
	case t.welcome != welcomed:
		return false
	case t.known == c:
		return true
	case schema == "":
		return false
	}
	page := c.pages[schema]
	return t.known.pages[schema] == page && (t.subject == nil || t.subject.pages[schema] == page)
}

// teach begins a lesson, unless one is under way. It returns when to try
// again, or Never if something else will wake the worker.
func (c *client) teach(subject *catalog, now transport.Time) transport.Time {
	t, h := &c.teacher, c.hub
	if t.subject != nil {
		return transport.Never
	}
	if h.lessonsLeft == 0 {
		return now
	}
	var known map[string]*page
	if t.known != nil {
		known = t.known.pages
	}
	var frames []lessonFrame
	for name, p := range subject.pages {
		switch {
		case known[name] == p:
		case !p.written.Load():
			return transport.Never
		case p.err != nil:
			h.gateway.schemaLog.warn("clients cannot be told of a schema", "cause", p.err)
		default:
			frames = append(frames, p.frames...)
		}
	}
	var gone []string
	for name := range known {
		if subject.pages[name] == nil {
			gone = append(gone, name)
		}
	}
	if t.known != subject {
		frames = append(frames, newLessonFrame(session.TypesFrame(gone)))
	}
	if t.welcome == welcomeOwed {
		t.welcome = welcomeSent
		frames = append(frames, newLessonFrame(t.greeting))
	}
	h.lessonsLeft--
	t.subject, t.unsent = subject, frames
	c.continueLesson()
	return transport.Never
}

func (c *client) continueLesson() {
	t := &c.teacher
	for t.burst = 0; len(t.unsent) > 0 && t.burst < lessonWindow; t.unsent = t.unsent[1:] {
		t.unacked++
		t.burst += t.unsent[0].size + transport.MessageOverhead
		// Only a malformed message is refused.
		_, _ = c.hub.transport.Track(transport.To(c.conn),
			transport.Message{Prepared: t.unsent[0].payload, Lane: session.TypesLane}, transport.Tracking{Ack: lessonAcked})
	}
}

// lessonAcked ends a lesson once all of it is acknowledged. The client then
// reads it before anything that is sent afterwards, on whatever lane.
func lessonAcked(_ any, conn *transport.Conn) {
	c := conn.Data.(*client)
	t := &c.teacher
	if t.unacked--; t.unacked > 0 {
		return
	}
	if len(t.unsent) > 0 {
		c.continueLesson()
		return
	}
	if t.welcome == welcomeSent {
		t.welcome = welcomed
	}
	*t = teacher{known: t.subject, welcome: t.welcome, greeting: t.greeting}
	c.attend()
}
