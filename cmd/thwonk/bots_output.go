package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-isatty"

	"github.com/thwonk-host/thwonk/internal/bots"
)

const (
	// A terminal has one line redrawn, and a log gets a new one.
	botsRedrawEvery, botsLineEvery = 500 * time.Millisecond, 5 * time.Second
	// noticeableLagMS is more than a timer's error on a machine with time to spare.
	noticeableLagMS = 20
)

// showBotsProgress returns when the run is over.
func showBotsProgress(out io.Writer, swarm *bots.Swarm) {
	every, format := botsLineEvery, "%s\n"
	if file, ok := out.(*os.File); ok && isatty.IsTerminal(file.Fd()) {
		// A line that wrapped could not be redrawn.
		every, format = botsRedrawEvery, "\r%-79.79s\r"
		defer fmt.Fprintf(out, format, "")
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for before := (bots.Report{}); ; {
		select {
		case <-swarm.Done():
			return
		case <-ticker.C:
			now := swarm.Report()
			fmt.Fprintf(out, format, botsProgress(before, now))
			before = now
		}
	}
}

// botsProgress has the rates since the last report, and the rest since the start.
func botsProgress(before, now bots.Report) string {
	seconds, errors := max(now.Seconds-before.Seconds, 0.001), 0
	for _, cause := range now.Errors {
		errors += cause.Count
	}
	return fmt.Sprintf("%3.0fs  %d/%d bots  %.0f msg/s  %s/s in  p99 %.1f ms  %d errors",
		now.Seconds, now.Playing, now.Bots, float64(now.Messages-before.Messages)/seconds,
		humanize.Bytes(uint64(float64(now.Received.Bytes-before.Received.Bytes)/seconds)), max(now.Request.P99, now.Sync.P99), errors)
}

func botsSummary(r bots.Report) string {
	var text strings.Builder
	seconds := max(r.Seconds, 0.001)
	fmt.Fprintf(&text, "%d of %d bots joined and %d failed. They sent %d messages in %.1f s, or %.0f a second.\n\n",
		r.Joined, r.Bots, r.Failed, r.Messages, r.Seconds, float64(r.Messages)/seconds)

	fmt.Fprintf(&text, "%-8s %9s %9s %9s %9s %9s %9s\n", "ms", "count", "p50", "p90", "p99", "p99.9", "max")
	latency := func(name string, l bots.Latency) {
		if l.Count > 0 {
			fmt.Fprintf(&text, "%-8s %9d %9.2f %9.2f %9.2f %9.2f %9.2f\n", name, l.Count, l.P50, l.P90, l.P99, l.P999, l.Max)
		}
	}
	latency("join", r.Join)
	latency("request", r.Request)
	latency("sync", r.Sync)
	latency("lag", r.Lag)
	text.WriteString("\n")

	traffic := func(name string, t bots.Traffic) {
		fmt.Fprintf(&text, "%-8s %9s in %d packets, or %s/s\n", name, humanize.Bytes(t.Bytes), t.Packets, humanize.Bytes(uint64(float64(t.Bytes)/seconds)))
	}
	traffic("sent", r.Sent)
	traffic("received", r.Received)

	if len(r.Errors) > 0 {
		text.WriteString("\nerrors\n")
	}
	for _, cause := range r.Errors {
		fmt.Fprintf(&text, "%8d  %s\n", cause.Count, oneLine(cause.Text))
	}
	if r.Lag.P90 > noticeableLagMS {
		text.WriteString("\nThe bots ran late, which adds to every time above. Either this machine is too busy,\nor the server was slow to take their messages.\n")
	}
	return text.String()
}
