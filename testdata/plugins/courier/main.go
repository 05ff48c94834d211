// Courier is a plugin that numbers its mail, so that any which is lost, repeated or
// out of order in a cluster leaves a trace.
package main

import "github.com/thwonk-host/thwonk/sdk/plugin"

func init() {
	plugin.Declare(plugin.Info{Schema: Schema, Version: "1"})

	OnLook(plugin.Handle, request(func(*plugin.Tx, Look) {}))
	OnGo(plugin.Handle, request(func(tx *plugin.Tx, m Go) { tx.Move(tx.Account(), m.Room) }))
	OnPost(plugin.Handle, func(tx *plugin.Tx, m Post) error {
		book, ledger := MyBook(tx), EnsureLedger(tx)
		book.SetPosts(book.Posts() + 1)
		ledger.SetPosts(ledger.Posts() + 1)
		tx.EmitIn(m.Room, nextNote(tx, m.Room, false))
		tx.EmitTo(m.Payee, nextNote(tx, m.Payee, true))
		tx.Reply(Totals{Posts: book.Posts()})
		return nil
	})
	OnNote(plugin.Handle, takeNote)
	OnMutter(plugin.Handle, request(func(tx *plugin.Tx, m Mutter) {
		match := matchOf(tx)
		match.SetMuttered(match.Muttered() + 1)
		tx.EmitIn(m.Room, Murmur{Life: match.Life(), N: match.Muttered()})
	}))
	OnMurmur(plugin.Handle, takeMurmur)
	OnFill(plugin.Handle, request(func(tx *plugin.Tx, m Fill) {
		match := matchOf(tx)
		for range m.Crates {
			NewCrate(tx, match.Crates())
			match.SetCrates(match.Crates() + 1)
		}
	}))
	OnThrow(plugin.Handle, request(func(tx *plugin.Tx, m Throw) {
		for range m.Balls - 1 {
			bounce(tx, Ball{Back: m.Room, Hops: m.Hops, Stored: m.Stored})
		}
		bounce(tx, Ball{Back: m.Room, Hops: m.Hops, Stored: m.Stored, Catcher: tx.Account()})
	}))
	OnBall(plugin.Handle, func(tx *plugin.Tx, ball Ball) error {
		bounce(tx, ball)
		return nil
	})
	plugin.OnJoin(plugin.Handle, countComing[plugin.Join])
	plugin.OnLeave(plugin.Handle, countComing[plugin.Leave])
}

// request makes a handler that acts, and replies with the totals that are not stored.
func request[M any](act func(*plugin.Tx, M)) func(*plugin.Tx, M) error {
	return func(tx *plugin.Tx, m M) error {
		act(tx, m)
		match := matchOf(tx)
		tx.Reply(Totals{
			Comings: MyVisit(tx).Comings(), Life: match.Life(), Disorder: match.Disorder(), Gaps: match.Gaps(), Murmurs: match.Murmurs(), Crates: match.Crates(),
		})
		return nil
	}
}

func matchOf(tx *plugin.Tx) Match {
	match := EnsureMatch(tx)
	if match.Life() == 0 {
		match.SetLife(1 + tx.Rand().Int64N(1<<50))
	}
	return match
}

func countComing[M any](tx *plugin.Tx, _ M) error {
	visit := MyVisit(tx)
	visit.SetComings(visit.Comings() + 1)
	return nil
}

func nextNote(tx *plugin.Tx, target string, personal bool) Note {
	box := EnsureOutbox(tx, target)
	box.SetSent(box.Sent() + 1)
	return Note{Personal: personal, Sender: tx.Room(), N: box.Sent()}
}

func takeNote(tx *plugin.Tx, m Note) error {
	var box interface {
		Taken() int64
		SetTaken(int64)
		Disorder() int64
		SetDisorder(int64)
	}
	if m.Personal {
		box = MyMailbox(tx, m.Sender)
	} else {
		box = EnsureInbox(tx, m.Sender)
	}
	if box.SetTaken(box.Taken() + 1); box.Taken() != m.N {
		box.SetDisorder(box.Disorder() + 1)
	}
	return nil
}

func takeMurmur(tx *plugin.Tx, m Murmur) error {
	match, ear := matchOf(tx), EnsureEar(tx, m.Life)
	if m.N <= ear.Last() {
		match.SetDisorder(match.Disorder() + 1)
	} else if ear.Last() > 0 && m.N > ear.Last()+1 {
		match.SetGaps(match.Gaps() + 1)
	}
	ear.SetLast(m.N)
	match.SetMurmurs(match.Murmurs() + 1)
	return nil
}

func bounce(tx *plugin.Tx, ball Ball) {
	if ball.Stored {
		ledger := EnsureLedger(tx)
		ledger.SetBalls(ledger.Balls() + 1)
	}
	if ball.Hops > 0 {
		to := ball.Back
		ball.Back, ball.Hops = tx.Room(), ball.Hops-1
		tx.EmitIn(to, ball)
	} else if ball.Catcher != "" {
		tx.Send(ball.Catcher, Caught{})
	}
}

func main() {}
