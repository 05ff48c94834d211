// Package sdk holds the code that the thwonk binary gives to new plugins.
//
// It imports no other package of this module.
package sdk

import "embed"

// Source is the packages plugin and plugintest.
//
//go:embed plugin/*.go plugintest/*.go
var Source embed.FS
