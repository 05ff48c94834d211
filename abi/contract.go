// Package abi is the contract between the host and a plugin: the names, the
// operations, the manifest and the msgpack primitives that both sides use.
// docs/abi.md describes the same contract for guests in other languages.
//
// It is compiled into every plugin, so it imports the standard library only.
package abi

import "time"

// Version is the ABI version that this package describes.
const Version = 1

// A plugin's imports. The module's name carries the ABI version, so the host
// can tell it without running any code.
const (
	ImportModulePrefix = "thwonk_v"
	ImportModule       = ImportModulePrefix + "1"

	// ImportRefuel is () -> (). Every plugin imports it, because the metering
	// code that the host injects calls it. Calling it yourself is harmless.
	ImportRefuel = "refuel"

	// ImportExchange is (request, requestLen, answer, answerCap i32) -> i32.
	// It returns the answer's length, or -1 if the transaction has failed. An
	// answer longer than answerCap is not written; an empty request asks for
	// the last answer again.
	ImportExchange = "exchange"
)

// A plugin's exports. A span is a pointer in the high half of an i64 and a
// length in the low half.
const (
	// ExportMemory is the plugin's one linear memory.
	ExportMemory = "memory"
	// ExportInitialize is () -> (). It is optional and runs first.
	ExportInitialize = "_initialize"
	// ExportDescribe is () -> span of the Manifest.
	ExportDescribe = "thwonk_describe"
	// ExportConfigure is (settingsLen i32) -> span of why they are refused, or of
	// nothing. It is optional. The inbox holds the schema's struct Settings, and
	// the manifest that follows may depend on it.
	ExportConfigure = "thwonk_configure"
	// ExportReserve is (size i32) -> i32. It returns the inbox, which holds at
	// least size bytes and stays in place until the next reserve.
	ExportReserve = "thwonk_reserve"
	// ExportHandle is (listener, offerLen, messageLen i32) -> span of the
	// effects. The inbox holds the offer, the message and the envelope.
	ExportHandle = "thwonk_handle"
)

// TypeID identifies a message type or an object class.
type TypeID uint32

// IDOf derives a type's ID from its qualified name, by 32-bit FNV-1a.
func IDOf(qualifiedName string) TypeID {
	id := uint32(2166136261)
	for i := range len(qualifiedName) {
		id = (id ^ uint32(qualifiedName[i])) * 16777619
	}
	return TypeID(id)
}

// Program is a plugin's code, Wasm or native. It is safe for concurrent use.
type Program interface {
	Manifest() *Manifest
	// Start makes a fresh instance. If slow is not nil, it is called at most
	// once, when start-up has used more time than one call may.
	Start(slow func()) (Guest, error)
}

// Configurable is a Program whose schema may have a struct named Settings.
type Configurable interface {
	Program
	// Configure returns the program as it is with those canonical settings. The
	// receiver is of no further use.
	Configure(settings []byte) (Program, error)
}

// Guest is one instance of a plugin, used by one goroutine at a time.
type Guest interface {
	// Handle runs one listener. The effects are valid until the next call.
	// After an error the instance is unusable and must be closed.
	Handle(call *Call) (effects []byte, err error)
	Close()
}

// Call is one invocation of a listener.
type Call struct {
	// Listener indexes Manifest.Listeners.
	Listener int
	// Offer is an object that the listener will probably ask for, or empty.
	Offer    []byte
	Message  []byte
	Envelope []byte
	// Now is the room's time in nanoseconds since 1970.
	Now  int64
	Host Host
	// Spent is increased by the time that the call was charged for. A very
	// short call is not timed.
	Spent time.Duration
}

// Host answers a guest during a call.
type Host interface {
	// Exchange applies the effects in request and answers the query that ends
	// it. The answer is valid until the next exchange. When ok is false the
	// transaction has failed and the guest should return at once.
	Exchange(request []byte) (answer []byte, ok bool)
}
