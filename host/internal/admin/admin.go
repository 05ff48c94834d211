// Package admin serves the operator's HTTP API. Every request needs a token, on
// loopback too.
//
// It imports dispatch, loader, registry and lines.
package admin

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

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

// Tokens is the secrets that open the API.
type Tokens struct {
	// Operator opens all of it, and Service only serviceRoutes.
	Operator, Service string
}

var serviceRoutes = []string{"POST /api/emit", "GET /api/account"}

// Handler returns the API.
func Handler(tokens Tokens, server Server, engine *dispatch.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/emit", func(w http.ResponseWriter, r *http.Request) { emit(w, r, engine) })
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
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bears := func(token string) bool {
			return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
		}
		switch _, route := mux.Handler(r); {
		case bears(tokens.Operator), bears(tokens.Service) && slices.Contains(serviceRoutes, route):
			mux.ServeHTTP(w, r)
		case bears(tokens.Service):
			refuse(w, http.StatusForbidden, "the service token opens only "+strings.Join(serviceRoutes, " and "))
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "send the token in server.json, or the service token, as Authorization: Bearer TOKEN")
		}
	})
}

func refuse(w http.ResponseWriter, status int, why string) {
	// Otherwise the answer would wait for the end of a body that is streamed.
	w.Header().Set("Connection", "close")
	respond(w, status, map[string]string{"error": why})
}

func conclude(w http.ResponseWriter, body any, err error) {
	switch {
	case errors.Is(err, dispatch.ErrBadName):
		refuse(w, http.StatusBadRequest, err.Error())
	case err != nil:
		refuse(w, http.StatusServiceUnavailable, err.Error())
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
