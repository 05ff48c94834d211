//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/thwonk-host/thwonk/plugins/arena/arenatypes"
	"github.com/thwonk-host/thwonk/plugins/arena/bot"
	"github.com/thwonk-host/thwonk/sdk/client"
)

func init() { children["arena-bots"] = runArenaBots }

// arenaBots is whole clients. Those of a room decide by what its first one sees.
type arenaBots struct {
	rooms                 atomic.Pointer[[]*botRoom]
	shots, kills, unlocks atomic.Int64
}

type botRoom struct {
	clients []*client.Client
	bots    []*bot.Bot
	view    bot.View
}

func runArenaBots([]string) error {
	var (
		b     arenaBots
		rooms []*botRoom
	)
	b.rooms.Store(new([]*botRoom))
	go b.play()
	return answer(func(order botOrder) botCounts {
		for len(rooms) < order.Rooms {
			rooms = append(rooms, b.join(order.URL, len(rooms), order.Tokens[len(rooms)*arenaRoomSize:][:arenaRoomSize]))
			b.rooms.Store(new(rooms))
		}
		counts := botCounts{
			Microseconds: float64(processTime().Microseconds()),
			Shots:        float64(b.shots.Load()), Kills: float64(b.kills.Load()), Unlocks: float64(b.unlocks.Load()),
		}
		for _, room := range rooms {
			for _, c := range room.clients[:order.Look] {
				counts.Looks = append(counts.Looks, lookAt(c))
			}
		}
		return counts
	})
}

func (b *arenaBots) join(url string, number int, tokens []string) *botRoom {
	room := &botRoom{clients: make([]*client.Client, len(tokens)), bots: make([]*bot.Bot, len(tokens))}
	var joining sync.WaitGroup
	for i, token := range tokens {
		joining.Go(func() {
			c, err := client.Dial(context.Background(), url, client.Options{Token: token, Room: fmt.Sprint("room", number), NoMirror: i >= decoders, Setup: func(c *client.Client) {
				c.OnJSON("achievements.Unlocked", func(string, []byte) { b.unlocks.Add(1) })
				if i == 0 {
					b.watch(c)
				}
			}})
			fatal(err)
			room.clients[i], room.bots[i] = c, bot.New(c.Account(), uint64(number*len(tokens)+i))
		})
	}
	joining.Wait()
	return room
}

// watch counts what happens in a client's room.
func (b *arenaBots) watch(c *client.Client) {
	client.On(c, func(arenatypes.Kill) { b.kills.Add(1) })
	c.OnObject("arena.Shot", func(e client.Event) {
		if e.Kind == client.Added {
			b.shots.Add(1)
		}
	})
}

// play gives each turn to one seat of every room, so that inputs are spread over the tick.
func (b *arenaBots) play() {
	start, turns := time.Now(), 0
	for range time.Tick(time.Millisecond) {
		due := int(time.Since(start) * arenaRoomSize / arenaTick)
		for turns = max(turns, due-arenaRoomSize); turns < due; turns++ {
			seat := turns % arenaRoomSize
			for i, room := range *b.rooms.Load() {
				if seat == i%arenaRoomSize {
					room.view = bot.See(room.clients[0].Mirror())
				}
				fatal(room.clients[seat].Send(room.bots[seat].Steer(room.view)))
			}
		}
	}
}

func lookAt(c *client.Client) (l look) {
	round := bot.See(c.Mirror()).Round
	for _, fighter := range client.All[arenatypes.FighterFields](c.Mirror()) {
		f := fighter.Fields
		l.Fighters++
		if at := f.Position; at.X < 0 || at.X > round.Size.X || at.Y < 0 || at.Y > round.Size.Y || f.Health > round.FullHealth {
			l.Astray++
		}
		if fighter.Visible("ammo") {
			l.Secrets++
		}
		if f.Account == c.Account() {
			l.Kills = float64(f.Kills)
		}
	}
	for _, object := range c.Mirror().All("achievements.Progress") {
		var progress struct {
			Achievement string
			Value       float64
		}
		if fatal(json.Unmarshal(object.JSON(), &progress)); progress.Achievement == "centurion" {
			l.Credited = progress.Value
		}
	}
	var newest int64
	for _, shot := range client.All[arenatypes.ShotFields](c.Mirror()) {
		newest = max(newest, shot.Fields.Fired)
	}
	if round.Playing {
		l.AgeMS = float64(time.Now().UnixMilli() - newest)
	}
	return l
}
