// Package workload is deterministic work that runs both natively and in a
// guest, so that the results can be compared.
package workload

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// Run mixes maps, sorting, formatting, goroutines, panics and arithmetic.
func Run(seed int) []byte {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	words := make(chan string)
	go func() {
		defer close(words)
		for range 200 {
			words <- strings.Repeat(string(rune('a'+random.IntN(26))), random.IntN(40))
		}
	}()
	counts := map[string]int{}
	for word := range words {
		counts[word]++
	}
	sum := fnv.New64a()
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		_, _ = fmt.Fprintf(sum, "%q %d %.6f %d;", word, counts[word], math.Sqrt(float64(len(word))), divide(1000, len(word)%5))
	}
	return fmt.Appendf(nil, "%x %d", sum.Sum64(), fibonacci(10+seed%8))
}

func divide(a, b int) (quotient int) {
	defer func() {
		if recover() != nil {
			quotient = -1
		}
	}()
	return a / b
}

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

type record struct {
	killer, victim, count uint64
	weapon                []byte
	x, y, z               uint32
}

var effects [64]byte

// Record is shaped like a typical listener: it decodes a flat message of at
// least 40 bytes and an object of 8, and encodes a write.
func Record(message, object []byte) (out []byte) {
	defer func() {
		if recover() != nil {
			out = nil
		}
	}()
	return encode(decode(message, object))
}

//go:noinline
func decode(message, object []byte) (r record) {
	big := binary.BigEndian
	r.killer, r.victim, r.count = big.Uint64(message), big.Uint64(message[8:]), big.Uint64(object)
	r.x, r.y, r.z = big.Uint32(message[16:]), big.Uint32(message[20:]), big.Uint32(message[24:])
	r.weapon = message[28:]
	return r
}

//go:noinline
func encode(r record) []byte {
	out := binary.BigEndian.AppendUint64(effects[:0], r.killer)
	return append(binary.BigEndian.AppendUint64(out, r.count+1), r.weapon...)
}
