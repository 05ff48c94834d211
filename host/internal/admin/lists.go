package admin

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
)

const (
	usualRows = 100
	maxRows   = 10_000
)

var listParameters = []string{"q", "offset", "limit"}

// window is the rows that a query asks for, of those that match it.
type window struct{ offset, limit int }

func readWindow(q *query) window {
	return window{q.number("offset", 0, math.MaxInt32), q.number("limit", usualRows, maxRows)}
}

func cut[T any](rows []T, w window) []T {
	rest := rows[min(w.offset, len(rows)):]
	return append([]T{}, rest[:min(w.limit, len(rest))]...)
}

// row is an entry of a list.
type row interface{ name() string }

func matching[T row](q *query, rows []T) []T {
	text := strings.ToLower(q.Get("q"))
	return slices.DeleteFunc(rows, func(r T) bool { return text != "" && !strings.Contains(strings.ToLower(r.name()), text) })
}

// share is one node's part of a list: how many rows match, and the first of them.
type share[T any] struct {
	Total int
	Rows  []T
}

// ownShare has all that could be in the window once the other nodes' rows are among them.
func ownShare[T row](q *query, rows []T) (any, error) {
	w := readWindow(q)
	if q.err != nil {
		return nil, q.err
	}
	rows = matching(q, rows)
	return share[T]{len(rows), rows[:min(len(rows), w.offset+w.limit)]}, nil
}

// gather makes one list of the shares of all nodes, or of the one that is named.
// mark tells a row its node.
func gather[T row](a *API, r *http.Request, view string, mark func(*T, string), filters ...string) (any, error) {
	r, named, err := a.takeNode(r)
	if err != nil {
		return nil, err
	}
	q := readQuery(r, slices.Concat(filters, listParameters)...)
	w := readWindow(q)
	if q.err != nil {
		return nil, q.err
	}
	all, list := share[T]{}, map[string]any{}
	if a.Node == nil {
		own, err := a.relay.views[view](r)
		if err != nil {
			return nil, err
		}
		all = own.(share[T])
	} else {
		nodes, silent := a.members(), []string{}
		if named != nil {
			nodes = []member{*named}
		}
		nodes = slices.DeleteFunc(nodes, func(m member) bool { return !m.Ready })
		for i, part := range askAll[share[T]](r.Context(), a, nodes, question{View: view, Query: r.URL.RawQuery}) {
			if part == nil {
				silent = append(silent, nodes[i].label)
				continue
			}
			for j := range part.Rows {
				mark(&part.Rows[j], nodes[i].label)
			}
			all = share[T]{all.Total + part.Total, append(all.Rows, part.Rows...)}
		}
		slices.SortStableFunc(all.Rows, func(a, b T) int { return strings.Compare(a.name(), b.name()) })
		list["silent"] = silent
	}
	list["total"], list[view] = all.Total, cut(all.Rows, w)
	return list, nil
}

type roomEntry struct {
	dispatch.RoomInfo
	Node string `json:"node,omitempty"`
}

func (e roomEntry) name() string   { return e.Name }
func (e playerEntry) name() string { return e.Account }
func (b Ban) name() string         { return b.Account }

func (a *API) rooms(r *http.Request) (any, error) {
	return gather(a, r, "rooms", func(e *roomEntry, node string) { e.Node = node })
}

func (a *API) players(r *http.Request) (any, error) {
	return gather(a, r, "players", func(e *playerEntry, node string) { e.Node = node }, "room")
}

func (a *API) ownRooms(r *http.Request) (any, error) {
	var rooms []roomEntry
	for _, room := range a.Engine.Rooms("") {
		rooms = append(rooms, roomEntry{RoomInfo: room})
	}
	return ownShare(readQuery(r, listParameters...), rooms)
}

func (a *API) bans(r *http.Request) (any, error) {
	q := readQuery(r, listParameters...)
	w, bans := readWindow(q), matching(q, a.Bans.List())
	if q.err != nil {
		return nil, q.err
	}
	return map[string]any{"total": len(bans), "bans": cut(bans, w)}, nil
}

type playerEntry struct {
	Account   string  `json:"account"`
	Room      string  `json:"room"`
	Transport string  `json:"transport"`
	Address   string  `json:"address"`
	RTT       float64 `json:"rtt_ms"`
	Jitter    float64 `json:"jitter_ms"`
	Loss      float64 `json:"loss"`
	LinkLost  bool    `json:"link_lost"`
	BytesIn   uint64  `json:"bytes_in"`
	BytesOut  uint64  `json:"bytes_out"`
	Node      string  `json:"node,omitempty"`
}

func (a *API) ownPlayers(r *http.Request) (any, error) {
	q := readQuery(r, append([]string{"room"}, listParameters...)...)
	var links []gateway.Link
	if a.Gateway != nil {
		links = a.Gateway.Links()
	}
	if room := q.Get("room"); room != "" {
		links = slices.DeleteFunc(links, func(l gateway.Link) bool { return l.Room != room })
	}
	players := make([]playerEntry, len(links))
	for i, l := range links {
		players[i] = playerEntry{
			Account: l.Account, Room: l.Room, Transport: l.Carrier.String(), Address: l.Address.String(),
			RTT: milliseconds(l.RTT), Jitter: milliseconds(l.Jitter), Loss: l.Loss, LinkLost: l.Lost, BytesIn: l.BytesReceived, BytesOut: l.BytesSent,
		}
	}
	return ownShare(q, players)
}
