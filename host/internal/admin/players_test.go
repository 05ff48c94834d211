package admin_test

import (
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestPlayersAreListedKickedAndBanned(t *testing.T) {
	s := serve(t, host.Config{})
	ann, eve := s.join("Ann", ""), s.join("<b>eve", "side")
	s.want("GET /api/rooms", "", 200, `{"rooms":[{"name":"main","players":1,"size":0},{"name":"side","players":1,"size":0}],"total":2}`)
	s.want("GET /api/rooms?offset=1&limit=1&q=", "", 200, `{"rooms":[{"name":"side","players":1,"size":0}],"total":2}`)
	s.want("GET /api/rooms?offset=9", "", 200, `{"rooms":[],"total":2}`)
	s.want("GET /api/players?room=side", "", 200, `"account":"\u003cb\u003eeve","room":"side","transport":"udp","address":"127.0.0.1:`, `"total":1`)
	listed := get[struct {
		Players []struct {
			RTT     float64 `json:"rtt_ms"`
			BytesIn int     `json:"bytes_in"`
		}
	}](s, "/api/players?q=aN").Players
	if len(listed) != 1 || listed[0].RTT <= 0 || listed[0].BytesIn == 0 {
		t.Errorf("got %+v", listed)
	}
	if metrics := s.want("GET /metrics", "", 200, "\nthwonk_players 2\n", "\nthwonk_rooms 2\n"); strings.Contains(metrics, `"side"`) || strings.Contains(metrics, "Ann") {
		t.Errorf("the metrics name a room or an account:\n%s", metrics)
	}

	s.want("POST /api/kick", `{"account":"nobody"}`, 404, "not connected")
	s.want("POST /api/kick", `{"account":"Ann","reason":"take five"}`, 200)
	s.want("POST /api/ban", `{"account":"<b>eve","reason":"spam","seconds":3600}`, 200, `"reason":"spam"`)
	<-ann.Done()
	<-eve.Done()
	if !strings.Contains(ann.Err().Error(), "take five") || !strings.Contains(eve.Err().Error(), "spam") {
		t.Errorf("they were told %q and %q", ann.Err(), eve.Err())
	}
	s.start()
	s.join("Ann", "")
	if _, err := s.dial("<b>eve", ""); err == nil || !strings.Contains(err.Error(), "spam") {
		t.Errorf("a banned account was told %v", err)
	}
	s.want("GET /api/bans", "", 200, `"reason":"spam"}],"total":1`)
	s.want("POST /api/unban", `{"account":"<b>eve"}`, 200)
	s.want("POST /api/unban", `{"account":"<b>eve"}`, 404, "not banned")
	s.start()
	s.want("GET /api/bans", "", 200, `{"bans":[],"total":0}`)
	s.join("<b>eve", "")
}

func TestMistakesAreNamed(t *testing.T) {
	s := serve(t, host.Config{})
	s.want("PUT /api/plugins/game.xml", `<schema name="game"><message name="Hit"/><class name="Wall"/><class name="Purse" scope="account"/></schema>`, 200)
	for _, c := range [][3]string{
		{"GET /api/rooms?limit=-1", "", "from 0 to 10000"},
		{"GET /api/bans?offset=x", "", "whole number"},
		{"GET /api/players?rom=main", "", `no parameter \"rom\"`},
		{"GET /api/players?q=a&q=b", "", "2 times"},
		{"GET /api/history?after=%zz", "", "malformed"},
		{"GET /api/objects?limit=1001", "", "from 0 to 1000"},
		{"GET /api/objects?room=a&account=b", "", "not both"},
		{"GET /api/objects?after=7", "", "earlier page"},
		{"GET /api/objects?class=Wal", "", "game.Wall"},
		{"GET /api/objects?class=game.Hit", "", "is a message"},
		{"GET /api/objects?class=game.Purse", "", "belong to accounts"},
		{"GET /api/objects?class=game.Wall&account=ann", "", "belong to rooms"},
		{"GET /api/objects?account=%1b", "", "control characters"},
		{"GET /api/trace?type=game.Hti", "", "game.Hit"},
		{"GET /api/trace?type=game.Wall", "", "thwonk.Changed"},
		{"GET /api/trace?type=" + strings.Repeat("a*,", 33), "", "limit is 32"},
		{"POST /api/ban", "", "must be like"},
		{"POST /api/ban", "null", "account"},
		{"POST /api/ban", `{"account":"a","second":5}`, "unknown field"},
		{"POST /api/ban", `{"account":"a"}{"account":"b"}`, "one JSON object"},
		{"POST /api/ban", `{"account":"a","seconds":0}`, "over 0"},
		{"POST /api/ban", `{"account":"a","seconds":1e30}`, "over 0"},
		{"POST /api/ban", `{"account":"a","reason":"` + strings.Repeat("a", 257) + `"}`, "limit is 256"},
		{"POST /api/ban", "{\"account\":\"Jos\xe9\"}", "not UTF-8"},
		{"POST /api/kick", "\ufeff" + `{"account":"a","seconds":5}`, "only a ban"},
	} {
		s.want(c[0], c[1], 400, c[2])
	}
	s.want("GET /api/bans", "", 200, `"total":0`)
}

func TestTheHistoryHasTicksAndTraffic(t *testing.T) {
	p := plugin.New(plugin.Info{Name: "clock"})
	plugin.OnTick(plugin.Handle, func(*plugin.Tx, plugin.Tick) error { return nil }, plugin.In(p))
	s := serve(t, host.Config{TickRate: 50, Native: []abi.Program{p}})
	c := s.join("ann", "")
	s.await("a sample", func() bool {
		s.must(c.Sync(t.Context()))
		for _, sample := range get[struct{ Samples []map[string]any }](s, "/api/history").Samples {
			full := true
			for name, value := range sample {
				full = full && (value != 0.0) == (name != "faults")
			}
			if full && len(sample) == 15 {
				return true
			}
		}
		return false
	})
	s.want("GET /api/history?after=99999", "", 200, `{"samples":[],"tick_budget_ms":20}`)
	s.want("GET /api/overview", "", 200, `"players":1,"plugins":1,"ready":true,"rooms":1,`, `"tick_rate":50`)
	if metrics := s.want("GET /metrics", "", 200, `thwonk_tick_duration_seconds_bucket{le="0.02"}`); strings.Contains(metrics, "thwonk_tick_duration_seconds_count 0\n") {
		t.Error("the metrics count no ticks")
	}
}
