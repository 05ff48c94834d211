// Package layout_test holds the rules on what may import what, and checks the manual's links.
package layout_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/thwonk-host/thwonk/"

// A rule is about all that some packages depend on, at any depth, outside the
// standard library. Each part is a pattern for a whole path within the module.
var rules = []struct{ why, packages, only, never string }{
	{why: "a guest in any language needs nothing else", packages: `abi`, only: `^$`},
	{why: "a new plugin builds with no network", packages: `sdk/plugin|sdk/plugintest`, only: `abi|abi/testwire|sdk/plugin`},
	{
		why:      "the bundled plugins use the public SDK alone",
		packages: `plugins/(achievements|arena|chat|leaderboard|webhook)(/\w+types|/internal/.*)?|examples/(mod|scoreboard)`,
		only:     `abi|sdk/plugin|plugins/.*|examples/mod/arena`,
	},
	{why: "the registry is beneath everything", packages: `host/registry`, only: `abi|internal/(spelling|userfile)`},
	{why: "the transport carries opaque bytes", packages: `host/transport`, never: `abi|host/.*|sdk/.*`},
	{why: "clients decode with it too", packages: `host/replication`, only: `abi|host/registry|internal/(spelling|userfile|intmap)`},
	{why: "objects know nothing of messages", packages: `host/internal/world`, only: `abi|host/registry|internal/(spelling|userfile|intmap)|github.com/google/btree`},
	{why: "the store and the cluster know no plugin", packages: `host/internal/(store|cluster)`, never: `host/internal/(dispatch|world|sandbox)|host/transport.*`},
	{why: "the sandbox knows no schema", packages: `host/internal/sandbox`, never: `host/registry|host/internal/dispatch`},
	{why: "dispatch knows neither Wasm nor the network", packages: `host/internal/dispatch`, never: `host/internal/(sandbox|gateway|loader)|host/transport.*|.*wazero.*`},
	{why: "the host knows no game", packages: `host`, never: `plugins.*|sdk/(plugin|client|gen)`},
	{why: "a game client carries no server", packages: `sdk/client`, never: `host|host/internal/.*|.*(wazero|pgx|sqlite|nats).*`},
	{why: "the binary carries no test tool", packages: `cmd/thwonk`, never: `.*(chromedp|esbuild|goleak|rapid).*|.*/fixtures/.*|.*/\w+test`},
}

type listed struct {
	ImportPath              string
	Standard                bool
	Deps, Imports, CgoFiles []string
}

func list(t *testing.T) map[string]listed {
	cmd := exec.Command("go", "list", "-deps", "-json=ImportPath,Standard,Deps,Imports,CgoFiles", module+"...")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]listed{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[p.ImportPath] = p
	}
	return packages
}

func matches(pattern, path string) bool {
	return regexp.MustCompile("^(" + pattern + ")$").MatchString(strings.TrimPrefix(path, module))
}

func TestImports(t *testing.T) {
	packages := list(t)
	for _, rule := range rules {
		held := 0
		for path, p := range packages {
			if !strings.HasPrefix(path, module) || !matches(rule.packages, path) {
				continue
			}
			held++
			for _, dep := range p.Deps {
				if !packages[dep].Standard && (rule.only != "" && !matches(rule.only, dep) || rule.never != "" && matches(rule.never, dep)) {
					t.Errorf("%s depends on %s, though %s", path, dep, rule.why)
				}
			}
		}
		if held == 0 {
			t.Errorf("no package matches %s", rule.packages)
		}
	}
	for path, p := range packages {
		if !p.Standard && len(p.CgoFiles) > 0 {
			t.Errorf("%s uses cgo, so the binary could not be cross-compiled", path)
		}
	}
	if imports := packages[module+"host/transport"].Imports; slices.Contains(imports, "os") || slices.Contains(imports, "net/http") {
		t.Errorf("the transport is a state machine with no socket, yet it imports %v", imports)
	}
}
