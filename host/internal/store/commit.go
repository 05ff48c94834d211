package store

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const (
	// firstPause follows the first failure of a commit. Each further one doubles it.
	firstPause = 10 * time.Millisecond
	// mostPruned keeps the pruning of keys from holding up a commit. Each new key adds one.
	mostPruned = 1024
)

var (
	errFull    = errors.New("the database is too far behind to take more changes")
	errStalled = errors.New("the database is not storing changes")
	errSlow    = errors.New("a commit is taking too long")
)

// run is the goroutine that commits.
func (s *Store) run() {
	defer close(s.stopped)
	heartbeat := time.NewTicker(s.limits.heartbeat)
	defer heartbeat.Stop()
	script := script{own: s.db.composeOwn()}
	if s.lease != nil {
		script.node = s.lease.Node
	}
	for s.life.Err() == nil {
		s.mu.Lock()
		var b *batch
		if len(s.backlog.batches) > 0 {
			b = s.backlog.batches[0]
			s.backlog.seal(b)
		}
		s.mu.Unlock()
		if b != nil {
			s.commit(&script, b)
			continue
		}
		select {
		case <-s.work:
		case <-heartbeat.C:
			s.commit(&script, nil)
		case <-s.life.Done():
		}
	}
}

// commit stores the oldest batch, however long that takes. Without one it only
// makes sure of the connection, and prunes.
func (s *Store) commit(script *script, b *batch) {
	began, over := time.Now(), false
	watchdog := time.AfterFunc(s.limits.patience, func() {
		s.update(func(q *backlog) {
			if !over {
				q.stalled = true
				s.log.Error("the database is not storing changes; persistent writes are refused until it does", "store", s.db.name, "error", cmp.Or(q.failure, errSlow))
			}
		})
	})
	defer watchdog.Stop()

	pause, allowed, failed := firstPause, s.limits.attempt, false
	for {
		s.writing.Lock()
		ctx, cancel := context.WithTimeout(s.life, allowed)
		err := s.try(ctx, script, b)
		s.writing.Unlock()
		if ctx.Err() != nil {
			allowed *= 2 // The database may be slow and not gone.
		}
		cancel()
		if err == nil {
			break
		}
		if s.life.Err() != nil || s.lease != nil && s.lease.lostBy(err) {
			return
		}
		if !failed {
			s.log.Warn("the database failed; changes are kept in memory and retried", "store", s.db.name, "error", err)
		}
		failed = true
		s.update(func(q *backlog) { q.failure = err })
		select {
		case <-time.After(pause):
		case <-s.life.Done():
			return
		}
		pause = min(2*pause, s.limits.longestPause)
	}

	s.mu.Lock()
	q := &s.backlog
	recovered := failed || q.stalled
	over, q.failure, q.stalled = true, nil, false
	var epoch uint64
	if b != nil {
		epoch = b.epoch
		q.pop()
	}
	changed := s.review()
	if recovered {
		s.log.Info("the database works again and nothing was lost", "store", s.db.name, "after", time.Since(began).Round(time.Millisecond))
	}
	if b != nil {
		s.stored.Store(epoch)
	}
	if q.committed != nil {
		close(q.committed)
		q.committed = nil
	}
	s.mu.Unlock()
	if b != nil || changed {
		s.wake()
	}
}

func (s *Store) try(ctx context.Context, script *script, b *batch) error {
	defer script.reset()
	expiry := time.Now().Add(-s.limits.keyLife).UnixNano()
	if b == nil {
		if due, err := s.writer.hasKeysBefore(ctx, expiry); err != nil || !due {
			return errors.Join(err, s.writer.scrub(ctx))
		}
		script.prune(expiry, mostPruned)
	} else if err := script.store(s.catalog.Load(), b, expiry); err != nil {
		return err
	}
	if err := s.writer.run(ctx, script.statements); err != nil {
		return err
	}
	if b == nil || len(b.erased) == 0 {
		return nil
	}
	s.writer.unscrubbed = true
	return s.writer.scrub(ctx)
}

// update changes the backlog's state and tells of any change of health.
func (s *Store) update(change func(*backlog)) {
	s.mu.Lock()
	change(&s.backlog)
	changed := s.review()
	s.mu.Unlock()
	if changed {
		s.wake()
	}
}

// review derives Behind and Err from the backlog, and reports whether either
// changed. The caller holds mu.
func (s *Store) review() (changed bool) {
	q := &s.backlog
	var health error
	switch {
	case q.closed:
		health = ErrClosed
	case q.stalled:
		health = errStalled
	case q.bytes > s.limits.fullBytes:
		health = errFull
	}
	if behind := q.bytes > s.limits.behindBytes; behind != s.Behind() {
		s.behind.Store(behind)
		changed = true
	}
	was := s.Err()
	if errors.Is(was, health) {
		return changed
	}
	if errors.Is(health, errFull) {
		s.log.Warn("the database is too far behind; persistent writes are refused until it catches up", "store", s.db.name, "bytes", q.bytes)
	} else if health == nil && errors.Is(was, errFull) {
		s.log.Info("the database has caught up", "store", s.db.name)
	}
	s.health.Store(new(health))
	return true
}
