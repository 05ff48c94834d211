package host

import (
	"fmt"
	"strings"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/fetch"
)

// Grant opens to one plugin what is closed by default.
type Grant struct {
	Kick bool `toml:"kick"`
	Ban  bool `toml:"ban"`
	// Write lists fields of other plugins' classes, as "arena.Fighter.health".
	Write []string `toml:"write"`
	// HTTP lists hosts, each with its port unless that is the scheme's own.
	HTTP []string `toml:"http"`
}

func (h *Host) grants() (map[string]dispatch.Grant, error) {
	grants := map[string]dispatch.Grant{}
	for plugin, given := range h.config.Grants {
		grant := dispatch.Grant{Kick: given.Kick, Ban: given.Ban, Write: given.Write}
		for _, field := range given.Write {
			if strings.Count(field, ".") != 2 {
				return nil, fmt.Errorf("grants.%s.write: %q must name a field, like arena.Fighter.health", plugin, field)
			}
		}
		if len(given.HTTP) > 0 {
			var err error
			if grant.HTTP, err = fetch.New(given.HTTP); err != nil {
				return nil, fmt.Errorf("grants.%s.http: %w", plugin, err)
			}
			h.onClose(grant.HTTP.Close)
		}
		grants[plugin] = grant
	}
	return grants, nil
}
