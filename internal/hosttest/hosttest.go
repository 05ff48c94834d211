// Package hosttest starts servers and players for the tests of the bundled
// plugins and the examples. It imports host and the SDK.
package hosttest

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

// patientMS is a deadline that a loaded machine does not pass.
const patientMS = 20_000

// Install builds the plugin in source into folder, an absolute path, with
// settings if there are any. It returns the path of the .wasm.
func Install(t testing.TB, folder, source, name, settings string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := gen.Build(source, path+".wasm"); err != nil {
		t.Fatal(err)
	}
	if settings != "" {
		if err := os.WriteFile(path+".toml", []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return path + ".wasm"
}

type complaints struct{ t testing.TB }

func (c complaints) Write(line []byte) (int, error) {
	c.t.Errorf("the server logged: %s", line)
	return len(line), nil
}

// Start runs a server until the test ends. An error in its log, such as a
// plugin's fault, fails the test.
func Start(t testing.TB, config host.Config) *host.Host {
	t.Helper()
	config.Log = slog.New(slog.NewTextHandler(complaints{t}, &slog.HandlerOptions{Level: slog.LevelError}))
	config.Limits.DeadlineMS, config.Limits.StartDeadlineMS = patientMS, patientMS
	server, err := host.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// Dial connects a client over UDP until the test ends. setup may be nil.
func Dial(t testing.TB, server *host.Host, account string, setup func(*client.Client)) *client.Client {
	t.Helper()
	token, err := server.Token(account, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	c, err := client.Dial(t.Context(), server.Info().URL, client.Options{Token: token, Setup: setup, Timeout: patientMS * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Player is a player with no network, which keeps what it is sent.
type Player struct {
	*host.Player
	t     testing.TB
	mutex sync.Mutex
	heard []string
}

// Join seats a Player.
func Join(t testing.TB, server *host.Host, account, room string) *Player {
	t.Helper()
	p := &Player{t: t}
	var err error
	p.Player, err = server.Join(account, room, func(output host.Output) {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.heard = append(p.heard, output.Type.Name+" "+string(output.JSON()))
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// Do sends a message and waits until it has been handled.
func (p *Player) Do(m abi.Message) {
	p.t.Helper()
	if err := p.Send(host.Encode(m)); err != nil {
		p.t.Fatal(err)
	}
}

// Hears checks all that has arrived since it was last called. Each message is
// written as its type, a space and its JSON, and must start as its want does.
// It waits for as many as it wants, since some are held until they are stored.
func (p *Player) Hears(want ...string) {
	p.t.Helper()
	Eventually(func() bool {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		return len(p.heard) >= len(want)
	})
	p.mutex.Lock()
	defer p.mutex.Unlock()
	same := len(p.heard) == len(want)
	for i := 0; same && i < len(want); i++ {
		same = strings.HasPrefix(p.heard[i], want[i])
	}
	if !same {
		p.t.Errorf("the player heard:\n%s\nwant:\n%s", strings.Join(p.heard, "\n"), strings.Join(want, "\n"))
	}
	p.heard = nil
}

// Forget drops all that has arrived.
func (p *Player) Forget() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.heard = nil
}

// Eventually reports whether done comes true before patience runs out.
func Eventually(done func() bool) bool {
	for end := time.Now().Add(patientMS * time.Millisecond); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}
