package admin_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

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

func serve(t testing.TB, config host.Config) *server {
	s := prepare(t, config)
	s.start()
	return s
}

func prepare(t testing.TB, config host.Config) *server {
	s := &server{TB: t, config: config}
	s.config.Plugins, s.config.Data, s.config.Listen, s.config.Admin = t.TempDir(), t.TempDir(), ":0", ":0"
	// A loaded machine must not make a fault.
	s.config.Limits.DeadlineMS, s.config.Limits.StartDeadlineMS = 60_000, 600_000
	s.config.Log = slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return s
}

func serveProbe(t testing.TB) *server {
	s := serve(t, host.Config{Workers: 2})
	s.want("PUT /api/plugins/probe.wasm", string(wasmtest.Build(t, probe)), 200, `"name":"probe","version":"1","state":"running"`)
	return s
}

// start stops the server first, if it runs.
func (s *server) start() {
	if s.Host != nil {
		s.Close()
	}
	var err error
	s.Host, err = host.New(s.config)
	s.must(err)
	s.Cleanup(s.Close)
}

func (s *server) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// open sends the operator's token, unless headers, as names and values, say otherwise.
func (s *server) open(route, body string, headers ...string) (status int, header http.Header, answer io.ReadCloser) {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.Info().Admin+path, strings.NewReader(body))
	s.must(err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+s.Info().Token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	return response.StatusCode, response.Header, response.Body
}

func (s *server) ask(route, body string, headers ...string) (status int, header http.Header, text string) {
	s.Helper()
	status, header, answer := s.open(route, body, headers...)
	defer answer.Close()
	read, err := io.ReadAll(answer)
	s.must(err)
	return status, header, string(read)
}

func (s *server) want(route, body string, status int, parts ...string) string {
	s.Helper()
	got, _, text := s.ask(route, body)
	if got != status {
		s.Fatalf("%s gave %d, want %d: %.2000s", route, got, status, text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("%s lacks %s: %.9000s", route, part, text)
		}
	}
	return text
}

func get[T any](s *server, path string) (value T) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.want("GET "+path, "", 200)), &value))
	return value
}

func (s *server) await(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("%s never came", what)
		}
	}
}

func (s *server) dial(account, room string) (*client.Client, error) {
	token, err := s.Token(account, time.Hour)
	s.must(err)
	c, err := client.Dial(s.Context(), s.Info().URL, client.Options{Token: token, Room: room, Timeout: time.Minute})
	if err == nil {
		s.Cleanup(c.Close)
	}
	return c, err
}

func (s *server) join(account, room string) *client.Client {
	s.Helper()
	c, err := s.dial(account, room)
	s.must(err)
	return c
}

func (s *server) send(c *client.Client, typ, data string) {
	s.Helper()
	s.must(c.SendJSON(typ, []byte(data)))
	s.must(c.Sync(s.Context()))
}
