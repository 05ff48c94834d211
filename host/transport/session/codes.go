package session

import "github.com/thwonk-host/thwonk/host/transport"

// The reasons for closing that this layer adds to the transport's.
const (
	CodeShutdown     = transport.CodeApplication + iota // the server is stopping
	CodeUnauthorized                                    // the token or the guest was not accepted
	CodeOutdated                                        // the client must be updated
	CodeFull                                            // the server has no room for another player or room
	CodeDenied                                          // a plugin turned the player away, or the room's name is not valid
	CodeReplaced                                        // the account has signed in elsewhere
	CodeFaulty                                          // the client's messages keep making plugins fail
	CodeSentOn                                          // the client has had a redirect, and all else that this node had for it
	CodeNodeAlive                                       // the node that the client has lost is alive, and it should resume
	CodeSameNode                                        // the same, from that very node: if it cannot resume, it was closed on purpose
)
