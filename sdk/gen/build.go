package gen

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
)

// Build compiles the Go plugin in dir to the file out, which must be an
// absolute path. flags are passed on to go build.
func Build(dir, out string, flags ...string) error {
	args := append([]string{"build", "-buildmode=c-shared", "-o", out}, flags...)
	build := exec.Command("go", append(args, ".")...)
	build.Dir = dir
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build in %s: %w\n%s", dir, err, bytes.TrimSpace(output))
	}
	return nil
}
