package udp

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/thwonk-host/thwonk/host/transport"
)

const (
	// Waking a thread costs more than handling a packet. So once packets have
	// come from crowd different senders in a row within one nap, the reader stops
	// waiting for each and looks once a nap. One client, however fast, never waits.
	nap   = 4 * time.Millisecond
	crowd = 12
)

// batchSocket keeps its socket out of Go's poller, which would wake a thread for
// every packet received or sent, wanted or not. Go's poller watches an epoll set
// instead, in which the socket is switched off while there is a crowd.
type batchSocket struct {
	mu   sync.RWMutex // held for reading while fd is in use
	fd   int          // -1 once closed
	ipv6 bool

	// The rest is the reader's.
	epoll   *os.File
	waiter  syscall.RawConn
	attempt func(epoll uintptr) bool // s.receive, bound once
	batch   *batch
	packets []transport.Packet
	err     error

	lastSender netip.AddrPort
	senders    int // changes of sender since countedAt
	countedAt  transport.Time
	crowded    bool
}

// newSocket takes the descriptor from conn, and closes conn.
func newSocket(conn *net.UDPConn) (packetSocket, error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &batchSocket{batch: newBatch(readBatch), packets: make([]transport.Packet, 0, readBatch)}
	s.attempt = s.receive
	controlErr := raw.Control(func(fd uintptr) { s.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(controlErr, err); err != nil {
		return nil, err
	}
	local := conn.LocalAddr().(*net.UDPAddr).IP
	s.ipv6 = local.To4() == nil
	if err := errors.Join(s.learnDialledAddress(local), s.openEpoll()); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *batchSocket) learnDialledAddress(local net.IP) error {
	switch {
	case !local.IsUnspecified():
		return nil
	case s.ipv6:
		return unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
	}
	return unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
}

func (s *batchSocket) openEpoll() error {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	err = errors.Join(unix.SetNonblock(epoll, true), // or os.NewFile would not watch it
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, s.fd, &unix.EpollEvent{Events: unix.EPOLLIN}))
	s.epoll = os.NewFile(uintptr(epoll), "epoll")
	if err == nil {
		s.waiter, err = s.epoll.SyscallConn()
	}
	return err
}

func (s *batchSocket) read() ([]transport.Packet, error) {
	if s.crowded && len(s.packets) < readBatch {
		time.Sleep(nap)
	}
	if s.waiter.Read(s.attempt) != nil {
		return nil, net.ErrClosed
	}
	return s.packets, s.err
}

// receive returns false to wait for the epoll set.
func (s *batchSocket) receive(epoll uintptr) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.packets, s.err = s.packets[:0], nil
	count, errno := s.batch.call(unix.SYS_RECVMMSG, s.fd, 0, readBatch)
	switch errno {
	case 0:
		for i := range count {
			s.packets = append(s.packets, s.batch.received(i))
		}
		s.setCrowded(epoll, s.isCrowd())
	case unix.EAGAIN:
		s.setCrowded(epoll, false)
		return false
	default:
		s.err = errno
	}
	return true
}

func (s *batchSocket) isCrowd() bool {
	for i := range s.packets {
		if sender := s.packets[i].From.Remote; sender != s.lastSender {
			s.lastSender = sender
			s.senders++
		}
	}
	now := Now()
	if now.Sub(s.countedAt) < nap {
		return s.crowded
	}
	isCrowd := s.senders >= crowd
	s.senders, s.countedAt = 0, now
	return isCrowd
}

func (s *batchSocket) setCrowded(epoll uintptr, crowded bool) {
	if crowded == s.crowded {
		return
	}
	event := unix.EpollEvent{Events: unix.EPOLLIN}
	if s.crowded = crowded; crowded {
		event.Events = 0
	}
	_ = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, s.fd, &event) // it fails only for a closed descriptor
}

func (s *batchSocket) close() error {
	epollErr := s.epoll.Close() // ends the reader's wait
	s.mu.Lock()
	defer s.mu.Unlock()
	err := unix.Close(s.fd)
	s.fd = -1
	return errors.Join(epollErr, err)
}

type batchWriter struct {
	socket *batchSocket
	batch  *batch
	count  int
}

func (s *batchSocket) newWriter() transport.Writer {
	return &batchWriter{socket: s, batch: newBatch(writeBatch)}
}

func (w *batchWriter) WritePacket(packet []byte, to transport.Path) {
	w.batch.put(w.count, packet, to, w.socket.ipv6)
	if w.count++; w.count == writeBatch {
		w.Flush()
	}
}

func (w *batchWriter) Flush() {
	if w.count == 0 {
		return
	}
	w.socket.mu.RLock()
	defer w.socket.mu.RUnlock()
	for next := 0; next < w.count; {
		sent, errno := w.batch.call(unix.SYS_SENDMMSG, w.socket.fd, next, w.count)
		if errno != 0 {
			sent = 1 // that packet is lost, and the others still go
		}
		next += sent
	}
	w.count = 0
}
