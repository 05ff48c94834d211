// Package admin serves the operator's HTTP API. Every request needs the
// server's token, on loopback too.
//
// It imports loader.
package admin

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"

	"github.com/thwonk-host/thwonk/host/internal/loader"
)

// Handler returns the API.
func Handler(token string, plugins *loader.Loader) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/plugins", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, plugins.Status())
	})
	want := []byte("Bearer " + token)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), want) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			respond(w, http.StatusUnauthorized, map[string]string{"error": "send the token in server.json as Authorization: Bearer TOKEN"})
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// A write fails only if the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}
