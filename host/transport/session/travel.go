package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"strings"
	"time"
)

const (
	// MaxNodes is the most addresses in one list of nodes.
	MaxNodes = 8
	// passLife covers the wait for a dead node's lease on the way.
	passLife   = 30 * time.Second
	passPrefix = "pass."
)

// Why a client that has been in a room signs in again.
const (
	WhySent    = "sent"    // a redirect told it to
	WhyStopped = "stopped" // its node closed the connection with CodeShutdown
	WhyLost    = "lost"    // its node has fallen silent, or no longer knows it
)

// Redirect sends a client on to another node of a cluster.
type Redirect struct {
	// Address is a URL for the carrier that the client uses.
	Address, Room string
	// Pass, unless it is empty, stands in for the client's token there.
	Pass string
}

// Append appends the whole frame.
func (r Redirect) Append(b []byte) []byte {
	return appendFields(append(b, byte(KindRedirect)), r.Address, r.Room, r.Pass)
}

// ParseRedirect reads the body of a frame. It ignores what follows the fields that it knows.
func ParseRedirect(body []byte) (r Redirect, err error) {
	_, err = readFields(body, &r.Address, &r.Room, &r.Pass)
	return r, err
}

// NodesFrame returns the frame that tells a client where else it can sign in.
func NodesFrame(addresses []string) []byte {
	return appendFields([]byte{byte(KindNodes)}, addresses...)
}

// ParseNodes reads the body of that frame, up to MaxNodes addresses.
func ParseNodes(body []byte) (addresses []string, err error) {
	for len(body) > 0 && len(addresses) < MaxNodes {
		var address string
		if body, err = readFields(body, &address); err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// NewPass returns a short-lived token that is good for one room only.
func NewPass(secret []byte, account, room string) (string, error) {
	if err := CheckSecret(secret); err != nil {
		return "", err
	}
	token, err := NewToken(passKey(secret, room), account, passLife)
	return passPrefix + token, err
}

// IsPass tells a pass from a token.
func IsPass(token string) bool { return strings.HasPrefix(token, passPrefix) }

// VerifyPass is VerifyToken for a pass.
func VerifyPass(secret []byte, pass, room string, now time.Time) (account string, err error) {
	if err := CheckSecret(secret); err != nil {
		return "", err
	}
	return VerifyToken(passKey(secret, room), strings.TrimPrefix(pass, passPrefix), now)
}

func passKey(secret []byte, room string) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("thwonk pass for " + room))
	return mac.Sum(nil)
}
