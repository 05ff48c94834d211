//go:build wasip1

package plugin

import (
	_ "time/tzdata" // A guest has no files to read time zones from.
	"unsafe"
)

var (
	// current is the one transaction of this instance.
	current Tx
	// described keeps what a span points to alive while the host reads it.
	described []byte
)

//go:wasmimport thwonk_v1 refuel
func refuel()

//go:wasmimport thwonk_v1 exchange
//go:noescape
func exchange(request *byte, requestLen uint32, answer *byte, answerCap uint32) int32

// Linters do not know that the host calls the exports.
var _, _, _, _ = describe, configure, reserve, handle

type link struct{}

func (link) exchange(request, answer []byte) int {
	return int(exchange(unsafe.SliceData(request), uint32(len(request)), unsafe.SliceData(answer), uint32(len(answer))))
}

// With one transaction these are a constant address, which needs no checks.

func (*Tx) self() *Tx { return &current }

func (*record) owner() *Tx { return &current }

func span(b []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b))))<<32 | uint64(len(b))
}

//go:wasmexport thwonk_describe
func describe() uint64 {
	// The linker drops an import that nothing calls.
	refuel()
	described = program.Manifest().Encode()
	return span(described)
}

//go:wasmexport thwonk_configure
func configure(settingsLen uint32) uint64 {
	if described = nil; program.configure != nil {
		if err := program.configure(current.inbox[:settingsLen]); err != nil {
			described = []byte(err.Error())
		}
	}
	return span(described)
}

//go:wasmexport thwonk_reserve
func reserve(size uint32) *byte {
	current.reserve(int(size))
	return unsafe.SliceData(current.inbox)
}

// handle has a small frame, and what it calls sees to the stack.
//
//go:wasmexport thwonk_handle
//go:nosplit
func handle(listener, offerLen, messageLen uint32) (effects uint64) {
	defer reportPanic()
	current.begin(int(offerLen), int(offerLen+messageLen))
	if err := program.functions[listener](&current); err == nil && !current.busy {
		current.endPlainly()
		effects = uint64(uintptr(current.offerStart))<<32 | uint64(offerLen)
	} else {
		effects = span(current.end(err))
	}
	return effects
}

// reportPanic is no closure, which would cost every call more. So it cannot set
// the result, and hands the host its outcome by an exchange.
//
//go:nosplit
func reportPanic() {
	if current.running {
		current.link.exchange(current.recovered(recover()), nil)
	}
}
