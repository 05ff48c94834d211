package loader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/cluster"
)

const (
	topicTry    = "plugins.try"
	topicSwitch = "plugins.switch"
)

const (
	// answerPatience is for a node that has little to do. It outlasts the usual lease,
	// so that a node which has just died does not stop a rollout.
	answerPatience = 12 * time.Second
	// trialPatience leaves a busy node time to compile several plugins.
	trialPatience = 5 * time.Minute
)

// rollOut makes a proposal the cluster's set if every node can run it, and returns
// once they all do.
func (f *fleet) rollOut(t *turn, next *proposal) error {
	if maps.EqualFunc(t.Files, next.Files, func(a, b setFile) bool { return a.same(b.edition) }) {
		return f.switchTo(t.set)
	}
	if err := f.tryEverywhere(t, next); err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if committed, err := f.write(f.life, t, next.set); err != nil {
		return fmt.Errorf("the change may or may not have been stored, and all nodes will follow whichever it is: %w", err)
	} else if !committed {
		return fmt.Errorf("%w: %w", ErrRefused, errOvertaken)
	}
	f.runner.Log.Info("a new set of plugins is rolling out", "generation", t.Generation, "nodes", len(t.others)+1)
	var own error
	var switching sync.WaitGroup
	switching.Go(func() { own = blame(f.Node.Self(), f.switchTo(t.set)) })
	err := f.askAll(t.others, topicSwitch, nil, answerPatience)
	switching.Wait()
	if err = errors.Join(own, err); err != nil {
		return fmt.Errorf("the change is made, but not every node is known to have switched yet; they keep trying: %w", err)
	}
	return nil
}

var errOvertaken = errors.New("this node was taken for dead meanwhile; try again")

func (f *fleet) tryEverywhere(t *turn, next *proposal) error {
	// What fails here need not trouble the others.
	types, err := f.try(next)
	if err != nil {
		return blame(f.Node.Self(), err)
	}
	if len(t.others) > 0 && !f.Node.Connected() {
		return fmt.Errorf("%w, since this one cannot reach NATS", cluster.ErrNoAnswer)
	}
	if err := f.askAll(t.others, topicTry, nil, answerPatience); err != nil {
		return err
	}
	for name, content := range next.contents {
		if _, err := f.share(name, content); err != nil {
			return passing{err}
		}
	}
	// Strings and numbers always marshal.
	request, _ := json.Marshal(next)
	if err := f.askAll(t.others, topicTry, request, trialPatience); err != nil {
		return err
	}
	// Last, since it cannot be undone. The nodes then find it done.
	if err := f.Store.Migrate(types); err != nil {
		return passing{fmt.Errorf("the store could not be prepared for the new schemas: %w", err)}
	}
	return nil
}

// passing marks a trouble that is not the fault of the files.
type passing struct{ error }

func mayPass(err error) bool {
	_, marked := errors.AsType[passing](err)
	return marked || !errors.Is(err, ErrRefused) || errors.Is(err, cluster.ErrNoAnswer) || errors.Is(err, errOvertaken)
}

// answerTrial takes an empty request for the question whether the node is there.
func (f *fleet) answerTrial(_ context.Context, _ int64, request []byte) ([]byte, error) {
	if len(request) == 0 {
		return nil, nil
	}
	var next proposal
	err := json.Unmarshal(request, &next)
	if err == nil {
		_, err = f.try(&next)
	}
	return nil, f.unlessStopped(err)
}

// askAll calls nodes side by side. One that has gone meanwhile has no say.
func (f *fleet) askAll(peers []cluster.Peer, topic string, request []byte, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(f.life, patience)
	defer cancel()
	errs := make([]error, len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		asking.Go(func() {
			_, err := f.Node.Call(ctx, peer.Node, topic, request)
			if slices.ContainsFunc(f.Node.Peers(), func(p cluster.Peer) bool { return p.Node == peer.Node }) {
				errs[i] = blame(peer, err)
			}
		})
	}
	asking.Wait()
	return errors.Join(errs...)
}

func blame(peer cluster.Peer, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("on the node %s: %w", peer.Name, err)
}
