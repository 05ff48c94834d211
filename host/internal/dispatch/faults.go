package dispatch

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxStrikes is how many faults a client may have against it.
	maxStrikes = 20
	// strikeLife is how long it takes for one strike to lapse.
	strikeLife = 10 * time.Second
	// strikeThrottle is how long a client is left unread after a fault, for
	// each strike that it has.
	strikeThrottle = 50 * time.Millisecond

	// faultsToPause is how many faults within faultWindow pause a listener.
	// Each account counts once.
	faultsToPause = 3
	faultWindow   = time.Minute
	firstPause    = time.Second
	longestPause  = time.Minute

	// reportsPerSecond bounds one listener's lines in the log.
	reportsPerSecond = 10

	tooManyFaults = "too many of your messages have made a plugin fail"
)

// FaultLogMessage is the message under which a fault is logged.
const FaultLogMessage = "plugin fault"

// strikes counts an account's recent faults.
type strikes struct {
	// clearAt is the uptime when the last one lapses.
	clearAt time.Duration
}

func (s *strikes) count(uptime time.Duration) int {
	return int((max(0, s.clearAt-uptime) + strikeLife - 1) / strikeLife)
}

// health is a listener's record of faults, shared by the workers.
type health struct {
	// pausedUntil is an uptime.
	pausedUntil atomic.Int64
	faults      atomic.Uint64

	mu sync.Mutex
	// causes is who caused the faults since windowStart; the host is "".
	causes      []string
	windowStart time.Duration
	pause       time.Duration

	reportSecond        time.Duration
	reports, unreported int
}

// fault charges a panic, a trap or a broken rule to whoever caused it.
func (w *Worker) fault(l *listener, m *message, err error) {
	if _, overrun := errors.AsType[*overrunError](err); overrun {
		// Every queued message may meet the same cap. That is one fault.
		if c := &w.cascade; c.overran || (c.shared != nil && c.shared.overran.Swap(true)) {
			return
		}
		w.cascade.overran = true
	}
	if w.report(l, m, err); w.replaying() {
		return
	}
	if pause := l.health.note(m.cause, w.uptime); pause > 0 {
		w.log.Warn("listener paused after repeated faults", "plugin", l.plugin.Name, "listener", l.Name, "for", pause)
	}
	c, restart := &w.cascade, w.tx.restart
	w.tx.restart = 0
	// One message is one strike, however many listeners stumble over it.
	if m.cause != "" && !c.struck && (c.shared == nil || !c.shared.struck.Swap(true)) {
		c.struck = true
		w.engine.assign(m.cause, chore{Kind: choreStrike, Restart: restart}, nil)
	}
}

// strike also leaves the client unread until a slow plugin has a spare again,
// so that it cannot keep the plugin from everyone else.
func strike(holder *Room, a *account, restart time.Duration) {
	uptime := holder.worker.uptime
	a.strikes.clearAt = min(max(a.strikes.clearAt, uptime)+strikeLife, uptime+maxStrikes*strikeLife)
	if a.player == nil {
		return
	}
	count := a.strikes.count(uptime)
	a.player.readyAt = uptime + time.Duration(count)*strikeThrottle + 2*restart
	if count >= maxStrikes {
		holder.worker.log.Warn("client disconnected after repeated faults", "account", a.player.Account, "room", holder.Name)
		a.player.dismiss(Faulty, tooManyFaults)
	}
}

// note records a fault and returns the pause that it brings, if any.
func (h *health) note(cause string, uptime time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if uptime-h.windowStart > faultWindow {
		h.causes, h.windowStart, h.pause = nil, uptime, 0
	}
	if h.pausedUntil.Load() == untilResumed {
		return 0
	}
	if cause == "" || !slices.Contains(h.causes, cause) {
		h.causes = append(h.causes, cause)
	}
	if len(h.causes) < faultsToPause {
		return 0
	}
	h.pause = min(max(2*h.pause, firstPause), longestPause)
	h.causes, h.windowStart = nil, uptime+h.pause
	h.pausedUntil.Store(int64(uptime + h.pause))
	return h.pause
}

func (w *Worker) report(l *listener, m *message, err error) {
	h := l.health
	h.faults.Add(1)
	w.engine.faults.Add(1)
	h.mu.Lock()
	if second := w.uptime.Truncate(time.Second); second != h.reportSecond {
		h.reportSecond, h.reports = second, 0
	}
	h.reports++
	skip, unreported := h.reports > reportsPerSecond, h.unreported
	if h.unreported = 0; skip {
		h.unreported = unreported + 1
	}
	h.mu.Unlock()
	if skip {
		return
	}
	w.keepFault(l, m, err)
	log := w.log.With("plugin", l.plugin.Name, "listener", l.Name, "room", w.cascade.room.Name)
	if m.cause != "" {
		log = log.With("account", m.cause)
	}
	if unreported > 0 {
		log = log.With("unreported", unreported)
	}
	log.Error(FaultLogMessage, "error", err)
}
