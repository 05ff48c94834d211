package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
)

const dataUsage = "the server's data `folder` (default data)"

func dataFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("data", "", dataUsage)
}

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token [ACCOUNT]", Short: "Mint a token with which a client can sign in", Args: cobra.MaximumNArgs(1)}
	data := dataFlag(cmd)
	account := cmd.Flags().String("account", "", "the account's `name`")
	ttl := cmd.Flags().Duration("ttl", 24*time.Hour, "how long the token is good for")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := cmp.Or(*account, strings.Join(args, ""))
		if name == "" {
			return errors.New("name the account: thwonk token ACCOUNT")
		}
		dir, err := dataFolder(*data)
		if err != nil {
			return err
		}
		token, err := host.MintToken(dir, name, *ttl)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
		return err
	}
	return cmd
}

func newConsoleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "console", Short: "Print the address of a running server's web console, with its token", Args: cobra.NoArgs}
	op := operatorFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// An address that would not work is of no use.
		if _, err := op.call(cmd.Context(), http.MethodGet, "/api/overview", nil); err != nil {
			return err
		}
		base, token, err := op.find()
		if err != nil {
			return err
		}
		// A browser never sends the fragment, so no log can have it.
		address := base + "/#token=" + url.QueryEscape(token)
		if op.json {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]string{"url": address})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), address)
		return err
	}
	return cmd
}

func operatorCommands() []*cobra.Command {
	return []*cobra.Command{
		newConsoleCommand(), newNodesCommand(), newPluginsCommand(), newRoomsCommand(), newPlayersCommand(), newObjectsCommand(), newTraceCommand(),
		newEmitCommand(), newTokenCommand(), newServiceTokenCommand(),
		newBackupCommand(), newExportCommand(), newEraseCommand(),
	}
}
