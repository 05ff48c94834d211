package host

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"

	"github.com/thwonk-host/thwonk/host/transport/ws"
)

// Web says how browsers are served. docs/websocket.md explains each key.
type Web struct {
	// Listen is the TCP address. An empty one is not served; with no host it is loopback.
	Listen string `toml:"listen"`
	// Cert and Key name PEM files for TLS, which are read again when they change.
	Cert string `toml:"cert"`
	Key  string `toml:"key"`
	// Proxy says that a proxy in front does the TLS.
	Proxy bool `toml:"proxy"`
	// Origins lists the other sites whose pages may connect.
	Origins []string `toml:"origins"`
	// Site is a folder of files to serve at /.
	Site string `toml:"site"`
	// Handler, in place of Site, serves every path but /play.
	Handler http.Handler `toml:"-"`
}

// carrier returns the settings of the WebSocket listener, whose Listen is empty if there is none.
func (h *Host) carrier() (config ws.Config, err error) {
	web := h.config.Web
	if web.Listen == "" {
		if web.Cert != "" || web.Site != "" {
			h.config.Log.Warn("browsers are not served, since web.listen is empty")
		}
		return config, nil
	}
	config = ws.Config{Cert: web.Cert, Key: web.Key, Proxy: web.Proxy, Origins: web.Origins, Handler: web.Handler}
	if config.Listen, err = bindAddress("web.listen", web.Listen); err != nil || web.Site == "" {
		return config, err
	}
	if web.Handler != nil {
		return config, errors.New("web.site cannot be served beside a Handler: set only one")
	}
	site, err := os.Stat(web.Site)
	if err != nil || !site.IsDir() {
		return config, fmt.Errorf("web.site is %s, which is no folder", web.Site)
	}
	for _, private := range []string{h.config.Data, h.config.Plugins, web.Key} {
		if private != "" && liesIn(site, private) {
			return config, fmt.Errorf("web.site is %s, which would publish %s: give the pages a folder of their own", web.Site, private)
		}
	}
	config.Handler = ws.Site(web.Site)
	return config, nil
}

// liesIn tells whether path exists, and is folder or somewhere below it.
func liesIn(folder fs.FileInfo, path string) bool {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	for below := ""; err == nil && path != below; below, path = path, filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

func (w Web) scheme() string {
	if w.Cert != "" {
		return "https"
	}
	return "http"
}
