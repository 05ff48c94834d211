package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/dispatch"
)

const (
	// traceHeartbeat keeps a proxy from closing a quiet trace.
	traceHeartbeat = 15 * time.Second
	// traceWait is the longest that one reading of a trace waits for a message.
	traceWait     = time.Second
	droppedFormat = "{\"dropped\":%d}\n"
	// traceBatch is the most events between two counts of what was dropped.
	traceBatch = 256
	// maxTracedTypes bounds what a worker compares each message with.
	maxTracedTypes = 32
)

type eventEntry struct {
	Time       time.Time       `json:"time"`
	Type       string          `json:"type"`
	Room       string          `json:"room,omitempty"`
	Account    string          `json:"account,omitempty"`
	Recipients int             `json:"recipients,omitempty"`
	Origin     string          `json:"origin"`
	Sender     string          `json:"sender,omitempty"`
	Parent     string          `json:"parent,omitempty"`
	Data       json.RawMessage `json:"data,omitempty"`
	Outcome    string          `json:"outcome"`
	Error      string          `json:"error,omitempty"`
	Calls      []callEntry     `json:"calls"`
}

type callEntry struct {
	Plugin   string  `json:"plugin"`
	Listener string  `json:"listener"`
	Phase    string  `json:"phase"`
	Outcome  string  `json:"outcome"`
	Error    string  `json:"error,omitempty"`
	TimeMS   float64 `json:"time_ms"`
}

var origins = [...]string{abi.FromHost: "host", abi.FromClient: "client", abi.FromPlugin: "plugin", abi.FromOperator: "operator"}

func describeEvent(e dispatch.Event) eventEntry {
	entry := eventEntry{
		Time: e.Time, Type: e.Type.Name, Room: e.Room, Account: e.Account, Recipients: e.Recipients, Origin: origins[e.Origin],
		Sender: e.Sender, Parent: e.Parent, Outcome: e.Outcome, Error: e.Error, Calls: make([]callEntry, len(e.Calls)),
	}
	if e.Data != nil {
		entry.Data = e.Type.Body.ToJSON(nil, e.Data)
	}
	for i, c := range e.Calls {
		entry.Calls[i] = callEntry{c.Plugin, c.Listener, c.Phase.String(), c.Outcome, c.Error, milliseconds(c.Time)}
	}
	return entry
}

func (a *API) startTrace(r *http.Request) (*dispatch.Trace, error) {
	q := readQuery(r, "type", "room", "account", "plugin")
	filter := dispatch.TraceFilter{Room: q.Get("room"), Account: q.Get("account")}
	filter.Types = strings.FieldsFunc(q.Get("type"), func(r rune) bool { return r == ',' || r == ' ' })
	if len(filter.Types) > maxTracedTypes {
		q.reject("type has %d names; the limit is %d", len(filter.Types), maxTracedTypes)
	}
	if q.err != nil {
		return nil, q.err
	}
	for i, name := range filter.Types {
		if strings.HasSuffix(name, "*") {
			continue
		}
		typ, err := findType(a.Engine.Build().Types, "message", name)
		if err != nil {
			return nil, err
		}
		if filter.Types[i] = typ.Name; typ.IsClass {
			return nil, fail(http.StatusBadRequest, "%s is a class; listeners hear of its changes as thwonk.Changed", typ.Name)
		}
	}
	if name := q.Get("plugin"); name != "" {
		plugin, err := a.findPlugin(r, name)
		if err != nil {
			return nil, err
		}
		if filter.Plugin = plugin.Name; plugin.Name == "" {
			return nil, fail(http.StatusConflict, "no plugin runs for %s", plugin.File)
		}
	}
	return a.Engine.Trace(filter)
}

// feed is a trace on this node or another.
type feed struct {
	// next returns some lines, or none if a while has passed without any.
	next  func(context.Context) ([]byte, error)
	close func()
}

func (a *API) ownFeed(r *http.Request) (feed, error) {
	trace, err := a.startTrace(r)
	if err != nil {
		return feed{}, err
	}
	next := func(ctx context.Context) ([]byte, error) {
		var lines bytes.Buffer
		var err error
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(traceWait):
		case event := <-trace.Events():
			out := json.NewEncoder(&lines)
			err = out.Encode(describeEvent(event))
			for n := min(len(trace.Events()), traceBatch); n > 0 && err == nil; n-- {
				err = out.Encode(describeEvent(<-trace.Events()))
			}
		}
		if dropped := trace.Dropped(); dropped > 0 {
			fmt.Fprintf(&lines, droppedFormat, dropped)
		}
		return lines.Bytes(), err
	}
	return feed{next, trace.Close}, nil
}

func (a *API) trace(w http.ResponseWriter, r *http.Request) {
	trace, err := a.feedAnywhere(r)
	if err != nil {
		refuse(w, err)
		return
	}
	defer trace.close()
	w.Header().Set("Content-Type", "application/x-ndjson")
	control := http.NewResponseController(w)
	var (
		lines []byte
		beat  time.Time
	)
	for ; err == nil; lines, err = trace.next(r.Context()) {
		if time.Since(beat) >= traceHeartbeat-traceWait {
			lines, beat = fmt.Appendf(lines, droppedFormat, 0), time.Now()
		}
		if _, err := w.Write(lines); err != nil || control.Flush() != nil {
			return
		}
	}
}
