package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/internal/localhost"
)

// keyAnnotation marks a flag with the key of the setting that it overrides.
const keyAnnotation = "setting"

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server, and reload its plugins as they change",
		Long: `Run a server, and reload its plugins as they change.

Flags override the environment, which overrides thwonk.toml in the working folder.
Each key of that file has a variable, such as THWONK_TICK_RATE or THWONK_LIMITS_PLAYERS.`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	path := flags.String("config", "", "settings `file` to read in place of thwonk.toml; also "+configVariable)
	record := flags.String("record", "", "record every room in this new `file`, for thwonk replay")
	addSettingFlags(flags)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := loadSettings(cmp.Or(*path, os.Getenv(configVariable)), os.Environ())
		if err != nil {
			return err
		}
		impaired := s.Impair != host.Impair{}
		if err := cmp.Or(s.applyFlags(flags), checkStoreURL(s.Store), checkImpair(impaired, s.Config)); err != nil {
			return err
		}
		if s.Log, err = s.Logging.logger(cmd.ErrOrStderr()); err != nil {
			return err
		}
		// A folder that was named must exist, or a slip of the keyboard would
		// start a server without its plugins.
		if s.Plugins == defaultPlugins && !flags.Changed("plugins") {
			if err := os.MkdirAll(s.Plugins, 0o755); err != nil {
				return err
			}
		}
		s.Record = *record
		if err = serve(cmd.Context(), s.Config); err != nil && s.Logging.isJSON() {
			s.Log.Error("the server has failed", "error", withoutPasswords(err.Error()))
			return errLogged
		}
		return err
	}
	return cmd
}

// checkImpair keeps a setting that was left over from development from reaching
// real players. A flag lasts for one run, so it is taken as meant.
func checkImpair(inSettings bool, c host.Config) error {
	local := func(address string) bool { return address == "" || address[0] == ':' || localhost.Is(address) }
	if !inSettings || c.Impair == (host.Impair{}) || local(c.Listen) && local(c.Web.Listen) && !c.Web.Proxy {
		return nil
	}
	return errors.New("[impair] would make the network worse for players on other machines: remove it, and give --latency, --jitter or --loss if you mean that")
}

func addSettingFlags(flags *pflag.FlagSet) {
	flags.String("plugins", "", "`folder` of .wasm plugins and .xml schemas (default plugins)")
	flags.String("data", "", "`folder` for the store, keys and caches (default data)")
	flags.String("store", "", "PostgreSQL `URL` to store in, in place of SQLite; "+storeVariable+" keeps it out of the process list")
	flags.String("listen", "", "UDP `address` for clients (default 127.0.0.1:7777)")
	flags.String("web", "", "TCP `address` for browsers (default none)")
	flags.String("admin", "", "HTTP `address` for operators (default 127.0.0.1:7778)")
	flags.String("nats", "", "NATS `URL` that makes this a node of a cluster; THWONK_CLUSTER_NATS keeps it out of the process list")
	flags.String("advertise", "", "`HOST:PORT` at which clients reach this very node of a cluster (default that of --listen)")
	flags.Bool("guests", false, "let clients sign in without a token")
	flags.String("log-format", "", "how to write the log: `text|json` (default text)")
	flags.String("log-level", "", "the least to log: `debug|info|warn|error` (default info)")
	flags.Duration("latency", 0, "add this delay in each direction, for development")
	flags.Duration("jitter", 0, "add up to this much more at random")
	flags.Float64("loss", 0, "lose this `percentage` of packets in each direction")
	for name, key := range map[string]string{
		"plugins": "plugins", "data": "data", "store": "store", "listen": "listen", "web": "web.listen", "admin": "admin", "guests": "guests",
		"nats": "cluster.nats", "advertise": "cluster.advertise", "log-format": "log.format", "log-level": "log.level",
		"latency": "impair.latency_ms", "jitter": "impair.jitter_ms", "loss": "impair.loss_percent",
	} {
		flags.Lookup(name).Annotations = map[string][]string{keyAnnotation: strings.Split(key, ".")}
	}
}

func (s *settings) applyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		key, isSetting := findKey(flag.Annotations[keyAnnotation]...)
		if !isSetting {
			return
		}
		text := flag.Value.String()
		if duration, err := flags.GetDuration(flag.Name); err == nil {
			text = strconv.Itoa(int(duration / time.Millisecond))
		}
		err = cmp.Or(err, key.set(s, "--"+flag.Name, text))
	})
	return err
}

// serve runs a server until ctx ends, and drains it. A node that has lost its lease joins again.
func serve(ctx context.Context, config host.Config) error {
	server, err := host.New(config)
	for server != nil {
		info := server.Info()
		config.Log.Info("ready", "url", info.URL, "web", info.Web, "admin", info.Admin, "plugins", config.Plugins, "version", ownVersions().Version)
		if err = runAndDrain(ctx, server, config.Log); !errors.Is(err, host.ErrFenced) || ctx.Err() != nil {
			return err
		}
		config.Log.Warn("joining again as a new node", "why", err)
		server, err = rejoin(ctx, withPortsOf(info, config)), nil
	}
	return err
}

func runAndDrain(ctx context.Context, server *host.Host, log *slog.Logger) error {
	ran := make(chan error, 1)
	go func() { ran <- server.Run(context.WithoutCancel(ctx)) }()
	select {
	case err := <-ran:
		return err
	case <-ctx.Done():
	}
	// A second signal stops the wait for players, but what they did is still stored.
	hurry, stop := untilSignal(context.WithoutCancel(ctx))
	log.Info("stopping")
	server.Drain(hurry)
	stop()
	server.Close()
	return <-ran
}
