package sandbox

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// maxLineBytes is where a line of output is cut.
	maxLineBytes = 2048
	// lineOverheadBytes stands for what the log adds to a line, so that a flood
	// of short lines is limited too.
	lineOverheadBytes = 64
	// maxLastWordsBytes bounds the standard error that is kept to explain a fault.
	maxLastWordsBytes = 4096
	// maxNameBytes bounds the name, which is repeated on every line.
	maxNameBytes = 64
)

// output gathers one instance's standard output and error into lines.
type output struct {
	log     *pluginLog
	partial [stderr + 1][]byte
	// lastWords is the start of this call's standard error, or of the report
	// that Go's runtime prints as it dies.
	lastWords []byte
	dying     bool
}

func (o *output) write(stream uint32, text []byte) {
	for len(text) > 0 {
		part, rest, complete := bytes.Cut(text, []byte{'\n'})
		line := &o.partial[stream]
		// One byte too many is kept, to show that the line was cut.
		*line = append(*line, part[:min(len(part), maxLineBytes+1-len(*line))]...)
		if complete {
			o.endLine(stream)
		}
		text = rest
	}
}

func (o *output) flush() {
	o.endLine(stdout)
	o.endLine(stderr)
}

func (o *output) endLine(stream uint32) {
	line := bytes.TrimSuffix(o.partial[stream], []byte{'\r'})
	o.partial[stream] = line[:0]
	if len(line) == 0 {
		return
	}
	level := slog.LevelInfo
	if stream == stderr {
		level = slog.LevelWarn
		o.remember(line)
	}
	o.log.print(level, line)
}

func (o *output) remember(line []byte) {
	o.dying = o.dying && len(o.lastWords) > 0
	if !o.dying && (bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))) {
		o.lastWords, o.dying = o.lastWords[:0], true
	}
	if len(o.lastWords)+len(line) < maxLastWordsBytes {
		o.lastWords = append(append(o.lastWords, line...), '\n')
	}
}

// pluginLog writes the lines of all a plugin's instances, up to a quota for
// each second.
type pluginLog struct {
	log   *slog.Logger
	quota int

	mu      sync.Mutex
	name    string
	named   bool
	early   []slog.Record // lines from before the manifest gave the name
	second  time.Duration // when the quota was last renewed
	left    int
	dropped int
}

func newPluginLog(log *slog.Logger, bytesPerSecond int) *pluginLog {
	return &pluginLog{log: log, quota: bytesPerSecond, left: bytesPerSecond, second: sinceBoot()}
}

func (l *pluginLog) print(level slog.Level, line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := sinceBoot(); now-l.second >= time.Second {
		l.second, l.left = now, l.quota
		l.reportDropped()
	}
	if l.left <= 0 {
		l.dropped++
		return
	}
	text := printable(string(line), maxLineBytes)
	l.left -= len(text) + lineOverheadBytes
	record := slog.NewRecord(time.Now(), level, "plugin output", 0)
	record.Add("text", text)
	l.emit(record)
}

func (l *pluginLog) reportDropped() {
	if l.dropped > 0 {
		record := slog.NewRecord(time.Now(), slog.LevelWarn, "plugin output dropped: print less, or raise the limit", 0)
		record.Add("lines", l.dropped, "bytes_per_second", l.quota)
		l.emit(record)
		l.dropped = 0
	}
}

func (l *pluginLog) emit(record slog.Record) {
	if !l.named {
		l.early = append(l.early, record)
	} else if ctx := context.Background(); l.log.Enabled(ctx, record.Level) {
		_ = l.log.Handler().Handle(ctx, record) // as slog.Logger does, having nowhere to report it
	}
}

// setName names the plugin, unless it has a name already.
func (l *pluginLog) setName(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.named {
		return
	}
	l.name, l.named = printable(name, maxNameBytes), true
	l.log = l.log.With("plugin", l.name)
	for _, record := range l.early {
		l.emit(record)
	}
	l.early = nil
}

func (l *pluginLog) close() {
	l.setName("(failed to start)")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reportDropped()
}

// printable cuts a guest's text to a length, and escapes whatever a terminal
// would not show as text.
func printable(text string, maxBytes int) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		shown := text[:size]
		if r != '\t' && (!unicode.IsGraphic(r) || r == utf8.RuneError) {
			shown = strings.Trim(strconv.Quote(shown), `"`)
		}
		if out.Len()+len(shown) > maxBytes {
			return out.String() + "…"
		}
		out.WriteString(shown)
		text = text[size:]
	}
	return out.String()
}
