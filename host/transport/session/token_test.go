package session_test

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/thwonk-host/thwonk/host/transport/session"
)

var secret = []byte("0123456789abcdef0123456789abcdef")

func sign(method jwt.SigningMethod, key any, claims jwt.MapClaims) string {
	return must(jwt.NewWithClaims(method, claims).SignedString(key))
}

func TestATokenLastsItsLifetime(t *testing.T) {
	before := time.Now()
	token := must(session.NewToken(secret, "Zoë", time.Millisecond))
	if account, err := session.VerifyToken(secret, token, before.Add(time.Millisecond-1)); account != "Zoë" {
		t.Errorf("got %q and %v", account, err)
	}
	if _, err := session.VerifyToken(secret, token, time.Now().Add(2*time.Second)); err == nil {
		t.Error("it did not expire")
	}
}

func TestTokensThatAreRefused(t *testing.T) {
	now := time.Now()
	later := now.Add(time.Hour).Unix()
	good := jwt.MapClaims{"sub": "ada", "exp": later}
	hs256 := func(claims jwt.MapClaims) string { return sign(jwt.SigningMethodHS256, secret, claims) }
	for token, want := range map[string]string{
		"junk": "not a JWT",
		sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, good): "HS256",
		sign(jwt.SigningMethodHS512, secret, good):                          "HS256",
		sign(jwt.SigningMethodHS256, []byte("other"), good):                 "secret",
		hs256(jwt.MapClaims{"sub": "ada"}):                                  "exp claim",
		hs256(jwt.MapClaims{"sub": "ada", "exp": now.Unix()}):               "expired at",
		hs256(jwt.MapClaims{"sub": "ada", "exp": later, "nbf": later - 60}): "not valid before",
		hs256(jwt.MapClaims{"sub": "ada", "exp": later * 1000}):             "not milliseconds",
		hs256(jwt.MapClaims{"exp": later}):                                  "sub claim",
		hs256(jwt.MapClaims{"sub": 7, "exp": later}):                        "a string for sub",
		hs256(jwt.MapClaims{"sub": "a\nb", "exp": later}):                   "control characters",
		hs256(jwt.MapClaims{"sub": strings.Repeat("a", 129), "exp": later}): "128 bytes",
		hs256(jwt.MapClaims{"sub": "guest:abc", "exp": later}):              "kept for guests",
	} {
		if account, err := session.VerifyToken(secret, token, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %q and %v", want, account, err)
		}
	}
	if _, err := session.VerifyToken(nil, sign(jwt.SigningMethodHS256, []byte{}, good), now); err == nil {
		t.Error("an empty secret was accepted")
	}
	if _, err := session.VerifyToken(secret, hs256(jwt.MapClaims{"sub": "ada", "exp": later, "nbf": now.Unix() + 5, "iat": now.Unix() + 5}), now); err != nil {
		t.Errorf("a backend whose clock is a little ahead was refused: %v", err)
	}
	if _, err := session.VerifyToken(secret, hs256(jwt.MapClaims{"sub": "ada", "exp": later, "jti": 7, "iss": 7, "aud": 7, "iat": "today"}), now); err != nil {
		t.Errorf("other claims were not ignored: %v", err)
	}
}

func TestNewTokenRefusesWhatCouldNotSignIn(t *testing.T) {
	for _, c := range []struct {
		secret  []byte
		account string
		ttl     time.Duration
	}{{secret[:31], "ada", time.Hour}, {secret, "", time.Hour}, {secret, "guest:abc", time.Hour}, {secret, "ada", 0}} {
		if _, err := session.NewToken(c.secret, c.account, c.ttl); err == nil {
			t.Errorf("minted one for %+v", c)
		}
	}
}

func TestAPassIsForOneRoomAndAShortWhile(t *testing.T) {
	pass, now := must(session.NewPass(secret, "ada", "cellar")), time.Now()
	if account, err := session.VerifyPass(secret, pass, "cellar", now); account != "ada" || !session.IsPass(pass) {
		t.Errorf("got %q and %v", account, err)
	}
	token := must(session.NewToken(secret, "ada", time.Hour))
	for name, try := range map[string]func() (string, error){
		"for another room":  func() (string, error) { return session.VerifyPass(secret, pass, "vault", now) },
		"a minute later":    func() (string, error) { return session.VerifyPass(secret, pass, "cellar", now.Add(time.Minute)) },
		"as a token":        func() (string, error) { return session.VerifyToken(secret, strings.TrimPrefix(pass, "pass."), now) },
		"made from a token": func() (string, error) { return session.VerifyPass(secret, "pass."+token, "cellar", now) },
	} {
		if _, err := try(); err == nil {
			t.Error("a pass was accepted", name)
		}
	}
}
