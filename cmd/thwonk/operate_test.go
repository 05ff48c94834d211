package main

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

// operatorShell runs the operator's commands against a server in this process.
type operatorShell struct {
	*testing.T
	reach []string
}

func (d operatorShell) execute(input string, out, diagnostics io.Writer, args ...string) error {
	root := newRootCommand()
	root.SetArgs(append(args, d.reach...))
	root.SetIn(strings.NewReader(input))
	root.SetOut(out)
	root.SetErr(diagnostics)
	return root.ExecuteContext(d.Context())
}

// want splits command at spaces. A part that begins with ! is to be in the error.
func (d operatorShell) want(command string, parts ...string) string {
	d.Helper()
	var out bytes.Buffer
	err := d.execute("", &out, &out, strings.Split(command, " ")...)
	if err != nil {
		fmt.Fprint(&out, "!", err)
	}
	d.check(command, out.String(), parts...)
	if (err != nil) != strings.HasPrefix(parts[0], "!") {
		d.Fatalf("thwonk %s ended with %v", command, err)
	}
	return out.String()
}

func (d operatorShell) check(command, out string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), strings.TrimPrefix(part, "!")) {
			d.Fatalf("thwonk %s did not print %q:\n%.3000s", command, part, out)
		}
	}
	if strings.ContainsAny(out, "\x1b\u009b\u202e\r") {
		d.Fatalf("thwonk %s steers the terminal: %q", command, out)
	}
}

func (d operatorShell) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func TestTheOperatorsCommands(t *testing.T) {
	data, wasm := t.TempDir(), filepath.Join(t.TempDir(), "my probe.wasm")
	d := operatorShell{t, []string{"--data", data}}
	d.must(gen.Build(filepath.Join("..", "..", "testdata", "plugins", "probe"), wasm))
	server, err := host.New(host.Config{
		Plugins: t.TempDir(), Data: data, Listen: ":0", Admin: ":0", Log: slog.New(slog.DiscardHandler),
		Limits: host.Limits{DeadlineMS: 60_000, StartDeadlineMS: 600_000},
	})
	d.must(err)
	defer server.Close()
	if err := d.execute("", io.Discard, io.Discard, "plugins", "upload", wasm); err == nil || !strings.Contains(err.Error(), "file name") {
		t.Errorf("a name with a space gave %v", err)
	}
	d.must(d.execute("", io.Discard, io.Discard, "plugins", "upload", wasm, "--as", "probe.wasm"))
	d.want("plugins faults probe", "no faults")
	d.want("plugins rollback probe", "!no earlier version")
	d.want("plugins pause ..", "!no plugin's name")
	d.want("plugins pause probe", "probe 1 is paused")
	d.want("plugins resume probe --json", `"paused":false`)
	d.want("console", server.Info().Admin+"/#token="+server.Info().Token)

	const eve, nasty = "\u202eeve", `\u001b[2J\u009b\u202e\r`
	token, err := server.Token(eve, time.Hour)
	d.must(err)
	c, err := client.Dial(t.Context(), server.Info().URL, client.Options{Token: token, Timeout: time.Minute})
	d.must(err)
	defer c.Close()
	var traced bytes.Buffer
	notices, announce := io.Pipe()
	ended := make(chan error)
	go func() {
		err := d.execute("", &traced, announce, "trace", "probe.Put", "probe.Fail", "--limit", "2")
		announce.CloseWithError(err)
		ended <- err
	}()
	_, err = notices.Read(make([]byte, 100))
	d.must(err)
	d.must(c.SendJSON("probe.Put", []byte(`{"secret":"`+nasty+`"}`)))
	d.must(c.SendJSON("probe.Fail", []byte(`{"how":"panic"}`)))
	d.must(<-ended)
	d.check("trace", traced.String(), `ok probe.Put from=client room=main account="\u202eeve" heard=probe {"key":0,"x":0,"secret":"`+nasty, "failed probe.Fail")
	d.want("plugins faults probe", "told to panic", "main.go:")
	d.want("plugins", "probe.wasm probe 1 running 2 ", "MiB 1")
	d.want("players", "\ufffdeve main udp 127.0.0.1:")
	d.want("players --json --name EVE --room main", `[{"account":"\u202eeve"`)
	d.want("rooms MAI", "ROOM PLAYERS main 1")
	d.want("objects", nasty)
	d.want("objects --json", nasty)

	var lines strings.Builder
	for key := range 2500 {
		fmt.Fprintf(&lines, `{"type":"probe.Put","data":{"key":%d}}`+"\n", key)
	}
	d.must(d.execute(lines.String(), io.Discard, io.Discard, "emit"))
	if n := strings.Count(d.want("objects probe.Thing", `"key":2499`), "\n"); n != 2501 {
		t.Errorf("2500 objects took %d lines", n)
	}
	d.want("objects --limit 1001", "1001 of 2500 objects")
	d.want("objects --count", "probe.Thing 2500")
	d.want("objects Thing", `!did you mean "probe.Thing"`)

	// The rest goes by the address, as from another machine.
	d.reach = []string{"--admin", server.Info().Admin + "/"}
	t.Setenv(adminTokenVariable, "")
	d.want("rooms", "!"+adminTokenVariable)
	d.must(os.Setenv(adminTokenVariable, server.Info().Token))
	d.want("players kik eve", "!unknown command")
	d.want("players kick nobody", "!not connected")
	d.want("players ban ann --for 0s", "!over 0")
	d.want("players ban "+eve+" --for 1h --reason \x1b[2J\nspam", "eve is banned until")
	<-c.Done()
	d.want("players bans", "\ufffd[2J spam")
	d.want("players unban "+eve, "may join again")
	d.want("players bans --json", "[]")
	d.want("rooms --data "+data, "!none of the others")
	d.reach[1] += "#token=hush"
	if out := d.want("rooms", "!plain URL"); strings.Contains(out, "hush") {
		t.Errorf("the error repeats a secret: %s", out)
	}
}
