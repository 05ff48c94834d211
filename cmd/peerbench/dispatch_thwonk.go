package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

// benchTypes is how many types the plugin declares itself.
const benchTypes = 5

// buildGuest compiles a folder of guests to out.
func buildGuest(name, out string, flags ...string) error {
	return gen.Build(sourcePath("guests", name), out, flags...)
}

// quietLog shows only trouble.
func quietLog() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// startThwonk runs the plugin on a server with default settings and that many types.
func (w *killWorkload) startThwonk(types int) (*host.Host, error) {
	dir, err := os.MkdirTemp(w.dir, "plugins")
	if err != nil {
		return nil, err
	}
	if err := buildGuest("thwonk", filepath.Join(dir, "bench.wasm")); err != nil {
		return nil, err
	}
	var filler strings.Builder
	for i := range types - benchTypes {
		fmt.Fprintf(&filler, `<message name="M%d" from="client"><field name="n" type="int"/></message>`, i)
	}
	if err := os.WriteFile(filepath.Join(dir, "filler.xml"), []byte(`<schema name="filler">`+filler.String()+`</schema>`), 0o644); err != nil {
		return nil, err
	}
	server, err := host.New(host.Config{Plugins: dir, Log: quietLog()})
	if err == nil {
		w.closers = append(w.closers, server.Close)
	}
	return server, err
}

func thwonkKills(types int, perAccount bool) func(*killWorkload, unlockFunc) (handleFunc, error) {
	return func(w *killWorkload, unlock unlockFunc) (handleFunc, error) {
		server, err := w.startThwonk(types)
		if err != nil {
			return nil, err
		}
		receive := func(out host.Output) {
			fields := abi.Reader{Rest: out.Data}
			fields.Array()
			unlock(fields.Uint(), fields.Uint())
		}
		messages := make([]host.Message, len(w.messages))
		for i, data := range w.messages {
			messages[i] = host.Message{Type: abi.IDOf("bench.Kill"), Data: data}
			if perAccount {
				account := fmt.Sprint("player-", w.kills[i].Killer)
				data = append(append([]byte{data[0] + 1}, data[1:]...), abi.FixStr|byte(len(account)))
				messages[i] = host.Message{Type: abi.IDOf("bench.AccountKill"), Data: append(data, account...)}
			}
		}
		for killer := 1; perAccount && killer <= killers; killer++ {
			if _, err := server.Join(fmt.Sprint("player-", killer), "main", receive); err != nil {
				return nil, err
			}
		}
		player, err := server.Join("referee", "main", receive)
		if err != nil {
			return nil, err
		}
		return func(first, last int) error { return player.Send(messages[first:last]...) }, nil
	}
}
