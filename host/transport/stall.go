package transport

const (
	// maxStalls is how many round trips may lose a large packet while only
	// smaller ones get through. At 40% loss each way, chance alone does that less
	// than once in a million.
	maxStalls = 40
	// stallSizeStep is how finely packet sizes are told apart.
	stallSizeStep = 16
)

// stallWatch notices a path that swallows packets above some size. Pings would
// keep such a connection open for ever while its messages go nowhere.
type stallWatch struct {
	mark   int64 // the next loss counts once this packet or a later one is acknowledged
	total  int
	bySize [MaxPacket/stallSizeStep + 1]uint8 // losses since a packet as large arrived
}

func (w *stallWatch) acked(size int) {
	for class := size / stallSizeStep; class >= 0 && w.total > 0; class-- {
		w.total -= int(w.bySize[class])
		w.bySize[class] = 0
	}
}

// lost tells whether the connection is stalled.
func (w *stallWatch) lost(size int, largestAcked, next int64) bool {
	if largestAcked >= w.mark {
		w.mark = next
		w.bySize[size/stallSizeStep]++
		w.total++
	}
	return w.total >= maxStalls
}
