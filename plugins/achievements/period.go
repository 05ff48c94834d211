package main

import "time"

const (
	secondsADay = 24 * 60 * 60
	// unixDay is the number of 1 January 1970, which leaves 0 to mean never.
	unixDay = 719_163
)

// day numbers the dates of the settings' time zone, so that a change of zone or
// of the clocks makes no day come twice.
type day int32

func (b *book) dayOf(t time.Time) day {
	_, offset := t.In(b.zone).Zone()
	return day((t.Unix() + int64(offset) + unixDay*secondsADay) / secondsADay)
}

func (d day) date() time.Time { return time.Unix(int64(d-unixDay)*secondsADay, 0).UTC() }

// period is the days from start up to end. A rule that never resets has the zero period.
type period struct{ start, end day }

func (b *book) periodOf(r *rule, d day) period {
	switch r.Resets {
	case RepeatDaily:
		return period{d, d + 1}
	case RepeatWeekly:
		d -= day(d.date().Weekday()-b.weekStart+7) % 7
		return period{d, d + 7}
	}
	return period{}
}

// ends returns the period's end in Unix seconds, or 0.
func (b *book) ends(p period) int64 {
	if p.end == 0 {
		return 0
	}
	year, month, date := p.end.date().Date()
	return time.Date(year, month, date, 0, 0, 0, 0, b.zone).Unix()
}

func (p period) name() string {
	if p.start == 0 {
		return ""
	}
	return p.start.date().Format(time.DateOnly)
}
