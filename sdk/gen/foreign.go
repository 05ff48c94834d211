package gen

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/userfile"
)

// copyMark begins a schema that was taken from a plugin, and so may be replaced.
const copyMark = "<!-- Copied from a plugin by thwonk gen. DO NOT EDIT. -->\n"

// From makes dir a package with the types of another plugin.
func From(manifest *abi.Manifest, dir string) error {
	if manifest.Schema == "" {
		return fmt.Errorf("the plugin %.64q declares no types", manifest.Name)
	}
	schema, err := registry.ParseNamed("its schema", manifest.Name, []byte(manifest.Schema))
	if err != nil {
		return err
	}
	path := filepath.Join(dir, SchemaFile)
	if old, err := os.ReadFile(path); err == nil && !bytes.HasPrefix(userfile.TrimMark(old), []byte(strings.TrimSpace(copyMark))) {
		return fmt.Errorf("%s was written by hand: name a new folder for the types of %s", path, schema.Name)
	}
	if packageName(dir, schema) == "main" {
		return fmt.Errorf("%s holds a program: name a new folder for the types of %s", dir, schema.Name)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// What changes are allowed is for the schema's owner to say.
	if err := os.Remove(filepath.Join(dir, LockFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.WriteFile(path, []byte(copyMark+indent(schema.Text())), 0o644); err != nil {
		return err
	}
	return Generate(dir)
}

// indent gives each tag of compact XML a line.
func indent(compact string) string {
	var text strings.Builder
	depth := 0
	for tag := range strings.SplitSeq(strings.ReplaceAll(compact, "><", ">\n<"), "\n") {
		closes := strings.HasPrefix(tag, "</")
		if closes {
			depth--
		}
		text.WriteString(strings.Repeat("  ", depth) + tag + "\n")
		if !strings.Contains(tag, "</") && !strings.HasSuffix(tag, "/>") {
			depth++
		}
	}
	return text.String()
}
