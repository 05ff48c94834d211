package abi

import (
	"errors"
	"fmt"
	"slices"
)

// MaxManifestBytes bounds what a plugin may say about itself, schemas included.
const MaxManifestBytes = 8 << 20

// Manifest is a plugin's description of itself. It travels as a msgpack map
// whose keys are these names in lower case; unknown keys are skipped.
type Manifest struct {
	Name    string
	Version string
	// Schema is the XML of the plugin's own types, or empty.
	Schema string
	// Views holds the XML of each other schema that the plugin was built with.
	// The host hands it those types in that shape, whichever version is live.
	Views []string
	// Uses names the types, or whole schemas, that the plugin cannot run
	// without, beyond those that it listens to.
	Uses      []string
	Listeners []Listener
}

// Phase says when a listener runs and what it may do.
type Phase uint8

// The phases, in the order that they run.
const (
	Guard Phase = iota
	Handle
	Observe
	// Approve guards a message on its way out, once for each client.
	Approve
)

var phaseNames = []string{"guard", "handle", "observe", "approve"}

func (p Phase) String() string { return phaseNames[p] }

// Listener declares one function of a plugin and the type that it receives.
type Listener struct {
	// Name is unique in the plugin. A room remembers by this name whether the
	// listener is switched on, so it should survive a rebuild.
	Name string
	// Type is the qualified name of a message, or of a class to hear of its
	// changes as thwonk.Changed.
	Type  string
	Phase Phase
	// Before and After name plugins, which need not be loaded.
	Before, After []string
	// Groups narrows the changes of a class to those groups.
	Groups []string
	// Fields names those of the type that the plugin cannot run without.
	Fields []string
	// At names an account field. The listener runs at that account's holder.
	At string
	// Optional lets a message pass when this guard fails or is paused.
	Optional bool
	// Dormant listeners start switched off in every room.
	Dormant bool
	// Named asks for the message as a map by field name, with enum values as
	// strings, in place of the canonical form.
	Named bool
}

// Encode returns the manifest as msgpack.
func (m *Manifest) Encode() []byte {
	listeners := make([]any, len(m.Listeners))
	for i, l := range m.Listeners {
		listeners[i] = map[string]any{
			"name": l.Name, "type": l.Type, "phase": l.Phase.String(),
			"before": l.Before, "after": l.After, "at": l.At, "groups": l.Groups, "fields": l.Fields,
			"optional": l.Optional, "dormant": l.Dormant, "named": l.Named,
		}
	}
	// Every value above is of a type that AppendValue accepts.
	encoded, _ := AppendValue(nil, map[string]any{
		"name": m.Name, "version": m.Version, "schema": m.Schema,
		"views": m.Views, "uses": m.Uses, "listeners": listeners,
	})
	return encoded
}

// DecodeManifest reads a manifest from untrusted bytes.
func DecodeManifest(b []byte) (*Manifest, error) {
	if len(b) > MaxManifestBytes {
		return nil, fmt.Errorf("the manifest is %d bytes; the limit is %d", len(b), MaxManifestBytes)
	}
	var m Manifest
	r := &Reader{Rest: b}
	for range r.Map() {
		key := string(r.Text())
		switch key {
		case "name":
			m.Name = string(r.Text())
		case "version":
			m.Version = string(r.Text())
		case "schema":
			m.Schema = string(r.Text())
		case "views":
			m.Views = readStrings(r)
		case "uses":
			m.Uses = readStrings(r)
		case "listeners":
			for i := range r.Array() {
				listener, err := readListener(r)
				if err != nil {
					return nil, fmt.Errorf("listener %d of the manifest: %w", i, err)
				}
				m.Listeners = append(m.Listeners, listener)
			}
		default:
			r.Raw()
		}
		if r.Failed {
			return nil, fmt.Errorf("the manifest's %.40q is malformed", key)
		}
	}
	if r.Failed || len(r.Rest) > 0 {
		return nil, errors.New("the manifest is not one msgpack map")
	}
	return &m, nil
}

func readListener(r *Reader) (Listener, error) {
	l := Listener{Phase: Handle}
	for range r.Map() {
		key := string(r.Text())
		switch key {
		case "name":
			l.Name = string(r.Text())
		case "type":
			l.Type = string(r.Text())
		case "phase":
			phase := slices.Index(phaseNames, string(r.Text()))
			if phase < 0 {
				return l, errors.New("the phase must be guard, handle, observe or approve")
			}
			l.Phase = Phase(phase)
		case "before":
			l.Before = readStrings(r)
		case "after":
			l.After = readStrings(r)
		case "groups":
			l.Groups = readStrings(r)
		case "fields":
			l.Fields = readStrings(r)
		case "at":
			l.At = string(r.Text())
		case "optional":
			l.Optional = r.Bool()
		case "dormant":
			l.Dormant = r.Bool()
		case "named":
			l.Named = r.Bool()
		default:
			r.Raw()
		}
		if r.Failed {
			return l, fmt.Errorf("%.40q is malformed", key)
		}
	}
	if l.Type == "" {
		return l, errors.New("it must be a map that names a type")
	}
	return l, nil
}

func readStrings(r *Reader) (list []string) {
	for n := r.Array(); n > 0 && !r.Failed; n-- {
		list = append(list, string(r.Text()))
	}
	return list
}
