package demo

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func TestWriteKeepsEditsAndRenewsTheRest(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a copy")
	must(t, Write(dir, true))
	fresh, err := originals(true)
	must(t, err)

	// As if an older binary had written four files, of which two were then edited.
	ledger, err := readLedger(dir)
	must(t, err)
	for name, now := range map[string]string{"arena/tick.go": "old", "arena/shots.go": "mine", "arena/gone.go": "old", "arena/kept.go": "mine"} {
		ledger[name] = hashOf([]byte("old"))
		must(t, writeFile(filepath.Join(dir, name), []byte(now)))
	}
	must(t, writeLedger(dir, ledger))
	must(t, os.Remove(filepath.Join(dir, "chat", "chat.toml")))

	// A run with no Go in between must lose nothing either.
	for _, source := range []bool{false, true, true} {
		must(t, Write(dir, source))
	}
	for name, want := range map[string]string{
		"arena/tick.go": string(fresh["arena/tick.go"]), "chat/chat.toml": string(fresh["chat/chat.toml"]),
		"arena/shots.go": "mine", "arena/kept.go": "mine", ".gitignore": "*\n",
	} {
		if got := read(t, dir, name); got != want {
			t.Errorf("%s holds %.40q, not %.40q", name, got, want)
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "arena", "gone.go")); err == nil {
		t.Error("a file that is no longer part of the game stayed")
	}

	must(t, writeFile(filepath.Join(dir, ledgerFile), []byte("{")))
	must(t, Write(dir, true))
	if got := read(t, dir, "arena", "shots.go"); got != "mine" {
		t.Errorf("with a damaged ledger, an edit became %.40q", got)
	}
}

func TestWriteRefusesAnotherFolder(t *testing.T) {
	dir := t.TempDir()
	must(t, writeFile(filepath.Join(dir, "notes.txt"), nil))
	if err := Write(dir, true); err == nil || !strings.Contains(err.Error(), "name another folder") {
		t.Errorf("got %v", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder now holds %v", entries)
	}
}

func TestEachHintNamesOnePlace(t *testing.T) {
	dir := t.TempDir()
	must(t, Write(dir, true))
	if hint := NextHint(dir, false); hint == nil || filepath.Ext(hint.File) != ".toml" {
		t.Errorf("with no Go the hint is %+v", hint)
	}
	for _, want := range hints {
		hint := NextHint(dir, true)
		if hint == nil || hint.Old != want.Old {
			t.Fatalf("got %+v, want %+v", hint, want)
		}
		text := read(t, hint.File)
		if strings.Count(text, hint.Old) != 1 || !strings.Contains(strings.Split(text, "\n")[hint.Line-1], hint.Old) {
			t.Errorf("%+v is not the one place in:\n%s", hint, text)
		}
		must(t, writeFile(hint.File, []byte(strings.Replace(text, hint.Old, hint.New, 1))))
	}
	if hint := NextHint(dir, true); hint != nil {
		t.Errorf("%+v is left", hint)
	}
}

func TestPage(t *testing.T) {
	var page Page
	handler := page.Handler()
	ask := func(method, path, body, site string) *httptest.ResponseRecorder {
		request, response := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Sec-Fetch-Site", site)
		handler.ServeHTTP(response, request)
		return response
	}
	signIn := func(name string) *httptest.ResponseRecorder {
		return ask(http.MethodPost, "/signin", name, "same-origin")
	}

	if got := signIn("ann").Code; got != http.StatusServiceUnavailable {
		t.Errorf("before the server has started: %d", got)
	}
	page.SignInWith(func(account string) (string, error) { return "for " + account, nil })
	for _, name := range []string{"ann", "<b>Zoë</b>", "Sly Fox", strings.Repeat("🦊", maxName)} {
		if got := signIn(" " + name + "\n").Body.String(); got != "for "+name {
			t.Errorf("%q: %s", name, got)
		}
	}
	for _, name := range []string{"", "  ", BotPrefix + "Zap", "a\nb", "a\u202eb", "\xff", strings.Repeat("a", maxName+1), "a" + strings.Repeat(" ", maxNameBytes)} {
		if got := signIn(name).Code; got != http.StatusBadRequest {
			t.Errorf("%q: %d", name, got)
		}
	}
	if got := ask(http.MethodPost, "/signin", "ann", "cross-site").Code; got != http.StatusForbidden {
		t.Errorf("from another site: %d", got)
	}

	page.Update(func(s *Status) { s.Edition = 3 })
	var status Status
	must(t, json.Unmarshal(ask(http.MethodGet, "/status", "", "").Body.Bytes(), &status))
	if status.Edition != 3 {
		t.Errorf("the status is %+v", status)
	}
	if index := ask(http.MethodGet, "/", "", ""); !strings.Contains(index.Body.String(), "<canvas") || index.Header().Get("Content-Security-Policy") != policy {
		t.Errorf("the page came with %v:\n%s", index.Header(), index.Body)
	}
}
