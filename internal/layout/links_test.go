package layout_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fenced   = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan = regexp.MustCompile("`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// notInAnchor is what GitHub drops from a heading.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its blocks of code, or nothing if there is no such page.
func prose(tree fs.FS, page string) string {
	text, _ := fs.ReadFile(tree, page)
	return fenced.ReplaceAllString(string(text), "")
}

func hasAnchor(tree fs.FS, page, anchor string) bool {
	return slices.ContainsFunc(heading.FindAllStringSubmatch(prose(tree, page), -1), func(match []string) bool {
		return anchor == strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
	})
}

func brokenLinks(tree fs.FS, page string) (broken []string) {
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(tree, page), ""), -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		file, anchor, _ := strings.Cut(match[1], "#")
		target := page
		if file != "" {
			target = path.Join(path.Dir(page), file)
		}
		if _, err := fs.Stat(tree, target); err != nil || anchor != "" && !hasAnchor(tree, target, anchor) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	tree := os.DirFS("../..")
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*/README.md", "testdata/*/README.md"} {
		pages, _ := fs.Glob(tree, pattern)
		if len(pages) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		for _, page := range pages {
			for _, target := range brokenLinks(tree, page) {
				t.Errorf("%s links to %s, which is not there", page, target)
			}
			if path.Dir(page) == "docs" && !strings.Contains(prose(tree, "README.md"), "("+page+")") {
				t.Errorf("the README does not list %s", page)
			}
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	tree := fstest.MapFS{
		"b.md":      {Data: []byte("## Ports, and `TLS`\n```sh\n# comment\n```\n")},
		"docs/a.md": {Data: []byte("# A\n[1](../b.md#ports-and-tls) [2](#a) `All[F](mirror)` [3](b.md) [4](../b.md#comment) [5](#b)")},
	}
	if got, want := brokenLinks(tree, "docs/a.md"), []string{"b.md", "../b.md#comment", "#b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
