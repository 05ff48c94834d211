package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/internal/lines"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const echoSchema = `<schema name="echo">
  <message name="Say" from="client"><field name="text" type="string" length="600000"/></message>
  <message name="Said"><field name="text" type="string" length="600000"/></message>
  <message name="Who" from="client" reply="Said"><field name="refuse" type="bool"/></message>
</schema>`

type echoServer struct {
	*host.Host
	data, plugins string
}

func startEchoServer(t *testing.T) echoServer {
	p := plugin.New(plugin.Info{Schema: &abi.Schema{Name: "echo", Text: echoSchema}})
	plugin.On("echo.Say", plugin.Handle, func(tx *plugin.Tx, m plugin.Dynamic) error {
		if said := (plugin.Dynamic{Type: "echo.Said", Fields: m.Fields}); m.Fields["text"] == "later" {
			tx.After(20*time.Millisecond, said)
		} else {
			tx.Reply(said)
		}
		return nil
	}, plugin.In(p))
	plugin.On("echo.Said", plugin.Handle, func(tx *plugin.Tx, m plugin.Dynamic) error {
		tx.Broadcast(m)
		return nil
	}, plugin.In(p))
	plugin.On("echo.Who", plugin.Handle, func(tx *plugin.Tx, m plugin.Dynamic) error {
		if m.Fields["refuse"] == true {
			return io.ErrNoProgress
		}
		tx.Reply(plugin.Dynamic{Type: "echo.Said", Fields: map[string]any{"text": tx.Account() + " in " + tx.Room()}})
		return nil
	}, plugin.In(p))
	s := echoServer{data: t.TempDir(), plugins: t.TempDir()}
	var err error
	s.Host, err = host.New(host.Config{
		Data: s.data, Plugins: s.plugins, Listen: "127.0.0.1:0", Guests: true, Native: []abi.Program{p}, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func connectStreams(t *testing.T, in io.Reader, out, diagnostics io.Writer, args ...string) error {
	root := newRootCommand()
	root.SetArgs(append([]string{"connect", "--linger=0", "--timeout=1m"}, args...))
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(diagnostics)
	return root.ExecuteContext(t.Context())
}

func connectWith(t *testing.T, input string, args ...string) (out, diagnostics string, err error) {
	var stdout, stderr bytes.Buffer
	err = connectStreams(t, strings.NewReader(input), &stdout, &stderr, args...)
	return stdout.String(), stderr.String(), err
}

func sayLine(text string) string { return `{"type":"echo.Say","data":{"text":"` + text + `"}}` + "\n" }
func saidLine(text string) string {
	return `{"type":"echo.Said","data":{"text":"` + text + `"}}` + "\n"
}

func TestConnectSendsAndPrintsLines(t *testing.T) {
	t.Parallel()
	s := startEchoServer(t)
	input := "\ufeff" + strings.Replace(sayLine(`a\u001b[2J`), "\n", "\r\n", 1) + "\n \t\r\n" +
		`{"type":"echo.Who"}` + "\n" + `{"data": {"refuse": true}, "type": "echo.Who"}` + "\n" +
		sayLine(strings.Repeat(`\u0078`, 512<<10))
	want := saidLine(`a\u001b[2J`) + saidLine("ada in cellar") +
		`{"type":"thwonk.Refused","data":{"type":"echo.Who","reason":"rejected","text":"` + io.ErrNoProgress.Error() + `"}}` + "\n" +
		saidLine(strings.Repeat("x", 512<<10))
	var many, manyBack strings.Builder
	for n := range 10_000 {
		many.WriteString(sayLine(fmt.Sprint(n)))
		manyBack.WriteString(saidLine(fmt.Sprint(n)))
	}
	out, diagnostics, err := connectWith(t, input+many.String()+`{"type":"echo.Say","data":null}`, "--data", s.data, "--account", "ada", "--room", "cellar")
	if out != want+manyBack.String()+saidLine("") || diagnostics != "" || err != nil {
		t.Errorf("got %d bytes, %.400s\n%s\n%v", len(out), out, diagnostics, err)
	}
	if out, _, err := connectWith(t, sayLine("later"), "--data", s.data, "--account", "ada", "--linger=1s"); out != saidLine("later") || err != nil {
		t.Errorf("lingering got %q and %v", out, err)
	}
}

func TestConnectExplainsBadLinesAndSendsTheRest(t *testing.T) {
	t.Parallel()
	s := startEchoServer(t)
	bad := [][2]string{
		{`{"type":"echo.Say",}`, "not JSON"},
		{`["echo.Say"]`, "not a JSON object"},
		{`{"type":"echo.Say"} {"type":"echo.Say"}`, "one message on each line"},
		{`{"data":{}}`, `as its "type"`},
		{`{"type":"echo.Say","text":"hi"}`, `"text" is neither`},
		{`{"type":"echo.Sey"}`, "did you mean echo.Say?"},
		{`{"type":"Who"}`, "did you mean echo.Who?"},
		{`{"type":"echo.Said"}`, `add from="client"`},
		{`{"type":"thwonk.Join"}`, "only the server sends"},
		{`{"type":"echo.Say","data":{"text":5}}`, "text: expected a string"},
		{strings.Repeat("x", lines.MaxBytes+1), "longer than"},
	}
	input := sayLine("first")
	for _, c := range bad {
		input += c[0] + "\n"
	}
	out, diagnostics, err := connectWith(t, input+sayLine("last"), "--data", s.data, "--account", "ada")
	lines := strings.Split(strings.TrimSpace(diagnostics), "\n")
	if out != saidLine("first")+saidLine("last") || err == nil || len(lines) != len(bad) {
		t.Fatalf("got %s\n%s\n%v", out, diagnostics, err)
	}
	for i, c := range bad {
		if !strings.HasPrefix(lines[i], fmt.Sprintf("thwonk: line %d: ", i+2)) || !strings.Contains(lines[i], c[1]) {
			t.Errorf("want %q, got %s", c[1], lines[i])
		}
	}
	if _, _, err := connectWith(t, "\xff\xfe{\x00", "--data", s.data, "--guest"); err == nil || !strings.Contains(err.Error(), "UTF-16") {
		t.Errorf("UTF-16 gave %v", err)
	}
}

func TestConnectSignsInEachWay(t *testing.T) {
	s := startEchoServer(t)
	url, keyFile := s.Info().URL, filepath.Join(t.TempDir(), "guest.key")
	token, err := s.Token("bea", time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	who := func(args ...string) string {
		out, _, err := connectWith(t, `{"type":"echo.Who"}`, args...)
		return fmt.Sprint(out, err)
	}
	t.Setenv(connectTokenVariable, "")
	for want, args := range map[string][]string{
		"bea in main":      {url, "--token", token},
		"cy in main":       {url, "--data", s.data, "--account", "cy"},
		`"guest:`:          {url, "--guest"},
		"not a JWT":        {url, "--token", "junk"},
		"say who signs in": {url},
		"one way only":     {url, "--guest", "--token", token},
		"not a server URL": {"nonsense", "--guest"},
		"no server is run": {"--data", t.TempDir(), "--guest"},
	} {
		if got := who(args...); !strings.Contains(got, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
	if first, again := who(url, "--guest-key", keyFile), who(url, "--guest-key", keyFile); first != again || !strings.Contains(first, "guest:") {
		t.Errorf("one key gave %s and %s", first, again)
	}
	if t.Setenv(connectTokenVariable, token); !strings.Contains(who(url), "bea in main") {
		t.Error("the token in the environment was not used")
	}
}

func TestConnectConversesLearnsNewTypesAndSaysWhyItEnds(t *testing.T) {
	t.Parallel()
	s := startEchoServer(t)
	in, typed := io.Pipe()
	printed, out := io.Pipe()
	defer typed.Close()
	var diagnostics bytes.Buffer
	ended := make(chan error, 1)
	go func() {
		ended <- connectStreams(t, in, out, &diagnostics, "--data", s.data, "--account", "ada")
		out.Close()
		in.Close()
	}()
	lines := bufio.NewReader(printed)
	say := func(text string) {
		fmt.Fprint(typed, sayLine(text))
		if line, err := lines.ReadString('\n'); line != saidLine(text) {
			t.Fatalf("got %q and %v", line, err)
		}
	}
	say("one")
	schema := `<schema name="more"><message name="New" from="client"/></schema>`
	if err := os.WriteFile(filepath.Join(s.plugins, "more.xml"), []byte(schema), 0o644); err != nil {
		t.Fatal(err)
	}
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if _, err := s.Emit(t.Context(), "main", host.Message{Type: abi.IDOf("more.New"), Data: []byte{abi.FixArray}}); err == nil {
			break
		}
	}
	fmt.Fprintln(typed, `{"type":"more.New"}`)
	say("two")
	s.Close()
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "the server is stopping") || diagnostics.Len() > 0 {
		t.Errorf("it ended with %v, after %q", err, diagnostics.String())
	}
}

func TestConnectSaysThatNobodyAnswers(t *testing.T) {
	t.Parallel()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	url := transport.URL{Key: transport.NewPrivateKey().Public(), Address: socket.LocalAddr().String()}
	if _, _, err := connectWith(t, "", url.String(), "--guest", "--timeout=2s"); err == nil || !strings.Contains(err.Error(), "no answer from "+url.Address) {
		t.Errorf("a silent server gave %v", err)
	}
	socket.Close()
	// Only some systems tell of a closed port, and the others time out.
	if _, _, err := connectWith(t, "", url.String(), "--guest", "--timeout=2s"); err == nil || !strings.Contains(err.Error(), url.Address+": check the address") &&
		!strings.Contains(err.Error(), "no answer from") {
		t.Errorf("a closed port gave %v", err)
	}
}
