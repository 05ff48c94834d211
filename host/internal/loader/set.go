package loader

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
)

// The store has the set under setName, and each file's bytes under their digest.
const (
	sharedTopic = "plugins"
	setName     = "set"
)

const (
	// storePatience bounds one exchange with the store, which may carry a whole plugin.
	storePatience = 30 * time.Second
	// turnPatience is how long a node waits for others' rollouts, and turnPoll how often it looks.
	turnPatience = 10 * time.Minute
	turnPoll     = 50 * time.Millisecond
)

// set is the files that a cluster runs.
type set struct {
	// Generation rises with each change of Files. It is 0 until the first.
	Generation uint64             `json:"generation"`
	Files      map[string]setFile `json:"files"`
	// Leader is the node that has the turn, or 0. Turn makes each turn's record unlike any other's.
	Leader int64  `json:"leader"`
	Turn   uint64 `json:"turn"`

	// record is the set as it was stored.
	record []byte
}

type setFile struct {
	edition
	Earlier *edition `json:"earlier,omitempty"`
}

// edition is one content of a file and its settings, by their digests.
type edition struct {
	Code     string `json:"code"`
	Settings string `json:"settings"`
	// Folder is the name of the one that it came from, which a schema takes if it states none.
	Folder string `json:"folder"`
}

func (e edition) same(other edition) bool {
	return e.Code == other.Code && e.Settings == other.Settings
}

// digest is empty for no content.
func digest(content []byte) string {
	if len(content) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func (s *set) digests() (all []string) {
	for _, file := range s.Files {
		if all = append(all, file.Code, file.Settings); file.Earlier != nil {
			all = append(all, file.Earlier.Code, file.Earlier.Settings)
		}
	}
	return all
}

func decodeSet(record []byte, err error) (*set, error) {
	if err != nil {
		return nil, err
	}
	s := &set{record: record}
	if err := json.Unmarshal(record, s); err != nil {
		return nil, fmt.Errorf("the cluster's list of plugins cannot be read: %w", err)
	}
	return s, nil
}

func (f *fleet) share(name string, value []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(f.life, storePatience)
	defer cancel()
	return f.Node.Lease().Share(ctx, sharedTopic, name, value)
}

// openSet is readSet, but makes an empty one if there is none.
func (f *fleet) openSet() (*set, error) { return decodeSet(f.share(setName, []byte(`{"files":{}}`))) }

func (f *fleet) readSet() (*set, error) {
	return decodeSet(f.Node.Lease().Shared(f.life, sharedTopic, setName))
}

func (f *fleet) fetch(name string) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	content, err := f.Node.Lease().Shared(f.life, sharedTopic, name)
	if err == nil && digest(content) != name {
		err = errors.New("the store does not have its content")
	}
	return content, err
}

// turn is the right to change the set. It is only a courtesy: each write swaps the
// whole record, so a node whose turn has been taken from it can change nothing.
type turn struct {
	*set
	// others is the nodes that had announced themselves when it began. None can meanwhile.
	others []cluster.Peer
}

// write reports whether the record was still as the turn last saw it.
func (f *fleet) write(ctx context.Context, t *turn, next set) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	// Strings and numbers always marshal.
	next.record, _ = json.Marshal(next)
	swapped, err := f.Node.Lease().Swap(ctx, sharedTopic, setName, t.record, next.record)
	if swapped {
		t.set = &next
	}
	return swapped, err
}

// lead runs job once this node has the turn.
func (f *fleet) lead(job func(*turn) error) error {
	f.leading.Lock()
	defer f.leading.Unlock()
	return f.withTurn(job)
}

// withTurn needs f.leading held.
func (f *fleet) withTurn(job func(*turn) error) error {
	t, err := f.takeTurn()
	if err != nil {
		return err
	}
	defer f.endTurn(t)
	if err := f.Node.Refresh(); err != nil {
		return err
	}
	self := f.Node.Self().Node
	t.others = slices.DeleteFunc(f.Node.Peers(), func(p cluster.Peer) bool { return !p.Ready || p.Node == self })
	return job(t)
}

func (f *fleet) takeTurn() (*turn, error) {
	// leads returns the node that has the turn, unless it seems to be dead.
	leads := func(s *set) (cluster.Peer, bool) {
		for _, p := range f.Node.Peers() {
			if p.Node == s.Leader && p.Node != f.Node.Self().Node && !p.Late {
				return p, true
			}
		}
		return cluster.Peer{}, false
	}
	for end := time.Now().Add(turnPatience); ; {
		latest, err := f.readSet()
		if err != nil {
			return nil, err
		}
		leader, taken := leads(latest)
		if latest.Leader != 0 && !taken {
			// It may have joined since the last pulse.
			if err := f.Node.Refresh(); err != nil {
				return nil, err
			}
			leader, taken = leads(latest)
		}
		if !taken {
			t, next := &turn{set: latest}, *latest
			next.Leader, next.Turn = f.Node.Self().Node, latest.Turn+1
			if won, err := f.write(f.life, t, next); won || err != nil {
				return t, err
			}
		} else if time.Now().After(end) {
			return nil, fmt.Errorf("the node %s is still changing the cluster's plugins after %v", leader.Name, turnPatience)
		} else if !f.sleep(turnPoll) {
			return nil, cluster.ErrStopped
		}
	}
}

// endTurn may fail. catchUp then tries again, and the next turn prunes.
func (f *fleet) endTurn(t *turn) {
	ctx, cancel := context.WithTimeout(f.life, storePatience)
	defer cancel()
	_ = f.Node.Lease().Prune(ctx, sharedTopic, setName, t.record, t.digests())
	next := *t.set
	next.Leader = 0
	_, _ = f.write(ctx, t, next)
}

// proposal is a set that is yet to be tried.
type proposal struct {
	set
	// RanBefore marks a rollback, and Uploaded names the file of an upload.
	RanBefore bool   `json:"ran_before"`
	Uploaded  string `json:"uploaded"`

	contents map[string][]byte
}

func (t *turn) propose() *proposal {
	next := &proposal{set: *t.set, contents: map[string][]byte{}}
	next.Generation, next.Files = t.Generation+1, maps.Clone(t.Files)
	return next
}

// add returns the digest of content that the store is to get.
func (p *proposal) add(content []byte) string {
	name := digest(content)
	if name != "" {
		p.contents[name] = content
	}
	return name
}

func (p *proposal) put(name string, e edition) {
	if old, known := p.Files[name]; !known {
		p.Files[name] = setFile{edition: e}
	} else if !old.same(e) {
		p.Files[name] = setFile{e, &old.edition}
	}
}
