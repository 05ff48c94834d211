package replication

import (
	"bytes"
	"encoding/binary"
)

// An edit turns one version of a blob into the next. It is any number of steps,
//
//	keep  drop  length  bytes
//
// three varints and the bytes to insert. What the last step leaves is kept.

const (
	// anchorBytes is the shortest run that counts as common to two versions.
	anchorBytes = 8
	// searchPasses bounds the search for common runs, in passes over the old version.
	searchPasses = 16
	// searchReach is how far ahead in the old version a search looks at first.
	searchReach = 1024
)

func commonPrefix(a, b []byte) (n int) {
	const chunk = 64
	most := min(len(a), len(b))
	for n+chunk <= most && bytes.Equal(a[n:n+chunk], b[n:n+chunk]) {
		n += chunk
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b []byte) (n int) {
	const chunk = 64
	most := min(len(a), len(b))
	for n+chunk <= most && bytes.Equal(a[len(a)-n-chunk:len(a)-n], b[len(b)-n-chunk:len(b)-n]) {
		n += chunk
	}
	for n < most && a[len(a)-n-1] == b[len(b)-n-1] {
		n++
	}
	return n
}

// appendEdit appends an edit from old to next, in time linear in their size.
func appendEdit(dst, old, next []byte) []byte {
	tail := commonSuffix(old, next)
	old, next = old[:len(old)-tail], next[:len(next)-tail]
	effort := searchPasses * (len(old) + searchReach)
	for {
		keep := commonPrefix(old, next)
		if old, next = old[keep:], next[keep:]; len(old)+len(next) == 0 {
			return dst
		}
		drop, insert := findCommon(old, next, &effort)
		back := commonSuffix(old[:drop], next[:insert])
		drop, insert = drop-back, insert-back
		for _, n := range [...]int{keep, drop, insert} {
			dst = binary.AppendUvarint(dst, uint64(n))
		}
		dst = append(dst, next[:insert]...)
		old, next = old[drop:], next[insert:]
	}
}

// findCommon returns where a common run starts in each version, or their ends.
func findCommon(old, next []byte, effort *int) (inOld, inNext int) {
	for at := 1; at+anchorBytes <= len(next) && *effort > 0; at *= 2 {
		anchor := next[at : at+anchorBytes]
		if at < len(old) && bytes.HasPrefix(old[at:], anchor) {
			return at, at
		}
		near := old[:min(len(old), at*searchReach)]
		if found := bytes.Index(near, anchor); found >= 0 {
			*effort -= found
			return found, at
		}
		*effort -= len(near)
	}
	return len(old), len(next)
}

// applyEdit appends what an untrusted edit makes of old.
func applyEdit(dst, old, edit []byte) (_ []byte, ok bool) {
	from, steps := byteReader{rest: old}, byteReader{rest: edit}
	for len(steps.rest) > 0 && !steps.failed {
		dst = append(dst, from.take(steps.varint())...)
		from.take(steps.varint())
		dst = append(dst, steps.take(steps.varint())...)
	}
	dst = append(dst, from.rest...)
	return dst, !from.failed && !steps.failed && len(dst) <= maxBodyBytes
}
