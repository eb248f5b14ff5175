package policy_test

import (
	"testing"

	"pgregory.net/rapid"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/policy"
	. "writ.example/writ/internal/writtest/expect"
)

// A condition inside "(...) == true" is always evaluated in full.
func TestSkippingRulesForOtherToolsChangesNoDecision(t *testing.T) {
	part := rapid.SampledFrom([]string{`tool == "a"`, `tool == "b"`, `!(tool == "a")`, `args.missing`, `true`, `(tool == "a" || true)`, `["b"].exists(tool, tool == "b")`})
	Property(t, func(r *rapid.T) {
		when := part.Draw(r, "first")
		for range rapid.IntRange(0, 3).Draw(r, "more") {
			when += rapid.SampledFrom([]string{" && ", " && ", " || "}).Draw(r, "operator") + part.Draw(r, "part")
		}
		facts := policy.Facts{Envelope: action.Envelope{Tool: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(r, "tool"), Args: []byte("{}")}}
		effect := func(when string) action.Effect {
			p, err := policy.Compile([]policy.Rule{{Name: "r", When: when, Effect: action.Allow}})
			Check(t, err)
			return p.Decide(facts).Effect
		}
		Equal(t, when, effect(when), effect("("+when+") == true"))
	})
}
