package host_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func TestReplay(t *testing.T) {
	v2, dir := wasmtest.Build(t, probe, "-X main.version=2"), t.TempDir()
	earlier := serve(t, host.Config{Data: dir}, probe)
	_, err := earlier.EmitTo(t.Context(), "ann", message("probe.Earn"))
	earlier.must(err)
	earlier.Close()

	path := filepath.Join(dir, "match.rec")
	s := serve(t, host.Config{Data: dir, Record: path, Workers: 2}, probe)
	ann, pongs := s.dial("ann", "")
	bob, _ := s.dial("bob", "side")
	for _, line := range []string{
		`Earn {}`, `Put {"key":1,"x":2,"secret":"s"}`, `Fail {"how":"spin"}`, `Fail {"how":"panic"}`, `Fail {"how":"error"}`,
		`Put {"key":2}`, `Drop {"key":1}`, `Later {"n":7,"ms":5}`,
	} {
		name, data, _ := strings.Cut(line, " ")
		s.must(ann.SendJSON("probe."+name, []byte(data)))
		s.must(bob.SendJSON("probe."+name, []byte(data)))
	}
	s.next(pongs)
	s.must(bob.Sync(t.Context()))
	s.replace(v2)
	s.awaitVersion("2")
	_, err = s.EmitTo(t.Context(), "offline", message("probe.Earn"))
	s.must(err)
	moved, pongs := s.dial("ann", "side")
	s.must(moved.SendJSON("probe.Earn", nil))
	s.must(moved.SendJSON("probe.Ping", nil))
	s.next(pongs)
	s.Close()
	recorded, err := os.ReadFile(path)
	s.must(err)

	replay := func(recording []byte, config host.ReplayConfig) string {
		config.Log = slog.New(slog.DiscardHandler)
		inputs, difference, err := host.Replay(bytes.NewReader(recording), config)
		if difference != nil {
			return fmt.Sprint(difference.Message, " | ", difference.Recorded, " | ", difference.Replayed)
		}
		return fmt.Sprint(inputs > 8, " ", err)
	}
	newer := filepath.Join(dir, "newer.wasm")
	s.must(os.WriteFile(newer, v2, 0o644))
	for want, got := range map[string]string{
		"true <nil>":    replay(recorded, host.ReplayConfig{}),
		"true <nil>\n":  replay(recorded[:len(recorded)-10], host.ReplayConfig{Room: "side"}) + "\n",
		"not a record":  replay([]byte("{}\n"), host.ReplayConfig{}),
		"is damaged":    replay(bytes.Replace(recorded, []byte("\n"), []byte("\n{\n"), 1), host.ReplayConfig{}),
		"has format 99": replay(bytes.Replace(recorded, []byte(`"format":1`), []byte(`"format":99`), 1), host.ReplayConfig{}),
		`probe.Due {"n":7} from "probe" | probe sends to "ann" probe.Pong {"n":7,"text":"","count":1,"version":"1"} | ` +
			`probe sends to "ann" probe.Pong {"n":7,"text":"","count":1,"version":"2"}`: replay(recorded, host.ReplayConfig{Plugins: []string{newer}, Room: "main"}),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if _, err := host.New(s.config); err == nil {
		t.Error("a recording was overwritten")
	}
}
