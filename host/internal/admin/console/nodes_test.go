package console_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/thwonk-host/thwonk/host"
	"github.com/thwonk-host/thwonk/host/internal/store/storetest"
	"github.com/thwonk-host/thwonk/internal/hosttest"
	"github.com/thwonk-host/thwonk/internal/natstest"
)

func TestNodes(t *testing.T) {
	store, nats := storetest.Postgres(t), natstest.Start(t)
	node := func(name, schema string) *host.Host {
		plugins := t.TempDir()
		write(t, plugins, schema+".xml", []byte(`<schema name="`+schema+`"><message name="Note"/></schema>`))
		return serve(t, host.Config{Plugins: plugins, Store: store, Cluster: host.Cluster{NATS: nats.URL, Name: name, LeaseSeconds: 20}})
	}
	east := node("east", "notes")
	hosttest.Dial(t, east, "ada", nil)
	west := node("west", "leftover")
	node(markup, "notes")
	o := signIn(t, west.Info().Admin, west.Info().Token)
	shoot := func(name string) {
		o.fits()
		o.Shoot(name + "-wide")
		o.Do(chromedp.EmulateViewport(narrow, tall))
		o.Await(`innerWidth < 640`)
		o.Shoot(name + "-narrow")
		o.Do(chromedp.EmulateViewport(wide, tall))
		o.Await(`innerWidth > 640`)
	}

	o.sees(".tile", "Players on 3 nodes")
	o.goTo("Nodes")
	o.sees(".notice", "3 nodes answered")
	o.sees("tbody", "east", "westthis one", markup, "serving", "connected", host.Version())
	shoot("nodes")

	o.goTo("Players")
	o.sees("td[data-label=Node]", "east")
	o.goTo("Plugins")
	o.sees("tbody", "leftover.xml", "unused", "the cluster does not run")
	shoot("node-plugins")
	o.choose("node", "east")
	o.counts("tbody tr", 1)
	o.goTo("Overview")
	o.sees("main", east.Info().URL)
	o.holds(`document.querySelector("select[name=node]").value === "east"`)

	o.goTo("Plugins")
	o.click("td a", "notes")
	o.click("main button", "Remove")
	o.confirm("Remove", "is removed")
	o.sees("main", "unused")

	nats.Kill()
	o.goTo("Rooms")
	o.sees(".notice", "not whole", "east")
	o.goTo("Nodes")
	o.sees(".notice", "cannot reach NATS", "No answer came from east")
	o.sees("tbody", "no answer", "down")
	shoot("nodes-silent")
}
