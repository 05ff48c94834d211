package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
)

const adminTimeout = 10 * time.Second

func dataFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("data", "", "the server's data `folder` (default data)")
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

func newPluginsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plugins", Short: "List a running server's plugins", Args: cobra.NoArgs}
	data := dataFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var plugins []host.PluginStatus
		if err := callAdmin(cmd.Context(), *data, http.MethodGet, "/api/plugins", &plugins); err != nil {
			return err
		}
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(plugins)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "FILE\tNAME\tVERSION\tSTATE\tPROBLEM")
		for _, p := range plugins {
			cells := []string{p.File, p.Name, p.Version, p.State, p.Problem}
			for i, cell := range cells {
				cells[i] = printable(strings.Join(strings.Fields(cell), " "))
			}
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		return table.Flush()
	}
	return cmd
}

// callAdmin calls the admin API of the server on a data folder.
func callAdmin(ctx context.Context, data, method, path string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	response, err := openAdmin(ctx, data, method, path, nil)
	if err != nil {
		return err
	}
	defer response.Close()
	return json.NewDecoder(response).Decode(result)
}

// openAdmin is callAdmin for a stream. The caller closes the response.
func openAdmin(ctx context.Context, data, method, path string, body io.Reader) (io.ReadCloser, error) {
	dir, err := dataFolder(data)
	if err != nil {
		return nil, err
	}
	info, err := host.ReadServerInfo(dir)
	if err != nil {
		return nil, err
	}
	if info.Admin == "" {
		return nil, errors.New("the server has no admin API: start it with --admin")
	}
	request, err := http.NewRequestWithContext(ctx, method, info.Admin+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+info.Token)
	// The empty transport keeps the token away from any proxy in the environment.
	client := http.Client{Transport: &http.Transport{}}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the server on %s does not answer; is it still running? %w", dir, err)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		refusal := struct{ Error string }{response.Status}
		// With no explanation in the body, the status stands.
		_ = json.NewDecoder(response.Body).Decode(&refusal)
		return nil, fmt.Errorf("the server says: %s", refusal.Error)
	}
	return response.Body, nil
}

func operatorCommands() []*cobra.Command {
	return []*cobra.Command{
		newPluginsCommand(), newEmitCommand(), newTokenCommand(), newServiceTokenCommand(),
		newBackupCommand(), newExportCommand(), newEraseCommand(),
	}
}
