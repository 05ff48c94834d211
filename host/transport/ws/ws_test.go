package ws_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/host/transport/ws"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type server struct {
	*ws.Server
	// opened has the address of each connection.
	opened chan netip.AddrPort
}

func listen(t *testing.T, config ws.Config) (*server, error) {
	alarm := udp.NewAlarm()
	core, err := udp.Listen("127.0.0.1:0", transport.NewPrivateKey(), udp.Config{}, alarm.Wake)
	must(t, err)
	t.Cleanup(func() { _ = core.Close() })
	if config.Listen == "" {
		config.Listen = "127.0.0.1:0"
	}
	config.Log = slog.New(slog.DiscardHandler)
	s := &server{opened: make(chan netip.AddrPort, 64)}
	if s.Server, err = ws.Listen(core.Server, config); err != nil {
		return nil, err
	}
	var running sync.WaitGroup
	running.Go(func() {
		for lobby := core.Lobby(); alarm.Sleep(t.Context(), lobby.Flush(udp.Now())); {
			lobby.Poll(udp.Now())
			for event := range lobby.Events() {
				if event.Kind == transport.Opened {
					s.opened <- event.Conn.RemoteAddr()
				}
			}
		}
	})
	t.Cleanup(func() {
		running.Wait()
		must(t, s.Close())
	})
	return s, nil
}

func serve(t *testing.T, config ws.Config) *server {
	t.Helper()
	s, err := listen(t, config)
	must(t, err)
	return s
}

// play opens a connection, and returns its address as the server sees it.
func (s *server) play(ctx context.Context, scheme string, options websocket.DialOptions) (netip.AddrPort, error) {
	socket, _, err := websocket.Dial(ctx, scheme+"://"+s.Addr().String()+ws.Path, &options) //nolint:bodyclose // the library owns it
	if err != nil {
		return netip.AddrPort{}, err
	}
	defer func() { _ = socket.CloseNow() }()
	if err := socket.Write(ctx, websocket.MessageBinary, []byte{1, 1, 1}); err != nil {
		return netip.AddrPort{}, err
	}
	if _, answer, err := socket.Read(ctx); err != nil || answer[0] != 2 {
		return netip.AddrPort{}, errors.Join(err, errors.New("no hello"))
	}
	return <-s.opened, nil
}

func TestWhichPagesMayConnect(t *testing.T) {
	local, proxied := serve(t, ws.Config{}), serve(t, ws.Config{Proxy: true})
	listed := serve(t, ws.Config{Proxy: true, Origins: []string{"https://friend.example", "https://*.cdn.example", "http://old.example"}})
	anybody := serve(t, ws.Config{Origins: []string{"*"}})
	for _, c := range []struct {
		to           *server
		host, origin string
		allowed      bool
	}{
		{local, "", "", true},
		{local, "localhost:80", "http://localhost:5173", true},
		{local, "", "http://[::1]:3000", true},
		{local, "", "http://game.localhost", true},
		{local, "", "https://other.example", false},
		{local, "", "http://localhost.other.example", false},
		{local, "", "http://127.0.0.1.other.example", false},
		{local, "", "null", false},
		{local, "rebound.example", "http://rebound.example", false},
		{proxied, "game.example", "https://game.example", true},
		{proxied, "Game.example", "https://game.example", true},
		{proxied, "game.example", "http://game.example", false},
		{proxied, "game.example:8443", "http://game.example:8443", false},
		{proxied, "localhost:8080", "http://localhost:8080", true},
		{proxied, "localhost:8080", "http://localhost:5173", false},
		{proxied, "game.example", "https://game.example:8443", false},
		{proxied, "game.example", "http://localhost:5173", false},
		{listed, "game.example", "https://friend.example", true},
		{listed, "game.example", "https://a.cdn.example", true},
		{listed, "old.example", "http://old.example", true},
		{listed, "game.example", "http://game.example", false},
		{listed, "game.example", "http://friend.example", false},
		{listed, "game.example", "https://friend.example.other.example", false},
		{anybody, "", "https://other.example", true},
		{anybody, "", "null", true},
	} {
		_, err := c.to.play(t.Context(), "ws", websocket.DialOptions{Host: c.host, HTTPHeader: http.Header{"Origin": {c.origin}}})
		if (err == nil) != c.allowed || err != nil && !strings.Contains(err.Error(), "403") {
			t.Errorf("a page of %q at %q, which should be allowed: %v, got %v", c.origin, c.host, c.allowed, err)
		}
	}
}

func TestAPlainPageMayNotUseTheServersOwnTLS(t *testing.T) {
	dir := t.TempDir()
	config := ws.Config{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	client := issue(t, config, 1)
	s := serve(t, config)
	for scheme, allowed := range map[string]bool{"https://": true, "http://": false} {
		_, err := s.play(t.Context(), "wss", websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Origin": {scheme + s.Addr().String()}}})
		if (err == nil) != allowed || err != nil && !strings.Contains(err.Error(), "403") {
			t.Errorf("a page of %s got %v", scheme, err)
		}
	}
}

func TestOnlyAProxyIsBelievedAboutAddresses(t *testing.T) {
	options := websocket.DialOptions{HTTPHeader: http.Header{"X-Forwarded-For": {"192.0.2.1", "192.0.2.2, 192.0.2.3"}}}
	for proxy, want := range map[bool]string{false: "127.0.0.1", true: "192.0.2.3"} {
		got, err := serve(t, ws.Config{Proxy: proxy}).play(t.Context(), "ws", options)
		if must(t, err); got.Addr().String() != want {
			t.Errorf("proxy %v: the address is %v, want %s", proxy, got, want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.pem")
	for want, config := range map[string]ws.Config{
		"unencrypted":           {Listen: "0.0.0.0:0"},
		"web.proxy = true":      {Listen: ":0"},
		"both web.cert":         {Cert: missing},
		missing:                 {Cert: missing, Key: missing},
		`"game.example"`:        {Origins: []string{"game.example"}},
		`"https://a.example/"`:  {Origins: []string{"https://a.example/"}},
		`"https://[a.example":`: {Origins: []string{"https://[a.example"}},
	} {
		if _, err := listen(t, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// issue writes a new certificate for loopback, and returns a client that trusts only that.
func issue(t *testing.T, config ws.Config, serial int64) *http.Client {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	must(t, os.WriteFile(config.Cert, text, 0o600))
	must(t, os.Chtimes(config.Cert, time.Time{}, time.Unix(serial, 0)))
	must(t, os.WriteFile(config.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(text)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

func TestACertificateMayBeSavedOnWindows(t *testing.T) {
	config := ws.Config{Cert: filepath.Join(t.TempDir(), "cert.pem"), Key: filepath.Join(t.TempDir(), "key.pem")}
	client := issue(t, config, 1)
	for _, path := range []string{config.Cert, config.Key} {
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
	}
	_, err := serve(t, config).play(t.Context(), "wss", websocket.DialOptions{HTTPClient: client})
	must(t, err)
}

func TestARenewedCertificateIsUsedAndABrokenOneIsNot(t *testing.T) {
	config := ws.Config{Cert: filepath.Join(t.TempDir(), "cert.pem"), Key: filepath.Join(t.TempDir(), "key.pem")}
	first := issue(t, config, 1)
	s := serve(t, config)
	play := func(client *http.Client) error {
		_, err := s.play(t.Context(), "wss", websocket.DialOptions{HTTPClient: client})
		return err
	}
	must(t, play(first))
	second := issue(t, config, 2)
	if must(t, play(second)); play(first) == nil {
		t.Error("the old certificate is still served")
	}
	must(t, os.WriteFile(config.Key, []byte("half written"), 0o600))
	must(t, play(second))
	if _, err := s.play(t.Context(), "ws", websocket.DialOptions{}); err == nil {
		t.Error("a plain WebSocket was accepted")
	}
}

func TestIdleConnectionsMakeWayForPlayers(t *testing.T) {
	s := serve(t, ws.Config{MaxPending: 4, OpenTimeout: time.Hour})
	var idle []net.Conn
	for range 4 {
		conn, err := net.Dial("tcp", s.Addr().String())
		must(t, err)
		defer conn.Close()
		idle = append(idle, conn)
	}
	_, err := s.play(t.Context(), "ws", websocket.DialOptions{})
	must(t, err)
	must(t, idle[0].SetDeadline(time.Now().Add(time.Minute)))
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest connection got %v", err)
	}
}

func TestASiteShowsOnlyItsPages(t *testing.T) {
	outer := t.TempDir()
	folder := filepath.Join(outer, "site")
	for _, name := range []string{"index.html", "js/game.js", "help/index.html", ".env", ".git/config", "js/.map", "../secret"} {
		file := filepath.Join(folder, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, []byte(name), 0o600))
	}
	_ = os.Symlink(filepath.Join(outer, "secret"), filepath.Join(folder, "link")) // Windows may not allow one
	for path, want := range map[string]string{
		"/": "index.html", "/js/game.js": "js/game.js", "/help/": "help/index.html",
		"/js/": "", "/js": "", "/.env": "", "/%2eenv": "", "/.git/config": "", "/js/.map": "", "/../secret": "", "/link": "", "/a%00": "",
	} {
		answer := httptest.NewRecorder()
		ws.Site(folder).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		if want == "" && answer.Code != http.StatusNotFound || want != "" && answer.Body.String() != want {
			t.Errorf("%s gives %d %q", path, answer.Code, answer.Body)
		}
	}
}
