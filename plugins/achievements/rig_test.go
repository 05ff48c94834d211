package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const gameSchema = `<schema name="game">
  <enum name="Weapon"><value name="fist"/><value name="rail"/><value name="bow"/></enum>
  <struct name="Spot"><field name="x" type="float32"/><field name="keeper" type="account"/></struct>
  <message name="Kill" from="client">
    <field name="by" type="account"/>
    <field name="of" type="account"/>
    <field name="weapon" type="Weapon"/>
    <field name="damage" type="int"/>
    <field name="head" type="bool"/>
    <field name="at" type="float64"/>
    <field name="when" type="string"/>
    <field name="match" type="string"/>
    <field name="spot" type="Spot"/>
  </message>
  <message name="Start"/>
  <class name="Flag"><field name="holder" type="account"/></class>
</schema>`

// rig is a server with the plugin, a schema file, and a witness that vetoes
// kills of "saint" and notes what is unlocked.
type rig struct {
	hosttest.Rig

	mu    sync.Mutex
	heard []string
}

func newRig(t testing.TB) *rig {
	r := &rig{Rig: hosttest.Rig{TB: t, Plugin: "achievements"}}
	witness := plugin.New(plugin.Info{Name: "witness"})
	note := func(text string) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.heard = append(r.heard, text)
		return nil
	}
	OnUnlocked(plugin.Observe, func(_ *plugin.Tx, m Unlocked) error {
		return note(strings.TrimSpace(fmt.Sprintf("%s %s/%d %s", m.Account, m.Achievement, m.Tier, m.Period)))
	}, plugin.In(witness))
	OnRewarded(plugin.Handle, func(tx *plugin.Tx, m Rewarded) error { return note(fmt.Sprint(tx.Account(), " gets ", m.Reward)) }, plugin.In(witness))
	plugin.On("game.Kill", plugin.Guard, func(_ *plugin.Tx, m plugin.Dynamic) error {
		if m.Fields["of"] == "saint" {
			return plugin.Veto("no")
		}
		return nil
	}, plugin.In(witness))
	r.Config = host.Config{Plugins: t.TempDir(), Workers: 2, TickRate: 1, Native: []abi.Program{plugin.Declared(), witness}, Log: slog.New(slog.DiscardHandler)}
	r.Must(os.WriteFile(filepath.Join(r.Config.Plugins, "game.xml"), []byte(gameSchema), 0o644))
	return r
}

// virtually runs a test on a server whose clock starts on Saturday 1 January 2000, 00:00 UTC.
func virtually(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		// A folder cannot be watched in virtual time.
		r.Config.Plugins, r.Config.Data, r.Config.Native = "", t.TempDir(), append(r.Config.Native, hosttest.Types("game", gameSchema))
		test(r)
	})
}

func message(typeName, text string) host.Message {
	var f map[string]any
	if err := json.Unmarshal([]byte("{"+text+"}"), &f); err != nil {
		panic(err)
	}
	return host.Message{Type: abi.IDOf(typeName), Data: abi.AppendAny(nil, f)}
}

// play runs a script. A line is a kill's fields in JSON with single quotes, or
// start, wait LENGTH, room NAME or restart. After -> comes what it must unlock.
func (r *rig) play(script string) {
	r.Helper()
	room := "main"
	for line := range strings.Lines(strings.TrimSpace(script)) {
		action, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
		switch verb, argument, _ := strings.Cut(action, " "); verb {
		case "wait":
			length, err := time.ParseDuration(argument)
			r.Must(err)
			// Days pass quickly while the server is down.
			if length > time.Hour {
				r.Close()
			}
			if time.Sleep(length); length > time.Hour {
				r.Must(r.Open(r.Config.NativeSettings["achievements"]))
			}
		case "restart":
			r.Must(r.Open(r.Config.NativeSettings["achievements"]))
		case "room":
			room = argument
		case "start":
			_, err := r.Emit(r.Context(), room, message("game.Start", ""))
			r.Must(err)
		default:
			if _, err := r.Emit(r.Context(), room, message("game.Kill", strings.ReplaceAll(action, "'", `"`))); !strings.Contains(action, "saint") {
				r.Must(err)
			}
		}
		r.expect(action, want)
	}
}

func (r *rig) expect(after, want string) {
	r.Helper()
	time.Sleep(100 * time.Millisecond)
	r.mu.Lock()
	got := strings.Join(r.heard, ", ")
	r.heard = nil
	r.mu.Unlock()
	if got != want {
		r.Fatalf("after %s: got %q, want %q", after, got, want)
	}
}

func (r *rig) list(account, after string) (page Listed) {
	r.Helper()
	reply, err := r.EmitTo(r.Context(), account, host.Encode(List{After: after}))
	r.Must(err)
	page.LoadMsgpack(reply.Data, new(abi.Keeper))
	return page
}
