package transport_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

// helloPacket returns the hello of a client that has no cookie yet.
func helloPacket(r *rig) []byte {
	up := r.NewLink(netsim.Conditions{Loss: 1})
	sent := record(up)
	p := r.dial(up, r.NewLink(clean))
	r.Run(0)
	p.client.Close(transport.CodeNormal, "")
	return (*sent)[0]
}

func TestBindingIsSharedAndUnique(t *testing.T) {
	_, a, b, _ := trio(t)
	if a.client.Binding() != a.server.Binding() || a.client.Binding() == b.client.Binding() {
		t.Error("a binding must be the same at both ends and differ between connections")
	}
}

func TestTrafficIsEncrypted(t *testing.T) {
	r, p := connected(t, clean)
	up, down := record(p.host.Up), record(p.host.Down)
	r.send(p.client, text("a secret"))
	r.send(p.server, text("a secret"))
	p.server.Close(transport.CodeNormal, "a secret")
	r.Run(time.Second)
	if wire := bytes.Join(append(*up, *down...), nil); len(p.client.got) != 1 || bytes.Contains(wire, []byte("secret")) {
		t.Error("the text was not sent, or sent in the clear")
	}
}

func TestNoStateAndNoAmplificationBeforeTheCookie(t *testing.T) {
	r := newRig(t, 1, transport.Config{})
	hello := helloPacket(r)
	var answer []byte
	first := r.NewHost(r.NewLink(clean), r.NewLink(clean), func(packet []byte) { answer = packet })
	second := r.NewHost(r.NewLink(clean), r.NewLink(clean), func([]byte) {})
	first.WritePacket(hello, transport.Path{})
	first.WritePacket(hello[:100], transport.Path{})
	r.Run(time.Second)
	if first.Down.Packets != 1 || len(answer) != 25 {
		t.Fatalf("%d answers, the last of %d bytes", first.Down.Packets, len(answer))
	}
	copy(hello[2:], answer[9:])
	second.WritePacket(hello, transport.Path{})
	r.Run(20 * time.Second)
	first.WritePacket(hello, transport.Path{})
	r.Run(time.Second)
	if r.server.Len() != 0 || r.server.Drops()[transport.DropCookie] != 2 {
		t.Errorf("a cookie worked from another address, or after its time: drops %v", r.server.Drops())
	}
}

// A repeated hello is the nearest that two connections can come to sharing keys.
func TestNoKeyRepeatsAfterARestartOrAReplay(t *testing.T) {
	r := newRig(t, 1, transport.Config{})
	hello, welcomes := helloPacket(r), map[string]bool{}
	var host *netsim.Host
	host = r.NewHost(r.NewLink(clean), r.NewLink(clean), func(packet []byte) {
		if len(packet) == 25 {
			copy(hello[2:], packet[9:])
			host.WritePacket(hello, transport.Path{})
		} else {
			welcomes[string(packet[9:41])] = true
		}
	})
	sealed := map[string]bool{}
	for run := range 3 {
		if run == 2 {
			r.start()
		}
		host.WritePacket(hello, transport.Path{})
		up := r.NewLink(clean)
		sent := record(up)
		p := r.dial(up, r.NewLink(clean))
		r.send(p.client, text("the same token"))
		r.open(p)
		sealed[string((*sent)[2][9:29])] = true
		r.Run(11 * time.Second)
	}
	if len(welcomes) != 3 || len(sealed) != 3 || len(r.ends) != 1 {
		t.Errorf("%d server keys and %d ciphertexts in 3 runs; %d opened", len(welcomes), len(sealed), len(r.ends))
	}
}

func TestADamagedWelcomeDoesNotSpoilTheNext(t *testing.T) {
	const welcome, keyAt = 3, 9
	for _, damage := range []func(key []byte){func(key []byte) { key[0]++ }, func(key []byte) { clear(key) }} {
		r := newRig(t, 1, transport.Config{})
		down := r.NewLink(clean)
		var whole []byte
		down.Drop = func(packet []byte) bool {
			if packet[0] == welcome && whole == nil {
				whole = append(whole, packet...)
				damage(packet[keyAt:][:32])
			} else if packet[0] == welcome {
				// The server sends the same bytes again, which were damaged in place.
				copy(packet, whole)
			}
			return false
		}
		if r.open(r.dial(r.NewLink(clean), down)); whole == nil {
			t.Error("no welcome was damaged")
		}
	}
}

func TestRefusalSaysWhatToDo(t *testing.T) {
	for want, change := range map[string]func(packet []byte, up bool){
		"another key": func(packet []byte, up bool) {
			if up {
				packet[60] = 0xAA // the tag that another key would give
			}
		},
		"version 9": func(packet []byte, up bool) {
			if up {
				packet[1] = 9
			} else {
				packet[9] = 9
			}
		},
	} {
		r := newRig(t, 1, transport.Config{})
		up, down := r.NewLink(clean), r.NewLink(clean)
		up.Drop = func(packet []byte) bool { change(packet, true); return false }
		down.Drop = func(packet []byte) bool { change(packet, false); return false }
		p := r.dial(up, down)
		r.Run(time.Second)
		wantCode(t, p.client, transport.CodeRefused)
		if !strings.Contains(p.client.Reason().Text, want) {
			t.Errorf("got %v, want %q", p.client.Reason(), want)
		}
	}
}

func TestRealClientJoinsAmidTenThousandUnfinishedHandshakes(t *testing.T) {
	const maxPending = 128
	r := newRig(t, 1, transport.Config{MaxPending: maxPending})
	// One in 25 returns its cookie, and so costs key work and a place in the lobby.
	var hellos [][]byte
	for range 400 {
		hellos = append(hellos, helloPacket(r))
	}
	var real *pair
	for i := range 10_000 {
		hello := hellos[i/25]
		var host *netsim.Host
		host = r.NewHost(r.NewLink(clean), r.NewLink(clean), func(packet []byte) {
			if len(packet) == 25 && i%25 == 0 {
				copy(hello[2:], packet[9:])
				host.WritePacket(hello, transport.Path{})
			}
		})
		host.WritePacket(hello, transport.Path{})
		if i == 7000 {
			real = r.dial(r.NewLink(clean), r.NewLink(clean))
			r.send(real.client, text("let me in"))
		}
		if i%100 == 99 {
			r.Run(10 * ms)
		}
		if r.server.Len() > maxPending+1 {
			t.Fatalf("%d connections", r.server.Len())
		}
	}
	if r.server.Len() != maxPending+1 {
		t.Errorf("the lobby is not full: %d connections", r.server.Len())
	}
	wantTexts(t, r.open(real).server.texts(), "let me in")
	r.Run(11 * time.Second)
	if r.server.Len() != 1 {
		t.Errorf("%d connections remain", r.server.Len())
	}
}

func TestOneAddressCannotHogHandshakes(t *testing.T) {
	r := newRig(t, 1, transport.Config{})
	hello := helloPacket(r)
	host := r.NewHost(r.NewLink(clean), r.NewLink(clean), func(packet []byte) {
		if len(packet) == 25 {
			copy(hello[2:], packet[9:])
		}
	})
	p := r.dial(r.NewLink(clean), r.NewLink(clean))
	for range 1000 {
		for range 10 {
			host.WritePacket(hello, transport.Path{})
		}
		r.Run(ms)
	}
	if host.Down.Packets > 1500 || !p.client.saw(transport.Opened) {
		t.Errorf("%d of 10,000 hellos were answered; the other client's events are %v", host.Down.Packets, p.client.events)
	}
}

func TestLobbyBoundsBytesTimeAndNumber(t *testing.T) {
	r := newRig(t, 1, transport.Config{MaxPending: 2})
	r.keepOut = true
	displaced, idle, eager := r.connect(clean), r.connect(clean), r.connect(clean)
	eager.server.paused = true
	r.send(eager.client, transport.Message{Body: make([]byte, 12<<10)})
	for i := range 100 {
		r.send(eager.client, transport.Message{Body: numbered(i, 1000)})
	}
	r.Run(5 * time.Second)
	wantCode(t, displaced.client, transport.CodeBusy)
	if held := eager.server.Held(); held > transport.MaxBeforeAdmit || eager.server.Unread() == 0 {
		t.Fatalf("%d bytes are held before admission", held)
	}
	eager.server.Admit()
	r.Run(6 * time.Second)
	wantCode(t, idle.client, transport.CodeTimeout)
	if eager.server.Unread() != 101 || eager.server.closed() {
		t.Errorf("%d messages after admission; %v", eager.server.Unread(), eager.server.Err())
	}
}

func TestURL(t *testing.T) {
	key := transport.NewPrivateKey().Public()
	for _, address := range []string{"127.0.0.1:7777", "[::1]:1", "[fe80::1%eth0]:9", "game.example:7777"} {
		want := transport.URL{Key: key, Address: address}
		if got, err := transport.ParseURL(want.String()); got != want || err != nil {
			t.Errorf("%s: got %v, %v", want, got, err)
		}
	}
	for _, bad := range []string{"", "host:1", "thwonk://host:1", "thwonk://abc@host:1", "http://KEY@host:1", "thwonk://KEY@host", "thwonk://KEY@:1"} {
		if _, err := transport.ParseURL(strings.Replace(bad, "KEY", key.String(), 1)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestInvalidSettingsAreRefused(t *testing.T) {
	for _, config := range []transport.Config{{Timeout: time.Second}, {Grace: -1}, {AdmitTimeout: 1000 * time.Hour}, {MaxQueue: -1}, {MaxPending: -1}} {
		if _, err := transport.NewServer(transport.NewPrivateKey(), config, nil, nil); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
}
