// Quickstart builds the scoreboard plugin, serves it, plays a few kills through
// a real client, and swaps the plugin for a new build in mid-match. Run it from
// the top of the repository:
//
//	go run ./examples/quickstart
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func main() {
	if err := run(os.Stdout, filepath.Join("examples", "scoreboard")); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, source string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	plugins, err := os.MkdirTemp("", "thwonk")
	if err != nil {
		return err
	}
	defer os.RemoveAll(plugins)
	build := func(version string) error {
		fmt.Fprintln(out, "building version", version, "of the scoreboard")
		return gen.Build(source, filepath.Join(plugins, "scoreboard.wasm"), "-ldflags=-X main.version="+version)
	}
	if err := build("1"); err != nil {
		return err
	}

	server, err := host.New(host.Config{Plugins: plugins, Listen: ":0", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer server.Close()
	token, err := server.Token("visitor", time.Hour)
	if err != nil {
		return err
	}
	player, err := client.Dial(ctx, server.Info().URL, client.Options{Token: token})
	if err != nil {
		return err
	}
	defer player.Close()

	kill := func() error {
		if err := player.SendJSON("scoreboard.Kill", []byte(`{"killer":1,"victim":2}`)); err != nil {
			return err
		}
		score, err := player.CallJSON(ctx, "scoreboard.Ask", []byte(`{"seat":1}`))
		fmt.Fprintf(out, "sent a kill; version %s answers %s\n", server.Plugins()[0].Version, score)
		return err
	}
	if err := kill(); err != nil {
		return err
	}
	if err := build("2"); err != nil {
		return err
	}
	for server.Plugins()[0].Version != "2" && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return kill()
}
