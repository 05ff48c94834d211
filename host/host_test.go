package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
	"github.com/thwonk-host/thwonk/internal/logtest"
	"github.com/thwonk-host/thwonk/sdk/client"
)

const probe = "testdata/plugins/probe"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type server struct {
	testing.TB
	*host.Host
	config host.Config

	log logtest.Buffer
}

// serve starts a server with one plugin, built from a folder of this module.
func serve(t testing.TB, config host.Config, pkg string) *server {
	s := &server{TB: t}
	config.Plugins, config.Listen, config.Log = t.TempDir(), ":0", slog.New(slog.NewTextHandler(&s.log, nil))
	s.config = config
	s.replace(wasmtest.Build(t, pkg))
	var err error
	s.Host, err = host.New(config)
	s.must(err)
	t.Cleanup(s.Close)
	return s
}

func (s *server) wantLog(parts ...string) {
	s.Helper()
	s.log.Want(s, parts...)
}

func (s *server) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *server) replace(wasm []byte) {
	s.must(os.WriteFile(filepath.Join(s.config.Plugins, "plugin.wasm"), wasm, 0o644))
}

func (s *server) awaitVersion(version string) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); s.Plugins()[0].Version != version; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("version %s did not load: %+v", version, s.Plugins())
		}
	}
}

type pong struct {
	N, Count      int
	Text, Version string
}

// dial connects over UDP, and returns the Pongs that arrive.
func (s *server) dial(account, room string) (*client.Client, <-chan pong) {
	token, err := s.Token(account, time.Hour)
	s.must(err)
	pongs := make(chan pong, 20_000)
	c, err := client.Dial(s.Context(), s.Info().URL, client.Options{Token: token, Room: room, Timeout: time.Minute, Setup: func(c *client.Client) {
		c.OnJSON("probe.Pong", func(_ string, data []byte) {
			var p pong
			if err := json.Unmarshal(data, &p); err != nil {
				s.Error(err)
			}
			pongs <- p
		})
	}})
	s.must(err)
	s.Cleanup(c.Close)
	return c, pongs
}

func (s *server) next(pongs <-chan pong) pong {
	s.Helper()
	select {
	case p := <-pongs:
		return p
	case <-time.After(time.Minute):
		s.Fatal("no Pong came")
		return pong{}
	}
}

func message(typ string, fields ...any) host.Message {
	return host.Message{Type: abi.IDOf(typ), Data: abi.AppendAny(nil, fields)}
}

func TestReloadLosesAndRepeatsNothing(t *testing.T) {
	const messages = 10_000
	v2 := wasmtest.Build(t, probe, "-X main.version=2")
	s := serve(t, host.Config{}, probe)
	c, pongs := s.dial("ann", "")
	for n := 1; n <= messages; n++ {
		s.must(c.SendJSON("probe.Ping", fmt.Appendf(nil, `{"n":%d}`, n)))
		switch {
		case n == 100:
			s.must(c.Sync(t.Context()))
			s.replace(v2)
		case n == messages-100:
			s.awaitVersion("2")
		case n > 100 && s.Plugins()[0].Version == "1":
			// Keep the stream going while the new version compiles.
			time.Sleep(100 * time.Microsecond)
		}
	}
	versions := ""
	for n := 1; n <= messages; n++ {
		p := s.next(pongs)
		if p.N != n || p.Count != n {
			t.Fatalf("Pong %d is %+v", n, p)
		}
		if !strings.HasSuffix(versions, p.Version) {
			versions += p.Version
		}
	}
	if versions != "12" {
		t.Errorf("the versions ran in the order %s", versions)
	}
}

func TestEveryFailureRollsBackAndTheNextMessageIsServed(t *testing.T) {
	s := serve(t, host.Config{}, probe)
	c, pongs := s.dial("ann", "")
	for i, failure := range []struct{ how, logged string }{
		{"error", ""}, {"panic", "probe was told to panic"}, {"exit", "exit"}, {"spin", "deadline of 50ms"},
		{"recurse", "plugin fault"}, {"hog", "plugin fault"}, {"sleep", "slept past its deadline"},
	} {
		s.must(c.SendJSON("probe.Fail", fmt.Appendf(nil, `{"how":%q}`, failure.how)))
		s.must(c.SendJSON("probe.Ping", nil))
		if p := s.next(pongs); p.Count != i+1 {
			t.Fatalf("after a failure by %s came %+v", failure.how, p)
		}
		s.wantLog(failure.logged)
	}
	large := strings.Repeat("é", 256<<10)
	s.must(c.SendJSON("probe.Later", []byte(`{"n":7,"ms":1}`)))
	if p := s.next(pongs); p.N != 7 || p.Count != 8 {
		t.Errorf("the timer gave %+v", p)
	}
	s.must(c.SendJSON("probe.Ping", fmt.Appendf(nil, `{"text":"%s"}`, large)))
	if p := s.next(pongs); p.Text != large {
		t.Errorf("%d bytes of text came back as %d", len(large), len(p.Text))
	}
}

// An instance that was entered twice at once would corrupt its counts.
func TestEightGoroutinesShareTheInstances(t *testing.T) {
	const senders, each = 8, 500
	s := serve(t, host.Config{Workers: 2}, probe)
	var sending sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			var last pong
			player, err := s.Join(fmt.Sprint("p", i), fmt.Sprint("room", i), func(out host.Output) { _ = json.Unmarshal(out.JSON(), &last) })
			for n := 1; n <= each && err == nil; n++ {
				text := fmt.Sprint(i, "-", n)
				if err = player.Send(message("probe.Ping", n, text)); last != (pong{n, n, text, "1"}) {
					err = errors.Join(err, fmt.Errorf("Ping %s gave %+v", text, last))
				}
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	sending.Wait()
}

func TestSDKInWasm(t *testing.T) {
	s := serve(t, host.Config{Workers: 1}, "testdata/plugins/tour")
	try := func(what, text string) string {
		t.Helper()
		reply, err := s.Emit(t.Context(), "main", message("tour.Try", what, text))
		if refused, ok := errors.AsType[*host.RefusedError](err); ok && refused.Reason == host.Failed {
			return "failed"
		}
		s.must(err)
		var result struct{ Text string }
		s.must(json.Unmarshal(reply.JSON(), &result))
		return result.Text
	}
	for _, step := range [][3]string{
		{"keep", "first", "1"}, {"keep", "second", "2"},
		{"visit", "a", "500"}, {"visit", strings.Repeat("b", 300), "1000"},
		{"zone", "Asia/Kolkata", "17:30"}, {"zone", "America/New_York", "08:00"},
		{"now", "", "true"}, {"print", "a line", "7"}, {"panic", "", "failed"},
		{"twice", "", "failed"}, {"kept", "", "first second"},
	} {
		if got := try(step[0], step[1]); got != step[2] {
			t.Errorf("%s gave %q, want %q", step[0], got, step[2])
		}
	}
	s.wantLog("index out of range [2]", "tour/main.go:21", "already exists", "tour/main.go:25", "a line", "plugin=tour")
	if a, b := strings.Fields(try("rand", "")), strings.Fields(try("rand", "")); a[0] == b[0] || a[1] == b[1] {
		t.Errorf("two calls drew %v and %v", a, b)
	}
	if _, err := s.Emit(t.Context(), "main", message("thwonk.Tick")); err == nil {
		t.Error("the operator forged a tick")
	}
}

func TestDataFolder(t *testing.T) {
	data := filepath.Join(t.TempDir(), "my data")
	s := serve(t, host.Config{Data: data, Admin: ":0"}, probe)
	info, err := host.ReadServerInfo(data)
	s.must(err)
	if info != s.Info() || !strings.Contains(info.URL, "@127.0.0.1:") || !strings.HasPrefix(info.Admin, "http://127.0.0.1:") {
		t.Errorf("server.json has %+v", info)
	}
	for _, name := range []string{"server.json", "server.key", "token.secret"} {
		if stat, err := os.Stat(filepath.Join(data, name)); err != nil || (stat.Mode().Perm() != 0o600 && runtime.GOOS != "windows") {
			t.Errorf("%s: %v, %v", name, stat, err)
		}
	}
	for token, want := range map[string]int{info.Token: http.StatusOK, "": http.StatusUnauthorized, "wrong": http.StatusUnauthorized} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, info.Admin+"/api/plugins", nil)
		request.Header.Set("Authorization", "Bearer "+token)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		s.must(err)
		if s.must(response.Body.Close()); response.StatusCode != want {
			t.Errorf("the token %q got %s", token, response.Status)
		}
	}
	if _, err := host.New(s.config); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("a second server on the folder got %v", err)
	}
	token, err := host.MintToken(data, "ann", time.Hour)
	s.must(err)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s.must(s.Run(ctx))
	if _, err := host.ReadServerInfo(data); err == nil {
		t.Error("server.json outlived its server")
	}
	again, err := host.New(s.config)
	s.must(err)
	defer again.Close()
	key, _, _ := strings.Cut(info.URL, "@")
	_, address, _ := strings.Cut(again.Info().URL, "@")
	c, err := client.Dial(t.Context(), key+"@"+address, client.Options{Token: token})
	s.must(err)
	c.Close()
}

func TestSettingsOutOfRangeAreRefusedByName(t *testing.T) {
	for want, config := range map[string]host.Config{
		"limits.deadline_ms is -1": {Limits: host.Limits{DeadlineMS: -1}},
		"tick_rate is 5000":        {TickRate: 5000},
		"impair.loss_percent":      {Impair: host.Impair{LossPercent: 101}},
		"listen must be HOST:PORT": {Listen: "7777"},
		"the plugins folder":       {Plugins: filepath.Join(t.TempDir(), "absent")},
	} {
		if _, err := host.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
