package admin_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/fixtures/game"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// serveItems has a game whose Do makes N items, named What and a number.
func serveItems(t testing.TB) *server {
	p := plugin.New(plugin.Info{Schema: game.Schema})
	game.OnDo(plugin.Handle, func(tx *plugin.Tx, do game.Do) error {
		game.EnsureCounter(tx)
		for i := range do.N {
			game.EnsureItem(tx, fmt.Sprint(do.What, i))
		}
		return nil
	}, plugin.In(p))
	return serve(t, host.Config{Workers: 2, Native: []abi.Program{p}, Limits: host.Limits{RoomLingerSeconds: 3600}})
}

type objectPage struct {
	Total   int
	Next    string
	Objects []struct{ ID uint64 }
}

func TestPagesHaveEachObjectOnce(t *testing.T) {
	s := serveItems(t)
	s.want("POST /api/emit", `{"type":"game.Do","room":"vault","data":{"what":"gem","n":20}}`, 200, `"ok":true`)
	s.want("GET /api/objects?room=vault&class=game.Item&limit=1", "", 200,
		`{"classes":[{"name":"game.Counter","count":1},{"name":"game.Item","count":20}],"total":20,"next":"game.Item:`, `"data":{"name":"gem0","count":0}}]}`)
	for _, limit := range []int{1, 7, 21, 1000} {
		seen, pages := map[uint64]int{}, 0
		for page := (objectPage{}); pages == 0 || page.Next != ""; pages++ {
			page = get[objectPage](s, fmt.Sprintf("/api/objects?room=vault&limit=%d&after=%s", limit, page.Next))
			for _, object := range page.Objects {
				seen[object.ID]++
			}
		}
		if len(seen) != 21 || pages != (20+limit)/limit {
			t.Errorf("%d pages of %d have %v", pages, limit, seen)
		}
	}
	s.want("GET /api/objects", "", 200, `{"classes":[],"total":0,"objects":[]}`)
	s.want("GET /api/objects?room=attic", "", 404, "is not open")
	s.want("GET /api/rooms", "", 200, `"total":2`)
}

func TestAnOfflineAccountAndHiddenFieldsCanBeSeen(t *testing.T) {
	t.Parallel()
	s := serveProbe(t)
	ann := s.join("ann", "")
	s.send(ann, "probe.Put", `{"key":1,"secret":"hush"}`)
	_, err := ann.CallJSON(t.Context(), "probe.Earn", []byte("{}"))
	s.must(err)
	s.want("GET /api/objects", "", 200, `"owner":"ann","data":{"key":1,"x":0,"secret":"hush"}`)
	s.want("GET /api/objects?account=ann", "", 200, `"data":{"total":1}`)
	s.start()
	s.want("GET /api/objects?account=ann&class=probe.Wallet", "", 200, `"data":{"total":1}`)
	s.want("GET /api/objects?account=nobody", "", 200, `"total":0`)
	s.want("POST /api/kick", `{"account":"ann"}`, 404)
}

// BenchmarkRoutes asks each route of a small server and of a large one.
func BenchmarkRoutes(b *testing.B) {
	for _, size := range []struct{ rooms, objects, players int }{{1, 10, 1}, {5000, 100_000, 200}} {
		s := serveItems(b)
		var lines strings.Builder
		for i := range size.rooms {
			fmt.Fprintf(&lines, `{"type":"game.Do","room":"room%d"}`+"\n", i)
		}
		for i := range 10 {
			fmt.Fprintf(&lines, `{"type":"game.Do","data":{"what":"%d-","n":%d}}`+"\n", i, size.objects/10)
		}
		s.want("POST /api/emit", lines.String(), 200)
		s.want("GET /api/objects?class=game.Item", "", 200, fmt.Sprint(`"total":`, size.objects, ","))
		for i := range size.players {
			s.join(fmt.Sprint("player", i), "")
		}
		for _, path := range []string{
			"/healthz", "/metrics", "/api/overview", "/api/history", "/api/plugins", "/api/plugins/game", "/api/types", "/api/players", "/api/bans",
			"/api/rooms", "/api/rooms?limit=10000", "/api/objects", "/api/objects?limit=1000&after=game.Item:90000",
		} {
			b.Run(fmt.Sprint(size.rooms, "rooms", path), func(b *testing.B) {
				for b.Loop() {
					status, _, answer := s.open("GET "+path, "")
					if _, err := io.Copy(io.Discard, answer); err != nil || answer.Close() != nil || status != 200 {
						b.Fatal(status, err)
					}
				}
			})
		}
		s.Close()
	}
}
