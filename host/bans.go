package host

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/admin"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/internal/userfile"
)

// maxBans keeps a plugin from growing the list without end.
const maxBans = 100_000

// maxListBytes has room for maxBans of the longest, with every character escaped.
const maxListBytes = 256 << 20

const (
	// restFactor is how many times as long as a save took the next one waits, so
	// that a plugin which keeps adding to a long list does not take a whole core.
	restFactor  = 9
	longestRest = 3 * time.Second
	// sweepEvery is how often a full list may be searched for bans that have ended.
	sweepEvery = time.Second
)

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
	// saving keeps an older list from being written over a newer one.
	saving sync.Mutex
	// These are nil on a server that stands alone.
	rules    *rules
	kickHere func(account, reason string)

	mu        sync.Mutex
	byAccount map[string]ban
	sweptAt   time.Time
}

// readJSON leaves value as it is if there is no such file.
func readJSON(path string, value any) error {
	text, err := userfile.ReadText(path, maxListBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	err = json.Unmarshal(text, value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
		return fmt.Errorf("%s:%d: this is not valid JSON: %w", path, line, cmp.Or(userfile.Stray(text, int(syntax.Offset)-1), err))
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (h *Host) openBans() (*bans, error) {
	b := &bans{path: h.inData(datadir.BansFile), log: h.config.Log, changed: make(chan struct{}, 1), byAccount: map[string]ban{}}
	var saved map[string]ban
	if err := readJSON(b.path, &saved); err != nil {
		return nil, err
	}
	maps.Copy(b.byAccount, saved)
	var saving sync.WaitGroup
	closing := make(chan struct{})
	saving.Go(func() { b.keepSaved(closing) })
	h.onClose(saving.Wait)
	h.onClose(func() { close(b.changed); close(closing) })
	return b, nil
}

func (b *bans) keepSaved(closing <-chan struct{}) {
	for range b.changed {
		began := time.Now()
		if err := b.save(); err != nil {
			b.log.Error("the bans could not be saved", "error", err)
		}
		select {
		case <-time.After(min(restFactor*time.Since(began), longestRest)):
		case <-closing:
		}
	}
}

// sweep drops the bans that have ended. It needs mu held.
func (b *bans) sweep() {
	b.sweptAt = time.Now()
	maps.DeleteFunc(b.byAccount, func(_ string, entry ban) bool { return b.sweptAt.After(entry.Until) })
}

// current drops the bans that have ended, and returns a copy of the rest.
func (b *bans) current() map[string]ban {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweep()
	return maps.Clone(b.byAccount)
}

func (b *bans) save() error {
	b.saving.Lock()
	defer b.saving.Unlock()
	current := b.current()
	if b.path == "" {
		return nil
	}
	text, err := json.MarshalIndent(current, "", "  ")
	if err != nil {
		return err
	}
	return datadir.Write(b.path, text)
}

func (b *bans) add(account string, entry ban) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.byAccount) >= maxBans && time.Since(b.sweptAt) >= sweepEvery {
		b.sweep()
	}
	if _, known := b.byAccount[account]; !known && len(b.byAccount) >= maxBans {
		return fmt.Errorf("the list has its limit of %d bans, so the account is only kicked", maxBans)
	}
	b.byAccount[account] = entry
	b.rules.note(store.Rule{Topic: ruleBan, Name: account, Reason: entry.Reason, Until: entry.Until})
	return nil
}

// take applies what the cluster says of an account.
func (b *bans) take(account string, entry ban, holds bool) {
	b.mu.Lock()
	if b.byAccount[account] = entry; !holds {
		delete(b.byAccount, account)
	}
	b.mu.Unlock()
	b.saveSoon()
}

func (b *bans) Ban(account string, until time.Time, reason string) {
	if err := b.add(account, ban{until, cmp.Or(reason, admin.UsualBanReason)}); err != nil {
		b.log.Error("a ban was not kept", "account", account, "error", err)
		return
	}
	b.saveSoon()
}

func (b *bans) saveSoon() {
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *bans) Set(entry admin.Ban) error {
	if err := b.add(entry.Account, ban{entry.Until, entry.Reason}); err != nil {
		return err
	}
	if b.rules != nil {
		// A store that is silent may take a minute to fail.
		if !entry.Until.IsZero() {
			b.kickHere(entry.Account, entry.Reason)
		}
		return b.rules.spread()
	}
	if err := b.save(); err != nil {
		return fmt.Errorf("it is done, but will not outlast a restart: %w", err)
	}
	return nil
}

func (b *bans) List() (list []admin.Ban) {
	for account, entry := range b.current() {
		list = append(list, admin.Ban{Account: account, Until: entry.Until, Reason: entry.Reason})
	}
	slices.SortFunc(list, func(a, b admin.Ban) int { return cmp.Compare(a.Account, b.Account) })
	return list
}

func (b *bans) Banned(account string, now time.Time) (reason string, banned bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.byAccount[account]
	return entry.Reason, now.Before(entry.Until)
}
