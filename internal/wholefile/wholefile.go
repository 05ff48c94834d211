// Package wholefile writes a file whole or not at all, even if the power fails.
// Only its owner can read the file, and any folder that is made for it.
//
// It imports no other package of this module.
package wholefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write makes the file, or replaces it.
func Write(path string, content []byte) error { return put(path, content, os.Rename) }

// Create fails with fs.ErrExist if there is such a file, so of two programs that
// try at once only one succeeds.
func Create(path string, content []byte) error { return put(path, content, os.Link) }

func put(path string, content []byte, name func(temporary, path string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := name(file.Name(), path); err != nil {
		return err
	}
	// The new name must outlast a power cut too. Some systems cannot sync a folder.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}
