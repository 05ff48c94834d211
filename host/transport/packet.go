package transport

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
)

// The first byte of a packet.
const (
	packetHello    = 1 + iota // client: version, cookie, Noise message, padding
	packetCookie              // server: echo, cookie
	packetWelcome             // server: echo, Noise message
	packetRefusal             // server: echo, version
	packetToServer            // connection ID, packet number, sealed frames
	packetToClient            // packet number, sealed frames
	packetReset               // server: reset token
)

const (
	connIDSize = 4
	numberSize = 4 // a packet carries the low 32 bits of its number
	numberBits = 8 * numberSize
	tagSize    = 16

	toServerHeader = 1 + connIDSize + numberSize
	toClientHeader = 1 + numberSize
	// maxUnsealed is the most that a header and frames may come to.
	maxUnsealed = MaxPacket - tagSize
	// minToServer is the size of a packet that holds one challenge. A client
	// pads up to it, so no packet draws a larger one to an unproven address.
	minToServer = toClientHeader + 1 + challengeSize + tagSize
)

// expand returns the number nearest to expected whose low bits are low.
func expand(low uint32, bits int, expected int64) int64 {
	shift := 64 - bits
	return expected + (int64(low)-expected)<<shift>>shift
}

// sealer protects one direction of a connection, as Noise's AESGCM cipher
// would, but without allocating.
type sealer struct {
	aead  cipher.AEAD
	nonce [12]byte
}

func newSealer(key [keySize]byte) sealer {
	aead, err := cipher.NewGCM(newBlock(key))
	if err != nil {
		panic(err) // AES has the block size that GCM needs
	}
	return sealer{aead: aead}
}

func newBlock(key [keySize]byte) cipher.Block {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // only a wrong length is refused
	}
	return block
}

// seal encrypts what follows the header in place and appends the tag.
func (s *sealer) seal(packet []byte, header int, number int64) []byte {
	binary.BigEndian.PutUint64(s.nonce[4:], uint64(number))
	sealed := s.aead.Seal(packet[header:header], s.nonce[:], packet[header:], packet[:header])
	return packet[:header+len(sealed)]
}

// open decrypts in place and returns the frames.
func (s *sealer) open(packet []byte, header int, number int64) ([]byte, error) {
	binary.BigEndian.PutUint64(s.nonce[4:], uint64(number))
	return s.aead.Open(packet[header:header], s.nonce[:], packet[header:], packet[:header])
}
