package main

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

// Real matches must give the scores that their server printed, though the
// plugin is replaced twice while they are piped in.
func TestDeathmatchDuringReloads(t *testing.T) {
	t.Parallel()
	events, want := readShared(t, "deathmatch/events.jsonl"), readShared(t, "deathmatch/scores.jsonl")
	plugins, data := t.TempDir(), t.TempDir()
	build := func(version int) error {
		return gen.Build("../../examples/scoreboard", filepath.Join(plugins, "scoreboard.wasm"), fmt.Sprint("-ldflags=-X main.version=", version))
	}
	if err := build(0); err != nil {
		t.Fatal(err)
	}
	server, err := host.New(host.Config{
		Plugins: plugins, Data: data, Listen: ":0", Impair: host.Impair{LossPercent: 5}, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()

	input, pipe := io.Pipe()
	go func() {
		lines, version := slices.Collect(bytes.Lines(events)), 0
		for i, line := range lines {
			if i == len(lines)/4 || i == len(lines)*5/8 {
				version++
				if err := build(version); err != nil {
					pipe.CloseWithError(err)
				}
			}
			// The lines trickle in while the new version compiles, and the last
			// ones before the next build wait for it.
			for wait := true; wait && t.Context().Err() == nil && server.Plugins()[0].Version != fmt.Sprint(version); {
				time.Sleep(5 * time.Millisecond)
				wait = i == len(lines)/2 || i == len(lines)*7/8
			}
			_, _ = pipe.Write(line)
		}
		pipe.Close()
	}()
	var got, diagnostics bytes.Buffer
	if err := connectStreams(t, input, &got, &diagnostics, "--data", data, "--account", "referee"); err != nil {
		t.Fatal(err, &diagnostics)
	}
	if !bytes.Equal(got.Bytes(), want) || server.Plugins()[0].Version != "2" {
		t.Errorf("%+v gave:\n%s", server.Plugins(), &got)
	}
}
