package gateway

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
)

// maxVisitBytes is above the length of the names that the gateway makes.
const maxVisitBytes = 32

var errNodeAlive = errors.New("the client's own node is alive: resume the connection to it")

// visit is all the connections that one client makes by itself, from node to node.
// Its stay, which the welcome carries, names the node and the visit. A client that
// forges one can only make the server more or less polite to its own account.
type visit struct {
	name      string
	returning bool
}

// Visit implements dispatch.Visitor.
func (v visit) Visit() string { return v.name }

// Returning implements dispatch.Visitor.
func (v visit) Returning() bool { return v.returning }

func formatStay(node int64, v visit) string { return fmt.Sprint(node, ".", v.name) }

// parseStay begins a new visit if the stay names none.
func parseStay(stay string) (node int64, v visit) {
	number, name, _ := strings.Cut(stay, ".")
	if name == "" || len(name) > maxVisitBytes {
		return 0, visit{name: fmt.Sprintf("%016x%.12s", time.Now().UnixNano(), rand.Text())}
	}
	node, _ = strconv.ParseInt(number, 10, 64) // no node has the number 0
	return node, visit{name, true}
}

// alive tells whether a node would still resume a connection, or has ended it on purpose.
func (n *nodes) alive(node int64) bool {
	return slices.ContainsFunc(n.Peers(), func(p cluster.Peer) bool { return p.Node == node && !p.Late })
}
