package web_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/testdata/nodetest"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
	"github.com/thwonk-host/thwonk/sdk/web/testdata/zoo"
)

// rig is the server of one test, which starts when the page first asks for something.
type rig struct {
	*testing.T
	once    sync.Once
	plugins string
	server  atomic.Pointer[host.Host]
	proxy   *proxy
	joins   atomic.Int64
	// cluster is there in place of the server, if the page asks for nodes.
	cluster *nodetest.Cluster
	nodes   []*nodetest.Node
}

func (r *rig) start() {
	r.server.Store(hosttest.Start(r, host.Config{
		Plugins: r.plugins, Listen: "127.0.0.1:0", Web: host.Web{Listen: "127.0.0.1:0"},
		Workers: 2, Guests: true, Native: []abi.Program{r.zoo()},
	}))
}

func (r *rig) ask(action, argument string) string {
	if r.cluster != nil {
		return r.askCluster(action, argument)
	}
	r.once.Do(func() {
		r.plugins = r.TempDir()
		r.start()
		r.proxy = newProxy(r, func() string { return strings.TrimPrefix(r.server.Load().Info().Web, "http://") })
	})
	switch server := r.server.Load(); action {
	case "address":
		return "http://" + r.proxy.Addr().String()
	case "token":
		return must(server.Token(argument, time.Hour))
	case "joins":
		return strconv.FormatInt(r.joins.Load(), 10)
	case "link":
		r.proxy.set(argument)
	case "stop":
		server.Close()
	case "start":
		r.start()
	case "install":
		if path := filepath.Join(r.plugins, "news.xml"); argument == "" {
			must(0, os.Remove(path))
		} else {
			must(0, os.WriteFile(path, []byte(argument), 0o600))
		}
		server.Refresh()
	case "probe":
		hosttest.Install(r, r.plugins, "../../testdata/plugins/probe", "probe", "")
		server.Refresh()
	case "replace":
		must(0, hosttest.Dial(r, server, argument, nil).Sync(r.Context()))
	case "udp":
		c := hosttest.Dial(r, server, "udo", nil)
		must(0, c.Sync(r.Context()))
		seen := c.Mirror().All("zoo.Animal")
		must(client.Call(r.Context(), c, zoo.Adopt{Name: "Udo", Secret: "datagrams"}))
		return string(seen[0].JSON())
	default:
		r.Errorf("the page asked for %q", action)
	}
	return ""
}

func (r *rig) askCluster(action, argument string) string {
	switch action {
	case "add":
		r.nodes = append(r.nodes, r.cluster.Add())
		return r.nodes[len(r.nodes)-1].Web
	case "token":
		return must(r.nodes[0].Token(argument, time.Hour))
	case "briefToken":
		return must(r.nodes[0].Token(argument, 2*time.Second))
	case "comings":
		return fmt.Sprint(r.cluster.Joins.Load(), " joins, ", r.cluster.Leaves.Load(), " leaves")
	case "drain":
		r.nodes[0].Drain(r.Context())
		r.nodes[0].Close()
	case "stop":
		r.nodes[0].Close()
	case "reach":
		r.nodes[0].Reach(argument == "up")
	case "vanish":
		r.nodes[0].Vanish()
	case "doomSecond":
		r.cluster.AtNextJoin.Store(new(r.nodes[1].Vanish))
	default:
		r.Errorf("the page asked for %q", action)
	}
	return ""
}

func (r *rig) zoo() *plugin.Plugin {
	p := plugin.New(plugin.Info{Schema: zoo.Schema})
	in := plugin.In(p)
	plugin.OnJoin(plugin.Guard, func(tx *plugin.Tx, _ plugin.Join) error {
		if tx.Account() == "mallory" {
			return plugin.Veto("no foxes")
		}
		return nil
	}, in)
	plugin.OnJoin(plugin.Observe, func(tx *plugin.Tx, _ plugin.Join) error {
		if r.joins.Add(1); tx.Account() == "greeted" {
			tx.Send(tx.Account(), zoo.Said{N: -1, By: tx.Account()})
		}
		return nil
	}, in)
	zoo.OnEcho(plugin.Handle, func(tx *plugin.Tx, m zoo.Echo) error {
		tx.Reply(zoo.Echoed(m))
		return nil
	}, in)
	zoo.OnSay(plugin.Handle, func(tx *plugin.Tx, m zoo.Say) error {
		tx.Broadcast(zoo.Said{N: m.N, By: tx.Account()})
		return nil
	}, in)
	zoo.OnPoint(plugin.Handle, func(tx *plugin.Tx, m zoo.Point) error {
		tx.Broadcast(zoo.Said{N: m.N, By: tx.Account()})
		return nil
	}, in)
	zoo.OnAdopt(plugin.Handle, func(tx *plugin.Tx, m zoo.Adopt) error {
		if m.Name == "" {
			return errors.New("an animal needs a name")
		}
		animal, ledger := zoo.EnsureAnimal(tx, m.Name), zoo.EnsureLedger(tx)
		animal.SetOwner(tx.Account())
		animal.SetSecret(m.Secret)
		animal.SetFriend(m.Friend)
		ledger.SetCount(ledger.Count() + 1)
		tx.Reply(zoo.Adopted{Animal: animal.Ref(), Count: ledger.Count()})
		return nil
	}, in)
	zoo.OnLead(plugin.Handle, func(tx *plugin.Tx, m zoo.Lead) error {
		animal := zoo.EnsureAnimal(tx, m.Name)
		animal.SetAt(m.At)
		animal.SetSpeed(m.Speed)
		return nil
	}, in)
	zoo.OnFree(plugin.Handle, func(tx *plugin.Tx, m zoo.Free) error {
		zoo.EnsureAnimal(tx, m.Name).Destroy()
		return nil
	}, in)
	zoo.OnPoke(plugin.Handle, func(tx *plugin.Tx, m zoo.Poke) error {
		tx.Act(m.Animal, zoo.Cry{Sound: "woof"})
		return nil
	}, in)
	zoo.OnGo(plugin.Handle, func(tx *plugin.Tx, m zoo.Go) error {
		tx.Move(tx.Account(), m.Room)
		return nil
	}, in)
	return p
}

// proxy passes TCP on to the test's server.
type proxy struct {
	net.Listener
	mutex sync.Mutex
	state string
	open  []net.Conn
}

func newProxy(t testing.TB, target func() string) *proxy {
	p := &proxy{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() {
		_ = p.Close()
		p.set("down")
	})
	go func() {
		for {
			conn, err := p.Accept()
			if err != nil {
				return
			}
			p.serve(conn, target())
		}
	}()
	return p
}

// set takes "up", "down" to refuse connections, "silent" to ignore them, or "cut".
// All but "up" end those that are open.
func (p *proxy) set(state string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.state = state; state == "up" {
		return
	}
	for _, conn := range p.open {
		_ = conn.Close()
	}
	p.open = nil
}

func (p *proxy) serve(browser net.Conn, target string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.open = append(p.open, browser); p.state == "silent" {
		return
	}
	if p.state == "down" {
		_ = browser.Close()
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = browser.Close()
		return
	}
	p.open = append(p.open, server)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.(*net.TCPConn).CloseWrite()
	}
	go pipe(server, browser)
	go pipe(browser, server)
}
