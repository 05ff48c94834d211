package host

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
)

// maxBans keeps a plugin from growing the list without end.
const maxBans = 100_000

type ban struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// bans is the accounts that may not join, kept in a file of the data folder.
type bans struct {
	path string
	log  *slog.Logger
	// changed asks for the file to be written, off the workers.
	changed chan struct{}

	mu        sync.Mutex
	byAccount map[string]ban
}

func (h *Host) openBans() (*bans, error) {
	b := &bans{path: h.inData(datadir.BansFile), log: h.config.Log, changed: make(chan struct{}, 1), byAccount: map[string]ban{}}
	if b.path == "" {
		return b, nil
	}
	text, err := os.ReadFile(b.path)
	if err == nil {
		err = json.Unmarshal(text, &b.byAccount)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", b.path, err)
	}
	var saving sync.WaitGroup
	saving.Go(b.keepSaved)
	h.onClose(saving.Wait)
	h.onClose(func() { close(b.changed) })
	return b, nil
}

func (b *bans) keepSaved() {
	for range b.changed {
		b.mu.Lock()
		maps.DeleteFunc(b.byAccount, func(_ string, entry ban) bool { return time.Now().After(entry.Until) })
		current := maps.Clone(b.byAccount)
		b.mu.Unlock()
		text, err := json.MarshalIndent(current, "", "  ")
		if err == nil {
			err = datadir.Write(b.path, text)
		}
		if err != nil {
			b.log.Error("the bans could not be saved", "error", err)
		}
	}
}

func (b *bans) Ban(account string, until time.Time, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.byAccount[account]; !known && len(b.byAccount) >= maxBans {
		b.log.Error("the list of bans is full, so the account is only kicked", "account", account)
		return
	}
	b.byAccount[account] = ban{until, cmp.Or(reason, "the account is banned")}
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *bans) Banned(account string, now time.Time) (reason string, banned bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.byAccount[account]
	return entry.Reason, now.Before(entry.Until)
}
