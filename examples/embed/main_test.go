package main

import (
	"strings"
	"testing"
)

func TestTheNativeListenerAnswers(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out)
	if got := out.String(); err != nil || !strings.HasPrefix(got, "rope costs 12\n") || !strings.Contains(got, "luck is not for sale") {
		t.Errorf("got %v and:\n%s", err, got)
	}
}
