// Package plugins holds the source of the bundled plugins that thwonk demo runs.
//
// It imports no other package of this module.
package plugins

import "embed"

// Source has a folder for each. The patterns leave out any .wasm that was built there.
//
//go:embed arena/*.go arena/arenatypes arena/internal
//go:embed chat/*.go chat/chattypes leaderboard/*.go leaderboard/leaderboardtypes
//go:embed achievements/*.go achievements/schema.*
var Source embed.FS
