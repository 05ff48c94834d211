package session

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"strings"
)

const (
	// Version numbers this protocol.
	Version = 1
	// MaxSignIn bounds a sign-in's room, version and token together, so that it
	// fits the transport's limit before admission.
	MaxSignIn = 8 << 10
	// GuestPrefix starts the account of every guest, and of nobody else.
	GuestPrefix = "guest:"
	// guestDigestBytes makes it hopeless to search for a key with another's name.
	guestDigestBytes = 15
	// guestContext keeps a guest's signature from meaning anything elsewhere.
	guestContext = "thwonk guest sign-in"
)

// ErrVersion is the error for a sign-in in another version of the protocol.
var ErrVersion = errors.New("update the older one")

// SignIn is a client's first frame. It has a Token, or else a GuestKey and a Signature.
type SignIn struct {
	// Room is empty for the main room.
	Room string
	// ClientVersion is the version of the game, not of the protocol.
	ClientVersion       string
	Token               string
	GuestKey, Signature string
	// A client that comes back by itself gives the Stay of its last welcome, and
	// WhySent, WhyStopped or WhyLost.
	Stay, Why string
}

// Append appends the whole frame.
func (s SignIn) Append(b []byte) []byte {
	b = appendFields(append(b, byte(KindSignIn), Version), s.Room, s.ClientVersion, s.Token, s.GuestKey, s.Signature)
	if s.Stay != "" {
		b = appendFields(b, s.Stay, s.Why)
	}
	return b
}

// ParseSignIn reads the body of a frame. It ignores what follows the fields that it knows.
func ParseSignIn(body []byte) (s SignIn, err error) {
	if len(body) == 0 {
		return s, errMalformed
	}
	if body[0] != Version {
		return s, fmt.Errorf("the client speaks session version %d and the server version %d: %w", body[0], Version, ErrVersion)
	}
	rest, err := readFields(body[1:], &s.Room, &s.ClientVersion, &s.Token, &s.GuestKey, &s.Signature)
	s.Stay, s.Why = readOptional(rest)
	return s, err
}

// SignAsGuest proves on the connection with that binding that the client has key.
func (s *SignIn) SignAsGuest(key ed25519.PrivateKey, binding [32]byte) {
	s.GuestKey = string(key.Public().(ed25519.PublicKey))
	s.Signature = string(ed25519.Sign(key, guestStatement(binding)))
}

// VerifyGuest checks that proof and returns the guest's account.
func (s SignIn) VerifyGuest(binding [32]byte) (account string, err error) {
	key := ed25519.PublicKey(s.GuestKey)
	if len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, guestStatement(binding), []byte(s.Signature)) {
		return "", errors.New("the guest's signature does not match its key and this connection")
	}
	digest := sha256.Sum256(key)
	return GuestPrefix + strings.ToLower(base32.StdEncoding.EncodeToString(digest[:guestDigestBytes])), nil
}

func guestStatement(binding [32]byte) []byte { return append([]byte(guestContext), binding[:]...) }

// Welcome tells a client that it is in its room and knows the types.
type Welcome struct {
	Account, Room string
	// Stay is empty unless the server is a node of a cluster.
	Stay string
	// Kept says that the room has come from another node with the player in it.
	Kept bool
}

const keptWord = "kept"

// Append appends the whole frame.
func (w Welcome) Append(b []byte) []byte {
	b = appendFields(append(b, byte(KindWelcome)), w.Account, w.Room)
	switch {
	case w.Kept:
		return appendFields(b, w.Stay, keptWord)
	case w.Stay != "":
		return appendFields(b, w.Stay, "")
	}
	return b
}

// ParseWelcome reads the body of a frame. It ignores what follows the fields that it knows.
func ParseWelcome(body []byte) (w Welcome, err error) {
	rest, err := readFields(body, &w.Account, &w.Room)
	stay, seat := readOptional(rest)
	w.Stay, w.Kept = stay, seat == keptWord
	return w, err
}

// readOptional reads the two fields that a cluster adds, if both are there.
func readOptional(b []byte) (first, second string) {
	if _, err := readFields(b, &first, &second); err != nil {
		return "", ""
	}
	return first, second
}
