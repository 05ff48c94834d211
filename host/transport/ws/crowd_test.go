package ws

import (
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

func TestOnlyACrowdWaitsForANapAndItsHubIsStillWoken(t *testing.T) {
	for senders, want := range map[int]bool{1: false, 2: true} {
		var c crowd
		sockets, now := make([]transport.Socket, senders), transport.Time(time.Hour)
		for i := range 100 {
			now = now.Add(nap / 20)
			c.heard(&sockets[i%senders], now, nil)
		}
		if c.crowded != want {
			t.Errorf("%d senders are a crowd: %v", senders, c.crowded)
		}
		woken := make(chan struct{})
		c.heard(&sockets[0], now, func() { close(woken) })
		select {
		case <-woken:
		case <-time.After(time.Minute):
			t.Fatal("the hub was not woken")
		}
		if c.heard(&sockets[0], now.Add(time.Second), nil); c.crowded {
			t.Error("there is still a crowd after a silence")
		}
	}
}
