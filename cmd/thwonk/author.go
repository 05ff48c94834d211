package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func folderOf(args []string) string { return cmp.Or(strings.Join(args, ""), ".") }

func newGenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gen [FOLDER]",
		Short: "Generate typed Go or TypeScript from a schema",
		Long: "Check a folder's schema.xml against its schema.lock, and write schema_gen.go.\n" +
			"In a module from thwonk new, also bring the copy of the SDK up to date.\n\n" +
			"With --ts, write the web client and a TypeScript module for each argument:\n" +
			"a folder with a schema.xml, an XML file or a compiled plugin.",
		Example: "  thwonk gen shop\n  thwonk gen --ts web/gen shop plugins/chat.wasm",
	}
	verify := cmd.Flags().Bool("verify", false, "write nothing, and fail if a file is stale")
	from := cmd.Flags().String("from", "", "take the schema from this .wasm `file`, to use its plugin's types")
	ts := cmd.Flags().String("ts", "", "write TypeScript for a web client into this `folder`, and no Go")
	tsImport := cmd.Flags().String("ts-import", "", "with --ts, import the web client from this `path` and write no copy of it")
	cmd.MarkFlagsMutuallyExclusive("verify", "from")
	cmd.MarkFlagsMutuallyExclusive("ts", "from")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case *ts != "":
			return nil
		case cmd.Flags().Changed("ts") || *tsImport != "":
			return errors.New("name a folder for the TypeScript: thwonk gen --ts FOLDER SOURCE")
		}
		return cobra.MaximumNArgs(1)(cmd, args)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		switch {
		case *ts != "":
			return genTypeScript(*ts, *tsImport, args, *verify)
		case *from != "":
			return genFrom(*from, args)
		case !*verify:
			return errors.Join(gen.UpdateSDK(folderOf(args)), gen.Generate(folderOf(args)))
		}
		if stale, err := gen.PlanSDK(folderOf(args)); err != nil {
			return err
		} else if len(stale) > 0 {
			return fmt.Errorf("stale: %s; run thwonk gen", gen.SDKDir)
		}
		return refuseStale(gen.Plan(folderOf(args)))
	}
	return cmd
}

func refuseStale(stale map[string][]byte, err error) error {
	if len(stale) > 0 {
		return fmt.Errorf("stale: %s; run thwonk gen", strings.Join(slices.Sorted(maps.Keys(stale)), ", "))
	}
	return err
}

func genTypeScript(dir, library string, sources []string, verify bool) error {
	if filepath.Ext(dir) == ".ts" {
		return fmt.Errorf("--ts takes a folder, since each schema gets a file: try --ts %s", strings.TrimSuffix(dir, ".ts"))
	}
	if len(sources) == 0 {
		sources = []string{"."}
	}
	var schemas []*registry.Schema
	for _, source := range sources {
		schema, err := readSchema(source)
		if err != nil {
			return err
		}
		schemas = append(schemas, schema)
	}
	if verify {
		return refuseStale(gen.PlanWeb(dir, library, schemas))
	}
	return gen.GenerateWeb(dir, library, schemas)
}

// readSchema takes a compiled plugin, an XML file or a folder with a schema.
func readSchema(path string) (*registry.Schema, error) {
	if filepath.Ext(path) != ".wasm" {
		return gen.ReadSchema(path)
	}
	manifest, err := readManifest(path)
	if err != nil {
		return nil, err
	}
	if manifest.Schema == "" {
		return nil, fmt.Errorf("%s declares no types: leave it out", path)
	}
	return registry.ParseNamed(path, manifest.Name, []byte(manifest.Schema))
}

func readManifest(path string) (*abi.Manifest, error) {
	config, err := readSettings("")
	if err != nil {
		return nil, err
	}
	manifest, err := host.ReadManifest(path, config.Limits)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return manifest, nil
}

func genFrom(path string, args []string) error {
	if len(args) == 0 {
		return errors.New("name a folder for the package: thwonk gen --from FILE.wasm FOLDER")
	}
	manifest, err := readManifest(path)
	if err != nil {
		return err
	}
	if err := gen.From(manifest, args[0]); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func newBuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build [FOLDER]",
		Short: "Generate and compile the Go plugin in a folder",
		Args:  cobra.MaximumNArgs(1),
	}
	output := cmd.Flags().StringP("output", "o", "", "the .wasm `file` to write, or a folder for it (default NAME.wasm in the plugin's folder)")
	ldflags := cmd.Flags().String("ldflags", "", "`flags` for the Go linker, such as \"-X main.version=2\"")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := filepath.Abs(folderOf(args))
		if err != nil {
			return err
		}
		out := cmp.Or(*output, dir)
		if stat, err := os.Stat(out); (err == nil && stat.IsDir()) || filepath.Ext(out) == "" {
			out = filepath.Join(out, filepath.Base(dir)+".wasm")
		}
		absolute, err := filepath.Abs(out)
		if err != nil {
			return err
		}
		if err := build(folderOf(args), absolute, *ldflags); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), out)
		return err
	}
	return cmd
}

// build generates and compiles the plugin in dir. out is an absolute path.
func build(dir, out, ldflags string) error {
	if err := gen.UpdateSDK(dir); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, gen.SchemaFile)); err == nil {
		if err := gen.Generate(dir); err != nil {
			return err
		}
	}
	return gen.Build(dir, out, "-ldflags="+ldflags)
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "check FILE.wasm...",
		Short:  "Vet plugins as a server would, and show what they would do to its store",
		Args:   cobra.MinimumNArgs(1),
		PreRun: endOnSignal,
	}
	data := dataFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		config, err := settingsWithData(*data)
		if err != nil {
			return err
		}
		var errs []error
		for _, path := range paths {
			text, err := check(config, path)
			if fmt.Fprint(cmd.OutOrStdout(), printable(text)); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", path, err))
			}
		}
		return errors.Join(errs...)
	}
	return cmd
}

func check(config host.Config, path string) (string, error) {
	manifest, err := host.Check(path, config.Limits)
	if err != nil {
		return "", err
	}
	steps, err := host.PlanMigration(config, path, manifest)
	if err != nil {
		return "", err
	}
	if len(steps) == 0 {
		return describePlugin(path, manifest), nil
	}
	return describePlugin(path, manifest) + "  store     " + strings.Join(steps, "\n  store     ") + "\n", nil
}

func describePlugin(path string, m *abi.Manifest) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: ok\n  plugin    %s %s\n", path, m.Name, m.Version)
	// Check has parsed it already, so only a plugin with no schema fails here.
	if schema, err := registry.ParseNamed(path, m.Name, []byte(m.Schema)); err == nil {
		for _, typ := range schema.Messages {
			fmt.Fprintf(&text, "  message   %s%s\n", typ.Name, map[bool]string{true: " (open to clients)"}[typ.FromClient])
		}
		for _, typ := range schema.Classes {
			fmt.Fprintf(&text, "  class     %s\n", typ.Name)
		}
	}
	for _, name := range m.Uses {
		fmt.Fprintf(&text, "  uses      %s\n", name)
	}
	for _, l := range m.Listeners {
		fmt.Fprintf(&text, "  %-9s %s\n", l.Phase.String()+"s", l.Type)
	}
	return text.String()
}
