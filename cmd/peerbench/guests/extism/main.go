//go:build wasip1

// Extism is the dispatch workload as an Extism plugin. It calls the kernel's
// functions as Extism's Go kit does, and keeps its counts in its own memory,
// which is faster than Extism's variables.
package main

import (
	"encoding/binary"

	"github.com/thwonk-host/thwonk/cmd/peerbench/kill"
)

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoad8(offset uint64) uint32

//go:wasmimport extism:host/env input_load_u64
func inputLoad64(offset uint64) uint64

//go:wasmimport extism:host/user unlock
func unlock(killer, count uint64)

var (
	counts = map[uint64]uint64{}
	input  [128]byte
)

// The linter does not count an export as a use.
var _ = onKill

//go:wasmexport on_kill
func onKill() int32 {
	length, at := inputLength(), uint64(0)
	for ; at+8 <= length; at += 8 {
		binary.LittleEndian.PutUint64(input[at:], inputLoad64(at))
	}
	for ; at < length; at++ {
		input[at] = byte(inputLoad8(at))
	}
	k := kill.Decode(input[:length])
	count := counts[k.Killer] + 1
	if counts[k.Killer] = count; count%kill.UnlockEvery == 0 {
		unlock(k.Killer, count)
	}
	return 0
}

func main() {}
