package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// onKill starts a rule for the killer.
func onKill(id string) string {
	return "\n[achievement." + id + "]\non = 'game.Kill'\naccount = 'by'\n"
}

func TestRules(t *testing.T) {
	for name, c := range map[string]struct{ settings, script string }{
		"count": {onKill("a") + "goal = 3\nreward = { coins = 5, hat = 'red' }", `
			'by':'ada'
			'by':'ada','of':'saint'
			'by':'bob'
			'by':''
			'by':'ada'
			restart
			'by':'ada' -> ada a/1, ada gets map[coins:5 hat:red]
			restart
			'by':'ada'`},
		"conditions": {onKill("a") + `where = "weapon in ('rail', 'bow') and damage>=50 and by != of or head == true and spot.x == 0.1"` +
			onKill("b") + `where = "weapon in ('fist', 'fist') and damage < -1"` + "\ngoal = 2", `
			'by':'ada','weapon':'rail','damage':49
			'by':'ada','weapon':'fist','damage':50
			'by':'ada','weapon':'bow','damage':50,'of':'ada'
			'by':'ada','weapon':'bow','damage':50 -> ada a/1
			'by':'bob','head':true,'damage':-1
			'by':'bob','head':true,'damage':-2,'spot':{'x':0.1} -> bob a/1
			'by':'bob','damage':-2 -> bob b/1`},
		"sum with tiers": {onKill("a") + "kind = 'sum'\nfield = 'damage'\ntiers = [{goal = 10}, {goal = 20}, {goal = 30}]", `
			'by':'ada','damage':9
			'by':'ada','damage':12 -> ada a/1, ada a/2
			'by':'ada','damage':-5
			'by':'ada','damage':13
			'by':'ada','damage':1 -> ada a/3`},
		"best": {onKill("high") + "kind = 'best'\nfield = 'damage'\ngoal = 10" + onKill("low") + "kind = 'best'\nlowest = true\nfield = 'damage'\ngoal = 2", `
			'by':'ada','damage':9
			'by':'ada','damage':9
			'by':'ada','damage':2 -> ada low/1
			'by':'ada','damage':10 -> ada high/1`},
		"distinct": {onKill("a") + "kind = 'distinct'\nfield = 'weapon'\ngoal = 3", `
			'by':'ada','weapon':'bow'
			'by':'ada','weapon':'rail'
			restart
			'by':'ada','weapon':'bow'
			'by':'ada','weapon':'fist' -> ada a/1`},
		"streak": {onKill("a") + "kind = 'streak'\ngoal = 2\nreset_by = { on = 'game.Kill', account = 'of', where = 'damage > 0' }", `
			'by':'ada'
			'of':'ada','damage':1
			'by':'ada'
			'of':'ada'
			'by':'ada' -> ada a/1
			'of':'ada','damage':1
			'by':'ada'
			'by':'ada'`},
		"window": {onKill("a") + "kind = 'window'\nwithin = '10s'\ngoal = 3", `
			'by':'ada'
			wait 6s
			'by':'ada'
			wait 6s
			'by':'ada'
			wait 2s
			'by':'ada' -> ada a/1`},
		"window by a field, out of order": {onKill("a") + "kind = 'window'\nwithin = '10s'\ngoal = 3\ntime = 'at'", `
			'by':'ada','at':100
			'by':'ada','at':110
			'by':'ada','at':111
			'by':'ada','at':946684800000
			'by':'ada','at':99.5
			'by':'ada','at':100.5 -> ada a/1`},
		"within one match": {onKill("a") + "goal = 2\nmatch = 'match'", `
			'by':'ada','match':'x'
			'by':'ada','match':'y'
			'by':'ada','match':'y' -> ada a/1`},
		"first by a field": {onKill("a") + "kind = 'first'\nmatch = 'match'\ntiers = [{goal = 1}, {goal = 2}]", `
			'by':'','match':'x'
			'by':'ada','match':'x' -> ada a/1
			room other
			'by':'bob','match':'x'
			restart
			'by':'ada','match':'x'
			'by':'ada','match':'y' -> ada a/2
			'by':'bob','match':'y'`},
		"first since a message": {onKill("a") + "kind = 'first'\nreset_by.on = 'game.Start'", `
			'by':'ada' -> ada a/1
			restart
			'by':'bob'
			start
			'by':'bob' -> bob a/1
			room other
			'by':'cy' -> cy a/1`},
		"first in a room's life": {onKill("a") + "kind = 'first'", `
			room duel
			'by':'ada' -> ada a/1
			'by':'bob'
			wait 2m
			'by':'bob' -> bob a/1`},
		"all and needs": {onKill("a") + onKill("b") + "needs = ['a']\n[achievement.both]\nkind = 'all'\nof = ['a', 'b']\n[achievement.top]\nkind = 'all'\nof = ['both']", `
			'by':'ada' -> ada a/1
			'by':'ada' -> ada b/1, ada both/1, ada top/1`},
		"nested account": {"[achievement.a]\non = 'game.Kill'\naccount = 'spot.keeper'", `
			'by':'ada'
			'spot':{'keeper':'bob'} -> bob a/1`},
		"daily": {"time_zone = 'America/New_York'" + onKill("a") + "resets = 'daily'\ngoal = 2", `
			'by':'ada'
			'by':'ada' -> ada a/1 1999-12-31
			'by':'bob'
			wait 4h59m
			'by':'ada'
			'by':'ada'
			wait 1m
			'by':'bob'
			'by':'ada'
			'by':'ada' -> ada a/1 2000-01-01`},
		"weekly by a field": {"time_zone = 'Europe/Berlin'\nweek_starts = 'sunday'" + onKill("a") + "resets = 'weekly'\ntime = 'when'", `
			'by':'ada','when':'1999-10-30T21:59:59Z' -> ada a/1 1999-10-24
			'by':'ada','when':'1999-10-30T22:00:00Z' -> ada a/1 1999-10-31
			'by':'ada','when':'1999-10-29T12:00:00Z'
			'by':'ada','when':'soon'
			'by':'ada','when':'1999-11-06T22:59:59Z'
			'by':'ada','when':'1999-11-06T23:00:00Z' -> ada a/1 1999-11-07`},
		"all in one day": {onKill("a") + "resets = 'daily'\nwhere = 'head == true'" + onKill("b") + "resets = 'daily'\nwhere = 'head == false'" +
			"\n[achievement.both]\nkind = 'all'\nof = ['a', 'b']\nresets = 'daily'", `
			'by':'ada','head':true -> ada a/1 2000-01-01
			wait 24h
			'by':'ada' -> ada b/1 2000-01-02
			'by':'ada','head':true -> ada a/1 2000-01-02, ada both/1 2000-01-02`},
		"watch": {onKill("a") + "points = 7\n[achievement.rich]\nwatch = 'achievements.Score'\ngroup = 'shown'\nkind = 'best'\nfield = 'points'\ngoal = 7", `
			'by':'ada' -> ada a/1, ada rich/1`},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(r *rig) {
				r.Must(r.Open(c.settings))
				r.play(c.script)
			})
		})
	}
}

func TestEdits(t *testing.T) {
	virtually(t, func(r *rig) {
		for _, step := range [][2]string{
			{onKill("a") + "goal = 5", "'by':'ada'\n'by':'ada'"},
			{onKill("other"), "'by':'ada' -> ada other/1"},
			{onKill("a") + "goal = 2\nwhere = 'head == true'" + onKill("b") + "goal = 99", "'by':'ada' -> ada a/1"},
			{onKill("a") + "goal = 3", "'by':'ada'\n'by':'ada'"},
			{onKill("a") + "kind = 'sum'\nfield = 'damage'\ntiers = [{goal = 1}, {goal = 3}]", "'by':'ada','damage':2\n'by':'ada','damage':1 -> ada a/2"},
			{onKill("a") + onKill("other") + "[achievement.both]\nkind = 'all'\nof = ['a', 'other']", "'by':'ada' -> ada both/1"},
			{onKill("a") + "resets = 'daily'", "'by':'ada' -> ada a/1 2000-01-01"},
			{onKill("a") + "resets = 'weekly'", "'by':'ada'"},
			{"time_zone = 'America/Lima'" + onKill("a") + "resets = 'daily'", "'by':'ada'"},
		} {
			r.Must(r.Open(step[0]))
			r.play(step[1])
		}
	})
}

func TestOwnerIsToldAndCanList(t *testing.T) {
	virtually(t, func(r *rig) {
		settings := onKill("a") + "title = 'Killer'\ntiers = [{goal = 1, points = 5}, {goal = 9, points = 20, title = 'Slayer'}]" + onKill("b") + "hidden = true\ngoal = 2\npoints = 1"
		for i := range pageSize {
			settings += fmt.Sprintf("\n[achievement.z%03d]\non = 'game.Start'", i)
		}
		r.Must(r.Open(settings))
		told := make(chan string, 9)
		for _, account := range []string{"ada", "bob"} {
			_, err := r.Join(account, "main", func(o host.Output) { told <- account + " " + string(o.JSON()) })
			r.Must(err)
		}
		r.play("'by':'ada' -> ada a/1")
		want := `ada {"account":"ada","achievement":"a","title":"Killer","tier":1,"tiers":2,"points":5,"total":5,"period":""}`
		if got := <-told; got != want || len(told) > 0 {
			t.Errorf("got %s and %d more", got, len(told))
		}
		page := r.list("ada", "")
		if want := (Entry{Achievement: "a", Title: "Slayer", Value: 1, Goal: 9, Tier: 1, Tiers: 2, Points: 20}); page.Entries[0] != want || page.Entries[1].Achievement != "z000" {
			t.Errorf("got %+v", page.Entries[:2])
		}
		if rest := r.list("ada", page.Next); len(rest.Entries) != 1 || rest.Next != "" {
			t.Errorf("the last page is %+v", rest)
		}
		r.play("'by':'ada' -> ada b/1")
		if page = r.list("ada", ""); page.Entries[1].Achievement != "b" || page.Total != 6 {
			t.Errorf("got %+v and %d points", page.Entries[1], page.Total)
		}
	})
}

func TestExampleFitsItsGame(t *testing.T) {
	r := newRig(t)
	schema, err := os.ReadFile("../../examples/scoreboard/schema.xml")
	r.Must(err)
	r.Must(os.WriteFile(filepath.Join(r.Config.Plugins, "scoreboard.xml"), schema, 0o644))
	example, err := os.ReadFile("example.toml")
	r.Must(err)
	r.Must(r.Open(string(example)))
	if page := r.list("ada", ""); len(page.Entries) != 4 {
		t.Errorf("got %+v", page)
	}
}

// A watcher can hear of a change after its object has been destroyed.
func TestAnObjectThatHasGoneIsDescribedAsNil(t *testing.T) {
	r, asker := newRig(t), plugin.New(plugin.Info{Name: "asker"})
	plugin.On("game.Start", plugin.Guard, func(tx *plugin.Tx, _ plugin.Dynamic) error {
		return plugin.Veto(fmt.Sprint("nil is ", tx.Describe(12345) == nil))
	}, plugin.In(asker))
	r.Config.Native = append(r.Config.Native, asker)
	r.Must(r.Open(""))
	if _, err := r.Emit(t.Context(), "main", message("game.Start", "")); err == nil || !strings.Contains(err.Error(), "nil is true") {
		t.Error("got", err)
	}
}

func TestRefusals(t *testing.T) {
	a := onKill("a")
	for settings, want := range map[string]string{
		a + "where = 'wepon == 1'":                              `achievement "a": game.Kill has no field "wepon"`,
		a + "where = 'weapon == rail'":                          `achievement "a": game.Kill has no field "rail"`,
		a + `where = "weapon == 'rial'"`:                        `never "rial"; it is one of [fist, rail, bow]`,
		a + "where = 'weapon == 3'":                             `"weapon" of game.Kill is of the kind text, and must be number`,
		a + "where = 'spot == of'":                              "of the kind compound",
		a + "where = 'damage = 3'":                              `achievement "a": where: expected one of`,
		a + `where = "when == 'x"`:                              `found "'"`,
		a + "where = 'damage in (1 2)'":                         `expected "," or ")"`,
		a + "where = 'damage > 1 and'":                          "found the end",
		a + "kind = 'sum'\nfield = 'when'\ngoal = 1":            `achievement "a": the field "when"`,
		a + "kind = 'sum'\ngoal = 1":                            `kind = "sum" needs field`,
		a + "field = 'damage'":                                  `kind = "count" takes no field`,
		a + "kind = 'streak'\ngoal = 2":                         "needs reset_by",
		a + "reset_by.on = 'game.Start'":                        "reset_by needs account",
		a + "kind = 'window'\nwithin = '10'\ngoal = 2":          `within is "10"`,
		a + "kind = 'window'\nwithin = '1s'\ngoal = 1001":       "at most 1000",
		a + "tiers = [{goal = 2}, {goal = 2}]":                  "tier 2 must be harder",
		a + "needs = ['b']":                                     `there is no achievement "b"`,
		a + "needs = ['b']" + onKill("b") + "needs = ['a']":     "a needs b needs a",
		a + "gaol = 3":                                          `did you mean "goal"`,
		"time_zone = 'Mars/Olympus'":                            "is no time zone",
		"[achievement.a]\non = 'game.Kill'\naccount = 'killer'": `achievement "a": game.Kill has no field "killer"`,
		"[achievement.a]\non = 'game.Kill'\naccount = 'when'":   "must be account",
		"[achievement.a]\non = 'game.Flag'":                     "game.Flag is a class",
		"[achievement.a]\nwatch = 'game.Kill'":                  "game.Kill is a message",
	} {
		if err := newRig(t).Open(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", settings, err, want)
		}
	}
}
