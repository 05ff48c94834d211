package main

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/plugins/arena/internal/plane"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// bare is an arena with nothing in the way.
const bare = "pillars = 0\npickups = 0\nsafe_seconds = 0\n"

// rig is a room on a virtual clock, with a second plugin that looks on.
type rig struct {
	*testing.T
	server   *host.Host
	ada, bob *hosttest.Player
	looks    chan chan bot.View
}

// newSpy returns a plugin that answers a look into a room at its next tick.
func newSpy(looks map[string]chan chan bot.View) *plugin.Plugin {
	spy := plugin.New(plugin.Info{Name: "spy", Uses: []*abi.Schema{arenatypes.Schema}})
	plugin.OnTick(plugin.Observe, func(tx *plugin.Tx, _ plugin.Tick) error {
		select {
		case look := <-looks[tx.Room()]:
			look <- see(tx)
		default:
		}
		return nil
	}, plugin.In(spy))
	return spy
}

func see(tx *plugin.Tx) (view bot.View) {
	if r, ok := arenatypes.FindRound(tx); ok {
		view.Round = arenatypes.RoundFields{Number: r.Number(), Playing: r.Playing(), Size: r.Size(), FullHealth: r.FullHealth()}
	}
	for f := range arenatypes.EachFighter(tx) {
		view.Fighters = append(view.Fighters, arenatypes.FighterFields{
			Account: f.Account(), Position: f.Position(), Velocity: f.Velocity(), Aim: f.Aim(), Health: f.Health(), Shield: f.Shield(),
			Weapon: f.Weapon(), Ammo: f.Ammo(), Safe: f.Safe(), Score: f.Score(), Kills: f.Kills(), Deaths: f.Deaths(),
		})
	}
	for p := range arenatypes.EachPickup(tx) {
		view.Pickups = append(view.Pickups, arenatypes.PickupFields{Position: p.Position(), Loot: p.Loot()})
	}
	for p := range arenatypes.EachPillar(tx) {
		view.Pillars = append(view.Pillars, arenatypes.PillarFields{Position: p.Position(), Radius: p.Radius()})
	}
	return view
}

// play starts a round for ada and bob. mod may add listeners to the second plugin.
func play(t *testing.T, settings string, mod func(in plugin.Option), test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, looks: make(chan chan bot.View, 1)}
		spy := newSpy(map[string]chan chan bot.View{"main": r.looks})
		if mod != nil {
			mod(plugin.In(spy))
		}
		r.server = hosttest.Start(t, host.Config{Native: []abi.Program{plugin.Declared(), spy}, NativeSettings: map[string]string{"arena": settings}})
		r.ada, r.bob = hosttest.Join(t, r.server, "ada", "main"), hosttest.Join(t, r.server, "bob", "main")
		time.Sleep(110 * time.Millisecond)
		r.ada.Forget()
		r.bob.Forget()
		test(r)
	})
}

func look(looks chan chan bot.View) bot.View {
	answer := make(chan bot.View, 1)
	looks <- answer
	return <-answer
}

func (r *rig) fighter(account string) arenatypes.FighterFields {
	fighters := look(r.looks).Fighters
	return fighters[slices.IndexFunc(fighters, func(f arenatypes.FighterFields) bool { return f.Account == account })]
}

func (r *rig) emit(m abi.Message) error {
	_, err := r.server.Emit(r.Context(), "main", host.Encode(m))
	return err
}

func (r *rig) place(account string, x, y float32) {
	r.Helper()
	if err := r.emit(arenatypes.Spawn{Account: account, Position: plane.Vec{X: x, Y: y}, Health: 100}); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestMovementIsBoundedBySpeedAndEdges(t *testing.T) {
	play(t, bare, nil, func(r *rig) {
		r.place("ada", 100, 100)
		r.ada.Do(arenatypes.Steer{Move: plane.Vec{X: 1, Y: 1}})
		time.Sleep(2 * time.Second)
		r.want("the diagonal speed", int(plane.Length(r.fighter("ada").Velocity)+0.5), 220)
		r.ada.Do(arenatypes.Steer{Move: plane.Vec{X: 1}, Dash: true})
		r.want("the speed of a dash", int(r.fighter("ada").Velocity.X+0.5), 704)
		time.Sleep(time.Second)
		r.want("the speed before the next dash", int(r.fighter("ada").Velocity.X+0.5), 220)
		r.ada.Do(arenatypes.Steer{Move: plane.Vec{X: 1, Y: -1}})
		time.Sleep(10 * time.Second)
		r.want("the corner", r.fighter("ada").Position, plane.Vec{X: 1584, Y: 16})
	})
}

func TestShotsKillAndTheRoundTurns(t *testing.T) {
	play(t, bare+"score_limit = 1", nil, func(r *rig) {
		r.place("ada", 100, 100)
		r.place("bob", 400, 100)
		r.ada.Do(arenatypes.Steer{Fire: true})
		time.Sleep(2 * time.Second)
		const hit, kill, over = `arena.Damage {"attacker":"ada","victim":"bob","amount":20`, `arena.Kill {"killer":"ada","victim":"bob"`, `arena.RoundOver {"round":1,"winner":"ada","score":1}`
		r.ada.Hears(hit, hit, hit, hit, hit, kill, over)
		r.ada.Do(arenatypes.Steer{})
		r.want("damage in the break is refused", r.emit(arenatypes.Damage{Victim: "ada", Amount: 1}) != nil, true)
		time.Sleep(6 * time.Second)
		r.bob.Hears(kill, over, `arena.RoundStart {"round":2}`)
		r.want("ada's score and bob's health", []int32{r.fighter("ada").Score, r.fighter("bob").Health}, "[0 100]")
		time.Sleep(2 * time.Minute)
		r.bob.Hears(`arena.RoundOver {"round":2,"winner":"","score":0}`)
		r.bob.Leave()
		r.want("the fighters left", len(look(r.looks).Fighters), 1)
	})
}

func TestTheDeadRespawnSafeUntilTheyFire(t *testing.T) {
	play(t, "pickups = 0\nsafe_seconds = 5", nil, func(r *rig) {
		deadly := arenatypes.Damage{Attacker: "bob", Victim: "bob", Amount: 100}
		r.want("damage to the safe is refused", r.emit(deadly) != nil, true)
		time.Sleep(5 * time.Second)
		r.want("damage", r.emit(deadly), nil)
		r.want("damage to the dead is refused", r.emit(deadly) != nil, true)
		time.Sleep(1900 * time.Millisecond)
		bob := r.fighter("bob")
		r.want("health, deaths and score", []int32{bob.Health, bob.Deaths, bob.Score}, "[0 1 0]")
		time.Sleep(200 * time.Millisecond)
		r.want("safe", r.fighter("bob").Safe, true)
		r.bob.Do(arenatypes.Steer{Fire: true})
		r.want("safe after a shot", r.fighter("bob").Safe, false)
	})
}

func TestPillarsStopFightersAndShots(t *testing.T) {
	play(t, "pillars = 1\npickups = 0\nsafe_seconds = 0", nil, func(r *rig) {
		pillar := look(r.looks).Pillars[0]
		// Along the line to the middle there is room on at least one side.
		out := plane.Unit(plane.Between(pillar.Position, plane.Vec{X: 800, Y: 500}))
		from := plane.Along(pillar.Position, out, 200)
		r.place("ada", from.X, from.Y)
		r.ada.Do(arenatypes.Steer{Move: plane.Scale(out, -1), Aim: plane.Angle(plane.Scale(out, -1)), Fire: true})
		for range 60 {
			// bob is put back in the pillar's shadow each tick.
			behind := plane.Along(pillar.Position, out, -1)
			r.place("bob", behind.X, behind.Y)
			if d := plane.Distance(r.fighter("ada").Position, pillar.Position); d < pillar.Radius+arenatypes.FighterRadius-0.01 {
				r.Fatalf("ada is %v from the middle of %+v", d, pillar)
			}
		}
		r.ada.Hears()
	})
}

func TestModsChangePickupsAndStopKills(t *testing.T) {
	loot := make(chan arenatypes.Loot, 1)
	play(t, "pillars = 0\npickups = 1\nsafe_seconds = 0\nwidth = 4000\nheight = 4000", func(in plugin.Option) {
		arenatypes.OnKill(plugin.Guard, func(*plugin.Tx, arenatypes.Kill) error { return plugin.Veto("mercy") }, in)
		arenatypes.OnCollect(plugin.Guard, func(tx *plugin.Tx, m arenatypes.Collect) error {
			select {
			case m.Loot = <-loot:
			default:
				return plugin.Veto("not now")
			}
			m.Amount = 1
			tx.Rewrite(m)
			return nil
		}, in)
	}, func(r *rig) {
		take := func(kind arenatypes.Loot) {
			time.Sleep(4 * time.Second)
			at := look(r.looks).Pickups[0].Position
			r.place("ada", at.X, at.Y)
			loot <- kind
			look(r.looks)
			synctest.Wait()
		}
		take(arenatypes.LootShield)
		r.want("damage", r.emit(arenatypes.Damage{Victim: "ada", Amount: 11}), nil)
		r.want("health behind a shield of 1", r.fighter("ada").Health, 90)
		r.want("damage", r.emit(arenatypes.Damage{Victim: "ada", Amount: 1000}), nil)
		r.want("health after a vetoed kill", r.fighter("ada").Health, 1)

		// A rail's shot passes a whole fighter between two ticks.
		take(arenatypes.LootRail)
		ada := r.fighter("ada")
		r.want("the weapon", ada.Weapon, "rail")
		way := plane.Unit(plane.Between(ada.Position, plane.Vec{X: 2000, Y: 2000}))
		target := plane.Along(ada.Position, way, 1000)
		r.place("bob", target.X, target.Y)
		r.ada.Do(arenatypes.Steer{Aim: plane.Angle(way), Fire: true})
		time.Sleep(time.Second)
		r.want("bob's health", r.fighter("bob").Health, 30)
		r.want("the weapon with no ammo", r.fighter("ada").Weapon, "blaster")
	})
}

func TestBotsFightThroughADefaultRound(t *testing.T) {
	play(t, "", nil, func(r *rig) {
		c := newCrowd(r.T, r.server, "main", 6)
		view := look(r.looks)
		var kills int32
		armed := false
		for start := time.Now(); time.Since(start) < time.Minute && view.Round.Playing; view = look(r.looks) {
			c.steer(view)
			kills = 0
			for _, f := range view.Fighters {
				kills += f.Kills
				armed = armed || f.Weapon != arenatypes.WeaponBlaster || f.Shield > 0
			}
		}
		r.Logf("%d kills", kills)
		if kills < 15 || !armed {
			r.Errorf("a minute had %d kills; a pickup was used: %v", kills, armed)
		}
	})
}

// crowd is bots with no network.
type crowd struct {
	t       testing.TB
	bots    []*bot.Bot
	players []*host.Player
}

func newCrowd(t testing.TB, server *host.Host, room string, size uint64) *crowd {
	c := &crowd{t: t}
	for i := range size {
		account := fmt.Sprint(room, "-bot", i)
		player, err := server.Join(account, room, nil)
		if err != nil {
			t.Fatal(err)
		}
		c.bots, c.players = append(c.bots, bot.New(account, i)), append(c.players, player)
	}
	return c
}

func (c *crowd) steer(view bot.View) {
	for i, b := range c.bots {
		if err := c.players[i].Send(host.Encode(b.Steer(view))); err != nil {
			c.t.Fatal(err)
		}
	}
}
