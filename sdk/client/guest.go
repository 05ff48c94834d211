package client

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/internal/userfile"
)

// LoadGuestKey returns the key in a file, which it first creates, readable by
// its owner alone, if there is none. Whoever has the file is that guest.
func LoadGuestKey(path string) (ed25519.PrivateKey, error) {
	text, err := userfile.ReadText(path, userfile.MaxKeyBytes)
	if errors.Is(err, fs.ErrNotExist) {
		if err := createGuestKey(path); err != nil {
			return nil, fmt.Errorf("create the guest key %s: %w", path, err)
		}
		text, err = userfile.ReadText(path, userfile.MaxKeyBytes)
	}
	if err != nil {
		return nil, err
	}
	seed, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%s is not a guest key: restore it, or remove it to become a new guest", path)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// createGuestKey links a finished file into place, so that a crash leaves no
// half of a key and two programs that start together get the same one.
func createGuestKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".guest-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	_, err = fmt.Fprintf(file, "%x\n", seed)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
