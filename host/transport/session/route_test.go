package session_test

import (
	"fmt"
	"testing"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

func TestRoutesFollowTheSchema(t *testing.T) {
	s := parse(`<schema name="s"><message name="A" lane="3"/><message name="B" delivery="unordered"/>
	  <message name="C" delivery="unreliable"/><message name="D" delivery="latest"/></schema>`)
	var router session.Router
	for i, want := range []transport.Message{{Lane: 3}, {Delivery: transport.Unordered}, {Delivery: transport.Unreliable}, {Delivery: transport.Latest}} {
		typ := s.Messages[i]
		if got := router.Route(typ, typ.Body.Default(), true); got.Delivery != want.Delivery || got.Lane != want.Lane {
			t.Errorf("%s goes as %+v", typ.Name, got)
		}
	}
}

func TestLatestKeysAreStableAndDistinct(t *testing.T) {
	const fields = `delivery="latest" key="k"><field name="v" type="string"/><field name="k" type="string"/></message>`
	s := parse(`<schema name="s"><message name="A" ` + fields + `<message name="B" ` + fields + `</schema>`)
	var router session.Router
	key := func(message, k int, v string, idle bool) uint64 {
		typ := s.Messages[message]
		return router.Route(typ, must(typ.Body.FromJSON(nil, fmt.Appendf(nil, `{"v":%q,"k":"%0*d"}`, v, k%200, k))), idle).Key
	}
	owners := map[uint64][2]int{}
	for _, v := range []string{"first", "then a longer one"} {
		for k := range 2000 {
			for message := range 2 {
				got, owner := key(message, k, v, false), [2]int{message, k}
				if before, taken := owners[got]; taken != (v != "first") || taken && before != owner {
					t.Fatalf("%v got the key %d, which was that of %v", owner, got, before)
				}
				owners[got] = owner
			}
		}
	}
	if got := key(0, 5000, "", true); got != 0 {
		t.Errorf("an idle connection went on to the key %d", got)
	}
}
