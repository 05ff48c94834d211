package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/sdk/client"
)

const (
	connectTokenVariable = "THWONK_TOKEN"
	// connectTokenLife need only outlast the handshake.
	connectTokenLife = time.Hour
	// portCheckWait is how long a server may be silent before its port is checked,
	// and how long that check may take.
	portCheckWait = 500 * time.Millisecond
)

type connectFlags struct {
	data                           *string
	account, token, guestKey, room string
	version                        string
	guest                          bool
	linger, timeout                time.Duration
}

func newConnectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect [URL]",
		Short: "Be a client: send JSON lines from standard input, and print what arrives",
		Long: `Connect signs in to a server, sends each line of standard input as a message, and
prints each message that arrives. Both look like {"type":"probe.Ping","data":{"n":1}}.
A line with an "id" takes effect once for the account, however often it is sent.
Objects in view print as object.add, object.change, object.remove and object.action.

At the end of input it waits until the server has handled everything, lingers, and
exits. The status is 1 if a line could not be sent or the connection was lost.`,
		Example: `  echo '{"type":"probe.Ping","data":{"n":1}}' | thwonk connect --data data --account ada
  thwonk connect thwonk://KEY@HOST:7777 --guest --room lobby`,
		Args: cobra.MaximumNArgs(1),
	}
	f := connectFlags{data: dataFlag(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.account, "account", "", "sign in under this `name`, with the secret in the data folder")
	flags.StringVar(&f.token, "token", "", "sign in with this `token` (default $"+connectTokenVariable+")")
	flags.BoolVar(&f.guest, "guest", false, "sign in as a new guest")
	flags.StringVar(&f.guestKey, "guest-key", "", "sign in as the guest whose key is in this `file`, created if need be")
	flags.StringVar(&f.room, "room", "main", "`name` of the room to join")
	flags.StringVar(&f.version, "client-version", "", "`version` to claim, for a server that demands a minimum")
	flags.DurationVar(&f.linger, "linger", time.Second, "how long to keep listening after the input has been handled")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Second, "how long the server has to answer at first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.options()
		if err != nil {
			return err
		}
		server, err := f.server(args)
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancelCause(cmd.Context())
		defer stop(nil)
		t := &terminal{out: cmd.OutOrStdout(), diagnostics: cmd.ErrOrStderr(), stop: stop}
		checkPort := func() {
			if portIsClosed(server.Address) {
				stop(fmt.Errorf("no server is listening on %s: check the address, and that the server is running", server.Address))
			}
		}
		options.Setup = func(c *client.Client) { t.attach(c, checkPort) }
		silence := time.AfterFunc(portCheckWait, checkPort)
		c, err := client.Dial(ctx, server.String(), options)
		if silence.Stop(); err != nil {
			return err
		}
		defer c.Close()
		return t.run(ctx, cmd.InOrStdin(), f.linger)
	}
	return cmd
}

func (f *connectFlags) options() (options client.Options, err error) {
	options = client.Options{Token: f.token, Room: f.room, Version: f.version, Timeout: f.timeout}
	isGuest := f.guest || f.guestKey != ""
	switch {
	case f.linger < 0:
		err = errors.New("--linger must not be negative")
	case f.account != "" && (isGuest || f.token != ""), isGuest && f.token != "":
		err = errors.New("sign in one way only: with --account, --token or --guest")
	case f.guestKey != "":
		options.GuestKey, err = client.LoadGuestKey(f.guestKey)
	case f.guest:
		_, options.GuestKey, err = ed25519.GenerateKey(nil)
	case f.account != "":
		var dir string
		if dir, err = dataFolder(*f.data); err == nil {
			options.RefreshToken = func(context.Context) (string, error) { return host.MintToken(dir, f.account, connectTokenLife) }
			options.Token, err = options.RefreshToken(context.Background())
		}
	case f.token == "":
		if options.Token = os.Getenv(connectTokenVariable); options.Token == "" {
			err = errors.New("say who signs in: --account NAME for a server on this machine, or else --token or --guest")
		}
	}
	return options, err
}

func (f *connectFlags) server(args []string) (transport.URL, error) {
	if len(args) > 0 {
		return transport.ParseURL(args[0])
	}
	dir, err := dataFolder(*f.data)
	if err != nil {
		return transport.URL{}, err
	}
	info, err := host.ReadServerInfo(dir)
	if err != nil {
		return transport.URL{}, err
	}
	return transport.ParseURL(info.URL)
}

// portIsClosed tells whether the server's machine says that nothing listens
// there. A client library rides that out like any loss; a person wants to know.
func portIsClosed(address string) bool {
	conn, err := net.DialTimeout("udp", address, portCheckWait)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(portCheckWait)) // fails only on a closed socket
	var probe [1]byte
	if _, err = conn.Write(probe[:]); err == nil {
		_, err = conn.Read(probe[:])
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
