// Package recording is the file that thwonk serve --record writes: JSON, one
// entry on each line. It holds all that a replay needs, the plugins included.
//
// It imports no other package of this module.
package recording

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
)

// Format is the version of the file.
const Format = 1

// maxLineBytes has room for the largest plugin that the default limits allow,
// and for a large room's objects.
const maxLineBytes = 1 << 30

// opening is how every recording begins.
const opening = `{"header":`

var errNotRecording = errors.New("it is not a recording")

// Entry is one line. Exactly one of its pointers is set.
type Entry struct {
	// Worker and Room say where it happened. Room is empty for the holder of
	// offline accounts.
	Worker int    `json:"worker,omitzero"`
	Room   string `json:"room,omitzero"`

	Header  *Header  `json:"header,omitzero"`
	Build   *Build   `json:"build,omitzero"`
	Adopt   *int     `json:"adopt,omitzero"`
	Attach  *Space   `json:"attach,omitzero"`
	Detach  *string  `json:"detach,omitzero"`
	Cascade *Cascade `json:"cascade,omitzero"`
}

// Header is the first entry. Settings is the server's, as far as plugins can tell.
type Header struct {
	Format   int             `json:"format"`
	Settings json.RawMessage `json:"settings"`
}

// Build is a set of plugins that the workers are about to adopt, by its Number.
type Build struct {
	Number  int      `json:"number"`
	Plugins []Plugin `json:"plugins"`
	// Schemas is the XML of those that no plugin declares.
	Schemas []string `json:"schemas,omitzero"`
}

// Plugin has no Code if it is native, and no Code or Settings if it is Unchanged
// from the build before.
type Plugin struct {
	Name      string `json:"name"`
	Unchanged bool   `json:"unchanged,omitzero"`
	Code      []byte `json:"code,omitzero"`
	Settings  []byte `json:"settings,omitzero"`
}

// Space is the objects of an account as it enters, or of a room as it opens.
type Space struct {
	Account string   `json:"account,omitzero"`
	Objects []Object `json:"objects,omitzero"`
}

// Object has its Fields as msgpack.
type Object struct {
	Class   uint32 `json:"class"`
	ID      uint64 `json:"id"`
	Version uint64 `json:"version,omitzero"`
	Owner   string `json:"owner,omitzero"`
	Set     string `json:"set,omitzero"`
	Fields  []byte `json:"fields"`
}

// Cascade is one input to a room, and what came of it.
type Cascade struct {
	// Kind is empty for a message, or is Join or Leave.
	Kind string `json:"kind,omitzero"`
	// Message is encoded as for the store.
	Message []byte `json:"message"`
	// Holder is the account that it was mailed to.
	Holder string `json:"holder,omitzero"`
	Now    int64  `json:"now"`
	Seed   uint64 `json:"seed"`
	// IDs are those of the objects that were created.
	IDs []uint64 `json:"ids,omitzero"`
	// Mishaps are the calls that failed for a reason outside the plugin's code.
	Mishaps []Mishap `json:"mishaps,omitzero"`
	Effects []string `json:"effects,omitzero"`
}

// The kinds of cascade that change who is in a room.
const (
	Join  = "join"
	Leave = "leave"
)

// Mishap is a call that was not made or not stored, or one that Trapped.
type Mishap struct {
	Listener string `json:"listener"`
	// Message is the place in the cascade of the message that it was given.
	Message int    `json:"message"`
	Trapped bool   `json:"trapped,omitzero"`
	Text    string `json:"text"`
}

// Read yields a recording's entries, from its header on. A last line that a crash
// cut short is left out.
func Read(in io.Reader) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		// Another kind of file may have no end of line for gigabytes.
		buffered := bufio.NewReader(in)
		if start, _ := buffered.Peek(len(opening)); !strings.HasPrefix(opening, string(start)) {
			yield(nil, errNotRecording)
			return
		}
		lines := bufio.NewScanner(buffered)
		lines.Buffer(nil, maxLineBytes)
		var damage error
		number := 0
		for lines.Scan() && damage == nil {
			number++
			entry := new(Entry)
			err := json.Unmarshal(lines.Bytes(), entry)
			switch {
			case number == 1 && (err != nil || entry.Header == nil):
				yield(nil, errNotRecording)
				return
			case number == 1 && entry.Header.Format != Format:
				yield(nil, fmt.Errorf("the recording has format %d and this program reads format %d: replay it with the version that made it", entry.Header.Format, Format))
				return
			case err != nil:
				damage = fmt.Errorf("line %d is damaged: %w", number, err)
			case !yield(entry, nil):
				return
			}
		}
		switch {
		case errors.Is(lines.Err(), bufio.ErrTooLong):
			yield(nil, fmt.Errorf("line %d is over the limit of %d MiB", number+1, maxLineBytes>>20))
		case lines.Err() != nil:
			yield(nil, lines.Err())
		case number == 0:
			yield(nil, errors.New("the file is empty"))
		case damage != nil && len(lines.Bytes()) > 0:
			yield(nil, damage)
		}
	}
}
