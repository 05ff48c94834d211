package host

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/thwonk-host/thwonk/host/transport/ws"
	"github.com/thwonk-host/thwonk/sdk/web"
)

// Web says how browsers are served. docs/websocket.md explains each key.
type Web struct {
	// Listen is the TCP address. An empty one is not served; with no host it is loopback.
	Listen string `toml:"listen"`
	// Cert and Key name PEM files for TLS, which are read again when they change.
	Cert string `toml:"cert" path:"true"`
	Key  string `toml:"key" path:"true"`
	// Proxy says that a proxy in front does the TLS.
	Proxy bool `toml:"proxy"`
	// Origins lists the other sites whose pages may connect.
	Origins []string `toml:"origins"`
	// Site is a folder of files to serve at /.
	Site string `toml:"site" path:"true"`
	// Private names further files that Site must not hold.
	Private []string `toml:"-"`
	// Handler, in place of Site, serves every path but /play and /thwonk.js.
	Handler http.Handler `toml:"-"`
}

// carrier returns the settings of the WebSocket listener, whose Listen is empty if there is none.
func (h *Host) carrier() (config ws.Config, err error) {
	w := h.config.Web
	if w.Listen == "" {
		if w.Cert != "" || w.Site != "" {
			h.config.Log.Warn("browsers are not served, since web.listen is empty")
		}
		return config, nil
	}
	pages, err := h.pages()
	if err != nil {
		return config, err
	}
	config = ws.Config{Cert: w.Cert, Key: w.Key, Proxy: w.Proxy, Origins: w.Origins, Handler: withClient(pages)}
	config.Listen, err = bindAddress("web.listen", w.Listen)
	return config, err
}

func (h *Host) pages() (http.Handler, error) {
	w := h.config.Web
	switch {
	case w.Site != "" && w.Handler != nil:
		return nil, errors.New("web.site cannot be served beside a Handler: set only one")
	case w.Handler != nil:
		return w.Handler, nil
	case w.Site == "":
		return http.NotFoundHandler(), nil
	}
	site, err := os.Stat(w.Site)
	if err != nil || !site.IsDir() {
		return nil, fmt.Errorf("web.site is %s, which is no folder", w.Site)
	}
	for _, private := range append([]string{h.config.Data, h.config.Plugins, h.config.Record, h.config.Cluster.Credentials, w.Key}, w.Private...) {
		if private != "" && liesIn(site, private) {
			return nil, fmt.Errorf("web.site is %s, which would publish %s: give the pages a folder of their own", w.Site, private)
		}
	}
	return ws.Site(w.Site), nil
}

// withClient serves the JavaScript client that matches this server, for any page to import.
func withClient(pages http.Handler) http.Handler {
	version := fmt.Sprintf(`"%x"`, sha256.Sum256(web.Bundle))
	routes := http.NewServeMux()
	routes.Handle("/", pages)
	routes.HandleFunc("GET /thwonk.js", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("ETag", version)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(web.Bundle))
	})
	return routes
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
