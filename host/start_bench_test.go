package host_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

// BenchmarkStart starts a server with 50 Go plugins, with an empty cache and with a full one.
func BenchmarkStart(b *testing.B) {
	const plugins = 50
	config := host.Config{Plugins: b.TempDir(), Data: b.TempDir(), Log: slog.New(slog.DiscardHandler)}
	idle := wasmtest.Build(b, "testdata/plugins/idle")
	for i := range plugins {
		name := fmt.Sprintf("idle%04d", i)
		if err := os.WriteFile(filepath.Join(config.Plugins, name+".wasm"), bytes.ReplaceAll(idle, []byte("idle0000"), []byte(name)), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	start := func(b *testing.B) {
		server, err := host.New(config)
		if err != nil {
			b.Fatal(err)
		}
		b.StopTimer()
		server.Close()
		b.StartTimer()
	}
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			config.Data = filepath.Join(config.Data, "next")
			start(b)
		}
	})
	b.Run("warm", func(b *testing.B) {
		start(b)
		for b.Loop() {
			start(b)
		}
	})
}
