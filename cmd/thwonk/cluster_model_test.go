//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/sdk/client"
)

const (
	// Each of the rooms has two couriers who stay. The roamers go from one to another.
	townRooms, roamers = 5, 2
	courierRest        = 50 * time.Millisecond
)

// watchWriters has the database note each row that is written by a session whose node
// does not own the row's room or account. It owes nothing to the fence.
const watchWriters = `
CREATE TABLE trespasses (written text);
CREATE FUNCTION watch() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE written jsonb = to_jsonb(NEW);
BEGIN
	INSERT INTO trespasses SELECT written WHERE NOT EXISTS (SELECT FROM thwonk_owners JOIN thwonk_leases USING (node)
		WHERE room = coalesce(written->>'_room', '') AND account = coalesce(written->>'_account', '') AND current_setting('application_name') LIKE '% ' || tag);
	RETURN NULL;
END $$;
DO $$ DECLARE class text; BEGIN
	FOR class IN SELECT table_name FROM information_schema.columns WHERE table_schema = current_schema() AND column_name IN ('_room', '_account') LOOP
		EXECUTE format('CREATE TRIGGER watch AFTER INSERT OR UPDATE ON %I FOR EACH ROW EXECUTE FUNCTION watch()', class);
	END LOOP;
END $$`

// courier is an account that fights in the arena and posts, one request at a time.
type courier struct {
	*client.Client
	// next is the room that it writes to, and empty for a roamer.
	next  string
	payee *courier
	posts atomic.Int64
	// moves counts the times that its client has begun a room afresh.
	moves atomic.Int64
	// told has the unlocks that it has heard of.
	told sync.Map
}

// town keeps a farm's rooms busy, and audits them.
type town struct {
	*farm
	random   *rand.Rand
	couriers []*courier
}

func townRoom(i int) string { return fmt.Sprint("room", i%townRooms) }

func openTown(f *farm) *town {
	w := &town{farm: f, random: rand.New(rand.NewPCG(*crashSeed, 0))}
	f.startAll()
	f.execute(watchWriters)
	ctx, stop := context.WithCancel(f.Context())
	var fighting sync.WaitGroup
	f.Cleanup(fighting.Wait)
	for i := range 2*townRooms + roamers {
		c := &courier{Client: f.nodes[i%3].dial(fmt.Sprint("courier", i), townRoom(i))}
		if w.couriers = append(w.couriers, c); i < 2*townRooms {
			c.next = townRoom(i + 1)
		}
		c.OnMove(func(string) { c.moves.Add(1) })
		c.OnJSON("achievements.Unlocked", func(_ string, data []byte) {
			var unlock struct {
				Achievement string
				Tier        int
			}
			if err := json.Unmarshal(data, &unlock); err != nil {
				f.Error(err)
			} else if _, again := c.told.LoadOrStore(unlock, true); again {
				f.Errorf("%s unlocked %v twice", c.Account(), unlock)
			}
		})
		fighting.Go(func() {
			if err := bot.Play(ctx, c.Client, uint64(i)); ctx.Err() == nil {
				f.Errorf("%s has stopped playing: %v", c.Account(), err)
			}
		})
	}
	f.Cleanup(stop)
	for i, c := range w.couriers {
		c.payee = w.couriers[(i+2)%len(w.couriers)]
	}
	return w
}

// underLoad has the couriers work before, during and after disturb, and audits them.
func (w *town) underLoad(disturb func()) {
	var stopping atomic.Bool
	var working sync.WaitGroup
	ctx, abort := context.WithCancel(w.Context())
	defer working.Wait()
	defer abort()
	for _, c := range w.couriers {
		random := rand.New(rand.NewPCG(w.random.Uint64(), 0))
		working.Go(func() {
			for !stopping.Load() {
				if err := c.work(ctx, random); err != nil {
					if ctx.Err() == nil {
						w.Error(err)
					}
					return
				}
				time.Sleep(time.Duration(random.Int64N(int64(2 * courierRest))))
			}
		})
	}
	w.progress()
	disturb()
	w.progress()
	stopping.Store(true)
	working.Wait()
	w.audit()
}

func (c *courier) work(ctx context.Context, random *rand.Rand) error {
	to, want := townRoom(random.IntN(townRooms)), c.posts.Load()+1
	got, err := ask(ctx, c.Client, "courier.Post", fmt.Sprintf(`"room":%q,"payee":%q`, to, c.payee.Account()), client.Once(fmt.Sprint(want)))
	switch {
	case err != nil:
		return err
	case got.Posts != want:
		return fmt.Errorf("%s has %d posts after its post number %d", c.Account(), got.Posts, want)
	case c.posts.Add(1) > 0 && c.next != "":
		_, err = ask(ctx, c.Client, "courier.Mutter", fmt.Sprintf(`"room":%q`, c.next))
	case random.IntN(4) == 0:
		_, err = ask(ctx, c.Client, "courier.Go", fmt.Sprintf(`"room":%q`, to))
	}
	return err
}

// progress waits until every courier has had some posts confirmed.
func (w *town) progress() {
	var before []int64
	for _, c := range w.couriers {
		before = append(before, c.posts.Load())
	}
	for i, c := range w.couriers {
		w.await("posts by "+c.Account(), func() bool { return w.Failed() || c.posts.Load() > before[i]+2 })
	}
	if w.Failed() {
		w.FailNow()
	}
}

// look returns what each courier who stays sees of its match.
func (w *town) look() (seen []tally) {
	for _, c := range w.couriers[:2*townRooms] {
		seen = append(seen, w.ask(c.Client, "courier.Look", ""))
	}
	return seen
}

func (w *town) audit() {
	// The arena never stops, so there may always be newer letters.
	for range 2 {
		newest := w.number("SELECT coalesce(max(id), 0) FROM thwonk_letters")
		w.await("the stored letters", func() bool {
			return w.number(fmt.Sprint("SELECT count(*) FROM thwonk_letters WHERE id <= ", newest)) == 0
		})
	}
	w.equal("rows written by a node that did not own them", w.number("SELECT count(*) FROM trespasses"), 0)
	var posts int64
	for _, c := range w.couriers {
		n := c.posts.Load()
		posts += n
		of := func(what, from, where string, who *courier) int64 {
			return w.number(fmt.Sprintf("SELECT coalesce(sum(%s), 0)::bigint FROM %s WHERE %s AND _account = '%s'", what, from, where, who.Account()))
		}
		w.equal("posts of "+c.Account(), of("posts", "courier_book", "true", c), n)
		w.equal("notes for its payee", of("taken", "courier_mailbox", "true", c.payee), n)
		w.equal("its payee's score", of("score", "leaderboard_entry", "sheet LIKE 'paid/%'", c.payee), n)
		for rule, who := range map[string]*courier{"sender": c, "payee": c.payee} {
			w.equal("tiers as "+rule, of("tier", "achievements_progress", "rule = '"+rule+"'", who), min(n/tierStep, tierCount))
		}
	}
	w.equal("posts in the rooms' ledgers", w.number("SELECT sum(posts) FROM courier_ledger"), posts)
	w.equal("notes for rooms", w.number("SELECT sum(taken) FROM courier_inbox"), posts)
	w.equal("notes out of order", w.number("SELECT (SELECT sum(disorder) FROM courier_inbox) + (SELECT sum(disorder) FROM courier_mailbox)"), 0)
	// The board counts each Unlocked that was emitted, whether or not a client heard it.
	w.equal("unlocks beyond the tiers reached", w.number(`SELECT (SELECT coalesce(sum(score), 0) FROM leaderboard_entry WHERE sheet LIKE 'unlocks/%')::bigint
		- (SELECT coalesce(sum(tier), 0) FROM achievements_progress)`), 0)
	for _, seen := range w.look() {
		w.equal("messages that were not stored, and came twice or out of order", seen.Disorder, 0)
	}
}
