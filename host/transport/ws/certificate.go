package ws

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/thwonk-host/thwonk/internal/userfile"
)

// certificate follows a pair of PEM files as they are renewed.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	// tried stands for the files as they were at the last attempt to load them.
	tried [2]fileStamp
}

type fileStamp struct{ size, changed int64 }

func stampOf(file string) fileStamp {
	info, err := os.Stat(file)
	if err != nil {
		return fileStamp{size: -1} // loading says why
	}
	return fileStamp{info.Size(), info.ModTime().UnixNano()}
}

func loadCertificate(certFile, keyFile string, log *slog.Logger) (*certificate, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log}
	return c, c.refresh()
}

func (c *certificate) refresh() error {
	stamps := [2]fileStamp{stampOf(c.certFile), stampOf(c.keyFile)}
	if c.current != nil && stamps == c.tried {
		return nil
	}
	c.tried = stamps
	pair, err := c.load()
	if err != nil {
		return fmt.Errorf("web.cert (%s) and web.key (%s) must be a certificate and its key, in PEM: %w", c.certFile, c.keyFile, err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) load() (tls.Certificate, error) {
	chain, chainErr := userfile.ReadText(c.certFile, userfile.MaxKeyBytes)
	key, keyErr := userfile.ReadText(c.keyFile, userfile.MaxKeyBytes)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

// get looks at the files for each handshake, which costs far more than the look.
func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(); err != nil {
		c.log.Warn("the old certificate stays in use", "cause", err)
	}
	return c.current, nil
}
