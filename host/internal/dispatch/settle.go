package dispatch

import (
	"errors"
	"time"
)

const (
	// settleStep is the wait for the store or for an HTTP request.
	settleStep = 100 * time.Microsecond
	// maxInstantTimers is how many rounds of timers may fall due at one instant.
	maxInstantTimers = 1000
)

// Settle waits until nothing more can happen unless the clock moves, and returns
// when the next tick or timer is due. It is for an engine with no network whose
// clock stands still.
func (e *Engine) Settle() (next time.Time, err error) {
	// A worker runs its tasks before its mail, timers and tick, so one quiet look is not proof.
	for quiet, rounds := 0, 0; quiet < 2; {
		now := e.config.Now().Sub(e.started)
		due, busy := now+idleSleep, e.outside.Load() > 0 || e.accounts.mailBytes.Load() > 0
		for _, w := range e.workers {
			if err := w.Do(func() { due, busy = w.nextDue(due), busy || w.busy() }); err != nil {
				return next, err
			}
		}
		switch next, quiet = e.started.Add(due), quiet+1; {
		case e.store != nil && e.store.Err() != nil:
			return next, e.store.Err()
		case due <= now:
			if quiet, rounds = 0, rounds+1; rounds > maxInstantTimers {
				return next, errors.New("a timer keeps setting itself with no delay, so time cannot move on: give it one")
			}
		case busy:
			quiet = 0
			time.Sleep(settleStep)
		}
	}
	return next, nil
}

func (w *Worker) nextDue(latest time.Duration) time.Duration {
	if w.ticking {
		latest = min(latest, w.lastTick+w.tickPeriod())
	}
	return w.timers.next(latest)
}

func (w *Worker) busy() bool {
	w.engine.mu.Lock()
	opening := w.roomCount > len(w.rooms)
	w.engine.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	return opening || len(w.posted) > 0 || len(w.mailed) > 0 || len(w.delayed) > 0 || w.released < w.lastEpoch
}
