// Package localhost tells whether traffic stays on this machine.
//
// It imports no other package of this module.
package localhost

import (
	"net/netip"
	"net/url"
	"strings"
)

// Is takes a host with or without a port, and looks no name up.
func Is(host string) bool {
	addr, err := netip.ParseAddr(host)
	if err != nil {
		host = strings.ToLower((&url.URL{Host: host}).Hostname())
		addr, err = netip.ParseAddr(host)
	}
	return err == nil && addr.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}
