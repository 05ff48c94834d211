package store

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestATradeOfUnknownOutcomeCountsOnce(t *testing.T) {
	t.Parallel()
	for _, committed := range []bool{true, false} {
		r, p, direct := behindProxy(t)
		r.config.Shared = true
		r.reopen()
		operator := newRig(t, direct).operator()
		count := func() (rows int) {
			r.must(operator.QueryRow("SELECT count(*) FROM thwonk_shared WHERE topic = 'test'").Scan(&rows))
			return rows
		}
		var runs atomic.Int32
		done := make(chan error)
		go func() {
			done <- r.lease.transact(r.ctx(), func(s snapshot) error {
				err := s.exec("INSERT INTO thwonk_shared VALUES ('test', gen_random_uuid(), '')")
				// The COMMIT comes next.
				if runs.Add(1) == 1 {
					if p.Deaf.Store(committed); !committed {
						p.Drop(false)
					}
				}
				return err
			})
		}()
		if committed {
			r.until("the server has committed", func() bool { return count() == 1 })
			p.Drop(false)
			p.Deaf.Store(false)
		}
		if r.must(<-done); count() != 1 || (runs.Load() == 1) != committed {
			t.Errorf("committed %v: %d runs left %d rows", committed, runs.Load(), count())
		}
	}
}

func TestALeaseThatEndsWithLettersKeepsItsSpacesForItsHeir(t *testing.T) {
	t.Parallel()
	config := postgresConfig(t)
	config.Shared = true
	heir := newRig(t, config)
	heir.reopen()
	for letters := range 2 {
		r := newRig(t, config)
		r.reopen()
		node := r.lease.Node
		_, _, err := r.lease.Claim(r.ctx(), []Space{lobby}, []int64{node})
		r.must(err)
		r.Append(&Changes{Letters: []Letter{{ID: 5}}[:letters], LastID: 9})
		r.close()
		estate, err := heir.lease.Inherit(heir.ctx(), node)
		if r.must(err); len(estate.Spaces) != letters || len(estate.Letters) != letters || heir.lease.HighestID() != 9 {
			t.Errorf("with %d letters the estate is %+v, and the highest ID %d", letters, estate, heir.lease.HighestID())
		}
	}
}

func TestASealWaitsForWhatIsBeingGivenAndRefusesTheRest(t *testing.T) {
	t.Parallel()
	config := postgresConfig(t)
	config.Shared = true
	giver, taker := newRig(t, config), newRig(t, config)
	giver.reopen()
	taker.reopen()
	_, err := taker.lease.Renew(taker.ctx(), time.Hour, []byte("{}"))
	taker.must(err)
	from, to, operator := giver.lease.Node, taker.lease.Node, giver.operator()
	_, _, err = giver.lease.Claim(giver.ctx(), []Space{lobby, ada}, []int64{from, from})
	giver.must(err)

	sealed, sealing := make(chan error, 1), sync.Once{}
	giver.must(giver.lease.transact(giver.ctx(), func(s snapshot) error {
		_, err := giver.lease.handOver(s, Handover{Spaces: []Space{lobby}, To: to})
		sealing.Do(func() {
			go func() { sealed <- taker.lease.Seal(taker.ctx()) }()
			giver.until("the seal waits", func() (waits bool) {
				giver.must(operator.QueryRow("SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND application_name LIKE '% ' || $1)", taker.db.tag).Scan(&waits))
				return waits
			})
		})
		return err
	}))
	taker.must(<-sealed)
	went, err := giver.lease.HandOver(giver.ctx(), []Handover{{Spaces: []Space{ada}, To: to}})
	giver.must(err)
	_, _, err = giver.lease.Claim(giver.ctx(), []Space{bob}, []int64{to})
	giver.must(err)
	if owned, _, err := taker.lease.Holdings(taker.ctx()); err != nil || len(owned) != 1 || owned[lobby] != to || went[0] != from {
		t.Errorf("the sealed node has %v, and a later handover went to %d: %v", owned, went[0], err)
	}
}

func TestNoStatementFailsOnAConnectionThatDiedIdle(t *testing.T) {
	t.Parallel()
	r, p, _ := behindProxy(t)
	r.config.Shared = true
	r.reopen()
	l, one, two := r.lease, []byte("1"), []byte("2")
	failure := func(_ any, err error) error { return err }
	for _, step := range []func() error{
		func() error { return failure(l.Share(r.ctx(), "test", "name", one)) },
		func() error { return failure(l.Swap(r.ctx(), "test", "name", one, two)) },
		func() error { return l.Prune(r.ctx(), "test", "name", two, nil) },
		func() error { return l.SetRules(r.ctx(), []Rule{{Topic: "test"}}) },
		func() error { return failure(l.Number(r.ctx())) },
		func() error { return failure(l.Renew(r.ctx(), time.Hour, nil)) },
	} {
		// The driver tests a connection that has been unused for a second, or is on its first reuse.
		r.must(errors.Join(step(), step()))
		p.Drop(true)
		r.must(step())
	}
}
