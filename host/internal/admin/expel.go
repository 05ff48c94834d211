package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/internal/userfile"
)

const (
	maxExpulsionBytes = 4 << 10
	// maxReasonBytes is as much as a plugin's reason may be.
	maxReasonBytes = 256
	longestBan     = 100 * 365 * 24 * time.Hour
)

// UsualBanReason is what a player is shown of a ban that gives none.
const UsualBanReason = "the account is banned"

// Ban keeps an account out.
type Ban struct {
	Account string    `json:"account"`
	Until   time.Time `json:"until"`
	Reason  string    `json:"reason"`
}

// Bans is the list of them.
type Bans interface {
	dispatch.Bans
	// Set is like Ban, but returns once the list is saved.
	Set(Ban) error
	// List returns those in force, by account.
	List() []Ban
}

type expulsion struct {
	Account string   `json:"account"`
	Reason  string   `json:"reason"`
	Seconds *float64 `json:"seconds"`
}

func readExpulsion(r *http.Request, isBan bool) (e expulsion, err error) {
	body, err := readBody(r, maxExpulsionBytes, "send only an account and a reason")
	if err != nil {
		return e, err
	}
	if body, err = userfile.Text("the body", body); err != nil {
		return e, fail(http.StatusBadRequest, "%w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&e); {
	case err != nil:
		return e, fail(http.StatusBadRequest, `the body must be like {"account":"eve"}: %w`, err)
	case len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
		return e, fail(http.StatusBadRequest, "the body must be one JSON object")
	case len(e.Reason) > maxReasonBytes:
		return e, fail(http.StatusBadRequest, "the reason is %d bytes; the limit is %d", len(e.Reason), maxReasonBytes)
	case e.Seconds != nil && !isBan:
		return e, fail(http.StatusBadRequest, "only a ban takes seconds")
	case e.Seconds != nil && (*e.Seconds <= 0 || *e.Seconds > longestBan.Seconds()):
		return e, fail(http.StatusBadRequest, "a ban lasts over 0 and up to %.0f seconds; leave them out for the longest", longestBan.Seconds())
	}
	return e, dispatch.CheckName("account", e.Account)
}

func (a *API) kick(r *http.Request) (any, error) {
	e, err := readExpulsion(r, false)
	if err != nil {
		return nil, err
	}
	if online, err := a.onlineAnywhere(r.Context(), e.Account); err != nil {
		return nil, err
	} else if !online {
		return nil, fail(http.StatusNotFound, "%q is not connected", e.Account)
	}
	a.Engine.Kick(e.Account, cmp.Or(e.Reason, "the operator has disconnected you"))
	a.Log.Info("the operator kicked a player", "account", e.Account, "reason", e.Reason)
	return map[string]string{"kicked": e.Account}, nil
}

func (a *API) ban(r *http.Request) (any, error) {
	e, err := readExpulsion(r, true)
	if err != nil {
		return nil, err
	}
	length := longestBan
	if e.Seconds != nil {
		length = time.Duration(*e.Seconds * float64(time.Second))
	}
	ban := Ban{e.Account, time.Now().Add(length), cmp.Or(e.Reason, UsualBanReason)}
	// Even if the ban cannot be kept, the player should go.
	err = a.Bans.Set(ban)
	a.Engine.Kick(ban.Account, ban.Reason)
	if err == nil {
		a.Log.Info("the operator banned an account", "account", ban.Account, "until", ban.Until, "reason", ban.Reason)
	}
	return ban, err
}

func (a *API) unban(r *http.Request) (any, error) {
	e, err := readExpulsion(r, false)
	if err != nil {
		return nil, err
	}
	if _, banned := a.Bans.Banned(e.Account, time.Now()); !banned {
		return nil, fail(http.StatusNotFound, "%q is not banned", e.Account)
	}
	if err := a.Bans.Set(Ban{Account: e.Account}); err != nil {
		return nil, err
	}
	a.Log.Info("the operator lifted a ban", "account", e.Account)
	return map[string]string{"unbanned": e.Account}, nil
}
