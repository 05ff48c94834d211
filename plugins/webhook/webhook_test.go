package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	secret     = "a secret of enough bytes"
	gameSchema = `<schema name="game"><message name="News">
  <field name="text" type="string" length="300000"/><field name="odds" type="map" key="int" of="bool"/>
</message></schema>`
)

// rig is a server and its endpoint, which refuses "poison", and everything while it is down.
type rig struct {
	hosttest.Rig
	url string

	mu   sync.Mutex
	down bool
	// tries has the body of each request, by delivery ID.
	tries map[string][]string
}

func newRig(t *testing.T) *rig {
	r := &rig{Rig: hosttest.Rig{TB: t, Plugin: "webhook"}, tries: map[string][]string{}}
	endpoint := httptest.NewServer(r)
	t.Cleanup(endpoint.Close)
	r.url, r.Config = endpoint.URL, host.Config{
		Data: t.TempDir(), Log: slog.New(slog.DiscardHandler),
		Native: []abi.Program{plugin.Declared(), hosttest.Types("game", gameSchema)},
		Grants: map[string]host.Grant{"webhook": {HTTP: []string{endpoint.Listener.Addr().String()}}},
	}
	return r
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	id, mac := request.Header.Get("Webhook-Id"), hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s.%s.%s", id, request.Header.Get("Webhook-Timestamp"), body)
	if request.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		r.Errorf("the signature of %s is wrong", body)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tries[id] = append(r.tries[id], string(body)); r.down || strings.Contains(string(body), "poison") {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (r *rig) hook() string {
	return fmt.Sprintf("[hook.h]\nurl = %q\nsecret = %q\non = ['game.News']\nlongest_wait = '1s'\n", r.url, secret)
}

// tell emits news for an account that is offline.
func (r *rig) tell(text string) {
	r.Helper()
	_, err := r.EmitTo(r.Context(), "ada", host.Message{Type: abi.IDOf("game.News"), Data: abi.AppendAny(nil, []any{text, map[int]bool{7: true}})})
	r.Must(err)
}

func (r *rig) await(want HookReport) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		reply, err := r.Emit(r.Context(), outboxRoom, host.Encode(Status{}))
		r.Must(err)
		var got Report
		if got.LoadMsgpack(reply.Data, new(abi.Keeper)); got.Hooks["h"] == want {
			return
		} else if time.Now().After(deadline) {
			r.Fatalf("got %+v, want %+v", got, want)
		}
	}
}

const unavailable = "the status was 503"

func TestRetriesKeepTheirIDAcrossRestarts(t *testing.T) {
	r := newRig(t)
	r.down = true
	r.Must(r.Open(r.hook() + "max_queued = 10"))
	for i := range 12 {
		r.tell(fmt.Sprint(i))
	}
	r.await(HookReport{Queued: 10, Dropped: 2, Problem: unavailable})
	r.Must(r.Open(""))
	r.await(HookReport{Queued: 10, Dropped: 2, Problem: unavailable})
	r.mu.Lock()
	r.down = false
	r.mu.Unlock()
	r.Must(r.Open(r.hook()))
	r.await(HookReport{Delivered: 10, Dropped: 2})

	r.mu.Lock()
	defer r.mu.Unlock()
	texts, retried := map[string]bool{}, 0
	for id, bodies := range r.tries {
		var got struct {
			Type, Account string
			Time          time.Time
			Data          struct {
				Text string
				Odds map[int]bool
			}
		}
		r.Must(json.Unmarshal([]byte(bodies[0]), &got))
		if got.Type != "game.News" || got.Account != "ada" || got.Time.IsZero() || !got.Data.Odds[7] || bodies[0] != bodies[len(bodies)-1] {
			t.Errorf("%s had the bodies %q", id, bodies)
		}
		texts[got.Data.Text], retried = true, retried+len(bodies)-1
	}
	if len(r.tries) != 10 || len(texts) != 10 || texts["10"] || retried == 0 {
		t.Errorf("the endpoint got %q", r.tries)
	}
}

func TestWhatCannotBeDeliveredHoldsUpNothing(t *testing.T) {
	r := newRig(t)
	r.Must(r.Open(r.hook()))
	r.tell("poison")
	r.tell(strings.Repeat("x", maxBodyBytes))
	r.tell("fine")
	r.await(HookReport{Queued: 1, Delivered: 1, Dropped: 1, Problem: unavailable})
	r.Must(r.Open(r.hook() + "give_up_after = '1s'"))
	r.await(HookReport{Delivered: 1, Dropped: 2, Problem: unavailable})
}

func TestAnErasedAccountsDeliveriesGo(t *testing.T) {
	r := newRig(t)
	r.Config.Grants = nil
	r.Must(r.Open(r.hook()))
	for range 2*forgetAtOnce + 1 {
		r.tell("of ada")
	}
	_, err := r.EmitTo(r.Context(), "bob", host.Message{Type: abi.IDOf("game.News"), Data: abi.AppendAny(nil, []any{"of bob"})})
	r.Must(err)
	r.await(HookReport{Queued: 2*forgetAtOnce + 2})
	r.Must(r.Erase(r.Context(), "ada"))
	r.await(HookReport{Queued: 1})
}

func TestAMissingGrantLosesNothing(t *testing.T) {
	r := newRig(t)
	grants := r.Config.Grants
	r.Config.Grants = nil
	r.Must(r.Open(r.hook()))
	r.tell("early")
	r.await(HookReport{Queued: 1})
	r.Config.Grants = grants
	r.Must(r.Open(r.hook()))
	r.await(HookReport{Delivered: 1})
}

func TestWaitDoublesToItsBound(t *testing.T) {
	h := hook{longestWait: time.Minute}
	for tries, want := range map[uint32]time.Duration{1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 7: time.Minute, 1000: time.Minute} {
		if most, least := h.wait(tries, 0), h.wait(tries, 1); most != want || least != want*3/4 {
			t.Errorf("after %d tries: %v to %v, want up to %v", tries, least, most, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	for _, c := range [][3]string{
		{"http://", "", "it needs a url"},
		{secret, "short", "at least 16 bytes"},
		{secret, "whsec_?", "base64"},
		{"'game.News'", "", "it needs messages"},
		{"game.News", "webhook.Pump", "without end"},
		{"'1s'", "'soon'", `longest_wait is "soon"`},
	} {
		if err := r.Open(strings.Replace(r.hook(), c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), `hook "h": `) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q for %q: got %v, want %s", c[1], c[0], err, c[2])
		}
	}
}
