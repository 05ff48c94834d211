package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
)

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay RECORDING [PLUGIN.wasm...]",
		Short: "Run a recording again, and report the first difference in effects",
		Long: "Run what thwonk serve --record captured, and report the first difference in effects.\n" +
			"It runs on the plugins in the recording, except for those that you name.",
		Args:   cobra.MinimumNArgs(1),
		PreRun: endOnSignal,
	}
	room := cmd.Flags().String("room", "", "replay only the room with this `name`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		inputs, d, err := host.Replay(file, host.ReplayConfig{Plugins: args[1:], Room: *room, Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))})
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		if d == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "no difference in %d inputs\n", inputs)
			return err
		}
		fmt.Fprint(cmd.OutOrStdout(), printable(fmt.Sprintf("input %d, in %s at %s\n  message   %s\n  recorded  %s\n  replayed  %s\n",
			inputs, cmp.Or(d.Room, "no room"), d.Time.Format(time.RFC3339Nano), d.Message, cmp.Or(d.Recorded, "nothing more"), cmp.Or(d.Replayed, "nothing more"))))
		return errors.New("the replay differs from the recording")
	}
	return cmd
}
