package reach_test

import (
	"testing"

	"writ.example/writ/internal/host/reach"
	"writ.example/writ/internal/policy"
	. "writ.example/writ/internal/writtest/expect"
)

// A shell runs the first line before it reads the rest. The scripts are only analysed here.
func FuzzNothingThatFollowsExcusesAForcePush(f *testing.F) {
	rules, err := policy.Compile(nil)
	Check(f, err)
	at := place(f)
	for _, row := range table(f) {
		f.Add(row[1])
	}
	f.Fuzz(func(t *testing.T, rest string) {
		if got := answer(rules, reach.OfScript("git push --force origin main\n"+rest, at)); got != "confirm" && got != "deny" {
			t.Errorf("the answer is %s", got)
		}
	})
}
