package main

import (
	"errors"
	"slices"

	types "github.com/thwonk-host/thwonk/plugins/leaderboard/leaderboardtypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// maxAsking is how many of one player's questions may wait for the store.
const maxAsking = 8

func (all boards) top(tx *plugin.Tx, m types.Top) error {
	b, known := all[m.Board]
	answer := types.Standings{Board: m.Board, Period: m.Period}
	switch {
	case tx.Origin() != plugin.FromClient:
		return errors.New("standings go to a client, so only a client can ask for them")
	case !known:
		answer.Problem = "there is no such board"
	case !slices.Contains(b.Periods, m.Period):
		answer.Problem = "the board does not keep that period"
	case len(types.AskingWithAccount(tx, tx.Account())) >= maxAsking:
		answer.Problem = "too many questions at once: wait for the answers"
	}
	if answer.Problem != "" {
		tx.Reply(answer)
		return nil
	}

	shift := 0
	if m.Previous {
		shift = -1
	}
	asking := types.NewAsking(tx)
	asking.SetAccount(tx.Account())
	asking.SetBoard(b.Name)
	asking.SetPeriod(m.Period)
	asking.SetStart(b.firstDay(tx.Now(), m.Period, shift))
	asking.SetLimit(m.Limit)
	if own, ok := types.FindEntry(tx, tx.Account(), sheetOf(asking)); ok {
		asking.SetRanking(true)
		asking.SetScore(own.Score())
	}
	b.ask(tx, asking)
	return nil
}

func sheetOf(asking types.Asking) string {
	return sheetName(asking.Board(), asking.Period(), asking.Start())
}

// ask puts the next query that a question needs.
func (b board) ask(tx *plugin.Tx, asking types.Asking) {
	query := types.EntryByScore().Where(types.EntryBySheet().Is(sheetOf(asking)))
	if b.Keep != types.KeepLowest {
		query = query.Descending()
	}
	if asking.Ranking() {
		query.Rank(tx, uint64(asking.Ref()), asking.Score())
	} else {
		query.Page(0, int(asking.Limit())).Find(tx, uint64(asking.Ref()))
	}
}

func (all boards) found(tx *plugin.Tx, found plugin.Found, rows []plugin.Row[types.EntryFields]) error {
	asking, ok := types.GetAsking(tx, plugin.Ref(found.Tag))
	if !ok {
		return nil
	}
	answer := types.Standings{Board: asking.Board(), Period: asking.Period(), Start: asking.Start()}
	switch {
	case found.Failed:
		answer.Problem = "the store could not answer: ask again later"
	case asking.Ranking():
		asking.SetRanking(false)
		asking.SetRank(found.Number)
		all[asking.Board()].ask(tx, asking)
		return nil
	default:
		answer.Own = types.Place{Rank: asking.Rank(), Account: asking.Account(), Score: asking.Score()}
	}
	for i, row := range rows {
		place := types.Place{Rank: int64(i + 1), Account: row.Owner, Score: row.Fields.Score}
		if i > 0 && place.Score == answer.Places[i-1].Score {
			place.Rank = answer.Places[i-1].Rank
		}
		answer.Places = append(answer.Places, place)
	}
	tx.Send(asking.Account(), answer)
	asking.Destroy()
	return nil
}

// forgetQuestions drops those whose answers came while the plugin was removed.
func forgetQuestions(tx *plugin.Tx, m plugin.Load) error {
	if !m.Reload {
		for asking := range types.EachAsking(tx) {
			asking.Destroy()
		}
	}
	return nil
}
