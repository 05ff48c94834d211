package bots

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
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
	schema = `<schema name="shop">
  <message name="Wave" from="client"/>
  <message name="Buy" from="client" reply="Bought"><field name="n" type="int"/></message>
  <message name="Bought"/>
</schema>`
	wave, buy = `{"type":"shop.Wave"}` + "\n", `{"type":"shop.Buy"}` + "\n"
)

// shop starts a server that calls handle for each message, and returns a run against it.
func shop(t *testing.T, config host.Config, script string, handle func(*plugin.Tx) error) (*host.Host, Config) {
	t.Parallel()
	p := plugin.New(plugin.Info{Schema: &abi.Schema{Name: "shop", Text: schema}})
	plugin.On("shop.Wave", plugin.Handle, func(tx *plugin.Tx, _ plugin.Dynamic) error { return handle(tx) }, plugin.In(p))
	plugin.On("shop.Buy", plugin.Handle, func(tx *plugin.Tx, _ plugin.Dynamic) error {
		tx.Reply(plugin.Dynamic{Type: "shop.Bought"})
		return handle(tx)
	}, plugin.In(p))
	config.Listen, config.Native, config.Log = ":0", []abi.Program{p}, slog.New(slog.DiscardHandler)
	config.Limits.DeadlineMS = 60_000
	server, err := host.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	run := Config{
		URL: server.Info().URL, Token: func(account string) (string, error) { return server.Token(account, time.Hour) },
		Count: 1, Rooms: 1, Room: "bots", Rate: 50, Duration: time.Second, Timeout: time.Minute,
	}
	if script != "" {
		if run.Script, err = ReadScript("s.jsonl", strings.NewReader(script)); err != nil {
			t.Fatal(err)
		}
	}
	return server, run
}

func finish(ctx context.Context, t *testing.T, config Config) (Report, error) {
	swarm, err := Start(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	err = swarm.Err()
	return swarm.Report(), err
}

func accept(*plugin.Tx) error { return nil }

func TestTheReportAgreesWithTheServer(t *testing.T) {
	var mu sync.Mutex
	handled, rooms := uint64(0), map[string]string{}
	_, config := shop(t, host.Config{}, wave+buy, func(tx *plugin.Tx) error {
		mu.Lock()
		defer mu.Unlock()
		handled++
		rooms[strings.Clone(tx.Account())] = strings.Clone(tx.Room())
		return nil
	})
	config.Count, config.Rooms, config.Duration = 4, 2, 2*time.Second
	var runs sync.WaitGroup
	var reports [2]Report
	for i := range reports {
		runs.Go(func() { reports[i], _ = finish(t.Context(), t, config) })
	}
	runs.Wait()
	for _, r := range reports {
		if r.Joined != 4 || r.Failed != 0 || r.Request.Count == 0 || r.Sync.Count == 0 || r.Sent.Bytes == 0 || r.Received.Packets == 0 || len(r.Errors) > 0 {
			t.Errorf("got %+v", r)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if sent := reports[0].Messages + reports[1].Messages; sent != handled {
		t.Errorf("the bots sent %d messages and the server handled %d", sent, handled)
	}
	seated := map[string]int{}
	for _, room := range rooms {
		seated[room]++
	}
	if !maps.Equal(seated, map[string]int{"bots-1": 4, "bots-2": 4}) {
		t.Errorf("two runs at once should have accounts of their own, in two rooms: %v", rooms)
	}
}

func TestAStallDelaysEveryMessageThatWasDueInIt(t *testing.T) {
	stall := sync.OnceFunc(func() { time.Sleep(time.Second) })
	_, config := shop(t, host.Config{}, buy, func(*plugin.Tx) error { stall(); return nil })
	// This is more than a bot awaits at once.
	config.Rate = 500
	r, err := finish(t.Context(), t, config)
	if err != nil || r.Request.Count < 250 || r.Request.Count != r.Messages || r.Request.P50 < 450 || r.Request.Max < 1000 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAMissingAnswerFailsTheBotAndCountsAsSlow(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	_, config := shop(t, host.Config{}, buy, func(*plugin.Tx) error { <-release; return nil })
	config.Timeout, config.Duration = 3*time.Second, 200*time.Millisecond
	r, err := finish(t.Context(), t, config)
	if err != nil || r.Failed != 1 || r.Request.P50 < 3000 || r.Errors[0].Text != errNoAnswer.Error() {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestRefusalsAreOneCauseAndFailNoBot(t *testing.T) {
	_, config := shop(t, host.Config{Guests: true}, buy, func(*plugin.Tx) error { return fmt.Errorf("sold out at %v", time.Now()) })
	config.Token = nil
	r, err := finish(t.Context(), t, config)
	if err != nil || r.Failed != 0 || len(r.Errors) != 1 || r.Errors[0].Count != int(r.Messages) || !strings.Contains(r.Errors[0].Text, "sold out") {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestADisconnectionEndsTheRun(t *testing.T) {
	server, config := shop(t, host.Config{}, wave, accept)
	config.Duration = time.Hour
	swarm, err := Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	server.Close()
	err = swarm.Err()
	if r := swarm.Report(); err != nil || r.Failed != 1 || !strings.Contains(fmt.Sprint(r.Errors), "shut down") {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAnInterruptionFailsNoBot(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	_, config := shop(t, host.Config{}, buy, func(*plugin.Tx) error { interrupt(); return nil })
	config.Count, config.Ramp, config.Duration = 3, time.Hour, time.Hour
	if r, err := finish(ctx, t, config); err != nil || r.Failed != 0 || r.Joined != 1 || r.Request.Count != r.Messages {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestWhatNoBotCouldSendStopsTheRun(t *testing.T) {
	for script, want := range map[string]string{
		"":                                     "does not run the arena",
		wave + `{"type":"shop.Bye"}`:           `s.jsonl:2: the server has no message "shop.Bye": did you mean shop.Buy?`,
		`{"type":"shop.Buy","data":{"n":"x"}}`: "s.jsonl:1: shop.Buy",
	} {
		t.Run(want, func(t *testing.T) {
			_, config := shop(t, host.Config{}, script, accept)
			config.Duration = time.Hour
			if _, err := finish(t.Context(), t, config); !strings.Contains(fmt.Sprint(err), want) {
				t.Error("got", err)
			}
		})
	}
}

func TestBadScripts(t *testing.T) {
	for script, want := range map[string]string{"\n": "s has no messages", wave + "{": "s:2: it is not JSON", `{"type":"a.B","id":"x"}`: "s:1: a script's"} {
		if _, err := ReadScript("s", strings.NewReader(script)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", script, err, want)
		}
	}
}

func TestBotsPlayTheArena(t *testing.T) {
	plugins := t.TempDir()
	hosttest.Install(t, plugins, "../../plugins/arena", "arena", "")
	server := hosttest.Start(t, host.Config{Plugins: plugins, Listen: ":0", Guests: true})
	r, err := finish(t.Context(), t, Config{URL: server.Info().URL, Count: 3, Rooms: 1, Room: "main", Rate: 30, Duration: time.Second, Timeout: time.Minute})
	if err != nil || r.Joined != 3 || r.Failed != 0 || r.Sync.Count < 2 || len(r.Errors) > 0 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	var h histogram
	for ms := range 1000 {
		h.add(time.Duration(ms+1) * time.Millisecond)
	}
	l := h.latency()
	for want, got := range map[float64]float64{500: l.P50, 900: l.P90, 990: l.P99, 999: l.P999, 1000: l.Max} {
		if got < want || got > want*growth {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	if empty := new(histogram).latency(); empty != (Latency{}) {
		t.Error("with no times, got", empty)
	}
}

func TestCausesAreBounded(t *testing.T) {
	all := newTally()
	for n := range 3 * maxCauses {
		all.note(errors.New(strings.Repeat("x", n+1)))
	}
	if causes := all.report(1, 0).Errors; len(causes) != maxCauses+1 || causes[0] != (Cause{"other causes", 2 * maxCauses}) {
		t.Error("got", causes)
	}
}
