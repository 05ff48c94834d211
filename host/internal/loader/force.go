package loader

import (
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
)

// Refresh does at once what Watch would do soon. The files in again are loaded
// afresh even if they have not changed. It may be called from any goroutine.
func (l *Loader) Refresh(again ...string) {
	l.busy.Lock()
	hinted := map[string]bool{}
	for _, name := range again {
		if s := l.sources[name]; s != nil {
			clear(s.hash[:])
			hinted[name] = true
		}
	}
	l.busy.Unlock()
	l.refresh(hinted)
}

// Replace reloads the native plugin that has program's name. It may be called
// from any goroutine.
func (l *Loader) Replace(program abi.Program, settings string) error {
	name := program.Manifest().Name
	plugin, err := Prepare(name, program, []byte(settings))
	if err != nil {
		return err
	}
	l.busy.Lock()
	defer l.busy.Unlock()
	for _, s := range l.sources {
		if s.native && s.running != nil && s.running.claim() == name {
			s.latest, s.broken = &version{plugin: plugin, schema: plugin.Schema}, nil
			l.reconcile()
			return nil
		}
	}
	return fmt.Errorf("no native plugin named %s is running", name)
}
