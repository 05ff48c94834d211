package datadir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASecretIsItsTextOrIsRefused(t *testing.T) {
	path, secret := filepath.Join(t.TempDir(), "secret"), NewSecret()
	read := func(content string) (string, error) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadSecret(path)
	}
	if got, err := read("\ufeff " + secret + "\r\n\r\n"); got != secret || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	if _, err := read("\xff\xfe" + strings.Repeat("a\x00", len(secret))); err == nil || !strings.Contains(err.Error(), "UTF-16") {
		t.Errorf("UTF-16 gave %v", err)
	}
}
