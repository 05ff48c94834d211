package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// applicant is a connection whose sign-in has been checked.
type applicant struct {
	conn              *transport.Conn
	account, roomName string
	// These are for a cluster. pass is what it signed in with, if that was one.
	pass  string
	visit visit

	// Either it has a hold on a room, or err says why not.
	room *dispatch.Room
	err  error
}

func (g *Gateway) signIn(conn *transport.Conn, payload []byte) (*applicant, transport.Code, error) {
	if g.nodes == nil && g.Draining() {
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
	a := &applicant{conn: conn, roomName: cmp.Or(request.Room, dispatch.MainRoom)}
	if g.nodes != nil {
		var formerNode int64
		// This comes first, so that a token which has expired costs a resumable connection nothing.
		if formerNode, a.visit = parseStay(request.Stay); request.Why == session.WhyLost && g.nodes.alive(formerNode) {
			if formerNode == g.nodes.Self().Node {
				return nil, session.CodeSameNode, errNodeAlive
			}
			return nil, session.CodeNodeAlive, errNodeAlive
		}
	}
	if a.account, err = g.identify(request, a); err != nil {
		return nil, session.CodeUnauthorized, err
	}
	return a, session.CodeDenied, dispatch.CheckName("room name", a.roomName)
}

func (g *Gateway) identify(request session.SignIn, a *applicant) (account string, err error) {
	switch hasToken := request.Token != ""; {
	case hasToken == (request.GuestKey != ""):
		return "", errors.New("a sign-in needs a token or a guest key, and not both")
	case hasToken && len(g.config.TokenSecret) == 0:
		return "", errors.New("the server accepts no tokens")
	case g.nodes != nil && session.IsPass(request.Token):
		a.pass = request.Token
		return session.VerifyPass(g.config.TokenSecret, a.pass, a.roomName, time.Now())
	case hasToken:
		return session.VerifyToken(g.config.TokenSecret, request.Token, time.Now())
	case !g.config.Guests:
		return "", errors.New("the server accepts no guests: sign in with a token")
	}
	return request.VerifyGuest(a.conn.Binding())
}
