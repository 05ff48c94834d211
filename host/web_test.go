package host_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/web"
)

func TestAServerForBrowsersAlone(t *testing.T) {
	s, site := &server{TB: t}, t.TempDir()
	s.must(os.WriteFile(filepath.Join(site, "index.html"), []byte("the game"), 0o600))
	h, err := host.New(host.Config{Data: t.TempDir(), Web: host.Web{Listen: ":0", Site: site}, DrainSeconds: 3600})
	s.must(err)
	defer h.Close()
	info := h.Info()
	if info.URL != "" || !strings.HasPrefix(info.Web, "http://127.0.0.1:") {
		t.Fatalf("the addresses are %q and %q", info.URL, info.Web)
	}
	for path, want := range map[string]string{"/": "the game", "/thwonk.js": string(web.Bundle)} {
		page, err := http.Get(info.Web + path)
		s.must(err)
		defer page.Body.Close()
		if text, _ := io.ReadAll(page.Body); string(text) != want {
			t.Errorf("%s is %.100q", path, text)
		}
	}
	socket, _, err := websocket.Dial(t.Context(), info.Web+"/play", nil) //nolint:bodyclose // the library owns it
	s.must(err)
	defer func() { _ = socket.CloseNow() }()
	const openRecord, helloRecord = 1, 2
	s.must(socket.Write(t.Context(), websocket.MessageBinary, []byte{openRecord, 1, 1}))
	if _, answer, err := socket.Read(t.Context()); err != nil || answer[0] != helloRecord {
		t.Errorf("the answer to an open is %x: %v", answer, err)
	}
	before := h.Draining()
	if h.Drain(t.Context()); before || !h.Draining() {
		t.Errorf("draining went from %v to %v", before, h.Draining())
	}
}

func TestWebSettingsThatWouldLeakOrFailAreRefused(t *testing.T) {
	site := t.TempDir()
	for want, config := range map[string]host.Config{
		"would publish":      {Data: filepath.Join(site, "state", "data"), Web: host.Web{Listen: ":0", Site: site}},
		"tape.bin":           {Record: filepath.Join(site, "tape.bin"), Web: host.Web{Listen: ":0", Site: site}},
		"no folder":          {Web: host.Web{Listen: ":0", Site: filepath.Join(site, "missing")}},
		"only one":           {Web: host.Web{Listen: ":0", Site: site, Handler: http.NotFoundHandler()}},
		"unencrypted":        {Listen: ":0", Web: host.Web{Listen: "0.0.0.0:0"}},
		"web.listen must be": {Web: host.Web{Listen: "8080"}},
	} {
		if h, err := host.New(config); err == nil {
			h.Close()
			t.Errorf("no error, want %q", want)
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
