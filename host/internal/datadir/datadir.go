// Package datadir owns a server's data folder: its lock, its secrets and the
// way that files in it are written.
//
// It imports userfile and wholefile.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/thwonk-host/thwonk/internal/userfile"
	"github.com/thwonk-host/thwonk/internal/wholefile"
)

// The entries of a data folder.
const (
	// ServerFile tells tools how to reach the running server.
	ServerFile = "server.json"
	// KeyFile holds what the server's key derives from, and so its URL.
	KeyFile = "server.key"
	// TokenSecretFile holds the secret that signs sign-in tokens.
	TokenSecretFile = "token.secret"
	// StoreFile is the SQLite database.
	StoreFile = "store.db"
	// BansFile lists the accounts that may not join.
	BansFile = "bans.json"
	// LastGoodDir holds a copy of each plugin file that last ran.
	LastGoodDir = "last-good"
	// CacheDir holds compiled plugins. It can be deleted.
	CacheDir = "cache"

	lockFile = "lock"
)

// minSecretBytes is the key size that HMAC-SHA-256 calls for.
const minSecretBytes = 32

// Lock creates the folder if need be and claims it until unlock is called or
// the process ends.
func Lock(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if ok, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("another server is using the data folder %s: stop it, or choose another with --data", dir)
	}
	return lock.Unlock, nil
}

// NewSecret returns a fresh secret, as text.
func NewSecret() string { return rand.Text() + rand.Text() }

// ReadSecret returns the secret in a file, without the space around it.
func ReadSecret(path string) (string, error) {
	text, err := userfile.ReadText(path, userfile.MaxKeyBytes)
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(text))
	if len(secret) < minSecretBytes {
		return "", fmt.Errorf("%s holds %d bytes, and a secret needs at least %d: delete it to have a new one made", path, len(secret), minSecretBytes)
	}
	return secret, nil
}

// EnsureSecret is ReadSecret, but makes the file if there is none.
func EnsureSecret(path string) (string, error) {
	secret, err := ReadSecret(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret = NewSecret()
		err = Write(path, []byte(secret+"\n"))
	}
	return secret, err
}

// Write replaces a file whole or not at all. Only its owner can read it.
func Write(path string, content []byte) error { return wholefile.Write(path, content) }

// Conceal closes files to other users, as a copy from a backup may not be. What
// their group may do stays, since that is how an operator shares one.
func Conceal(dir string, names ...string) (err error) {
	const others = 0o007
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, missing := os.Stat(path); missing == nil && info.Mode()&others != 0 {
			err = errors.Join(err, os.Chmod(path, info.Mode()&^others))
		}
	}
	return err
}
