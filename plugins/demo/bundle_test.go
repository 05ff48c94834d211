package demo

import (
	"io/fs"
	"path"
	"testing"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/bundle"
	"github.com/thwonk-host/thwonk/plugins"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func TestTypesAndBundleAreFresh(t *testing.T) {
	for _, name := range Plugins {
		file := path.Join(name, name+"types", gen.SchemaFile)
		if _, err := fs.Stat(plugins.Source, file); err != nil {
			file = path.Join(name, gen.SchemaFile)
		}
		text, err := plugins.Source.ReadFile(file)
		must(t, err)
		schema, err := registry.ParseNamed(file, name, text)
		must(t, err)
		types, err := gen.TypeScript(schema, "../../../../sdk/web/src/index.js")
		must(t, err)
		bundle.Fresh(t, "src/gen/"+name+".ts", types)
	}
	bundle.Check(t, "src/main.ts", "static/main.js")
}
