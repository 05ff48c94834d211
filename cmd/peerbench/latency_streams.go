package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/xtaci/kcp-go/v5"
)

// anyLoopbackPort is where every benchmark server listens.
const anyLoopbackPort = "127.0.0.1:0"

// streamPeer is a transport that offers a reliable stream of bytes. A server
// sees a stream once its client has written to it. Nothing is closed: the
// process ends when the workload does.
type streamPeer struct {
	listen func() (address string, accept func() (io.ReadWriter, error), err error)
	dial   func(address string) (io.ReadWriter, error)
}

const benchProtocol = "peerbench"

func serverTLS() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		NextProtos:   []string{benchProtocol},
	}, err
}

// clientTLS trusts anyone, as it only dials this program on loopback.
func clientTLS() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, NextProtos: []string{benchProtocol}}
}

func acceptFrom(listener net.Listener) func() (io.ReadWriter, error) {
	return func() (io.ReadWriter, error) { return listener.Accept() }
}

var tlsPeer = streamPeer{
	listen: func() (string, func() (io.ReadWriter, error), error) {
		config, err := serverTLS()
		if err != nil {
			return "", nil, err
		}
		listener, err := tls.Listen("tcp", anyLoopbackPort, config)
		if err != nil {
			return "", nil, err
		}
		return listener.Addr().String(), acceptFrom(listener), nil
	},
	dial: func(address string) (io.ReadWriter, error) { return tls.Dial("tcp", address, clientTLS()) },
}

// quicPeer does not probe for larger packets, which messages this small have no use for.
var quicPeer = streamPeer{
	listen: func() (string, func() (io.ReadWriter, error), error) {
		config, err := serverTLS()
		if err != nil {
			return "", nil, err
		}
		listener, err := quic.ListenAddr(anyLoopbackPort, config, &quic.Config{DisablePathMTUDiscovery: true})
		if err != nil {
			return "", nil, err
		}
		// quic-go refuses connections when its own short queue is full.
		conns := make(chan *quic.Conn, 1024)
		go func() {
			for conn, err := listener.Accept(context.Background()); err == nil; conn, err = listener.Accept(context.Background()) {
				conns <- conn
			}
		}()
		accept := func() (io.ReadWriter, error) { return (<-conns).AcceptStream(context.Background()) }
		return listener.Addr().String(), accept, nil
	},
	dial: func(address string) (io.ReadWriter, error) {
		conn, err := quic.DialAddr(context.Background(), address, clientTLS(), &quic.Config{DisablePathMTUDiscovery: true})
		if err != nil {
			return nil, err
		}
		return conn.OpenStream()
	},
}

// kcpPeer is kcp-go in fast mode with AES-GCM, and with forward error correction if the shards are not zero.
func kcpPeer(dataShards, parityShards int) streamPeer {
	const (
		noDelay, intervalMs, fastResend, noCongestion = 1, 10, 2, 1
		windowPackets                                 = 128
		socketBuffer                                  = 4 << 20
	)
	key := make([]byte, 32)
	tune := func(session *kcp.UDPSession, err error) (io.ReadWriter, error) {
		if err != nil {
			return nil, err
		}
		session.SetNoDelay(noDelay, intervalMs, fastResend, noCongestion)
		session.SetWindowSize(windowPackets, windowPackets)
		return session, nil
	}
	return streamPeer{
		listen: func() (string, func() (io.ReadWriter, error), error) {
			crypt, err := kcp.NewAESGCMCrypt(key)
			if err != nil {
				return "", nil, err
			}
			listener, err := kcp.ListenWithOptions(anyLoopbackPort, crypt, dataShards, parityShards)
			if err != nil {
				return "", nil, err
			}
			accept := func() (io.ReadWriter, error) { return tune(listener.AcceptKCP()) }
			return listener.Addr().String(), accept, listener.SetReadBuffer(socketBuffer)
		},
		dial: func(address string) (io.ReadWriter, error) {
			crypt, err := kcp.NewAESGCMCrypt(key)
			if err != nil {
				return nil, err
			}
			return tune(kcp.DialWithOptions(address, crypt, dataShards, parityShards))
		},
	}
}
