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

// page returns the rows that a query asks for, and how many match it.
func page[T any](q *query, rows []T, name func(T) string) (part []T, total int) {
	text, offset, limit := strings.ToLower(q.Get("q")), q.number("offset", 0, math.MaxInt32), q.number("limit", usualRows, maxRows)
	if q.err != nil {
		return nil, 0
	}
	if text != "" {
		rows = slices.DeleteFunc(rows, func(row T) bool { return !strings.Contains(strings.ToLower(name(row)), text) })
	}
	rest := rows[min(offset, len(rows)):]
	return append([]T{}, rest[:min(limit, len(rest))]...), len(rows)
}

func (a *API) rooms(r *http.Request) (any, error) {
	q := readQuery(r, listParameters...)
	rooms, total := page(q, a.Engine.Rooms(""), func(room dispatch.RoomInfo) string { return room.Name })
	return map[string]any{"total": total, "rooms": rooms}, q.err
}

func (a *API) bans(r *http.Request) (any, error) {
	q := readQuery(r, listParameters...)
	bans, total := page(q, a.Bans.List(), func(ban Ban) string { return ban.Account })
	return map[string]any{"total": total, "bans": bans}, q.err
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
}

func (a *API) players(r *http.Request) (any, error) {
	q := readQuery(r, append([]string{"room"}, listParameters...)...)
	var links []gateway.Link
	if a.Gateway != nil {
		links = a.Gateway.Links()
	}
	if room := q.Get("room"); room != "" {
		links = slices.DeleteFunc(links, func(l gateway.Link) bool { return l.Room != room })
	}
	links, total := page(q, links, func(l gateway.Link) string { return l.Account })
	players := make([]playerEntry, len(links))
	for i, l := range links {
		players[i] = playerEntry{
			Account: l.Account, Room: l.Room, Transport: l.Carrier.String(), Address: l.Address.String(),
			RTT: milliseconds(l.RTT), Jitter: milliseconds(l.Jitter), Loss: l.Loss, LinkLost: l.Lost, BytesIn: l.BytesReceived, BytesOut: l.BytesSent,
		}
	}
	return map[string]any{"total": total, "players": players}, q.err
}
