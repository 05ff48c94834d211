package gateway

import (
	"log/slog"
	"sync"
	"time"
)

// A quietLog writes at most logBurst lines in each logPeriod.
const (
	logBurst  = 10
	logPeriod = 10 * time.Second
)

// quietLog is for what clients can cause at will.
type quietLog struct {
	log *slog.Logger

	mu               sync.Mutex
	since            time.Time
	written, skipped int
}

func (q *quietLog) warn(message string, args ...any) {
	q.mu.Lock()
	if now := time.Now(); now.Sub(q.since) >= logPeriod {
		q.since, q.written = now, 0
	}
	if q.written == logBurst {
		q.skipped++
		q.mu.Unlock()
		return
	}
	if q.skipped > 0 {
		args = append(args, "similar_not_logged", q.skipped)
	}
	q.written, q.skipped = q.written+1, 0
	q.mu.Unlock()
	q.log.Warn(message, args...)
}
