package transport_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/netsim"
)

func (r *rig) track(hub *transport.Hub, to transport.Recipients, m transport.Message, tracking transport.Tracking) transport.Ticket {
	r.t.Helper()
	ticket, err := hub.Track(to, m, tracking)
	if err != nil {
		r.t.Fatal(err)
	}
	return ticket
}

// diary notes the callbacks of a send. It reaches them as their Data.
type diary struct {
	names map[*transport.Conn]string
	lines []string
	why   error
}

func newDiary(pairs ...*pair) *diary {
	d := &diary{names: map[*transport.Conn]string{}}
	for i, p := range pairs {
		d.names[p.server.Conn] = string(rune('a' + i))
	}
	return d
}

func (d *diary) follow(tracking transport.Tracking) transport.Tracking {
	note := func(data any, what string, to *transport.Conn) {
		d := data.(*diary)
		d.lines = append(d.lines, what+d.names[to])
	}
	tracking.Data = d
	tracking.Ack = func(data any, to *transport.Conn) { note(data, "ack ", to) }
	tracking.Done = func(data any) { note(data, "done", nil) }
	tracking.Fail = func(data any, to *transport.Conn, why error) {
		note(data, "fail ", to)
		d.why = why
	}
	return tracking
}

func (d *diary) want(t *testing.T, why error, lines ...string) {
	t.Helper()
	wantTexts(t, d.lines, lines...)
	if !errors.Is(d.why, why) {
		t.Fatalf("failed with %v, want %v", d.why, why)
	}
}

// trio has three clients, each further away than the one before.
func trio(t *testing.T) (r *rig, a, b, c *pair) {
	r, a = connected(t, netsim.Conditions{Latency: 10 * ms})
	b, c = r.connect(netsim.Conditions{Latency: 20 * ms}), r.connect(netsim.Conditions{Latency: 30 * ms})
	r.Run(100 * ms)
	return r, a, b, c
}

func TestRecipients(t *testing.T) {
	r, a, b, c := trio(t)
	for _, p := range []*pair{a, b, c, a} {
		r.worker.Join("red", p.server.Conn)
	}
	r.worker.Leave("red", a.server.Conn)
	r.worker.Leave("no such group", a.server.Conn)
	for _, test := range []struct {
		name string
		to   transport.Recipients
		want []string
	}{
		{"one", transport.To(b.server.Conn), []string{"ack b"}},
		{"list", transport.ToList([]*transport.Conn{c.server.Conn, a.server.Conn}), []string{"ack a", "ack c"}},
		{"group", transport.ToGroup("red"), []string{"ack b", "ack c"}},
		{"everyone", transport.ToEveryone(), []string{"ack a", "ack b", "ack c"}},
		{"empty group", transport.ToGroup("blue"), nil},
		{"nobody", transport.Recipients{}, nil},
	} {
		d, message := newDiary(a, b, c), transport.Message{Prepared: transport.Prepare([]byte("to "), []byte(test.name))}
		r.track(r.worker, test.to, message, d.follow(transport.Tracking{}))
		if err := r.worker.Send(test.to, message); err != nil || len(d.lines) > 0 {
			t.Fatal(err, d.lines)
		}
		r.Run(time.Second)
		slices.Sort(d.lines[:len(d.lines)-1])
		d.want(t, nil, append(test.want, "done")...)
	}
	wantTexts(t, a.client.texts(), "to list", "to list", "to everyone", "to everyone")
	wantTexts(t, b.client.texts(), "to one", "to one", "to group", "to group", "to everyone", "to everyone")

	b.client.Close(transport.CodeNormal, "")
	c.server.Move(r.server.NewHub(r.pass))
	r.Run(time.Second)
	if red, all := r.worker.Members("red"), r.worker.Conns(); len(red) != 0 || len(all) != 1 {
		t.Errorf("%d in the group and %d in the hub after a close and a move", len(red), len(all))
	}
}

func TestResendGoesOnlyToThoseWhoLackIt(t *testing.T) {
	r, a, b, c := trio(t)
	d := newDiary(a, b, c)
	asked := map[string]int{}
	dropLarge(b.host.Down, 300, 2)
	ticket := r.track(r.worker, transport.ToEveryone(), marked(text("news")), d.follow(transport.Tracking{
		Approve: func(_ any, to *transport.Conn) bool {
			asked[d.names[to]]++
			return to != c.server.Conn
		},
	}))
	r.Run(100 * ms)
	if waiting := slices.Collect(ticket.Waiting()); !slices.Equal(waiting, []*transport.Conn{b.server.Conn}) {
		t.Errorf("waiting for %d", len(waiting))
	}
	r.Run(2 * time.Second)
	d.want(t, nil, "ack a", "ack b", "done")
	wantTexts(t, []string{fmt.Sprint(asked)}, "map[a:1 b:3 c:1]")
	wantTexts(t, slices.Concat(trimmed(a.client), trimmed(b.client), trimmed(c.client)), "news", "news")
}

// tryTimes returns when each transmission of a send into silence began, and last when it failed.
func tryTimes(t *testing.T, tracking transport.Tracking, size int) (times []time.Duration) {
	r, p := connected(t, clean)
	p.host.Down.Loss = 1
	start := r.Now()
	note := func() {
		if since := r.Now().Sub(start); !slices.Contains(times, since) {
			times = append(times, since)
		}
	}
	tracking.Approve = func(any, *transport.Conn) bool { note(); return true }
	tracking.Fail = func(any, *transport.Conn, error) { note() }
	r.track(r.worker, transport.ToEveryone(), transport.Message{Body: make([]byte, size)}, tracking)
	r.Run(4 * time.Second)
	return times
}

func TestIntervalDoublesToItsCapThenOneOfGrace(t *testing.T) {
	tracking := transport.Tracking{Interval: 100 * ms, MaxInterval: 500 * ms, Tries: 5}
	want := []time.Duration{0, 100 * ms, 300 * ms, 700 * ms, 1200 * ms, 1700 * ms}
	if got := tryTimes(t, tracking, 10); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	tracking.Tries = 2
	if got := tryTimes(t, tracking, 2000); !slices.Equal(got, want[:3]) {
		t.Errorf("in fragments: got %v, want %v", got, want[:3])
	}
}

func TestDefaultIntervalFollowsTheRoundTrip(t *testing.T) {
	for _, tracking := range []transport.Tracking{{Tries: 3}, {Tries: 3, MaxInterval: time.Hour}} {
		got := tryTimes(t, tracking, 10)
		if len(got) != 4 || got[1] < 50*ms || got[1] > 200*ms || got[2] != 3*got[1] || got[3] != 7*got[1] {
			t.Errorf("got %v on a round trip of 50 ms", got)
		}
	}
}

func TestDuplicatesAreDroppedByID(t *testing.T) {
	r, p := connected(t, clean)
	d := newDiary(p)
	r.track(r.worker, transport.ToEveryone(), text("once"), d.follow(transport.Tracking{Interval: 5 * ms, MaxInterval: 5 * ms}))
	r.Run(time.Second)
	d.want(t, nil, "ack a", "done")
	wantTexts(t, p.client.texts(), "once")
	if duplicates := p.host.Drops()[transport.DropDuplicate]; duplicates < 9 {
		t.Errorf("%d duplicates", duplicates)
	}
}

func TestBuildGivesEachTransmissionFreshData(t *testing.T) {
	r, p := connected(t, clean)
	builds := func(sizes ...int) transport.Tracking {
		count := 0
		return transport.Tracking{Build: func(_ any, _ *transport.Conn, space []byte) []byte {
			count++
			return fmt.Appendf(space, "%-*d", sizes[min(count, len(sizes))-1], count)
		}}
	}
	for _, test := range []struct {
		sizes []int
		lose  int
		want  []string
		why   error
	}{
		{sizes: []int{400, 1100, 10}, lose: 2, want: []string{"3"}},
		{sizes: []int{5000}, lose: 1, want: []string{"1"}},
		{sizes: []int{400, 5000}, lose: 1, why: transport.ErrTooLarge},
	} {
		d := newDiary(p)
		p.client.got = nil
		dropLarge(p.host.Down, 300, test.lose)
		r.track(r.worker, transport.ToEveryone(), transport.Message{}, d.follow(builds(test.sizes...)))
		r.send(p.server, text("next"))
		r.Run(2 * time.Second)
		wantTexts(t, trimmed(p.client), append(test.want, "next")...)
		if !errors.Is(d.why, test.why) || p.server.Leftovers() != 0 {
			t.Errorf("sizes %v: failed with %v, %d left over", test.sizes, d.why, p.server.Leftovers())
		}
	}
	if _, err := r.worker.Track(transport.ToEveryone(), text("both"), builds(1)); err == nil {
		t.Error("a payload beside Build was accepted")
	}
}

func TestAbandonedMessageDoesNotBlockItsLane(t *testing.T) {
	tries := 0
	for name, test := range map[string]struct {
		tracking transport.Tracking
		cancelAt time.Duration
		size     int
		want     []string
		why      error
	}{
		"cancelled in flight":     {cancelAt: ms, size: 400, want: []string{"done"}},
		"cancelled between tries": {tracking: transport.Tracking{Interval: time.Hour}, cancelAt: time.Second, size: 400, want: []string{"done"}},
		"cancelled half sent":     {cancelAt: ms, size: 100_000, want: []string{"done"}},
		"no resend":               {tracking: transport.Tracking{Tries: 1}, size: 400, want: []string{"fail a", "done"}, why: transport.ErrUnconfirmed},
		"no resend, in fragments": {tracking: transport.Tracking{Tries: 1}, size: 5000, want: []string{"fail a", "done"}, why: transport.ErrUnconfirmed},
		"resend not approved": {
			tracking: transport.Tracking{Approve: func(any, *transport.Conn) bool { tries++; return tries == 1 }},
			size:     400, want: []string{"done"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, p := connected(t, clean)
			d := newDiary(p)
			dropLarge(p.host.Down, 300, 1)
			r.send(p.server, text("before"))
			ticket := r.track(r.worker, transport.ToEveryone(), transport.Message{Body: make([]byte, test.size)}, d.follow(test.tracking))
			r.send(p.server, text("after"))
			if test.cancelAt > 0 {
				r.Run(test.cancelAt)
				ticket.Cancel()
			}
			r.Run(2 * time.Second)
			ticket.Cancel()
			r.Run(ms)
			d.want(t, test.why, test.want...)
			wantTexts(t, p.client.texts(), "before", "after")
			if left := p.server.Leftovers() + p.client.Leftovers(); left != 0 {
				t.Errorf("%d left over", left)
			}
		})
	}
}

func TestCancel(t *testing.T) {
	r, a, b, c := trio(t)
	d := newDiary(a, b, c)
	old := r.track(r.worker, transport.ToEveryone(), text("never sent"), d.follow(transport.Tracking{}))
	old.Cancel()
	r.Run(time.Second)
	d.want(t, nil, "done")

	ticket := r.track(r.worker, transport.ToEveryone(), text("not for b"), d.follow(transport.Tracking{}))
	ticket.CancelFor(b.server.Conn)
	old.Cancel() // its state now serves the new send
	transport.Ticket{}.Cancel()
	r.Run(time.Second)
	d.want(t, nil, "done", "ack a", "ack c", "done")
	wantTexts(t, slices.Concat(a.client.texts(), b.client.texts()), "not for b")
	if old.ID() == ticket.ID() {
		t.Error("two sends have one ID")
	}
}

func TestAckMeansReceivedNotRead(t *testing.T) {
	r, p := connected(t, clean)
	d := newDiary(p)
	p.server.paused = true
	r.track(p.host.Hub, transport.ToEveryone(), transport.Message{Delivery: transport.Unreliable}, d.follow(transport.Tracking{}))
	r.Run(time.Second)
	d.want(t, nil, "ack ", "done")
	if p.server.Unread() != 1 {
		t.Error("the message is not waiting to be read")
	}
}

func TestReplacedMessageFailsUnlessItArrived(t *testing.T) {
	r, p := connected(t, clean)
	d := newDiary(p)
	send := func() {
		r.track(r.worker, transport.ToEveryone(), transport.Message{Delivery: transport.Latest}, d.follow(transport.Tracking{}))
	}
	send()
	send()
	r.Run(ms)
	send()
	r.Run(time.Second)
	d.want(t, transport.ErrReplaced, "fail a", "done", "ack a", "done", "ack a", "done")
}

func TestDisconnectFailsAndFinishes(t *testing.T) {
	r, a, b, c := trio(t)
	d := newDiary(a, b, c)
	b.set(netsim.Conditions{Loss: 1})
	c.client.Close(transport.CodeNormal, "")
	r.Run(time.Second)
	to := transport.ToList([]*transport.Conn{a.server.Conn, b.server.Conn, c.server.Conn})
	r.track(r.worker, to, text("x"), d.follow(transport.Tracking{}))
	r.Run(time.Minute)
	d.want(t, transport.ErrClosed, "fail c", "ack a", "fail b", "done")
}

func TestCloseOnFail(t *testing.T) {
	r, p := connected(t, clean)
	d := newDiary(p)
	dropLarge(p.host.Down, 300, 2)
	r.track(r.worker, transport.ToEveryone(), marked(text("vital")), d.follow(transport.Tracking{Tries: 2, CloseOnFail: true}))
	r.Run(2 * time.Second)
	d.want(t, transport.ErrUnconfirmed, "fail a", "done")
	wantCode(t, p.client, transport.CodeUndelivered)
}

func TestTrackedSendOutlivesAMove(t *testing.T) {
	r, p := connected(t, clean)
	other := r.server.NewHub(r.pass)
	plain, asking := newDiary(p), newDiary(p)
	dropLarge(p.host.Down, 300, 1)
	r.track(r.worker, transport.ToEveryone(), marked(text("plain")), plain.follow(transport.Tracking{}))
	r.track(r.worker, transport.ToEveryone(), marked(text("asking")), asking.follow(transport.Tracking{
		Approve: func(any, *transport.Conn) bool { return true },
	}))
	r.send(p.server, text("last"))
	p.server.Move(other)
	r.Run(time.Second)
	plain.want(t, nil, "ack a", "done")
	asking.want(t, transport.ErrMoved, "fail a", "done")
	wantTexts(t, trimmed(p.client), "plain", "last")
	if r.worker.Owns(p.server.Conn) || !other.Owns(p.server.Conn) {
		t.Error("the connection has the wrong owner")
	}
}

func TestCallbacksMayCallBack(t *testing.T) {
	r, p := connected(t, clean)
	d := newDiary(p)
	var ticket transport.Ticket
	ticket = r.track(r.worker, transport.ToEveryone(), text("cancelled"), d.follow(transport.Tracking{
		Approve: func(_ any, to *transport.Conn) bool {
			ticket.Cancel()
			return to.Send(text("from Approve")) == nil
		},
	}))
	r.track(r.worker, transport.ToEveryone(), text("kept"), transport.Tracking{
		Ack: func(_ any, to *transport.Conn) {
			r.send(p.server, text("from Ack"))
			to.Close(transport.CodeNormal, "")
		},
	})
	r.Run(time.Second)
	d.want(t, nil, "done")
	wantTexts(t, p.client.texts(), "kept", "from Approve", "from Ack")
	wantCode(t, p.client, transport.CodeNormal)
}

func TestLastTryGetsItsGraceWhenPacketsOvertakeIt(t *testing.T) {
	r, p := connected(t, netsim.Conditions{Latency: 25 * ms, Jitter: 30 * ms})
	const count = 300
	acked, failed := 0, 0
	for n := range count {
		_, err := r.worker.Track(transport.To(p.server.Conn), transport.Message{Body: numbered(n, 600)}, transport.Tracking{
			Tries: 1,
			Ack:   func(any, *transport.Conn) { acked++ },
			Fail:  func(any, *transport.Conn, error) { failed++ },
		})
		if err != nil {
			t.Fatal(err)
		}
		r.Run(10 * ms)
	}
	r.Run(time.Second)
	if acked != count {
		t.Fatalf("on a link that loses nothing, %d sends were acknowledged and %d failed", acked, failed)
	}
	wantNumbered(t, p.client.got, count, 600)
}

// Settle implements transport.Fate.
func (d *diary) Settle(to *transport.Conn, acked bool) {
	d.lines = append(d.lines, fmt.Sprint(d.names[to], " ", acked))
}

func TestSendOnceReportsEachFateOnce(t *testing.T) {
	r, a, b, c := trio(t)
	d := newDiary(a, b, c)
	once := func(p *pair, size int) {
		r.worker.SendOnce(p.server.Conn, nil, make([]byte, size), d)
		r.Run(2 * time.Second)
	}
	once(a, 1)
	once(a, 5000)
	once(a, transport.MaxPayload+1)
	dropLarge(b.host.Down, 300, 1)
	once(b, 400)
	c.client.Close(transport.CodeNormal, "")
	r.Run(time.Second)
	once(c, 1)
	a.server.Move(r.server.NewHub(r.pass))
	once(a, 1)
	r.worker.SendOnce(b.server.Conn, nil, nil, d)
	b.server.Move(r.server.NewHub(r.pass))
	r.Run(time.Second)
	d.want(t, nil, "a true", "a true", "a false", "b false", "c false", "a false", "b false")
}
