package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/bots"
)

const (
	// botsPerRoom is a full arena.
	botsPerRoom = 50
	// maxBots leaves the system some ports, since each bot takes one.
	maxBots = 20_000
	// A bot acts between once an hour and once a millisecond.
	minBotRate, maxBotRate = 1.0 / 3600, 1000
	// defaultJoinGap stays under the handshakes that a server takes from one address.
	defaultJoinGap = 5 * time.Millisecond
	// minBotTimeout is the least that a client allows.
	minBotTimeout = 2 * time.Second
)

func newBotsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bots [URL]",
		Short: "Put a server under load, and measure its latency",
		Long: `Bots join a server over UDP and play the arena, or repeat the JSON lines of a script.
They keep to their schedule however slow the server is, and time each answer from
when its message was due.

Each has a new account, so none replaces a player. Given a URL and no --data they
are guests. The status is 1 if a bot could not join, was disconnected or got no answer.`,
		Example: `  thwonk bots --count 200 --duration 1m
  thwonk bots thwonk://KEY@HOST:7777 --script shop.jsonl --rate 5 --json`,
		Args: cobra.MaximumNArgs(1),
	}
	var config bots.Config
	data, flags := dataFlag(cmd), cmd.Flags()
	flags.IntVarP(&config.Count, "count", "n", 10, "the `number` of bots")
	flags.IntVar(&config.Rooms, "rooms", 0, fmt.Sprintf("the `number` of rooms to spread them over (default one for each %d bots)", botsPerRoom))
	flags.StringVar(&config.Room, "room", "bots", "the room's `name`; several are NAME-1, NAME-2 and so on")
	flags.Float64Var(&config.Rate, "rate", 30, "the `number` of messages that each bot sends in a second")
	flags.DurationVar(&config.Duration, "duration", 30*time.Second, "how long they play after the ramp")
	flags.DurationVar(&config.Ramp, "ramp", 0, fmt.Sprintf("the time over which they join (default %v for each bot)", defaultJoinGap))
	flags.DurationVar(&config.Timeout, "timeout", 10*time.Second, "how long a bot waits to join, and for each answer")
	flags.StringVar(&config.ClientVersion, "client-version", "", "`version` to claim, for a server that demands a minimum")
	script := flags.String("script", "", "`file` of JSON lines to send over and over, in place of playing the arena")
	asJSON := flags.Bool("json", false, "print the summary as JSON")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !flags.Changed("rooms") {
			config.Rooms = (config.Count + botsPerRoom - 1) / botsPerRoom
		}
		if !flags.Changed("ramp") {
			config.Ramp = time.Duration(config.Count) * defaultJoinGap
		}
		if err := checkBots(config); err != nil {
			return err
		}
		if flags.Changed("script") {
			if config.Script, err = readBotScript(*script); err != nil {
				return err
			}
		}
		if err := aimBots(&config, *data, args); err != nil {
			return err
		}
		swarm, err := bots.Start(cmd.Context(), config)
		if err != nil {
			return err
		}
		showBotsProgress(cmd.ErrOrStderr(), swarm)
		if err := swarm.Err(); err != nil {
			return err
		}
		report := swarm.Report()
		if *asJSON {
			err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
		} else {
			_, err = fmt.Fprint(cmd.OutOrStdout(), botsSummary(report))
		}
		if report.Failed > 0 {
			return fmt.Errorf("%d of %d bots failed", report.Failed, report.Bots)
		}
		return err
	}
	return cmd
}

func checkBots(c bots.Config) error {
	switch {
	case c.Count < 1 || c.Count > maxBots:
		return fmt.Errorf("--count must be from 1 to %d", maxBots)
	case c.Rooms < 1 || c.Rooms > c.Count:
		return errors.New("--rooms must be from 1 to the number of bots")
	case c.Room == "":
		return errors.New("--room needs a name")
	case !(c.Rate >= minBotRate && c.Rate <= maxBotRate):
		return fmt.Errorf("--rate must be from one message an hour to %d a second", maxBotRate)
	case c.Duration <= 0 || c.Ramp < 0:
		return errors.New("--duration must be positive, and --ramp must not be negative")
	case c.Timeout < minBotTimeout:
		return fmt.Errorf("--timeout must be at least %v", minBotTimeout)
	}
	return nil
}

func readBotScript(path string) (bots.Script, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return bots.ReadScript(path, file)
}

// aimBots sets the server and the way to sign in. A data folder's secret signs
// tokens for a URL only when it is named, since that server may be another's.
func aimBots(config *bots.Config, data string, args []string) error {
	server, err := (&connectFlags{data: &data}).server(args)
	if err != nil {
		return err
	}
	if config.URL = server.String(); portIsClosed(server.Address) {
		return fmt.Errorf("no server is listening on %s: check the address, and that the server is running", server.Address)
	}
	if len(args) > 0 && data == "" {
		return nil
	}
	dir, err := dataFolder(data)
	config.Token = func(account string) (string, error) { return host.MintToken(dir, account, connectTokenLife) }
	return err
}
