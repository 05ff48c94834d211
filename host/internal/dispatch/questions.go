package dispatch

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/store"
	"github.com/thwonk-host/thwonk/host/registry"
)

// maxFound is the most rows in one answer.
const maxFound = 1000

// question is a plugin's query of all rooms and accounts.
type question struct {
	store.Query
	class *classView
	// rankOf, if set, asks for the place of that value instead of for rows.
	rankOf []byte
}

// ask takes [class, tag, field, low, high, descending, offset, limit, count, rank, match].
func (tx *transaction) ask(r *abi.Reader) error {
	class := tx.class(abi.TypeID(r.Uint()))
	if class == nil || !class.Persistent && !class.view.Persist {
		return errors.New(`only a class with persist="true" can be queried`)
	}
	tag, number := r.Uint(), r.Uint()
	q := &question{class: class, Query: store.Query{Class: class.Layout.ID, Field: -1}}
	var err error
	value := func(number uint64) (index int, canonical []byte) {
		raw := r.Raw()
		if err != nil || len(raw) == 0 || raw[0] == abi.Nil {
			return 0, nil
		}
		var field *registry.Field
		if index, field, err = class.searchable(number); err == nil {
			if canonical, err = registry.Unbounded(field.Shape.Kind).Validate(nil, raw); err != nil {
				err = class.fieldError(index, err)
			}
		}
		return index, canonical
	}
	if number != registry.MaxFields {
		q.Field, _, err = class.searchable(number)
	}
	_, q.Low = value(number)
	_, q.High = value(number)
	q.Descending, q.Offset, q.Limit, q.Count = r.Bool(), int(min(r.Uint(), 1<<31-1)), int(min(r.Uint(), maxFound)), r.Bool()
	if q.Limit == 0 {
		q.Limit = maxFound
	}
	_, q.rankOf = value(number)
	q.Match = map[int][]byte{}
	for n := r.Map(); n > 0 && err == nil && !r.Failed; n-- {
		if index, canonical := value(r.Uint()); canonical != nil {
			q.Match[index] = canonical
		}
	}
	if err != nil {
		return err
	}
	e, plugin := tx.worker.engine, tx.listener.plugin.Name
	return tx.askLater(foundType, tag, func() []byte {
		rows, count, err := q.put(e)
		if err != nil && e.ctx.Err() == nil {
			e.config.Log.Error("a query of the store failed", "plugin", plugin, "class", class.view.Name, "error", err)
		}
		return q.found(tag, rows, count, err != nil)
	})
}

func (c *classView) searchable(number uint64) (int, *registry.Field, error) {
	index, field, err := c.field(number)
	if err == nil && !field.Indexed && index != c.view.Key {
		err = fmt.Errorf(`%s.%s has no index: give it index="true"`, c.view.Name, field.Name)
	}
	return index, field, err
}

func (q *question) put(e *Engine) ([]store.Row, int, error) {
	if e.store == nil {
		return nil, 0, errors.New("the server has no store: give it a data folder")
	}
	if q.rankOf == nil {
		return e.store.Query(e.ctx, q.Query)
	}
	// The rank is 1 more than those who are at least as good and not equal.
	atLeast, equal := q.Query, q.Query
	atLeast.Count, equal.Count, equal.Low, equal.High = true, true, q.rankOf, q.rankOf
	if q.Descending {
		atLeast.Low = q.rankOf
	} else {
		atLeast.High = q.rankOf
	}
	_, ahead, err := e.store.Query(e.ctx, atLeast)
	if err != nil {
		return nil, 0, err
	}
	_, level, err := e.store.Query(e.ctx, equal)
	return nil, 1 + max(0, ahead-level), err
}

// found makes a thwonk.Found, with the rows as the asking plugin knows them.
func (q *question) found(tag uint64, rows []store.Row, count int, failed bool) []byte {
	b := abi.Append64(appendHead(nil, foundType), abi.Uint64, tag)
	b = append(abi.Append32(b, abi.Uint32, uint32(q.Class)), abi.BoolByte(failed))
	b = abi.Append64(b, abi.Int64, uint64(count))
	list, kept := len(b), uint32(0)
	b = abi.Append32(b, abi.Array32, 0)
	for _, row := range rows {
		fields := registry.Adapt(nil, row.Layout.Body, q.class.view.Body, row.Fields)
		if len(b)+len(fields) > registry.MaxCanonicalBytes {
			break
		}
		b = abi.Append64(abi.Append16(b, abi.Array16, 4), abi.Uint64, row.ID)
		b, kept = abi.AppendBinary(abi.AppendString(abi.AppendString(b, cmp.Or(row.Space.Account, row.Owner)), row.Space.Room), fields), kept+1
	}
	abi.Store32(b[list:], kept)
	return b
}
