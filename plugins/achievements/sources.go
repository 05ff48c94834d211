package main

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// maxClockLead is how far ahead a message's own time may be. One further on
// would move an account to a period that later messages are too late for.
const maxClockLead = 24 * time.Hour

// usualHits sizes the lists of one message. More only costs an allocation.
const usualHits = 8

// trigger is one way in which a message concerns a rule.
type trigger struct {
	*rule
	// order puts a message's hits in order of ID, and a rule's reset last.
	order   int
	reset   bool
	account string
	when    condition
}

// source is one listener, with the triggers that it serves.
type source struct {
	typeName, group string
	isClass         bool
	// at is the account field that the listener runs at, or empty.
	at string

	needs []plugin.Requirement
	// A trigger that wants a field to have certain values is filed under them,
	// so that a message with another value never meets it.
	byValue map[string]map[any][]*trigger
	// filedBy has the keys of byValue, which are slow to range over.
	filedBy []string
	always  []*trigger
}

// listen declares one listener for each type and account field.
func (b *book) listen() {
	sources := map[string]*source{}
	add := func(t *trigger, s source) {
		name := "on " + s.typeName
		switch {
		case s.isClass:
			name = strings.TrimSpace("watch " + s.typeName + " " + s.group)
		case t.account != "" && t.Kind != KindFirst && !strings.Contains(t.account, "."):
			s.at, name = t.account, name+" at "+t.account
		}
		if sources[name] == nil {
			s.byValue, sources[name] = map[string]map[any][]*trigger{}, &s
		}
		sources[name].add(t)
	}
	for i, r := range b.rules {
		if r.Kind != KindAll {
			add(&trigger{r, 2 * i, false, r.Account, r.counts}, source{typeName: r.On + r.Watch, group: r.Group, isClass: r.Watch != ""})
		}
		if r.ResetBy.On != "" {
			add(&trigger{r, 2*i + 1, true, r.ResetBy.Account, r.resetsWhen}, source{typeName: r.ResetBy.On})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		b.declare(name, sources[name])
	}
}

func (s *source) add(t *trigger) {
	s.needs = append(s.needs, t.needs(s.isClass)...)
	i := slices.IndexFunc(t.when[0], func(test test) bool { return test.operator == "==" && test.other == "" })
	if i < 0 || len(t.when) > 1 {
		s.always = append(s.always, t)
		return
	}
	test := t.when[0][i]
	if s.byValue[test.field] == nil {
		s.byValue[test.field], s.filedBy = map[any][]*trigger{}, append(s.filedBy, test.field)
	}
	for _, value := range test.values {
		s.byValue[test.field][value] = append(s.byValue[test.field][value], t)
	}
}

// needs lists what the host must find in the trigger's type.
func (t *trigger) needs(isClass bool) []plugin.Requirement {
	who := fmt.Sprintf("achievement %q", t.id)
	needs := []plugin.Requirement{{For: who, Kind: "message"}}
	if isClass {
		needs[0].Kind = "class"
	}
	need := func(field, kind, value string) {
		if field != "" {
			needs = append(needs, plugin.Requirement{For: who, Field: field, Kind: kind, Value: value})
		}
	}
	const scalar = "number text bool"
	need(t.account, "account", "")
	for _, test := range slices.Concat(t.when...) {
		kind := scalar
		if test.orders() {
			kind = "number"
		}
		need(test.field, kind, "")
		need(test.other, kind, "")
		for _, value := range test.values {
			switch value := value.(type) {
			case string:
				need(test.field, "text", value)
			case bool:
				need(test.field, "bool", "")
			default:
				need(test.field, "number", "")
			}
		}
	}
	if !t.reset {
		if need(t.Field, scalar, ""); t.Kind != KindDistinct {
			need(t.Field, "number", "")
		}
		need(t.Match, scalar, "")
	}
	if t.timed() {
		need(t.Time, "number text", "")
	}
	return needs
}

// timed says whether the message has the rule's time field. A reset of another
// type need not.
func (t *trigger) timed() bool { return t.Time != "" && (!t.reset || t.ResetBy.On == t.On) }

func (b *book) declare(name string, s *source) {
	// Rules share most of their needs, and the first to have one can speak for all.
	seen := map[plugin.Requirement]bool{}
	s.needs = slices.DeleteFunc(s.needs, func(need plugin.Requirement) bool {
		need.For = ""
		repeated := seen[need]
		seen[need] = true
		return repeated
	})
	options := []plugin.Option{plugin.Name(name), plugin.Require(s.needs...), plugin.At(s.at)}
	if !s.isClass {
		plugin.OnLazy(s.typeName, plugin.Observe, func(tx *plugin.Tx, m plugin.Lazy) error {
			b.hear(tx, s, m, ChangeAny)
			return nil
		}, options...)
		return
	}
	if s.group != "" {
		options = append(options, plugin.Groups(s.group))
	}
	plugin.WatchClass(s.typeName, func(tx *plugin.Tx, m plugin.Changed) error {
		change := ChangeUpdated
		if m.Change == plugin.ChangeCreated {
			change = ChangeCreated
		}
		if object, found := tx.DescribeLazy(m.Object); found {
			b.hear(tx, s, object, change)
		}
		return nil
	}, options...)
}

// matching is given space for its answer.
func (s *source) matching(found []*trigger, f *fields, change Change) []*trigger {
	found = append(found, s.always...)
	for _, field := range s.filedBy {
		found = append(found, s.byValue[field][f.at(field)]...)
	}
	found = slices.DeleteFunc(found, func(t *trigger) bool {
		return (s.isClass && t.Change != ChangeAny && t.Change != change) || !t.when.holds(f)
	})
	slices.SortFunc(found, func(a, b *trigger) int { return cmp.Compare(a.order, b.order) })
	return slices.Compact(found)
}

// hear turns a message or an object into hits, and takes each to its account.
func (b *book) hear(tx *plugin.Tx, s *source, lazy plugin.Lazy, change Change) {
	f, here := &fields{lazy: lazy}, make([]Hit, 0, usualHits)
	var elsewhere map[string][]Hit
	for _, t := range s.matching(make([]*trigger, 0, usualHits), f, change) {
		hit, err := t.hit(tx, f)
		if err != nil {
			log.Printf("achievement %q passes over a %s: %v", t.id, s.typeName, err)
			continue
		}
		if s.at != "" {
			here = append(here, hit)
			continue
		}
		account := tx.Account()
		if t.account != "" {
			account = f.at(t.account).(string)
		}
		if t.Kind == KindFirst && (t.reset || account != "") {
			tx.EmitIn(judgeRoom, Claim{Account: account, Hit: hit})
		} else if account != "" {
			if elsewhere == nil {
				elsewhere = map[string][]Hit{}
			}
			elsewhere[account] = append(elsewhere[account], hit)
		}
	}
	if len(here) > 0 {
		b.credit(tx, here)
	}
	if elsewhere != nil {
		for _, account := range slices.Sorted(maps.Keys(elsewhere)) {
			tx.EmitTo(account, Credit{Hits: elsewhere[account]})
		}
	}
}

func (t *trigger) hit(tx *plugin.Tx, f *fields) (Hit, error) {
	hit := Hit{Rule: t.id, Reset: t.reset, Time: tx.Now().UnixMilli()}
	if t.timed() {
		when, err := t.timeOf(f.at(t.Time))
		if err != nil || when > float64(hit.Time+maxClockLead.Milliseconds()) || when < 0 {
			return hit, fmt.Errorf("its %s is %#v; it must be RFC 3339 or Unix time in time_unit = %q, and at most a day ahead", t.Time, f.at(t.Time), t.TimeUnit)
		}
		hit.Time = int64(when)
	}
	switch {
	case t.Match != "" && !t.reset:
		hit.Match = hash(fmt.Sprint(f.at(t.Match)))
	case t.Kind == KindFirst:
		hit.Match = hash("room " + tx.Room())
	}
	switch {
	case t.reset || t.Field == "":
	case t.Kind == KindDistinct:
		hit.Mark = hash(fmt.Sprint(f.at(t.Field)))
	default:
		hit.Amount, _ = number(f.at(t.Field))
	}
	return hit, nil
}

func (r *rule) timeOf(value any) (milliseconds float64, err error) {
	if text, ok := value.(string); ok {
		when, err := time.Parse(time.RFC3339, text)
		return float64(when.UnixMilli()), err
	}
	if milliseconds, _ = number(value); r.TimeUnit == TimeUnitS {
		milliseconds *= 1000
	}
	return milliseconds, nil
}
