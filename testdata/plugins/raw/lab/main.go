//go:build wasip1

// Lab is a guest for the sandbox's tests, written straight on the ABI. The
// message is a listener's argument, and its result is returned as the effects.
package main

import (
	"unsafe"

	"github.com/thwonk-host/thwonk/abi"
)

//go:wasmimport thwonk_v1 refuel
func refuel()

//go:wasmimport thwonk_v1 exchange
func exchange(request *byte, requestLen int32, answer *byte, answerCap int32) int32

var inbox, offer, envelope, result []byte

func span(b []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b))))<<32 | uint64(len(b))
}

//go:wasmexport thwonk_describe
func describe() uint64 {
	refuel()
	manifest := abi.Manifest{Name: "lab"}
	for _, l := range listeners {
		manifest.Listeners = append(manifest.Listeners, abi.Listener{Name: l.name, Type: "lab.Any"})
	}
	result = manifest.Encode()
	return span(result)
}

//go:wasmexport thwonk_reserve
func reserve(size int32) *byte {
	inbox = make([]byte, size)
	return &inbox[0]
}

//go:wasmexport thwonk_handle
func handle(listener, offerLen, messageLen int32) uint64 {
	offer, envelope = inbox[:offerLen], inbox[offerLen+messageLen:]
	result = listeners[listener].run(inbox[offerLen : offerLen+messageLen])
	return span(result)
}

// Linters do not know that the host calls these.
var _, _, _ = describe, reserve, handle

func main() {}
