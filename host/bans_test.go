package host

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/admin"
)

func TestAFullListOfBansTakesMoreOnceOneIsLiftedOrEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bans{log: slog.New(slog.DiscardHandler), byAccount: map[string]ban{}}
		nextYear := time.Now().AddDate(1, 0, 0)
		for i := range maxBans - 1 {
			b.Ban(fmt.Sprint(i), nextYear, "")
		}
		b.Ban("brief", time.Now().Add(time.Minute), "")
		wantBan := func(account string, want bool) {
			t.Helper()
			b.Ban(account, nextYear, "latest")
			if reason, _ := b.Banned(account, time.Now()); (reason == "latest") != want {
				t.Errorf("%s has the ban %q", account, reason)
			}
		}
		wantBan("eve", false)
		wantBan("0", true)
		if err := b.Set(admin.Ban{Account: "eve", Until: nextYear}); err == nil || !strings.Contains(err.Error(), "limit of 100000 bans") {
			t.Errorf("got %v", err)
		}
		if err := b.Set(admin.Ban{Account: "1"}); err != nil {
			t.Error(err)
		}
		wantBan("eve", true)
		wantBan("mal", false)
		time.Sleep(2 * time.Minute)
		wantBan("mal", true)
	})
}

func TestClosingSavesThePluginsLastBans(t *testing.T) {
	const count = 1000
	config := Config{Data: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	for run := range 2 {
		h, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(h.bans.List()); got != run*count {
			t.Errorf("start %d has %d bans", run, got)
		}
		for i := range count {
			h.bans.Ban(fmt.Sprint(i), time.Now().AddDate(1, 0, 0), "")
		}
		h.Close()
	}
}
