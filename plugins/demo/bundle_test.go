package demo

import (
	"path/filepath"
	"testing"

	"github.com/thwonk-host/thwonk/internal/bundle"
	"github.com/thwonk-host/thwonk/sdk/gen"
)

func TestTypesAndBundleAreFresh(t *testing.T) {
	for _, folder := range []string{"arena/arenatypes", "chat/chattypes", "leaderboard/leaderboardtypes", "achievements"} {
		schema, err := gen.ReadSchema(filepath.Join("..", folder))
		must(t, err)
		types, err := gen.TypeScript(schema, "../../../../sdk/web/src/index.js")
		must(t, err)
		bundle.Fresh(t, "src/gen/"+schema.Name+".ts", types)
	}
	bundle.Check(t, "src/main.ts", "static/main.js")
}
