package mission_test

import (
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// After a restart the scheduler may reach a queued write before the mission's runner does.
func TestNoWriteStartsPastTheTimeBudgetWhileNothingRunsTheMission(t *testing.T) {
	t.Parallel()
	g := New(t, Rules+UndoRule)
	m := g.Agent.Start(Steps("compensate", OrderStep("first", 1), OrderStep("held", 500, "first")), budget("maximumElapsedMs", 4000))
	held := g.Alice.Held()
	g.Missions.Stop(t.Context())
	over := g.Store.Now().Add(4 * action.Second)
	Eventually(t, "the budget has run out", func() bool { return g.Store.Now() > over })
	g.Alice.Approve(held)
	g.WantOrders(1)

	g.Stop()
	g.Start()
	m.Reach("failed first=compensated held=cancelled")
	Contains(t, m.Events(), `"code":"BUDGET_EXCEEDED"`)
}
