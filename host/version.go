package host

import "runtime/debug"

// Version is that of the program that the server is part of, as Go stamped it.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
