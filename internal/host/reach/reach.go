// Package reach works out what a call of a host's own tool would run and touch, without running anything.
//
// It runs in every hook process, so it does no work at init. Start at script.go, which follows a script's
// statements, and go on to run.go, which hands each command to what knows its program.
package reach

import "writ.example/writ/internal/action"

// A Place is where a call would run.
type Place struct {
	// Dir is the call's directory, and Home the user's.
	Dir, Home string
	// Getenv reads the hook's environment, which is near the shell's.
	Getenv func(string) string
	// Zone says where an absolute path with resolved links is. For a tree it gives the worst zone in it.
	Zone func(path string, tree bool) action.Zone
}

// A Call is what is known of one call of a host's own tool.
type Call struct {
	Reach action.Reach
	// Summary is one line for a person, of at most 500 bytes.
	Summary string
	// InBackground says that its host reports it as soon as it has started.
	InBackground bool
	// Foreseen gives the content that each file will have, by its path, or nil if that is not sure. It is never nil itself.
	Foreseen func() map[string][]byte
}

// OfWords says what a program would do that is started with no shell.
func OfWords(words []string, at Place) action.Reach {
	t := newTracer(at)
	t.run(literals(words...), t.start(), nil)
	return t.reach()
}
