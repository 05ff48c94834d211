package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/loader"
)

type usage struct {
	Calls  uint64  `json:"calls"`
	TimeMS float64 `json:"time_ms"`
	Faults uint64  `json:"faults"`
}

func usageOf(u dispatch.Usage) usage { return usage{u.Calls, milliseconds(u.Time), u.Faults} }

type pluginEntry struct {
	loader.Status
	Paused bool `json:"paused"`
	usage
	MemoryBytes int `json:"memory_bytes"`
	StateBytes  int `json:"state_bytes"`
	// report is nil unless a plugin runs for the file.
	report *dispatch.PluginReport
}

type listenerEntry struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Phase    string `json:"phase"`
	Optional bool   `json:"optional"`
	State    string `json:"state"`
	usage
}

type faultEntry struct {
	Time     time.Time `json:"time"`
	Version  string    `json:"version"`
	Listener string    `json:"listener"`
	Type     string    `json:"type"`
	Room     string    `json:"room,omitempty"`
	Account  string    `json:"account,omitempty"`
	Error    string    `json:"error"`
	Trace    string    `json:"trace,omitempty"`
}

func runs(file loader.Status) bool { return file.State == "running" || file.State == "stale" }

func (a *API) pluginEntries(r *http.Request) ([]pluginEntry, error) {
	report, err := a.Engine.Report(r.Context())
	if err != nil {
		return nil, err
	}
	entries := []pluginEntry{}
	for _, file := range a.Loader.Status() {
		entry := pluginEntry{Status: file}
		i := slices.IndexFunc(report.Plugins, func(p dispatch.PluginReport) bool { return p.Name == file.Name })
		// A refused file may claim the name of one that runs.
		if i >= 0 && runs(file) {
			p := &report.Plugins[i]
			entry = pluginEntry{file, p.Paused, usageOf(p.Usage), p.MemoryBytes, p.StateBytes, p}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// findPlugin takes the name of a file or of a plugin.
func (a *API) findPlugin(r *http.Request, name string) (pluginEntry, error) {
	entries, err := a.pluginEntries(r)
	if err != nil {
		return pluginEntry{}, err
	}
	for _, matches := range []func(pluginEntry) bool{
		func(e pluginEntry) bool { return e.File == name },
		func(e pluginEntry) bool { return e.Name == name && runs(e.Status) },
		func(e pluginEntry) bool { return e.Name == name },
	} {
		if i := slices.IndexFunc(entries, matches); i >= 0 {
			return entries[i], nil
		}
	}
	var names []string
	for _, e := range entries {
		names = append(names, cmp.Or(e.Name, e.File))
	}
	return pluginEntry{}, fail(http.StatusNotFound, "there is no plugin %.128q; the server has %.500s", name, cmp.Or(strings.Join(names, ", "), "none"))
}

func (a *API) plugins(r *http.Request) (any, error) { return a.pluginEntries(r) }

func (a *API) plugin(r *http.Request) (any, error) {
	entry, err := a.findPlugin(r, r.PathValue("plugin"))
	detail := struct {
		pluginEntry
		Listeners  []listenerEntry `json:"listeners"`
		LastFaults []faultEntry    `json:"last_faults"`
	}{entry, []listenerEntry{}, []faultEntry{}}
	if entry.report == nil {
		return detail, err
	}
	for _, l := range entry.report.Listeners {
		detail.Listeners = append(detail.Listeners, listenerEntry{l.Name, l.Type, l.Phase.String(), l.Optional, l.State, usageOf(l.Usage)})
	}
	for _, f := range entry.report.LastFaults() {
		summary, trace, _ := strings.Cut(f.Text, "\n")
		detail.LastFaults = append(detail.LastFaults, faultEntry{f.Time, f.Version, f.Listener, f.Type, f.Room, f.Account, summary, trace})
	}
	return detail, nil
}

func (a *API) upload(r *http.Request) (any, error) {
	file := r.PathValue("file")
	if err := loader.CheckFileName(file); err != nil {
		return nil, failure{err, http.StatusBadRequest}
	}
	code, err := readBody(r, a.Loader.MaxFileBytes, "shrink the file, or raise limits.module_mib")
	if err != nil {
		return nil, err
	}
	if err := a.Loader.Upload(file, code); err != nil {
		return nil, err
	}
	a.Log.Info("the operator uploaded a file", "file", file, "bytes", len(code))
	return a.findPlugin(r, file)
}

func (a *API) rollBack(r *http.Request) (any, error) {
	entry, err := a.findPlugin(r, r.PathValue("plugin"))
	if err != nil {
		return nil, err
	}
	if err := a.Loader.RollBack(entry.File); err != nil {
		return nil, err
	}
	a.Log.Info("the operator rolled a file back", "file", entry.File)
	return a.findPlugin(r, entry.File)
}

func (a *API) adopt(r *http.Request) (any, error) {
	entry, err := a.findPlugin(r, r.PathValue("plugin"))
	if err == nil {
		err = a.Loader.Adopt(entry.File)
	}
	if err != nil {
		return nil, err
	}
	a.Log.Info("the operator rolled out a file of the plugins folder", "file", entry.File)
	return a.findPlugin(r, entry.File)
}

func (a *API) remove(r *http.Request) (any, error) {
	entry, err := a.findPlugin(r, r.PathValue("plugin"))
	if err == nil {
		err = a.Loader.Remove(entry.File)
	}
	if err != nil {
		return nil, err
	}
	a.Log.Info("the operator removed a file", "file", entry.File)
	return pluginEntry{Status: loader.Status{File: entry.File, Name: entry.Name, State: "absent"}}, nil
}

func (a *API) pause(paused bool) endpoint {
	return func(r *http.Request) (any, error) {
		name := r.PathValue("plugin")
		entry, err := a.findPlugin(r, name)
		// A pause outlasts its plugin, and would otherwise greet the next of that name.
		if !paused && entry.report == nil && slices.Contains(a.Engine.Paused(), name) {
			return pluginEntry{Status: loader.Status{Name: name, State: "absent"}}, a.Server.Pause(name, false)
		}
		if err != nil {
			return nil, err
		}
		if entry.report == nil {
			return nil, fail(http.StatusConflict, "no plugin runs for %s", entry.File)
		}
		if err := a.Server.Pause(entry.Name, paused); err != nil {
			return nil, err
		}
		return a.findPlugin(r, entry.File)
	}
}
