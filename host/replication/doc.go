// Package replication keeps each client's copy of a room's objects equal to
// what that client may see. docs/replication-format.md gives the wire format.
//
// It is a state machine with no socket, goroutine or clock, and it imports abi,
// registry and intmap and nothing else of this project.
//
// A room's worker owns a [Scene], tells it of each committed change, and gives
// it a [Viewer] for each client. Between transactions it calls [Scene.Flush],
// sends each packet as a tracked unreliable message, and reports the fate of
// each to its [Receipt]. The client gives the packets to a [Mirror].
//
// A viewer keeps its own account of an object (entry.go, packer.go, receipt.go)
// unless it sees it as the whole room does (sharing.go, bulletin.go, edition.go).
//
// The caller keeps three rules:
//
//   - A Mirror learns a public schema before any packet that was made under it.
//     So a viewer is paused from its start, and from a reload, until its client
//     has acknowledged the schemas.
//   - A packet is reported as acknowledged only once the Mirror is sure to be
//     given it, ahead of any packet that is made later. The transport's Ack of a
//     tracked message means that; the messages that it drops from a full queue
//     are untracked ones.
//   - A Mirror gets the packets of one Viewer only.
package replication

import "math"

// Time is an instant on the server's clock in nanoseconds, as is transport.Time.
type Time int64

// Never is the deadline of a scene that has nothing to wait for.
const Never Time = math.MaxInt64

const (
	// MaxPacket leaves the caller eight bytes of transport.MaxUnfragmented for a header.
	MaxPacket = 1128
	// MaxAction is the size of the largest action, which travels in one packet.
	MaxAction = 1024
	// DefaultBudget is a viewer's bytes a second until [Viewer.SetBudget].
	DefaultBudget = 512 << 10
)
