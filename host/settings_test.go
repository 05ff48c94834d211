package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
)

func TestSettingsReloadWithTheirPlugin(t *testing.T) {
	s := serve(t, host.Config{Data: t.TempDir()}, "testdata/plugins/tour")
	await := func(greeting, problem string) {
		t.Helper()
		for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
			reply, err := s.Emit(t.Context(), "main", message("tour.Try", "greet"))
			s.must(err)
			status := s.Plugins()[0]
			if string(reply.JSON()) == `{"text":"`+greeting+`"}` && strings.Contains(status.Problem, problem) && (status.Problem == "") == (problem == "") {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("got %s and %+v, want %q and %q", reply.JSON(), status, greeting, problem)
			}
		}
	}
	await("hello", "")
	path := filepath.Join(s.config.Plugins, "plugin.toml")
	for _, step := range [][2]string{
		{"\ufeffgreeting = 'olá'\r\n", ""},
		{"greting = 'hi'", `did you mean "greeting"`},
		{"\ngreeting = hi", "plugin.toml:2: "},
		{"listen = 'other.Type'", "it needs other.Type"},
		{"greeting = ''", "say something"},
	} {
		s.must(os.WriteFile(path, []byte(step[0]), 0o644))
		await("olá", step[1])
	}
	s.Close()
	var err error
	s.Host, err = host.New(s.config)
	s.must(err)
	defer s.Close()
	await("olá", "say something")
	s.must(os.Remove(path))
	await("hello", "")
}
