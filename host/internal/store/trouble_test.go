package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/internal/logtest"
	"github.com/thwonk-host/thwonk/internal/proxytest"
)

func incompressible(n int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, n)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}

func behindProxy(t *testing.T) (r *rig, p *proxytest.Proxy, direct Config) {
	direct = postgresConfig(t)
	p, through := proxytest.Before(t, direct.URL)
	return newRig(t, Config{URL: through}), p, direct
}

func (r *rig) hurry() {
	r.limits.patience, r.limits.longestPause, r.limits.heartbeat = 200*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond
	r.limits.behindBytes, r.limits.fullBytes = 64<<10, 256<<10
}

// outlasts writes as a server would through some trouble, which must lose nothing.
func (r *rig) outlasts(begin, end func(), cause string) {
	var log logtest.Buffer
	var wakes atomic.Int64
	r.config.Log, r.config.Wake = slog.New(slog.NewTextHandler(&log, nil)), func() { wakes.Add(1) }
	r.hurry()
	r.reopen()
	r.migrate(shop)
	begin()
	stored, accounts := r.Stored(), 0
	account := func(i int) Space { return Space{Account: fmt.Sprint("a", i)} }
	period := incompressible(1000)
	for ; r.Err() == nil || accounts == 0; accounts++ {
		c := Changes{Keys: []Key{{account(accounts).Account, "key", nil}}, Letters: []Letter{{ID: uint64(accounts + 1), Data: make([]byte, 8<<10)}}}
		c.Put = []Row{r.row("Player", account(accounts), uint64(accounts+1), `{"period":"`+period+`","badges":[1]}`)}
		r.Append(&c)
	}
	r.until("patience runs out", func() bool { return errors.Is(r.Err(), errStalled) && wakes.Load() > 0 })
	r.until("the cause is logged", func() bool {
		return strings.Contains(log.String(), cause)
	})
	// Changes to one object take the room of one, however many there are.
	for score := range 2000 {
		r.put(r.row("Player", ada, 1e6, fmt.Sprintf(`{"score":%d}`, score)))
	}
	r.update(func(q *backlog) {
		if q.bytes > r.limits.fullBytes+16<<10 || len(q.batches) > 2 {
			r.t.Errorf("the backlog has %d bytes in %d batches", q.bytes, len(q.batches))
		}
	})
	if r.Stored() != stored {
		r.t.Errorf("epoch %d counts as stored, with the database gone since %d", r.Stored(), stored)
	}

	end()
	r.wait()
	r.until("the store is well", func() bool { return r.Err() == nil && !r.Behind() })
	r.want(ada, `Player 1000000 {"score":1999,"period":"","items":[],"badges":[]}`)
	r.close()
	for _, table := range []string{"s_player WHERE _account <> 'ada'", "s_player_badges", "thwonk_keys", "thwonk_letters"} {
		r.wantSQL("SELECT count(*) FROM "+table, fmt.Sprint(accounts))
	}
	if text := log.String(); !strings.Contains(text, "writes are refused") || !strings.Contains(text, "works again") || strings.Count(text, "\n") > 30 {
		r.t.Errorf("the log is\n%s", text)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqliteConfig(t))
	var full atomic.Bool
	r.limits.connected = func(ctx context.Context, conn *sql.Conn) (err error) {
		if full.Load() {
			_, err = conn.ExecContext(ctx, "PRAGMA max_page_count = 1")
		}
		return err
	}
	r.outlasts(func() {
		full.Store(true)
		r.writing.Lock()
		defer r.writing.Unlock()
		r.writer.disconnect()
	}, func() { full.Store(false) }, "disk is full")
}

func TestLockedFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqliteConfig(t))
	var lock *sql.Tx
	r.outlasts(func() {
		var err error
		lock, err = r.operator().Begin()
		r.must(err)
	}, func() { r.must(lock.Rollback()) }, "database is locked")
}

func TestCutOff(t *testing.T) {
	t.Parallel()
	r, p, _ := behindProxy(t)
	r.outlasts(func() {
		r.want(ada) // This leaves a reader's connection to be cut.
		p.Refusing.Store(true)
		p.Drop(false)
	}, func() { p.Refusing.Store(false) }, "the database failed")
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	r, p, _ := behindProxy(t)
	r.limits.attempt = 100 * time.Millisecond
	r.outlasts(func() { p.Deaf.Store(true) }, func() { p.Deaf.Store(false) }, "deadline exceeded")
}

func TestCommitOfUnknownOutcome(t *testing.T) {
	t.Parallel()
	r, p, direct := behindProxy(t)
	r.limits.heartbeat = time.Hour
	r.reopen()
	r.migrate(shop)
	earn := func(id uint64) uint64 {
		return r.Append(&Changes{Put: []Row{r.row("Player", ada, id, `{"badges":[1]}`)}, Letters: []Letter{{ID: id}}, Keys: []Key{{Name: fmt.Sprint(id)}}})
	}
	// With its statements prepared, a commit reaches the server without any answer from it.
	operator := newRig(t, direct).operator()
	earn(1)
	r.wait()
	p.Deaf.Store(true)
	epoch := earn(2)
	r.until("the server has committed", func() bool {
		var letters int
		r.must(operator.QueryRow("SELECT count(*) FROM thwonk_letters").Scan(&letters))
		return letters == 2
	})
	if r.Stored() >= epoch {
		t.Error("a commit counts as stored without an answer")
	}
	p.Deaf.Store(false)
	p.Drop(false)
	const fields = ` {"score":0,"period":"","items":[],"badges":[1]}`
	r.want(ada, "Player 1"+fields, "Player 2"+fields)
}

func TestSecondServer(t *testing.T) {
	t.Parallel()
	r, p, direct := behindProxy(t)
	r.hurry()
	r.reopen()
	refused := func() {
		limits := defaultLimits
		limits.lockWait = 10 * time.Millisecond
		_, err := open(direct, limits)
		wantError(t, err, "another server is using it")
	}
	refused()
	p.Drop(true)
	r.Append(&Changes{LastID: 1})
	r.wait()
	refused()

	// One that got in while this one was cut off has the last word, even after it has gone.
	p.Refusing.Store(true)
	p.Drop(true)
	second := newRig(t, direct)
	second.reopen()
	second.close()
	r.Append(&Changes{Letters: []Letter{{ID: 2}}})
	p.Refusing.Store(false)
	r.until("the first server knows", func() (knows bool) {
		r.update(func(q *backlog) { knows = errors.Is(q.failure, errSuperseded) })
		return knows
	})
	ctx, cancel := context.WithCancel(r.ctx())
	cancel()
	wantError(t, r.Close(ctx), "messages and timers (1)|could not be stored|another server has opened")
	r.Store = nil
	second.wantSQL("SELECT count(*) FROM thwonk_letters", "0")
}
