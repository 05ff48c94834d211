// Package logtext words the server's log for a plugin's author.
//
// It imports no other package of this module.
package logtext

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// Handler is a slog.Handler that keeps a stack trace on lines of its own.
type Handler struct {
	// Print gets each record and its text, on any goroutine.
	Print func(record slog.Record, text string)
	attrs []slog.Attr
}

// Enabled leaves out debugging.
func (h Handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

// WithAttrs implements slog.Handler.
func (h Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

// WithGroup implements slog.Handler. The server uses no groups.
func (h Handler) WithGroup(string) slog.Handler { return h }

// Handle implements slog.Handler.
func (h Handler) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.AppendSeq(slices.Clone(h.attrs), record.Attrs)
	var text, below strings.Builder
	text.WriteString(record.Message)
	for _, attr := range attrs {
		value := attr.Value.Resolve().String()
		switch {
		case attr.Key == "error":
			below.WriteString("\n  " + strings.ReplaceAll(value, "\n", "\n  "))
		case value == "" || strings.ContainsAny(value, " \"\n"):
			fmt.Fprintf(&text, " %s=%q", attr.Key, value)
		default:
			fmt.Fprintf(&text, " %s=%s", attr.Key, value)
		}
	}
	h.Print(record, text.String()+below.String())
	return nil
}
