package client

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/thwonk-host/thwonk/internal/userfile"
	"github.com/thwonk-host/thwonk/internal/wholefile"
)

// LoadGuestKey returns the key in a file, which it first creates, readable by
// its owner alone, if there is none. Whoever has the file is that guest.
func LoadGuestKey(path string) (ed25519.PrivateKey, error) {
	text, err := userfile.ReadText(path, userfile.MaxKeyBytes)
	if errors.Is(err, fs.ErrNotExist) {
		var seed [ed25519.SeedSize]byte
		rand.Read(seed[:])
		// Two programs that start together must get the same key.
		if err := wholefile.Create(path, fmt.Appendf(nil, "%x\n", seed)); err != nil && !errors.Is(err, fs.ErrExist) {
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
