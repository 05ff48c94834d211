package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/registry"
)

const (
	// maxObjects keeps a page from holding its worker up.
	maxObjects = 1000
	// loadPatience is how long to wait for objects that the store has yet to give.
	loadPatience = 8 * time.Second
)

type classEntry struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

type objectEntry struct {
	Class string          `json:"class"`
	ID    uint64          `json:"id"`
	Owner string          `json:"owner,omitempty"`
	Data  json.RawMessage `json:"data"`
}

type objectPage struct {
	Classes []classEntry  `json:"classes"`
	Total   int           `json:"total"`
	Next    string        `json:"next,omitempty"`
	Objects []objectEntry `json:"objects"`
}

func readInspection(r *http.Request) (dispatch.Inspection, error) {
	q := readQuery(r, "room", "account", "class", "limit", "after")
	ask := dispatch.Inspection{
		Room: cmp.Or(q.Get("room"), dispatch.MainRoom), Account: q.Get("account"), Class: q.Get("class"), Limit: q.number("limit", usualRows, maxObjects),
	}
	if q.Get("room") != "" && ask.Account != "" {
		q.reject("give a room or an account, not both")
	}
	if after := q.Get("after"); after != "" {
		class, id, _ := strings.Cut(after, ":")
		number, err := strconv.ParseUint(id, 10, 64)
		if ask.AfterClass, ask.AfterID = class, number; err != nil {
			q.reject("after is %.200q; it must be the next of an earlier page", after)
		}
	}
	return ask, q.err
}

func (a *API) objects(r *http.Request) (any, error) {
	ask, err := readInspection(r)
	if err != nil {
		return nil, err
	}
	types := a.Engine.Build().Types
	if typ := types.ByName(ask.Class); typ != nil {
		ask.Class = typ.Name
	}
	ctx, cancel := context.WithTimeout(r.Context(), loadPatience)
	defer cancel()
	found, err := a.Engine.Inspect(ctx, ask)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the objects were not loaded within %v; is the store failing?", loadPatience)
	} else if err != nil {
		return nil, err
	}
	page := objectPage{Classes: []classEntry{}, Objects: []objectEntry{}}
	for _, c := range found.Classes {
		if page.Classes = append(page.Classes, classEntry{c.Class.Name, c.Count}); ask.Class == "" || ask.Class == c.Class.Name {
			page.Total += c.Count
		}
	}
	// Only now, since objects outlast the plugin that declared their class.
	if ask.Class != "" && page.Total == 0 {
		if err := checkClass(types, ask); err != nil {
			return nil, err
		}
	}
	for _, o := range found.Objects {
		data := o.Class.Body.ToJSON(nil, registry.Adapt(nil, o.Layout.Body, o.Class.Body, o.Fields))
		page.Objects = append(page.Objects, objectEntry{o.Class.Name, o.ID, o.Owner, data})
	}
	if n := len(found.Objects); found.More && n > 0 {
		page.Next = fmt.Sprint(page.Objects[n-1].Class, ":", page.Objects[n-1].ID)
	}
	return page, nil
}

// checkClass says why there could be no such objects where they were looked for.
func checkClass(types *registry.Registry, ask dispatch.Inspection) error {
	typ, err := findType(types, "class", ask.Class)
	switch {
	case err != nil:
		return err
	case !typ.IsClass:
		return fail(http.StatusBadRequest, "%s is a message, and only a class has objects", typ.Name)
	case typ.PerAccount && ask.Account == "":
		return fail(http.StatusBadRequest, "the objects of %s belong to accounts: name one", typ.Name)
	case !typ.PerAccount && ask.Account != "":
		return fail(http.StatusBadRequest, "the objects of %s belong to rooms: name one", typ.Name)
	}
	return nil
}
