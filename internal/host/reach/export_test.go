package reach

import "writ.example/writ/internal/action"

// OfScript says what a shell would do with a script.
func OfScript(script string, at Place) action.Reach {
	t := newTracer(at)
	t.script(script, t.start(), nil)
	return t.reach()
}
