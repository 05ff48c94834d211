// Package natstest gives a test a NATS server of its own, on loopback. It imports
// no other package of this module.
package natstest

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// programVariable names nats-server. With it set, a test cannot skip.
const programVariable = "THWONK_TEST_NATS"

const startPatience = 30 * time.Second

// Server is a running nats-server.
type Server struct {
	URL string
	// Monitor is the address of its HTTP statistics.
	Monitor string

	t       testing.TB
	program string
	options []string
	process *exec.Cmd
}

// Start runs a server with those further options until the test ends.
func Start(t testing.TB, options ...string) *Server {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv(programVariable), "nats-server"))
	if err != nil && os.Getenv(programVariable) == "" {
		t.Skip("this test needs nats-server on PATH, or named by " + programVariable)
	} else if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, program: program, options: options}
	t.Cleanup(s.Kill)
	s.start("-1")
	return s
}

func (s *Server) start(port string) {
	s.t.Helper()
	folder := s.t.TempDir()
	s.process = exec.Command(s.program, append([]string{"-a", "127.0.0.1", "-p", port, "-m", "-1", "--ports_file_dir", folder}, s.options...)...)
	if err := s.process.Start(); err != nil {
		s.t.Fatal(err)
	}
	for end := time.Now().Add(startPatience); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		var ports struct{ NATS, Monitoring []string }
		if files, _ := filepath.Glob(filepath.Join(folder, "*.ports")); len(files) > 0 {
			if text, _ := os.ReadFile(files[0]); json.Unmarshal(text, &ports) == nil && len(ports.Monitoring) > 0 {
				s.URL, s.Monitor = ports.NATS[0], ports.Monitoring[0]
				return
			}
		}
	}
	s.t.Fatal("nats-server did not start")
}

// Pid is that of the running server.
func (s *Server) Pid() int { return s.process.Process.Pid }

// Kill ends the server at once.
func (s *Server) Kill() {
	if s.process != nil && s.process.Process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
	}
	s.process = nil
}

// Restart kills the server, unless that has been done, and starts it on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	address, err := url.Parse(s.URL)
	if err != nil {
		s.t.Fatal(err)
	}
	s.start(address.Port())
}
