package main

import (
	"math"
	"strings"
	"time"

	types "github.com/thwonk-host/thwonk/plugins/leaderboard/leaderboardtypes"
	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// count runs where the scorer's account is, online or not.
func (b board) count(tx *plugin.Tx, m plugin.Dynamic) error {
	account := tx.Account()
	if account == "" || (b.Unless != "" && field(m, b.Unless) == any(account)) {
		return nil
	}
	value := b.value(m)
	for _, period := range b.Periods {
		sheet := sheetName(b.Name, period, b.firstDay(tx.Now(), period, 0))
		entry, ok := types.FindEntry(tx, account, sheet)
		switch {
		case !ok:
			dropExpired(tx)
			entry = types.NewEntry(tx, account, sheet)
			entry.SetScore(value)
			if period != types.PeriodEver {
				entry.SetExpires(b.start(tx.Now(), period, 2).Unix())
			}
		case b.Keep == types.KeepSum:
			entry.SetScore(max(-math.MaxFloat64, min(entry.Score()+value, math.MaxFloat64)))
		case b.Keep == types.KeepHighest && value > entry.Score(), b.Keep == types.KeepLowest && value < entry.Score():
			entry.SetScore(value)
		}
	}
	return nil
}

// field follows a path such as "lap.seconds".
func field(m plugin.Dynamic, path string) (value any) {
	value = m.Fields
	for name := range strings.SplitSeq(path, ".") {
		fields, _ := value.(map[string]any)
		value = fields[name]
	}
	return value
}

func (b board) value(m plugin.Dynamic) float64 {
	switch v := field(m, b.Value).(type) {
	case int64:
		return float64(v)
	case uint64:
		return float64(v)
	case float64:
		return v
	}
	// The board names no field, since the host has checked that any is a number.
	return 1
}

// dropExpired keeps an account's entries from piling up, period after period.
func dropExpired(tx *plugin.Tx) {
	for entry := range types.EachEntry(tx, tx.Account()) {
		if entry.Expires() != 0 && entry.Expires() <= tx.Now().Unix() {
			entry.Destroy()
		}
	}
}

// start returns noon on the first day of the period that is shift periods from
// now. Midnight is no good, since some changes of the clocks skip it.
func (b board) start(now time.Time, period types.Period, shift int) time.Time {
	now = now.In(b.zone)
	year, month, day := now.Date()
	switch period {
	case types.PeriodDay:
		day += shift
	case types.PeriodWeek:
		day += 7*shift - int(now.Weekday()+7-time.Monday)%7
	case types.PeriodMonth:
		month, day = month+time.Month(shift), 1
	}
	return time.Date(year, month, day, 12, 0, 0, 0, b.zone)
}

func (b board) firstDay(now time.Time, period types.Period, shift int) string {
	if period == types.PeriodEver {
		return ""
	}
	return b.start(now, period, shift).Format(time.DateOnly)
}

func sheetName(board string, period types.Period, firstDay string) string {
	return board + "/" + period.String() + "/" + firstDay
}
