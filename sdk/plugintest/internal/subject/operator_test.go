package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/thwonk-host/thwonk/sdk/plugintest"
)

func TestTheOperatorEmitsInOneRoomAndReadsTheLog(t *testing.T) {
	t.Parallel()
	server := plugintest.Start(t, plugintest.Options{})
	ann := server.Join("ann")
	bob, err := server.JoinRoom("bob", "cave")
	if err != nil {
		t.Fatal(err)
	}
	wantRings := func(err error, want ...int) {
		t.Helper()
		if got := []int{len(plugintest.Received[Rang](ann)), len(plugintest.Received[Rang](bob))}; err != nil || !slices.Equal(got, want) {
			t.Errorf("ann and bob heard %v, want %v: %v", got, want, err)
		}
	}
	wantRings(server.Emit(Ring{}), 1, 0)
	wantRings(server.EmitIn("cave", Ring{}), 0, 1)
	if err := server.Emit(Earn{}); err == nil || !strings.Contains(err.Error(), "earn something") {
		t.Errorf("got %v", err)
	}
	if log := server.Log(); !strings.Contains(log, "plugin loaded") {
		t.Errorf("the log is %q", log)
	}
}
