package rust_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
)

const target = "--target=wasm32-unknown-unknown"

func compiler(t *testing.T) string {
	if named := os.Getenv("THWONK_TEST_RUSTC"); named != "" {
		return named
	}
	libraries, err := exec.Command("rustc", target, "--print=target-libdir").Output()
	if err == nil {
		_, err = os.Stat(strings.TrimSpace(string(libraries)))
	}
	if err != nil {
		t.Skipf("this needs rustc with %s; see README.md: %v", target, err)
	}
	return "rustc"
}

func TestTally(t *testing.T) {
	// Reading the source lets the test cache see it change.
	if _, err := os.ReadFile("tally.rs"); err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	build := exec.Command(compiler(t), "--edition=2021", target, "--crate-type=cdylib", "-O", "-Dwarnings", "tally.rs", "-o", filepath.Join(folder, "tally.wasm"))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	server := hosttest.Start(t, host.Config{Plugins: folder})
	ada, bob, eve := hosttest.Join(t, server, "ada", "main"), hosttest.Join(t, server, "bob", "main"), hosttest.Join(t, server, "eve", "other")
	add := func(player *hosttest.Player, n int64, want string) {
		t.Helper()
		if err := player.Send(host.Message{Type: abi.IDOf("tally.Add"), Data: abi.AppendAny(nil, []any{n})}); err != nil {
			t.Fatal(err)
		}
		player.Hears(want)
	}
	add(ada, 7, `tally.Total {"sum":7,"by":"ada"}`)
	add(bob, math.MaxInt64, `thwonk.Refused {"type":"tally.Add","reason":"rejected","text":"the sum would overflow"}`)
	add(bob, -10, `tally.Total {"sum":-3,"by":"bob"}`)
	add(eve, 1, `tally.Total {"sum":1,"by":"eve"}`)
}
