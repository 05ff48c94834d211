//go:build !linux

package udp

import (
	"net"

	"github.com/thwonk-host/thwonk/host/transport"
)

// plainSocket moves one packet a call, and leaves the source of replies to the system.
type plainSocket struct {
	conn   *net.UDPConn
	space  [readSpace]byte
	packet [1]transport.Packet
}

func newSocket(conn *net.UDPConn) (packetSocket, error) { return &plainSocket{conn: conn}, nil }

func (s *plainSocket) read() ([]transport.Packet, error) {
	size, from, err := s.conn.ReadFromUDPAddrPort(s.space[:])
	if err != nil {
		return nil, err
	}
	s.packet[0] = transport.Packet{Data: s.space[:size], From: transport.Path{Remote: unmap(from)}}
	return s.packet[:], nil
}

func (s *plainSocket) WritePacket(packet []byte, to transport.Path) {
	_, _ = s.conn.WriteToUDPAddrPort(packet, to.Remote) // a failure is one more lost packet
}

func (*plainSocket) Flush()                        {}
func (s *plainSocket) newWriter() transport.Writer { return s }
func (s *plainSocket) close() error                { return s.conn.Close() }
