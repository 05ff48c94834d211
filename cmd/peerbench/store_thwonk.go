package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
)

var addOne = host.Message{Type: abi.IDOf("counter.Add"), Data: []byte{abi.FixArray}}

func accountName(i int) string { return fmt.Sprint("player-", i) }

// totalIn returns -1 for anything but a Total.
func totalIn(out host.Output) int64 {
	if out.Type.Name != "counter.Total" {
		return -1
	}
	fields := abi.Reader{Rest: out.Data}
	fields.Array()
	return int64(fields.Uint())
}

// startCounterServer runs the plugin that newThwonkCounters built in dir.
func startCounterServer(dir, data string) (*host.Host, error) {
	return host.New(host.Config{Plugins: filepath.Join(dir, "plugins"), Data: filepath.Join(dir, data), Log: quietLog()})
}

// thwonkCounters is a player for each account, all in one room.
type thwonkCounters struct {
	dir     string
	server  *host.Host
	players []*host.Player
	totals  []chan int64
}

func newThwonkCounters(dir string) (c *thwonkCounters, err error) {
	if err := os.Mkdir(filepath.Join(dir, "plugins"), 0o755); err != nil {
		return nil, err
	}
	if err := buildGuest("counter", filepath.Join(dir, "plugins", "counter.wasm")); err != nil {
		return nil, err
	}
	c = &thwonkCounters{dir: dir}
	if c.server, err = startCounterServer(dir, "data"); err != nil {
		return nil, err
	}
	for i := range storeAccounts {
		total := make(chan int64, 1)
		player, err := c.server.Join(accountName(i), "main", func(out host.Output) { total <- totalIn(out) })
		if err != nil {
			c.server.Close()
			return nil, err
		}
		c.players, c.totals = append(c.players, player), append(c.totals, total)
	}
	return c, nil
}

func (c *thwonkCounters) add(account int) (int64, error) {
	if err := c.players[account].Send(addOne); err != nil {
		return 0, err
	}
	return <-c.totals[account], nil
}

func (c *thwonkCounters) reopened() ([]int64, error) {
	c.server.Close()
	server, err := startCounterServer(c.dir, "data")
	if err != nil {
		return nil, err
	}
	defer server.Close()
	totals := make([]int64, storeAccounts)
	for i := range totals {
		reply, err := server.EmitTo(context.Background(), accountName(i), addOne)
		if err != nil {
			return nil, err
		}
		totals[i] = totalIn(reply) - 1
	}
	return totals, nil
}

// startCrowded starts a server whose store has that many accounts, each with
// its own number as its total.
func startCrowded(dir string, accounts int) (*host.Host, error) {
	data := fmt.Sprint("crowd", accounts)
	server, err := startCounterServer(dir, data)
	if err != nil {
		return nil, err
	}
	server.Close()
	db, err := openSynced(filepath.Join(dir, data, "store.db"))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if _, err := db.Exec(`WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < ?1)
		INSERT INTO counter_tally (_id, _account, _version, _owner, _set, n) SELECT (1 << 48) + i, 'player-' || i, 1, '', '', i FROM numbers;
		UPDATE thwonk_store SET last_id = (1 << 48) + ?1`, accounts); err != nil {
		return nil, err
	}
	return startCounterServer(dir, data)
}

// timeSignIns signs in accounts that are not in memory, to a small store and a large one by turns.
func timeSignIns(dir string) (string, error) {
	sizes := [2]int{storeAccounts, 1_000_000}
	var servers [2]*host.Host
	var times [2][]float64
	for i, size := range sizes {
		server, err := startCrowded(dir, size)
		if err != nil {
			return "", err
		}
		defer server.Close()
		servers[i] = server
	}
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(storeAccounts) {
		for i, server := range servers {
			number, total := 1+n*sizes[i]/storeAccounts, make(chan int64, 1)
			began := time.Now()
			player, err := server.Join(accountName(number), "main", func(out host.Output) { total <- totalIn(out) })
			if times[i] = append(times[i], float64(time.Since(began))); err != nil {
				return "", err
			}
			if err := player.Send(addOne); err != nil {
				return "", err
			}
			if got := <-total; got != int64(number)+1 {
				return "", fmt.Errorf("account %d signed in with a total of %d", number, got-1)
			}
			player.Leave()
		}
	}
	return fmt.Sprintf("Signing in takes %.0f µs with %d stored accounts and %.0f µs with %d.",
		median(times[0])/1e3, sizes[0], median(times[1])/1e3, sizes[1]), nil
}
