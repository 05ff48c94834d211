package console_test

import (
	"testing"

	"github.com/thwonk-host/thwonk/internal/bundle"
)

func TestBundleIsFresh(t *testing.T) { bundle.Check(t, "src/main.ts", "static/main.js") }
