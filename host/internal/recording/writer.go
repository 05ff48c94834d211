package recording

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
)

const (
	// MaxFileBytes is where a recording ends, so that it cannot fill a disk.
	MaxFileBytes = 4 << 30
	// maxQueuedBytes is how far the disk may fall behind before it does.
	maxQueuedBytes = 256 << 20
)

// Writer writes a recording on a goroutine of its own. It is safe for concurrent
// use. When it cannot go on it logs why and stops, which leaves a valid file.
type Writer struct {
	stopped atomic.Bool
	log     *slog.Logger
	wake    chan struct{}
	done    chan struct{}

	mu          sync.Mutex
	queue       []*Entry
	queuedBytes int
}

// Create starts a new file, which only its owner can read.
func Create(path string, settings any, log *slog.Logger) (*Writer, error) {
	encoded, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the recording: %w", err)
	}
	w := &Writer{log: log, wake: make(chan struct{}, 1), done: make(chan struct{})}
	w.Add(&Entry{Header: &Header{Format, encoded}}, 0)
	go func() {
		defer close(w.done)
		if err := errors.Join(w.write(file), file.Close()); err != nil {
			w.stop(err)
		}
	}()
	return w, nil
}

// Stopped reports whether entries are no longer taken.
func (w *Writer) Stopped() bool { return w.stopped.Load() }

func (w *Writer) stop(why error) {
	if !w.stopped.Swap(true) {
		w.log.Error("the recording ends here", "why", why)
	}
}

// Add queues an entry of about size bytes, which the caller must not touch again.
func (w *Writer) Add(entry *Entry, size int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queuedBytes += size; w.queuedBytes > maxQueuedBytes {
		w.stop(errors.New("the disk cannot keep up"))
	}
	if w.Stopped() {
		return
	}
	w.queue = append(w.queue, entry)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) write(file *os.File) error {
	out, written := bufio.NewWriterSize(file, 256<<10), 0
	for range w.wake {
		w.mu.Lock()
		entries := w.queue
		w.queue, w.queuedBytes = nil, 0
		w.mu.Unlock()
		for _, entry := range entries {
			line, err := json.Marshal(entry)
			if err != nil {
				return err
			}
			if written += len(line) + 1; int64(written) > MaxFileBytes {
				return errors.Join(out.Flush(), fmt.Errorf("it has reached %d bytes", int64(MaxFileBytes)))
			}
			// Flush reports what went wrong with any write.
			_, _ = out.Write(append(line, '\n'))
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// Close writes what is queued. Nothing may be added afterwards.
func (w *Writer) Close() {
	close(w.wake)
	<-w.done
}
