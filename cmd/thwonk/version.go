package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

// versions is what a binary was built from, and what it speaks.
type versions struct {
	Version   string `json:"version"`
	Commit    string `json:"commit,omitempty"`
	Go        string `json:"go"`
	Platform  string `json:"platform"`
	ABI       int    `json:"abi"`
	Transport int    `json:"transport"`
	Session   int    `json:"session"`
}

func ownVersions() versions {
	v := versions{
		Version: host.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
		ABI: abi.Version, Transport: transport.Version, Session: session.Version,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the versions of this binary, its plugin ABI and its protocols", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v := ownVersions()
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(v)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "thwonk %s\ncommit     %s\nbuilt      %s %s\nabi        %d\ntransport  %d\nsession    %d\n",
			v.Version, cmp.Or(v.Commit, "unknown"), v.Go, v.Platform, v.ABI, v.Transport, v.Session)
		return err
	}
	return cmd
}
