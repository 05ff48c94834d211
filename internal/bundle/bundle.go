// Package bundle turns TypeScript into JavaScript for tests, which keep the
// committed bundles fresh. So the binary carries no bundler, and nobody needs
// Node.js. It imports no other package of this module.
package bundle

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"
)

// updateVariable has Check and Fresh write their files.
const updateVariable = "THWONK_UPDATE"

// Build returns entry and all that it imports, as one ES module.
func Build(t testing.TB, entry string) []byte {
	t.Helper()
	return build(t, api.BuildOptions{EntryPoints: []string{entry}})
}

// Check fails unless the file at path is entry's minified bundle.
func Check(t testing.TB, entry, path string) {
	t.Helper()
	Fresh(t, path, build(t, api.BuildOptions{
		EntryPoints: []string{entry}, MinifyWhitespace: true, MinifySyntax: true, MinifyIdentifiers: true,
		Banner: map[string]string{"js": "// Code generated from " + entry + ". DO NOT EDIT."},
	}))
}

// Fresh fails unless the file at path holds want.
func Fresh(t testing.TB, path string, want []byte) {
	t.Helper()
	if os.Getenv(updateVariable) != "" {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(path); err != nil || !bytes.Equal(have, want) {
		t.Fatalf("%s is missing or stale: run this test with %s=1", path, updateVariable)
	}
}

func build(t testing.TB, options api.BuildOptions) []byte {
	t.Helper()
	options.Bundle, options.Format, options.Target, options.Charset = true, api.FormatESModule, api.ES2022, api.CharsetUTF8
	result := api.Build(options)
	if problems := api.FormatMessages(append(result.Errors, result.Warnings...), api.FormatMessagesOptions{}); len(problems) > 0 {
		t.Fatal(strings.Join(problems, ""))
	}
	return result.OutputFiles[0].Contents
}
