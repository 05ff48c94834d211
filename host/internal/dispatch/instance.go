package dispatch

import (
	"errors"
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

// restartRetry is the wait after a replacement instance has failed to start.
const restartRetry = time.Second

var errStarting = errors.New("its replacement instance is still starting")

// instance is a worker's guest of one plugin, replaced whenever it traps.
type instance struct {
	program abi.Program
	guest   abi.Guest
	// next is the replacement, while it starts or waits to be needed.
	next *start
	// slow plugins keep a spare started, because the worker does not wait for
	// a start-up that outlasts one call's deadline.
	slow      bool
	startTime time.Duration
	retryAt   time.Duration
	// meters has one for each listener.
	meters []meter
}

// start is a guest being started on a goroutine of its own.
type start struct {
	slow, done chan struct{}
	guest      abi.Guest
	err        error
	took       time.Duration
}

func startGuest(program abi.Program) *start {
	s := &start{slow: make(chan struct{}), done: make(chan struct{})}
	go func() {
		began := time.Now()
		s.guest, s.err = program.Start(func() { close(s.slow) })
		s.took = time.Since(began)
		close(s.done)
	}()
	return s
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func startInstances(program abi.Program, n int) ([]*instance, error) {
	instances := make([]*instance, n)
	for i := range instances {
		instances[i] = &instance{program: program, next: startGuest(program), meters: make([]meter, len(program.Manifest().Listeners))}
	}
	slow := false
	for _, in := range instances {
		<-in.next.done
		slow = slow || closed(in.next.slow)
	}
	for _, in := range instances {
		in.slow = slow
		if err := in.takeNext(); err != nil {
			closeInstances(instances)
			return nil, err
		}
	}
	return instances, nil
}

func (in *instance) takeNext() error {
	s := in.next
	in.next = nil
	if s.err != nil {
		return s.err
	}
	in.guest = s.guest
	if in.slow = in.slow || closed(s.slow); in.slow {
		in.next, in.startTime = startGuest(in.program), s.took
	}
	return nil
}

// discard drops a guest that has trapped.
func (in *instance) discard() {
	in.guest.Close()
	in.guest = nil
	if in.next == nil {
		in.next = startGuest(in.program)
	}
}

// restore puts the replacement in place.
func (in *instance) restore(uptime time.Duration) error {
	if in.next == nil {
		if uptime < in.retryAt {
			return errStarting
		}
		in.next = startGuest(in.program)
	}
	select {
	case <-in.next.done:
	case <-in.next.slow:
		if !closed(in.next.done) {
			return errStarting
		}
	}
	if err := in.takeNext(); err != nil {
		in.retryAt = uptime + restartRetry
		return fmt.Errorf("its replacement instance did not start: %w", err)
	}
	return nil
}

func closeInstances(instances []*instance) {
	for _, in := range instances {
		if in.guest != nil {
			in.guest.Close()
		}
		if in.next != nil {
			if <-in.next.done; in.next.err == nil {
				in.next.guest.Close()
			}
		}
	}
}
