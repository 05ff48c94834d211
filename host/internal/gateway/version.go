package gateway

import (
	"slices"
	"strconv"
	"strings"
)

// version is a client's version, such as 1.4.2 or v2.0-rc1+abc.
type version struct {
	// numbers has no zeros at its end, so that 1.4 equals 1.4.0.
	numbers []uint64
	// preview says that a suffix after a hyphen puts it before its release.
	preview bool
}

func parseVersion(text string) (v version, ok bool) {
	text, _, _ = strings.Cut(strings.TrimPrefix(text, "v"), "+")
	text, _, v.preview = strings.Cut(text, "-")
	for part := range strings.SplitSeq(text, ".") {
		n, err := strconv.ParseUint(part, 10, 64)
		if err != nil {
			return version{}, false
		}
		v.numbers = append(v.numbers, n)
	}
	for len(v.numbers) > 0 && v.numbers[len(v.numbers)-1] == 0 {
		v.numbers = v.numbers[:len(v.numbers)-1]
	}
	return v, true
}

// meets tells whether a client's version is at least the minimum, if there is one.
func meets(client, minimum string) bool {
	least, required := parseVersion(minimum)
	if !required {
		return true
	}
	v, ok := parseVersion(client)
	order := slices.Compare(v.numbers, least.numbers)
	return ok && (order > 0 || order == 0 && (least.preview || !v.preview))
}
