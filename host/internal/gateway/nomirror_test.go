package gateway_test

import (
	"testing"

	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestAClientWithNoMirrorGetsAnswersAndNoObjects(t *testing.T) {
	t.Parallel()
	f := start(t, gateway.Config{}).farm()
	ann := f.enter("ann")
	c, err := f.dial(client.Options{Token: f.token("bob"), NoMirror: true})
	f.must(err)
	bob := &farmer{&player{rig: f.rig, Client: c}, f}
	bob.run(func(tx *plugin.Tx) { farm.NewCow(tx, 1) })
	if seen, unseen := ann.cows(), bob.cows(); len(seen) != 1 || len(unseen) != 0 {
		t.Errorf("a client with a mirror has %d cows, and one without has %d", len(seen), len(unseen))
	}
}
