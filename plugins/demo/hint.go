package demo

import (
	"os"
	"path/filepath"
	"strings"
)

// Hint is an edit to suggest: in File, replace Old with New.
type Hint struct {
	File string `json:"file"`
	// Line is where Old stands, from 1.
	Line   int    `json:"line"`
	Old    string `json:"old"`
	New    string `json:"new"`
	Effect string `json:"effect"`
}

// hints are in the order in which to try them. The first needs Go.
var hints = []Hint{
	{File: "arena/arenatypes/rules.go", Old: "Pellets: 1, Spread: 0.03", New: "Pellets: 7, Spread: 0.35", Effect: "Every blaster fires a fan of shots."},
	{File: "arena/arena.toml", Old: "speed = 220", New: "speed = 440", Effect: "Everyone runs twice as fast."},
	{File: "achievements/achievements.toml", Old: "goal = 1000", New: "goal = 100", Effect: "Bruiser is ten times as easy to earn."},
}

// NextHint returns the first edit that has yet to be made to the copy in dir, or nil.
func NextHint(dir string, source bool) *Hint {
	for _, hint := range hints {
		hint.File = filepath.Join(dir, hint.File)
		// A file that cannot be read has nothing to suggest.
		text, _ := os.ReadFile(hint.File)
		if before, _, found := strings.Cut(string(text), hint.Old); found && (source || filepath.Ext(hint.File) != ".go") {
			hint.Line = strings.Count(before, "\n") + 1
			return &hint
		}
	}
	return nil
}
