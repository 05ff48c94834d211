package main

import (
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
)

func newServeCommand() *cobra.Command {
	var (
		path            string
		given           host.Config
		latency, jitter time.Duration
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server, and reload its plugins as they change",
		Long:  "Run a server, and reload its plugins as they change.\nFlags override thwonk.toml, which is read if it is in the working folder.",
		Args:  cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&path, "config", "", "settings `file` to read in place of thwonk.toml")
	flags.StringVar(&given.Plugins, "plugins", "", "`folder` of .wasm plugins and .xml schemas (default plugins)")
	flags.StringVar(&given.Data, "data", "", "`folder` for the store, keys and caches (default data)")
	flags.StringVar(&given.Store, "store", "", "PostgreSQL `URL` to store in, in place of SQLite; also "+storeVariable)
	flags.StringVar(&given.Listen, "listen", "", "UDP `address` for clients (default 127.0.0.1:7777)")
	flags.StringVar(&given.Admin, "admin", "", "HTTP `address` for operators (default 127.0.0.1:7778)")
	flags.StringVar(&given.Record, "record", "", "record every room in this new `file`, for thwonk replay")
	flags.BoolVar(&given.Guests, "guests", false, "let clients sign in without a token")
	flags.DurationVar(&latency, "latency", 0, "add this delay in each direction, for development")
	flags.DurationVar(&jitter, "jitter", 0, "add up to this much more at random")
	flags.Float64Var(&given.Impair.LossPercent, "loss", 0, "lose this `percentage` of packets in each direction")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := readSettings(path)
		if err != nil {
			return err
		}
		for name, override := range map[string]func(){
			"plugins": func() { config.Plugins = given.Plugins },
			"data":    func() { config.Data = given.Data },
			"store":   func() { config.Store = given.Store },
			"record":  func() { config.Record = given.Record },
			"listen":  func() { config.Listen = given.Listen },
			"admin":   func() { config.Admin = given.Admin },
			"guests":  func() { config.Guests = given.Guests },
			"latency": func() { config.Impair.LatencyMS = int(latency.Milliseconds()) },
			"jitter":  func() { config.Impair.JitterMS = int(jitter.Milliseconds()) },
			"loss":    func() { config.Impair.LossPercent = given.Impair.LossPercent },
		} {
			if flags.Changed(name) {
				override()
			}
		}
		// A folder that was named must exist, or a slip of the keyboard would
		// start a server without its plugins.
		if config.Plugins == defaultPlugins && !flags.Changed("plugins") {
			if err := os.MkdirAll(config.Plugins, 0o755); err != nil {
				return err
			}
		}
		config.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		server, err := host.New(config)
		if err != nil {
			return err
		}
		config.Log.Info("ready", "url", server.Info().URL, "admin", server.Info().Admin, "plugins", config.Plugins)
		return server.Run(cmd.Context())
	}
	return cmd
}
