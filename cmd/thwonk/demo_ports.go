package main

import (
	"fmt"
	"io"
	"net"
)

// demoPorts are the ports that the demo would like, all on loopback. 0 is any.
type demoPorts struct {
	web, udp, admin uint16
	// insist makes a web port that is taken an error.
	insist bool
}

var usualDemoPorts = demoPorts{web: 7780, udp: 7777, admin: 7778}

func (p demoPorts) withWeb(port uint16) demoPorts {
	if port == 0 {
		return demoPorts{}
	}
	p.web, p.insist = port, true
	return p
}

// addresses has port 0 in place of each port that is taken.
func (p demoPorts) addresses() (web, udp, admin string) {
	web = loopback(p.web)
	if !p.insist && !vacant(net.Listen("tcp", web)) {
		web = loopback(0)
	}
	if udp = loopback(p.udp); !vacant(net.ListenPacket("udp", udp)) {
		udp = loopback(0)
	}
	if admin = loopback(p.admin); p.admin == p.web || !vacant(net.Listen("tcp", admin)) {
		admin = loopback(0)
	}
	return web, udp, admin
}

func loopback(port uint16) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func vacant(socket io.Closer, err error) bool { return err == nil && socket.Close() == nil }
