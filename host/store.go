package host

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/registry"
)

// storePatience is how long a server that is stopping waits for its database.
const storePatience = time.Minute

var errNoStore = errors.New("the server has no store: give it a data folder")

func (c Config) store() store.Config {
	config := store.Config{URL: c.Store, Shared: c.Cluster.NATS != "", Log: c.Log}
	if c.Data != "" {
		config.Path = filepath.Join(c.Data, datadir.StoreFile)
	}
	return config
}

func (h *Host) openStore() (err error) {
	config := h.config.store()
	if config.URL == "" && config.Path == "" && !config.Shared {
		return nil
	}
	config.Wake = func() {
		if engine := h.wake.Load(); engine != nil {
			if engine.Wake(); h.node != nil {
				h.node.Wake()
			}
		}
	}
	if h.store, err = store.Open(config); err != nil {
		return err
	}
	h.onClose(func() {
		ctx, cancel := context.WithTimeout(context.Background(), storePatience)
		defer cancel()
		if h.closeErr = h.store.Close(ctx); h.closeErr != nil {
			h.config.Log.Error("the last changes could not be stored", "error", h.closeErr)
		}
	})
	return nil
}

// Health returns nil, or why the server is refusing persistent writes. It
// recovers by itself when its database does.
func (h *Host) Health() error {
	if h.store == nil {
		return nil
	}
	return h.store.Err()
}

// Export returns, as JSON, all that is stored for an account.
func (h *Host) Export(ctx context.Context, account string) ([]byte, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	if err := h.engine.Save(ctx, account); err != nil {
		return nil, err
	}
	return h.store.Export(ctx, account)
}

// Erase disconnects an account and deletes its objects, keys and timers, in
// memory and in the store.
func (h *Host) Erase(ctx context.Context, account string) error { return h.engine.Erase(ctx, account) }

// Backup copies the SQLite store in a data folder to a new file. The server may
// be running.
func Backup(dataDir, to string) error {
	return store.Backup(filepath.Join(dataDir, datadir.StoreFile), to)
}

// PlanMigration says what loading a plugin would do to the store of a server
// with that Config, and changes nothing. The server may be running.
func PlanMigration(config Config, file string, manifest *abi.Manifest) (steps []string, err error) {
	if manifest.Schema == "" {
		return nil, nil
	}
	schema, err := registry.ParseNamed(file, manifest.Name, []byte(manifest.Schema))
	if err != nil {
		return nil, err
	}
	config.Cluster = Cluster{}
	return store.Plan(config.store(), schema)
}
