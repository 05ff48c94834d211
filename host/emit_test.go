package host_test

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// serveTill starts a server whose one request is answered with where it ran.
func serveTill(t testing.TB, data string) *host.Host {
	till := plugin.New(plugin.Info{Schema: &abi.Schema{Name: "till", Text: `<schema name="till">
		<message name="Ring" reply="Rung"><field name="n" type="uint8"/></message>
		<message name="Rung"><field name="at" type="string"/></message>
	</schema>`}})
	plugin.On("till.Ring", plugin.Handle, func(tx *plugin.Tx, m plugin.Dynamic) error {
		if m.Fields["n"] == int64(13) {
			return fmt.Errorf("not %d", m.Fields["n"])
		}
		tx.Reply(plugin.Dynamic{Type: "till.Rung", Fields: map[string]any{"at": tx.Room() + "/" + tx.Account()}})
		return nil
	}, plugin.In(till))
	h, err := host.New(host.Config{Data: data, Admin: ":0", Native: []abi.Program{till}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

func askAdmin(t testing.TB, h *host.Host, token, route string, body io.Reader) (status int, response *bufio.Reader) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, h.Info().Admin+path, body)
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+token)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { answer.Body.Close() })
	return answer.StatusCode, bufio.NewReader(answer.Body)
}

func TestEmitAnswersEachLineAsItComes(t *testing.T) {
	h := serveTill(t, t.TempDir())
	rest, feed := io.Pipe()
	defer feed.Close()
	_, results := askAdmin(t, h, h.Info().Token, "POST /api/emit", io.MultiReader(strings.NewReader("\ufeff{\"type\":\"till.Ring\",\"id\":\"a\"}\r\n"), rest))
	for i, step := range [][2]string{
		{"", `"id":"a","ok":true,"reply":{"type":"till.Rung","data":{"at":"main/"}}}`},
		{`{"type":"till.Ring","id":"a","room":"x"}`, `"ok":true,"repeated":true,"reply":{"type":"till.Rung","data":{"at":"main/"}}}`},
		{`{"type":"till.Ring","room":"x"}`, `{"at":"x/"}`},
		{`{"type":"till.Ring","account":"ada"}`, `{"at":"/ada"}`},
		{`{"type":"till.Ring","account":"ada","room":"x"}`, `not both`},
		{`{"type":"till.Ring","room":"a\n"}`, `"ok":false,"reason":"invalid"`},
		{`{"type":"till.Ring","data":{"n":13}}`, `"reason":"rejected","error":"till.Ring was rejected: not 13"`},
		{`{"type":"till.Ring","data":{"n":256}}`, `"reason":"invalid","error":"till.Ring: n: `},
		{`{"type":"till.Rnig"}`, `did you mean`},
		{`{"type":"thwonk.Join"}`, `"reason":"invalid"`},
		{`{"type":`, `it is not JSON`},
	} {
		if i > 0 {
			fmt.Fprintln(feed, step[0])
		}
		if got, err := results.ReadString('\n'); err != nil || !strings.HasPrefix(got, fmt.Sprintf(`{"line":%d,`, i+1)) || !strings.Contains(got, step[1]) {
			t.Errorf("%s gave %s, %v", step[0], got, err)
		}
	}
}

func TestServiceTokenOutlastsRestartsAndOpensLittle(t *testing.T) {
	data := t.TempDir()
	serveTill(t, data).Close()
	token, err := host.ServiceToken(data)
	if err != nil {
		t.Fatal(err)
	}
	h := serveTill(t, data)
	for route, want := range map[string]int{
		"POST /api/emit": 200, "GET /api/account?name=ada": 200, "DELETE /api/account?name=ada": 403, "GET /api/plugins": 403, "GET /api/health": 403,
	} {
		if got, _ := askAdmin(t, h, token, route, nil); got != want {
			t.Errorf("%s: got %d, want %d", route, got, want)
		}
		if got, _ := askAdmin(t, h, "wrong", route, nil); got != http.StatusUnauthorized {
			t.Errorf("%s with a wrong token: got %d", route, got)
		}
	}
}

func BenchmarkEmitLinesWithIDs(b *testing.B) {
	h := serveTill(b, b.TempDir())
	var body strings.Builder
	for i := range b.N {
		fmt.Fprintf(&body, "{\"type\":\"till.Ring\",\"data\":{\"n\":1},\"id\":\"ring-%d\"}\n", i)
	}
	b.ResetTimer()
	_, response := askAdmin(b, h, h.Info().Token, "POST /api/emit", strings.NewReader(body.String()))
	if results, err := io.ReadAll(response); err != nil || strings.Count(string(results), `"ok":true`) != b.N {
		b.Fatalf("%.200s, %v", results, err)
	}
}
