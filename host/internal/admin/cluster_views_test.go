package admin_test

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func TestBansHoldOnEveryNode(t *testing.T) {
	f := newFleet(t)
	a := f.prepare("a")
	clustered := a.config.Cluster
	a.config.Cluster = host.Cluster{}
	a.start()
	a.want("POST /api/ban", `{"account":"old","reason":"from before"}`, 200)
	a.must(a.Pause("absent", true))
	a.config.Cluster = clustered
	a.start()

	b := f.node("b")
	meet(a, b)
	if _, err := b.dial("old", ""); err == nil || !strings.Contains(err.Error(), "from before") {
		t.Errorf("a lone server's ban gave %v on a new node", err)
	}
	b.want("POST /api/plugins/absent/resume", "", 200, `"state":"absent"`)
	b.want("POST /api/ban", `{"account":"eve","reason":"spam \u0000"}`, 200)
	a.want("GET /api/bans", "", 200, `"total":2`, `"spam \u0000"`)

	// Its data folder still lists the ban that is lifted while it is away.
	a.Close()
	b.want("POST /api/unban", `{"account":"old"}`, 200)
	a.start()
	for _, s := range []*server{a, b} {
		s.want("GET /api/bans", "", 200, `"total":1`, `"eve"`)
	}

	b.Close()
	a.config.Cluster = host.Cluster{}
	a.start()
	a.want("GET /api/bans", "", 200, `"total":1`, `"eve"`)
	a.want("GET /api/nodes", "", 200, "[]")
	a.want("GET /api/rooms?node=b", "", 400, "stands alone")
}

func TestAnyNodeShowsAll(t *testing.T) {
	f := newFleet(t)
	b := f.prepare("b", "probe.wasm", string(wasmtest.Build(t, probe)))
	b.config.Admin = ""
	b.start()
	// With no other node yet, these are b's.
	ada := b.join("ada", "den")
	b.join("cyd", "den")
	b.send(ada, "probe.Put", `{"key": 1, "x": 77}`)
	b.send(ada, "probe.Earn", `{}`)
	b.send(ada, "probe.Fail", `{"how": "panic"}`)
	a := f.node("a")
	a.shows("/api/nodes", `"players":2`)
	a.join("bob", "lair")

	nodes := get[[]nodeEntry](a, "/api/nodes")
	for i, name := range []string{"b", "a"} {
		if n := nodes[i]; n.Name != name || n.Self != (name == "a") || n.State != "serving" || n.Version != host.Version() || n.Report.Generation != 1 || !n.Report.NATS {
			t.Errorf("the node %s is %+v, with %+v", name, n, n.Report)
		}
	}
	a.want("GET /api/overview", "", 200, `"cluster":{"node":"a","nodes":["b","a"],"players":3`)
	a.want("GET /api/overview?node=b", "", 200, `"node":"b"`)
	a.want("GET /api/overview?node=z", "", 404, "the cluster has b, a")
	a.want("GET /api/history?node=b&afer=1", "", 400, "afer")
	a.want("GET /metrics", "", 200, "thwonk_cluster_nats_connected 1", "thwonk_cluster_plugin_generation 1", "thwonk_cluster_nats_requests_total")
	a.want("GET /api/rooms", "", 200, `{"name":"den","players":2,"size":0,"node":"b"}`, `"silent":[]`)

	for query, want := range map[string][]string{
		"": {"3", "ada on b", "bob on a", "cyd on b"}, "offset=1&limit=1": {"3", "bob on a"}, "offset=2": {"3", "cyd on b"},
		"room=den&q=Y": {"1", "cyd on b"}, "node=a": {"1", "bob on a"},
	} {
		list := get[struct {
			Total   int
			Players []struct{ Account, Node string }
		}](a, "/api/players?"+query)
		got := []string{fmt.Sprint(list.Total)}
		for _, p := range list.Players {
			got = append(got, p.Account+" on "+p.Node)
		}
		if !slices.Equal(got, want) {
			t.Errorf("players?%s gave %q, want %q", query, got, want)
		}
	}

	a.want("GET /api/objects?room=den", "", 200, `"x":77`)
	a.want("GET /api/objects?account=ada", "", 200, `"total":1}`)
	a.want("GET /api/objects?room=nowhere", "", 404, "is not open")
	a.want("GET /api/objects?room=den&class=probe.Ping", "", 400, "is a message")
	a.want("GET /api/plugins/probe?node=b", "", 200, "probe was told to panic")
	a.want("GET /api/plugins/probe", "", 200, `"last_faults":[]`)

	// More in turn than may run at once, so each must have been closed.
	for i := range 10 {
		query := []string{"node=b", "room=den", "account=ada"}[i%3]
		status, _, stream := a.open("GET /api/trace?type=probe.Ping&"+query, "")
		b.send(ada, "probe.Ping", fmt.Sprintf(`{"n": %d}`, i))
		lines := bufio.NewScanner(stream)
		for lines.Scan() && strings.HasPrefix(lines.Text(), `{"dropped"`) {
		}
		if status != 200 || !strings.Contains(lines.Text(), fmt.Sprintf(`"n":%d`, i)) {
			t.Errorf("a trace with %s gave %d %s", query, status, lines.Text())
		}
		stream.Close()
	}

	a.want("POST /api/kick", `{"account":"nobody"}`, 404)
	a.want("POST /api/kick", `{"account":"ada"}`, 200)
	a.want("POST /api/ban", `{"account":"cyd"}`, 200)
	a.shows("/api/players", `"total":1`)
	if _, err := b.dial("cyd", "den"); err == nil || !strings.Contains(err.Error(), "banned") {
		t.Errorf("a banned account's sign-in on the other node gave %v", err)
	}
}
