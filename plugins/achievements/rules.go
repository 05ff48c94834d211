package main

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	// maxDistinctGoal and maxWindowGoal follow from the lengths of Progress's lists.
	maxDistinctGoal = 10_000
	maxWindowGoal   = 1_000
)

// rule is a Rule that has been checked. It has at least one tier.
type rule struct {
	Rule
	id string
	// measure changes when a tally made so far would no longer mean anything.
	measure            uint64
	within             time.Duration
	counts, resetsWhen condition
	// wholes lists the rules of kind all that this one may complete.
	wholes []*rule
}

func newBook(settings Settings) (*book, error) {
	zone, err := time.LoadLocation(settings.TimeZone)
	if err != nil || settings.TimeZone == "Local" {
		return nil, fmt.Errorf("time_zone: %q is no time zone; write a name such as Europe/Berlin", settings.TimeZone)
	}
	b := &book{byID: map[string]*rule{}, zone: zone, weekStart: time.Weekday(settings.WeekStarts+1) % 7}
	edition := fnv.New64a()
	for _, id := range slices.Sorted(maps.Keys(settings.Achievement)) {
		r := &rule{Rule: settings.Achievement[id], id: id}
		if err := r.prepare(); err != nil {
			return nil, fmt.Errorf("achievement %q: %w", id, err)
		}
		b.rules, b.byID[id] = append(b.rules, r), r
		fmt.Fprintln(edition, id, r.measure, r.Of, r.Needs, r.Hidden, r.Resets)
		for _, tier := range r.Tiers {
			fmt.Fprintln(edition, tier.Goal)
		}
	}
	b.edition = edition.Sum64()
	done := map[*rule]bool{}
	for _, r := range b.rules {
		if err := b.link(r, done, nil); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// link resolves the achievements that r names. path is those that wait for r.
func (b *book) link(r *rule, done map[*rule]bool, path []string) error {
	if finished, begun := done[r]; finished {
		return nil
	} else if begun {
		return fmt.Errorf("achievement %q waits for itself: %s", r.id, strings.Join(append(path[slices.Index(path, r.id):], r.id), " needs "))
	}
	done[r] = false
	for _, id := range slices.Concat(r.Of, r.Needs) {
		other := b.byID[id]
		if other == nil {
			return fmt.Errorf("achievement %q: there is no achievement %q", r.id, id)
		}
		if err := b.link(other, done, append(path, r.id)); err != nil {
			return err
		}
		if r.Kind == KindAll {
			other.wholes = append(other.wholes, r)
		}
	}
	done[r] = true
	return nil
}

func (r *rule) prepare() (err error) {
	if r.id == "" || strings.ContainsFunc(r.id, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '_' && c != '-' }) {
		return errors.New("an ID is made of letters, digits, _ and -")
	}
	if err := r.checkKeys(); err != nil {
		return err
	}
	if r.Kind == KindWindow {
		if r.within, err = time.ParseDuration(r.Within); err != nil || r.within < time.Millisecond {
			return fmt.Errorf(`within is %q; write a length of time such as "10s" or "1h30m"`, r.Within)
		}
	}
	if r.Kind == KindFirst && r.Match == "" && r.ResetBy.On == "" {
		// The match is then the room's life.
		r.ResetBy = Reset{On: "thwonk.Load", Where: "reload == false"}
	}
	if r.counts, err = parseCondition(r.Where); err != nil {
		return fmt.Errorf("where: %w", err)
	}
	if r.resetsWhen, err = parseCondition(r.ResetBy.Where); err != nil {
		return fmt.Errorf("reset_by.where: %w", err)
	}
	r.Of = slices.Compact(slices.Sorted(slices.Values(r.Of)))
	r.Title = cmp.Or(r.Title, r.id)
	r.measure = hash(fmt.Sprint(uint16(r.Kind), r.Lowest, r.Field))
	return r.prepareTiers()
}

// checkKeys refuses a key that would do nothing, as well as one that is missing.
func (r *rule) checkKeys() error {
	is := func(kinds ...Kind) bool { return slices.Contains(kinds, r.Kind) }
	listens, measures := r.Kind != KindAll, is(KindSum, KindBest, KindDistinct)
	for _, key := range []struct {
		name                   string
		given, allowed, needed bool
	}{
		{"of", len(r.Of) > 0, !listens, !listens},
		{"on or watch", r.On != "" || r.Watch != "", listens, listens},
		{"field", r.Field != "", measures, measures},
		{"lowest", r.Lowest, is(KindBest), false},
		{"within", r.Within != "", is(KindWindow), is(KindWindow)},
		{"reset_by", r.ResetBy != Reset{}, listens, is(KindStreak)},
		{"account", r.Account != "", listens, false},
		{"where", r.Where != "", listens, false},
		{"time", r.Time != "", listens, false},
		{"match", r.Match != "", listens, false},
		{"goal or tiers", r.Goal != 0 || len(r.Tiers) > 0, true, !is(KindCount, KindFirst, KindAll)},
	} {
		if key.given && !key.allowed {
			return fmt.Errorf("kind = %q takes no %s", r.Kind, key.name)
		}
		if key.needed && !key.given {
			return fmt.Errorf("kind = %q needs %s", r.Kind, key.name)
		}
	}
	switch {
	case r.On != "" && r.Watch != "":
		return errors.New("give on for a message or watch for a class, not both")
	case r.Watch == "" && (r.Group != "" || r.Change != ChangeAny):
		return errors.New("group and change go with watch")
	case r.Watch != "" && is(KindSum) && r.Change != ChangeCreated:
		return errors.New(`a sum would add the whole field again at each change: use kind = "best", or change = "created"`)
	case r.ResetBy != Reset{} && r.ResetBy.On == "":
		return errors.New("reset_by needs on, the message that resets")
	case is(KindFirst) && r.ResetBy.On != "" && (r.Match != "" || r.ResetBy.Account != ""):
		return errors.New(`with kind = "first", reset_by begins a match for the whole room, so it goes with neither match nor an account`)
	case !is(KindFirst) && r.ResetBy.On != "" && r.Account != "" && r.ResetBy.Account == "":
		return errors.New("reset_by needs account, the field that says whose progress is reset")
	case len(r.Tiers) > 0 && (r.Goal != 0 || r.Points != 0 || len(r.Reward) > 0):
		return errors.New("with tiers, each tier has its own goal, points and reward")
	}
	return nil
}

func (r *rule) prepareTiers() error {
	if len(r.Tiers) == 0 {
		r.Tiers = []Tier{{Goal: cmp.Or(r.Goal, float64(len(r.Of)), 1), Points: r.Points, Reward: r.Reward}}
	}
	most, bounded := map[Kind]int{KindDistinct: maxDistinctGoal, KindWindow: maxWindowGoal, KindAll: len(r.Of)}[r.Kind]
	for i := range r.Tiers {
		tier := &r.Tiers[i]
		switch tier.Title = cmp.Or(tier.Title, r.Title); {
		case tier.Goal == 0:
			return fmt.Errorf("tier %d needs a goal above 0", i+1)
		case bounded && tier.Goal > float64(most):
			return fmt.Errorf("the goal is %v, and this rule can reach at most %d", tier.Goal, most)
		case i > 0 && r.reaches(r.Tiers[i-1].Goal, tier.Goal):
			return fmt.Errorf("tier %d must be harder than tier %d", i+1, i)
		}
	}
	return nil
}

func (r *rule) reaches(value, goal float64) bool {
	if r.Lowest {
		return value <= goal
	}
	return value >= goal
}

// next returns the tier after those that are reached, or else the last.
func (r *rule) next(reached uint8) Tier { return r.Tiers[min(int(reached), len(r.Tiers)-1)] }

func (r *rule) lastGoal() float64 { return r.Tiers[len(r.Tiers)-1].Goal }

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
