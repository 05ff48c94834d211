package loader

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/store"
)

// A cluster runs one set of files, which PostgreSQL holds (set.go). A node that
// has the turn changes it once every node has tried the change (rollout.go), and
// each then switches to it (stage.go). A node's own folder only proposes changes,
// and is never written (proposals.go).

// ClusterConfig is what a node's Loader needs besides its Config.
type ClusterConfig struct {
	Node  *cluster.Node
	Store *store.Store
	// CopyDir, which may be empty, gets a copy of the files that run.
	CopyDir string
}

type fleet struct {
	ClusterConfig
	// runner's sources are the files of the set, and the native plugins.
	runner *Loader
	life   context.Context
	stop   context.CancelFunc

	// running is the set that the engine has, and lag why that is not the latest.
	running atomic.Pointer[set]
	lag     atomic.Pointer[string]
	// compiled holds versions from a trial until the switch. runner.busy guards it.
	compiled map[string]candidate

	// leading is held while this node wants or has the turn, and guards the folder.
	leading sync.Mutex
	folder  proposals
}

var errAlone = fmt.Errorf("%w: this server is no node of a cluster, so change its plugins folder instead", ErrRefused)

// Join is Load for a node. It runs the cluster's set, or fails. A cluster that has
// never had one gets this node's folder. Admit and Watch come next.
func Join(config Config, cluster ClusterConfig) (*Loader, error) {
	// The last good copies stay as they are, for the day that the server stands alone again.
	config.LastGoodDir = ""
	l, err := withNatives(config)
	if err != nil {
		return nil, err
	}
	f := &fleet{ClusterConfig: cluster, runner: l, compiled: map[string]candidate{}}
	f.life, f.stop = context.WithCancel(context.Background())
	l.fleet = f
	f.Node.Handle(topicTry, f.answerTrial)
	f.Node.Handle(topicSwitch, func(context.Context, int64, []byte) ([]byte, error) { return nil, f.unlessStopped(f.catchUp()) })
	if err := f.start(); err != nil {
		f.stop()
		return nil, err
	}
	return l, nil
}

func (f *fleet) start() error {
	if err := f.folder.open(f.runner.Config); err != nil {
		return err
	}
	latest, err := f.openSet()
	// Compiling comes before the turn, so that nodes start side by side.
	if err == nil && latest.Generation > 0 && f.switchTo(latest) == nil {
		return nil
	}
	return f.lead(func(t *turn) error {
		// Others cannot be asked before this node has started, so Admit sees to that case.
		if len(t.others) == 0 {
			if err := f.seed(t); err != nil {
				return err
			}
		}
		return f.mustRun(t)
	})
}

func (f *fleet) mustRun(t *turn) error {
	if err := f.switchTo(t.set); err != nil {
		return fmt.Errorf("this node cannot run the cluster's plugins, and so may not join: %w", err)
	}
	return nil
}

// Admit calls announce, which starts a node and makes it known, at a time when it
// runs the cluster's set and no rollout is under way. So none can pass it over.
func (l *Loader) Admit(announce func() error) error {
	f := l.fleet
	if f == nil {
		return announce()
	}
	return f.lead(func(t *turn) error {
		err := f.mustRun(t)
		if err == nil {
			err = announce()
		}
		if err == nil {
			err = f.seed(t)
		}
		if err != nil {
			return err
		}
		f.folder.publish()
		for _, file := range f.status() {
			if file.Difference != "" {
				l.Log.Warn("the plugins folder differs from what the cluster runs", "file", file.File, "how", file.Difference)
			}
		}
		return nil
	})
}

// Generation numbers the set that a node runs, and lag says why it is not the
// cluster's latest. It may be called from any goroutine.
func (l *Loader) Generation() (generation uint64, lag string) {
	if l.fleet == nil {
		return 0, ""
	}
	if why := l.fleet.lag.Load(); why != nil {
		lag = *why
	}
	return l.fleet.running.Load().Generation, lag
}

// Withdraw ends a node's part in rollouts, so that none holds up its stopping.
// It may be called from any goroutine.
func (l *Loader) Withdraw() {
	if l.fleet != nil {
		l.fleet.stop()
	}
}

// follow notices a new set even if no word of it comes.
func (f *fleet) follow(ctx context.Context) {
	defer context.AfterFunc(ctx, f.stop)()
	for f.sleep(pollEvery) {
		if err := f.catchUp(); err != nil {
			f.sleep(retryEvery)
		}
	}
	// A trial that is under way ends before the engine does, and none begins after it.
	f.runner.busy.Lock()
	defer f.runner.busy.Unlock()
	f.forgetCompiled()
}

func (f *fleet) sleep(wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-f.life.Done():
		return false
	}
}

// unlessStopped keeps a node that is going from holding up a rollout.
func (f *fleet) unlessStopped(err error) error {
	if f.life.Err() != nil {
		return nil
	}
	return err
}

func (f *fleet) upload(name string, code []byte) error {
	return f.change(name, func(t *turn, next *proposal) (err error) {
		next.Uploaded = name
		held, known := t.Files[name]
		held.Code, held.Folder = next.add(code), f.folder.name
		// A folder's settings may be stale, so they count only for a file that is new.
		if !known && !isSchema(name) && f.runner.Dir != "" {
			var settings []byte
			settings, err = ReadSettings(filepath.Join(f.runner.Dir, name))
			held.Settings = next.add(settings)
		}
		next.put(name, held.edition)
		return err
	})
}

func (f *fleet) rollBack(name string) error {
	return f.change(name, func(t *turn, next *proposal) error {
		earlier := t.Files[name].Earlier
		if earlier == nil {
			return errNoEarlier
		}
		next.RanBefore = true
		next.put(name, *earlier)
		return nil
	})
}

// Remove unloads a file on every node of a cluster. It may be called from any goroutine.
func (l *Loader) Remove(name string) error {
	if l.fleet == nil {
		return errAlone
	}
	return l.fleet.change(name, func(t *turn, next *proposal) error {
		if _, known := t.Files[name]; !known {
			return errors.New("it is not one of the cluster's files")
		}
		delete(next.Files, name)
		return nil
	})
}

// Adopt rolls out a file and its settings as this node's folder has them. It may
// be called from any goroutine.
func (l *Loader) Adopt(name string) error {
	f := l.fleet
	if f == nil {
		return errAlone
	}
	return f.change(name, func(_ *turn, next *proposal) error {
		f.folder.scan(map[string]bool{name: true})
		return f.folder.offer(next, name, wish{code: true, settings: true})
	})
}

// change rolls out what the operator has asked for one file.
func (f *fleet) change(name string, edit func(*turn, *proposal) error) error {
	return f.lead(func(t *turn) error {
		next := t.propose()
		if err := edit(t, next); err != nil {
			return fmt.Errorf("%w: %s: %w", ErrRefused, name, err)
		}
		err := f.rollOut(t, next)
		if err == nil {
			delete(f.folder.wishes, name)
			f.folder.publish()
		}
		return err
	})
}

// status adds what the set and the folder say to what the runner does.
func (f *fleet) status() []Status {
	running := f.running.Load()
	statuses := slices.Clone(*f.runner.status.Load())
	for i := range statuses {
		statuses[i].CanRollBack = running.Files[statuses[i].File].Earlier != nil
	}
	return f.folder.describe(statuses, running)
}
