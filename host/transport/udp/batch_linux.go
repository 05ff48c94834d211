package udp

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/thwonk-host/thwonk/host/transport"
)

// So many packets go in one system call. Either takes about a quarter of a
// millisecond, for which the garbage collector may have to wait.
const (
	writeBatch = 32
	readBatch  = 256
)

// batch is the argument of recvmmsg or sendmmsg, with all the memory that it points to.
type batch struct {
	headers []mmsghdr
	slots   []slot
}

type mmsghdr struct {
	unix.Msghdr
	size uint32
}

type slot struct {
	iov     unix.Iovec
	name    unix.RawSockaddrInet6 // or, in the same space, a RawSockaddrInet4
	control struct {
		unix.Cmsghdr
		info unix.Inet6Pktinfo // or an Inet4Pktinfo
	}
	data [readSpace]byte
}

func newBatch(size int) *batch {
	b := &batch{headers: make([]mmsghdr, size), slots: make([]slot, size)}
	for i := range b.slots {
		s, h := &b.slots[i], &b.headers[i]
		s.iov.Base = &s.data[0]
		h.Name, h.Control = (*byte)(unsafe.Pointer(&s.name)), (*byte)(unsafe.Pointer(&s.control))
		h.Iov, h.Iovlen = &s.iov, 1
		b.expect(i)
	}
	return b
}

// call moves packets from up to to. It never blocks, so it need not tell the scheduler.
func (b *batch) call(trap uintptr, fd, from, to int) (int, unix.Errno) {
	count, _, errno := unix.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&b.headers[from])),
		uintptr(to-from), unix.MSG_DONTWAIT, 0, 0)
	return int(count), errno
}

func (s *slot) name4() *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(&s.name))
}
func (s *slot) info4() *unix.Inet4Pktinfo {
	return (*unix.Inet4Pktinfo)(unsafe.Pointer(&s.control.info))
}

// port is in network order, at the same place in both kinds of address.
func (s *slot) port() []byte { return (*[2]byte)(unsafe.Pointer(&s.name.Port))[:] }

// expect readies a slot to receive.
func (b *batch) expect(i int) {
	s, h := &b.slots[i], &b.headers[i]
	s.iov.SetLen(len(s.data))
	h.Namelen = unix.SizeofSockaddrInet6
	h.SetControllen(int(unsafe.Sizeof(s.control)))
}

// received returns the packet in a slot, and readies the slot for the next.
func (b *batch) received(i int) transport.Packet {
	s, h := &b.slots[i], &b.headers[i]
	var remote, local netip.Addr
	if s.name.Family == unix.AF_INET {
		remote = netip.AddrFrom4(s.name4().Addr)
		if h.Controllen > 0 {
			local = netip.AddrFrom4(s.info4().Spec_dst)
		}
	} else {
		remote = netip.AddrFrom16(s.name.Addr).Unmap()
		if s.name.Scope_id != 0 {
			remote = remote.WithZone(strconv.Itoa(int(s.name.Scope_id)))
		}
		if h.Controllen > 0 {
			local = netip.AddrFrom16(s.control.info.Addr).Unmap()
		}
	}
	b.expect(i)
	from := transport.Path{Remote: netip.AddrPortFrom(remote, binary.BigEndian.Uint16(s.port())), Local: local}
	return transport.Packet{Data: s.data[:h.size], From: from}
}

// put fills a slot with a packet to send from a socket of the given family.
func (b *batch) put(i int, packet []byte, to transport.Path, ipv6 bool) {
	s, h := &b.slots[i], &b.headers[i]
	s.iov.SetLen(copy(s.data[:], packet))
	remote := to.Remote.Addr()
	if ipv6 {
		s.name = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: remote.As16()}
		if zone := remote.Zone(); zone != "" {
			scope, _ := strconv.Atoi(zone) // received wrote it
			s.name.Scope_id = uint32(scope)
		}
	} else {
		*s.name4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: remote.As4()}
	}
	binary.BigEndian.PutUint16(s.port(), to.Remote.Port())

	switch {
	case !to.Local.IsValid():
		h.SetControllen(0)
	case ipv6:
		s.control.info = unix.Inet6Pktinfo{Addr: to.Local.As16()}
		b.setControl(i, unix.IPPROTO_IPV6, unix.IPV6_PKTINFO, unix.SizeofInet6Pktinfo)
	default:
		*s.info4() = unix.Inet4Pktinfo{Spec_dst: to.Local.As4()}
		b.setControl(i, unix.IPPROTO_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo)
	}
}

func (b *batch) setControl(i int, level, kind int32, size int) {
	control := &b.slots[i].control
	control.Level, control.Type = level, kind
	control.SetLen(unix.CmsgLen(size))
	b.headers[i].SetControllen(unix.CmsgSpace(size))
}
