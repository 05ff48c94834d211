package transport

import "sync/atomic"

// Carrier is what a connection travels over.
type Carrier uint8

// The carriers.
const (
	UDP Carrier = iota
	WebSocket
	carriers
)

// String returns one lower-case word, fit for a metric's label.
func (k Carrier) String() string { return [carriers]string{"udp", "websocket"}[k] }

// Carrier returns what the connection travels over.
func (c *Conn) Carrier() Carrier {
	if c.web != nil {
		return WebSocket
	}
	return UDP
}

// Traffic counts sealed packets or WebSocket messages, without the headers of the layers below.
type Traffic struct{ PacketsSent, PacketsReceived, BytesSent, BytesReceived uint64 }

// Totals is the traffic of all connections so far, indexed by [Carrier].
type Totals [carriers]Traffic

type trafficTotals struct{ packetsSent, packetsReceived, bytesSent, bytesReceived atomic.Uint64 }

// Totals returns the traffic up to each hub's last Flush. Any goroutine may call it.
func (e *endpoint) Totals() (totals Totals) {
	for k := range totals {
		t := &e.totals[k]
		totals[k] = Traffic{t.packetsSent.Load(), t.packetsReceived.Load(), t.bytesSent.Load(), t.bytesReceived.Load()}
	}
	return totals
}

func (c *Conn) countSent(bytes int) {
	t := &c.hub.traffic[c.Carrier()]
	c.counts.PacketsSent++
	t.PacketsSent++
	c.counts.BytesSent += uint64(bytes)
	t.BytesSent += uint64(bytes)
}

func (c *Conn) countReceived(packets, bytes int) {
	t := &c.hub.traffic[c.Carrier()]
	c.counts.PacketsReceived += uint64(packets)
	t.PacketsReceived += uint64(packets)
	c.counts.BytesReceived += uint64(bytes)
	t.BytesReceived += uint64(bytes)
}

// publishTraffic touches the shared counters once a pass, not once a packet.
func (h *Hub) publishTraffic() {
	for k := range h.traffic {
		t, total := &h.traffic[k], &h.endpoint.totals[k]
		if t.PacketsSent > 0 {
			total.packetsSent.Add(t.PacketsSent)
			total.bytesSent.Add(t.BytesSent)
		}
		if t.PacketsReceived > 0 {
			total.packetsReceived.Add(t.PacketsReceived)
			total.bytesReceived.Add(t.BytesReceived)
		}
		*t = Traffic{}
	}
}
