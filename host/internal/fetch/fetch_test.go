package fetch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

func TestOnlyListedHostsAreReached(t *testing.T) {
	unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an unlisted host was reached") }))
	defer unlisted.Close()
	listed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, unlisted.URL, http.StatusTemporaryRedirect)
		case "/round":
			http.Redirect(w, r, "/round", http.StatusTemporaryRedirect)
		case "/large":
			_, _ = w.Write(make([]byte, MaxBodyBytes+1))
		default:
			body, _ := io.ReadAll(r.Body)
			_, _ = io.WriteString(w, r.Method+r.Header.Get("X-Name")+string(body))
		}
	}))
	defer listed.Close()
	c, err := New([]string{listed.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for url, want := range map[string]string{
		listed.URL: "POST a b", listed.URL + "/away": "no grant", listed.URL + "/round": "too many redirects", listed.URL + "/large": "is over",
		unlisted.URL + "/secret": "no grant", listed.URL + "@" + unlisted.Listener.Addr().String(): "no grant", "ftp" + listed.URL[4:]: "must start with",
	} {
		_, body, err := c.Do(t.Context(), Request{Method: http.MethodPost, URL: url, Headers: map[string]string{"x-name": "a"}, Body: []byte(" b")})
		got := strings.Replace(string(body), "POST", "POST ", 1)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s gave %q, want %q", url, got, want)
		}
	}
	for _, host := range []string{"", "*.example.com", "https://example.com", "example.com/path"} {
		if _, err := New([]string{host}); err == nil {
			t.Errorf("%q was taken for a host", host)
		}
	}
}

func TestARedirectNeverChangesTheMethod(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.Header().Set("Location", "/end")
			w.WriteHeader(status)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.Method+string(body))
	}))
	defer server.Close()
	c, err := New([]string{server.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for _, redirect := range []int{301, 302, 303, 307, 308} {
		for method, sent := range map[string]string{"GET": "", "POST": " news", "PUT": " news", "DELETE": ""} {
			wantStatus, wantBody := http.StatusOK, method+sent
			if method != "GET" && redirect < 307 {
				wantStatus, wantBody = redirect, ""
			}
			status, body, err := c.Do(t.Context(), Request{Method: method, URL: server.URL + "/" + strconv.Itoa(redirect), Body: []byte(sent)})
			if err != nil || status != wantStatus || string(body) != wantBody {
				t.Errorf("%s with a %d gave %d %q, %v; want %d %q", method, redirect, status, body, err, wantStatus, wantBody)
			}
		}
	}
}
