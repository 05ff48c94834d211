package host

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestTheAdminAPILeavesLoopbackOnlyOnRequest(t *testing.T) {
	for _, c := range []Config{{Admin: ":0"}, {Admin: "localhost:0"}, {Admin: "[::1]:0"}, {Admin: "0.0.0.0:0", AdminRemote: true}} {
		if _, err := c.adminAddress(); err != nil {
			t.Errorf("%s: %v", c.Admin, err)
		}
	}
	for _, address := range []string{"0.0.0.0:0", "[::]:0", "game.example:0"} {
		if _, err := (Config{Admin: address}).adminAddress(); err == nil || !strings.Contains(err.Error(), "admin_remote") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestRestoredSecretsAreClosedToOtherUsers(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	data := t.TempDir()
	for _, mode := range []os.FileMode{0o600, 0o640} {
		h, err := New(Config{Data: data, Listen: ":0", Admin: ":0"})
		if err != nil {
			t.Fatal(err)
		}
		h.Close()
		for _, name := range []string{"server.key", "token.secret", "service.token", "store.db"} {
			path := filepath.Join(data, name)
			if info, err := os.Stat(path); err != nil || info.Mode() != mode {
				t.Fatalf("%s is %v, want %v: %v", name, info, mode, err)
			}
			if err := os.Chmod(path, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}
