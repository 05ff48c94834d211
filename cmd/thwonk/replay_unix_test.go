//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestOneSignalEndsAReplay(t *testing.T) {
	t.Parallel()
	endless := filepath.Join(t.TempDir(), "match.rec")
	if err := syscall.Mkfifo(endless, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("thwonk", "replay", endless)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// This returns once the command is reading.
	pipe, err := os.OpenFile(endless, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Fatalf("it ended with %v", err)
	}
}
