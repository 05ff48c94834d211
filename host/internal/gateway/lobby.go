package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// refusalTime is what a search leaves of the time to sign in, to tell the client why it failed.
const refusalTime = time.Second

var errNoNode = errors.New("no node can open the room at the moment: try again later")

// lobby signs clients in on a goroutine of its own, so that no room waits for
// key work. Only alarm and found may be touched from elsewhere.
type lobby struct {
	gateway   *Gateway
	transport *transport.Hub
	alarm     *udp.Alarm
	// waiting has the open connections that have no seat yet, each with what ends
	// the search for one, if that has begun. The transport bounds their number and their time.
	waiting map[*transport.Conn]context.CancelFunc

	searches sync.WaitGroup
	mu       sync.Mutex
	found    []*applicant
}

func (l *lobby) run(ctx context.Context) {
	for {
		l.transport.Poll(udp.Now())
		for event := range l.transport.Events() {
			switch event.Kind {
			case transport.Opened:
				l.waiting[event.Conn] = nil
			case transport.Readable:
				l.read(ctx, event.Conn)
			case transport.Closed:
				l.forget(event.Conn)
			}
		}
		if l.gateway.stopping.Load() {
			for conn := range l.waiting {
				conn.Close(session.CodeShutdown, stoppingText)
				l.forget(conn)
			}
		}
		l.concludeSearches()
		if !l.alarm.Sleep(ctx, l.transport.Flush(udp.Now())) {
			l.searches.Wait()
			l.concludeSearches()
			return
		}
	}
}

func (l *lobby) forget(conn *transport.Conn) {
	if cancel := l.waiting[conn]; cancel != nil {
		cancel()
	}
	delete(l.waiting, conn)
}

// read takes the first frame only. Any others go along to the room, unread.
func (l *lobby) read(ctx context.Context, conn *transport.Conn) {
	g := l.gateway
	if conn.Err() != nil || g.stopping.Load() || l.waiting[conn] != nil {
		return
	}
	payload, ok := conn.Receive()
	if !ok {
		return
	}
	a, code, err := g.signIn(conn, payload)
	switch {
	case err != nil:
		l.refuse(conn, code, err)
	case g.nodes != nil:
		l.search(ctx, a)
	default:
		// The seat comes first, so that a full server opens no room.
		if l.takeSeat(a) {
			a.room, a.err = g.engine.FindSeat(ctx, a.roomName, a.account)
			l.admit(a)
		}
	}
}

// search finds the room on a goroutine of its own, since that may take as long as a lease.
func (l *lobby) search(ctx context.Context, a *applicant) {
	g := l.gateway
	ctx, l.waiting[a.conn] = context.WithTimeout(ctx, g.config.Transport.AdmitTimeout-refusalTime)
	l.searches.Go(func() {
		a.room, a.err = g.engine.FindSeat(ctx, a.roomName, a.account)
		l.mu.Lock()
		l.found = append(l.found, a)
		l.mu.Unlock()
		l.alarm.Wake()
	})
}

func (l *lobby) concludeSearches() {
	l.mu.Lock()
	found := l.found
	l.found = nil
	l.mu.Unlock()
	for _, a := range found {
		if l.mayEnter(a) {
			l.admit(a)
		} else if a.room != nil {
			a.room.Unseat()
		}
	}
}

// mayEnter either takes a seat for the applicant, or tells it why not.
func (l *lobby) mayEnter(a *applicant) bool {
	g := l.gateway
	elsewhere, isElsewhere := errors.AsType[*cluster.ElsewhereError](a.err)
	switch {
	case a.conn.Err() != nil:
	case isElsewhere:
		l.sendOn(a, elsewhere)
	case g.Draining():
		l.refuse(a.conn, session.CodeShutdown, errDraining)
	case a.err != nil && !errors.As(a.err, new(dispatch.SeatError)):
		// The cause may name the operator's machines.
		g.signInLog.warn("a room could not be found", "room", a.roomName, "cause", a.err)
		l.close(a.conn, session.CodeShutdown, errNoNode.Error())
	default:
		return l.takeSeat(a)
	}
	return false
}

// sendOn renews no pass, or a client could outlive its token by asking the wrong nodes.
func (l *lobby) sendOn(a *applicant, to *cluster.ElsewhereError) {
	frame, err := l.gateway.redirectFrame(to.Peer, a.conn.Carrier(), a.account, a.roomName, a.pass)
	if err != nil {
		l.refuse(a.conn, session.CodeDenied, err)
		return
	}
	_ = a.conn.Send(transport.Message{Body: frame, Lane: session.TypesLane}) // it is open, and has sent nothing
	l.close(a.conn, session.CodeSentOn, sentOnText)
}

func (l *lobby) takeSeat(a *applicant) bool {
	err := l.gateway.seats.take(a.account)
	if err != nil {
		l.refuse(a.conn, session.CodeFull, err)
	}
	return err == nil
}

// admit moves an applicant that has a seat to its room's worker, if it has a room.
func (l *lobby) admit(a *applicant) {
	g := l.gateway
	if a.err != nil {
		g.seats.free(a.account)
		l.refuse(a.conn, session.CodeFull, a.err)
		return
	}
	l.forget(a.conn)
	c := &client{hub: g.hubs[a.room.Worker().Index()], conn: a.conn, account: a.account, room: a.room, visit: a.visit}
	c.unanswered = map[uint64]int{}
	a.conn.Data = c
	a.conn.Move(c.hub.transport)
}

func (l *lobby) refuse(conn *transport.Conn, code transport.Code, cause error) {
	if !errors.Is(cause, errNodeAlive) {
		l.gateway.signInLog.warn("a sign-in was refused", "address", conn.RemoteAddr(), "cause", cause)
	}
	l.close(conn, code, cause.Error())
}

func (l *lobby) close(conn *transport.Conn, code transport.Code, text string) {
	l.forget(conn)
	conn.Close(code, text)
}
