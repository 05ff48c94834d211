// Command achievements is a plugin that awards achievements for any game, by
// rules in its settings. docs/achievements.md is its manual.
package main

import (
	"log"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func main() {}

func init() {
	// The server stamps each line itself.
	log.SetFlags(0)
	plugin.Declare(plugin.Info{Schema: Schema, Version: "1.0"})
	OnSettings(func(settings Settings) error {
		b, err := newBook(settings)
		if err != nil {
			return err
		}
		b.listen()
		OnCredit(plugin.Handle, func(tx *plugin.Tx, m Credit) error {
			b.credit(tx, m.Hits)
			return nil
		})
		OnClaim(plugin.Handle, judge)
		OnList(plugin.Handle, b.list)
		plugin.OnJoin(plugin.Observe, func(tx *plugin.Tx, _ plugin.Join) error {
			b.review(tx)
			return nil
		})
		return nil
	})
}

// book is all the rules. It does not change once it is made.
type book struct {
	// rules is in order of ID.
	rules     []*rule
	byID      map[string]*rule
	zone      *time.Location
	weekStart time.Weekday
	// edition changes with any edit that could unlock something by itself.
	edition uint64
}
