package host

import (
	"crypto/sha256"
	"fmt"

	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/transport/udp"
)

func (h *Host) serveClients() error {
	c := h.config
	web, err := h.carrier()
	if err != nil || c.Listen == "" && web.Listen == "" {
		return err
	}
	var address string
	if c.Listen != "" {
		if address, err = bindAddress("listen", c.Listen); err != nil {
			return err
		}
	}
	seed, err := h.secret(datadir.KeyFile)
	if err != nil {
		return err
	}
	gate, err := gateway.Listen(h.engine, gateway.Config{
		Listen: address, Web: web, WebOnly: address == "",
		Key: sha256.Sum256([]byte(seed)), TokenSecret: []byte(h.tokenSecret),
		Guests: c.Guests, MinClientVersion: c.MinClientVersion,
		MessagesPerSecond: c.Limits.MessagesPerSecond, BytesPerSecond: c.Limits.BytesPerSecond, MaxPlayers: c.Limits.Players,
		StateBytesPerSecond: c.Limits.ReplicationBytesPerSecond,
		Transport:           udp.Config{Impair: c.Impair.conditions()}, Node: h.node, Log: c.Log,
	})
	if err != nil {
		return fmt.Errorf("listening for clients: %w", err)
	}
	h.gateway = gate
	if address != "" {
		h.info.URL = gate.URL().String()
	}
	if web.Listen != "" {
		h.info.Web = c.Web.scheme() + "://" + dialAddress(gate.WebAddr())
	}
	h.onClose(gate.Close)
	return nil
}
