package main

import (
	"errors"
	"log"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// pageSize keeps a Listed well under the size of a message.
const pageSize = 500

// credit applies one message's hits to tx.Account. An unlock is in the same
// transaction as the tier that records it, and so happens once.
func (b *book) credit(tx *plugin.Tx, hits []Hit) {
	b.review(tx)
	// The message that completes a prerequisite does not count for what needs it.
	hits = slices.DeleteFunc(hits, func(hit Hit) bool {
		r := b.byID[hit.Rule]
		return r == nil || r.Kind == KindAll || !b.available(tx, r)
	})
	for _, hit := range hits {
		r, today := b.byID[hit.Rule], b.dayOf(time.UnixMilli(hit.Time))
		if hit.Reset {
			if p, found := FindProgress(tx, tx.Account(), r.id); found && int(p.Tier()) < len(r.Tiers) && p.Started() {
				restart(p)
				b.show(r, p)
			}
		} else if p, open := b.progress(tx, r, today); open {
			r.add(p, hit)
			b.settle(tx, r, p, today)
		}
	}
}

func completedOn(tx *plugin.Tx, id string) day {
	if p, found := FindProgress(tx, tx.Account(), id); found {
		return day(p.Completed())
	}
	return 0
}

func (b *book) available(tx *plugin.Tx, r *rule) bool {
	return !slices.ContainsFunc(r.Needs, func(id string) bool { return completedOn(tx, id) == 0 })
}

// progress returns the account's progress in today's period, and whether there is
// anything left to earn in it.
func (b *book) progress(tx *plugin.Tx, r *rule, today day) (p Progress, open bool) {
	p = EnsureProgress(tx, tx.Account(), r.id)
	period := b.periodOf(r, today)
	switch {
	case r.Resets == RepeatNever:
	case day(p.Period()) >= period.end:
		log.Printf("achievement %q passes over a message of %s, since %q has progress in a later period", r.id, period.name(), tx.Account())
		return p, false
	case day(p.Period()) < period.start:
		restart(p)
		p.SetPeriod(int32(period.start))
		p.SetTier(0)
	}
	if p.Measure() != r.measure {
		restart(p)
		p.SetMeasure(r.measure)
	}
	return p, int(p.Tier()) < len(r.Tiers)
}

func restart(p Progress) {
	if p.Started() {
		p.SetStarted(false)
		p.SetTally(0)
		p.SetMarks(nil)
		p.SetTimes(nil)
	}
}

func (r *rule) add(p Progress, hit Hit) {
	if p.Match() != hit.Match {
		restart(p)
		p.SetMatch(hit.Match)
	}
	tally := p.Tally()
	switch r.Kind {
	case KindSum:
		tally = max(-math.MaxFloat64, min(tally+hit.Amount, math.MaxFloat64))
	case KindBest:
		if !p.Started() || r.reaches(hit.Amount, tally) {
			tally = hit.Amount
		}
	case KindDistinct:
		if marks := p.Marks(); !slices.Contains(marks, hit.Mark) && len(marks) < maxDistinctGoal {
			p.SetMarks(append(marks, hit.Mark))
			tally++
		}
	case KindWindow:
		tally = r.addToWindow(p, hit.Time)
	default:
		tally++
	}
	p.SetTally(tally)
	p.SetStarted(true)
}

// addToWindow returns the most hits in any window that holds the new one, which
// need not be the latest.
func (r *rule) addToWindow(p Progress, now int64) float64 {
	times, width := p.Times(), r.within.Milliseconds()
	at, _ := slices.BinarySearch(times, now)
	times = slices.Insert(times, at, now)
	most := 0
	for first, start := range times[:at+1] {
		if now-start <= width {
			end, _ := slices.BinarySearch(times, start+width+1)
			most = max(most, end-first)
		}
	}
	// Two windows' worth is kept, for hits that come up to one window late.
	stale, _ := slices.BinarySearch(times, times[len(times)-1]-2*width)
	p.SetTimes(times[max(stale, len(times)-2*int(math.Ceil(r.lastGoal()))):])
	return float64(most)
}

// settle unlocks each tier that the tally has reached.
func (b *book) settle(tx *plugin.Tx, r *rule, p Progress, today day) {
	before := p.Tier()
	for p.Started() && int(p.Tier()) < len(r.Tiers) && r.reaches(p.Tally(), r.next(p.Tier()).Goal) {
		p.SetTier(p.Tier() + 1)
		b.unlock(tx, r, p)
	}
	b.show(r, p)
	// With no new tier, it can still have been completed by the removal of one.
	if int(p.Tier()) >= len(r.Tiers) && (p.Tier() > before || p.Completed() == 0) {
		p.SetCompleted(max(p.Completed(), int32(today)))
		for _, whole := range r.wholes {
			b.gather(tx, whole, today)
		}
	}
}

func (b *book) unlock(tx *plugin.Tx, r *rule, p Progress) {
	tier, score := r.Tiers[p.Tier()-1], MyScore(tx)
	score.SetPoints(score.Points() + uint64(tier.Points))
	score.SetUnlocks(score.Unlocks() + 1)
	unlocked := Unlocked{
		Account: tx.Account(), Achievement: r.id, Title: tier.Title, Tier: p.Tier(), Tiers: uint8(len(r.Tiers)),
		Points: tier.Points, Total: score.Points(), Period: b.periodOf(r, day(p.Period())).name(),
	}
	tx.Emit(unlocked)
	tx.Send(unlocked.Account, unlocked)
	if len(tier.Reward) > 0 {
		tx.Emit(Rewarded{Account: unlocked.Account, Achievement: r.id, Tier: unlocked.Tier, Reward: tier.Reward})
	}
}

// show fills in what the account's client sees.
func (b *book) show(r *rule, p Progress) {
	if r.Hidden && p.Tier() == 0 && p.Completed() == 0 {
		return
	}
	if p.Achievement() == "" {
		p.SetAchievement(r.id)
	}
	p.SetValue(p.Tally())
	p.SetGoal(r.next(p.Tier()).Goal)
	p.SetTiers(uint8(len(r.Tiers)))
	p.SetEnds(b.ends(b.periodOf(r, day(p.Period()))))
}

// gather counts the completed parts of a rule of kind all.
func (b *book) gather(tx *plugin.Tx, r *rule, today day) {
	parts, since := 0, max(1, b.periodOf(r, today).start)
	for _, id := range r.Of {
		if completedOn(tx, id) >= since {
			parts++
		}
	}
	if parts == 0 || !b.available(tx, r) {
		return
	}
	if p, open := b.progress(tx, r, today); open {
		p.SetTally(float64(parts))
		p.SetStarted(true)
		b.settle(tx, r, p, today)
	}
}

// current says whether stored progress still counts today.
func (b *book) current(r *rule, p Progress, today day) bool {
	return day(p.Period()) >= b.periodOf(r, today).start
}

// review holds an account against the rules once after each edit, which may have
// lowered a goal or added a rule of kind all.
func (b *book) review(tx *plugin.Tx) {
	score := MyScore(tx)
	if score.Edition() == b.edition {
		return
	}
	score.SetEdition(b.edition)
	today, wholes := b.dayOf(tx.Now()), []*rule(nil)
	for _, p := range slices.Collect(EachProgress(tx, tx.Account())) {
		r := b.byID[p.Rule()]
		if r == nil {
			continue
		}
		if wholes = append(wholes, r.wholes...); r.Kind != KindAll && b.current(r, p, today) {
			if p.Measure() != r.measure {
				restart(p)
			}
			b.settle(tx, r, p, today)
		}
	}
	slices.SortFunc(wholes, func(a, b *rule) int { return strings.Compare(a.id, b.id) })
	for _, whole := range slices.Compact(wholes) {
		b.gather(tx, whole, today)
	}
}

func (b *book) list(tx *plugin.Tx, m List) error {
	if tx.Account() == "" {
		return errors.New("say whose achievements to list, by sending this to an account")
	}
	b.review(tx)
	page, today := Listed{Total: MyScore(tx).Points()}, b.dayOf(tx.Now())
	for _, r := range b.rules {
		if r.id <= m.After {
			continue
		}
		if len(page.Entries) == pageSize {
			page.Next = page.Entries[pageSize-1].Achievement
			break
		}
		entry := Entry{Achievement: r.id, Description: r.Description, Tiers: uint8(len(r.Tiers))}
		p, found := FindProgress(tx, tx.Account(), r.id)
		if r.Hidden && (!found || p.Tier() == 0 && p.Completed() == 0) {
			continue
		}
		if found && b.current(r, p, today) {
			entry.Value, entry.Tier = p.Tally(), p.Tier()
		}
		next := r.next(entry.Tier)
		entry.Title, entry.Goal, entry.Points = next.Title, next.Goal, next.Points
		page.Entries = append(page.Entries, entry)
	}
	tx.Reply(page)
	return nil
}
