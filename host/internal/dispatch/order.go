package dispatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thwonk-host/thwonk/abi"
)

// arrange fills in the route's listeners, which arrive sorted by plugin name.
func (r *route) arrange(listeners []*listener, operator []string) error {
	for _, phase := range []abi.Phase{abi.Guard, abi.Handle, abi.Observe, abi.Approve} {
		inPhase := slices.DeleteFunc(slices.Clone(listeners), func(l *listener) bool { return l.Phase != phase })
		ordered, err := orderPhase(inPhase, operator)
		if err != nil {
			return fmt.Errorf("the %s listeners of %s: %w", phase, r.typ.Name, err)
		}
		switch phase {
		case abi.Guard:
			r.guards = ordered
		case abi.Approve:
			r.approvers = ordered
		default:
			r.actors = append(r.actors, ordered...)
		}
	}
	return nil
}

// orderPhase puts the operator's plugins first, then the rest by their before
// and after, and by name where those leave a choice.
func orderPhase(listeners []*listener, operator []string) ([]*listener, error) {
	var ordered []*listener
	for _, name := range operator {
		listeners = slices.DeleteFunc(listeners, func(l *listener) bool {
			if l.plugin.Name == name {
				ordered = append(ordered, l)
			}
			return l.plugin.Name == name
		})
	}
	// left counts each plugin's listeners, and ahead those that must precede it.
	left, ahead := map[string]int{}, map[string]int{}
	count := func(l *listener, step int) {
		left[l.plugin.Name] += step
		for _, name := range l.Before {
			if name != l.plugin.Name {
				ahead[name] += step
			}
		}
	}
	for _, l := range listeners {
		count(l, 1)
	}
	for len(listeners) > 0 {
		next := slices.IndexFunc(listeners, func(l *listener) bool {
			return ahead[l.plugin.Name] == 0 && !slices.ContainsFunc(l.After, func(name string) bool { return name != l.plugin.Name && left[name] > 0 })
		})
		if next < 0 {
			return nil, fmt.Errorf("their order has a cycle (%s): drop a before or an after, or list them under order in thwonk.toml", cycle(listeners))
		}
		count(listeners[next], -1)
		ordered = append(ordered, listeners[next])
		copy(listeners[1:], listeners[:next])
		listeners = listeners[1:]
	}
	return ordered, nil
}

// blocker returns a listener that must run before l, or nil.
func blocker(listeners []*listener, l *listener) *listener {
	for _, other := range listeners {
		if other.plugin != l.plugin && (slices.Contains(l.After, other.plugin.Name) || slices.Contains(other.Before, l.plugin.Name)) {
			return other
		}
	}
	return nil
}

// cycle names a cycle among listeners, every one of which has a blocker.
func cycle(listeners []*listener) string {
	var path []*listener
	l := listeners[0]
	for !slices.Contains(path, l) {
		path = append(path, l)
		l = blocker(listeners, l)
	}
	var names []string
	for _, member := range append(path[slices.Index(path, l):], l) {
		names = append(names, member.plugin.Name)
	}
	return strings.Join(names, " after ")
}
