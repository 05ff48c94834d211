package main

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/plugins/chat/chattypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	done     = "chat.Done"
	rejected = `thwonk.Refused {"type":"chat.%s","reason":"rejected","text":"%s`
	vetoed   = `thwonk.Refused {"type":"chat.Say","reason":"vetoed","text":"`
)

func said(speaker, text, channel string) string {
	return fmt.Sprintf(`chat.Said {"speaker":%q,"text":%q,"channel":%q}`, speaker, text, channel)
}

func config(settings string) host.Config {
	return host.Config{Native: []abi.Program{plugin.Declared()}, NativeSettings: map[string]string{"chat": settings}}
}

func withChat(t *testing.T, settings string, test func(t *testing.T, server *host.Host, ada, bob *hosttest.Player)) {
	synctest.Test(t, func(t *testing.T) {
		server := hosttest.Start(t, config(settings))
		test(t, server, hosttest.Join(t, server, "ada", "main"), hosttest.Join(t, server, "bob", "main"))
	})
}

func TestChannelsReachTheirMembersInOneRoom(t *testing.T) {
	withChat(t, "", func(t *testing.T, server *host.Host, ada, bob *hosttest.Player) {
		far := hosttest.Join(t, server, "far", "other")
		far.Do(chattypes.Tune{Channel: "red", On: true})
		ada.Do(chattypes.Tune{Channel: "red", On: true})
		ada.Do(chattypes.Say{Text: "flank", Channel: "red"})
		bob.Do(chattypes.Say{Text: "spy", Channel: "red"})
		ada.Do(chattypes.Say{Text: "hello"})
		ada.Hears(done, said("ada", "flank", "red"), done, said("ada", "hello", ""), done)
		bob.Hears(fmt.Sprintf(rejected, "Say", "you are not in"), said("ada", "hello", ""))
		far.Hears(done)

		bob.Do(chattypes.Tune{Channel: "red", On: true})
		ada.Do(chattypes.Tune{Channel: "red"})
		if _, err := server.Emit(t.Context(), "main", host.Encode(chattypes.Say{Text: "restart", Channel: "red"})); err != nil {
			t.Fatal(err)
		}
		ada.Hears(done)
		bob.Hears(done, said("", "restart", "red"))

		far.Leave()
		far = hosttest.Join(t, server, "far", "main")
		far.Do(chattypes.Say{Text: "spy", Channel: "red"})
		far.Hears(fmt.Sprintf(rejected, "Say", "you are not in"))
	})
}

func TestPluginsSpeakWithNoLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		greeter := plugin.New(plugin.Info{Name: "greeter", Needs: []string{"chat.Say"}})
		plugin.OnJoin(plugin.Observe, func(tx *plugin.Tx, m plugin.Join) error {
			for range 2 {
				tx.Emit(plugin.Dynamic{Type: "chat.Say", Fields: map[string]any{"text": m.Account}})
			}
			return nil
		}, plugin.In(greeter))
		config := config("burst = 1")
		config.Native = append(config.Native, greeter)
		hosttest.Join(t, hosttest.Start(t, config), "ada", "main").Hears(said("", "ada", ""), said("", "ada", ""))
	})
}

func TestListsAreBounded(t *testing.T) {
	withChat(t, "", func(_ *testing.T, _ *host.Host, ada, _ *hosttest.Player) {
		for i := range maxChannels {
			ada.Do(chattypes.Tune{Channel: fmt.Sprint("c", i), On: true})
			ada.Hears(done)
		}
		ada.Do(chattypes.Tune{Channel: "c0", On: true})
		ada.Do(chattypes.Tune{Channel: "more", On: true})
		ada.Do(chattypes.Tune{Channel: "a\nb", On: true})
		ada.Hears(done, fmt.Sprintf(rejected, "Tune", "you are in 16"), fmt.Sprintf(rejected, "Tune", "a channel's name"))
		for i := range maxIgnored {
			ada.Do(chattypes.Ignore{Account: fmt.Sprint("p", i), On: true})
			ada.Hears(done)
		}
		ada.Do(chattypes.Ignore{Account: "more", On: true})
		ada.Hears(fmt.Sprintf(rejected, "Ignore", "you ignore 200"))
	})
}

func TestTheFilterMasksWholeWords(t *testing.T) {
	withChat(t, `words = ["Darn", "ΧΑΟΣ"]`+"\nburst = 100", func(_ *testing.T, _ *host.Host, ada, bob *hosttest.Player) {
		for text, want := range map[string]string{
			"DARN it, darn":       "**** it, ****",
			"darning":             "darning",
			"χαος!":               "****!",
			" a\nb\x1b[2J\u202e ": "a b [2J",
		} {
			ada.Do(chattypes.Say{Text: text})
			bob.Hears(said("ada", want, ""))
		}
		bob.Do(chattypes.Say{Text: " \n"})
		bob.Hears(vetoed + "the line is empty")
	})
	withChat(t, `words = ["darn"]`+"\nrefuse = true", func(_ *testing.T, _ *host.Host, ada, bob *hosttest.Player) {
		ada.Do(chattypes.Say{Text: "oh darn"})
		ada.Hears(vetoed + "the line has a word")
		bob.Hears()
	})
	if _, err := host.New(config(`words = ["ok", "two words"]`)); err == nil || !strings.Contains(err.Error(), "words[1]") {
		t.Errorf("a phrase in the list gave %v", err)
	}
}

func TestFloodingIsLimitedEvenAfterRejoining(t *testing.T) {
	withChat(t, "burst = 2\nlines_per_minute = 20", func(t *testing.T, server *host.Host, ada, bob *hosttest.Player) {
		line := said("ada", "x", "")
		for range 3 {
			ada.Do(chattypes.Say{Text: "x"})
		}
		ada.Hears(line, done, line, done, vetoed+"you are talking too fast")
		ada.Leave()
		ada = hosttest.Join(t, server, "ada", "main")
		ada.Do(chattypes.Say{Text: "x"})
		bob.Hears(line, line)
		time.Sleep(3 * time.Second)
		ada.Do(chattypes.Say{Text: "x"})
		ada.Do(chattypes.Say{Text: "x"})
		bob.Hears(line)
	})
}

func TestIgnoreListsOutlastARestartAsWasm(t *testing.T) {
	config := host.Config{Plugins: t.TempDir(), Data: t.TempDir(), Workers: 1}
	hosttest.Install(t, config.Plugins, ".", "chat", "")
	server := hosttest.Start(t, config)
	hosttest.Join(t, server, "bob", "main").Do(chattypes.Ignore{Account: "ada", On: true})
	server.Close()

	server = hosttest.Start(t, config)
	ada, bob, eve := hosttest.Join(t, server, "ada", "main"), hosttest.Join(t, server, "bob", "main"), hosttest.Join(t, server, "eve", "main")
	ada.Do(chattypes.Say{Text: "one"})
	bob.Do(chattypes.Ignore{Account: "ada"})
	bob.Hears(done)
	ada.Do(chattypes.Say{Text: "two"})
	bob.Hears(said("ada", "two", ""))
	eve.Hears(said("ada", "one", ""), said("ada", "two", ""))
}
