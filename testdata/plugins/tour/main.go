// Tour is a plugin that tries the parts of the SDK which differ in Wasm.
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// kept shows whether the instance has been replaced, and what became of
// strings from earlier messages.
var kept []string

var tries = map[string]func(tx *plugin.Tx, text string) any{
	"keep":  func(_ *plugin.Tx, text string) any { kept = append(kept, text); return len(kept) },
	"kept":  func(*plugin.Tx, string) any { return strings.Join(kept, " ") },
	"panic": func(*plugin.Tx, string) any { return kept[len(kept)] },
	"now":   func(tx *plugin.Tx, _ string) any { return tx.Now().Equal(time.Now()) },
	"print": func(_ *plugin.Tx, text string) any { n, _ := fmt.Println(text); return n },
	"rand":  func(tx *plugin.Tx, _ string) any { return fmt.Sprint(tx.Rand().Uint64(), rand.Uint64()) },
	"twice": func(tx *plugin.Tx, _ string) any { NewRow(tx, -1); return NewRow(tx, -1) },
	"zone": func(_ *plugin.Tx, name string) any {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return err
		}
		return time.Date(2030, time.July, 1, 12, 0, 0, 0, time.UTC).In(zone).Format("15:04")
	},
	"spawn": func(tx *plugin.Tx, _ string) any {
		for range 1000 {
			mote := NewMote(tx)
			mote.SetAt(plugin.Vec2{X: 1000 * tx.Rand().Float32(), Y: 1000 * tx.Rand().Float32()})
			mote.SetSpeed(plugin.Vec2{X: 0.25, Y: 0.5})
		}
		return "spawned"
	},
	"move": func(tx *plugin.Tx, _ string) any {
		moved := 0
		for mote := range EachMote(tx) {
			at, speed := mote.At(), mote.Speed()
			mote.SetAt(plugin.Vec2{X: at.X + speed.X, Y: at.Y + speed.Y})
			moved++
		}
		return moved
	},
	"near": func(tx *plugin.Tx, _ string) any {
		found := 0
		for range 1000 {
			found += len(MoteNear(tx, plugin.Vec2{X: 1000 * tx.Rand().Float32(), Y: 1000 * tx.Rand().Float32()}, 10, 0))
		}
		return found
	},
	"visit": func(tx *plugin.Tx, text string) any {
		for n := range int32(500) {
			EnsureRow(tx, n).SetText(text)
		}
		visits := 0
		for row := range EachRow(tx) {
			if row.SetVisits(row.Visits() + 1); row.Text() == text {
				visits += int(row.Visits())
			}
		}
		return visits
	},
}

func init() {
	plugin.Declare(plugin.Info{Schema: Schema})
	OnSettings(func(settings Settings) error {
		if settings.Greeting == "" {
			return errors.New("say something")
		}
		tries["greet"] = func(*plugin.Tx, string) any { return settings.Greeting }
		if settings.Listen != "" {
			plugin.On(settings.Listen, plugin.Observe, func(*plugin.Tx, plugin.Dynamic) error { return nil })
		}
		return nil
	})
	OnTry(plugin.Handle, func(tx *plugin.Tx, try Try) error {
		tx.Reply(Result{Text: fmt.Sprint(tries[try.What](tx, try.Text))})
		return nil
	})
}

func main() {}
