//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	neturl "net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/natstest"
)

// calmTickRate leaves a small machine time for three nodes.
const calmTickRate = 10

var clusterRounds = flag.Int("cluster.rounds", 1, "how many times each cluster test goes through its failures")

func TestAClusterOutlastsItsFailures(t *testing.T) {
	t.Parallel()
	w := openTown(newFarm(t, calmTickRate, gameFolders...))
	for round := range *clusterRounds {
		w.survives("a kill", w.killOne)
		w.survives("a pause", func() { w.pauseOne(round%2 == 0) })
		w.endsNoMatch("a rolling restart", func() {
			for _, n := range w.nodes {
				n.terminate()
				w.progress()
				n.start()
			}
		})
		w.endsNoMatch("a restart of NATS", func() {
			w.nats.Kill()
			w.dally(time.Second)
			w.nats.Restart()
		})
		if round > 0 {
			w.survives("a kill without NATS", func() {
				w.nats.Kill()
				w.dally(time.Second)
				victim := w.victim()
				victim.kill()
				w.awaitHeir()
				w.dally(3 * time.Second)
				w.nats.Restart()
				victim.start()
			})
			w.survives("a kill during a drain", func() {
				leaving := w.victim()
				victim := w.besides(leaving)
				w.must(leaving.process.Process.Signal(syscall.SIGTERM))
				w.dally(50 * time.Millisecond)
				victim.kill()
				<-leaving.exited
				leaving.start()
				victim.start()
			})
		}
	}
	w.chatsAndRanks()
}

func TestAClusterOutlastsPostgresRestarts(t *testing.T) {
	restart := os.Getenv("THWONK_TEST_POSTGRES_RESTART")
	if restart == "" || !*restartPostgres {
		t.Skip("PostgreSQL cannot be restarted here: run .ci/postgres go test ./cmd/thwonk -run PostgresRestarts -crash.restart")
	}
	w := openTown(newFarm(t, calmTickRate, gameFolders...))
	crash := func() {
		if output, err := exec.Command(restart).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	for range *clusterRounds {
		w.endsNoMatch("a restart of PostgreSQL", crash)
		w.survives("a restart of PostgreSQL and a kill", func() {
			victim := w.victim()
			crash()
			w.dally(100 * time.Millisecond)
			victim.kill()
			victim.start()
		})
	}
}

func (w *town) dally(longest time.Duration) {
	time.Sleep(time.Duration(w.random.Int64N(int64(longest))))
}

func (w *town) victim() *site { return w.ownerOf(townRoom(w.random.IntN(townRooms))) }

func (w *town) survives(failure string, disturb func()) {
	began := time.Now()
	w.Log(failure)
	w.underLoad(disturb)
	w.Logf("  audited after %v, with %d posts so far", time.Since(began).Round(time.Millisecond), w.number("SELECT sum(posts) FROM courier_book"))
}

// endsNoMatch also checks that nothing is lost of what is not stored.
func (w *town) endsNoMatch(failure string, disturb func()) {
	var before []tally
	var moves []int64
	w.survives(failure, func() {
		before = w.look()
		for _, c := range w.couriers {
			moves = append(moves, c.moves.Load())
		}
		disturb()
	})
	for i, after := range w.look() {
		was, c := before[i], w.couriers[i]
		if after.Life != was.Life || after.Comings != was.Comings || after.Gaps != was.Gaps || after.Murmurs <= was.Murmurs || c.moves.Load() != moves[i] {
			w.Fatalf("%s saw %+v and now sees %+v, and has begun afresh %d times", c.Account(), was, after, c.moves.Load()-moves[i])
		}
	}
}

func (w *town) awaitHeir() {
	w.await("an heir", func() bool { return w.number("SELECT count(*) FROM thwonk_leases") < int64(len(w.nodes)) })
}

func (w *town) killOne() {
	victim := w.victim()
	victim.kill()
	w.progress()
	victim.start()
}

// blindfold keeps a node from learning by its pulse that its lease is gone.
const blindfold = `
CREATE FUNCTION blindfold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	ASSERT EXISTS (SELECT FROM thwonk_leases WHERE current_setting('application_name') LIKE '% ' || tag);
	RETURN NULL;
END $$;
CREATE TRIGGER blindfold BEFORE UPDATE ON thwonk_leases EXECUTE FUNCTION blindfold()`

// pauseOne freezes a node until its rooms play on elsewhere. If it wakes blind, with
// no pulse and no NATS, only the fence stands between it and its successors' rows.
func (w *town) pauseOne(blind bool) {
	const fenced = "joining again as a new node"
	if blind {
		w.execute(blindfold)
	}
	victim := w.victim()
	before, rejoins := victim.info, strings.Count(victim.log(), fenced)
	w.must(victim.process.Process.Signal(syscall.SIGSTOP))
	w.awaitHeir()
	if w.progress(); blind {
		w.nats.Kill()
	}
	w.must(victim.process.Process.Signal(syscall.SIGCONT))
	w.await("the node to find out", func() bool {
		w.equal("rows written by a node that did not own them", w.number("SELECT count(*) FROM trespasses"), 0)
		return strings.Count(victim.log(), fenced) > rejoins
	})
	if blind {
		w.execute("DROP FUNCTION blindfold CASCADE")
		w.nats.Restart()
	}
	w.await("the node to join again", func() bool {
		victim.info, _ = host.ReadServerInfo(victim.data)
		return victim.info.Token != "" && victim.info.Token != before.Token
	})
	if victim.info.URL != before.URL || victim.info.Admin != before.Admin {
		w.Fatalf("it was at %s and %s, and is at %s and %s", before.URL, before.Admin, victim.info.URL, victim.info.Admin)
	}
}

// chatsAndRanks has two players meet through nodes that do not have their room.
func (w *town) chatsAndRanks() {
	room := townRoom(0)
	owner := w.ownerOf(room)
	first := w.besides(owner)
	second := w.besides(owner, first)
	ada, bob := first.dial("ada", room), second.dial("bob", room)
	heard := make(chan []byte, 10)
	for _, name := range []string{"chat.Said", "leaderboard.Standings"} {
		bob.OnJSON(name, func(_ string, data []byte) { heard <- append([]byte(nil), data...) })
	}
	hears := func(want string) []byte {
		w.await(want, func() bool { return len(heard) > 0 })
		got := <-heard
		if !strings.Contains(string(got), want) {
			w.Fatalf("bob heard %s, want %s", got, want)
		}
		return got
	}
	w.ask(ada, "chat.Say", `"text":"hello"`)
	hears(`{"speaker":"ada","text":"hello"`)
	emit := first.command("emit")
	emit.Stdin = strings.NewReader(fmt.Sprintf(`{"type":"chat.Say","room":%q,"data":{"text":"closing time"}}`, room))
	w.must(emit.Run())
	hears(`"text":"closing time"`)

	w.must(bob.SendJSON("leaderboard.Top", []byte(`{"board":"paid","limit":100}`)))
	var standings struct {
		Places []struct {
			Account string
			Score   int64
		}
	}
	w.must(json.Unmarshal(hears(`"board":"paid"`), &standings))
	scores := map[string]int64{}
	for _, place := range standings.Places {
		scores[place.Account] = place.Score
	}
	for _, c := range w.couriers {
		w.equal("the standing of "+c.payee.Account(), scores[c.payee.Account()], c.posts.Load())
	}
	if w.number("SELECT count(*) FROM achievements_progress WHERE rule = 'hits' AND tier > 0") == 0 {
		w.Error("nobody has unlocked anything in the arena")
	}
}

func TestANodeNeverPrintsANATSPassword(t *testing.T) {
	t.Parallel()
	nats := strings.TrimPrefix(natstest.Start(t, "--user", "ada", "--pass", "hunter2").URL, "nats://")
	s := onPostgres(t, newEmptySite)
	const encode, refused = "percent-encoded", "Authorization Violation"
	for arguments, want := range map[string]string{
		"--nats nats://bob:hunter2@" + nats:                    refused,
		"--log-format json --nats nats://hunter2@" + nats:      refused,
		"--nats nats://ada:hunter2%zz@" + nats:                 encode,
		"--nats nats://" + nats + "/hunter2@" + nats:           encode,
		"--nats nats://" + nats + "?hunter2@" + nats:           encode,
		"--nats nats://" + nats + ",hunter2@" + nats:           encode,
		"nats://hunter2@" + nats:                               "xxxxx@",
		"--nats nats://ada:hunter2@" + nats + " --advertise 7": "must be HOST:PORT",
	} {
		if output := s.run(false, serveCommand+" "+arguments, want); strings.Contains(output, "hunter2") {
			t.Errorf("%s printed %s", arguments, output)
		}
	}
	url := "nats://ada:hunter2@" + nats
	s.flags = []string{"--nats", url + "," + url, "--advertise", "127.0.0.1:7", "--log-level", "debug"}
	s.start()
	s.equal("nodes at the advertised address", s.number(`SELECT count(*) FROM thwonk_leases WHERE report LIKE '%@127.0.0.1:7"%'`), 1)
	s.terminate()
	address, err := neturl.Parse(s.postgres)
	s.must(err)
	if password, has := address.User.Password(); strings.Contains(s.log(), "hunter2") || has && strings.Contains(s.log(), password+"@") {
		t.Error("a password is in the log")
	}
}
