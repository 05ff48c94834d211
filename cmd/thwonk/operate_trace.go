package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

type traceLine struct {
	Time                                                time.Time
	Type, Room, Account, Origin, Sender, Outcome, Error string
	Recipients, Dropped                                 int
	Data                                                json.RawMessage
	Calls                                               []struct{ Plugin, Listener, Outcome string }
}

func newTraceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace [TYPE...]",
		Short: "Follow a running server's messages, and what comes of each",
		Long: `Print each message until interrupted. A TYPE is like arena.Kill, or 'arena.*' for a
whole schema. thwonk.Tick is left out unless it is named.`,
	}
	op := operatorFlags(cmd)
	op.nodeFlag(cmd, "trace")
	room := cmd.Flags().String("room", "", "only in the room of this `name`")
	account := cmd.Flags().String("account", "", "only from, for or about the account of this `name`")
	plugin := cmd.Flags().String("plugin", "", "only what the plugin of this `name` sends or hears")
	limit := cmd.Flags().Uint("limit", 0, "stop after this `number` of messages")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query := url.Values{"type": {strings.Join(args, ",")}, "room": {*room}, "account": {*account}, "plugin": {*plugin}}
		stream, err := op.open(cmd.Context(), http.MethodGet, "/api/trace?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		defer stream.Close()
		fmt.Fprintln(cmd.ErrOrStderr(), "tracing; Ctrl-C stops")
		for lines, seen := json.NewDecoder(stream), uint(0); *limit == 0 || seen < *limit; {
			var (
				text json.RawMessage
				line traceLine
			)
			if err := lines.Decode(&text); cmd.Context().Err() != nil {
				break
			} else if err != nil || json.Unmarshal(text, &line) != nil {
				return errors.New("the trace has ended; has the server stopped?")
			}
			if line.Type != "" {
				seen++
			} else if line.Dropped == 0 {
				continue
			}
			if err := show(cmd, op, text, sayTraceLine); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func sayTraceLine(out io.Writer, line traceLine) {
	if line.Type == "" {
		fmt.Fprintf(out, "... %d messages were dropped: narrow the trace, or read it faster\n", line.Dropped)
		return
	}
	var calls []string
	for _, call := range line.Calls {
		calls = append(calls, strings.TrimSuffix(call.Plugin+":"+call.Outcome, ":ok"))
	}
	var recipients string
	if line.Recipients > 0 {
		recipients = strconv.Itoa(line.Recipients)
	}
	from := line.Origin
	if from == "plugin" {
		from = line.Sender
	}
	text := fmt.Sprintf("%s %-9s %s%s %s", line.Time.Local().Format("15:04:05.000"), line.Outcome, line.Type,
		labelled("from", from, "room", line.Room, "account", line.Account, "recipients", recipients, "heard", strings.Join(calls, ","), "error", line.Error),
		printableJSON(line.Data))
	fmt.Fprintln(out, oneLine(strings.TrimSpace(text)))
}
