package main

import (
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

// devAuthor is the owner for thwonk dev.
type devAuthor struct{ *devServer }

func (devAuthor) building(devPlugin) {}
func (devAuthor) settled(string)     {}

func (a devAuthor) start(config host.Config) (*host.Host, error) {
	server, err := host.New(config)
	if err == nil {
		a.say("serving %s\n  to try it: thwonk connect --data %s --account ann", server.Info().URL, fromHere(config.Data))
	}
	return server, err
}

func newDevCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev [FOLDER]",
		Short: "Serve the Go plugin in a folder, and rebuild it on save",
		Long: `Serve the Go plugin in a folder, and rebuild it on save. Clients and objects stay.
Its settings are NAME.toml in that folder. thwonk.toml and the plugins folder are
read as by thwonk serve, but the data is always kept in FOLDER/` + devDir + `/data.`,
		Args: cobra.MaximumNArgs(1),
	}
	reset := resetFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := newDevServer(folderOf(args), cmd.OutOrStdout())
		if err == nil && *reset {
			err = d.reset()
		}
		if err != nil {
			return err
		}
		defer d.stop()
		return d.follow(cmd.Context(), cmd.InOrStdin())
	}
	return cmd
}

func resetFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("reset", false, "first delete the development data and "+gen.LockFile)
}

func newDevServer(folder string, out io.Writer) (d *devServer, err error) {
	d = &devServer{out: out, settings: settingsFile}
	d.owner = devAuthor{d}
	if d.config, err = readSettings(""); err != nil {
		return nil, err
	}
	if d.dir, err = filepath.Abs(folder); err != nil {
		return nil, err
	}
	if d.root, err = gen.ModuleRoot(d.dir); err != nil {
		return nil, err
	}
	if sources, _ := fs.Glob(os.DirFS(d.dir), "*.go"); len(sources) == 0 {
		return nil, fmt.Errorf("%s has no Go files: name a plugin's folder, or make one with thwonk new", d.dir)
	}
	d.others, d.plugins = d.config.Plugins, []devPlugin{d.plugin(d.dir)}
	d.config.Log = host.AuthorLog(func(_ slog.Record, text string) { d.say("%s", text) })
	return d, d.prepare()
}

// fromHere shortens a path that is under the working folder.
func fromHere(path string) string {
	if here, err := os.Getwd(); err == nil {
		return strings.TrimPrefix(path, here+string(filepath.Separator))
	}
	return path
}
