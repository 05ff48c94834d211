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
	if c.Listen == "" {
		return nil
	}
	address, err := bindAddress("listen", c.Listen)
	if err != nil {
		return err
	}
	seed, err := h.secret(datadir.KeyFile)
	if err != nil {
		return err
	}
	gate, err := gateway.Listen(h.engine, gateway.Config{
		Listen: address, Key: sha256.Sum256([]byte(seed)), TokenSecret: []byte(h.tokenSecret),
		Guests: c.Guests, MinClientVersion: c.MinClientVersion,
		MessagesPerSecond: c.Limits.MessagesPerSecond, BytesPerSecond: c.Limits.BytesPerSecond, MaxPlayers: c.Limits.Players,
		StateBytesPerSecond: c.Limits.ReplicationBytesPerSecond,
		Transport:           udp.Config{Impair: c.Impair.conditions()}, Log: c.Log,
	})
	if err != nil {
		return fmt.Errorf("listening for clients: %w", err)
	}
	h.gateway = gate
	h.info.URL = gate.URL().String()
	h.onClose(gate.Close)
	return nil
}
