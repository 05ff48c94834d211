package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/abi/testwire"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func newNewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new NAME",
		Short: "Make a Go plugin with a schema, a handler and a test",
		Long:  "Make a Go plugin with a schema, a handler and a test, in the folder NAME.\nIt has its own copy of the SDK, so it builds with no network.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := gen.New(args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Made %s. In that folder, try go test and thwonk dev.\n", printable(args[0]))
			return err
		},
	}
}

func newPlugintestCommand() *cobra.Command {
	return &cobra.Command{
		Use:    testwire.Subcommand,
		Short:  "Be the server of one test of package plugintest",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return host.ServeTest(cmd.InOrStdin(), cmd.OutOrStdout(), func(text string) (config host.Config, err error) {
				err = decodeSettings("Options.Config", []byte(text), &config)
				return config, err
			})
		},
	}
}
