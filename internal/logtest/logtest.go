// Package logtest keeps a log that a test reads while other goroutines write it.
// It imports no other package of this module.
package logtest

import (
	"strings"
	"sync"
	"testing"
)

// Buffer is a log's writer. Its zero value is empty and ready.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Len is the length of the log in bytes.
func (b *Buffer) Len() int { return len(b.String()) }

// Take returns the log and empties it.
func (b *Buffer) Take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.text.Reset()
	return b.text.String()
}

// Want fails the test unless the log has each of the parts, and empties it.
func (b *Buffer) Want(t testing.TB, parts ...string) {
	t.Helper()
	text := b.Take()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("the log lacks %q:\n%s", part, text)
		}
	}
}
