package transport

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/url"
)

const (
	keySize   = 32
	urlScheme = "thwonk"
)

// PrivateKey is a server's lasting X25519 secret. Any 32 random bytes are one.
type PrivateKey [keySize]byte

// PublicKey is what a client knows its server by.
type PublicKey [keySize]byte

// NewPrivateKey returns a fresh key.
func NewPrivateKey() PrivateKey {
	var key PrivateKey
	rand.Read(key[:])
	return key
}

// Public returns the key to give to clients.
func (k PrivateKey) Public() PublicKey {
	private, err := ecdh.X25519().NewPrivateKey(k[:])
	if err != nil {
		panic(err) // only a wrong length is refused
	}
	return PublicKey(private.PublicKey().Bytes())
}

// String returns the key as it stands in a URL.
func (k PublicKey) String() string { return base64.RawURLEncoding.EncodeToString(k[:]) }

// URL names a server: thwonk://KEY@HOST:PORT.
type URL struct {
	Key PublicKey
	// Address is HOST:PORT, with an IPv6 host in brackets.
	Address string
}

// ParseURL reads the form that [URL.String] writes.
func ParseURL(text string) (URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != urlScheme || u.User == nil || u.Hostname() == "" || u.Port() == "" {
		return URL{}, fmt.Errorf("%q is not a server URL: write it as thwonk://KEY@HOST:PORT", text)
	}
	key, err := base64.RawURLEncoding.DecodeString(u.User.Username())
	if err != nil || len(key) != keySize {
		return URL{}, fmt.Errorf("the key in %q is damaged: copy the whole URL from the server again", text)
	}
	return URL{Key: PublicKey(key), Address: u.Host}, nil
}

func (u URL) String() string {
	return (&url.URL{Scheme: urlScheme, User: url.User(u.Key.String()), Host: u.Address}).String()
}
