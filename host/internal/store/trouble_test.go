package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func incompressible(n int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, n)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}

// proxy stands between a store and its server, on loopback.
type proxy struct {
	address string
	// refusing turns new connections away. deaf drops the server's answers.
	refusing, deaf atomic.Bool
	mu             sync.Mutex
	near, far      []net.Conn
}

// newProxy refuses every connection if server is empty.
func newProxy(t *testing.T, server string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{address: listener.Addr().String()}
	p.refusing.Store(server == "")
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				p.drop(true)
				return
			}
			var far net.Conn
			if !p.refusing.Load() {
				far, _ = net.Dial("tcp", server)
			}
			if far == nil {
				near.Close()
				continue
			}
			p.mu.Lock()
			p.near, p.far = append(p.near, near), append(p.far, far)
			p.mu.Unlock()
			// The server is not told when the store hangs up, as when a cable is pulled.
			running.Go(func() { _, _ = io.Copy(far, near) })
			running.Go(func() {
				_, _ = io.Copy(unlessDeaf{p, near}, far)
				near.Close()
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return p
}

type unlessDeaf struct {
	p  *proxy
	to io.Writer
}

func (w unlessDeaf) Write(b []byte) (int, error) {
	if !w.p.deaf.Load() {
		_, _ = w.to.Write(b)
	}
	return len(b), nil
}

// drop closes the store's ends of all connections, and the server's too if both is set.
func (p *proxy) drop(both bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, near := range p.near {
		if near.Close(); both {
			p.far[i].Close()
		}
	}
}

func behindProxy(t *testing.T) (r *rig, p *proxy, direct Config) {
	direct = postgresConfig(t)
	address, err := url.Parse(direct.URL)
	if err != nil {
		t.Fatal(err)
	}
	p = newProxy(t, address.Host)
	address.Host = p.address
	return newRig(t, Config{URL: address.String()}), p, direct
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func (r *rig) hurry() {
	r.limits.patience, r.limits.longestPause, r.limits.heartbeat = 200*time.Millisecond, 20*time.Millisecond, 20*time.Millisecond
	r.limits.behindBytes, r.limits.fullBytes = 64<<10, 256<<10
}

// outlasts writes as a server would through some trouble, which must lose nothing.
func (r *rig) outlasts(begin, end func(), cause string) {
	var log lockedBuffer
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
		log.Lock()
		defer log.Unlock()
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
		p.refusing.Store(true)
		p.drop(false)
	}, func() { p.refusing.Store(false) }, "the database failed")
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	r, p, _ := behindProxy(t)
	r.limits.attempt = 100 * time.Millisecond
	r.outlasts(func() { p.deaf.Store(true) }, func() { p.deaf.Store(false) }, "deadline exceeded")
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
	p.deaf.Store(true)
	epoch := earn(2)
	r.until("the server has committed", func() bool {
		var letters int
		r.must(operator.QueryRow("SELECT count(*) FROM thwonk_letters").Scan(&letters))
		return letters == 2
	})
	if r.Stored() >= epoch {
		t.Error("a commit counts as stored without an answer")
	}
	p.deaf.Store(false)
	p.drop(false)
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
	p.drop(true)
	r.Append(&Changes{LastID: 1})
	r.wait()
	refused()

	// One that got in while this one was cut off has the last word, even after it has gone.
	p.refusing.Store(true)
	p.drop(true)
	second := newRig(t, direct)
	second.reopen()
	second.close()
	r.Append(&Changes{Letters: []Letter{{ID: 2}}})
	p.refusing.Store(false)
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
