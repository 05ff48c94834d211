package ws

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/internal/localhost"
)

// admitsPage stands in for the library's check, which takes a page of the same
// host for the server's own whatever its scheme.
func (s *Server) admitsPage(r *http.Request) bool {
	origin := strings.ToLower(r.Header.Get("Origin"))
	page, err := url.Parse(origin)
	switch {
	case origin == "":
		return true
	case err != nil:
		return false
	case s.local && localhost.Is(page.Host), s.config.Trusted != nil && s.config.Trusted(origin):
		return true
	// A browser that names loopback has not come through the proxy, as with a container's published port.
	case strings.EqualFold(page.Host, r.Host) && (page.Scheme == "https" || s.config.Cert == "" && localhost.Is(r.Host)):
		return true
	}
	return slices.ContainsFunc(s.config.Origins, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), origin) // Listen has checked the pattern
		return matched || pattern == "*"
	})
}
