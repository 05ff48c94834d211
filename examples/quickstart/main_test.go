package main

import (
	"strings"
	"testing"
)

func TestScoreOutlivesTheReload(t *testing.T) {
	const want = `building version 1 of the scoreboard
sent a kill; version 1 answers {"seat":1,"score":1}
building version 2 of the scoreboard
sent a kill; version 2 answers {"seat":1,"score":2}
`
	var out strings.Builder
	if err := run(&out, "../scoreboard"); err != nil || out.String() != want {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
