// Package kill is the message of the dispatch workload, with the flat decoder
// that every peer uses.
package kill

import (
	"encoding/binary"
	"math"
)

// UnlockEvery is how many kills earn an unlock.
const UnlockEvery = 100

// Kill travels as a msgpack array in its shortest spelling.
type Kill struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Killer, Victim uint64
	Weapon         string
	Damage         int32
	X, Y, Z        float32
}

// Decode trusts b, which spares the peers any validation.
func Decode(b []byte) (k Kill) {
	k.Killer, b = number(b[1:])
	k.Victim, b = number(b)
	end := 1 + int(b[0]&31)
	k.Weapon = string(b[1:end])
	damage, b := number(b[end:])
	k.Damage = int32(damage)
	k.X = math.Float32frombits(binary.BigEndian.Uint32(b[1:]))
	k.Y = math.Float32frombits(binary.BigEndian.Uint32(b[6:]))
	k.Z = math.Float32frombits(binary.BigEndian.Uint32(b[11:]))
	return k
}

func number(b []byte) (uint64, []byte) {
	switch b[0] {
	case 0xcc:
		return uint64(b[1]), b[2:]
	case 0xcd:
		return uint64(binary.BigEndian.Uint16(b[1:])), b[3:]
	}
	return uint64(b[0]), b[1:]
}
