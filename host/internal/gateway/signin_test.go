package gateway_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/thwonk-host/thwonk/host/internal/dispatch"
	"github.com/thwonk-host/thwonk/host/internal/gateway"
	"github.com/thwonk-host/thwonk/host/internal/gateway/testdata/game"
	"github.com/thwonk-host/thwonk/host/transport"
	"github.com/thwonk-host/thwonk/host/transport/session"
	"github.com/thwonk-host/thwonk/host/transport/udp"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

func TestABackendsTokenSignsInAndNoTokenIsLogged(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.install(r.door())
	claims := jwt.MapClaims{"sub": "ann", "exp": time.Now().Add(time.Hour).Unix(), "plan": "gold"}
	good, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(secret)
	r.must(err)
	foreign, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("the secret of some other server"))
	r.must(err)

	_, err = r.dial(client.Options{Token: foreign})
	wantError(t, err, client.ErrUnauthorized, "not signed with this server's secret")
	c, err := r.dial(client.Options{Token: good})
	r.must(err)
	if c.Account() != "ann" || c.Room() != "main" {
		t.Errorf("signed in as %s in %s", c.Account(), c.Room())
	}
	c.Close()
	r.want("ann joined main", "ann left: the client left")
	log := r.log.String()
	for _, part := range append(strings.Split(good+"."+foreign, "."), string(secret)) {
		if strings.Contains(log, part) || !strings.Contains(log, "a sign-in was refused") {
			t.Fatalf("the log should have the refusal and not %s:\n%s", part, log)
		}
	}
}

func TestAGuestIsItsKey(t *testing.T) {
	t.Parallel()
	r, dir := start(t, gateway.Config{Guests: true}), t.TempDir()
	accountOf := func(r *rig, file string) (string, error) {
		key, err := client.LoadGuestKey(filepath.Join(dir, file))
		r.must(err)
		c, err := r.dial(client.Options{GuestKey: key})
		if err != nil {
			return "", err
		}
		return c.Account(), nil
	}
	first, _ := accountOf(r, "a")
	again, _ := accountOf(r, "a")
	other, _ := accountOf(r, "b")
	if first != again || first == other || !strings.HasPrefix(other, "guest:") {
		t.Errorf("the accounts are %q, %q and %q", first, again, other)
	}
	_, err := accountOf(start(t, gateway.Config{}), "a")
	wantError(t, err, client.ErrUnauthorized, "accepts no guests")

	key, err := client.LoadGuestKey(filepath.Join(dir, "a"))
	r.must(err)
	var elsewhere session.SignIn
	elsewhere.SignAsGuest(key, r.dialBare().Conn.Binding())
	b := r.dialBare()
	b.send(elsewhere.Append(nil))
	b.wantClosed(session.CodeUnauthorized, "signature")
}

func TestBadSignInsAreToldWhy(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Guests: true})
	token := r.token("ann")
	for _, c := range []struct {
		frame []byte
		code  transport.Code
		text  string
	}{
		{nil, transport.CodeProtocol, "must be a sign-in"},
		{session.Frame{Kind: session.KindSync, Tag: 1}.Append(nil), transport.CodeProtocol, "must be a sign-in"},
		{session.SignIn{Token: token}.Append(nil)[:20], transport.CodeProtocol, "cut short"},
		{[]byte{byte(session.KindSignIn), 2}, session.CodeOutdated, "session version 2"},
		{session.SignIn{}.Append(nil), session.CodeUnauthorized, "needs a token or a guest key"},
		{session.SignIn{Token: token, GuestKey: "k"}.Append(nil), session.CodeUnauthorized, "not both"},
		{session.SignIn{GuestKey: "short"}.Append(nil), session.CodeUnauthorized, "signature"},
		{session.SignIn{Token: token, Room: "a\nb"}.Append(nil), session.CodeDenied, "control characters"},
	} {
		b := r.dialBare()
		b.send(c.frame)
		b.wantClosed(c.code, c.text)
	}
}

func TestASecondSignInReplacesTheFirstEvenOnAFullServer(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{MaxPlayers: 1})
	r.install(r.door())
	first := r.join("ann", "")
	_, err := r.dial(client.Options{Token: r.token("bob")})
	wantError(t, err, client.ErrFull, "limit of 1 players")
	second := r.join("ann", "cellar")
	first.wantClosed(client.ErrReplaced, "signed in elsewhere")
	second.Close()
	r.want("ann joined main", "ann left: the account has signed in elsewhere", "ann joined cellar", "ann left: the client left")
	r.eventually("the seat came free", func() bool {
		_, err := r.dial(client.Options{Token: r.token("bob")})
		return err == nil
	})
}

func TestMinimumClientVersion(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{MinClientVersion: "1.9.0"})
	for version, welcome := range map[string]bool{
		"1.9": true, "v1.9.0+abc": true, "1.10": true, "2": true, "1.9.1-rc1": true,
		"": false, "1.8.99": false, "1": false, "1.9.0-rc1": false, "dev": false,
	} {
		if _, err := r.dial(client.Options{Token: r.token("ann"), Version: version}); welcome {
			r.must(err)
		} else {
			wantError(t, err, client.ErrOutdated, "1.9.0 or later")
		}
	}
}

func TestListenRefusesBadSettings(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	for text, config := range map[string]gateway.Config{
		"at least 32":      {TokenSecret: []byte("short")},
		"such as 1.4.2":    {MinClientVersion: "newest"},
		"not be negative":  {BytesPerSecond: -1},
		"listen udp 127.0": {Listen: r.gateway.URL().Address},
	} {
		_, err := gateway.Listen(r.engine, config)
		wantError(t, err, nil, text)
	}
}

func TestEveryWayOutReleasesTheRoom(t *testing.T) {
	t.Parallel()
	r := startWith(t, gateway.Config{}, dispatch.Limits{RoomLinger: time.Millisecond, Rooms: 2})
	p, in := r.game(script{"fail": func(*plugin.Tx) { panic("as asked") }})
	plugin.OnJoin(plugin.Guard, func(_ *plugin.Tx, m plugin.Join) error {
		if m.Account == "eve" {
			return plugin.Veto("banned\x1b[2J")
		}
		return nil
	}, in)
	plugin.OnUnload(plugin.Observe, func(tx *plugin.Tx, _ plugin.Unload) error { return r.note("%s closed", tx.Room()) }, in)
	r.install(p)

	_, err := r.dial(client.Options{Token: r.token("eve"), Room: "vetoed"})
	wantError(t, err, client.ErrDenied, `banned\x1b[2J`)
	r.want("vetoed closed")

	ann := r.join("ann", "left")
	_, err = r.dial(client.Options{Token: r.token("bob"), Room: "one too many"})
	wantError(t, err, client.ErrFull, "limit of 2 rooms")
	ann.Close()
	r.want("left closed")

	r.join("ann", "replaced")
	r.join("ann", "main")
	r.want("replaced closed")

	b := r.dialBare()
	b.send(session.SignIn{Token: r.token("bob"), Room: "hasty"}.Append(nil))
	b.Conn.Close(transport.CodeNormal, "")
	b.until(func() bool { return len(r.notes) > 0 })
	r.want("hasty closed")

	b = r.dialBare()
	b.send(session.SignIn{Token: r.token("bob"), Room: "garbled"}.Append(nil))
	b.send([]byte{200})
	b.wantClosed(transport.CodeProtocol, "kind 200")
	r.want("garbled closed")

	r.join("bob", "stopped")
	r.gateway.Close()
	r.want("stopped closed")
}

func TestMessagesBehindTheSignInWaitForTheJoin(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{Transport: rough})
	p, in := r.game(nil)
	game.OnPing(plugin.Observe, func(tx *plugin.Tx, m game.Ping) error { return r.note("ping %d from %s", m.N, tx.Sender()) }, in)
	r.install(p, r.door())
	b := r.dialBare()
	b.send(session.SignIn{Token: r.token("ann"), Room: "new"}.Append(nil))
	b.send(frameOf(game.Ping{N: 1}, 0))
	b.send(frameOf(game.Ping{N: 2}, 0))
	frames := b.upTo(session.KindMessage)
	if before := frames[len(frames)-2].Kind; before != session.KindWelcome {
		t.Errorf("the first message came after a frame of kind %d", before)
	}
	r.want("ann joined new", "ping 1 from ann", "ping 2 from ann")
}

func TestAResumeKeepsThePlayerAndATimeOutDoesNot(t *testing.T) {
	t.Parallel()
	for name, grace := range map[string]time.Duration{"resume": patience, "time-out": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, gateway.Config{Transport: udp.Config{Config: transport.Config{Timeout: 2500 * time.Millisecond, Grace: grace}}})
			p, _ := r.game(script{"greet": func(tx *plugin.Tx) { tx.Send("ann", game.Pong{N: 1}) }})
			r.install(p, r.door())
			var ann *player
			link := r.relayed(func() { ann = r.join("ann", "") })
			link.cut.Store(true)
			bob := r.join("bob", "")
			bob.do("greet")
			r.must(ann.Send(game.Ping{N: 2}))
			r.want("ann joined main", "bob joined main")
			ann.want("link false")
			if grace != patience {
				ann.wantClosed(client.ErrTimeout, "nothing was heard")
				r.want("ann left: the link was lost")
				return
			}
			link.cut.Store(false)
			ann.want("link true", pong(1), pong(2))
			ann.wantNoMore()
			ann.Close()
			r.want("ann left: the client left")
		})
	}
}

func TestCloseTellsEveryClientWhy(t *testing.T) {
	t.Parallel()
	r := start(t, gateway.Config{})
	r.install(r.door())
	players := []*player{r.join("ann", ""), r.join("bob", "cellar")}
	b := r.dialBare()
	b.until(func() bool { return b.Conn.Stats().PacketsReceived > 0 })
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(r.gateway.Close)
	b.wantClosed(session.CodeShutdown, "stopping")
	for _, p := range players {
		p.wantClosed(client.ErrShutdown, "stopping")
	}
}

func TestCloseAmidSignInsLeavesNobodySeated(t *testing.T) {
	t.Parallel()
	r := startWith(t, gateway.Config{}, dispatch.Limits{RoomLinger: time.Millisecond, Rooms: 41})
	r.install(r.door())
	var dialling sync.WaitGroup
	ctx, giveUp := context.WithCancel(r.ctx)
	defer dialling.Wait()
	defer giveUp()
	for i := range 40 {
		options := client.Options{Token: r.token(fmt.Sprint("p", i)), Room: fmt.Sprint("room", i), Timeout: patience}
		dialling.Go(func() {
			if c, err := client.Dial(ctx, r.url, options); err == nil {
				<-ctx.Done()
				c.Close()
			}
		})
	}
	next(t, r.notes)
	r.gateway.Close()
	for i := range 40 {
		r.eventually("every room closed", func() bool {
			_, err := r.engine.Hold(fmt.Sprint("other", i))
			return err == nil
		})
	}
}
