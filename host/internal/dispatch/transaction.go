package dispatch

import (
	"time"

	"github.com/thwonk-host/thwonk/abi"
	"github.com/thwonk-host/thwonk/host/internal/world"
)

// transaction is the effects of a call, or of a message's guards, that have
// not been committed. A worker reuses one. It is the abi.Host of every call.
type transaction struct {
	worker  *Worker
	objects world.Txn
	staged  []staged
	// actions is empty except during a commit.
	actions []action

	// These describe the running call.
	call     abi.Call
	listener *listener
	message  *message
	account  string
	// These three are as they stood before it.
	before      savepoint
	arenaBefore int
	spentBefore time.Duration
	// err is the first rule that the call broke.
	err error
	tally
	result  result
	rewrite []byte
	// mishap is for the tape.
	mishap mishapKind
	// wait is the epoch of the newest persistent state that the call has seen.
	wait uint64
	// restart is how long the instance that the call ruined takes to replace, if that is long.
	restart time.Duration
	// tracking waits for the send that it applies to.
	tracking *Tracking

	// offered is the object in call.Offer, if that is not empty.
	offered      *world.Object
	offeredClass *classView
	// recentClass is the class that recentFor last used.
	recentClass *classView
	recentFor   *linked

	// page is the last page of a scan, whose objects tend to come back in order.
	page, pageBuffer                         []*world.Object
	neighbours                               []world.Neighbour
	input, envelope, answer, scratch, merged []byte
}

// tally is what one call has done so far.
type tally struct {
	// effects counts them all, and emits and timers those that are staged.
	effects, emits, timers int
	// varied says that some effect was not a store of an object.
	varied bool
	// scanned says that the transaction's page is this call's.
	scanned          bool
	replied, rewrote bool
	// storesTimer says that the call has set a timer that is to be stored.
	storesTimer bool
}

type savepoint struct{ objects, staged int }

func (tx *transaction) mark() savepoint { return savepoint{tx.objects.Mark(), len(tx.staged)} }

func (tx *transaction) rollback(to savepoint) {
	tx.objects.Rollback(to.objects)
	for _, s := range tx.staged[to.staged:] {
		s.plugin.budget.Refund(s.cost())
	}
	clear(tx.staged[to.staged:])
	tx.staged = tx.staged[:to.staged]
}
