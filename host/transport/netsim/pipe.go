package netsim

import (
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
)

// maxInPipe bounds the packets that a Pipe holds back.
const maxInPipe = 64 << 10

// Pipe is a [Link] in real time. Any goroutine may use it.
type Pipe struct {
	deliver func(packet []byte, path transport.Path)
	start   time.Time

	delivering sync.Mutex // keeps deliveries in order; taken before mu
	mu         sync.Mutex
	link       *Link // nil once closed
	agenda     agenda
	timer      *time.Timer
}

// NewPipe takes over a link. deliver is called for one packet at a time.
func NewPipe(link *Link, deliver func(packet []byte, path transport.Path)) *Pipe {
	p := &Pipe{deliver: deliver, start: time.Now(), link: link}
	p.timer = time.AfterFunc(time.Hour, p.release)
	p.timer.Stop()
	return p
}

func (p *Pipe) now() transport.Time { return transport.Time(time.Since(p.start)) }

// WritePacket copies a packet into the pipe.
func (p *Pipe) WritePacket(packet []byte, path transport.Path) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link == nil || p.agenda.Len() >= maxInPipe {
		return
	}
	p.link.carry(packet, p.now(), func(data []byte, at transport.Time) {
		p.agenda.add(at, func() { p.deliver(data, path) })
	})
	p.setTimer()
}

// Flush does nothing. It makes a Pipe a [transport.Writer].
func (*Pipe) Flush() {}

func (p *Pipe) setTimer() {
	if next := p.agenda.next(); next != transport.Never {
		p.timer.Reset(next.Sub(p.now()))
	}
}

func (p *Pipe) release() {
	p.delivering.Lock()
	defer p.delivering.Unlock()
	for run := p.takeDue(); run != nil; run = p.takeDue() {
		run()
	}
}

func (p *Pipe) takeDue() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.agenda.next() <= p.now() {
		return p.agenda.take().run
	}
	p.setTimer()
	return nil
}

// Close drops what is in the pipe. Nothing is delivered once it returns.
func (p *Pipe) Close() {
	p.delivering.Lock()
	defer p.delivering.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.link, p.agenda = nil, agenda{}
	p.timer.Stop()
}
