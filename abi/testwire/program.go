package testwire

import (
	"errors"
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
)

// Export stands for a program of the other side. They count from 0.
type Export int

// Export lets the other side run a program, which must be an abi.Configurable.
func (c *Conn) Export(program abi.Program) Export {
	c.programs = append(c.programs, program)
	return Export(len(c.programs) - 1)
}

// Import returns a program that runs on the other side.
func (c *Conn) Import(export Export) (abi.Program, error) {
	f, err := c.request(frame{Kind: describe, Index: int(export)}, nil)
	if err != nil {
		return nil, err
	}
	manifest, err := abi.DecodeManifest(f.Data)
	return &farProgram{c, export, manifest}, err
}

func (c *Conn) request(f frame, host abi.Host) (frame, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	f, err := c.ask(f, host)
	if err != nil {
		return f, fmt.Errorf("the plugin's process has ended: %w", err)
	}
	if f.Failed {
		return f, errors.New(string(f.Data))
	}
	return f, nil
}

type farProgram struct {
	conn     *Conn
	export   Export
	manifest *abi.Manifest
}

func (p *farProgram) Manifest() *abi.Manifest { return p.manifest }

func (p *farProgram) Configure(settings []byte) (abi.Program, error) {
	f, err := p.conn.request(frame{Kind: configure, Index: int(p.export), Data: settings}, nil)
	if err != nil {
		return nil, err
	}
	return p.conn.Import(Export(f.Index))
}

func (p *farProgram) Start(func()) (abi.Guest, error) {
	f, err := p.conn.request(frame{Kind: start, Index: int(p.export)}, nil)
	return farGuest{p.conn, f.Index}, err
}

type farGuest struct {
	conn  *Conn
	index int
}

func (g farGuest) Handle(c *abi.Call) ([]byte, error) {
	f, err := g.conn.request(frame{Kind: handle, Index: g.index, Call: &call{c.Listener, c.Offer, c.Message, c.Envelope, c.Now}}, c.Host)
	return f.Data, err
}

// Close has nothing to do: a native guest holds only memory.
func (farGuest) Close() {}

type farHost struct{ conn *Conn }

func (h farHost) Exchange(request []byte) ([]byte, bool) {
	f, err := h.conn.ask(frame{Kind: exchange, Data: request}, nil)
	return f.Data, err == nil && !f.Failed
}
