package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/sdk/client"
)

var (
	crashRounds     = flag.Int("crash.rounds", 4, "how many times each crash test kills its server")
	crashSeed       = flag.Uint64("crash.seed", 1, "the seed of the crash tests' moments and messages")
	restartPostgres = flag.Bool("crash.restart", false, "let a test restart PostgreSQL, which nothing else may be using")
)

const (
	gemsEach = 4
	// callersEach is how many requests a trader has in flight.
	callersEach = 4
	longestLoad = 300 * time.Millisecond
)

// trader is an account, and all that its clients have sent and been told.
type trader struct {
	name, room string
	partner    *trader
	client     *client.Client

	mu   sync.Mutex
	told totals
	// sent counts requests by name, answered or not.
	sent map[string]int64
}

// payee is never online.
func (t *trader) payee() string { return t.name + "-payee" }

// market keeps traders busy, and audits them after each crash.
type market struct {
	*site
	random  *rand.Rand
	traders []*trader
}

func openMarket(s *site) *market {
	m := &market{site: s, random: rand.New(rand.NewPCG(*crashSeed, 0))}
	// The first pair trades by hand and the others by mail.
	for i, room := range []string{"main", "main", "main", "east", "east", "west"} {
		t := &trader{name: fmt.Sprint("trader", i), room: room, sent: map[string]int64{}}
		if m.traders = append(m.traders, t); i%2 == 1 {
			t.partner, m.traders[i-1].partner = m.traders[i-1], t
		}
	}
	m.start()
	m.signIn()
	for i, t := range m.traders {
		for n := range gemsEach {
			m.call(t.client, "Stock", fmt.Sprintf(`"serial":%d`, i%2*gemsEach+n))
		}
	}
	return m
}

func (m *market) signIn() {
	for _, t := range m.traders {
		t.client = m.dial(t.name, t.room)
	}
}

func (m *market) pause(longest time.Duration) {
	time.Sleep(time.Duration(m.random.Int64N(int64(longest))))
}

// underLoad trades while disturb runs.
func (m *market) underLoad(disturb func()) {
	ctx, stop := context.WithCancel(m.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for _, t := range m.traders {
		for range callersEach {
			random := rand.New(rand.NewPCG(m.random.Uint64(), 0))
			callers.Go(func() { m.trade(ctx, t, random) })
		}
	}
	disturb()
}

func (m *market) trade(ctx context.Context, t *trader, random *rand.Rand) {
	requests := [][2]string{{"Earn"}, {"Look"}, {"Pay", `"who":"` + t.payee() + `"`}, {"Give", `"who":"` + t.partner.name + `"`}, {"Later", `"ms":20`}}
	for {
		request := requests[random.IntN(len(requests))]
		t.mu.Lock()
		t.sent[request[0]]++
		t.mu.Unlock()
		got, err := callTrade(ctx, t.client, request[0], request[1])
		if refused, ok := errors.AsType[*client.RefusedError](err); ok {
			if refused.Text != unavailableText {
				m.Error(err)
				return
			}
			continue
		} else if err != nil {
			return
		}
		t.mu.Lock()
		told := &t.told
		told.Coins, told.Paid, told.Given = max(told.Coins, got.Coins), max(told.Paid, got.Paid), max(told.Given, got.Given)
		told.Minted, told.Rung = max(told.Minted, got.Minted), max(told.Rung, got.Rung)
		if request[0] == "Later" {
			t.sent["confirmed Later"]++
		}
		t.mu.Unlock()
	}
}

const unavailableText = "the server cannot store anything at the moment; try again"

// recover starts the killed server again and audits it.
func (m *market) recover() {
	for _, t := range m.traders {
		go t.client.Close()
	}
	if m.random.IntN(4) == 0 {
		// This kill falls about where it is delivering what the last one left.
		m.start()
		m.pause(3 * time.Millisecond)
		m.kill()
	}
	m.start()
	m.signIn()
	m.audit()
}

func (m *market) audit() {
	m.await("the stored letters and timers", func() bool { return m.number("SELECT count(*) FROM thwonk_letters") == 0 })
	now := map[*trader]totals{}
	coins, fewestRings, mostRings := map[string]int64{}, map[string]int64{}, map[string]int64{}
	for _, t := range m.traders {
		now[t] = m.call(t.client, "Look", "")
		coins[t.room] += now[t].Coins
		fewestRings[t.room] += t.sent["confirmed Later"]
		mostRings[t.room] += t.sent["Later"]
	}
	for _, t := range m.traders {
		got, other := now[t], now[t.partner]
		within := func(what string, got, least, most int64) {
			if got < least || got > most {
				m.Fatalf("%s has %d %s: it was told of %d and asked for %d", t.name, got, what, least, most)
			}
		}
		within("coins", got.Coins, t.told.Coins, t.sent["Earn"])
		within("payments", got.Paid, t.told.Paid, t.sent["Pay"])
		within("gifts", got.Given, t.told.Given, t.sent["Give"])
		within("rings", got.Rung, max(t.told.Rung, fewestRings[t.room]), mostRings[t.room])
		within("coins minted", got.Minted, t.told.Minted, coins[t.room])
		m.equal("coins minted in "+t.room, got.Minted, coins[t.room])
		ofPayee := " FROM trade_purse WHERE _account = '" + t.payee() + "'"
		m.equal("credits of "+t.payee(), m.number("SELECT coalesce(max(received), 0)"+ofPayee), got.Paid)
		m.equal("credits out of order for "+t.payee(), m.number("SELECT coalesce(max(misordered), 0)"+ofPayee), 0)
		m.equal("gems of "+t.name, int64(len(got.Gems)), gemsEach+other.Given-got.Given)
		gems := slices.Sorted(slices.Values(slices.Concat(got.Gems, other.Gems)))
		if len(slices.Compact(slices.Clone(gems))) != 2*gemsEach {
			m.Fatalf("%s and %s have the gems %v", t.name, t.partner.name, gems)
		}
		t.told = got
	}
	m.equal("stored gems", m.number("SELECT count(*) FROM trade_gem"), int64(gemsEach*len(m.traders)))
}

// rounds runs disturb under load and kills the server, again and again.
func (m *market) rounds(disturb func()) {
	for range *crashRounds {
		m.underLoad(func() {
			disturb()
			m.pause(longestLoad)
			m.kill()
		})
		m.recover()
	}
	var sum totals
	for _, t := range m.traders {
		sum.Coins, sum.Paid, sum.Given = sum.Coins+t.told.Coins, sum.Paid+t.told.Paid, sum.Given+t.told.Given
	}
	m.Logf("seed %d, %d rounds: %d coins, %d payments, %d gifts", *crashSeed, *crashRounds, sum.Coins, sum.Paid, sum.Given)
}

// progress waits until a trader is told of a new coin.
func (m *market) progress() {
	t := m.traders[m.random.IntN(len(m.traders))]
	coins := func() int64 {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.told.Coins
	}
	before := coins()
	m.await("a coin for "+t.name, func() bool { return coins() > before })
}

func TestKillsLoseNothingConfirmed(t *testing.T) {
	onBothDatabases(t, func(s *site) {
		m := openMarket(s)
		m.rounds(m.progress)
	})
}

func TestPostgresRestartsLoseNothingConfirmed(t *testing.T) {
	restart := os.Getenv("THWONK_TEST_POSTGRES_RESTART")
	if restart == "" || !*restartPostgres {
		t.Skip("PostgreSQL cannot be restarted here: run .ci/postgres go test ./cmd/thwonk -run PostgresRestarts -crash.restart")
	}
	m := openMarket(newPostgresSite(t))
	m.rounds(func() {
		m.progress()
		m.pause(longestLoad)
		if output, err := exec.Command(restart).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		// Half of the kills come before the server need have found its database again.
		if m.random.IntN(2) == 0 {
			m.progress()
		}
	})
}
