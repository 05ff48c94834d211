package loader

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// pollEvery catches what gives no event: network and container mounts, an
	// overflowed queue, a folder that was made anew.
	pollEvery = time.Second
	// settleTime is the quiet that suggests a file has been written whole, and
	// longestSettle is how long a busy folder may put a scan off.
	settleTime    = 25 * time.Millisecond
	longestSettle = 500 * time.Millisecond
)

// Watch reloads what changes in the folder until ctx is done. Events only hasten
// a scan: what counts is the content of the files.
func (l *Loader) Watch(ctx context.Context) {
	if l.fleet != nil {
		var following sync.WaitGroup
		following.Go(func() { l.fleet.follow(ctx) })
		defer following.Wait()
	}
	if l.Dir == "" {
		<-ctx.Done()
		return
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		l.Log.Warn("no file events, so changes are found by polling", "error", err)
		l.follow(ctx, nil, nil, func() {})
		return
	}
	failures, stop := drainFailures(watcher)
	defer stop()
	// Adding a watch twice is harmless, and a folder made anew needs a new one.
	l.follow(ctx, watcher.Events, failures, func() { _ = watcher.Add(l.Dir) })
}

// drainFailures keeps one failure waiting and drops the rest, until stop closes the
// watcher. When a folder is moved and then removed, fsnotify reports that while
// it holds the lock that Add and Close need, so their caller cannot be the reader.
func drainFailures(watcher *fsnotify.Watcher) (_ <-chan error, stop func()) {
	failures := make(chan error, 1)
	var draining sync.WaitGroup
	draining.Go(func() {
		for err := range watcher.Errors {
			select {
			case failures <- err:
			default:
			}
		}
	})
	return failures, func() {
		_ = watcher.Close() // nothing is written, so nothing is lost
		draining.Wait()
	}
}

func (l *Loader) follow(ctx context.Context, events <-chan fsnotify.Event, failures <-chan error, rewatch func()) {
	due := time.NewTimer(0)
	defer due.Stop()
	hinted := map[string]bool{}
	var firstHint time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case err := <-failures:
			l.Log.Debug("file events were missed", "error", err)
			due.Reset(settleTime)
		case event := <-events:
			if len(hinted) == 0 {
				firstHint = time.Now()
			}
			hinted[filepath.Base(event.Name)] = true
			due.Reset(min(settleTime, longestSettle-time.Since(firstHint)))
		case <-due.C:
			rewatch()
			l.refresh(hinted)
			clear(hinted)
			due.Reset(pollEvery)
		}
	}
}

func (l *Loader) refresh(hinted map[string]bool) {
	if l.fleet != nil {
		l.fleet.refresh(hinted)
		return
	}
	l.busy.Lock()
	defer l.busy.Unlock()
	if changed, readable := l.rescan(hinted); readable && (changed || l.retry) {
		l.reconcile()
	}
}

// rescan is scan, but logs a trouble with the folder once.
func (l *Loader) rescan(hinted map[string]bool) (changed, readable bool) {
	changed, err := l.scan(hinted)
	if err != nil {
		if err.Error() != l.dirProblem {
			l.Log.Error("the plugins folder cannot be read, so the plugins run on as they are", "error", err)
		}
		l.dirProblem = err.Error()
		return false, false
	}
	l.dirProblem = ""
	return changed, true
}
