package host

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
)

// pausedFile is the entry of the data folder that names the paused plugins.
const pausedFile = "paused.json"

// restorePauses must come before any plugin runs.
func (h *Host) restorePauses() error {
	var names []string
	if err := readJSON(h.inData(pausedFile), &names); err != nil {
		return err
	}
	for _, name := range names {
		h.engine.Pause(name, true)
	}
	if err := h.shareRules(); err != nil {
		return err
	}
	for _, name := range h.engine.Paused() {
		h.config.Log.Warn("the plugin is still paused; thwonk plugins resume ends that", "plugin", name)
	}
	return nil
}

// Pause stops calling a plugin, or resumes it. A paused guard vetoes. A pause
// outlasts reloads and restarts, and holds on every node of a cluster;
// docs/admin.md says what still runs.
func (h *Host) Pause(plugin string, paused bool) error {
	err := h.pauseHere(plugin, paused)
	if paused {
		h.config.Log.Warn("the operator paused a plugin", "plugin", plugin)
	} else {
		h.config.Log.Info("the operator resumed a plugin", "plugin", plugin)
	}
	if h.rules == nil {
		return err
	}
	h.rules.note(pauseRule(plugin, paused))
	return h.rules.spread()
}

func (h *Host) pauseHere(plugin string, paused bool) error {
	h.pausing.Lock()
	defer h.pausing.Unlock()
	// An operator's pause may be urgent, so a full disk does not hold it up.
	h.engine.Pause(plugin, paused)
	if h.config.Data == "" {
		return nil
	}
	// Strings always marshal.
	text, _ := json.Marshal(append([]string{}, slices.Sorted(slices.Values(h.engine.Paused()))...))
	if err := datadir.Write(h.inData(pausedFile), text); err != nil {
		return fmt.Errorf("it is done, but will not outlast a restart: %w", err)
	}
	return nil
}
