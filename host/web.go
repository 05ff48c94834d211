package host

import "net/http"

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
