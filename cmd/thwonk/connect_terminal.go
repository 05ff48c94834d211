package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/internal/lines"
	"github.com/thwonk-host/thwonk/sdk/client"
)

// typesCheckEvery spares a run of bad lines a round trip each.
const typesCheckEvery = 100 * time.Millisecond

// terminal joins a client to the standard streams.
type terminal struct {
	client *client.Client
	out    io.Writer
	stop   context.CancelCauseFunc
	// printed belongs to the client's handlers, and typesCheckedAt to the reader of the input.
	printed        []byte
	typesCheckedAt time.Time

	mu          sync.Mutex
	diagnostics io.Writer
	failures    int
	// unconfirmed says that lines have been sent since the last sync, and nodeLost that a node went with some.
	unconfirmed, nodeLost atomic.Bool
}

func (t *terminal) attach(c *client.Client, onSilence func()) {
	t.client = c
	c.OnJSON("", t.print)
	c.OnObject("", t.printObject)
	c.OnActionJSON(t.printAction)
	c.OnNotice(t.complain)
	linked := true
	c.OnMove(func(string) {
		if !linked {
			t.say("the node was lost and the room has reopened on another; lines that were under way may not have run")
			t.nodeLost.CompareAndSwap(false, t.unconfirmed.Load())
		}
	})
	c.OnLink(func(up bool) {
		if linked = up; up {
			t.say("the link is back")
			return
		}
		t.say("the server has fallen silent; waiting for the link to come back")
		if len(c.Nodes()) == 0 {
			onSilence()
		}
	})
}

// print, like the two below, relies on the names of types needing no escapes.
func (t *terminal) print(typeName string, data []byte) {
	t.writeLine(append(append(append(t.printed[:0], `{"type":"`...), typeName...), '"'), data)
}

func (t *terminal) printObject(e client.Event) {
	t.writeLine(fmt.Appendf(t.printed[:0], `{"type":"object.%s","class":"%s","id":%d`, e.Kind, e.Class(), e.ID), e.JSON())
}

func (t *terminal) printAction(on client.Object, typeName string, data []byte) {
	t.writeLine(fmt.Appendf(t.printed[:0], `{"type":"object.action","class":"%s","id":%d,"action":"%s"`, on.Class(), on.ID, typeName), data)
}

// writeLine ends a line with its data, and writes it at once and whole.
func (t *terminal) writeLine(start, data []byte) {
	t.printed = append(appendPrintableJSON(append(start, `,"data":`...), data), "}\n"...)
	if _, err := t.out.Write(t.printed); err != nil {
		t.stop(err)
	}
}

func (t *terminal) say(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintln(t.diagnostics, "thwonk:", oneLine(text))
}

func (t *terminal) complain(err error) {
	t.say(err.Error())
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failures++
}

func (t *terminal) run(ctx context.Context, in io.Reader, linger time.Duration) error {
	// Nothing can interrupt a read of standard input, so it has a goroutine of its own.
	finished := make(chan error, 1)
	go func() { finished <- t.converse(ctx, in, linger) }()
	var err error
	select {
	case err = <-finished:
	case <-t.client.Done():
		err = t.client.Err()
	case <-ctx.Done():
	}
	if errors.Is(err, client.ErrClosed) {
		// What arrived before the end is still being printed.
		select {
		case <-t.client.Done():
		case <-ctx.Done():
		}
		return fmt.Errorf("disconnected: %w", err)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil && t.nodeLost.Load():
		return errors.New("a node was lost, and some lines may not have run")
	case err != nil || t.failures == 0:
		return err
	case t.failures == 1:
		return errors.New("1 message did not go through")
	}
	return fmt.Errorf("%d messages did not go through", t.failures)
}

func (t *terminal) converse(ctx context.Context, in io.Reader, linger time.Duration) error {
	err := lines.Read(in, func(number int, line lines.Line, err error) error {
		if err == nil {
			t.unconfirmed.Store(true)
			err = t.send(ctx, line)
		}
		if err == nil || errors.Is(err, client.ErrClosed) || ctx.Err() != nil {
			return err
		}
		t.complain(fmt.Errorf("line %d: %w", number, err))
		return nil
	})
	if err != nil {
		// The lines before the fault still deserve their answers.
		_ = t.client.Sync(ctx)
		return err
	}
	if err := t.client.Sync(ctx); err != nil || linger == 0 {
		return err
	}
	t.unconfirmed.Store(false)
	select {
	case <-time.After(linger):
	case <-ctx.Done():
	}
	return t.client.Sync(ctx)
}

// send gives a line that does not fit the types a second chance, since news of
// a reload may be on its way.
func (t *terminal) send(ctx context.Context, line lines.Line) error {
	if line.Room != "" || line.Account != "" {
		return errors.New(`"room" and "account" are for thwonk emit; a client has --room and --account`)
	}
	var options []client.SendOption
	if line.ID != "" {
		options = append(options, client.Once(line.ID))
	}
	err := t.client.SendJSON(line.Type, line.Data, options...)
	if err == nil || time.Since(t.typesCheckedAt) < typesCheckEvery {
		return err
	}
	if err := t.client.Sync(ctx); err != nil {
		return err
	}
	if err = t.client.SendJSON(line.Type, line.Data, options...); err != nil {
		t.typesCheckedAt = time.Now()
	}
	return err
}
