package host

import (
	"log/slog"
	"os"
	"path/filepath"

	"github.com/thwonk-host/thwonk/host/internal/sandbox"
)

// userCache is where whatever has no data folder keeps compiled plugins. It is
// empty if the user has no cache folder that can be written, as in many containers.
func userCache() string {
	parent, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	dir := filepath.Join(parent, "thwonk")
	// The cache holds native code, so it must be the user's alone.
	if os.MkdirAll(dir, 0o700) != nil || os.Chmod(dir, 0o700) != nil {
		return ""
	}
	return dir
}

// toolSandbox is for looking at plugins outside a server.
func toolSandbox(limits Limits, log *slog.Logger) (*sandbox.Sandbox, error) {
	return sandbox.New(limits.sandbox(), userCache(), log)
}
