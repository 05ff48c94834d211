// Package admin serves the operator's HTTP API. Every request needs the
// server's token, on loopback too.
//
// It imports dispatch and loader.
package admin

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/loader"
)

// Server is what the API operates.
type Server interface {
	Plugins() []loader.Status
	Health() error
	Export(ctx context.Context, account string) ([]byte, error)
	Erase(ctx context.Context, account string) error
}

// Handler returns the API.
func Handler(token string, server Server) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/plugins", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusOK, server.Plugins())
	})
	mux.HandleFunc("GET /api/health", func(w http.ResponseWriter, _ *http.Request) {
		conclude(w, map[string]string{"store": "ok"}, server.Health())
	})
	mux.HandleFunc("GET /api/account", func(w http.ResponseWriter, r *http.Request) {
		exported, err := server.Export(r.Context(), r.URL.Query().Get("name"))
		conclude(w, json.RawMessage(exported), err)
	})
	mux.HandleFunc("DELETE /api/account", func(w http.ResponseWriter, r *http.Request) {
		name := r.URL.Query().Get("name")
		conclude(w, map[string]string{"erased": name}, server.Erase(r.Context(), name))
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

func conclude(w http.ResponseWriter, body any, err error) {
	switch {
	case errors.Is(err, dispatch.ErrBadName):
		respond(w, http.StatusBadRequest, map[string]string{"error": err.Error()})
	case err != nil:
		respond(w, http.StatusServiceUnavailable, map[string]string{"error": err.Error()})
	default:
		respond(w, http.StatusOK, body)
	}
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// A write fails only if the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}
