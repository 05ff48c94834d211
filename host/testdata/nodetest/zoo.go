package nodetest

import (
	"github.com/thwonk-host/thwonk/sdk/plugin"
	"github.com/thwonk-host/thwonk/sdk/web/testdata/zoo"
)

// zoo answers Echo with the node's name, and Say with a Said of the same number.
func (c *Cluster) zoo(node string) *plugin.Plugin {
	p := plugin.New(plugin.Info{Schema: zoo.Schema})
	in := plugin.In(p)
	plugin.OnJoin(plugin.Observe, func(*plugin.Tx, plugin.Join) error {
		c.Joins.Add(1)
		if run := c.AtNextJoin.Swap(nil); run != nil {
			(*run)()
		}
		return nil
	}, in)
	plugin.OnLeave(plugin.Observe, func(*plugin.Tx, plugin.Leave) error {
		c.Leaves.Add(1)
		return nil
	}, in)
	zoo.OnEcho(plugin.Handle, func(tx *plugin.Tx, m zoo.Echo) error {
		tx.Reply(zoo.Echoed{Big: m.Big, Small: m.Small, Text: node})
		return nil
	}, in)
	zoo.OnSay(plugin.Handle, func(tx *plugin.Tx, m zoo.Say) error {
		tx.Send(tx.Account(), zoo.Said{N: m.N, By: tx.Account()})
		return nil
	}, in)
	zoo.OnAdopt(plugin.Handle, func(tx *plugin.Tx, m zoo.Adopt) error {
		tx.Reply(zoo.Adopted{Animal: zoo.EnsureAnimal(tx, m.Name).Ref()})
		return nil
	}, in)
	plugin.OnLoad(plugin.Handle, func(tx *plugin.Tx, m plugin.Load) error {
		// One animal does not survive its room's move.
		if m.Reload {
			zoo.EnsureAnimal(tx, "mayfly").Destroy()
		}
		return nil
	}, in)
	zoo.OnGo(plugin.Handle, func(tx *plugin.Tx, m zoo.Go) error {
		tx.Move(tx.Account(), m.Room)
		return nil
	}, in)
	return p
}
