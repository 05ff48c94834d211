package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

// lobby signs clients in on a goroutine of its own, so that no room waits for
// key work. Only alarm may be touched from elsewhere.
type lobby struct {
	gateway   *Gateway
	transport *transport.Hub
	alarm     *udp.Alarm
	// waiting has the open connections that have yet to sign in.
	waiting map[*transport.Conn]struct{}
}

func (l *lobby) run(ctx context.Context) {
	for {
		l.transport.Poll(udp.Now())
		for event := range l.transport.Events() {
			switch event.Kind {
			case transport.Opened:
				l.waiting[event.Conn] = struct{}{}
			case transport.Readable:
				l.read(event.Conn)
			case transport.Closed:
				delete(l.waiting, event.Conn)
			}
		}
		if l.gateway.stopping.Load() {
			for conn := range l.waiting {
				conn.Close(session.CodeShutdown, stoppingText)
			}
			clear(l.waiting)
		}
		if !l.alarm.Sleep(ctx, l.transport.Flush(udp.Now())) {
			return
		}
	}
}

// read takes the first frame only. Any others go along to the room, unread.
func (l *lobby) read(conn *transport.Conn) {
	g := l.gateway
	if conn.Err() != nil || g.stopping.Load() {
		return
	}
	payload, ok := conn.Receive()
	if !ok {
		return
	}
	delete(l.waiting, conn)
	c, code, err := g.signIn(conn, payload)
	if err != nil {
		g.signInLog.warn("a sign-in was refused", "address", conn.RemoteAddr(), "cause", err)
		conn.Close(code, err.Error())
		return
	}
	conn.Data = c
	conn.Move(c.hub.transport)
}

// signIn returns a client that has a seat and a hold on its room, or why not.
func (g *Gateway) signIn(conn *transport.Conn, payload []byte) (*client, transport.Code, error) {
	if g.Draining() {
		return nil, session.CodeShutdown, errDraining
	}
	frame, err := session.Parse(payload)
	if err != nil || frame.Kind != session.KindSignIn {
		return nil, transport.CodeProtocol, errors.New("the first frame must be a sign-in")
	}
	request, err := session.ParseSignIn(frame.Body)
	switch least := g.config.MinClientVersion; {
	case errors.Is(err, session.ErrVersion):
		return nil, session.CodeOutdated, err
	case err != nil:
		return nil, transport.CodeProtocol, err
	case !meets(request.ClientVersion, least):
		return nil, session.CodeOutdated, fmt.Errorf("the server needs client version %s or later, and this is %.32q: update the client", least, request.ClientVersion)
	}
	account, err := g.identify(request, conn)
	if err != nil {
		return nil, session.CodeUnauthorized, err
	}
	name := cmp.Or(request.Room, dispatch.MainRoom)
	if err := dispatch.CheckName("room name", name); err != nil {
		return nil, session.CodeDenied, err
	}
	if !g.seats.take(account) {
		return nil, session.CodeFull, fmt.Errorf("the server has its limit of %d players: try again later", g.config.MaxPlayers)
	}
	room, err := g.engine.Seat(name)
	if err != nil {
		g.seats.free(account)
		return nil, session.CodeFull, err
	}
	c := &client{hub: g.hubs[room.Worker().Index()], conn: conn, account: account, room: room}
	c.unanswered = map[uint64]int{}
	return c, 0, nil
}

func (g *Gateway) identify(request session.SignIn, conn *transport.Conn) (account string, err error) {
	switch hasToken := request.Token != ""; {
	case hasToken == (request.GuestKey != ""):
		return "", errors.New("a sign-in needs a token or a guest key, and not both")
	case hasToken && len(g.config.TokenSecret) == 0:
		return "", errors.New("the server accepts no tokens")
	case hasToken:
		return session.VerifyToken(g.config.TokenSecret, request.Token, time.Now())
	case !g.config.Guests:
		return "", errors.New("the server accepts no guests: sign in with a token")
	}
	return request.VerifyGuest(conn.Binding())
}
