package plugintest

import (
	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/abi/testwire"
)

// Player is an account's client.
type Player struct {
	server  *Server
	account string
}

// Join seats an account in the room main.
func (s *Server) Join(account string) *Player {
	s.t.Helper()
	p, err := s.JoinRoom(account, "main")
	s.must(err)
	return p
}

// JoinRoom seats an account in a room or a pool. The error says why it was
// turned away.
func (s *Server) JoinRoom(account, room string) (*Player, error) {
	s.t.Helper()
	if _, err := s.try(testwire.Command{Op: testwire.Join, Account: account, Room: room}); err != nil {
		return nil, err
	}
	for _, p := range s.players {
		if p.account == account {
			return p, nil
		}
	}
	p := &Player{s, account}
	s.players = append(s.players, p)
	return p, nil
}

// Room returns the player's room, or "" once it has left or been kicked.
func (p *Player) Room() string { return p.server.rooms[p.account] }

// Leave disconnects the player.
func (p *Player) Leave() {
	p.server.t.Helper()
	p.server.do(testwire.Command{Op: testwire.Leave, Account: p.account})
}

// Send sends a message. One that no client may send fails the test.
func (p *Player) Send(m abi.Message) {
	p.server.t.Helper()
	p.server.do(p.sending(m, nil))
}

func (p *Player) sending(m abi.Message, reply *abi.TypeInfo) testwire.Command {
	return testwire.Command{Op: testwire.Send, Account: p.account, Type: m.TypeInfo().ID, Data: m.AppendMsgpack(nil), Want: reply}
}

// Ask sends a request and returns its reply, or why it was refused.
func Ask[R any, P abi.Loader[R]](p *Player, request abi.Request[R]) (reply R, err error) {
	p.server.t.Helper()
	messages, err := p.server.try(p.sending(request, P(&reply).TypeInfo()))
	if err == nil {
		P(&reply).LoadMsgpack(messages[0], new(abi.Keeper))
	}
	return reply, err
}

// Received returns the messages of type M that the player has been sent since it
// was last asked for them, oldest first.
func Received[M any, P abi.Loader[M]](p *Player) []M {
	p.server.t.Helper()
	var received []M
	for _, data := range p.server.do(testwire.Command{Op: testwire.Take, Account: p.account, Want: P(new(M)).TypeInfo()}) {
		var m M
		P(&m).LoadMsgpack(data, new(abi.Keeper))
		received = append(received, m)
	}
	return received
}
