package testwire

import (
	"encoding/gob"
	"errors"
	"io"
	"sync"

	"github.com/thwonk-host/thwonk/abi"
)

type kind uint8

const (
	answer kind = iota
	command
	describe
	configure
	start
	handle
	exchange
)

// frame is a question, or the answer to the last one that is still open.
type frame struct {
	Kind kind
	// Index is that of a program or a guest.
	Index   int
	Data    []byte
	Failed  bool
	Call    *call
	Command *Command
	Result  *Result
}

// call is what travels of an abi.Call.
type call struct {
	Listener                 int
	Offer, Message, Envelope []byte
	Now                      int64
}

// Conn is one end of a conversation in which the sides take turns. A side that
// waits for an answer answers the other's questions meanwhile, so a listener
// runs on the goroutine of the test that caused it.
type Conn struct {
	in  *gob.Decoder
	out *gob.Encoder
	// turn is held by whoever is using the pipes on behalf of an imported program.
	turn     sync.Mutex
	programs []abi.Program
	guests   []abi.Guest
}

// NewConn begins a conversation.
func NewConn(in io.Reader, out io.Writer) *Conn {
	return &Conn{in: gob.NewDecoder(in), out: gob.NewEncoder(out)}
}

// Do has the other side carry out a command.
func (c *Conn) Do(order Command) (Result, error) {
	f, err := c.ask(frame{Kind: command, Command: &order}, nil)
	if err != nil {
		return Result{}, err
	}
	return *f.Result, nil
}

// Serve answers the other side until it hangs up. Imported programs run only
// while do does.
func (c *Conn) Serve(do func(Command) Result) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	for {
		var f frame
		if err := c.in.Decode(&f); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if f.Kind == command {
			c.turn.Unlock()
			f = frame{Result: new(do(*f.Command))}
			c.turn.Lock()
		} else {
			f = c.answer(f, nil)
		}
		if err := c.out.Encode(f); err != nil {
			return err
		}
	}
}

// ask sends a question. host answers the exchanges that it leads to.
func (c *Conn) ask(f frame, host abi.Host) (frame, error) {
	for {
		if err := c.out.Encode(f); err != nil {
			return frame{}, err
		}
		var got frame
		if err := c.in.Decode(&got); err != nil || got.Kind == answer {
			return got, err
		}
		f = c.answer(got, host)
	}
}

func (c *Conn) answer(f frame, host abi.Host) (reply frame) {
	var err error
	switch f.Kind {
	case describe:
		reply.Data = c.programs[f.Index].Manifest().Encode()
	case configure:
		var program abi.Program
		if program, err = c.programs[f.Index].(abi.Configurable).Configure(f.Data); err == nil {
			reply.Index = int(c.Export(program))
		}
	case start:
		var guest abi.Guest
		guest, err = c.programs[f.Index].Start(nil)
		reply.Index, c.guests = len(c.guests), append(c.guests, guest)
	case handle:
		reply.Data, err = c.guests[f.Index].Handle(&abi.Call{
			Listener: f.Call.Listener, Offer: f.Call.Offer, Message: f.Call.Message, Envelope: f.Call.Envelope, Now: f.Call.Now, Host: farHost{c},
		})
	case exchange:
		data, ok := host.Exchange(f.Data)
		reply.Data, reply.Failed = data, !ok
	}
	if err != nil {
		return frame{Data: []byte(err.Error()), Failed: true}
	}
	return reply
}
