package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup FILE", Short: "Copy the SQLite store to a new file, even while its server runs", Args: cobra.ExactArgs(1)}
	data := dataFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		config, err := settingsWithData(*data)
		if err != nil {
			return err
		}
		if config.Store != "" {
			return errors.New("this server's store is PostgreSQL: back it up with pg_dump")
		}
		return host.Backup(config.Data, args[0])
	}
	return cmd
}

func newExportCommand() *cobra.Command {
	return accountCommand("export", "Print all that is stored for an account, as JSON", http.MethodGet)
}

func newEraseCommand() *cobra.Command {
	return accountCommand("erase", "Disconnect an account and delete all that is stored for it, for good", http.MethodDelete)
}

func accountCommand(name, short, method string) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ACCOUNT", Short: short, Args: cobra.ExactArgs(1)}
	op := operatorFlags(cmd)
	cmd.Flag("json").Usage = "print JSON, as it always does"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := op.call(cmd.Context(), method, "/api/account?name="+url.QueryEscape(args[0]), nil)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", printableJSON(result))
		return err
	}
	return cmd
}
