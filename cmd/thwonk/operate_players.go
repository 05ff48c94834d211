package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// listCommand lists /api/NAME, narrowed by its argument.
func listCommand[T any](cmd *cobra.Command, op *operator, query func() url.Values, words func(io.Writer, []T)) *cobra.Command {
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		values := query()
		if len(args) > 0 {
			values.Set("q", args[0])
		}
		answer, silent, err := op.list(cmd.Context(), cmd.Name(), values)
		if err == nil {
			err = show(cmd, op, answer, words)
		}
		if err == nil && len(silent) > 0 {
			err = fmt.Errorf("the list is not whole, since no answer came from %s", oneLine(strings.Join(silent, ", ")))
		}
		return err
	}
	return cmd
}

func noFilter() url.Values { return url.Values{} }

func newRoomsCommand() *cobra.Command {
	type room struct {
		onNode
		Name          string
		Players, Size int
	}
	cmd := &cobra.Command{Use: "rooms [TEXT]", Short: "List a running server's open rooms, or those with TEXT in their names"}
	op := operatorFlags(cmd)
	op.nodeFlag(cmd, "list only those on")
	return listCommand(cmd, op, noFilter, tabulateWithNodes("ROOM\tPLAYERS", func(r room) []any {
		if r.Size > 0 {
			return []any{r.Name, fmt.Sprint(r.Players, " of ", r.Size)}
		}
		return []any{r.Name, r.Players}
	}))
}

type banRow struct {
	Account, Reason string
	Until           time.Time
}

func newPlayersCommand() *cobra.Command {
	type player struct {
		onNode
		Account, Room, Transport, Address string
		RTT                               float64 `json:"rtt_ms"`
		Loss                              float64
		LinkLost                          bool `json:"link_lost"`
	}
	cmd := &cobra.Command{Use: "players", Short: "List, kick and ban a running server's players"}
	op := operatorFlags(cmd)
	op.nodeFlag(cmd, "list only those on")
	// The text is a flag, so that a mistyped verb is an error and not a search.
	text := cmd.Flags().String("name", "", "list only accounts with this `text` in their names")
	room := cmd.Flags().String("room", "", "list only those in the room of this `name`")
	listCommand(cmd, op, func() url.Values { return url.Values{"room": {*room}, "q": {*text}} },
		tabulateWithNodes("ACCOUNT\tROOM\tTRANSPORT\tADDRESS\tROUND TRIP\tLOSS", func(p player) []any {
			loss := strconv.FormatFloat(100*p.Loss, 'f', 1, 64) + "%"
			if p.LinkLost {
				loss = "link lost"
			}
			return []any{p.Account, p.Room, p.Transport, p.Address, inMilliseconds(p.RTT), loss}
		}))
	cmd.Args = cobra.NoArgs
	cmd.AddCommand(
		expelCommand(op, "kick", "Disconnect a player, who may come back"),
		expelCommand(op, "ban", "Disconnect an account and keep it out"),
		expelCommand(op, "unban", "Lift a ban"),
		listCommand(&cobra.Command{Use: "bans [TEXT]", Short: "List the bans, or those of accounts with TEXT in their names"}, op, noFilter,
			tabulate("ACCOUNT\tUNTIL\tREASON", func(b banRow) []any { return []any{b.Account, b.Until.Local().Format(time.DateTime), b.Reason} })),
	)
	return cmd
}

func expelCommand(op *operator, verb, short string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ACCOUNT", Short: short, Args: cobra.ExactArgs(1)}
	var (
		reason string
		length time.Duration
	)
	if verb != "unban" {
		cmd.Flags().StringVar(&reason, "reason", "", "the `text` that the player is shown")
	}
	if verb == "ban" {
		cmd.Flags().DurationVar(&length, "for", 0, "how long, such as 24h (default a hundred years)")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := map[string]any{"account": args[0], "reason": reason}
		if cmd.Flags().Changed("for") {
			request["seconds"] = length.Seconds()
		}
		// Strings and a finite number always marshal.
		body, _ := json.Marshal(request)
		answer, err := op.call(cmd.Context(), http.MethodPost, "/api/"+verb, bytes.NewReader(body))
		if err != nil {
			return err
		}
		return show(cmd, op, answer, func(out io.Writer, ban banRow) {
			done := map[string]string{"kick": "is kicked", "ban": "is banned until " + ban.Until.Local().Format(time.DateTime), "unban": "may join again"}
			fmt.Fprintln(out, oneLine(args[0]), done[verb])
		})
	}
	return cmd
}
