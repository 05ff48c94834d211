package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/client/testdata/shop"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func startShop() *host.Host {
	p := plugin.New(plugin.Info{Schema: shop.Schema})
	plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, join plugin.Join) error {
		tx.Send(join.Account, shop.Offer{Item: "rope", Price: 4})
		return nil
	}, plugin.In(p))
	shop.OnBuy(plugin.Handle, func(tx *plugin.Tx, buy shop.Buy) error {
		if buy.Item != "rope" {
			return fmt.Errorf("we have no %s", buy.Item)
		}
		tx.Reply(shop.Bought{Total: 4 * int64(buy.Count)})
		return nil
	}, plugin.In(p))
	server, err := host.New(host.Config{Listen: "127.0.0.1:0", Native: []abi.Program{p}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	return server
}

// The server runs in this process here, with a native plugin.
func Example() {
	ctx, server := context.Background(), startShop()
	defer server.Close()
	token, err := server.Token("ada", time.Hour)
	if err != nil {
		log.Fatal(err)
	}

	c, err := client.Dial(ctx, server.Info().URL, client.Options{
		Token:   token,
		Schemas: []*abi.Schema{shop.Schema},
		Setup: func(c *client.Client) {
			client.On(c, func(offer shop.Offer) { fmt.Println(offer.Item, "costs", offer.Price) })
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if err := c.Sync(ctx); err != nil {
		log.Fatal(err)
	}

	bought, err := client.Call(ctx, c, shop.Buy{Item: "rope", Count: 3})
	fmt.Println(bought.Total, err)
	_, err = client.Call(ctx, c, shop.Buy{Item: "bananas", Count: 1})
	fmt.Println(err)
	fmt.Println(c.Send(shop.Buy{Item: "rope", Count: 100}))
	// Output:
	// rope costs 4
	// 12 <nil>
	// shop.Buy was refused (rejected): we have no bananas
	// shop.Buy: count: 100 is outside the range 0 to 10
}
