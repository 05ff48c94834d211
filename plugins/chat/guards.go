package main

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/thwonk-host/thwonk/plugins/chat/chattypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// limitFlood returns a guard under which each line takes a while to be forgotten.
func limitFlood(s chattypes.Settings) func(*plugin.Tx, chattypes.Say) error {
	lineMS := time.Minute.Milliseconds() / int64(s.LinesPerMinute)
	return func(tx *plugin.Tx, _ chattypes.Say) error {
		if tx.Origin() != plugin.FromClient {
			return nil
		}
		speaker, now := chattypes.MySpeaker(tx), tx.Now().UnixMilli()
		rested := max(speaker.Rested(), now) + lineMS
		if rested-now > int64(s.Burst)*lineMS {
			return plugin.Veto("you are talking too fast: wait a moment")
		}
		speaker.SetRested(rested)
		return nil
	}
}

// filter tidies lines and finds the listed words in them.
type filter struct {
	words  map[string]bool
	refuse bool
}

func newFilter(s chattypes.Settings) (filter, error) {
	f := filter{words: map[string]bool{}, refuse: s.Refuse}
	for i, word := range s.Words {
		if word == "" || !isWord(word) {
			return f, fmt.Errorf("words[%d]: %q would never match: give one word of letters and digits", i, word)
		}
		f.words[fold(word)] = true
	}
	return f, nil
}

// fold goes through upper case, where some letters have only one form.
func fold(word string) string { return strings.ToLower(strings.ToUpper(word)) }

func endsWord(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }

func isWord(text string) bool { return !strings.ContainsFunc(text, endsWord) }

// tidy keeps a line from passing for several, or from steering a terminal.
func tidy(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text))
}

// mask turns each listed word into asterisks.
func (f filter) mask(text string) string {
	runes, start := []rune(text), 0
	for end := range len(runes) + 1 {
		if end < len(runes) && !endsWord(runes[end]) {
			continue
		}
		if f.words[fold(string(runes[start:end]))] {
			for i := start; i < end; i++ {
				runes[i] = '*'
			}
		}
		start = end + 1
	}
	return string(runes)
}

func (f filter) guard(tx *plugin.Tx, m chattypes.Say) error {
	text := tidy(m.Text)
	masked := f.mask(text)
	switch {
	case text == "":
		return plugin.Veto("the line is empty")
	case f.refuse && masked != text:
		return plugin.Veto("the line has a word that is not allowed here")
	case masked != m.Text:
		m.Text = masked
		tx.Rewrite(m)
	}
	return nil
}
