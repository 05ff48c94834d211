package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// ServerInfo is how to reach a server. While one runs, it stands in the data
// folder as server.json.
type ServerInfo struct {
	// URL is what clients dial: thwonk://KEY@HOST:PORT.
	URL string `json:"url"`
	// Web is where browsers go, such as http://127.0.0.1:8080. They play at its /play.
	Web string `json:"web,omitempty"`
	// Admin is the address of the admin API, and Token its secret.
	Admin string `json:"admin"`
	Token string `json:"token"`
}

func (h *Host) announce() error {
	if h.config.Data == "" {
		return nil
	}
	text, err := json.Marshal(h.info)
	if err != nil {
		return err
	}
	h.onClose(h.retract)
	return datadir.Write(h.inData(datadir.ServerFile), append(text, '\n'))
}

func (h *Host) retract() { _ = os.Remove(h.inData(datadir.ServerFile)) }

// ReadServerInfo finds the server that is running on a data folder.
func ReadServerInfo(dataDir string) (info ServerInfo, err error) {
	path := filepath.Join(dataDir, datadir.ServerFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return info, fmt.Errorf("no server is running on the data folder %s: start one with thwonk serve, or name its folder with --data", dataDir)
	} else if err != nil {
		return info, err
	}
	if err := json.Unmarshal(text, &info); err != nil {
		return info, fmt.Errorf("%s: %w", path, err)
	}
	return info, nil
}

// MintToken is Host.Token for the server that uses a data folder. That server
// must have started once, but need not be running.
func MintToken(dataDir, account string, ttl time.Duration) (string, error) {
	secret, err := datadir.ReadSecret(filepath.Join(dataDir, datadir.TokenSecretFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("no server has run on the data folder %s: start one with thwonk serve, or name its folder with --data", dataDir)
	} else if err != nil {
		return "", err
	}
	return session.NewToken([]byte(secret), account, ttl)
}
