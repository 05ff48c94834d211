package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
)

// One node asks another for a view by its name. The cluster's own key seals the
// call, so no token crosses; and no view changes anything, so a late one does no harm.

const (
	topicViews = "admin"
	// nodePatience keeps a silent node from holding up a page.
	nodePatience = 2 * time.Second
)

type relay struct {
	views map[string]endpoint
	feeds lentFeeds

	life context.Context
	stop context.CancelFunc
	// answering is held for reading by each answer, so that none outlasts Close.
	answering sync.RWMutex
}

type question struct {
	View, Query, Plugin string
	// more is the time that the view may take besides nodePatience.
	more time.Duration
}

type verdict struct {
	Status int             `json:",omitempty"`
	Error  string          `json:",omitempty"`
	Body   json.RawMessage `json:",omitempty"`
}

func (a *API) openRelay() {
	a.relay.life, a.relay.stop = context.WithCancel(context.Background())
	a.relay.feeds.byKey = map[string]*lentFeed{}
	a.relay.views = map[string]endpoint{
		"overview": a.overview, "history": a.samples, "health": a.health, "plugins": a.plugins, "plugin": a.plugin, "types": a.types,
		"rooms": a.ownRooms, "players": a.ownPlayers, "objects": a.objects, "report": a.report, "online": a.online,
		"trace.open": a.lendFeed, "trace.next": a.relay.feeds.next, "trace.close": a.relay.feeds.close,
	}
	if a.Node != nil {
		a.Node.Handle(topicViews, a.answer)
	}
}

// Close stops answering other nodes.
func (a *API) Close() {
	a.relay.stop()
	a.relay.answering.Lock()
	defer a.relay.answering.Unlock()
	a.relay.feeds.closeAll()
}

func (a *API) answer(_ context.Context, _ int64, request []byte) ([]byte, error) {
	a.relay.answering.RLock()
	defer a.relay.answering.RUnlock()
	var q question
	if a.relay.life.Err() != nil {
		return nil, cluster.ErrStopped
	} else if err := json.Unmarshal(request, &q); err != nil {
		return nil, err
	}
	view := a.relay.views[q.View]
	if view == nil {
		return nil, fmt.Errorf("it has no view %q, and may run an older version", q.View)
	}
	ctx, cancel := context.WithTimeout(a.relay.life, loadPatience+nodePatience)
	defer cancel()
	r := (&http.Request{Method: http.MethodGet, URL: &url.URL{RawQuery: q.Query}}).WithContext(ctx)
	r.SetPathValue("plugin", q.Plugin)
	var v verdict
	body, err := view(r)
	if err == nil {
		v.Body, err = json.Marshal(body)
	}
	if err != nil {
		v = verdict{Status: statusOf(err), Error: err.Error()}
	}
	return json.Marshal(v)
}

// ask returns a node's view, or its refusal with its status.
func ask[T any](ctx context.Context, a *API, node member, q question) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, nodePatience+q.more)
	defer cancel()
	// Strings always marshal.
	request, _ := json.Marshal(q)
	var answer []byte
	switch {
	case !node.self && !a.Node.Connected():
		err = errors.New("this one cannot reach NATS")
	case !node.self && !node.Ready:
		err = errors.New("it is starting")
	default:
		answer, err = a.Node.Call(ctx, node.Node, topicViews, request)
	}
	var v verdict
	if err == nil {
		err = json.Unmarshal(answer, &v)
	}
	if errors.Is(err, cluster.ErrNoAnswer) {
		return value, fmt.Errorf("the node %s does not answer", node.label)
	} else if err != nil {
		return value, fmt.Errorf("the node %s does not answer: %w", node.label, err)
	} else if v.Status != 0 {
		return value, fail(v.Status, "%s", v.Error)
	}
	err = json.Unmarshal(v.Body, &value)
	return value, err
}

// askAll asks side by side, and has nil for each node that gives no view.
func askAll[T any](ctx context.Context, a *API, nodes []member, q question) []*T {
	values := make([]*T, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			if value, err := ask[T](ctx, a, node, q); err == nil {
				values[i] = &value
			}
		})
	}
	asking.Wait()
	return values
}

// takeNode takes the parameter node out of a request, and returns the one that it names, if any.
func (a *API) takeNode(r *http.Request) (*http.Request, *member, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	given := values["node"]
	switch {
	case err != nil:
		return nil, nil, readQuery(r).err
	case len(given) == 0:
		return r, nil, nil
	case len(given) > 1:
		return nil, nil, fail(http.StatusBadRequest, "node is given %d times", len(given))
	}
	values.Del("node")
	r = r.Clone(r.Context())
	if r.URL.RawQuery = values.Encode(); given[0] == "" {
		return r, nil, nil
	}
	node, err := a.findNode(given[0])
	return r, &node, err
}

// onAnyNode is a view of this node, or of the one that the request names.
func (a *API) onAnyNode(view string) endpoint {
	return func(r *http.Request) (any, error) {
		r, node, err := a.takeNode(r)
		if err != nil {
			return nil, err
		} else if node == nil || node.self {
			return a.relay.views[view](r)
		}
		return ask[json.RawMessage](r.Context(), a, *node, question{View: view, Query: r.URL.RawQuery, Plugin: r.PathValue("plugin")})
	}
}

// elsewhere returns the node that has a place, unless that is this one or none.
func (a *API) elsewhere(ctx context.Context, at cluster.Place) (*member, error) {
	if a.Node == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	owner, err := a.Node.Owner(ctx, at)
	for _, m := range a.members() {
		if err == nil && m.Node == owner.Node && !m.self {
			return &m, nil
		}
	}
	if errors.Is(err, cluster.ErrNowhere) {
		err = nil
	}
	return nil, err
}

func (a *API) objectsAnywhere(r *http.Request) (any, error) {
	inspection, err := readInspection(r)
	if err != nil {
		return nil, err
	}
	at := cluster.Place{Account: inspection.Account}
	if at.Account == "" {
		at.Room = inspection.Room
	}
	// Without the store, what is here can still be shown.
	node, unknown := a.elsewhere(r.Context(), at)
	if node != nil {
		return ask[json.RawMessage](r.Context(), a, *node, question{View: "objects", Query: r.URL.RawQuery, more: nodePatience})
	}
	page, err := a.objects(r)
	if unknown != nil && statusOf(err) == http.StatusNotFound {
		err = unknown
	}
	return page, err
}

func (a *API) online(r *http.Request) (any, error) {
	return a.Engine.Online(r.URL.Query().Get("account")), nil
}

func (a *API) onlineAnywhere(ctx context.Context, account string) (bool, error) {
	if a.Engine.Online(account) {
		return true, nil
	}
	node, err := a.elsewhere(ctx, cluster.Place{Account: account})
	if node == nil {
		return false, err
	}
	return ask[bool](ctx, a, *node, question{View: "online", Query: url.Values{"account": {account}}.Encode()})
}
