package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/internal/natstest"
)

func TestTheCommandsInACluster(t *testing.T) {
	store, nats := newPostgresSite(t).postgres, natstest.Start(t)
	d := operatorShell{T: t}
	node := func(name, schema string) *host.Host {
		plugins := t.TempDir()
		d.must(os.WriteFile(filepath.Join(plugins, schema+".xml"), []byte(`<schema name="`+schema+`"><message name="Note"/></schema>`), 0o600))
		server, err := host.New(host.Config{
			Plugins: plugins, Listen: ":0", Admin: ":0", Store: store, Log: slog.New(slog.DiscardHandler),
			Cluster: host.Cluster{NATS: nats.URL, Name: name, LeaseSeconds: 20},
		})
		d.must(err)
		t.Cleanup(server.Close)
		return server
	}
	east := node("east", "notes")
	hosttest.Join(t, east, "ada", "den")
	west := node("west", "extra")
	t.Setenv(adminTokenVariable, west.Info().Token)
	d.reach = []string{"--admin", west.Info().Admin}

	d.want("nodes", "NODE VERSION STATE", "east "+ownVersions().Version+" serving", "west (this one)", " 1 up ")
	d.want("rooms", "ROOM PLAYERS NODE", "den 1 east")
	d.want("plugins", "extra.xml unused", "thwonk plugins adopt extra.xml")
	d.want("plugins --node north", "!there is no node")
	d.want("plugins adopt extra.xml", "extra is running")
	d.want("plugins remove notes", "notes is absent")
	d.want("plugins --node east", "notes.xml unused", "extra.xml extra running")
	d.want("export ada", `"ada"`)
	d.want("erase ada", `{"erased":"ada"}`)

	nats.Kill()
	d.want("rooms", "!no answer came from east")
	d.want("nodes", "it does not answer")
}
