package abi

import "unsafe"

// Cursor points into a guest's memory, at a message or an object that the host
// has made canonical. Generated code reads through it with no bounds checks, which
// in Wasm cost more than the reading. It is not for any other use.
type Cursor unsafe.Pointer

// CursorAt returns the cursor that is offset bytes into inbox.
func CursorAt(inbox []byte, offset int) Cursor {
	return Advance(Cursor(unsafe.SliceData(inbox)), offset)
}

// Advance returns the cursor n bytes further on.
func Advance(c Cursor, n int) Cursor { return Cursor(unsafe.Add(unsafe.Pointer(c), n)) }

func changes(object Cursor) *[8]byte { return (*[8]byte)(Advance(object, ObjectChanged+1)) }

// Changed reports whether any field of an object is marked as changed.
func Changed(object Cursor) bool { return Word(changes(object)) != 0 }

// Mark marks a field as changed. It writes the whole mask, since a load stalls on a narrower store.
func Mark(object Cursor, field uint) { orWord(changes(object), 1<<(field^56)) }

// Inline calls f. Go inlines only tiny functions, but a function literal that is
// called once may be ten times larger, so generated code passes its short cuts
// through here. It does not nest. A Go call costs about 15 ns in Wasm.
func Inline(f func()) { f() }
