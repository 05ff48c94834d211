package registry

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/thwonk-host/thwonk/internal/spelling"
)

const (
	systemName = "thwonk"
	// maxQuotedBytes is how much of a user's text an error repeats.
	maxQuotedBytes = 64
)

// CheckName says why name cannot be that of a schema or a plugin, if it cannot.
func CheckName(name string) error {
	if name == systemName {
		return fmt.Errorf("the name %q is reserved for the host; choose another", name)
	}
	if !isWord(name, "_-") || name[0] == '-' {
		return fmt.Errorf("%s cannot be a name; use 1 to %d of A-Z, a-z, 0-9, _ and -, and do not start with -",
			quote(name), maxNameBytes)
	}
	return nil
}

// isIdentifier is the rule for names that become part of generated code.
func isIdentifier(name string) bool { return isWord(name, "_") && isLetter(rune(name[0])) }

func isWord(name, punctuation string) bool {
	return name != "" && len(name) <= maxNameBytes && !strings.ContainsFunc(name, func(r rune) bool {
		return !isLetter(r) && (r < '0' || r > '9') && !strings.ContainsRune(punctuation, r)
	})
}

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }

// allNames lists every name that something has had, oldest first.
func allNames(was []string, name string) []string { return append(slices.Clip(was), name) }

func (t *Type) names() []string { return allNames(t.Was, t.Name) }

func unqualified(name string) string { return name[strings.IndexByte(name, '.')+1:] }

// quote makes a user's text short and safe for a log or a terminal.
func quote[T string | []byte](text T) string {
	if len(text) <= maxQuotedBytes {
		return strconv.Quote(string(text))
	}
	end := maxQuotedBytes
	for end > maxQuotedBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end])) + "..."
}

// suggest words the cure for a name that is not among the choices.
func suggest(name string, choices []string) string {
	const mostListed = 12
	switch best := nearest(name, choices); {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "there is none to choose from, so remove it"
	case len(choices) > mostListed:
		return "use one of " + strings.Join(choices[:mostListed], ", ") + ", ..."
	}
	return "use one of " + strings.Join(choices, ", ")
}

// nearest returns the first of the choices that name is the likeliest
// misspelling of, or "".
func nearest(name string, choices []string) (best string) {
	const mostEdits = 3
	name = strings.ToLower(name)
	allowed := min(1+len(name)/4, mostEdits, len(name)-1)
	for _, choice := range choices {
		if max(len(name)-len(choice), len(choice)-len(name)) > allowed {
			continue
		}
		if edits := spelling.Distance(name, strings.ToLower(choice)); edits <= allowed {
			best, allowed = choice, edits-1
		}
	}
	return best
}
