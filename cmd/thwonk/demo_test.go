package main

import (
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/thwonk-host/thwonk/internal/browsertest"
	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/chat/chattypes"
	"github.com/thwonk-host/thwonk/plugins/demo"
	"github.com/thwonk-host/thwonk/sdk/client"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

const (
	// The browser's player has markup for a name.
	ann = "<i>Ann</i>"
	// bareArena is small, with nothing in the way and no end.
	bareArena = "width = 400\nheight = 400\npillars = 0\npickups = 0\nround_seconds = 86400\nscore_limit = 100000\nspeed = 220\n"
)

// demoVisit is one person's time with thwonk demo.
type demoVisit struct {
	*desk
	page     demoPage
	network  *relay
	terminal *console
	address  string
	bob      *udpPlayer
}

// TestDemo is one story, since a build and a browser are too dear to have for each part.
func TestDemo(t *testing.T) {
	v := &demoVisit{desk: newDesk(t)}
	v.page, v.network = demoPage{browsertest.Open(t)}, newRelay(t)
	if err := demo.Write(v.dir+"/"+demoFolder, false); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(v.dir+"/"+demoFolder+"/arena/arena.toml", []byte(bareArena), 0o600); err != nil {
		t.Fatal(err)
	}
	v.terminal = v.open("thwonk demo --port 0 --bots 0")
	v.terminal.expect(`building achievements \(4 of 4\)`)
	file, old, with := v.readWelcome()
	v.bob = v.joinDemo("bob")
	v.open("thwonk demo --port 0").expect("a demo is already running in " + demoFolder)

	v.join()
	fighter := v.bob.fighter(ann).ID
	v.moveAndAim()
	v.chat()
	v.hunt()
	v.changeTheRules(file, old, with)
	v.loseTheLink()
	v.playOnAPhone()
	if now := v.bob.fighter(ann).ID; now != fighter {
		t.Errorf("fighter %v became %v, so the browser joined again", fighter, now)
	}
	v.interrupt()
	v.returnWithoutGo()
}

func (v *demoVisit) readWelcome() (file, old, with string) {
	v.address = v.terminal.expect(`Play at  (http://127\.0\.0\.1:\d+)$`)
	v.network.leadTo(v.address)
	return v.terminal.expect(`open (\S+):\d+ and`), v.terminal.expect(`change  (.+)`), v.terminal.expect(`to  (.+)`)
}

func (v *demoVisit) join() {
	token := v.terminal.expect(`/#token=(\w+)`)
	v.page.Do(chromedp.Navigate("http://" + v.network.Addr().String()))
	v.page.reads("#rules-state", "Live")
	browsertest.Eval[bool](v.page.Page, recordPassingTexts)
	browsertest.Eval[bool](v.page.Page, drawSparingly)
	if status := browsertest.Eval[string](v.page.Page, `fetch("status").then(r => r.text())`); strings.Contains(status, token) {
		v.Error("the page is told the admin token")
	}
	v.page.Do(chromedp.Focus("#name"), chromedp.KeyEvent("bot:Zap"+kb.Enter))
	v.page.reads("#join-problem", "no colon")
	v.page.Do(chromedp.Evaluate[chromedp.Void](`document.getElementById("name").select()`), chromedp.KeyEvent(ann+kb.Enter))
	v.page.reads("#scores li.mine", ann)
	v.page.reads("#scores li", "bob")
	v.page.reads("#health", "100")
	v.bob.sees(ann, "spawned", func(f arenatypes.FighterFields) bool { return f.Health > 0 })
}

// ownFighterX is the middle of the player's gold on the canvas, as a part of its width.
const ownFighterX = `(() => {
	const canvas = document.getElementById("arena"), {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
	let sum = 0, count = 0;
	for (let i = 0; i < data.length; i += 4) {
		if (data[i] == 0xff && data[i+1] == 0xd2 && data[i+2] == 0x3f) sum += i / 4 % canvas.width, count++;
	}
	return sum / count / canvas.width;
})()`

func (v *demoVisit) moveAndAim() {
	v.page.key(input.DispatchKeyEventTypeKeyDown, "KeyD")
	v.bob.sees(ann, "reached the right wall", func(f arenatypes.FighterFields) bool { return f.Position.X > 380 })
	v.page.Await(ownFighterX + " > 0.6")
	v.page.key(input.DispatchKeyEventTypeKeyUp, "KeyD")
	v.page.key(input.DispatchKeyEventTypeKeyDown, "ArrowLeft")
	v.bob.sees(ann, "reached the left wall", func(f arenatypes.FighterFields) bool { return f.Position.X < 20 })
	v.page.Await(ownFighterX + " < 0.4")
	v.page.key(input.DispatchKeyEventTypeKeyUp, "ArrowLeft")

	v.page.Do(chromedp.MouseEvent(chromedp.MouseMoved, 5, 300))
	v.bob.sees(ann, "aimed left", func(f arenatypes.FighterFields) bool { return math.Abs(float64(f.Aim)) > math.Pi/2 })
	v.page.Do(chromedp.MouseEvent(chromedp.MouseMoved, 900, 300))
	v.bob.sees(ann, "aimed right", func(f arenatypes.FighterFields) bool { return math.Abs(float64(f.Aim)) < math.Pi/2 })
}

func (v *demoVisit) chat() {
	const markup = `<img src=x onerror="throw 1"> was <b>sad</b>`
	heard := make(chan chattypes.Said, 2)
	defer client.On(v.bob.Client, func(said chattypes.Said) { heard <- said })()
	v.page.key(input.DispatchKeyEventTypeKeyDown, "Enter")
	v.page.Do(chromedp.KeyEvent(markup + kb.Enter))
	v.page.reads("#lines li", ann+markup)
	if _, err := client.Call(v.Context(), v.bob.Client, chattypes.Say{Text: "<script>1</script>"}); err != nil {
		v.Fatal(err)
	}
	if said := <-heard; said.Speaker != ann || said.Text != markup {
		v.Errorf("bob heard %+v", said)
	}
	v.page.reads("#lines li", "bob<script>1</script>")
	if made := browsertest.Eval[int](v.page.Page, `document.querySelectorAll("#lines :is(img, b, script), .who *").length`); made > 0 {
		v.Errorf("players' text made %d elements", made)
	}
	v.page.told("Achievement unlockedSmall talk")
}

func (v *demoVisit) steer(move plugin.Vec2) {
	if err := v.bob.Send(arenatypes.Steer{Move: move}); err != nil {
		v.Fatal(err)
	}
}

// hunt has bob walk into Ann's fire.
func (v *demoVisit) hunt() {
	v.page.button(chromedp.MousePressed, 900, 300)
	v.bob.sees(ann, "scored", func(f arenatypes.FighterFields) bool {
		at := v.bob.fighter("bob").Fields.Position
		v.steer(plugin.Vec2{X: max(-1, min(1, (f.Position.X-at.X)/100)), Y: max(-1, min(1, (f.Position.Y-at.Y)/100))})
		return f.Kills > 0
	})
	v.page.button(chromedp.MouseReleased, 900, 300)
	v.steer(plugin.Vec2{X: 1})

	v.page.told("feed: " + ann + "blasterbob")
	v.page.told("Achievement unlockedFirst blood")
	v.page.reads(`[data-achievement="thwonk"].done`, "Land a hit")
	v.page.Await(`/^[1-9]\d*0\/1000$/.test(document.querySelector('[data-achievement="bruiser"] .count').textContent)`)
	v.page.Do(chromedp.Click(`nav [data-tab="board"]`))
	v.page.reads("#places li.mine", "1"+ann)
	v.page.Do(chromedp.Click(`nav [data-tab="awards"]`))
}

func (v *demoVisit) changeTheRules(file, old, with string) {
	v.page.reads("#hint-file", file)
	v.page.reads("#hint-new", with)
	v.edit(file, old, "Pellets: oops")
	v.terminal.expect(`rules.go:\d+:\d+: undefined: oops`)
	v.terminal.expect("the old rules run on")
	v.page.reads("#problem", "undefined: oops")
	v.page.Shoot("demo-mistake")
	if got := v.bob.widestVolley(); got != 1 {
		v.Fatalf("before the edit, a volley had %d shots", got)
	}

	v.edit(file, "Pellets: oops", with)
	v.terminal.expect("live in")
	v.page.told("Rules reloaded")
	v.page.button(chromedp.MousePressed, 900, 300)
	v.bob.sees(ann, "fired a fan", func(arenatypes.FighterFields) bool { return v.bob.widestVolley() == 7 })
	v.page.button(chromedp.MouseReleased, 900, 300)

	v.edit(demoFolder+"/achievements/achievements.toml", `"Magpie"`, `"Jackdaw"`)
	v.page.reads("#award-list", "Jackdaw")
}

func (v *demoVisit) loseTheLink() {
	v.network.leadTo("")
	v.page.reads("#link", "Link lost")
	v.network.leadTo(v.address)
	v.page.told("Link resumed")
}

func (v *demoVisit) playOnAPhone() {
	v.page.Do(chromedp.EmulateViewport(390, 780, chromedp.EmulateMobile, chromedp.EmulateTouch))
	v.page.reads("nav button", "Chat")
	thumbs := func(push float64) []*input.TouchPoint {
		return []*input.TouchPoint{{X: 80 + push, Y: 300, ID: new(1.0)}, {X: 300, Y: 300 - push, ID: new(2.0)}}
	}
	v.page.touch(input.DispatchTouchEventTypeTouchStart, thumbs(0)...)
	v.page.touch(input.DispatchTouchEventTypeTouchMove, thumbs(60)...)
	v.bob.sees(ann, "ran right, aiming up", func(f arenatypes.FighterFields) bool {
		return f.Position.X > 380 && math.Abs(float64(f.Aim)+math.Pi/2) < 0.1
	})
	v.page.touch(input.DispatchTouchEventTypeTouchEnd)
	if width := browsertest.Eval[int](v.page.Page, "document.body.scrollWidth"); width > 390 {
		v.Errorf("the page is %d pixels wide", width)
	}
}

func (v *demoVisit) interrupt() {
	if err := v.terminal.cmd.Process.Signal(os.Interrupt); err != nil {
		v.Fatal(err)
	}
	if err := v.terminal.cmd.Wait(); err != nil {
		for line := range v.terminal.lines {
			v.Log(line)
		}
		v.Fatal("after Ctrl-C:", err)
	}
	v.network.leadTo("")
	v.page.reads("#link", "The server has gone")
}

// returnWithoutGo lays out a release, and runs it on the same folder.
func (v *demoVisit) returnWithoutGo() {
	v.run(`mkdir -p release/plugins && cp "$(command -v thwonk)" release/`)
	const command = "env PATH=/nowhere release/thwonk demo --port 0 --bots 2"
	v.open(command).expect("needs Go on the PATH, or the plugins folder")
	v.run("cp " + demoFolder + "/" + devDir + "/*.wasm release/plugins/")
	v.edit(demoFolder+"/arena/arena.toml", "pickups = 0", "pickups = 0\ndamage_percent = 0")
	v.terminal = v.open(command)
	file, old, with := v.readWelcome()
	v.page.told("Joined again")
	v.page.reads("#scores .bot", botNames[1])
	v.page.Do(chromedp.Tap(`nav [data-tab="awards"]`))
	v.page.reads(`[data-achievement="small-talk"].done`, "Small talk")

	v.bob = v.joinDemo("bob")
	v.bob.sees(demo.BotPrefix+botNames[0], "fired", func(arenatypes.FighterFields) bool { return v.bob.widestVolley() > 0 })

	// Only the new speed lets a fighter that never dashes go this fast.
	v.edit(file, old, with)
	v.terminal.expect("live in")
	way := float32(1)
	v.bob.sees("bob", "sped up", func(f arenatypes.FighterFields) bool {
		if (f.Position.X-200)*way > 150 {
			way = -way
		}
		v.steer(plugin.Vec2{X: way})
		return f.Velocity.X*way > 300
	})
	v.interrupt()
}

func TestDemoAvoidsPortsThatAreTaken(t *testing.T) {
	tcp, err := net.Listen("tcp", loopback(0))
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	taken := uint16(tcp.Addr().(*net.TCPAddr).Port)
	ports := demoPorts{web: taken, admin: taken, udp: uint16(udp.LocalAddr().(*net.UDPAddr).Port)}
	if got := fmt.Sprintln(ports.addresses()); got != "127.0.0.1:0 127.0.0.1:0 127.0.0.1:0\n" {
		t.Errorf("got %s", got)
	}
	if web, _, _ := ports.withWeb(taken).addresses(); web != tcp.Addr().String() {
		t.Errorf("a port that was asked for became %s", web)
	}
}
