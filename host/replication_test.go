package host_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
)

func (s *server) wantThings(c *client.Client, want ...string) {
	s.Helper()
	s.must(c.Sync(s.Context()))
	var got []string
	for _, thing := range c.Mirror().All("") {
		got = append(got, fmt.Sprintf("%s%s", thing.Class(), thing.JSON()))
	}
	if !slices.Equal(got, want) {
		s.Errorf("%s sees %q, want %q", c.Account(), got, want)
	}
}

func TestTheProbesThingsReachThoseWhoMaySeeThem(t *testing.T) {
	s := serve(t, host.Config{Data: t.TempDir(), Impair: host.Impair{JitterMS: 5, LossPercent: 10}}, probe)
	ann, _ := s.dial("ann", "")
	for x := range 200 {
		s.must(ann.SendJSON("probe.Put", fmt.Appendf(nil, `{"key":%d,"x":%d,"secret":"hers"}`, x%2, x)))
	}
	s.wantThings(ann, `probe.Thing{"key":0,"x":198,"secret":"hers"}`, `probe.Thing{"key":1,"x":199,"secret":"hers"}`)
	bob, _ := s.dial("bob", "")
	s.wantThings(bob, `probe.Thing{"key":0,"x":198}`, `probe.Thing{"key":1,"x":199}`)
	s.must(bob.SendJSON("probe.Put", []byte(`{"key":1,"x":199,"secret":"his"}`)))
	s.must(bob.SendJSON("probe.Drop", []byte(`{"key":0}`)))
	s.wantThings(bob, `probe.Thing{"key":1,"x":199,"secret":"his"}`)
	s.wantThings(ann, `probe.Thing{"key":1,"x":199}`)

	for range 2 {
		if reply, err := ann.CallJSON(t.Context(), "probe.Earn", nil, client.Once("first")); err != nil || string(reply) != `{"total":1}` {
			t.Errorf("an Earn with a key gave %s and %v", reply, err)
		}
	}
}
