package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
	"github.com/thwonk-host/thwonk/host/transport/session"
)

const (
	// topicSignedIn asks a node which visit of an account is in a room there.
	topicSignedIn = "signed-in"
	// maxVisitBytes is above the length of the names that the gateway makes.
	maxVisitBytes = 32
)

var (
	errNodeAlive = errors.New("the client's own node is alive: resume the connection to it")
	errSignedIn  = errors.New("the account has signed in elsewhere meanwhile")
)

// A visit is all the connections that one client makes by itself, from node to
// node. Its stay, which the welcome carries, names the node and the visit. A client
// that forges one can only make the server more or less polite to its own account.

// Visit implements dispatch.Visitor.
func (c *client) Visit() string { return c.visit }

func formatStay(node int64, visit string) string { return fmt.Sprint(node, ".", visit) }

// parseStay begins a new visit if the stay names none.
func parseStay(stay string) (node int64, visit string) {
	number, visit, _ := strings.Cut(stay, ".")
	if visit == "" || len(visit) > maxVisitBytes {
		return 0, rand.Text()
	}
	node, _ = strconv.ParseInt(number, 10, 64) // no node has the number 0
	return node, visit
}

// alive tells whether a node would still resume a connection, or has ended it on purpose.
func (n *nodes) alive(node int64) bool {
	return slices.ContainsFunc(n.Peers(), func(p cluster.Peer) bool { return p.Node == node && !p.Late })
}

func (n *nodes) enter(c *client) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.present[c.account] = c
}

// exit does nothing for a server that stands alone, whose n is nil.
func (n *nodes) exit(c *client) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.present[c.account] == c {
		delete(n.present, c.account)
	}
}

func (n *nodes) visitOf(account string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.present[account]; c != nil {
		return c.visit
	}
	return ""
}

func (n *nodes) answerSignedIn(_ context.Context, _ int64, account []byte) ([]byte, error) {
	return []byte(n.visitOf(string(account))), nil
}

// checkReturn keeps a client that comes back by itself from replacing a newer sign-in.
// One that was only sent on has been away for moments, and is spared the lookup.
func (n *nodes) checkReturn(ctx context.Context, a *applicant) error {
	if a.why == "" {
		return nil
	}
	other := n.visitOf(a.account)
	if other == "" && a.why != session.WhySent {
		owner, err := n.Owner(ctx, cluster.Place{Account: a.account})
		if err == nil && owner.Open() && owner.Node != a.formerNode {
			var answer []byte
			answer, err = n.Call(ctx, owner.Node, topicSignedIn, []byte(a.account))
			other = string(answer)
		}
		if err != nil && !errors.Is(err, cluster.ErrNowhere) {
			return err
		}
	}
	if other != "" && other != a.visit {
		return errSignedIn
	}
	return nil
}
