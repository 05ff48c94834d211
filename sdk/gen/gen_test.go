package gen_test

import (
	"bytes"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

var update = flag.Bool("update", false, "rewrite stale generated code")

func TestGeneratedCodeIsFresh(t *testing.T) {
	stale := map[string][]byte{}
	system, err := gen.Go(registry.System(), "plugin")
	if err != nil {
		t.Fatal(err)
	}
	systemPath := filepath.Join("..", "plugin", gen.GoFile)
	if old, _ := os.ReadFile(systemPath); !bytes.Equal(old, system) {
		stale[systemPath] = system
	}
	found := 0
	err = filepath.WalkDir(filepath.Join("..", ".."), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != gen.SchemaFile {
			return err
		}
		found++
		files, err := gen.Plan(filepath.Dir(path))
		maps.Copy(stale, files)
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d schemas: %v", found, err)
	}
	for path, content := range stale {
		if !*update {
			t.Errorf("%s is stale: run go test ./sdk/gen -update", path)
		} else if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Error(err)
		}
	}
}
