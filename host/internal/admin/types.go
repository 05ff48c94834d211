package admin

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
)

type typeEntry struct {
	Name      string          `json:"name"`
	Schema    string          `json:"schema"`
	Kind      string          `json:"kind"`
	Doc       string          `json:"doc,omitempty"`
	From      []string        `json:"from"`
	Reply     string          `json:"reply,omitempty"`
	Example   json.RawMessage `json:"example"`
	Emitters  []emitter       `json:"emitters"`
	Listeners []hearer        `json:"listeners"`
}

type emitter struct {
	Plugin   string   `json:"plugin"`
	Declared bool     `json:"declared"`
	Seen     []string `json:"seen"`
}

type hearer struct {
	Plugin   string `json:"plugin"`
	Listener string `json:"listener"`
	Phase    string `json:"phase"`
	State    string `json:"state"`
	Calls    uint64 `json:"calls"`
}

var ways = map[abi.Op]string{
	abi.OpEmit: "emit", abi.OpEmitAccount: "emit", abi.OpEmitRoom: "emit",
	abi.OpSend: "send", abi.OpBroadcast: "send", abi.OpSendGroup: "send", abi.OpAct: "send",
	abi.OpReply: "reply", abi.OpAfter: "timer", abi.OpEvery: "timer",
}

func (a *API) types(r *http.Request) (any, error) {
	report, err := a.Engine.Report(r.Context())
	if err != nil {
		return nil, err
	}
	sent := make([]map[abi.TypeID][]abi.Op, len(report.Plugins))
	for i, p := range report.Plugins {
		sent[i] = p.Sent()
	}
	var entries []typeEntry
	for _, schema := range report.Types.Schemas() {
		for _, typ := range slices.Concat(schema.Messages, schema.Classes) {
			if typ.Retired {
				continue
			}
			entry := describeType(typ)
			for i, p := range report.Plugins {
				if e := emitterOf(typ, p.Plugin, sent[i][typ.ID]); e.Declared || len(e.Seen) > 0 {
					entry.Emitters = append(entry.Emitters, e)
				}
			}
			for _, l := range report.ListenersOf(typ) {
				entry.Listeners = append(entry.Listeners, hearer{l.Plugin, l.Name, l.Phase.String(), l.State, l.Calls})
			}
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b typeEntry) int { return cmp.Compare(a.Name, b.Name) })
	return entries, nil
}

func describeType(typ *registry.Type) typeEntry {
	entry := typeEntry{
		Name: typ.Name, Schema: typ.Schema.Name, Kind: "message", Doc: typ.Doc, Example: typ.Body.ToJSON(nil, typ.Body.Default()),
		From: []string{}, Emitters: []emitter{}, Listeners: []hearer{},
	}
	if typ.IsClass {
		entry.Kind = "class"
	}
	if typ.Reply != nil {
		entry.Reply = typ.Reply.Name
	}
	if typ.Schema == registry.System() {
		entry.From = append(entry.From, "host")
	}
	if typ.FromClient {
		entry.From = append(entry.From, "client")
	}
	if typ.FromPlugins {
		entry.From = append(entry.From, "plugins")
	}
	return entry
}

func emitterOf(typ *registry.Type, p *dispatch.Plugin, ops []abi.Op) emitter {
	uses := typ.FromPlugins && (slices.Contains(p.Uses, typ.Name) || slices.Contains(p.Uses, typ.Schema.Name))
	e := emitter{Plugin: p.Name, Declared: uses || typ.Schema.Name == p.Name, Seen: []string{}}
	for _, op := range ops {
		if !slices.Contains(e.Seen, ways[op]) {
			e.Seen = append(e.Seen, ways[op])
		}
	}
	return e
}

// findType returns a live type, or an error that suggests what was meant.
func findType(types *registry.Registry, what, name string) (*registry.Type, error) {
	if typ := types.ByName(name); typ != nil {
		return typ, nil
	}
	if likely := types.Suggest(name); likely != "" {
		return nil, fail(http.StatusBadRequest, "there is no %s %.200q; did you mean %q?", what, name, likely)
	}
	return nil, fail(http.StatusBadRequest, "there is no %s %.200q; is its plugin or schema loaded?", what, name)
}
