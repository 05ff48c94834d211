package web_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/thwonk-host/thwonk/host/testdata/nodetest"
	"github.com/thwonk-host/thwonk/internal/browsertest"
	"github.com/thwonk-host/thwonk/internal/bundle"
	"github.com/thwonk-host/thwonk/sdk/gen"
	"github.com/thwonk-host/thwonk/sdk/web"
)

const vectorsDir = "../../testdata/vectors"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestBundleIsFresh(t *testing.T) { bundle.Check(t, "src/index.ts", "thwonk.js") }

func TestGeneratedModulesAreFresh(t *testing.T) {
	for _, source := range []string{"testdata/zoo", "testdata/awkward.xml"} {
		schema := must(gen.ReadSchema(source))
		bundle.Fresh(t, "test/gen/"+schema.Name+".ts", must(gen.TypeScript(schema, "../../src/index.js")))
	}
}

// openTests opens a page that has test/main.ts as the global "tests". do answers its function ask.
func openTests(t testing.TB, do func(action, argument string) any) *browsertest.Page {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		// An isolated page has a finer clock.
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Embedder-Policy", "require-corp")
		fmt.Fprint(w, "<!doctype html>")
	})
	mux.HandleFunc("/favicon.ico", func(http.ResponseWriter, *http.Request) {})
	for path, script := range map[string][]byte{"/tests.js": bundle.Build(t, "test/main.ts"), "/thwonk.js": web.Bundle} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/javascript")
			_, _ = w.Write(script)
		})
	}
	mux.HandleFunc("POST /do/{action}", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(do(r.PathValue("action"), string(must(io.ReadAll(r.Body)))))
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	page := browsertest.Open(t)
	page.Do(chromedp.Navigate(site.URL))
	browsertest.Eval[bool](page, `import("/tests.js").then((tests) => Boolean(globalThis.tests = tests))`)
	return page
}

// TestInChromium runs each test of the folder test, with a server of its own if it asks for one.
func TestInChromium(t *testing.T) {
	var current atomic.Pointer[rig]
	page := openTests(t, func(action, argument string) any {
		switch action {
		case "vectors":
			return string(must(os.ReadFile(filepath.Join(vectorsDir, argument))))
		case "public":
			return must(must(gen.ReadSchema(filepath.Join(vectorsDir, argument))).Public()).Text()
		case "stream":
			return randomStream(t, must(strconv.Atoi(argument)))
		}
		return current.Load().ask(action, argument)
	})
	names := browsertest.Eval[[]string](page, "tests.names")
	if len(names) == 0 {
		t.Fatal("the page has no tests")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t}
			if strings.HasPrefix(name, "inACluster") {
				r.cluster = nodetest.New(t)
			}
			current.Store(r)
			if failure := browsertest.Eval[string](page, fmt.Sprintf("tests.run(%q)", name)); failure != "" {
				t.Error(failure)
			}
		})
	}
}

func BenchmarkInChromium(b *testing.B) {
	page := openTests(b, func(_, argument string) any {
		var size, ticks int
		must(fmt.Sscan(argument, &size, &ticks))
		return crowdStream(size, ticks)
	})
	for b.Loop() {
		for unit, figure := range browsertest.Eval[map[string]float64](page, "tests.bench()") {
			b.ReportMetric(figure, unit)
		}
	}
}
