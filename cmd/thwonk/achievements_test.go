package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/thwonk-host/thwonk/sdk/gen"
)

// endpoint takes a webhook's posts, and hangs up on them until it is up.
type endpoint struct {
	mu      sync.Mutex
	up      bool
	refused int
	// accounts has the account of each delivery ID, and heard those taken.
	accounts map[string]string
	heard    map[string]bool
}

func (e *endpoint) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var post struct{ Data struct{ Account string } }
	if json.NewDecoder(r.Body).Decode(&post) != nil {
		panic(http.ErrAbortHandler)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.accounts[r.Header.Get("Webhook-Id")] = post.Data.Account; !e.up {
		e.refused++
		panic(http.ErrAbortHandler)
	}
	e.heard[post.Data.Account] = true
}

func (e *endpoint) locked(check func() bool) func() bool {
	return func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return check()
	}
}

// An operator with no Go code gives another game achievements. The server is
// killed halfway through the events, and again while the endpoint is down.
func TestAchievementsForAnotherGame(t *testing.T) {
	t.Parallel()
	var events [][]byte
	for line := range bytes.Lines(readShared(t, "deathmatch/events.jsonl")) {
		events = append(events, fmt.Appendf(nil, `{"id":"event-%d",%s`, len(events), line[1:]))
	}
	e := &endpoint{accounts: map[string]string{}, heard: map[string]bool{}}
	backend := httptest.NewServer(e)
	defer backend.Close()
	schema, err := os.ReadFile("../../examples/scoreboard/schema.xml")
	s := newSite(t)
	s.must(err)
	s.must(os.Remove(s.pluginFile()))
	for _, name := range []string{"achievements", "webhook"} {
		s.must(gen.Build("../../plugins/"+name, filepath.Join(s.plugins, name+".wasm")))
	}
	for name, text := range map[string]string{
		// No plugin would answer a request.
		"plugins/scoreboard.xml": strings.Replace(string(schema), ` reply="Score"`, "", 1),
		"plugins/achievements.toml": "[achievement.centurion]\non = 'scoreboard.Kill'\naccount = 'by'\ngoal = 100\n" +
			"[achievement.endless]\non = 'scoreboard.Kill'\naccount = 'by'\ngoal = 1000\n",
		"plugins/webhook.toml": fmt.Sprintf("[hook.backend]\nurl = %q\nsecret = 'a secret of enough bytes'\non = ['achievements.Unlocked']\nlongest_wait = '1s'\n", backend.URL),
		"thwonk.toml":          fmt.Sprintf("[grants.webhook]\nhttp = [%q]\n[limits]\ndeadline_ms = 10000\nstart_deadline_ms = 60000\n", backend.Listener.Addr()),
		"events.jsonl":         string(bytes.Join(events, nil)),
	} {
		s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644))
	}

	s.start()
	emit := s.command("emit")
	feed, err := emit.StdinPipe()
	s.must(err)
	output, err := emit.StdoutPipe()
	s.must(err)
	s.must(emit.Start())
	half, results := len(events)/2, bufio.NewScanner(output)
	_, err = feed.Write(bytes.Join(events[:half], nil))
	s.must(err)
	for range half {
		if !results.Scan() || !strings.Contains(results.Text(), `"ok":true`) {
			t.Fatal("got the result", results.Text())
		}
	}
	// These are under way at the kill.
	_, err = feed.Write(bytes.Join(events[half:half*3/2], nil))
	s.must(err)
	results.Scan()
	s.kill()
	for results.Scan() {
	}
	if emit.Wait() == nil {
		t.Error("thwonk emit succeeded, though its server was killed")
	}

	s.start()
	if repeats := strings.Count(s.run(true, "emit events.jsonl"), `"repeated":true`); repeats <= half || repeats > half*3/2 {
		t.Errorf("%d of %d lines were repeats", repeats, len(events))
	}
	s.await("a try for each unlock", e.locked(func() bool { return len(e.accounts) >= 4 && e.refused > 4 }))
	s.kill()
	e.locked(func() bool { e.up = true; return true })()
	s.start()
	s.await("the endpoint to hear", e.locked(func() bool { return len(e.heard) >= 4 }))
	s.run(true, "emit events.jsonl")
	for account, kills := range map[string]int{"p01": 178, "p03": 154, "p06": 132, "p05": 123} {
		s.run(true, "export "+account, fmt.Sprintf(`"value":%d,"goal":1000`, kills), `"unlocks":1}`)
	}
	s.terminate()
	e.mu.Lock()
	defer e.mu.Unlock()
	if got := slices.Sorted(maps.Values(e.accounts)); !slices.Equal(got, []string{"p01", "p03", "p05", "p06"}) {
		t.Errorf("the deliveries were for %q", got)
	}
}
