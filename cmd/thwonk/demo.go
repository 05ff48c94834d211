package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/plugins/demo"
)

const (
	demoFolder = "thwonk-demo"
	// demoTokenLife only has to cover a sign-in.
	demoTokenLife = 10 * time.Minute
)

// demoServer is the devOwner for thwonk demo.
type demoServer struct {
	*devServer
	// source says that Go is there to compile the plugins.
	source bool
	ports  demoPorts
	page   demo.Page
	bots   demoBots
	// welcomed says that the running server's address has been printed.
	welcomed bool
}

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [FOLDER]",
		Short: "Play a game in your browser, and change its rules in mid-match",
		Long: `Play a game in your browser, and change its rules in mid-match.
A copy of the game goes in FOLDER (default ` + demoFolder + `), where each save goes live.
Your edits and scores stay there. Delete a file to get the original back at the next start.`,
		Args: cobra.MaximumNArgs(1),
	}
	port := cmd.Flags().Uint16("port", usualDemoPorts.web, "the page's `port`; 0 picks free ports for the page, UDP and the console")
	bots := cmd.Flags().Uint("bots", usualBots, fmt.Sprintf("the `number` of bots, up to %d", len(botNames)))
	reset := resetFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *bots > uint(len(botNames)) {
			return fmt.Errorf("--bots is %d, and the most is %d; thwonk bots makes a crowd", *bots, len(botNames))
		}
		d, err := newDemoServer(append(args, demoFolder)[0], cmd.OutOrStdout())
		if err != nil {
			return err
		}
		d.bots.names = botNames[:*bots]
		if cmd.Flags().Changed("port") {
			d.ports = d.ports.withWeb(*port)
		}
		return d.run(cmd.Context(), cmd.InOrStdin(), *reset)
	}
	return cmd
}

func newDemoServer(folder string, out io.Writer) (*demoServer, error) {
	dir, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	_, noGo := exec.LookPath("go")
	d := &demoServer{devServer: &devServer{dir: dir, root: dir, others: filepath.Join(dir, defaultPlugins), out: out}, source: noGo == nil, ports: usualDemoPorts}
	d.owner = d
	for _, name := range demo.Plugins {
		p := d.plugin(filepath.Join(dir, name))
		if p.compiled = !d.source; p.compiled {
			if p.wasm, err = shippedPlugin(name); err != nil {
				return nil, fmt.Errorf("the demo needs Go on the PATH, or the plugins folder of a release beside this program: %w", err)
			}
		}
		d.plugins = append(d.plugins, p)
	}
	d.config.Web.Handler = d.page.Handler()
	d.config.Log = host.AuthorLog(func(record slog.Record, text string) {
		// The server's routine news would bury the address.
		if record.Level >= slog.LevelWarn || record.Message == "plugin output" {
			d.say("%s", text)
		}
	})
	if err := demo.Write(dir, d.source); err != nil {
		return nil, err
	}
	return d, d.prepare()
}

// shippedPlugin finds a compiled plugin beside the executable, as a release has it.
func shippedPlugin(name string) (string, error) {
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(program), defaultPlugins, name+".wasm")
	_, err = os.Stat(path)
	return path, err
}

func (d *demoServer) run(ctx context.Context, in io.Reader, reset bool) error {
	// The server has a lock too, but takes it only after the builds.
	lock := flock.New(filepath.Join(d.dir, devDir, "demo.lock"))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("a demo is already running in %s: stop it, or name another folder", fromHere(d.dir))
	}
	defer lock.Close()
	if reset {
		if err := d.reset(); err != nil {
			return err
		}
	}
	if d.source {
		d.say("your copy of the game is in %s; the first build is the slow one", fromHere(d.dir))
	} else {
		d.say("there is no Go here, so the plugins come ready made; their settings are in %s", fromHere(d.dir))
	}
	defer d.stop()
	defer d.bots.stop()
	return d.follow(ctx, in)
}

func (d *demoServer) building(p devPlugin) {
	if d.server == nil {
		d.say("building %s (%d of %d)", p.name(), slices.Index(d.plugins, p)+1, len(d.plugins))
	} else {
		d.say("building %s", p.name())
	}
	d.page.Update(func(s *demo.Status) { s.Building = p.name() })
}

func (d *demoServer) start(config host.Config) (*host.Host, error) {
	d.say("starting the server, which turns them into machine code")
	d.bots.stop()
	config.Web.Listen, config.Listen, config.Admin = d.ports.addresses()
	server, err := host.New(config)
	if err != nil {
		return nil, err
	}
	mint := func(account string) (string, error) { return server.Token(account, demoTokenLife) }
	d.page.SignInWith(mint)
	d.bots.start(server.Info().URL, mint, config.Log)
	d.welcomed = false
	return server, nil
}

func (d *demoServer) settled(problem string) {
	hint := demo.NextHint(fromHere(d.dir), d.source)
	d.page.Update(func(s *demo.Status) {
		s.Folder, s.Hint, s.Building, s.Problem = fromHere(d.dir), hint, "", problem
		if problem == "" {
			s.Edition++
		}
	})
	switch {
	case d.server == nil:
		d.say("mend that and save, or delete the file and start again to get the original")
	case !d.welcomed:
		d.welcomed = true
		d.print(welcome(d.server.Info(), hint))
	case problem != "":
		d.say("the old rules run on")
	}
}

func welcome(info host.ServerInfo, hint *demo.Hint) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n    Play at  %s\n\n", info.Web)
	if hint != nil {
		fmt.Fprintf(&text, "While you play, open %s:%d and\n    change  %s\n        to  %s\nSave it. %s\n\n", hint.File, hint.Line, hint.Old, hint.New, hint.Effect)
	}
	fmt.Fprintf(&text, "Ctrl-C stops it all. (The operator's console: %s/#token=%s)\n", info.Admin, info.Token)
	return text.String()
}
