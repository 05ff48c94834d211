package dispatch

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// idleSleep is how long a worker with nothing due sleeps.
const idleSleep = time.Hour

// timeSlice is how long a worker stays with its tasks, its mail or its timers
// before it sees to its clients.
const timeSlice = 5 * time.Millisecond

// clientsPerSend is how many clients' packets share a system call during a tick.
const clientsPerSend = 32

// Network carries the traffic of one worker's clients. The worker calls it on
// its own goroutine, at least once in each pass.
type Network interface {
	// Receive submits what clients have sent.
	Receive(now time.Time)
	// Flush sends what is waiting, and returns when it next has work, or zero.
	Flush(now time.Time) time.Time
}

// Worker runs rooms on one goroutine, with one instance of each plugin. Post,
// Do and Wake may be called from anywhere. Everything else of the worker, its
// rooms and their players belongs to that goroutine.
type Worker struct {
	engine *Engine
	index  int
	limits Limits
	log    *slog.Logger
	wake   chan struct{}

	mu     sync.Mutex
	posted []func()
	// mailed lists the accounts held here that have mail.
	mailed  []*account
	hasMail atomic.Bool
	// roomCount is guarded by engine.mu.
	roomCount int

	network   Network
	swap      *swap
	build     *Build
	instances []*instance
	rooms     []*Room
	// offline holds the accounts that are in no room.
	offline *Room
	// stages lists the rooms whose scenes have something to send.
	stages []*Room
	timers timerQueue

	now time.Time
	// uptime is now on the monotonic clock, which timers follow.
	uptime   time.Duration
	lastTick time.Duration
	ticking  bool

	// released is the last epoch that the worker has seen durable, and lastEpoch
	// the last that anything here follows from. delayed[:resolved] know their epochs.
	released, lastEpoch uint64
	delayed             []delayed
	resolved            int
	// forsakenBytes of delayed are for players who have left.
	forsakenBytes int
	// taken is the size of the letter being delivered.
	taken int

	// tape is nil unless the server is recording or replaying.
	tape *tape
	// observed says that there is a tape or a trace, so that a call tests once for both.
	observed bool
	// caller is observedCall then, and otherwise invoke.
	caller func(w *Worker, l *listener, m *message, account string) result

	cascade  cascade
	tx       transaction
	tracer   tracer
	activity activity
}

func newWorker(e *Engine, index int, first *swap) *Worker {
	w := &Worker{
		engine: e, index: index, limits: e.config.Limits, log: e.config.Log,
		wake: make(chan struct{}, 1), swap: first, build: first.build, caller: (*Worker).invoke,
	}
	w.offline = newRoom(w, "")
	w.offline.opened, w.tx.objects.IDs = true, &e.accounts.ids
	w.tx.worker, w.cascade.queue = w, newQueue()
	w.tx.call.Host, w.tx.scratch = &w.tx, make([]byte, 0, abi.StoreBytes)
	w.tx.objects.MaxObjects, w.tx.objects.Classes = w.limits.Objects, w.relatedClass
	return w
}

// Index is the worker's place in Engine.Workers.
func (w *Worker) Index() int { return w.index }

// SetNetwork gives the worker its network.
func (w *Worker) SetNetwork(network Network) { w.network = network }

// Build returns the build that the worker is running.
func (w *Worker) Build() *Build { return w.build }

// Wake makes the worker take another pass.
func (w *Worker) Wake() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Post runs task on the worker, between cascades and in the order posted.
func (w *Worker) Post(task func()) {
	w.mu.Lock()
	w.posted = append(w.posted, task)
	w.mu.Unlock()
	w.Wake()
}

// Do is like Post, but waits. It must not be called on a worker.
func (w *Worker) Do(task func()) error { return w.doWithin(context.Background(), task) }

func (w *Worker) run() {
	alarm := time.NewTimer(idleSleep)
	defer alarm.Stop()
	for {
		alarm.Reset(w.pass())
		select {
		case <-w.wake:
		case <-alarm.C:
		case <-w.engine.stop:
			return
		}
	}
}

// pass does all that is due and returns how long the worker may sleep.
func (w *Worker) pass() time.Duration {
	w.mu.Lock()
	tasks := w.posted
	w.posted = nil
	w.mu.Unlock()
	w.readClock()
	defer w.notePass(w.uptime)
	w.adopt()
	w.releaseStored()
	w.runTasks(tasks)
	w.deliverMail()
	if w.network != nil {
		w.network.Receive(w.now)
	}
	w.fireTimers()
	due := min(w.tick(), w.timers.next(w.uptime+idleSleep))
	w.readClock()
	w.flushStages()
	sleep := due - w.uptime
	if w.network != nil {
		if next := w.network.Flush(w.now); !next.IsZero() {
			sleep = min(sleep, next.Sub(w.now))
		}
	}
	for _, room := range w.stages {
		if room.stage.wait <= w.released {
			sleep = min(sleep, room.stage.due-w.uptime)
		}
	}
	return sleep
}

// runTasks leaves for the next pass what does not fit in one slice of time.
func (w *Worker) runTasks(tasks []func()) {
	for began := w.uptime; len(tasks) > 0 && w.uptime-began < timeSlice; tasks = tasks[1:] {
		tasks[0]()
	}
	if len(tasks) > 0 {
		w.mu.Lock()
		w.posted = append(tasks, w.posted...)
		w.mu.Unlock()
		w.Wake()
	}
}

func (w *Worker) readClock() {
	w.now = w.engine.config.Now()
	w.uptime = w.now.Sub(w.engine.started)
	w.tx.call.Now = w.now.UnixNano()
}

func (w *Worker) tickPeriod() time.Duration {
	return time.Second / time.Duration(w.engine.config.TickRate)
}

// tick sends the rooms a tick if one is due, and returns when the next is. A
// late worker skips ticks and reports the longer step, rather than fall
// further behind.
func (w *Worker) tick() time.Duration {
	period := w.tickPeriod()
	step := (w.uptime - w.lastTick).Truncate(period)
	w.lastTick += step
	route, was := w.build.route(tickType.ID), w.ticking
	if w.ticking = len(route.actors) > 0 && len(w.rooms) > 0; !w.ticking {
		return w.uptime + idleSleep
	}
	if !was {
		step = 0
	}
	if step > 0 {
		w.noteTick(step, period)
		var buffer [32]byte
		unsent := 0
		for _, room := range w.rooms {
			// Sent at once, its state is still in the cache and waits for no other room.
			if room.tick(route, step, buffer[:0]); room.flushStage() {
				unsent += len(room.players)
			}
			if unsent >= clientsPerSend && w.network != nil {
				unsent = 0
				w.network.Flush(w.now)
			}
		}
	}
	return w.lastTick + period
}
