package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/internal/datadir"
	"github.com/thwonk-host/thwonk/host/internal/store"
)

const (
	// movePatience bounds the moving of a node's rooms. What is left then reopens from the store.
	movePatience = time.Minute
	// sharePatience bounds reading one of the cluster's secrets.
	sharePatience = 30 * time.Second
)

// ErrFenced is what Run returns once the other nodes have taken over from this
// one. All that it had confirmed is safe, and a new Host may join in its place.
var ErrFenced = store.ErrFenced

// cutSecret matches NATS URLs in which a part of a password would be taken for an
// address, and so be repeated in errors: it has a /, ? or #, or a comma.
var cutSecret = regexp.MustCompile(`[^:/]/[^/,][^,]*@|[?#].*@|://[^@]*,[^/]*@`)

// Cluster makes the server one node of several, which share a PostgreSQL store.
// docs/cluster.md explains each setting.
type Cluster struct {
	// NATS is one or more URLs, with commas between them. Without it the server stands alone.
	NATS string `toml:"nats"`
	// Credentials is a NATS user's file, and Authority that of the certificate
	// which signed the NATS servers' own.
	Credentials string `toml:"credentials" path:"true"`
	Authority   string `toml:"authority" path:"true"`
	// Name is for operators. The default is the machine's.
	Name string `toml:"name"`
	// Advertise is the HOST:PORT at which clients reach this very node, and
	// AdvertiseWeb the URL for browsers. The defaults are the addresses listened on.
	Advertise    string `toml:"advertise"`
	AdvertiseWeb string `toml:"advertise_web"`
	// LeaseSeconds is how long a silent node keeps its rooms. The default is 5. The
	// most leaves time to reopen them within the 30 s for which clients look for theirs.
	LeaseSeconds int `toml:"lease_seconds" max:"20"`
}

func (h *Host) joinCluster() (err error) {
	c := h.config.Cluster
	if c.NATS == "" {
		return nil
	}
	if err := h.config.checkCluster(); err != nil {
		return err
	}
	if c.Name == "" {
		if c.Name, err = os.Hostname(); err != nil {
			return fmt.Errorf("set cluster.name, since the machine's is not known: %w", err)
		}
	}
	h.node, err = cluster.Join(cluster.Config{
		Store: h.store, NATS: c.NATS, CredentialsFile: c.Credentials, AuthorityFile: c.Authority,
		Term: time.Duration(c.LeaseSeconds) * time.Second, Name: c.Name, Version: Version(), Log: h.config.Log,
	})
	if err == nil {
		h.onClose(h.node.Close)
	}
	return err
}

func (c Config) checkCluster() error {
	everywhere := func(address string) bool {
		name, _, _ := net.SplitHostPort(address)
		return net.ParseIP(name).IsUnspecified()
	}
	web, webErr := url.Parse(c.Cluster.AdvertiseWeb)
	name, _, err := net.SplitHostPort(c.Cluster.Advertise)
	switch {
	case c.Record != "":
		return errors.New("a node of a cluster cannot record, since its rooms come and go")
	case cutSecret.MatchString(c.Cluster.NATS):
		return cluster.ErrBadURL
	case c.Cluster.Advertise == "" && everywhere(c.Listen):
		return errors.New("listen names every network, so set cluster.advertise to the HOST:PORT at which clients reach this node")
	case c.Cluster.AdvertiseWeb == "" && c.Web.Listen != "" && (everywhere(c.Web.Listen) || c.Web.Proxy || c.Web.Cert != ""):
		return errors.New("set cluster.advertise_web to the URL at which browsers reach this very node, such as https://node1.example.com")
	case c.Cluster.Advertise != "" && (err != nil || name == ""):
		return fmt.Errorf("cluster.advertise is %q; it must be HOST:PORT, such as node1.example.com:7777", c.Cluster.Advertise)
	case c.Cluster.AdvertiseWeb != "" && (webErr != nil || web.Host == "" || web.Scheme != "http" && web.Scheme != "https"):
		return fmt.Errorf("cluster.advertise_web is %q; it must be a URL such as https://node1.example.com", c.Cluster.AdvertiseWeb)
	}
	return nil
}

// shareSecret makes the first node's secret that of all, so that one key and one
// token do for any of them. Tools read the copy in the data folder.
func (h *Host) shareSecret(file, own string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), sharePatience)
	defer cancel()
	shared, err := h.store.Lease().Share(ctx, "secret", file, []byte(own))
	if err != nil || string(shared) == own || h.config.Data == "" {
		return string(shared), err
	}
	return string(shared), datadir.Write(h.inData(file), append(shared, '\n'))
}

// startNode comes once the node has its plugins and can serve.
func (h *Host) startNode() error {
	if h.node == nil {
		return nil
	}
	c := h.config.Cluster
	addresses := cluster.Addresses{URL: h.info.URL, Admin: h.info.Admin}
	if h.info.URL != "" && c.Advertise != "" {
		dialled := h.gateway.URL()
		dialled.Address = c.Advertise
		addresses.URL = dialled.String()
	}
	if h.info.Web != "" {
		addresses.Web = cmp.Or(c.AdvertiseWeb, h.info.Web)
	}
	if err := h.node.Start(h.engine.Tenant()); err != nil {
		return err
	}
	return h.node.Announce(addresses)
}

// fenced is nil, and so never ready, for a server that stands alone.
func (h *Host) fenced() <-chan struct{} {
	if h.node == nil {
		return nil
	}
	return h.store.Lease().Lost()
}

func (h *Host) drainNode(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, movePatience)
	defer cancel()
	began, load := time.Now(), h.node.Self().Load
	switch err := h.node.Drain(ctx); {
	case err == nil:
		h.config.Log.Info("the other nodes have taken over", "rooms", load.Rooms, "players", load.Players, "took", time.Since(began).Round(time.Millisecond))
	case errors.Is(err, cluster.ErrAlone):
		h.config.Log.Info("no other node is open, so the rooms close with this one")
	default:
		h.config.Log.Warn("not every room could be moved; the rest reopen from the store", "error", err)
	}
}
