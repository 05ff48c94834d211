package host

import (
	"log/slog"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/store/storetest"
	"github.com/thwonk-host/thwonk/internal/natstest"
)

func TestAPluginsBanReachesOtherNodes(t *testing.T) {
	config := Config{Store: storetest.Postgres(t), Cluster: Cluster{NATS: natstest.Start(t).URL, LeaseSeconds: 20}, Log: slog.New(slog.DiscardHandler)}
	var nodes [2]*Host
	for i := range nodes {
		node, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		defer node.Close()
		nodes[i] = node
	}
	until := time.Now().Add(time.Hour)
	nodes[0].bans.Ban("eve", until, "")
	for end := time.Now().Add(time.Minute); len(nodes[1].bans.List()) == 0 && time.Now().Before(end); {
		time.Sleep(5 * time.Millisecond)
	}
	_, during := nodes[1].bans.Banned("eve", until.Add(-time.Second))
	if _, after := nodes[1].bans.Banned("eve", until.Add(time.Second)); !during || after {
		t.Errorf("on the other node the ban holds before its end: %v, and after it: %v", during, after)
	}
}
