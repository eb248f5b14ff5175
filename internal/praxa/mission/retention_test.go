package mission_test

import (
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestRetentionRemovesAMissionsSummary(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(Steps("stop", WaitStep("wait", "never")), Budget)
	m.Reach("waiting wait=waiting")
	m.Change(m.Path+"/cancel", `{"reason":"zanzibar"}`).Want(200)
	m.Reach("cancelled wait=cancelled")
	g.Agent.Do("POST", "/v8/memory/entries", `{"entries":[{"compartment":"missions","class":"episodic","content":"Mission of my own"}]}`).Want(200)
	recall := func() string {
		return g.Agent.Do("POST", "/v8/memory/query", `{"compartment":"missions","purpose":"test","classes":["episodic"],"queryText":"Mission"}`).Want(200).Body
	}

	Check(t, g.Prune(t.Context(), g.Store.Now().Add(-action.Hour)))
	Contains(t, recall(), "zanzibar")
	Check(t, g.Prune(t.Context(), g.Store.Now().Add(action.Second)))
	Lacks(t, recall(), "zanzibar")
	Contains(t, recall(), "of my own")
}
