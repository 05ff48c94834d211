package main

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host"
)

// The wait between tries to join again doubles between these.
const firstRejoinWait, longestRejoinWait = 250 * time.Millisecond, 5 * time.Second

// rejoin keeps trying, since what cost the node its lease may not be over. It
// returns nil if ctx ends first.
func rejoin(ctx context.Context, config host.Config) *host.Host {
	for wait := firstRejoinWait; ; wait = min(2*wait, longestRejoinWait) {
		server, err := host.New(config)
		if err == nil {
			return server
		}
		config.Log.Warn("the node cannot join yet, and will try again", "error", withoutPasswords(err.Error()))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

// withPortsOf keeps the ports that the system has picked, which clients know by now.
func withPortsOf(info host.ServerInfo, config host.Config) host.Config {
	for setting, bound := range map[*string]string{&config.Listen: info.URL, &config.Admin: info.Admin, &config.Web.Listen: info.Web} {
		if name, port, _ := net.SplitHostPort(*setting); port == "0" {
			*setting = net.JoinHostPort(name, bound[strings.LastIndex(bound, ":")+1:])
		}
	}
	return config
}
