package client_test

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/thwonk-host/thwonk/sdk/client"
)

func TestProgramsThatStartTogetherShareOneGuestKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "guest.key")
	var keys [8]ed25519.PrivateKey
	var loading sync.WaitGroup
	for i := range keys {
		loading.Go(func() { keys[i], _ = client.LoadGuestKey(path) })
	}
	loading.Wait()
	for _, key := range keys {
		if key == nil || !key.Equal(keys[0]) {
			t.Fatal("the keys differ")
		}
	}
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestADamagedGuestKeyIsNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "guest.key")
	if err := os.WriteFile(path, []byte("abcd"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := client.LoadGuestKey(path)
	if text, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "not a guest key") || string(text) != "abcd" {
		t.Errorf("got %v, and the file holds %q", err, text)
	}
}
