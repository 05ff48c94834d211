package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/thwonk-host/thwonk/host"
)

func settingsFrom(t *testing.T, text string, environment ...string) (s settings, dir string, err error) {
	dir = t.TempDir()
	path := filepath.Join(dir, settingsFile)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err = loadSettings(path, environment)
	return s, dir, err
}

func TestSettingsComeFromFlagsThenEnvironmentThenFile(t *testing.T) {
	s, dir, err := settingsFrom(t, "tick_rate = 10\nworkers = 3\nguests = true\nlisten = ':1'\n"+
		"[web]\ncert = 'c.pem'\nkey = 'k.pem'\n[rooms]\nbig-duel = 2\n[grants.hook]\nkick = true",
		"THWONK_TICK_RATE=20", "THWONK_LISTEN=:2", "THWONK_WEB_KEY=here.pem", "THWONK_WORKERS=",
		"THWONK_ROOMS_BIG_DUEL=4", "THWONK_GRANTS_HOOK_HTTP=a.example, b.example")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	addSettingFlags(flags)
	if err != nil || flags.Parse(strings.Fields("--listen :3 --guests=false --web :4 --admin= --latency 1s --loss 0.5")) != nil || s.applyFlags(flags) != nil {
		t.Fatal(err)
	}
	want := host.Config{
		Plugins: filepath.Join(dir, "plugins"), Data: filepath.Join(dir, "data"), TickRate: 20, Workers: 3, Listen: ":3",
		Web:   host.Web{Listen: ":4", Cert: filepath.Join(dir, "c.pem"), Key: "here.pem", Private: []string{filepath.Join(dir, settingsFile)}},
		Rooms: map[string]int{"big-duel": 4}, Impair: host.Impair{LatencyMS: 1000, LossPercent: 0.5},
		Grants: map[string]host.Grant{"hook": {Kick: true, HTTP: []string{"a.example", "b.example"}}},
	}
	if !reflect.DeepEqual(s.Config, want) {
		t.Errorf("got  %+v\nwant %+v", s.Config, want)
	}
}

func TestSettingsEachHaveAVariableThatDoesTheSame(t *testing.T) {
	samples := map[reflect.Kind][2]string{
		reflect.String: {`"x"`, "x"}, reflect.Int: {"7", "7"}, reflect.Float64: {"1.5", "1.5"},
		reflect.Bool: {"true", "true"}, reflect.Slice: {`["a", "b"]`, "a,b"},
	}
	for _, key := range settingKeys {
		if key = key.named("my_own"); key.isTable() {
			continue
		}
		var filed, varied settings
		sample := samples[key.typ.Kind()]
		if err := decodeSettings("f", []byte(key.String()+" = "+sample[0]), &filed); err != nil {
			t.Fatal(key, err)
		}
		if err := varied.applyEnvironment([]string{key.variable() + "=" + sample[1]}); err != nil || !reflect.DeepEqual(filed, varied) {
			t.Errorf("%s does not set %s: %v", key.variable(), key, err)
		}
	}
}

func TestSettingsMistakesInTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"tickrate = 1":                     `:1: there is no setting "tickrate"; did you mean "tick_rate"?`,
		"tick-rate = 1":                    `did you mean "tick_rate"?`,
		"zz = 1\naa = 2":                   `:1: there is no setting "zz"; docs/server.md lists them`,
		"[limits]\ndeadline = 1":           `:2: there is no setting "limits.deadline"; did you mean "deadline_ms"?`,
		"[limts]\nplayers = 1":             `:1: there is no setting "limts"; did you mean [limits]?`,
		"max_players = 1":                  `did you mean "players", under [limits]?`,
		"log_level = 'warn'":               `did you mean "level", under [log]?`,
		"[web]\nlsiten = ':1'":             `did you mean "listen"?`,
		"[limits]\nguests = true":          `did you mean "guests", above the first table?`,
		"[rooms]\nguests = true":           `:2: rooms.guests must be a whole number; did you mean "guests", above the first table?`,
		"[grants.ref]\nkik = true":         `there is no setting "grants.ref.kik"; did you mean "kick"?`,
		"limits = { playrs = 1 }":          `there is no setting "limits.playrs"; did you mean "players"?`,
		"\nworkers = '2'\nguests = 1":      ":2: workers must be a whole number, with no quotes",
		"workers =\u00a02":                 "a no-break space",
		"data = \u201cx\u201d":             "a curly quote",
		"tick_rate = 29.97":                ":1: tick_rate must be a whole number",
		"guests = 'yes'":                   "guests must be true or false",
		"listen = 7777":                    "listen must be text in quotes",
		"web = ':80'":                      "web must be a table, which starts with a line [web]",
		"[[limits]]\nplayers = 1":          ":1: limits must be a table",
		"[web]\norigins = 'https://a'":     `:2: web.origins must be a list, like ["a", "b"]`,
		"order = [1]":                      "order must be a list",
		"web = { proxy = 1 }":              "web.proxy must be true or false",
		"[store]\nurl = 'x'":               "store must be text in quotes",
		"\nguests = yes":                   ":2: this is not valid TOML",
		"\xff\xfeg\x00":                    "is UTF-16",
		"workers = 1\nworkers = 2":         ":2: this is not valid TOML",
		"[impair]\nloss_percent = '5 pct'": "impair.loss_percent must be a number",
	} {
		if _, _, err := settingsFrom(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestSettingsMistakesInTheEnvironment(t *testing.T) {
	for entry, want := range map[string]string{
		"TICKRATE=1": "mean THWONK_TICK_RATE?", "LIMIT_PLAYER=1": "mean THWONK_LIMITS_PLAYERS?", "PLAYERS=1": "mean THWONK_LIMITS_PLAYERS?",
		"STROE=x": "mean THWONK_STORE?", "STORE_URL=x": "mean THWONK_STORE?", "WEB=:1": "mean THWONK_WEB_LISTEN?", "guests=1": "mean THWONK_GUESTS?",
		"LIMITS_DEADLINE=1": "mean THWONK_LIMITS_DEADLINE_MS?", "GRANTS_REF_KIK=1": "mean THWONK_GRANTS_REF_KICK?",
		"WORKERS=two": "THWONK_WORKERS must be a whole number", "GUESTS=yes": "must be true or false", `ORDER=["a"]`: "like a,b",
	} {
		if err := new(settings).applyEnvironment([]string{variablePrefix + entry}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
	for name := range strings.FieldsSeq(`TEST_POSTGRES TEST_STORE UPDATE TOKEN ADMIN_TOKEN CONFIG BUILT HOME PATH STAGE VERSION HOST URL KEY
		PORT PORT_7777_UDP PORT_7777_UDP_ADDR SERVICE_HOST SERVICE_PORT SERVICE_PORT_ADMIN WEB_PORT ADMIN_PORT ROOMS_SERVICE_HOST ROOMS_PORT_80_TCP`) {
		var s settings
		if err := s.applyEnvironment([]string{variablePrefix + name + "=udp://10.0.0.1:7777"}); err != nil || !reflect.DeepEqual(s, settings{}) {
			t.Errorf("%s was not left alone: %v", name, err)
		}
	}
}
