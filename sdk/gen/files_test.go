package gen_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/userfile"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func TestACheckoutWithCRLFIsNotStale(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "Mes jeux é", "shop")
	web := filepath.Join(dir, "web")
	if err := gen.New(dir); err != nil {
		t.Fatal(err)
	}
	schema, err := gen.ReadSchema(dir)
	if err != nil {
		t.Fatal(err)
	}
	schemas := []*registry.Schema{schema}
	if err := errors.Join(gen.Generate(dir), gen.UpdateSDK(dir), gen.GenerateWeb(web, "", schemas)); err != nil {
		t.Fatal(err)
	}
	if err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...), 0o600))
	}); err != nil {
		t.Fatal(err)
	}
	fresh := func(files map[string][]byte, err error) {
		t.Helper()
		if err != nil || len(files) > 0 {
			t.Errorf("%d files are stale, and the error is %v", len(files), err)
		}
	}
	fresh(gen.Plan(dir))
	fresh(gen.PlanSDK(dir))
	fresh(gen.PlanWeb(web, "", schemas))
}

func TestAHugeSchemaOrLockIsRefusedUnread(t *testing.T) {
	for _, name := range []string{gen.SchemaFile, gen.LockFile} {
		dir := t.TempDir()
		if err := errors.Join(
			os.WriteFile(filepath.Join(dir, gen.SchemaFile), []byte(`<schema name="a"/>`), 0o600),
			os.WriteFile(filepath.Join(dir, gen.LockFile), nil, 0o600),
			os.Truncate(filepath.Join(dir, name), 65<<20),
		); err != nil {
			t.Fatal(err)
		}
		if _, err := gen.Plan(dir); !errors.Is(err, userfile.ErrTooLarge) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
