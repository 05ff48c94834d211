package netsim

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

func TestLinkDoesWhatItsConditionsSay(t *testing.T) {
	const packets = 100_000
	packet := make([]byte, 100)
	for _, conditions := range []Conditions{{Loss: 0.2}, {Loss: 0.2, Burst: 4}, {Duplicate: 0.1, Corrupt: 0.3}} {
		link := NewLink(conditions, 1)
		var lost, bursts, arrived, corrupt float64
		wasLost := false
		for range packets {
			before := arrived
			link.carry(packet, 0, func(data []byte, _ transport.Time) {
				arrived++
				if !bytes.Equal(data, packet) {
					corrupt++
				}
			})
			isLost := arrived == before
			if isLost {
				lost++
			}
			if isLost && !wasLost {
				bursts++
			}
			wasLost = isLost
		}
		for name, pair := range map[string][2]float64{
			"loss":      {lost / packets, conditions.Loss},
			"duplicate": {arrived/(packets-lost) - 1, conditions.Duplicate},
			"corrupt":   {corrupt / arrived, conditions.Corrupt},
			"burst":     {min(lost/max(bursts, 1), 10*conditions.Burst), conditions.Burst},
		} {
			if math.Abs(pair[0]-pair[1]) > pair[1]/20 {
				t.Errorf("%+v: %s is %.3f", conditions, name, pair[0])
			}
		}
	}
}

func TestNarrowLinkQueuesAndThenDrops(t *testing.T) {
	link := NewLink(Conditions{Latency: time.Second, Bandwidth: 1000, Queue: 250 * time.Millisecond}, 1)
	var arrivals []time.Duration
	for range 10 {
		link.carry(make([]byte, 100), 0, func(_ []byte, at transport.Time) { arrivals = append(arrivals, at.Sub(0)) })
	}
	if len(arrivals) != 3 || arrivals[2] != 1300*time.Millisecond {
		t.Errorf("arrivals at %v", arrivals)
	}
}
