package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	types "github.com/thwonk-host/thwonk/plugins/leaderboard/leaderboardtypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const raceSchema = `<schema name="race">
  <struct name="Lap"><field name="seconds" type="float64"/></struct>
  <message name="Pass">
    <field name="by" type="account"/><field name="of" type="account"/><field name="points" type="int32"/><field name="lap" type="Lap"/>
  </message>
</schema>`

const raceBoards = `time_zone = "Asia/Tokyo"
board = [
  {name = "passes", message = "race.Pass", account = "by", unless = "of", periods = ["ever", "day", "week", "day"]},
  {name = "best", message = "race.Pass", account = "by", value = "points", keep = "highest"},
  {name = "laps", message = "race.Pass", account = "by", value = "lap.seconds", keep = "lowest"},
]`

func native(t *testing.T, settings string) host.Config {
	race := plugin.New(plugin.Info{Schema: &abi.Schema{Name: "race", Text: raceSchema}})
	return host.Config{Native: []abi.Program{race, plugin.Declared()}, NativeSettings: map[string]string{"leaderboard": settings}, Data: t.TempDir()}
}

func pass(t *testing.T, server *host.Host, room, by, of string, points int, seconds float64) {
	t.Helper()
	fields := map[string]any{"by": by, "of": of, "points": int64(points), "lap": map[string]any{"seconds": seconds}}
	if _, err := server.Emit(t.Context(), room, host.Message{Type: abi.IDOf("race.Pass"), Data: abi.AppendAny(nil, fields)}); err != nil {
		t.Fatal(err)
	}
}

// standings asks as an account, and returns the answer in brief.
func standings(t *testing.T, server *host.Host, account string, top types.Top) string {
	t.Helper()
	answers := make(chan string, 1)
	player, err := server.Join(account, "main", func(output host.Output) {
		var m types.Standings
		m.LoadMsgpack(output.Data, new(abi.Keeper))
		answers <- fmt.Sprint(m.Problem, m.Start, m.Places, m.Own)
	})
	if err != nil {
		t.Fatal(err)
	}
	defer player.Leave()
	if top.Limit == 0 {
		top.Limit = 10
	}
	if err := player.Send(host.Encode(top)); err != nil {
		t.Fatal(err)
	}
	select {
	case answer := <-answers:
		return answer
	case <-time.After(time.Minute):
		return "no answer"
	}
}

func expect(t *testing.T, server *host.Host, account string, top types.Top, want string) {
	t.Helper()
	if got := standings(t, server, account, top); got != want {
		t.Errorf("%+v gave %s, want %s", top, got, want)
	}
}

func TestBoardsRankAcrossRooms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := hosttest.Start(t, native(t, raceBoards))
		pass(t, server, "one", "ada", "bob", 5, 61.5)
		pass(t, server, "two", "ada", "bob", 3, 60.25)
		pass(t, server, "one", "bob", "ada", 5, 70)
		pass(t, server, "two", "eve", "eve", -2, 59)
		pass(t, server, "two", "", "eve", 9, 1)
		time.Sleep(time.Second)

		expect(t, server, "bob", types.Top{Board: "passes"}, "[{1 ada 2} {2 bob 1}] {2 bob 1}")
		expect(t, server, "eve", types.Top{Board: "passes", Limit: 1}, "[{1 ada 2}] {0 eve 0}")
		expect(t, server, "bob", types.Top{Board: "laps", Limit: 2}, "[{1 eve 59} {2 ada 60.25}] {3 bob 70}")
		if got := standings(t, server, "eve", types.Top{Board: "best"}); !strings.Contains(got, "{1 ada 5}") ||
			!strings.Contains(got, "{1 bob 5}") || !strings.HasSuffix(got, "{3 eve -2}] {3 eve -2}") {
			t.Errorf("a tie gave %s", got)
		}
		expect(t, server, "ada", types.Top{Board: "none"}, "there is no such board[] {0  0}")
		expect(t, server, "ada", types.Top{Board: "laps", Period: types.PeriodDay}, "the board does not keep that period[] {0  0}")
	})
}

func TestPeriodsTurnAtMidnightInTheirZone(t *testing.T) {
	// The virtual clock starts on Saturday 2000-01-01, at 09:00 in Tokyo.
	synctest.Test(t, func(t *testing.T) {
		config := native(t, raceBoards)
		after := func(wait time.Duration, by string) *host.Host {
			time.Sleep(wait)
			server := hosttest.Start(t, config)
			pass(t, server, "one", by, "eve", 1, 1)
			time.Sleep(time.Second)
			return server
		}
		after(14*time.Hour+59*time.Minute, "ada").Close()
		server := after(2*time.Minute, "bob")
		expect(t, server, "ada", types.Top{Board: "passes", Period: types.PeriodDay}, "2000-01-02[{1 bob 1}] {0 ada 0}")
		expect(t, server, "ada", types.Top{Board: "passes", Period: types.PeriodDay, Previous: true}, "2000-01-01[{1 ada 1}] {1 ada 1}")
		server.Close()

		server = after(47*time.Hour, "ada")
		expect(t, server, "bob", types.Top{Board: "passes", Period: types.PeriodWeek}, "2000-01-03[{1 ada 1}] {0 bob 0}")
		expect(t, server, "bob", types.Top{Board: "passes"}, "[{1 ada 2} {2 bob 1}] {2 bob 1}")
		stored, err := server.Export(t.Context(), "ada")
		if text := string(stored); err != nil || strings.Contains(text, "day/2000-01-01") || !strings.Contains(text, "week/1999-12-27") {
			t.Errorf("only the expired entry should have gone: %v, %s", err, stored)
		}
	})
}

func TestFirstDays(t *testing.T) {
	// Here the clocks skipped the midnight that began 2018-11-04.
	zone, err := time.LoadLocation("America/Sao_Paulo")
	if err != nil {
		t.Skip(err)
	}
	for _, c := range []struct {
		now    string
		period types.Period
		shift  int
		want   string
	}{
		{"2018-11-04", types.PeriodDay, 0, "2018-11-04"},
		{"2018-11-04", types.PeriodWeek, 0, "2018-10-29"},
		{"2018-11-05", types.PeriodWeek, -1, "2018-10-29"},
		{"2019-03-31", types.PeriodMonth, -1, "2019-02-01"},
		{"2019-01-31", types.PeriodMonth, -1, "2018-12-01"},
	} {
		now, _ := time.Parse(time.DateOnly, c.now)
		if got := (board{zone: zone}).firstDay(now.Add(15*time.Hour), c.period, c.shift); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	const start = `board = [{name = "a", message = "race.Pass"`
	for settings, want := range map[string]string{
		`time_zone = "Mars/Base"`:                         "Mars/Base",
		`board = [{name = "a"}]`:                          "qualified name",
		start + `, value = "pionts"}]`:                    "pionts",
		start + `, account = "points"}]`:                  "points",
		start + `, value = "by"}]`:                        "number",
		start + `, unless = "points"}]`:                   "account",
		start + `, keep = "lowest"}]`:                     "lowest value",
		start + `, periods = ["year"]}]`:                  "year",
		start + `}, {name = "a", message = "race.Pass"}]`: "another board",
	} {
		server, err := host.New(native(t, settings))
		if err == nil {
			server.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want a mention of %s", settings, err, want)
		}
	}
}

func TestAsWasmForAGameThatIsOnlyASchema(t *testing.T) {
	folder := t.TempDir()
	hosttest.Install(t, folder, ".", "leaderboard", raceBoards)
	if err := os.WriteFile(filepath.Join(folder, "race.xml"), []byte(raceSchema), 0o600); err != nil {
		t.Fatal(err)
	}
	server := hosttest.Start(t, host.Config{Plugins: folder, Data: t.TempDir(), Workers: 1})
	hosttest.Join(t, server, "ada", "one")
	pass(t, server, "one", "ada", "bob", 5, 61.5)
	expect(t, server, "bob", types.Top{Board: "laps"}, "[{1 ada 61.5}] {0 bob 0}")
}
