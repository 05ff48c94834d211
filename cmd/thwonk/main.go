// Command thwonk serves, operates and joins games, and makes, builds and checks
// their plugins. It owns the flags, the settings and the terminal, and leaves
// the work to packages host, sdk/gen and sdk/client.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"
)

// errLogged ends a command that has reported its failure in its own way.
var errLogged = errors.New("see the log")

func main() {
	ctx, stop := untilSignal(context.Background())
	// A second signal ends the process at once, unless a command is waiting for it.
	context.AfterFunc(ctx, stop)
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		if !errors.Is(err, errLogged) {
			fmt.Fprintln(os.Stderr, "thwonk:", printable(withoutPasswords(err.Error())))
		}
		os.Exit(1)
	}
}

func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// endOnSignal is for a command that may be long, and has nothing to finish first.
func endOnSignal(*cobra.Command, []string) { signal.Reset(os.Interrupt, syscall.SIGTERM) }

func init() { cobra.EnableCommandSorting = false }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "thwonk",
		Short:         "A game server whose rules are sandboxed, hot-reloaded plugins",
		Version:       ownVersions().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Play", playerCommands()...)
	group("Write plugins", newNewCommand(), newDevCommand(), newGenCommand(), newBuildCommand(), newCheckCommand(), newPlugintestCommand())
	group("Serve and test", newServeCommand(), newBotsCommand(), newReplayCommand())
	group("Operate a server", operatorCommands()...)
	root.AddCommand(newVersionCommand())
	hintCompletions(root)
	return root
}

// printable keeps a plugin's or a client's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if steers(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
