package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

var writeFolder = flag.String("folder.write", "", "write a new data `folder` for later versions to open")

func TestOperatingAStore(t *testing.T) {
	onBothDatabases(t, func(s *site) {
		s.start()
		s.run(false, serveCommand, "another server")
		if s.postgres != "" {
			s.run(false, serveCommand+" --data elsewhere", "another server")
		}

		ann, bob := s.dial("ann", "main"), s.dial("bob", "shop")
		s.call(bob, "Stock", `"serial":77`)
		s.call(ann, "Walk", "")
		for range 200 {
			s.must(ann.SendJSON("trade.Pay", []byte(`{"who":"cat"}`)))
		}
		s.call(ann, "Walk", "")
		s.terminate()
		s.equal("steps after SIGTERM", s.number("SELECT steps FROM trade_purse WHERE _account = 'ann'"), 2)
		s.equal("credits after SIGTERM", s.number("SELECT received FROM trade_purse WHERE _account = 'cat'"), 200)

		s.start()
		ann, bob = s.dial("ann", "main"), s.dial("bob", "main")
		s.await("the shop's last message", func() bool { return s.call(ann, "Look", "").Closures == 1 })
		s.call(bob, "Walk", "")
		exported := s.run(true, "export bob", `"serial":77`, `"steps":1`)
		if !json.Valid([]byte(exported)) || strings.Contains(exported, "ann") {
			s.Fatal(exported)
		}
		if s.postgres != "" {
			s.run(false, "backup copy.db", "pg_dump")
		} else {
			s.run(true, "backup copy.db")
			s.run(false, "backup copy.db", "copy.db")
		}

		s.run(true, "erase bob")
		if <-bob.Done(); !errors.Is(bob.Err(), client.ErrDenied) {
			s.Error(bob.Err())
		}
		s.kill()
		s.equal("bob's rows", s.number("SELECT (SELECT count(*) FROM trade_gem) + count(*) FROM trade_purse WHERE _account = 'bob'"), 0)
		s.equal("ann's payments", s.number("SELECT paid FROM trade_purse WHERE _account = 'ann'"), 200)

		if s.postgres == "" {
			files, _ := filepath.Glob(filepath.Join(s.data, "store.db*"))
			for _, file := range files {
				s.must(os.Remove(file))
			}
			s.must(os.Rename(filepath.Join(s.dir, "copy.db"), filepath.Join(s.data, "store.db")))
			s.start()
			s.equal("bob's gems in the backup", int64(len(s.call(s.dial("bob", "main"), "Look", "").Gems)), 1)
		}
	})
}

// variant builds the plugin with replacements in its source and its schema.
func (s *site) variant(name string, oldNew ...string) string {
	dir, replacer := s.TempDir(), strings.NewReplacer(oldNew...)
	for _, file := range []string{"main.go", "schema.xml"} {
		text, err := os.ReadFile(filepath.Join(tradeFolder, file))
		s.must(err)
		s.must(os.WriteFile(filepath.Join(dir, file), []byte(replacer.Replace(string(text))), 0o644))
	}
	s.must(gen.Generate(dir))
	original, err := filepath.Abs(tradeFolder)
	s.must(err)
	replace := map[string]string{}
	for _, file := range []string{"main.go", "schema_gen.go"} {
		replace[filepath.Join(original, file)] = filepath.Join(dir, file)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	s.must(err)
	s.must(os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644))
	s.must(gen.Build(tradeFolder, filepath.Join(s.dir, name), "-overlay", filepath.Join(dir, "overlay.json")))
	return name
}

// deploy puts a plugin in place, and waits for the server to list want.
func (s *site) deploy(name, want string) {
	s.Helper()
	module, err := os.ReadFile(filepath.Join(s.dir, name))
	s.must(err)
	s.must(os.WriteFile(s.pluginFile()+".new", module, 0o644))
	s.must(os.Rename(s.pluginFile()+".new", s.pluginFile()))
	s.await(want, func() bool { return strings.Contains(s.run(true, "plugins --json"), want) })
}

func TestSchemaChanges(t *testing.T) {
	onBothDatabases(t, func(s *site) {
		const lastField, version = "</group>\n", `Version: "1"`
		first := s.variant("first.wasm")
		second := s.variant("second.wasm", version, `Version: "2"`,
			lastField, lastField+`<field name="bonus" type="int" default="5"/>`,
			"tx.Emit(Minted{})", "purse.SetBonus(purse.Bonus() + 1)")
		lossy := s.variant("lossy.wasm", version, `Version: "3"`, lastField, lastField+`<field name="bonus" type="int8"/>`)
		bonus := func() int64 { return s.number("SELECT bonus FROM trade_purse") }

		s.start()
		ann := s.dial("ann", "main")
		s.equal("coins", s.call(ann, "Earn", "").Coins, 1)
		// The second time shows that the first changed nothing.
		s.run(true, "check "+second, "store", "bonus")
		s.run(true, "check "+second, "store", "bonus")
		s.deploy(second, `"version":"2"`)
		s.equal("the new column's default", bonus(), 5)
		s.equal("coins after the migration", s.call(ann, "Earn", "").Coins, 2)
		s.equal("the new column", bonus(), 6)

		s.run(false, "check "+lossy, "bonus")
		s.deploy(lossy, "bonus")
		s.equal("coins after the refusal", s.call(ann, "Earn", "").Coins, 3)
		s.kill()
		s.start()
		ann = s.dial("ann", "main")
		s.equal("coins after a restart with the refused file", s.call(ann, "Earn", "").Coins, 4)
		s.equal("the old version's work", bonus(), 8)

		s.deploy(first, `"version":"1"`)
		s.equal("coins after going back", s.call(ann, "Earn", "").Coins, 5)
		s.kill()
		s.start()
		ann = s.dial("ann", "main")
		s.equal("coins after a restart", s.call(ann, "Earn", "").Coins, 6)
		s.equal("the column after going back", bonus(), 8)

		s.must(os.Remove(s.pluginFile()))
		s.await("the removal", func() bool { return !strings.Contains(s.run(true, "plugins --json"), "trade") })
		s.kill()
		s.start()
		ann = s.dial("ann", "main")
		s.run(true, "export ann", `"coins":6`)
		s.deploy(second, `"version":"2"`)
		s.must(ann.Sync(s.Context()))
		s.equal("coins after the plugin's return", s.call(ann, "Earn", "").Coins, 7)
		s.equal("the column after the plugin's return", bonus(), 9)
	})
}

func (s *site) health() int {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, s.info.Admin+"/api/health", nil)
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+s.info.Token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	s.must(err)
	s.must(response.Body.Close())
	return response.StatusCode
}

func TestServerOutlastsItsDatabase(t *testing.T) {
	onBothDatabases(t, func(s *site) {
		s.start()
		ann, bob := s.dial("ann", "main"), s.dial("bob", "east")
		s.call(ann, "Earn", "")
		s.call(bob, "Earn", "")
		s.equal("health", int64(s.health()), http.StatusOK)

		db := s.database()
		defer db.Close()
		blocker, err := db.Conn(s.Context())
		s.must(err)
		defer blocker.Close()
		lock := "BEGIN IMMEDIATE"
		if s.postgres != "" {
			lock = "BEGIN; LOCK TABLE trade_purse IN EXCLUSIVE MODE"
		}
		_, err = blocker.ExecContext(s.Context(), lock)
		s.must(err)
		told := make(chan totals, 1)
		go func() {
			got, _ := callTrade(s.Context(), ann, "Earn", "")
			told <- got
		}()
		s.await("bad health", func() bool { return s.health() == http.StatusServiceUnavailable })
		_, err = callTrade(s.Context(), bob, "Earn", "")
		if refused, ok := errors.AsType[*client.RefusedError](err); !ok || refused.Text != unavailableText {
			s.Fatal("a write got", err)
		}
		s.equal("coins read meanwhile", s.call(bob, "Look", "").Coins, 1)
		s.equal("answers before the commit", int64(len(told)), 0)

		_, err = blocker.ExecContext(s.Context(), "ROLLBACK")
		s.must(err)
		s.equal("the coins that waited", (<-told).Coins, 2)
		s.equal("health", int64(s.health()), http.StatusOK)
		s.equal("coins afterwards", s.call(bob, "Earn", "").Coins, 2)
		if log := s.log(); !strings.Contains(log, "not storing changes") || !strings.Contains(log, "works again") {
			s.Error("the log does not tell of it")
		}
	})
}

// embed runs the site's server inside the test.
func (s *site) embed() *host.Host {
	server, err := host.New(host.Config{Plugins: s.plugins, Data: s.data, Log: slog.New(slog.NewTextHandler(s.Output(), nil))})
	s.must(err)
	s.Cleanup(server.Close)
	return server
}

// earnOnce has ann and the operator each earn a coin with a key, and returns the answers.
func (s *site) earnOnce(server *host.Host) string {
	earn, answers := host.Message{Type: abi.IDOf("trade.Earn"), Data: []byte{abi.FixArray}, Key: "once"}, make(chan string, 1)
	ann, err := server.Join("ann", "main", func(out host.Output) { answers <- string(out.JSON()) })
	s.must(err)
	s.must(ann.Send(earn))
	first := <-answers
	reply, err := server.EmitTo(s.Context(), "ann", earn)
	s.must(err)
	return first + string(reply.JSON())
}

func (s *site) order(server *host.Host, name string, fields ...any) (got totals) {
	reply, err := server.EmitTo(s.Context(), "ann", host.Message{Type: abi.IDOf("trade." + name), Data: abi.AppendAny(nil, append([]any{}, fields...))})
	s.must(err)
	s.must(json.Unmarshal(reply.JSON(), &got))
	return got
}

func TestDataFolderOfFormat1Opens(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.must(os.CopyFS(s.data, os.DirFS("../../testdata/folders/format1")))
	s.equal("the folder's letter and timer", s.number("SELECT count(*) FROM thwonk_letters"), 2)
	// Its keys would have expired long ago.
	s.execute(fmt.Sprint("UPDATE thwonk_keys SET stored_ns = ", time.Now().UnixNano()))
	server := s.embed()
	if answers := s.earnOnce(server); !strings.Contains(answers, `{"coins":1,`) || !strings.Contains(answers, `{"coins":2,`) {
		t.Error("the keys' answers are", answers)
	}
	s.await("the letter and the timer", func() bool { return s.number("SELECT count(*) FROM thwonk_letters") == 0 })
	const want = "{Coins:2 Paid:0 Received:0 Misordered:0 Given:0 Steps:1 Minted:2 Rung:1 Closures:1 Gems:[77]}"
	if got := fmt.Sprintf("%+v", s.order(server, "Look")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWriteDataFolder(t *testing.T) {
	if *writeFolder == "" {
		t.Skip("-folder.write names no folder")
	}
	s := newSite(t)
	server := s.embed()
	s.earnOnce(server)
	s.order(server, "Stock", 77)
	s.order(server, "Walk")
	// The shop writes to main as the server stops, which is too late to deliver.
	_, err := server.Join("bob", "shop", nil)
	s.must(err)
	s.order(server, "Later", 2000)
	server.Close()
	s.equal("pending letters", s.number("SELECT count(*) FROM thwonk_letters"), 2)
	s.must(os.Mkdir(*writeFolder, 0o755))
	s.must(os.Rename(filepath.Join(s.data, "store.db"), filepath.Join(*writeFolder, "store.db")))
}
