package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

const (
	// devDir holds all that thwonk dev makes, so a reset cannot reach real data.
	devDir = ".dev"
	// devPoll is how often the sources are looked at.
	devPoll = 50 * time.Millisecond

	resetWord  = "reset"
	resetOffer = "A server would refuse this schema. Undo the change, or type " + resetWord + " and press Enter (or start with --reset)\n" +
		"to delete the development data and " + gen.LockFile + ". Keep the lock if the old schema is in use anywhere else."
)

// devServer is a server that follows the source of one plugin.
type devServer struct {
	// dir is the plugin's folder, root its module's, and others has more plugins.
	dir, root, others string
	config            host.Config
	// server is nil until the plugin has first run.
	server *host.Host
	// offered says that a reset is on offer.
	offered bool
	// liveSchema is the schema as it last ran.
	liveSchema string

	printing sync.Mutex
	out      io.Writer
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
	reset := cmd.Flags().Bool("reset", false, "first delete the development data and "+gen.LockFile)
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

func newDevServer(folder string, out io.Writer) (d *devServer, err error) {
	d = &devServer{out: out}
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
	d.others = d.config.Plugins
	d.config.Plugins, d.config.Data, d.config.Store = filepath.Join(d.dir, devDir, "plugins"), filepath.Join(d.dir, devDir, "data"), ""
	d.config.Log = host.AuthorLog(func(_ slog.Record, text string) { d.say("%s", text) })
	return d, os.MkdirAll(d.config.Plugins, 0o755)
}

func readWords(in io.Reader) <-chan string {
	words := make(chan string)
	go func() {
		for lines := bufio.NewScanner(in); lines.Scan(); {
			words <- strings.TrimSpace(lines.Text())
		}
	}()
	return words
}

func (d *devServer) say(format string, args ...any) {
	text := strings.ReplaceAll(fmt.Sprintf(format, args...), filepath.ToSlash(d.dir)+"/", "")
	d.printing.Lock()
	defer d.printing.Unlock()
	fmt.Fprintln(d.out, time.Now().Format(time.TimeOnly), printable(strings.TrimSpace(text)))
}

func (d *devServer) follow(ctx context.Context, in io.Reader) error {
	var built, seen sources
	var typed <-chan string
	for {
		// Waiting for two equal looks lets an editor finish saving.
		now := d.look()
		if maps.Equal(now, seen) && !maps.Equal(now, built) {
			if built != nil && built[settingsFile] != now[settingsFile] {
				d.say("%s has changed: start thwonk dev again to use it", settingsFile)
			}
			if err := d.rebuild(); err != nil {
				return err
			}
			built = now
		}
		// Reading the terminal any sooner would suspend a background job.
		if seen = now; d.offered && typed == nil {
			typed = readWords(in)
		}
		select {
		case <-ctx.Done():
			return nil
		case word := <-typed:
			if word == resetWord && d.offered {
				if err := d.reset(); err != nil {
					return err
				}
				built = nil
			}
		case <-time.After(devPoll):
		}
	}
}

// rebuild returns an error only if saving a file could not mend it.
func (d *devServer) rebuild() error {
	began := time.Now()
	d.offered = false
	err := build(d.dir, d.built(), "")
	if err == nil {
		err = d.stage()
	}
	if err != nil {
		d.say("not built: %v", err)
		d.offer(errors.Is(err, gen.ErrIncompatible))
		return nil
	}
	compiled := time.Since(began)
	problem, err := d.load()
	schema, _ := os.ReadFile(filepath.Join(d.dir, gen.SchemaFile))
	if err == nil && problem == "" {
		d.liveSchema = string(schema)
		d.say("live in %.1fs, of which Go took %.1fs", time.Since(began).Seconds(), compiled.Seconds())
	} else if err == nil {
		d.say("not live")
		d.offer(string(schema) != d.liveSchema && d.soundAlone(problem))
	}
	return err
}

// load has the server take what is staged. It says why the plugin does not run.
func (d *devServer) load() (problem string, err error) {
	if d.server != nil {
		d.server.Refresh()
	} else if d.server, err = host.New(d.config); err == nil {
		d.say("serving %s\n  to try it: thwonk connect --data %s --account ann", d.server.Info().URL, d.dataFromHere())
	} else if strings.Contains(err.Error(), ".wasm: ") || strings.Contains(err.Error(), ".xml: ") {
		d.say("%v", err)
		return err.Error(), nil
	} else {
		return "", err
	}
	for _, status := range d.server.Plugins() {
		if status.File == filepath.Base(d.built()) {
			problem = status.Problem
		}
	}
	return problem, nil
}

// soundAlone reports whether the problem is one of the plugin's own schema, and
// yet would not arise on a new server.
func (d *devServer) soundAlone(problem string) bool {
	manifest, err := host.Check(filepath.Join(d.config.Plugins, filepath.Base(d.built())), d.config.Limits)
	return err == nil && strings.Contains(problem, " "+manifest.Name+".")
}

func (d *devServer) dataFromHere() string {
	if here, err := os.Getwd(); err == nil {
		return strings.TrimPrefix(d.config.Data, here+string(filepath.Separator))
	}
	return d.config.Data
}

func (d *devServer) offer(reset bool) {
	if d.offered = reset; reset {
		d.say("%s", resetOffer)
	}
}

func (d *devServer) stop() {
	if d.server != nil {
		d.server.Close()
		d.server = nil
	}
}

func (d *devServer) reset() error {
	d.stop()
	if err := host.ResetData(d.config.Data); err != nil {
		return err
	}
	d.say("the development data and %s have been reset", gen.LockFile)
	return os.RemoveAll(filepath.Join(d.dir, gen.LockFile))
}
