package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/bots"
	"github.com/thwonk-host/thwonk/sdk/client"
)

// newBareSite has no plugins, and so needs no build.
func newBareSite(t *testing.T, settings string) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	s.data = filepath.Join(s.dir, "data")
	s.must(os.WriteFile(filepath.Join(s.dir, settingsFile), []byte(settings), 0o600))
	t.Cleanup(s.kill)
	return s
}

func TestServeDrainsAndLogsJSONWithNoSecret(t *testing.T) {
	s := newBareSite(t, "drain_seconds = 3600\n[log]\nformat = 'json'\nlevel = 'debug'\n[web]\nlisten = ':0'")
	s.start()
	token, err := host.MintToken(s.data, "ada", patience)
	s.must(err)
	c, err := client.Dial(t.Context(), s.info.URL, client.Options{Token: token, Timeout: patience})
	s.must(err)
	defer c.Close()
	warned := make(chan error, 1)
	c.OnNotice(func(err error) { warned <- err })
	s.run(false, "connect --timeout 1m --token "+token+"x", "refused")
	s.run(true, "plugins")

	if err := s.process.Process.Signal(syscall.SIGTERM); err != nil {
		t.Skipf("SIGTERM cannot be sent here: %v", err)
	}
	s.await("the warning", func() bool { return len(warned) > 0 })
	s.must(c.Sync(t.Context()))
	s.run(false, "connect --timeout 1m --account bob")
	s.terminate()
	if <-c.Done(); !errors.Is(c.Err(), client.ErrShutdown) {
		t.Error("the client was told", c.Err())
	}

	log := s.log()
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) {
			t.Error("not JSON:", line)
		}
	}
	if !strings.Contains(log, `"web":"http://127.0.0.1:`) {
		t.Error("no web address in", log)
	}
	secrets := []string{token, s.info.Token}
	for _, name := range []string{"token.secret", "service.token", "server.key"} {
		secret, err := os.ReadFile(filepath.Join(s.data, name))
		s.must(err)
		secrets = append(secrets, strings.TrimSpace(string(secret)))
	}
	for i, secret := range secrets {
		if strings.Contains(log, secret) {
			t.Errorf("secret %d is in the log:\n%s", i, log)
		}
	}
}

func TestServeDoesNotPublishItsSettings(t *testing.T) {
	s := newBareSite(t, fmt.Sprintf("plugins = %q\n[web]\nlisten = ':0'\nsite = '.'", t.TempDir()))
	s.run(false, "serve --listen :0 --admin :0 --data "+t.TempDir(), "would publish "+settingsFile)
}

func TestPlayersTextCannotSteerATerminal(t *testing.T) {
	const text = "a\u009b2J\u202e\x7f\x1b[2J\nb"
	data, _ := json.Marshal(text)
	var logged, printed, said bytes.Buffer
	log, _ := logSettings{Format: "json"}.logger(&logged)
	log.Info("said", "data", text)
	term := &terminal{out: &printed, diagnostics: &said}
	term.print("chat.Said", data)
	term.say(text)
	for _, out := range []*bytes.Buffer{&logged, &printed} {
		var line struct{ Data string }
		if err := json.Unmarshal(out.Bytes(), &line); err != nil || line.Data != text {
			t.Errorf("%q has lost the text: %v", out, err)
		}
	}
	summary := botsSummary(bots.Report{Errors: []bots.Cause{{Text: text}}})
	_, cause, _ := strings.Cut(summary, "errors\n")
	for _, line := range []string{logged.String(), printed.String(), said.String(), cause, printable(strings.TrimSuffix(text, "\nb"))} {
		if !strings.Contains(line, "2J") || strings.ContainsAny(strings.TrimSuffix(line, "\n"), "\u009b\u202e\x7f\x1b\n") {
			t.Errorf("a terminal is sent %q", line)
		}
	}
}

func TestServeNeverPrintsAStorePassword(t *testing.T) {
	s := newBareSite(t, "")
	// The database is a socket that is missing from the test's own folder.
	absent := "/db?host=" + s.dir
	for arguments, want := range map[string]string{
		"--store postgres://ada:hunter2@" + absent:                    "/db",
		"--log-format json --store postgres://ada:hunter2@" + absent:  `"level":"ERROR"`,
		"--store postgres://" + absent + "&password=hunter2":          "/db",
		"--store postgres://ada:hunter2%zz@" + absent:                 "percent-encoded",
		"--store postgres://ada:1/hunter2@" + absent:                  "percent-encoded",
		"postgres://ada:hunter2@" + absent:                            "ada:xxxxx@",
		"--loss postgres://" + absent + "&password=hunter2&sslmode=x": "password=xxxxx",
	} {
		if output := s.run(false, serveCommand+" "+arguments, want); strings.Contains(output, "hunter2") {
			t.Errorf("%s printed %s", arguments, output)
		}
	}
	for _, text := range []string{`stor = "hunter2"`, `store = ["hunter2"]`, `store = "hunter2`, `store = postgres://a:hunter2@`} {
		if _, _, err := settingsFrom(t, text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
	for _, url := range []string{"postgres://ada:1?hunter2@db.example", "postgres://ada:1#hunter2@db.example", "mysql://ada:hunter2@db.example?a=b"} {
		if checkStoreURL(url) == nil {
			t.Error(url, "was let through")
		}
	}
	s.must(checkStoreURL("postgresql://ada:p%2Fw@db.example/game?application_name=a@b"))
}

func TestServeUnderBots(t *testing.T) {
	s := newBareSite(t, "[limits]\nplayers = 2\n[log]\nlevel = 'error'")
	s.must(os.Mkdir(filepath.Join(s.dir, "plugins"), 0o755))
	s.must(os.WriteFile(filepath.Join(s.dir, "plugins", "g.xml"), []byte(`<schema name="g"><message name="Hi" from="client"/></schema>`), 0o600))
	s.must(os.WriteFile(filepath.Join(s.dir, "s.jsonl"), []byte(`{"type":"g.Hi"}`), 0o600))
	s.start()
	const bots = "bots --script s.jsonl --timeout 1m --duration "
	s.run(true, bots+"200ms -n 1", "1 of 1 bots joined and 0 failed", "p99.9", "\nsync ", "received")
	s.run(false, bots+"3s -n 3 --json", `"failed":1`, "the server is full", "1 of 3 bots failed")
	s.run(false, bots+"1s "+s.info.URL, "the first bot could not join", "guest")
	s.run(false, bots+"1s --rate 0", "--rate must be")
	if log := s.log(); strings.Contains(log, "INFO") {
		t.Error("the level is ignored:", log)
	}
}
