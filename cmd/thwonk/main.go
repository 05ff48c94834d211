// Command thwonk serves games, and builds and checks their plugins.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "thwonk:", printable(err.Error()))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "thwonk",
		Short:         "A game server whose rules are sandboxed, hot-reloaded plugins",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newServeCommand(), newReplayCommand(),
		newNewCommand(), newGenCommand(), newBuildCommand(), newDevCommand(), newCheckCommand(), newPlugintestCommand(),
	)
	root.AddCommand(playerCommands()...)
	root.AddCommand(operatorCommands()...)
	return root
}

// printable keeps a plugin's or a client's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
