// Package web holds the client for browsers, as TypeScript and as JavaScript.
// docs/web.md is its manual.
//
// It imports no other package of this module.
package web

import "embed"

// Source is the TypeScript, in the folder src.
//
//go:embed src
var Source embed.FS

// Bundle is the client as one ES module, for pages with no build step.
//
//go:embed thwonk.js
var Bundle []byte
