package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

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

// devServer is a server that follows the source of some plugins.
type devServer struct {
	// dir holds devDir, root is the folder to watch, and others has more plugins.
	dir, root, others string
	plugins           []devPlugin
	config            host.Config
	// settings is the file that config came from, if any.
	settings string
	owner    devOwner
	// server is nil until the plugin has first run.
	server *host.Host
	// offered says that a reset is on offer.
	offered bool
	// staged is the sources as they last compiled, and liveSchema the schemas as they last ran.
	staged     sources
	liveSchema string

	printing sync.Mutex
	out      io.Writer
}

// devOwner is the command that runs a devServer. One goroutine makes every call.
type devOwner interface {
	// building comes before a plugin is compiled.
	building(p devPlugin)
	// start makes the server, at first and after each reset.
	start(config host.Config) (*host.Host, error)
	// settled ends each rebuild, with why it is not live, if it is not.
	settled(problem string)
}

// prepare points the server at folders in devDir.
func (d *devServer) prepare() error {
	d.config.Plugins, d.config.Data, d.config.Store = filepath.Join(d.dir, devDir, "plugins"), filepath.Join(d.dir, devDir, "data"), ""
	return os.MkdirAll(d.config.Plugins, 0o755)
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
	d.print(time.Now().Format(time.TimeOnly) + " " + d.shorten(fmt.Sprintf(format, args...)))
}

// shorten makes the paths in a text relative to dir.
func (d *devServer) shorten(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(text, filepath.ToSlash(d.dir)+"/", ""))
}

func (d *devServer) print(text string) {
	d.printing.Lock()
	defer d.printing.Unlock()
	fmt.Fprintln(d.out, printable(text))
}

func (d *devServer) follow(ctx context.Context, in io.Reader) error {
	var built, seen sources
	var typed <-chan string
	for {
		// Waiting for two equal looks lets an editor finish saving.
		now := d.look()
		if maps.Equal(now, seen) && !maps.Equal(now, built) {
			if built != nil && built[d.settings] != now[d.settings] {
				d.say("%s has changed: start thwonk dev again to use it", d.settings)
			}
			if err := d.rebuild(ctx, now); err != nil {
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
func (d *devServer) rebuild(ctx context.Context, now sources) error {
	began := time.Now()
	d.offered = false
	err := d.compile(ctx, now)
	if ctx.Err() != nil {
		// Ctrl-C ends the compiler too, which is no mistake to report.
		return nil
	}
	if err == nil {
		err = d.stage()
	}
	if err != nil {
		d.say("not built: %v", err)
		d.offer(errors.Is(err, gen.ErrIncompatible))
		d.owner.settled(d.shorten(err.Error()))
		return nil
	}
	d.staged = now
	compiled := time.Since(began)
	problem, err := d.load()
	if err != nil {
		return err
	}
	if schema := d.schemas(); problem == "" {
		d.liveSchema = schema
		d.say("live in %.1fs, of which Go took %.1fs", time.Since(began).Seconds(), compiled.Seconds())
	} else {
		d.say("not live")
		d.offer(schema != d.liveSchema && d.soundAlone(problem))
	}
	d.owner.settled(d.shorten(problem))
	return nil
}

func (d *devServer) compile(ctx context.Context, now sources) error {
	for _, p := range d.touched(now) {
		if p.compiled || ctx.Err() != nil {
			continue
		}
		d.owner.building(p)
		if err := p.build(); err != nil {
			return err
		}
	}
	return nil
}

// load has the server take what is staged. It says why a plugin does not run.
func (d *devServer) load() (problem string, err error) {
	if d.server != nil {
		d.server.Refresh()
	} else if d.server, err = d.owner.start(d.config); err != nil {
		if !strings.Contains(err.Error(), ".wasm: ") && !strings.Contains(err.Error(), ".xml: ") {
			return "", err
		}
		d.say("%v", err)
		return err.Error(), nil
	}
	for _, status := range d.server.Plugins() {
		if slices.ContainsFunc(d.plugins, func(p devPlugin) bool { return status.File == p.name()+".wasm" }) {
			problem = cmp.Or(problem, status.Problem)
		}
	}
	return problem, nil
}

// soundAlone reports whether the problem is one of a plugin's own schema, and
// yet would not arise on a new server.
func (d *devServer) soundAlone(problem string) bool {
	return slices.ContainsFunc(d.plugins, func(p devPlugin) bool {
		manifest, err := host.Check(p.wasm, d.config.Limits)
		return err == nil && strings.Contains(problem, " "+manifest.Name+".")
	})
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
	d.staged = nil
	var err error
	for _, folder := range d.schemaFolders() {
		err = errors.Join(err, os.RemoveAll(filepath.Join(folder, gen.LockFile)))
	}
	return err
}
