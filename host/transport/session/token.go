package session

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"

	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// minSecretBytes is the size of SHA-256. Anyone who has a token can guess a short secret offline.
	minSecretBytes = 32
	// clockLeeway allows for a backend whose clock is ahead. Expiry gets none.
	clockLeeway = time.Minute
	// latestExpiry is in the year 5138 as seconds, and in 1973 as milliseconds.
	latestExpiry = 1e11
)

// tokenClaims hides the library's own fields for the claims that are ignored,
// which would refuse a token for such things as a numeric jti.
type tokenClaims struct {
	jwt.RegisteredClaims
	Issuer   any `json:"iss"`
	Audience any `json:"aud"`
	IssuedAt any `json:"iat"`
	ID       any `json:"jti"`
}

// CheckSecret says why secret cannot sign tokens, if it cannot.
func CheckSecret(secret []byte) error {
	if len(secret) < minSecretBytes {
		return fmt.Errorf("the token secret has %d bytes: use at least %d random ones", len(secret), minSecretBytes)
	}
	return nil
}

// NewToken returns a token that signs account in until ttl has passed, rounded
// up to a second. It is a JWT signed with HS256, with the claims sub and exp.
func NewToken(secret []byte, account string, ttl time.Duration) (string, error) {
	if err := errors.Join(CheckSecret(secret), checkAccount(account)); err != nil {
		return "", err
	}
	if ttl <= 0 {
		return "", fmt.Errorf("a token's lifetime must be positive, not %v", ttl)
	}
	expiry := jwt.NewNumericDate(time.Now().Add(ttl).Add(time.Second - 1))
	return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{Subject: account, ExpiresAt: expiry}).SignedString(secret)
}

// VerifyToken returns the account that an untrusted token signs in. No error
// quotes a token.
func VerifyToken(secret []byte, token string, now time.Time) (account string, err error) {
	if err := CheckSecret(secret); err != nil {
		return "", err
	}
	var claims tokenClaims
	_, err = jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return secret, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithoutClaimsValidation())
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return "", errors.New("the token is not a JWT with a string for sub and a number for exp: check that it was copied whole")
	case err != nil:
		return "", errors.New("the token was not signed with this server's secret and HS256")
	case claims.ExpiresAt == nil:
		return "", errors.New("the token never expires: give it an exp claim")
	case claims.ExpiresAt.Unix() > latestExpiry:
		return "", errors.New("the token's exp is thousands of years away: give it in seconds, not milliseconds")
	case !now.Before(claims.ExpiresAt.Time):
		return "", fmt.Errorf("the token expired at %s: get a new one", claims.ExpiresAt.UTC().Format(time.RFC3339))
	case claims.NotBefore != nil && now.Add(clockLeeway).Before(claims.NotBefore.Time):
		return "", fmt.Errorf("the token is not valid before %s", claims.NotBefore.UTC().Format(time.RFC3339))
	}
	if err := checkAccount(claims.Subject); err != nil {
		return "", fmt.Errorf("the token's sub claim: %w", err)
	}
	return claims.Subject, nil
}

func checkAccount(name string) error {
	switch {
	case name == "" || len(name) > registry.MaxAccountBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the account %.64q must be 1 to %d bytes of UTF-8 with no control characters", name, registry.MaxAccountBytes)
	case strings.HasPrefix(name, GuestPrefix):
		return fmt.Errorf("the account %q starts with %q, which is kept for guests: choose another name", name, GuestPrefix)
	}
	return nil
}
