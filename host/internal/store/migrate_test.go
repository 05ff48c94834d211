package store

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	firstHero = `<struct name="Gear"><field name="wear" type="uint8"/></struct>
		<class name="Hero" scope="account" persist="true"><field name="gold" type="int"/><field name="gear" type="Gear"/></class>`
	secondHero = `<struct name="Gear"><field name="wear" type="uint8" retired="true"/><field name="dye" type="string" default="red"/></struct>
		<class name="Champion" was="Hero" scope="account" persist="true">
			<field name="coins" was="gold" type="int" index="true"/><field name="gear" type="Gear"/>
			<field name="level" type="uint8" default="1"/><field name="friends" type="ownsmany" related="Hero" inverse="friends"/>
			<field name="mentor" type="ref"/><field name="pupils" type="ownsmany" related="Hero" inverse="mentor"/>
		</class>`
)

func TestMigratesForwardsAndBack(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(firstHero)
		old := r.row("Hero", bob, 2, `{"gold":3}`)
		r.put(r.row("Hero", ada, 1, `{"gold":5,"gear":{"wear":9}}`))
		steps, err := Plan(r.config, parse(t, secondHero))
		want := []string{
			"keep s.Champion, which was s.Hero, in the table s_hero", "keep s.Champion.coins, which was gold, where it is",
			"give the stored values of s.Champion.gear their new fields as they are read",
			"add the column s_hero.level for s.Champion.level", "add the column s_hero.mentor for s.Champion.mentor",
			"index s_hero by gold", "create the table s_hero_friends for s.Champion.friends",
		}
		if r.must(err); !slices.Equal(steps, want) {
			t.Errorf("the plan is %q", steps)
		}
		r.wantSQL("SELECT count(*) FROM thwonk_fields", "2")

		r.migrate(secondHero)
		r.put(old, r.row("Hero", bob, 3, `{"level":7,"friends":[2],"mentor":2,"gear":{"dye":"blue"}}`))
		r.wantSQL("SELECT sql_name FROM thwonk_fields JOIN thwonk_classes USING (class_id) WHERE class = 's.Champion' AND field = 'coins'", "gold")
		r.reopen()
		r.migrate(firstHero)
		r.reopen()
		r.want(bob, `Champion 2 {"coins":3,"gear":{"dye":"red"},"level":1,"friends":[],"mentor":0,"pupils":[3]}`,
			`Champion 3 {"coins":0,"gear":{"dye":"blue"},"level":7,"friends":[2],"mentor":2,"pupils":[]}`)

		// The live version still uses a field that the widest has retired.
		rows, _, err := r.Load(r.ctx(), ada)
		r.must(err)
		r.put(rows...)
		rows, _, err = r.Load(r.ctx(), ada)
		r.must(err)
		live := old.Layout.Body
		if got := live.ToJSON(nil, registry.Adapt(nil, rows[0].Layout.Body, live, rows[0].Fields)); string(got) != `{"gold":5,"gear":{"wear":9}}` {
			t.Errorf("after going back, the first version sees %s", got)
		}
		for _, version := range []string{firstHero, secondHero} {
			if steps, err := Plan(r.config, parse(t, version)); len(steps) > 0 || err != nil {
				t.Errorf("with nothing to do, the plan is %q, %v", steps, err)
			}
		}
	})
}

func TestRefusesToLoseData(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(firstHero)
		r.put(r.row("Hero", ada, 1, `{"gold":5}`))
		r.reopen()
		narrower := parse(t, strings.Replace(firstHero, `type="int"`, `type="int8"`, 1))
		_, err := Plan(r.config, narrower)
		wantError(t, err, "s.Hero.gold|int64 to int8")
		forgetful, err := registry.New().With(narrower)
		r.must(err)
		wantError(t, r.Migrate(forgetful), "s.Hero.gold")

		// Neither removing the plugin nor removing persist drops anything.
		r.must(r.Migrate(registry.New()))
		r.migrate(strings.Replace(secondHero, ` persist="true"`, "", 1))
		if classes := r.Classes(); !slices.Equal(classes, []abi.TypeID{abi.IDOf("s.Hero")}) {
			t.Errorf("the classes are %v", classes)
		}
		r.want(ada, `Champion 1 {"coins":5,"gear":{"dye":"red"},"level":1,"friends":[],"mentor":0,"pupils":[]}`)
	})
}

func TestFailedMigrationChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(firstHero)
		r.exec("CREATE TABLE s_hero_friends (mine integer)")
		types, err := r.types.With(parse(t, secondHero))
		r.must(err)
		wantError(t, r.Migrate(types), "s_hero_friends|already exists")
		r.put(r.row("Hero", ada, 1, `{"gold":5}`))
		r.want(ada, `Hero 1 {"gold":5,"gear":{"wear":0}}`)
		r.exec("DROP TABLE s_hero_friends")
		r.must(r.Migrate(types))

		release := r.hold()
		defer release()
		r.must(r.Migrate(types)) // With nothing to do, it needs no database.
	})
}

func TestPlanOfAMissingStore(t *testing.T) {
	config := sqliteConfig(t)
	steps, err := Plan(config, parse(t, firstHero))
	if _, statErr := os.Stat(config.Path); err != nil || statErr == nil || !slices.Equal(steps, []string{"create the table s_hero for s.Hero"}) {
		t.Errorf("the plan is %q, %v; looking for the file gives %v", steps, err, statErr)
	}
}

func TestExtremes(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		class := func(fields string) string {
			return `<class name="Wide" persist="true" key="f0">` + fields + `</class>`
		}
		var fields string
		values := make([]string, registry.MaxFields-2)
		for i := range values {
			fields += fmt.Sprintf(`<field name="f%d" type="string" length="100000"/>`, i)
			values[i] = fmt.Sprintf("%q", incompressible(23))
		}
		values[0] = `"` + strings.Repeat("😀", 64) + incompressible(50000) + `"`
		r.migrate(class(fields))
		room := Space{Room: strings.Repeat("\x00", 512)}
		var rows []Row
		for id := range uint64(chunks[0]) {
			rows = append(rows, r.row("Wide", room, id+1, "["+strings.Join(values, ",")+"]"))
		}
		r.put(rows...)
		r.wait()
		r.migrate(class(fields + `<field name="late" type="string" length="50000" default="` + incompressible(50000) + `"/>
			<field name="many" type="list" of="bool" length="1048576"/>`))
		// As JSON, this list is long enough to be checked.
		big := r.row("Wide", room, 99, ``)
		big.Fields = append(abi.Append32(big.Fields[:len(big.Fields)-abi.LengthHeadSize], abi.Array32, 1<<16), slices.Repeat([]byte{abi.False}, 1<<16)...)
		r.put(big)
		got, _, err := r.Load(r.ctx(), room)
		r.must(err)
		for i, row := range append(rows, big) {
			if !slices.Equal(got[i].Fields, registry.Adapt(nil, row.Layout.Body, big.Layout.Body, row.Fields)) {
				t.Fatalf("the object %d came back changed", row.ID)
			}
		}
		_, _, err = r.Query(r.ctx(), Query{Class: big.Layout.ID})
		wantError(t, err, "ask for fewer")
	})
}

func TestReservedNames(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var schemas []*registry.Schema
		for _, name := range []string{"sqlite", "pg", "Thwonk", "thwonk-keys", "7", "a-b", "a_b"} {
			schema, err := registry.ParseNamed("s.xml", name, []byte(`<schema><class name="keys" persist="true"/></schema>`))
			r.must(err)
			schemas = append(schemas, schema)
		}
		types, err := r.types.With(schemas...)
		r.must(err)
		r.must(r.Migrate(types))
		for _, schema := range schemas {
			r.put(Row{Layout: schema.Classes[0], Space: lobby, ID: 1, Fields: schema.Classes[0].Body.Default()})
		}
		if rows, _, err := r.Load(r.ctx(), lobby); len(rows) != len(schemas) {
			t.Errorf("loaded %d rows, %v", len(rows), err)
		}
	})
}

func TestRefusesBadQueries(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.migrate(shop)
		player := r.class("Player").ID
		for want, q := range map[string]Query{
			"is not stored":                     {Class: 1},
			"period is neither the key nor":     {Class: player, Field: 1},
			"no field number 9":                 {Class: player, Field: 9},
			"no field number -1":                {Class: player, Match: map[int][]byte{-1: {0}}},
			"nor the limit above 1000":          {Class: player, Limit: 1001},
			"value for score is not of its":     {Class: player, Low: abi.AppendString(nil, "7")},
			"value for the ID is not of its":    {Class: player, Field: -1, High: []byte{abi.Uint64}},
			"value for period is not of its":    {Class: player, Match: map[int][]byte{1: nil}},
			"ownsmany, which cannot be matched": {Class: player, Match: map[int][]byte{2: {0}}},
		} {
			_, _, err := r.Query(r.ctx(), q)
			wantError(t, err, want)
		}
	})
}

const fixture = "../../../testdata/stores/format1.db"

var writeFixture = flag.Bool("write-fixture", false, "write the fixture of the current format, if there is none")

// TestFormat1 must pass with the same file for ever.
func TestFormat1(t *testing.T) {
	t.Parallel()
	const kinds = `<class name="Kinds" persist="true"><field name="big" type="uint64" index="true"/><field name="zero" type="float64"/>
		<field name="text" type="string"/><field name="data" type="binary"/><field name="on" type="bool"/><field name="free" type="any"/></class>`
	const kindsJSON = `{"big":18446744073709551615,"zero":-0,"text":"a\u0000'","data":"AP8=","on":true,"free":1.0}`
	letters, keys := []Letter{{8, "ada", []byte("hello")}}, []Key{{"ada", "buy-1", []byte("bought")}}
	r := newRig(t, sqliteConfig(t))
	if *writeFixture {
		r.reopen()
		r.migrate(shop + kinds + firstHero)
		r.migrate(shop + kinds + secondHero)
		r.Append(&Changes{Letters: letters, Keys: keys, LastID: 9, Put: []Row{
			r.row("Player", ada, 1, `{"score":12,"badges":[2]}`), r.row("Item", ada, 2, `{"name":"axe","holder":1}`),
			r.row("Hero", ada, 3, `{"coins":5}`), r.row("Kinds", lobby, 1, kindsJSON),
		}})
		r.wait()
		r.exec("UPDATE thwonk_keys SET stored_ns = 9000000000000000000") // It must never be pruned.
		r.must(Backup(r.config.Path, fixture))
		r.close()
	}
	data, err := os.ReadFile(fixture)
	r.must(err)
	r.must(os.WriteFile(r.config.Path, data, 0o600))
	r.reopen()
	r.migrate(shop + kinds + firstHero)
	r.put(r.row("Item", ada, 4, `{"holder":1}`))
	r.want(ada, `Player 1 {"score":12,"period":"","items":[2,4],"badges":[2]}`, `Item 2 {"name":"axe","holder":1}`, `Item 4 {"name":"","holder":1}`,
		`Champion 3 {"coins":5,"gear":{"dye":"red"},"level":1,"friends":[],"mentor":0,"pupils":[]}`)
	r.want(lobby, "Kinds 1 "+strings.Replace(kindsJSON, "1.0", "1", 1))
	lastID, gotLetters, err := r.Recover()
	r.must(err)
	_, gotKeys, err := r.Load(r.ctx(), ada)
	if r.must(err); lastID != 9 || !reflect.DeepEqual(gotLetters, letters) || !reflect.DeepEqual(gotKeys, keys) {
		t.Errorf("the fixture holds %d, %v and %v", lastID, gotLetters, gotKeys)
	}
}
