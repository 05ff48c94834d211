package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
	"github.com/thwonk-host/thwonk/internal/lines"
)

const (
	// A batch is the lines that came while the one before it was being stored.
	// Reading pauses at either of these bounds.
	maxBatchLines = 2000
	maxBatchBytes = 4 << 20
	// maxUnreadBytes bounds the results kept for a caller that sends its whole
	// body before it reads. It is about a million results.
	maxUnreadBytes = 64 << 20
)

// result is what came of one line. With no line, it says why the rest got none.
type result struct {
	Line     int    `json:"line,omitempty"`
	ID       string `json:"id,omitempty"`
	OK       bool   `json:"ok"`
	Repeated bool   `json:"repeated,omitempty"`
	Reply    *reply `json:"reply,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Error    string `json:"error,omitempty"`
}

type reply struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

type input struct {
	number int
	order  dispatch.Order
	err    error
}

// emit reads, dispatches and answers at once, each on a goroutine of its own.
func emit(w http.ResponseWriter, r *http.Request, engine *dispatch.Engine) {
	control := http.NewResponseController(w)
	if err := control.EnableFullDuplex(); err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	// The body may be left unread, so the connection cannot serve again.
	w.Header().Set("Connection", "close")
	inputs, outputs := newQueue[input](maxBatchBytes), newQueue[byte](maxUnreadBytes)
	var (
		running sync.WaitGroup
		readErr error
	)
	running.Go(func() {
		defer inputs.close()
		readErr = lines.Read(r.Body, func(number int, line lines.Line, err error) error {
			in := input{number, dispatch.Order{Room: line.Room, Account: line.Account, Key: line.ID}, err}
			if err == nil {
				in.err = encode(&in.order, line, engine.Build().Types)
			}
			size := len(in.order.Data) + len(line.Room) + len(line.Account) + len(line.ID)
			if !inputs.put(max(size, maxBatchBytes/maxBatchLines), in) {
				return io.ErrClosedPipe
			}
			return nil
		})
	})
	running.Go(func() {
		defer outputs.close()
		for text := outputs.take(); text != nil; text = outputs.take() {
			if _, err := w.Write(text); err != nil || control.Flush() != nil {
				return
			}
		}
	})
	send := func(out result) bool {
		// A reply's data is the registry's own JSON, so this cannot fail.
		text, _ := json.Marshal(out)
		return outputs.put(len(text)+1, append(text, '\n')...)
	}
	var err error
	for batch := inputs.take(); batch != nil; batch = inputs.take() {
		if err = run(r.Context(), engine, batch, send); err != nil {
			break
		}
	}
	if err == nil {
		err = readErr
	}
	if err != nil {
		send(result{Reason: "stopped", Error: err.Error()})
	}
	inputs.close()
	outputs.close()
	running.Wait()
}

func encode(order *dispatch.Order, line lines.Line, types *registry.Registry) error {
	typ, err := findType(types, "message", line.Type)
	switch {
	case line.Room != "" && line.Account != "":
		return errors.New(`give a "room" or an "account", not both`)
	case err != nil:
		return err
	case typ.IsClass:
		return fmt.Errorf("%s is a class, and only a message can be emitted", typ.Name)
	}
	order.Type = typ.ID
	if order.Data, err = typ.Body.FromJSON(nil, line.Data); err != nil {
		return fmt.Errorf("%s: %w", typ.Name, err)
	}
	return nil
}

// run dispatches a batch, and sends its results once all of it is stored.
func run(ctx context.Context, engine *dispatch.Engine, batch []input, send func(result) bool) error {
	var orders []dispatch.Order
	for _, in := range batch {
		if in.err == nil {
			orders = append(orders, in.order)
		}
	}
	answers, err := engine.Emit(ctx, orders)
	if err != nil {
		return err
	}
	for _, in := range batch {
		answer := dispatch.Answer{Invalid: in.err}
		if in.err == nil {
			answer, answers = answers[0], answers[1:]
		}
		out := result{Line: in.number, Repeated: answer.Repeated}
		// One that is refused may be megabytes long.
		if dispatch.CheckName("key", in.order.Key) == nil {
			out.ID = in.order.Key
		}
		switch {
		case answer.Invalid != nil:
			out.Reason, out.Error = "invalid", answer.Invalid.Error()
		case answer.Refused != nil:
			out.Reason, out.Error = reasons[answer.Refused.Reason], answer.Refused.Error()
		case answer.Type != nil:
			out.OK, out.Reply = true, &reply{answer.Type.Name, answer.Type.Body.ToJSON(nil, answer.Data)}
		default:
			out.OK = true
		}
		if !send(out) {
			return io.ErrClosedPipe
		}
	}
	return nil
}

var reasons = map[dispatch.Refusal]string{dispatch.Rejected: "rejected", dispatch.Vetoed: "vetoed", dispatch.Failed: "failed"}
