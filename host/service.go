package host

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
)

// serviceTokenFile is the entry of the data folder that holds the service token.
const serviceTokenFile = "service.token"

// ServiceToken returns the token with which another service may emit messages
// and read accounts through the admin API, and do nothing else. It outlasts
// restarts. The server must have started once, but need not be running.
func ServiceToken(dataDir string) (string, error) {
	token, err := datadir.ReadSecret(filepath.Join(dataDir, serviceTokenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("no server with an admin API has run on the data folder %s: start one with thwonk serve, or name its folder with --data", dataDir)
	}
	return token, err
}
