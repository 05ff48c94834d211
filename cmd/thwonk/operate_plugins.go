package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/internal/userfile"
)

type pluginRow struct {
	File, Name, Version, State, Problem, Difference string
	Paused                                          bool
	Calls, Faults                                   uint64
	TimeMS                                          float64 `json:"time_ms"`
	MemoryBytes                                     float64 `json:"memory_bytes"`
}

func (p pluginRow) state() string {
	if p.Paused {
		return strings.TrimPrefix(p.State+", paused", "running, ")
	}
	return p.State
}

func sayPluginState(out io.Writer, p pluginRow) {
	fmt.Fprintln(out, oneLine(strings.TrimSpace(cmp.Or(p.Name, p.File)+" "+p.Version)), "is", oneLine(p.state()))
}

func pluginPath(name string) string { return "/api/plugins/" + url.PathEscape(name) }

// onePlugin refuses the names that would vanish from a path, as an unset variable does.
var onePlugin = cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error {
	if strings.Trim(args[0], ".") == "" {
		return fmt.Errorf("%q is no plugin's name; thwonk plugins lists them", args[0])
	}
	return nil
})

func newPluginsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plugins", Short: "List, upload, pause and roll back a running server's plugins", Args: cobra.NoArgs}
	op := operatorFlags(cmd)
	op.nodeFlag(cmd, "show the figures of")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		answer, err := op.call(cmd.Context(), http.MethodGet, "/api/plugins", nil)
		if err != nil {
			return err
		}
		return show(cmd, op, answer, tabulate("FILE\tNAME\tVERSION\tSTATE\tCALLS\tTIME\tMEMORY\tFAULTS\tPROBLEM", func(p pluginRow) []any {
			return []any{p.File, p.Name, p.Version, p.state(), p.Calls, inMilliseconds(p.TimeMS), inBytes(p.MemoryBytes), p.Faults, cmp.Or(p.Problem, p.Difference)}
		}))
	}
	cmd.AddCommand(
		newUploadCommand(op), newFaultsCommand(op),
		pluginChange(op, "pause", "Stop calling a plugin; its guards veto meanwhile"),
		pluginChange(op, "resume", "End a plugin's pause"),
		pluginChange(op, "rollback", "Go back to the version that ran before; a second rollback undoes the first"),
		pluginChange(op, "adopt", "In a cluster, roll out a file and its settings as this node's folder has them"),
		pluginChange(op, "remove", "In a cluster, unload a file on every node"),
	)
	return cmd
}

func pluginChange(op *operator, verb, short string) *cobra.Command {
	return &cobra.Command{Use: verb + " PLUGIN", Short: short, Args: onePlugin, RunE: func(cmd *cobra.Command, args []string) error {
		method, path := http.MethodPost, pluginPath(args[0])+"/"+verb
		if verb == "remove" {
			method, path = http.MethodDelete, pluginPath(args[0])
		}
		answer, err := op.call(cmd.Context(), method, path, nil)
		if err != nil {
			return err
		}
		return show(cmd, op, answer, sayPluginState)
	}}
}

// maxUploadBytes is the highest that a server's limits.module_mib can be.
const maxUploadBytes = 1 << 30

func newUploadCommand(op *operator) *cobra.Command {
	cmd := &cobra.Command{Use: "upload FILE", Short: "Run a .wasm plugin or an .xml schema; if it cannot run, nothing changes", Args: cobra.ExactArgs(1)}
	name := cmd.Flags().String("as", "", "its `name` in the server's plugins folder (default its own)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		code, err := userfile.Read(args[0], maxUploadBytes)
		if err != nil {
			return err
		}
		answer, err := op.call(cmd.Context(), http.MethodPut, pluginPath(cmp.Or(*name, filepath.Base(args[0]))), bytes.NewReader(code))
		if err != nil {
			return err
		}
		return show(cmd, op, answer, sayPluginState)
	}
	return cmd
}

type faultRow struct {
	Time                                                 time.Time
	Version, Listener, Type, Room, Account, Error, Trace string
}

func newFaultsCommand(op *operator) *cobra.Command {
	cmd := &cobra.Command{Use: "faults PLUGIN", Short: "Show a plugin's last faults with their traces, newest first", Args: onePlugin}
	op.nodeFlag(cmd, "show those on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer, err := op.call(cmd.Context(), http.MethodGet, pluginPath(args[0]), nil)
		if err != nil {
			return err
		}
		var plugin struct {
			LastFaults json.RawMessage `json:"last_faults"`
		}
		if err := json.Unmarshal(answer, &plugin); err != nil {
			return err
		}
		return show(cmd, op, plugin.LastFaults, sayFaults)
	}
	return cmd
}

func sayFaults(out io.Writer, faults []faultRow) {
	if len(faults) == 0 {
		fmt.Fprintln(out, "no faults")
	}
	for _, f := range faults {
		fmt.Fprintln(out, f.Time.Local().Format(time.DateTime), oneLine(f.Type)+labelled("listener", f.Listener, "version", f.Version, "room", f.Room, "account", f.Account))
		for line := range strings.Lines(f.Error + "\n" + f.Trace) {
			fmt.Fprintln(out, "   ", oneLine(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    ")))
		}
	}
}
