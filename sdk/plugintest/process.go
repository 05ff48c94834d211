package plugintest

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi/testwire"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	// binaryVariable names the thwonk binary, if that is not on PATH.
	binaryVariable = "THWONK"
	// guestFlag makes a test binary run its plugin for another, in place of tests.
	guestFlag = "plugintest.guest"
)

// memoryUsed says that the plugin's variables in this process are not fresh.
var memoryUsed atomic.Bool

func init() {
	if len(os.Args) < 2 || os.Args[1] != "-"+guestFlag {
		return
	}
	conn := testwire.NewConn(os.Stdin, os.Stdout)
	os.Stdout = os.Stderr
	// Flags are parsed after every init, when the plugin has been declared.
	flag.BoolFunc(guestFlag, "run the plugin for another test process", func(string) error {
		conn.Export(plugin.Declared())
		if err := conn.Serve(nil); err != nil {
			return err
		}
		// Package testing now writes the coverage, and a report that nobody needs.
		var err error
		os.Stdout, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		os.Stderr = os.Stdout
		return err
	})
}

func findBinary() (string, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv(binaryVariable), "thwonk"))
	if err != nil {
		return "", fmt.Errorf("plugintest needs the thwonk binary: put it on PATH, or its path in $%s: %w", binaryVariable, err)
	}
	// go test caches a result until a file that the test looked at changes.
	_, err = os.Stat(path)
	return path, err
}

// process is a child that speaks testwire on its standard input and output.
type process struct {
	*testwire.Conn
	cmd   *exec.Cmd
	input io.Closer
}

func startProcess(path string, args ...string) (*process, error) {
	cmd := exec.Command(path, args...)
	// The race detector would linger for a second at each exit.
	cmd.Env, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE")), os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{testwire.NewConn(out, in), cmd, in}, cmd.Start()
}

// startGuest runs the test binary again, for a plugin with fresh variables.
func startGuest() (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{"-" + guestFlag, "-test.run=^$"}
	if dir := flag.Lookup("test.gocoverdir"); dir != nil {
		args = append(args, "-test.gocoverdir="+dir.Value.String())
	}
	return startProcess(self, args...)
}

// end waits for the process, which may be nil, to finish.
func (p *process) end() error {
	if p == nil {
		return nil
	}
	_ = p.input.Close() // If it has died, Wait says how.
	if err := p.cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w", p.cmd.Path, err)
	}
	return nil
}
