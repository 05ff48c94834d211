package dispatch

import (
	"fmt"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/fetch"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// maxFetching bounds one plugin's HTTP requests that are under way.
	maxFetching = 64
	// maxFetchHeadBytes bounds a request's method, URL and headers together.
	maxFetchHeadBytes = 16 << 10
	maxReasonBytes    = 256
)

// Grant is what the operator lets one plugin do beyond its own affairs.
type Grant struct {
	Kick, Ban bool
	// Write lists fields of other plugins' classes, as "arena.Fighter.health".
	Write []string
	// HTTP is nil if the plugin may reach no host.
	HTTP *fetch.Client
	// Everything treats the plugin as the owner of every type, for the test kit.
	Everything bool
}

// Bans is who may not join. It must be quick and safe for concurrent use.
type Bans interface {
	// Ban replaces any earlier ban. One that ends in the past lifts it.
	Ban(account string, until time.Time, reason string)
	Banned(account string, now time.Time) (reason string, banned bool)
}

// writes returns which fields of another plugin's class the grant opens.
func (g Grant) writes(class *registry.Type) (fields []bool) {
	for i, field := range class.Body.Fields {
		// A relation or a key would reach beyond the field itself.
		if slices.Contains(g.Write, class.Name+"."+field.Name) && field.Shape.Inverse < 0 {
			fields = append(append(fields, make([]bool, i-len(fields))...), true)
		}
	}
	return fields
}

func noGrant(what string) error {
	return fmt.Errorf("it has no grant to %s: give it one under [grants] in thwonk.toml", what)
}

// expel takes [account, reason, ban].
func (tx *transaction) expel(r *abi.Reader) error {
	e, grant := tx.worker.engine, tx.listener.plugin.grant
	name, text := string(r.Text()), r.Text()
	reason := string(text[:min(len(text), maxReasonBytes)])
	var ban *time.Duration
	if len(r.Rest) > 0 && r.Rest[0] == abi.Nil {
		r.Raw()
	} else {
		ban = new(time.Duration(min(r.Uint(), uint64(10*maxTimerDelay))))
	}
	switch {
	case ban != nil && (!grant.Ban || e.config.Bans == nil):
		return noGrant("ban")
	case ban == nil && !grant.Kick:
		return noGrant("kick")
	}
	if err := CheckName("account", name); err != nil {
		return err
	}
	now := tx.worker.now
	return tx.outside(func() {
		if ban != nil {
			e.config.Bans.Ban(name, now.Add(*ban), reason)
		}
		if ban == nil || *ban > 0 {
			e.Kick(name, reason)
		}
	})
}

// fetch takes [tag, method, url, headers, body].
func (tx *transaction) fetch(r *abi.Reader) error {
	w, plugin := tx.worker, tx.listener.plugin
	if plugin.grant.HTTP == nil {
		return noGrant("use HTTP")
	}
	tag, before := r.Uint(), len(r.Rest)
	request := fetch.Request{Method: string(r.Text()), URL: string(r.Text()), Headers: map[string]string{}}
	for n := r.Map(); n > 0 && !r.Failed && before-len(r.Rest) <= maxFetchHeadBytes; n-- {
		name := string(r.Text())
		request.Headers[name] = string(r.Text())
	}
	if before-len(r.Rest) > maxFetchHeadBytes {
		return fmt.Errorf("an HTTP request's URL and headers are over %d bytes", maxFetchHeadBytes)
	}
	if request.Body = slices.Clone(r.Binary()); len(request.Body) > fetch.MaxBodyBytes {
		return fmt.Errorf("an HTTP request's body is %d bytes; the limit is %d", len(request.Body), fetch.MaxBodyBytes)
	}
	if err := w.cascade.weigh(before - len(r.Rest)); err != nil {
		return err
	}
	return tx.askLater(fetchedType, tag, func() []byte {
		defer plugin.fetching.Add(-1)
		if plugin.fetching.Add(1) > maxFetching {
			return fetchedMessage(tag, 0, nil, fmt.Errorf("the plugin has %d requests under way already", maxFetching))
		}
		status, body, err := plugin.grant.HTTP.Do(w.engine.ctx, request)
		return fetchedMessage(tag, status, body, err)
	})
}

func fetchedMessage(tag uint64, status int, body []byte, err error) []byte {
	var problem string
	if err != nil {
		problem = err.Error()
	}
	b := abi.Append16(abi.Append64(appendHead(nil, fetchedType), abi.Uint64, tag), abi.Uint16, uint16(status))
	return appendText(abi.AppendBinary(b, body), fetchedType, 3, problem)
}
