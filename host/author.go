package host

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/logtext"
)

// AuthorLog returns a log for a plugin's author to read: an error, with its
// stack, stands on lines of its own. print may be called on any goroutine.
func AuthorLog(print func(record slog.Record, text string)) *slog.Logger {
	return slog.New(logtext.Handler{Print: print})
}

// Refresh loads what has changed in the plugins folder without waiting for the
// server to notice it. Plugins then tells the outcome.
func (h *Host) Refresh() { h.loader.Refresh() }

// ResetData deletes the SQLite store, the bans and the last good plugins of a
// data folder that no server is using. Its keys stay, and so its URL and tokens.
func ResetData(dataDir string) error {
	unlock, err := datadir.Lock(dataDir)
	if err != nil {
		return err
	}
	for _, name := range []string{datadir.StoreFile, datadir.StoreFile + "-wal", datadir.StoreFile + "-shm", datadir.BansFile, datadir.LastGoodDir} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dataDir, name)))
	}
	if err = errors.Join(err, unlock()); err != nil {
		return fmt.Errorf("resetting %s: %w", dataDir, err)
	}
	return nil
}
