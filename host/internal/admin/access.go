package admin

import (
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
)

// Tokens is the secrets that open the API.
type Tokens struct {
	// Operator opens all of it, and Service only serviceRoutes.
	Operator, Service string
}

var serviceRoutes = []string{"POST /api/emit", "GET /api/account", "GET /metrics"}

// ServeHTTP gives every answer headers that keep other pages from using it.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	a.open.ServeHTTP(w, r)
}

// guard lets a request through if it has a token for its route.
func (a *API) guard(w http.ResponseWriter, r *http.Request) {
	bears := func(token string) bool {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
	}
	switch _, route := a.guarded.Handler(r); {
	case crossOrigin(r):
		refuse(w, fail(http.StatusForbidden, "a page of another origin may not use the admin API"))
	case bears(a.Tokens.Operator), bears(a.Tokens.Service) && slices.Contains(serviceRoutes, route):
		a.guarded.ServeHTTP(w, r)
	case bears(a.Tokens.Service):
		refuse(w, fail(http.StatusForbidden, "the service token opens only %s", strings.Join(serviceRoutes, ", ")))
	default:
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, fail(http.StatusUnauthorized, "send the token in server.json, or the service token, as Authorization: Bearer TOKEN"))
	}
}

// crossOrigin asks as if for a POST, since the library lets every GET through.
func crossOrigin(r *http.Request) bool {
	post := *r
	post.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&post) != nil
}
