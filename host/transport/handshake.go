package transport

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/flynn/noise"
)

const (
	// Version is that of the protocol in docs/protocol.md.
	Version = 1
	// prologue ties the handshake to this protocol and version.
	prologue = "thwonk/1"

	cookieSize = 16
	tokenSize  = 16
	// echoSize bytes of the client's ephemeral key come back in each answer to
	// a hello, so that only someone who saw it can answer.
	echoSize = 8

	// A hello is its kind, the version, a cookie, Noise's first message and
	// zeros up to MaxPacket, which proves that the path carries full packets.
	helloCookieAt = 2
	helloNoiseAt  = helloCookieAt + cookieSize
	helloNoise    = keySize + tagSize

	termsSize   = connIDSize + 8 + 4 + 4 + tokenSize
	welcomeSize = 1 + echoSize + keySize + termsSize + tagSize
)

var cipherSuite = noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256)

func newHandshake(random io.Reader, config noise.Config) (*noise.HandshakeState, error) {
	config.CipherSuite, config.Pattern = cipherSuite, noise.HandshakeNK
	config.Prologue, config.Random = []byte(prologue), random
	return noise.NewHandshakeState(config)
}

// terms is the sealed payload of a welcome.
type terms struct {
	id             uint32
	clock          Time
	timeout, grace time.Duration
	resetToken     [tokenSize]byte
}

func (t terms) append(p []byte) []byte {
	p = binary.BigEndian.AppendUint32(p, t.id)
	p = binary.BigEndian.AppendUint64(p, uint64(t.clock))
	p = binary.BigEndian.AppendUint32(p, uint32(t.timeout.Milliseconds()))
	p = binary.BigEndian.AppendUint32(p, uint32(t.grace.Milliseconds()))
	return append(p, t.resetToken[:]...)
}

func parseTerms(payload []byte) (t terms) {
	r := reader{rest: payload}
	t.id, t.clock = uint32(r.fixed(connIDSize)), Time(r.fixed(8))
	t.timeout = time.Duration(r.fixed(4)) * time.Millisecond
	t.grace = time.Duration(r.fixed(4)) * time.Millisecond
	copy(t.resetToken[:], r.rest)
	return t
}

func (c *Conn) setKeys(handshake *noise.HandshakeState, sending, receiving *noise.CipherState) {
	c.sealer, c.opener = newSealer(sending.UnsafeKey()), newSealer(receiving.UnsafeKey())
	copy(c.binding[:], handshake.ChannelBinding())
}
