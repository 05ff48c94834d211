package web_test

import (
	"testing"

	"github.com/thwonk-host/thwonk/internal/bundle"
)

func TestBundleIsFresh(t *testing.T) { bundle.Check(t, "src/index.ts", "thwonk.js") }
