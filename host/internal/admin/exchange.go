package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/loader"
)

// endpoint is a route whose answer is one JSON value.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if body, err := e(r); err != nil {
		refuse(w, err)
	} else {
		respond(w, http.StatusOK, body)
	}
}

// failure is an error that knows its status.
type failure struct {
	error
	status int
}

func fail(status int, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), status}
}

func statusOf(err error) int {
	switch known, ok := errors.AsType[failure](err); {
	case ok:
		return known.status
	case errors.Is(err, dispatch.ErrBadName):
		return http.StatusBadRequest
	case errors.Is(err, dispatch.ErrNotOpen):
		return http.StatusNotFound
	case errors.Is(err, loader.ErrRefused):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

func refuse(w http.ResponseWriter, err error) {
	// Otherwise the answer would wait for the end of a body that is streamed.
	w.Header().Set("Connection", "close")
	respond(w, statusOf(err), map[string]string{"error": err.Error()})
}

func respond(w http.ResponseWriter, status int, body any) {
	text, err := json.Marshal(body)
	if err != nil {
		refuse(w, failure{err, http.StatusInternalServerError})
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A write fails only if the caller has gone.
	_, _ = w.Write(append(text, '\n'))
}

// readBody refuses a body of over limit bytes, unread if it states its length.
func readBody(r *http.Request, limit int, advice string) (body []byte, err error) {
	if r.ContentLength <= int64(limit) {
		if body, err = io.ReadAll(io.LimitReader(r.Body, int64(limit)+1)); err != nil {
			return nil, fail(http.StatusBadRequest, "the body broke off: %w", err)
		}
	}
	if max(int64(len(body)), r.ContentLength) > int64(limit) {
		return nil, fail(http.StatusRequestEntityTooLarge, "the body is over %d bytes: %s", limit, advice)
	}
	return body, nil
}

// query is a request's parameters. err is the first thing wrong with them.
type query struct {
	url.Values
	err error
}

// readQuery takes a misspelt filter for an error, and not for no filter.
func readQuery(r *http.Request, known ...string) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &query{Values: values}
	if err != nil {
		q.reject("the query is malformed: %w", err)
	}
	for name, given := range values {
		if !slices.Contains(known, name) {
			q.reject("there is no parameter %.64q; this route takes %s", name, strings.Join(known, ", "))
		} else if len(given) > 1 {
			q.reject("%s is given %d times", name, len(given))
		}
	}
	return q
}

func (q *query) reject(format string, args ...any) {
	if q.err == nil {
		q.err = fail(http.StatusBadRequest, format, args...)
	}
}

func (q *query) number(name string, usual, most int) int {
	if q.Get(name) == "" {
		return usual
	}
	n, err := strconv.Atoi(q.Get(name))
	if err != nil || n < 0 || n > most {
		q.reject("%s is %.64q; it must be a whole number from 0 to %d", name, q.Get(name), most)
	}
	return n
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
