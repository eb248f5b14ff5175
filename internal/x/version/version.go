// Package version says which build of Writ this is.
package version

import "runtime/debug"

// stamped is set by a release build, with the linker's -X flag.
var stamped string

// String returns the release's version, else the module's, or "devel" for a build that has neither.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
