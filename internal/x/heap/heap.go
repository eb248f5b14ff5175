// Package heap sets the garbage collector's pace for Writ's programs.
package heap

// floor is never written, so it takes no memory; the collector counts it all the same.
var floor []byte //nolint:unused // being reachable is its use

// Tune lets about 32 MiB of garbage gather between collections. Writ keeps
// little in memory, so at the default pace it would collect hundreds of times
// a second. A higher GOGC would instead multiply the memory of large requests.
func Tune() { floor = make([]byte, 32<<20) }
