// Package proxytest gives a test a TCP link on loopback that it can break. It imports
// no other package of this module.
package proxytest

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy stands between a client and its server.
type Proxy struct {
	Address string
	// Refusing turns new connections away. Deaf drops the server's answers.
	Refusing, Deaf atomic.Bool
	server         atomic.Pointer[string]
	mu             sync.Mutex
	near, far      []net.Conn
}

// Start refuses every connection while server is empty.
func Start(t *testing.T, server string) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String()}
	p.Point(server)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				p.Drop(true)
				return
			}
			var far net.Conn
			if server := *p.server.Load(); server != "" && !p.Refusing.Load() {
				far, _ = net.Dial("tcp", server)
			}
			if far == nil {
				near.Close()
				continue
			}
			p.mu.Lock()
			p.near, p.far = append(p.near, near), append(p.far, far)
			// A Cut may have come during the dial, and missed this connection.
			if p.Refusing.Load() {
				near.Close()
				far.Close()
			}
			p.mu.Unlock()
			// The server is not told when the client hangs up, as when a cable is pulled.
			running.Go(func() { _, _ = io.Copy(far, near) })
			running.Go(func() {
				_, _ = io.Copy(unlessDeaf{p, near}, far)
				near.Close()
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return p
}

// Point sets the server of further connections.
func (p *Proxy) Point(server string) { p.server.Store(&server) }

type unlessDeaf struct {
	p  *Proxy
	to io.Writer
}

func (w unlessDeaf) Write(b []byte) (int, error) {
	if !w.p.Deaf.Load() {
		_, _ = w.to.Write(b)
	}
	return len(b), nil
}

// Drop closes the client's ends of all connections, and the server's too if both is set.
func (p *Proxy) Drop(both bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, near := range p.near {
		if near.Close(); both {
			p.far[i].Close()
		}
	}
}

// Before starts a proxy for the server of a URL, and returns the URL that leads through it.
func Before(t *testing.T, server string) (*Proxy, string) {
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("the server's address is not a URL")
	}
	p := Start(t, address.Host)
	address.Host = p.Address
	return p, address.String()
}

// Cut ends all connections, and refuses more until Mend.
func (p *Proxy) Cut() {
	p.Refusing.Store(true)
	p.Drop(true)
}

// Mend undoes Cut.
func (p *Proxy) Mend() { p.Refusing.Store(false) }
