// Package transport carries opaque messages between a server and its clients:
// encrypted, acknowledged, paced, and bounded in memory. docs/protocol.md
// gives the wire format and docs/transport.md the promises.
//
// It is a state machine with no socket, goroutine or clock. A carrier (package
// udp, or package netsim in tests) hands it packets and takes packets from it,
// and every call that needs the time is told it. Of this project it imports only
// intmap. Package ws hands it the messages of WebSockets instead, through
// a [Socket] each; their connections keep the same promises (docs/websocket.md).
//
// A [Hub] owns connections on behalf of one goroutine, which loops:
//
//	for {
//		hub.Poll(now)
//		for event := range hub.Events() {
//			// Receive, Send, Move, Close
//		}
//		deadline := hub.Flush(now)
//		// sleep until the deadline, or until the hub's wake function is called
//	}
//
// A [Server] has a lobby hub, where connections begin, and any number of
// others. A [Client] has one hub with one connection. Unless its comment says
// otherwise, a method of a Hub, [Conn] or [Ticket] may be called only by the
// goroutine that owns the hub.
package transport
