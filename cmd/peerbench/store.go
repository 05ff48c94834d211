package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	_ "modernc.org/sqlite"
)

const (
	storeAccounts = 1000
	storeRounds   = 7
	storeRound    = time.Second
)

func init() { workloads["store"] = storeWorkload }

// counters is a contestant's durable counter for each account.
type counters interface {
	// add returns the new total once it is durable.
	add(account int) (int64, error)
	// reopened closes the store, and reads the totals from it afresh.
	reopened() ([]int64, error)
}

// addFor has every account add as fast as it is answered, checks each answer
// against the model, and returns the updates a second.
func addFor(c counters, model []int64, duration time.Duration) (float64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), duration)
	defer cancel()
	var accounts sync.WaitGroup
	errs, before, began := make([]error, len(model)), sumOf(model), time.Now()
	for i := range model {
		accounts.Go(func() {
			for ctx.Err() == nil && errs[i] == nil {
				var total int64
				model[i]++
				if total, errs[i] = c.add(i); errs[i] == nil && total != model[i] {
					errs[i] = fmt.Errorf("account %d was told %d, not %d", i, total, model[i])
				}
			}
		})
	}
	accounts.Wait()
	return float64(sumOf(model)-before) / time.Since(began).Seconds(), errors.Join(errs...)
}

func sumOf(totals []int64) (sum int64) {
	for _, total := range totals {
		sum += total
	}
	return sum
}

func storeWorkload() (report, error) {
	dir, err := os.MkdirTemp("", "peerbench")
	if err != nil {
		return report{}, err
	}
	defer os.RemoveAll(dir)
	thwonk, err := newThwonkCounters(dir)
	if err != nil {
		return report{}, err
	}
	defer thwonk.server.Close()
	peer, err := newSQLCounters(filepath.Join(dir, "peer.db"))
	if err != nil {
		return report{}, err
	}
	defer peer.db.Close()

	contestants := [2]counters{thwonk, peer}
	models := [2][]int64{make([]int64, storeAccounts), make([]int64, storeAccounts)}
	var rates [2][]float64
	var ratios []float64
	for round := range storeRounds {
		for i, c := range contestants {
			rate, err := addFor(c, models[i], storeRound)
			if err != nil {
				return report{}, err
			}
			rates[i] = append(rates[i], rate)
		}
		ratios = append(ratios, rates[0][round]/rates[1][round])
	}
	for i, c := range contestants {
		if stored, err := c.reopened(); err != nil {
			return report{}, err
		} else if !slices.Equal(stored, models[i]) {
			return report{}, fmt.Errorf("%T has stored %d updates of %d", c, sumOf(stored), sumOf(models[i]))
		}
	}
	fsync, err := timeFsync(dir)
	if err != nil {
		return report{}, err
	}
	signIn, err := timeSignIns(dir)
	return report{
		rows: [][]string{
			{"", "durable updates a second"},
			{"thwonk", fmt.Sprintf("%.0f", median(rates[0]))},
			{"a transaction each", fmt.Sprintf("%.0f", median(rates[1]))},
		},
		notes:  []string{fmt.Sprintf("Writing and syncing a page takes %v.", fsync), signIn},
		ratios: map[string]float64{"sql": median(ratios)},
	}, err
}

func timeFsync(dir string) (time.Duration, error) {
	file, err := os.Create(filepath.Join(dir, "fsync"))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	page, times := make([]byte, 4096), make([]float64, 200)
	for i := range times {
		began := time.Now()
		if _, err := file.WriteAt(page, 0); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
		times[i] = float64(time.Since(began))
	}
	return time.Duration(median(times)).Round(time.Microsecond), nil
}

// sqlCounters makes each update one prepared statement that commits by itself.
type sqlCounters struct {
	path   string
	db     *sql.DB
	update *sql.Stmt
	// turn is cheaper than to wait in database/sql's pool or on SQLite's lock.
	turn sync.Mutex
	// totals spares it reading each one back.
	totals [storeAccounts]int64
}

func openSynced(path string) (*sql.DB, error) {
	return sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
}

func newSQLCounters(path string) (c *sqlCounters, err error) {
	c = &sqlCounters{path: path}
	if c.db, err = openSynced(path); err != nil {
		return nil, err
	}
	if _, err := c.db.Exec("CREATE TABLE tally (account INTEGER PRIMARY KEY, n INTEGER NOT NULL)"); err != nil {
		return nil, err
	}
	c.update, err = c.db.Prepare("INSERT INTO tally VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1")
	return c, err
}

func (c *sqlCounters) add(account int) (total int64, err error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	_, err = c.update.Exec(account)
	c.totals[account]++
	return c.totals[account], err
}

func (c *sqlCounters) reopened() (totals []int64, err error) {
	if err := c.db.Close(); err != nil {
		return nil, err
	}
	db, err := openSynced(c.path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	totals = make([]int64, storeAccounts)
	for i := 0; i < len(totals) && err == nil; i++ {
		err = db.QueryRow("SELECT n FROM tally WHERE account = ?", i).Scan(&totals[i])
	}
	return totals, err
}
