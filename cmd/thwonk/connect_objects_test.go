package main

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func TestConnectPrintsObjectsAndSendsKeys(t *testing.T) {
	t.Parallel()
	data, plugins := t.TempDir(), t.TempDir()
	if err := gen.Build(filepath.Join("..", "..", "testdata", "plugins", "probe"), filepath.Join(plugins, "probe.wasm")); err != nil {
		t.Fatal(err)
	}
	server, err := host.New(host.Config{Data: data, Plugins: plugins, Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	thing := func(kind, fields string) string {
		return `{"type":"object.` + kind + `","class":"probe.Thing","id":N,"data":{` + fields + "}}\n"
	}
	earn := func(id string) string { return `{"type":"probe.Earn","id":` + id + "}\n" }
	earned := func(total string) string { return `{"type":"probe.Earned","data":{"total":` + total + "}}\n" }
	ids := regexp.MustCompile(`"id":[1-9]\d*`)
	// Whether the earlier value is printed first depends on when the first view is sent.
	for _, run := range []struct{ account, input, wantLast string }{
		{"ann", `{"type":"probe.Put","data":{"key":1,"x":2,"secret":"s"}}`, thing("add", `"key":1,"x":2,"secret":"s"`)},
		{"bob", "", thing("add", `"key":1,"x":2`)},
		{"bob", `{"type":"probe.Put","data":{"key":1,"x":3}}`, `"data":{"key":1,"x":3,"secret":""}}` + "\n"},
		{"ann", "", thing("add", `"key":1,"x":3`)},
	} {
		out, diagnostics, err := connectWith(t, run.input, "--data", data, "--account", run.account)
		if err != nil || !strings.HasSuffix(ids.ReplaceAllString(out, `"id":N`), run.wantLast) {
			t.Errorf("%s sent %s and got\n%s%s%v", run.account, run.input, out, diagnostics, err)
		}
	}

	in, typing := io.Pipe()
	printed, out := io.Pipe()
	ended, lines := make(chan error, 1), bufio.NewReader(printed)
	go func() {
		ended <- connectStreams(t, in, out, io.Discard, "--data", data, "--account", "bob")
		out.Close()
	}()
	expect := func(want string) {
		t.Helper()
		if line, _ := lines.ReadString('\n'); ids.ReplaceAllString(line, `"id":N`) != want {
			t.Errorf("got %s, want %s", line, want)
		}
	}
	expect(thing("add", `"key":1,"x":3,"secret":""`))
	_, _, taken := connectWith(t, `{"type":"probe.Put","data":{"key":1,"x":3}}`, "--data", data, "--account", "ann")
	expect(thing("change", `"key":1,"x":3`))
	_, dropped := io.WriteString(typing, `{"type":"probe.Drop","data":{"key":1}}`)
	typing.Close()
	expect(thing("remove", `"key":1,"x":3`))
	if err := errors.Join(taken, dropped, <-ended); err != nil {
		t.Error(err)
	}

	got, diagnostics, _ := connectWith(t, earn(`"a"`)+earn(`"a"`)+earn("7")+earn(`""`)+earn(`"b"`), "--data", data, "--account", "ann")
	if got != earned("1")+earned("1")+earned("2") || strings.Count(diagnostics, `"id" must be a string`) != 2 {
		t.Errorf("lines with keys gave\n%s%s", got, diagnostics)
	}
}
