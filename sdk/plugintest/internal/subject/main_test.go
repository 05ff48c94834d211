package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/sdk/plugin"
	"github.com/thwonk-host/thwonk/sdk/plugintest"
)

// builtVariable spares the processes that the kit starts from building thwonk again.
const builtVariable = "THWONK_BUILT"

func TestMain(m *testing.M) {
	if os.Getenv(builtVariable) == "" {
		dir, err := os.MkdirTemp("", "thwonk")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		binary := filepath.Join(dir, "thwonk.exe")
		if output, err := exec.Command("go", "build", "-o", binary, "github.com/thwonk-host/thwonk/cmd/thwonk").CombinedOutput(); err != nil {
			panic(string(output))
		}
		_, _ = os.Setenv("THWONK", binary), os.Setenv(builtVariable, "yes")
	}
	m.Run()
}

func wantEarned(t *testing.T, p *plugintest.Player, want Earned) {
	t.Helper()
	if got, err := plugintest.Ask(p, Earn{Coins: 1}); got != want || err != nil {
		t.Fatalf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestReloadAndRestartLoseWhatTheyShould(t *testing.T) {
	for _, wasm := range []bool{false, true} {
		t.Run(fmt.Sprint("wasm=", wasm), func(t *testing.T) {
			server := plugintest.Start(t, plugintest.Options{Wasm: wasm, Settings: "bonus = 1"})
			ann := server.Join("ann")
			wantEarned(t, ann, Earned{2, 2, 2})
			wantEarned(t, ann, Earned{4, 4, 4})
			server.Reload()
			wantEarned(t, ann, Earned{6, 6, 2})
			if err := server.Configure("bonus = -1"); err == nil || !strings.Contains(err.Error(), "negative") {
				t.Fatalf("bad settings gave %v", err)
			}
			wantEarned(t, ann, Earned{8, 8, 4})
			server.Restart()
			wantEarned(t, ann, Earned{10, 2, 2})
			if err := server.Configure("bonus = 9"); err != nil {
				t.Fatal(err)
			}
			server.Do(func(tx *plugin.Tx) { EnsureTally(tx).SetCoins(100) })
			wantEarned(t, ann, Earned{20, 110, 10})
		})
	}
}

func TestSeededStateIsSeen(t *testing.T) {
	t.Parallel()
	server := plugintest.Start(t, plugintest.Options{})
	server.DoAt("ann", func(tx *plugin.Tx) { MyPurse(tx).SetCoins(40) })
	server.DoIn("cave", func(tx *plugin.Tx) { EnsureTally(tx).SetCoins(7) })
	ann, err := server.JoinRoom("ann", "cave")
	if err != nil {
		t.Fatal(err)
	}
	wantEarned(t, ann, Earned{41, 8, 1})
	if _, err := plugintest.Ask(ann, Earn{}); err == nil || err.Error() != "rejected: earn something" {
		t.Errorf("got %v", err)
	}
	if err := server.EmitTo("ann", Earn{}); err == nil || !strings.Contains(err.Error(), "earn something") {
		t.Errorf("got %v", err)
	}
}

func TestTheClockStopsAtEachTickAndTimer(t *testing.T) {
	t.Parallel()
	server := plugintest.Start(t, plugintest.Options{Config: "tick_rate = 10"})
	ann, bob, began := server.Join("ann"), server.Join("bob"), server.Now()
	wantTicks := func(want int32) {
		t.Helper()
		server.Do(func(tx *plugin.Tx) {
			if got := EnsureTally(tx).Ticks(); got != want {
				t.Errorf("%d ticks, want %d", got, want)
			}
		})
	}
	ann.Send(Wind{Seconds: 2})
	ann.Send(Wind{Seconds: 3600})
	server.Advance(2*time.Second - 1)
	if got := plugintest.Received[Rang](ann); got != nil {
		t.Fatalf("rang early: %v", got)
	}
	server.Advance(time.Second + 1)
	wantTicks(30)
	if got := plugintest.Received[Rang](ann); !slices.Equal(got, []Rang{{began.Add(2 * time.Second).UnixNano()}}) {
		t.Fatalf("got %v", got)
	}
	bob.Leave()
	server.Restart()
	server.Skip(24 * time.Hour)
	wantTicks(1)
	if a, b := plugintest.Received[Rang](ann), plugintest.Received[Rang](bob); len(a) != 1 || len(b) != 1 || bob.Room() != "" {
		t.Fatalf("ann got %v, and bob %v in %q", a, b, bob.Room())
	}
}

func TestOtherPluginsAndGrants(t *testing.T) {
	t.Parallel()
	wasm := filepath.Join(t.TempDir(), "scoreboard.wasm")
	if output, err := exec.Command(os.Getenv("THWONK"), "build", "../../../../examples/scoreboard", "-o", wasm).CombinedOutput(); err != nil {
		t.Fatalf("%s", output)
	}
	doorman := plugin.New(plugin.Info{Name: "doorman", Uses: []*abi.Schema{Schema}, Needs: []string{"scoreboard.Kill"}})
	plugin.OnJoin(plugin.Guard, func(_ *plugin.Tx, join plugin.Join) error {
		if join.Account == "eve" {
			return plugin.Veto("not you")
		}
		return nil
	}, plugin.In(doorman))
	var score any
	plugin.WatchClass("scoreboard.Seat", func(tx *plugin.Tx, change plugin.Changed) error {
		score = tx.Describe(change.Object)["score"]
		return nil
	}, plugin.In(doorman))
	server := plugintest.Start(t, plugintest.Options{Files: []string{wasm}, Plugins: []*plugin.Plugin{doorman}, Config: "[grants.subject]\nkick = true"})
	server.Do(func(tx *plugin.Tx) {
		tx.Emit(plugin.Dynamic{Type: "scoreboard.Kill", Fields: map[string]any{"killer": 1, "victim": 2}})
	})
	if score != int64(1) {
		t.Errorf("the score is %v", score)
	}
	if _, err := server.JoinRoom("eve", "main"); err == nil || !strings.Contains(err.Error(), "not you") {
		t.Errorf("got %v", err)
	}
	ann := server.Join("ann")
	before := ann.Room()
	if ann.Send(Quit{}); before != "main" || ann.Room() != "" {
		t.Errorf("ann went from %q to %q", before, ann.Room())
	}
}

// witness notes how a test fails.
type witness struct {
	*testing.T
	failure string
}

func (w *witness) Error(args ...any) { w.failure += fmt.Sprint(args...) }

func (w *witness) Fatal(args ...any) {
	w.Error(args...)
	runtime.Goexit()
}

func TestMistakesFailTheTestAndSayWhy(t *testing.T) {
	join := func(w *witness) *plugintest.Player { return plugintest.Start(w, plugintest.Options{}).Join("ann") }
	for want, mistake := range map[string]func(*witness){
		"main.go:":              func(w *witness) { join(w).Send(Crash{}) },
		"clients may not send":  func(w *witness) { join(w).Send(Ring{}) },
		"keeps setting itself":  func(w *witness) { join(w).Send(Spin{}) },
		"bonsu":                 func(w *witness) { plugintest.Start(w, plugintest.Options{Settings: "bonsu = 1"}) },
		`no setting "tick_rat"`: func(w *witness) { plugintest.Start(w, plugintest.Options{Config: "tick_rat = 1"}) },
		"within Do": func(w *witness) {
			s := plugintest.Start(w, plugintest.Options{})
			s.Do(func(*plugin.Tx) { s.Join("ann") })
		},
		"or its path in $THWONK": func(w *witness) { w.Setenv("THWONK", "absent-thwonk"); join(w) },
	} {
		t.Run(want, func(t *testing.T) {
			w, done := &witness{T: t}, make(chan struct{})
			go func() {
				defer close(done)
				mistake(w)
			}()
			if <-done; !strings.Contains(w.failure, want) {
				t.Errorf("the test failed with %q", w.failure)
			}
		})
	}
}

func TestChanceRepeatsFromRunToRun(t *testing.T) {
	draw := func() (numbers [2]uint64) {
		server := plugintest.Start(t, plugintest.Options{})
		for i := range numbers {
			server.Do(func(tx *plugin.Tx) { numbers[i] = tx.Rand().Uint64() })
		}
		return numbers
	}
	if first, second := draw(), draw(); first != second || first[0] == first[1] {
		t.Fatalf("drew %v, and then %v", first, second)
	}
}
