package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

const wallet = `<class name="Wallet" scope="account" persist="true"><field name="total" type="int"/></class>`

func benchBoth(b *testing.B, bench func(*testing.B, *rig)) {
	for i, config := range []func(testing.TB) Config{sqliteConfig, postgresConfig} {
		b.Run([]string{"sqlite", "postgres"}[i], func(b *testing.B) {
			r := newRig(b, config(b))
			r.reopen()
			r.migrate(wallet)
			bench(b, r)
		})
	}
}

// wallets stores one for each of the accounts from first up to end.
func (r *rig) wallets(first, end int) (rows []Row) {
	for i := first; i < end; i++ {
		rows = append(rows, r.row("Wallet", Space{Account: fmt.Sprint("player", i)}, uint64(i+1), ``))
	}
	for some := range slices.Chunk(rows, 20000) {
		r.put(some...)
		r.wait()
	}
	return rows
}

// BenchmarkUpdates has 1,000 accounts each add to a counter as soon as its last
// change is durable. The peer commits each change by itself, through the same
// driver and settings. The two take turns, so that noise falls on both.
func BenchmarkUpdates(b *testing.B) {
	benchBoth(b, func(b *testing.B, r *rig) {
		const accounts, peerUpdates, rounds = 1000, 200, 5
		rows := r.wallets(0, accounts)
		r.exec("CREATE TABLE peer (id INTEGER PRIMARY KEY, total bigint NOT NULL); INSERT INTO peer SELECT _id, total FROM s_wallet")
		db := r.operator()
		db.SetMaxIdleConns(1)
		update, err := db.Prepare(r.db.bind("UPDATE peer SET total = total + 1 WHERE id = ?"))
		r.must(err)
		ctx, epochs := b.Context(), make([]uint64, accounts)
		var ours, theirs time.Duration
		var c Changes
		for b.Loop() {
			began := time.Now()
			for range rounds {
				for i := range rows {
					r.must(r.waitFor(ctx, epochs[i]))
					total := rows[i].Fields[abi.StructHeadSize:]
					abi.Store64(total, abi.Load64(total)+1)
					rows[i].Version++
					c.Put = rows[i : i+1]
					epochs[i] = r.Append(&c)
				}
			}
			r.must(r.Wait(ctx))
			ours += time.Since(began)
			began = time.Now()
			for range peerUpdates {
				_, err := update.Exec(1 + rand.IntN(accounts))
				r.must(err)
			}
			theirs += time.Since(began)
		}
		r.wantSQL("SELECT sum(total) FROM s_wallet", fmt.Sprint(b.N*rounds*accounts))
		rate, peerRate := float64(b.N*rounds*accounts)/ours.Seconds(), float64(b.N*peerUpdates)/theirs.Seconds()
		b.ReportMetric(rate, "updates/s")
		b.ReportMetric(peerRate, "peer-updates/s")
		b.ReportMetric(rate/peerRate, "ratio")
	})
}

func BenchmarkLoad(b *testing.B) {
	benchBoth(b, func(b *testing.B, r *rig) {
		stored := 0
		for _, accounts := range []int{1e3, 1e6} {
			b.Run(fmt.Sprint(accounts), func(b *testing.B) {
				r.wallets(stored, accounts)
				stored = accounts
				for b.Loop() {
					rows, _, err := r.Load(b.Context(), Space{Account: fmt.Sprint("player", rand.IntN(accounts))})
					if err != nil || len(rows) != 1 {
						b.Fatal(rows, err)
					}
				}
			})
		}
	})
}

// BenchmarkQuery reads the top ten of 200,000 accounts, and the rank of the thousandth.
func BenchmarkQuery(b *testing.B) {
	benchBoth(b, func(b *testing.B, r *rig) {
		const accounts = 200000
		r.migrate(wallet + shop)
		for i := range accounts {
			r.put(r.row("Player", Space{Account: fmt.Sprint("player", i)}, uint64(i+1), fmt.Sprintf(`{"score":%d}`, i)))
			if r.Behind() {
				r.wait()
			}
		}
		r.wait()
		if r.config.URL != "" {
			r.exec("ANALYZE s_player") // PostgreSQL does so by itself within a minute.
		}
		class := r.class("Player").ID
		for want, q := range map[int]Query{
			10:   {Class: class, Descending: true, Limit: 10},
			1000: {Class: class, Count: true, Low: abi.Append64(nil, abi.Int64, accounts-1000)},
		} {
			b.Run(map[bool]string{false: "top", true: "rank"}[q.Count], func(b *testing.B) {
				for b.Loop() {
					if _, count, err := r.Query(b.Context(), q); count != want {
						b.Fatal(count, err)
					}
				}
			})
		}
	})
}

// BenchmarkLoadAmongClasses signs in where many plugins have a persistent class each,
// as an account that has an object of none of them, of one, or of all.
func BenchmarkLoadAmongClasses(b *testing.B) {
	benchBoth(b, func(b *testing.B, r *rig) {
		const classes = 50
		r.migrate(wallet + manyClasses(classes, "account"))
		for _, held := range []int{0, 1, classes} {
			space := Space{Account: fmt.Sprint("player", held)}
			for i := range held {
				r.put(r.row(fmt.Sprint("Of_account", i), space, uint64(held*classes+i), ``))
			}
			r.wait()
			b.Run(fmt.Sprint(held), func(b *testing.B) {
				for b.Loop() {
					if rows, _, err := r.Load(b.Context(), space); err != nil || len(rows) != held {
						b.Fatal(rows, err)
					}
				}
			})
		}
	})
}
