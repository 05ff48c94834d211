package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
)

// feedLife ends a trace that another node has opened, and no longer reads.
const feedLife = 30 * time.Second

// lentFeeds is the traces that other nodes read. The engine bounds how many there are.
type lentFeeds struct {
	mu    sync.Mutex
	byKey map[string]*lentFeed
}

type lentFeed struct {
	feed
	idle *time.Timer
}

// lendFeed answers with the text that is the whole query of next and close.
func (a *API) lendFeed(r *http.Request) (any, error) {
	own, err := a.ownFeed(r)
	if err != nil {
		return nil, err
	}
	l, key := &a.relay.feeds, rand.Text()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byKey[key] = &lentFeed{own, time.AfterFunc(feedLife, func() { l.end(key) })}
	return key, nil
}

func (l *lentFeeds) next(r *http.Request) (any, error) {
	l.mu.Lock()
	lent := l.byKey[r.URL.RawQuery]
	l.mu.Unlock()
	if lent == nil {
		return nil, errors.New("the trace has ended")
	}
	lent.idle.Reset(feedLife)
	lines, err := lent.next(r.Context())
	return string(lines), err
}

func (l *lentFeeds) close(r *http.Request) (any, error) {
	l.end(r.URL.RawQuery)
	return true, nil
}

func (l *lentFeeds) end(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lent := l.byKey[key]; lent != nil {
		lent.stop()
		delete(l.byKey, key)
	}
}

func (l *lentFeeds) closeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, lent := range l.byKey {
		lent.stop()
	}
	clear(l.byKey)
}

func (f *lentFeed) stop() {
	f.idle.Stop()
	f.close()
}

// feedAnywhere traces the node that is named, or else that of the room or the account, or else this one.
func (a *API) feedAnywhere(r *http.Request) (feed, error) {
	r, node, err := a.takeNode(r)
	if err != nil {
		return feed{}, err
	}
	at := cluster.Place{Room: r.URL.Query().Get("room")}
	if at.Room == "" {
		at.Account = r.URL.Query().Get("account")
	}
	if node == nil && at != (cluster.Place{}) {
		// Without the store there is still this node to trace.
		node, _ = a.elsewhere(r.Context(), at)
	}
	if node == nil || node.self {
		return a.ownFeed(r)
	}
	key, err := ask[string](r.Context(), a, *node, question{View: "trace.open", Query: r.URL.RawQuery})
	return feed{
		next: func(ctx context.Context) ([]byte, error) {
			lines, err := ask[string](ctx, a, *node, question{View: "trace.next", Query: key, more: loadPatience})
			return []byte(lines), err
		},
		// If this fails, the trace ends by itself.
		close: func() { _, _ = ask[bool](a.relay.life, a, *node, question{View: "trace.close", Query: key}) },
	}, err
}
