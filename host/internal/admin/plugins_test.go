package admin_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/wasmtest"
)

func TestAnOperatorTendsAWasmPlugin(t *testing.T) {
	t.Parallel()
	s := serveProbe(t)
	ann := s.join("ann", "")
	_, _, stream := s.open("GET /api/trace?type=probe.*&account=ann&plugin=probe.wasm", "")
	defer stream.Close()
	s.send(ann, "probe.Ping", `{"n":1}`)
	s.send(ann, "probe.Ping", `{"text":"`+strings.Repeat("a", 9000)+`"}`)
	s.send(ann, "probe.Fail", `{"how":"panic"}`)
	lines := bufio.NewScanner(stream)
	for _, want := range []string{
		`{"dropped":0}`,
		`"type":"probe.Ping","room":"main","account":"ann","origin":"client","sender":"ann","data":{"n":1,"text":""},"outcome":"ok","calls":[{"plugin":"probe",`,
		`"type":"probe.Pong","room":"main","account":"ann","origin":"plugin","sender":"probe","data":{"n":1,"text":"","count":1,"version":"1"},"outcome":"sent","calls":[]}`,
		`"sender":"ann","outcome":"ok"`, `"sender":"probe","outcome":"sent"`,
		`"data":{"how":"panic"},"outcome":"failed"`,
	} {
		if lines.Scan(); !strings.Contains(lines.Text(), want) {
			t.Fatalf("the trace has %s, want %s", lines.Text(), want)
		}
	}

	got := get[struct {
		Calls, Faults int
		TimeMS        float64                                        `json:"time_ms"`
		Memory        int                                            `json:"memory_bytes"`
		State         int                                            `json:"state_bytes"`
		LastFaults    []struct{ Type, Account, Error, Trace string } `json:"last_faults"`
	}](s, "/api/plugins/probe")
	if got.Calls != 3 || got.Faults != 1 || got.TimeMS <= 0 || got.Memory < 1<<20 || got.State == 0 || len(got.LastFaults) != 1 {
		t.Fatalf("got %+v", got)
	}
	if f := got.LastFaults[0]; f.Type != "probe.Fail" || f.Account != "ann" || !strings.Contains(f.Error, "told to panic") || !strings.Contains(f.Trace, "main.go:") {
		t.Errorf("got %+v", f)
	}
	s.want("GET /api/types", "", 200,
		`"from":["client"],"example":{"n":0,"text":""},"emitters":[{"plugin":"probe","declared":true,"seen":[]}],"listeners":[{"plugin":"probe",`,
		`"phase":"handle","state":"active","calls":2}`, `"seen":["reply"]`, `"name":"probe.Thing","schema":"probe","kind":"class"`, `"from":["host"]`)
	s.want("GET /metrics", "", 200, `thwonk_plugin_calls_total{plugin="probe"} 3`, `thwonk_plugin_faults_total{plugin="probe"} 1`, `thwonk_plugin_files{state="running"} 1`)

	const ping = `{"type":"probe.Put"}`
	s.want("POST /api/plugins/probe/rollback", "", 409, "no earlier version")
	s.want("PUT /api/plugins/probe.wasm", "rubbish", 409, "nothing was changed", "not a WebAssembly module")
	s.want("POST /api/plugins/probe/pause", "", 200, `"state":"running"`, `"paused":true`)
	s.want("PUT /api/plugins/probe.wasm", string(wasmtest.Build(t, probe, "-X main.version=2")), 200, `"version":"2"`, `"can_roll_back":true,"paused":true,"calls":0`)
	s.want("GET /api/plugins/probe.wasm", "", 200, `"state":"paused"`, `"version":"1","listener"`)
	s.start()
	s.want("POST /api/emit", ping, 200, "paused by the operator")
	s.want("POST /api/plugins/probe/resume", "", 200, `"paused":false`)
	s.want("POST /api/plugins/probe/rollback", "", 200, `"version":"1","state":"running"`)
	s.start()
	s.want("POST /api/emit", ping, 200, `"ok":true`)
	s.want("GET /api/plugins", "", 200, `"version":"1","state":"running"`)
}

func TestASchemaThatHasGrownRollsBackAfterARestart(t *testing.T) {
	s := serve(t, host.Config{Limits: host.Limits{ModuleMiB: 1}})
	s.want("PUT /api/plugins/game.xml", `<schema name="game"><message name="Hit"/></schema>`, 200)
	s.want("PUT /api/plugins/game.xml", `<schema name="game"><message name="Hit"/><message name="Miss"/></schema>`, 200)
	s.start()
	s.want("POST /api/plugins/game/rollback", "", 200)
	s.start()
	s.want("POST /api/emit", `{"type":"game.Miss"}`, 200, "there is no message")
	s.want("POST /api/plugins/game/rollback", "", 200)
	s.want("POST /api/emit", `{"type":"game.Miss"}`, 200, `"ok":true`)

	s.want("POST /api/plugins/game/pause", "", 409, "no plugin runs")
	s.must(s.Pause("gone", true))
	s.want("POST /api/plugins/gone/resume", "", 200, `"state":"absent"`)
	s.want("POST /api/plugins/gone/resume", "", 404)
	s.want("GET /api/plugins/gam", "", 404, "the server has game")
	s.want("PUT /api/plugins/..%2Fgame.xml", "", 400, "file name")
	if status, _, text := s.ask("PUT /api/plugins/big.wasm", strings.Repeat("a", 1<<20+1), "Expect", "100-continue"); status != 413 || !strings.Contains(text, "module_mib") {
		t.Errorf("a large upload gave %d: %s", status, text)
	}
}

func TestEveryExampleCanBeSent(t *testing.T) {
	s := serve(t, host.Config{})
	s.want("PUT /api/plugins/game.xml", `<schema name="game">
		<enum name="Mood"><value name="calm"/><value name="cross"/></enum>
		<struct name="Spot"><field name="at" type="vec3" min="2" max="4"/></struct>
		<message name="Empty"/>
		<message name="All">
			<field name="n" type="int" min="5"/><field name="mood" type="Mood" default="cross"/><field name="spot" type="Spot"/>
			<field name="who" type="account"/><field name="bytes" type="binary"/><field name="what" type="any"/><field name="old" type="int" retired="true"/>
		</message>
	</schema>`, 200)
	var lines string
	for _, typ := range get[[]struct {
		Name, Schema string
		Example      json.RawMessage
	}](s, "/api/types") {
		if typ.Schema == "game" {
			lines += fmt.Sprintf("{\"type\":%q,\"data\":%s}\n", typ.Name, typ.Example)
		}
	}
	s.want("POST /api/emit", lines, 200, `{"line":1,"ok":true}`, `{"line":2,"ok":true}`)
}
