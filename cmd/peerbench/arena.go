//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"
)

// The arena workload: a whole server on one core and its bots on another, in rooms
// of 50 at 30 Hz, each bot steering every tick, with achievements stored in SQLite.
// Both games are measured with comparedRooms, which leaves Colyseus time to spare.
// Thwonk is measured before and after it, so that a machine whose speed drifts favours
// neither, and then gets more rooms until its ticks run late.
const (
	arenaRoomSize = 50
	arenaTick     = time.Second / 30
	comparedRooms = 8
	// arenaWarmUp lets the first fighters die, and Node compile what is hot.
	arenaWarmUp   = 5 * time.Second
	arenaMeasured = 5 * time.Second
	// A step up is shorter, so that all of them end before the first round does.
	stepWarmUp   = 1500 * time.Millisecond
	stepMeasured = 4 * time.Second

	// mostP99MS is a tick's time to be done in.
	mostP99MS = 33
	// leastPace is the share of ticks and of inputs that must be handled.
	leastPace = 0.95
	// mostDifference is how far the games' shots and kills may differ, as a share.
	mostDifference = 0.15
	// decoders is how many clients of each room decode their state, and have it
	// checked. The others receive theirs and drop it, which a server cannot tell.
	// Otherwise Colyseus's would need a core for each 200.
	decoders = 2
	// mostAgeMS is for the newest shot that a client has. A room fires in nearly every tick.
	mostAgeMS = 500
)

// steps are the numbers of rooms that Thwonk is tried with.
var steps = []int{20, 25}

func init() { workloads["arena"] = arena }

// arenaHello is a server's first line.
type arenaHello struct {
	URL    string
	Tokens []string
}

// serverCounts is a server's answer to any line. The counts are since its start.
type serverCounts struct {
	// Ticks counts each room's.
	Microseconds, Inputs, Ticks float64
	// P99MS is of the ticks since the last answer, each from when it was due until
	// all its packets were sent. Only Thwonk has it.
	P99MS float64
}

// botOrder has the bots fill so many rooms, and then answer with botCounts.
type botOrder struct {
	arenaHello
	Rooms, RoomSize, Decoders int
	// Look asks for the state of so many clients in each room.
	Look int
}

// botCounts has what the clients have heard of since their start.
type botCounts struct {
	Microseconds, Shots, Kills, Unlocks float64
	Looks                               []look
}

// look sums up one client's decoded state.
type look struct {
	// Astray counts the fighters that are off the floor or too healthy, and
	// Secrets those whose private fields can be seen.
	Fighters, Astray, Secrets int
	// Kills is its fighter's in this round, and Credited its achievement's count of them.
	Kills, Credited float64
	AgeMS           float64
}

func (l look) check() error {
	// Thwonk shows progress once it is stored, which a shot that kills two is not yet.
	const unstored = 2
	if l.Fighters != arenaRoomSize || l.Astray > 0 || l.Secrets != 1 || l.Credited < l.Kills-unstored || l.AgeMS > mostAgeMS {
		return fmt.Errorf("a client's state is wrong or old: %+v", l)
	}
	return nil
}

// arenaResult is one measurement. Times are microseconds of CPU for a player's
// thirtieth of a second, ticks and inputs are shares of those due, and shots and
// kills are for a player's second.
type arenaResult struct {
	players                     int
	server, bots                float64
	ticks, inputs, shots, kills float64
	p99MS                       float64
	// unlocks counts them since the start.
	unlocks float64
	looks   []look
}

func (m *match) measure(rooms int, warmUp, length time.Duration) (r arenaResult, err error) {
	var (
		server [2]serverCounts
		bots   [2]botCounts
		order  = botOrder{arenaHello: m.hello, Rooms: rooms, RoomSize: arenaRoomSize, Decoders: decoders}
	)
	if err := m.bots.ask(order, &bots[0]); err != nil {
		return r, err
	}
	time.Sleep(warmUp)
	order.Tokens = nil
	if err := errors.Join(m.bots.ask(order, &bots[0]), m.server.ask(nil, &server[0])); err != nil {
		return r, err
	}
	began := time.Now()
	time.Sleep(length)
	order.Look = decoders
	err = m.server.ask(nil, &server[1])
	seconds := time.Since(began).Seconds() * float64(rooms*arenaRoomSize)
	err = errors.Join(err, m.bots.ask(order, &bots[1]))
	due := seconds / arenaTick.Seconds()
	return arenaResult{
		players: rooms * arenaRoomSize, p99MS: server[1].P99MS, unlocks: bots[1].Unlocks, looks: bots[1].Looks,
		server: (server[1].Microseconds - server[0].Microseconds) / due, bots: (bots[1].Microseconds - bots[0].Microseconds) / due,
		ticks: (server[1].Ticks - server[0].Ticks) * arenaRoomSize / due, inputs: (server[1].Inputs - server[0].Inputs) / due,
		shots: (bots[1].Shots - bots[0].Shots) / seconds, kills: (bots[1].Kills - bots[0].Kills) / seconds,
	}, err
}

// check holds a result against the game's rules, and against the rates of another.
func (r arenaResult) check(other arenaResult) error {
	differ := func(a, b float64) bool { return !(math.Abs(a/b-1) <= mostDifference) }
	rooms := r.players / arenaRoomSize
	switch {
	case r.ticks < leastPace || r.inputs < leastPace:
		return fmt.Errorf("only %.0f%% of the ticks and %.0f%% of the inputs were handled", 100*r.ticks, 100*r.inputs)
	case differ(r.shots, other.shots) || differ(r.kills, other.kills):
		return fmt.Errorf("a player has %.2f shots and %.3f kills a second, against %.2f and %.3f", r.shots, r.kills, other.shots, other.kills)
	case r.unlocks < float64(rooms):
		return fmt.Errorf("%d rooms had %.0f unlocks, though each has a first blood", rooms, r.unlocks)
	case len(r.looks) != rooms*decoders:
		return fmt.Errorf("%d clients showed their state, not %d", len(r.looks), rooms*decoders)
	}
	for _, l := range r.looks {
		if err := l.check(); err != nil {
			return err
		}
	}
	return nil
}

func (r arenaResult) row(title string) []string {
	p99 := ""
	if r.p99MS > 0 {
		p99 = fmt.Sprintf("%.1f", r.p99MS)
	}
	return []string{
		title, fmt.Sprint(r.players), fmt.Sprintf("%.1f", r.server), p99, fmt.Sprintf("%.1f%%", 100*r.ticks), fmt.Sprintf("%.1f%%", 100*r.inputs),
		fmt.Sprintf("%.2f", r.shots), fmt.Sprintf("%.3f", r.kills), fmt.Sprint(r.unlocks), fmt.Sprintf("%.1f", r.bots),
	}
}

func measureAlone(start func() (*match, error)) (arenaResult, error) {
	m, err := start()
	if err != nil {
		return arenaResult{}, err
	}
	defer m.stop()
	return m.measure(comparedRooms, arenaWarmUp, arenaMeasured)
}

func arena() (r report, err error) {
	dir, err := os.MkdirTemp("", "peerbench")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	plugins := filepath.Join(dir, "plugins")
	if err := buildArena(plugins); err != nil {
		return r, err
	}
	startThwonk := func() (*match, error) { return startThwonkMatch(dir, plugins) }
	before, err := measureAlone(startThwonk)
	if err != nil {
		return r, err
	}
	peer, err := measureAlone(func() (*match, error) { return startColyseusMatch(dir) })
	if err != nil {
		return r, fmt.Errorf("with Colyseus, which needs Node.js 22.13 or later: %w", err)
	}
	thwonk, err := startThwonk()
	if err != nil {
		return r, err
	}
	defer thwonk.stop()
	after, err := thwonk.measure(comparedRooms, arenaWarmUp, arenaMeasured)
	if err != nil {
		return r, err
	}
	if err := peer.check(after); err != nil {
		return r, fmt.Errorf("with Colyseus, %w; is the machine busy?", err)
	}
	if err := errors.Join(before.check(peer), after.check(peer)); err != nil {
		return r, fmt.Errorf("with Thwonk, %w; is the machine busy?", err)
	}
	r = report{
		rows: [][]string{
			{"server", "players", "µs a player-tick", "p99 tick, ms", "ticks", "inputs", "shots/s", "kills/s", "unlocks", "µs a bot-tick"},
			before.row("Thwonk"), peer.row("Colyseus"), after.row("Thwonk"),
		},
		notes:  []string{"CPU is user and system. Ticks and inputs are shares of those due. Shots and kills are a player's."},
		ratios: map[string]float64{"colyseus": peer.server / ((before.server + after.server) / 2)},
	}
	return r, thwonk.findMostPlayers(&r, after)
}

// findMostPlayers adds rooms until a step is not held.
func (m *match) findMostPlayers(r *report, first arenaResult) (err error) {
	most, end := 0, "No more were tried."
	for i, result := 0, first; ; i++ {
		problem := result.check(first)
		if result.p99MS >= mostP99MS {
			problem = errors.New("it is longer")
		}
		if problem != nil {
			end = fmt.Sprintf("With %d, %v.", result.players, problem)
			break
		}
		if most = result.players; i == len(steps) {
			break
		}
		if result, err = m.measure(steps[i], stepWarmUp, stepMeasured); err != nil {
			return err
		}
		r.rows = append(r.rows, result.row("Thwonk"))
	}
	r.notes = append(r.notes, fmt.Sprintf("Thwonk holds %d players with a p99 tick under %d ms. %s", most, mostP99MS, end))
	return nil
}
