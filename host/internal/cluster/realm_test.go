package cluster_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/thwonk-host/thwonk/host/internal/fixtures/realm"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// greeted is an account that each room sends a note as it joins.
const greeted = "guest"

// newRealm returns a plugin that uses each way from one holder to another.
func newRealm() *plugin.Plugin {
	p := plugin.New(plugin.Info{Schema: realm.Schema, Version: "1"})
	in := plugin.In(p)
	realm.OnPost(plugin.Handle, post, in)
	realm.OnNote(plugin.Handle, note, in)
	realm.OnRead(plugin.Handle, read, in)
	realm.OnMark(plugin.Handle, func(tx *plugin.Tx, _ realm.Mark) error {
		slate, pouch := realm.EnsureSlate(tx), realm.MyPouch(tx)
		slate.SetMarks(slate.Marks() + 1)
		pouch.SetPebbles(pouch.Pebbles() + 1)
		tx.JoinGroup("markers", tx.Account())
		tx.SendGroup("markers", realm.Heard{Text: fmt.Sprint("mark ", slate.Marks())})
		return nil
	}, in)
	realm.OnGift(plugin.Handle, func(tx *plugin.Tx, m realm.Gift) error {
		if m.N < 0 {
			return errors.New("that is theft")
		}
		pouch := realm.MyPouch(tx)
		pouch.SetPebbles(pouch.Pebbles() + m.N)
		tx.Reply(realm.Thanks{Total: pouch.Pebbles()})
		return nil
	}, in, realm.GiftAtTo)
	realm.OnWhisper(plugin.Handle, func(tx *plugin.Tx, m realm.Whisper) error {
		if m.To == "" {
			tx.CancelSend(7)
		} else {
			tx.Send(m.To, plugin.Tracked(realm.Heard{Text: "psst"}, plugin.Tracking{Tag: 7}))
		}
		return nil
	}, in)
	plugin.OnDelivered(plugin.Handle, func(tx *plugin.Tx, m plugin.Delivered) error {
		tx.Broadcast(realm.Heard{Text: "reached " + m.Account})
		return nil
	}, in)
	plugin.OnUndelivered(plugin.Handle, func(tx *plugin.Tx, m plugin.Undelivered) error {
		tx.Broadcast(realm.Heard{Text: fmt.Sprint(m.Account, " is ", m.Reason)})
		return nil
	}, in)
	realm.OnGo(plugin.Handle, func(tx *plugin.Tx, m realm.Go) error {
		tx.Move(tx.Account(), m.Room)
		return nil
	}, in)
	realm.OnWind(plugin.Handle, func(tx *plugin.Tx, m realm.Wind) error {
		switch delay := time.Duration(m.Ms) * time.Millisecond; {
		case delay < 0:
			tx.StopTimer("bell")
		case m.Stored:
			tx.SetTimer("toll", delay, realm.Toll{})
		default:
			tx.SetTimer("bell", delay, realm.Ring{})
		}
		return nil
	}, in)
	realm.OnRing(plugin.Handle, func(tx *plugin.Tx, _ realm.Ring) error { return ring(tx) }, in)
	realm.OnToll(plugin.Handle, func(tx *plugin.Tx, _ realm.Toll) error { return ring(tx) }, in)
	realm.OnSurvey(plugin.Handle, func(tx *plugin.Tx, _ realm.Survey) error {
		tx.ListRooms(1, "r")
		return nil
	}, in)
	plugin.OnRooms(plugin.Handle, func(tx *plugin.Tx, m plugin.Rooms) error {
		tx.Broadcast(realm.Heard{Text: fmt.Sprint(m.Rooms)})
		return nil
	}, in)
	realm.OnFlood(plugin.Handle, func(tx *plugin.Tx, m realm.Flood) error {
		for _, room := range m.Rooms {
			tx.EmitIn(room, m)
		}
		return ring(tx)
	}, in)
	come := func(tx *plugin.Tx) error {
		slate := realm.EnsureSlate(tx)
		slate.SetComings(slate.Comings() + 1)
		return nil
	}
	plugin.OnJoin(plugin.Handle, func(tx *plugin.Tx, _ plugin.Join) error {
		if tx.Account() == greeted {
			return post(tx, realm.Post{Account: greeted, Count: 1})
		}
		return come(tx)
	}, in)
	plugin.OnLeave(plugin.Handle, func(tx *plugin.Tx, _ plugin.Leave) error { return come(tx) }, in)
	return p
}

// post sends numbered notes, from a transaction that is persistent or not.
func post(tx *plugin.Tx, m realm.Post) error {
	var counter interface {
		Last() int64
		SetLast(int64)
	}
	if counter = realm.EnsureScratch(tx, m.Room+m.Account); m.Stored {
		counter = realm.EnsureOutbox(tx, m.Room+m.Account)
	}
	for range m.Count {
		counter.SetLast(counter.Last() + 1)
		note := realm.Note{Sender: fmt.Sprint(tx.Room(), m.Stored), N: counter.Last(), Padding: make([]byte, m.Padding)}
		if m.Room != "" {
			tx.EmitIn(m.Room, note)
		} else {
			tx.EmitTo(m.Account, note)
		}
	}
	return nil
}

type tally interface {
	Last() int64
	SetLast(int64)
	Disorder() int64
	SetDisorder(int64)
}

func note(tx *plugin.Tx, m realm.Note) error {
	var box tally
	if tx.Account() != "" {
		box = realm.MyMailbox(tx, m.Sender)
	} else {
		box = realm.EnsureInbox(tx, m.Sender)
	}
	if m.N != box.Last()+1 {
		box.SetDisorder(box.Disorder() + 1)
	}
	box.SetLast(m.N)
	return nil
}

func ring(tx *plugin.Tx) error {
	if tx.Room() == "" {
		pouch := realm.MyPouch(tx)
		pouch.SetRings(pouch.Rings() + 1)
	} else {
		slate := realm.EnsureSlate(tx)
		slate.SetRings(slate.Rings() + 1)
	}
	return nil
}

// read reports on the account if there is one, and on the room if there is one.
func read(tx *plugin.Tx, _ realm.Read) error {
	var r realm.Reading
	add := func(box tally) { r.Notes, r.Disorder = r.Notes+box.Last(), r.Disorder+box.Disorder() }
	if tx.Account() != "" {
		for box := range realm.EachMailbox(tx, tx.Account()) {
			add(box)
		}
		if pouch, ok := realm.FindPouch(tx, tx.Account()); ok {
			r.Pebbles, r.Rings = pouch.Pebbles(), pouch.Rings()
		}
	}
	if tx.Room() != "" {
		for box := range realm.EachInbox(tx) {
			add(box)
		}
		slate := realm.EnsureSlate(tx)
		r.Marks, r.Rings, r.Comings = slate.Marks(), r.Rings+slate.Rings(), slate.Comings()
	}
	tx.Reply(r)
	return nil
}
