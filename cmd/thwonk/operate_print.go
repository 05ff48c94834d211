package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// show prints an answer of the API: as it is with --json, and otherwise by words.
func show[T any](cmd *cobra.Command, op *operator, answer json.RawMessage, words func(out io.Writer, value T)) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	if op.json {
		fmt.Fprintf(out, "%s\n", printableJSON(answer))
		return out.Flush()
	}
	var value T
	if err := json.Unmarshal(answer, &value); err != nil {
		return err
	}
	words(out, value)
	return out.Flush()
}

// tabulate returns words for show that make a table, with tabs between the headings.
func tabulate[T any](headings string, cells func(T) []any) func(io.Writer, []T) {
	return func(out io.Writer, rows []T) {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		defer table.Flush()
		fmt.Fprintln(table, headings)
		for _, row := range rows {
			var line []string
			for _, cell := range cells(row) {
				line = append(line, oneLine(fmt.Sprint(cell)))
			}
			fmt.Fprintln(table, strings.Join(line, "\t"))
		}
	}
}

// steers reports whether a character could move the cursor, or reorder the line that it is in.
func steers(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// oneLine keeps another's text to its own line and column.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case steers(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// printableJSON escapes what JSON lets pass and a terminal would obey. The value is the same.
func printableJSON(text []byte) []byte { return appendPrintableJSON(nil, text) }

func appendPrintableJSON(safe, text []byte) []byte {
	for {
		i := bytes.IndexFunc(text, func(r rune) bool { return r > '~' && steers(r) })
		if i < 0 {
			return append(safe, text...)
		}
		r, size := utf8.DecodeRune(text[i:])
		safe, text = fmt.Appendf(append(safe, text[:i]...), `\u%04x`, r), text[i+size:]
	}
}

func inBytes(n float64) string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if n >= 1024 {
			n, unit = n/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", n), ".0") + " " + unit
}

func inMilliseconds(ms float64) string { return fmt.Sprintf("%.1f ms", ms) }

// labelled takes names and values in turn, and leaves out those that are empty.
func labelled(pairs ...string) string {
	var text strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		value := pairs[i+1]
		if quoted := strconv.Quote(value); quoted != `"`+value+`"` || strings.ContainsAny(value, " =") {
			value = quoted
		}
		if value != "" {
			fmt.Fprintf(&text, " %s=%s", pairs[i], value)
		}
	}
	return text.String()
}
