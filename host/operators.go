package host

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/admin"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
)

// adminHeaderTimeout keeps a silent connection from staying open.
const adminHeaderTimeout = 10 * time.Second

func (h *Host) serveAdmin() error {
	if h.config.Admin == "" {
		return nil
	}
	address, err := bindAddress("admin", h.config.Admin)
	if err != nil {
		return err
	}
	service, err := h.secret(serviceTokenFile)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("listening for operators: %w", err)
	}
	h.info.Admin, h.info.Token = "http://"+dialAddress(listener.Addr().(*net.TCPAddr)), datadir.NewSecret()
	server := &http.Server{
		Handler:           admin.Handler(admin.Tokens{Operator: h.info.Token, Service: service}, h, h.engine),
		ReadHeaderTimeout: adminHeaderTimeout,
		ErrorLog:          slog.NewLogLogger(h.config.Log.Handler(), slog.LevelWarn),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			h.config.Log.Error("the admin API has stopped", "error", err)
		}
	})
	h.onClose(serving.Wait)
	h.onClose(func() { _ = server.Close() })
	return nil
}
