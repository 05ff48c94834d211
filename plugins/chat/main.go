// Chat is text chat for any game, with channels, ignore lists, a word filter
// and a limit on flooding. docs/bundled.md lists its messages and settings.
package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/plugins/chat/chattypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	// maxChannels is the length of Speaker.channels in the schema.
	maxChannels = 16
	// maxIgnored bounds what one player can have stored.
	maxIgnored = 200
)

func init() {
	plugin.Declare(plugin.Info{Schema: chattypes.Schema, Version: "1.0"})
	chattypes.OnSettings(func(s chattypes.Settings) error {
		words, err := newFilter(s)
		chattypes.OnSay(plugin.Guard, limitFlood(s), plugin.Name("flood limit"))
		chattypes.OnSay(plugin.Guard, words.guard, plugin.Name("word filter"))
		return err
	})
	chattypes.OnSay(plugin.Handle, say)
	chattypes.OnTune(plugin.Handle, tune)
	chattypes.OnIgnore(plugin.Handle, ignore)

	// A channel is a group, which belongs to one room.
	plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, _ plugin.Join) error {
		if speaker, ok := chattypes.FindSpeaker(tx, tx.Account()); ok {
			speaker.SetChannels(nil)
		}
		return nil
	})
	chattypes.OnSaid(plugin.Approve, func(tx *plugin.Tx, m chattypes.Said) error {
		if _, ignored := chattypes.FindIgnored(tx, tx.Account(), m.Speaker); ignored {
			return plugin.Veto("ignored")
		}
		return nil
	})
}

func say(tx *plugin.Tx, m chattypes.Say) error {
	said := chattypes.Said{Text: m.Text, Channel: m.Channel}
	if tx.Origin() == plugin.FromClient {
		said.Speaker = tx.Sender()
		if m.Channel != "" && !slices.Contains(chattypes.MySpeaker(tx).Channels(), m.Channel) {
			return fmt.Errorf("you are not in the channel %q: send chat.Tune first", m.Channel)
		}
	}
	if m.Channel == "" {
		tx.Broadcast(said)
	} else {
		tx.SendGroup(m.Channel, said)
	}
	tx.Reply(chattypes.Done{})
	return nil
}

func tune(tx *plugin.Tx, m chattypes.Tune) error {
	if m.Channel == "" || !isWord(m.Channel) {
		return errors.New("a channel's name is made of letters and digits")
	}
	speaker := chattypes.MySpeaker(tx)
	channels := slices.DeleteFunc(speaker.Channels(), func(channel string) bool { return channel == m.Channel })
	switch {
	case !m.On:
		tx.LeaveGroup(m.Channel, tx.Account())
	case len(channels) >= maxChannels:
		return fmt.Errorf("you are in %d channels: leave one first", maxChannels)
	default:
		channels = append(channels, m.Channel)
		tx.JoinGroup(m.Channel, tx.Account())
	}
	speaker.SetChannels(channels)
	tx.Reply(chattypes.Done{})
	return nil
}

func ignore(tx *plugin.Tx, m chattypes.Ignore) error {
	if m.Account == "" {
		return errors.New("name the account to ignore")
	}
	entry, listed := chattypes.FindIgnored(tx, tx.Account(), m.Account)
	if listed && !m.On {
		entry.Destroy()
	} else if !listed && m.On {
		if len(slices.Collect(chattypes.EachIgnored(tx, tx.Account()))) >= maxIgnored {
			return fmt.Errorf("you ignore %d accounts: take one off the list first", maxIgnored)
		}
		chattypes.NewIgnored(tx, tx.Account(), m.Account)
	}
	tx.Reply(chattypes.Done{})
	return nil
}

// A plugin's main never runs.
func main() {}
