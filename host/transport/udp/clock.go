// Package udp carries package transport over real sockets, on the real clock.
// It owns the sockets and the goroutines that read them; the goroutines that
// run hubs are the caller's.
//
// It may import transport and transport/netsim, and nothing else of this project.
package udp

import (
	"context"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

var processStart = time.Now()

// Now returns the wall clock as it was when the process began, plus the monotonic time since.
func Now() transport.Time {
	return transport.Time(processStart.UnixNano()).Add(time.Since(processStart))
}

// Alarm lets a hub's goroutine sleep between passes.
type Alarm struct {
	woken chan struct{}
	timer *time.Timer
}

// NewAlarm returns an alarm. Give its Wake to the hub.
func NewAlarm() *Alarm {
	return &Alarm{woken: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
}

// Wake ends the present or the next Sleep. Any goroutine may call it, and it never blocks.
func (a *Alarm) Wake() {
	select {
	case a.woken <- struct{}{}:
	default:
	}
}

// Sleep waits for Wake or the deadline. It returns false if ctx is done.
func (a *Alarm) Sleep(ctx context.Context, deadline transport.Time) bool {
	if wait := deadline.Sub(Now()); wait > 0 {
		a.timer.Reset(wait)
		select {
		case <-a.woken:
		case <-a.timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
