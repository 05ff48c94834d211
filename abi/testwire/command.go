// Package testwire is what package plugintest and the thwonk binary say to each
// other over a pair of pipes. It is of no use to anything else, and may change
// with any release.
//
// It imports abi and the standard library only.
package testwire

import (
	"time"

	"github.com/thwonk-host/thwonk/abi"
)

const (
	// Version changes whenever the two sides would misunderstand each other.
	Version = 1
	// Subcommand makes the binary serve a test.
	Subcommand = "plugintest"
	// Stagehand is the plugin through which a test reaches objects. It may act
	// as the owner of every type.
	Stagehand = "plugintest"
	// PluginsDir is the plugins folder within Command.Dir.
	PluginsDir = "plugins"
)

// Op says what a Command asks for.
type Op string

// The operations, and the fields of a Command that each reads.
const (
	Start   Op = "start"   // Version, Dir, Config, Time, Native, Settings
	Stop    Op = "stop"    //
	Reload  Op = "reload"  // Name, and Native and Settings unless it is Wasm
	Join    Op = "join"    // Account, Room
	Leave   Op = "leave"   // Account
	Send    Op = "send"    // Account, Type, Data, and Want if it awaits a reply
	Emit    Op = "emit"    // Room or Account, Type, Data
	Take    Op = "take"    // Account, Want
	Advance Op = "advance" // Duration
	Skip    Op = "skip"    // Duration
)

// Command is one step of a test.
type Command struct {
	Op          Op
	Version     int
	Dir, Config string
	Time        time.Time
	Native      []Export
	// Settings is those of the plugin called Name.
	Name, Settings string
	Account, Room  string
	Type           abi.TypeID
	Data           []byte
	// Want is a type as the test was built with it.
	Want     *abi.TypeInfo
	Duration time.Duration
}

// Result comes when the server has done all that a Command led to.
type Result struct {
	// Problem says that the test asked for something impossible, and Refusal that
	// the plugins would not have it.
	Problem, Refusal string
	// Messages are in the form that the command wanted.
	Messages [][]byte
	Log      []LogEntry
	Time     time.Time
	// Rooms says where each seated player is.
	Rooms map[string]string
}

// LogEntry is one record of the server's log.
type LogEntry struct {
	Text  string
	Fault bool
}
