// Embed runs the host inside a Go program, with a native listener that reads
// the program's own data, and asks it a question over UDP:
//
//	go run ./examples/embed
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// newShop returns a native plugin. It has no sandbox and no deadline, and each
// worker calls it, so it must be quick and lock whatever it changes.
func newShop(prices map[string]int32) *plugin.Plugin {
	shop := plugin.New(plugin.Info{Schema: Schema, Version: "1.0"})
	OnQuote(plugin.Handle, func(tx *plugin.Tx, quote Quote) error {
		coins, ok := prices[quote.Ware]
		if !ok {
			return fmt.Errorf("%s is not for sale", quote.Ware)
		}
		tx.Reply(Price{Coins: coins})
		return nil
	}, plugin.In(shop))
	return shop
}

func run(ctx context.Context, out io.Writer) error {
	server, err := host.New(host.Config{
		// Add Plugins, a folder, to run Wasm plugins beside it.
		Native: []abi.Program{newShop(map[string]int32{"rope": 12})},
		Listen: ":0",
		Log:    slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer server.Close()

	token, err := server.Token("visitor", time.Hour)
	if err != nil {
		return err
	}
	visitor, err := client.Dial(ctx, server.Info().URL, client.Options{Token: token})
	if err != nil {
		return err
	}
	defer visitor.Close()
	for _, ware := range []string{"rope", "luck"} {
		if price, err := client.Call(ctx, visitor, Quote{Ware: ware}); err != nil {
			fmt.Fprintln(out, err)
		} else {
			fmt.Fprintln(out, ware, "costs", price.Coins)
		}
	}
	return nil
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}
