package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/examples/mod/arena"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func TestMod(t *testing.T) {
	folder := t.TempDir()
	wasm := hosttest.Install(t, folder, "../../plugins/arena", "arena", "safe_seconds = 0\nrespawn_seconds = 0\npickups = 0\nscore_limit = 4\n")

	t.Run("its types come from the .wasm", func(t *testing.T) {
		manifest, err := host.ReadManifest(wasm, host.Limits{StartDeadlineMS: 60_000})
		if err != nil {
			t.Fatal(err)
		}
		fresh := t.TempDir()
		if err := gen.From(manifest, fresh); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{gen.SchemaFile, gen.GoFile} {
			want, _ := os.ReadFile(filepath.Join(fresh, name))
			if got, err := os.ReadFile(filepath.Join("arena", name)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("arena/%s is stale: run the commands in README.md", name)
			}
		}
	})

	t.Run("damage is doubled and a bounty wins the round", func(t *testing.T) {
		hosttest.Install(t, folder, ".", "mod", "")
		server := hosttest.Start(t, host.Config{Plugins: folder, Workers: 1})
		eve := hosttest.Join(t, server, "eve", "main")
		eve.Hears("arena.RoundStart")
		hosttest.Join(t, server, "ada", "main")
		hosttest.Join(t, server, "bob", "main")
		// Half of a fighter's health. It is refused until the victim has spawned.
		hit := func(attacker, victim string) {
			hosttest.Eventually(func() bool {
				_, err := server.Emit(t.Context(), "main", host.Encode(arena.Damage{Attacker: attacker, Victim: victim, Amount: 50}))
				return err == nil
			})
		}
		for range wanted {
			hit("ada", "bob")
			eve.Hears(`arena.Kill {"killer":"ada"`)
		}
		hit("bob", "ada")
		eve.Hears(`arena.Kill {"killer":"bob"`, `arena.RoundOver {"round":1,"winner":"bob","score":4}`)
	})
}
