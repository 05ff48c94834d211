package gateway_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/farm"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// farmRig has a plugin that runs whatever a test's clients ask for.
type farmRig struct {
	*rig
	jobs    sync.Map
	lastJob atomic.Int64
	// steered, if set, is told of each Steer.
	steered chan struct{}
}

func (r *rig) farm() *farmRig {
	f := &farmRig{rig: r}
	f.install(f.plugin())
	return f
}

// plugin declares the farm's schema with each old text replaced by the new one after it.
func (f *farmRig) plugin(oldNew ...string) *plugin.Plugin {
	p := plugin.New(plugin.Info{Schema: farm.Schema})
	if len(oldNew) > 0 {
		for i := 0; i < len(oldNew); i += 2 {
			if !strings.Contains(farm.Schema.Text, oldNew[i]) {
				f.Fatalf("the schema lacks %s: %s", oldNew[i], farm.Schema.Text)
			}
		}
		p = declare("farm", strings.NewReplacer(oldNew...).Replace(farm.Schema.Text))
	}
	farm.OnRun(plugin.Handle, func(tx *plugin.Tx, m farm.Run) error {
		job, _ := f.jobs.LoadAndDelete(m.N)
		tx.Reply(farm.Done{})
		job.(func(*plugin.Tx))(tx)
		return nil
	}, plugin.In(p))
	farm.OnSteer(plugin.Handle, func(tx *plugin.Tx, m farm.Steer) error {
		farm.EnsureDog(tx, tx.Account()).SetSpeed(m.Speed)
		if f.steered != nil {
			f.steered <- struct{}{}
		}
		return nil
	}, plugin.In(p))
	return p
}

func (f *farmRig) job(run func(*plugin.Tx)) farm.Run {
	n := f.lastJob.Add(1)
	f.jobs.Store(n, run)
	return farm.Run{N: n}
}

// farmer is a player that also keeps the events of objects, without their IDs.
type farmer struct {
	*player
	farm *farmRig
}

func (f *farmRig) enter(account string) *farmer {
	f.Helper()
	p := &farmer{&player{rig: f.rig, seen: make(chan string, 1<<13)}, f}
	_, err := f.dial(client.Options{Token: f.token(account), Schemas: []*abi.Schema{farm.Schema}, Setup: func(c *client.Client) {
		p.Client = c
		c.OnObject("", func(e client.Event) { p.seen <- fmt.Sprintf("%s %s%s", e.Kind, e.Class(), e.JSON()) })
		c.OnNotice(func(err error) { p.seen <- err.Error() })
	}})
	f.must(err)
	return p
}

func (f *farmRig) enterWith(account string, setup func(*client.Client)) *farmer {
	f.Helper()
	return &farmer{&player{rig: f.rig, Client: f.joinWith(account, setup)}, f}
}

func (p *farmer) run(job func(*plugin.Tx)) {
	p.rig.Helper()
	_, err := client.Call(p.rig.ctx, p.Client, p.farm.job(job))
	p.rig.must(err)
}

// synced returns the mirror once it is up to date.
func (p *farmer) synced() client.Mirror {
	p.rig.Helper()
	p.rig.must(p.Sync(p.rig.ctx))
	return p.Mirror()
}

func (p *farmer) cows() []client.Typed[farm.CowFields] { return client.All[farm.CowFields](p.synced()) }

// cow is an event of a cow that has nothing but a tag and these further members.
func cow(kind string, tag int, more string) string {
	return fmt.Sprintf(`%s farm.Cow{"tag":%d,"weight":0,"friend":0,"barn":0,"meals":[],"brand":""%s}`, kind, tag, more)
}

func placeDog(tx *plugin.Tx, name string, x float32) farm.Dog {
	dog := farm.EnsureDog(tx, name)
	dog.SetOwner(name)
	dog.SetAt(abi.Vec2{X: x})
	return dog
}
