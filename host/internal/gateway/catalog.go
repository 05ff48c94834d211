package gateway

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// catalog is what clients learn of one registry. It never changes.
type catalog struct{ pages map[string]*page }

func (c *catalog) equal(other *catalog) bool { return other != nil && maps.Equal(c.pages, other.pages) }

// page is one version of one schema, encoded once for all clients.
type page struct {
	schema *registry.Schema
	// frames and err may be read once written is true.
	written atomic.Bool
	frames  []lessonFrame
	err     error
}

type lessonFrame struct {
	payload *transport.Prepared
	size    int
}

func newLessonFrame(frame []byte) lessonFrame {
	return lessonFrame{transport.Prepare(nil, frame), len(frame)}
}

// library has the latest page of each schema. Any goroutine may use it.
type library struct {
	workers []*dispatch.Worker
	writers sync.WaitGroup

	mu     sync.Mutex
	byName map[string]*page
}

// catalog returns at once. The pages that are new get written off the workers.
func (l *library) catalog(types *registry.Registry) *catalog {
	l.mu.Lock()
	defer l.mu.Unlock()
	pages := map[string]*page{}
	var blank []*page
	for _, schema := range types.Schemas() {
		if schema == registry.System() || len(schema.Messages) == 0 && !slices.ContainsFunc(schema.Classes, hasGroups) {
			continue
		}
		p := l.byName[schema.Name]
		if p == nil || p.schema.Text() != schema.Text() {
			p = &page{schema: schema}
			blank = append(blank, p)
		}
		pages[schema.Name] = p
	}
	l.byName = pages
	if len(blank) > 0 {
		l.writers.Go(func() { l.write(blank) })
	}
	return &catalog{pages: pages}
}

func hasGroups(class *registry.Type) bool { return len(class.Groups) > 0 }

func (l *library) write(pages []*page) {
	for _, p := range pages {
		var frames [][]byte
		frames, p.err = session.Publish(p.schema)
		for _, frame := range frames {
			p.frames = append(p.frames, newLessonFrame(frame))
		}
		p.written.Store(true)
	}
	for _, worker := range l.workers {
		worker.Wake()
	}
}
