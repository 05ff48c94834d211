// Command webhook is a plugin that posts chosen messages to URLs, from a
// persistent outbox. docs/webhook.md is its manual.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// maxBodyBytes is the most that the host will post.
const maxBodyBytes = 256 << 10

func main() {}

func init() {
	// The server stamps each line itself.
	log.SetFlags(0)
	plugin.Declare(plugin.Info{Schema: Schema, Version: "1.0"})
	OnSettings(func(settings Settings) error {
		box, hooksOf := outbox{}, map[string][]string{}
		for _, name := range slices.Sorted(maps.Keys(settings.Hook)) {
			h, err := newHook(name, settings.Hook[name])
			if err != nil {
				return fmt.Errorf("hook %q: %w", name, err)
			}
			box[name] = h
			for _, typeName := range slices.Compact(slices.Sorted(slices.Values(h.On))) {
				hooksOf[typeName] = append(hooksOf[typeName], name)
			}
		}
		for _, typeName := range slices.Sorted(maps.Keys(hooksOf)) {
			hooks := hooksOf[typeName]
			plugin.On(typeName, plugin.Observe, func(tx *plugin.Tx, m plugin.Dynamic) error {
				return forward(tx, m, hooks)
			}, plugin.Require(plugin.Requirement{For: fmt.Sprintf("hook %q", hooks[0]), Kind: "message"}))
		}
		box.listen()
		return nil
	})
}

// forward sends a message to the outbox's room, since it may have been emitted
// for an offline account, in no room at all.
func forward(tx *plugin.Tx, m plugin.Dynamic, hooks []string) error {
	body, err := json.Marshal(struct {
		Type    string    `json:"type"`
		Time    time.Time `json:"time"`
		Room    string    `json:"room,omitempty"`
		Account string    `json:"account,omitempty"`
		Data    any       `json:"data"`
	}{m.Type, tx.Now(), tx.Room(), tx.Account(), withTextKeys(m.Fields)})
	if err != nil {
		return fmt.Errorf("a %s cannot be written as JSON: %w", m.Type, err)
	}
	if len(body) > maxBodyBytes {
		body = nil
	}
	tx.EmitIn(outboxRoom, Enqueue{Hooks: hooks, Body: body, Account: tx.Account()})
	return nil
}

// withTextKeys spells integer keys as strings, as JSON needs.
func withTextKeys(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = withTextKeys(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withTextKeys(v[key])
		}
	case map[any]any:
		named := make(map[string]any, len(v))
		for key := range v {
			named[fmt.Sprint(key)] = withTextKeys(v[key])
		}
		return named
	}
	return value
}
