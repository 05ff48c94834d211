//go:build !wasip1

package abi

import "embed"

// Source is this package's code, which the thwonk binary gives to new plugins.
//
//go:embed *.go testwire/*.go
var Source embed.FS
