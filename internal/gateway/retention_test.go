package gateway_test

import (
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func soon() action.Time { return action.Now().Add(action.Second) }

func TestRetentionKeepsProofsAndKeys(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	proposal := Envelope("order-0001", `{"customer":"private-name","amount":5,"note":"`+strings.Repeat("private-text ", 1000)+`"}`)
	done := g.AwaitTrial(g.Agent.Propose(proposal).Action(action.Succeeded))
	rejected := g.Agent.Propose(Envelope("order-0002", `{"customer":"private-name","amount":500}`)).Action(action.AwaitingApproval)
	g.Alice.Post(rejected, "reject", wire.Rejection{Reason: "not private-name"}).Want(200)
	waiting := g.Agent.Propose(Order("order-0003", 500)).Action(action.AwaitingApproval)
	g.Agent.Start(Steps("stop", ActionStep("only", `{"customer":"private-name","amount":6}`)), Budget).Reach("succeeded only=completed")

	Check(t, g.Prune(t.Context(), done.CreatedAt))
	Contains(t, g.Agent.Get(done.RunID).Body, "private-text")
	Check(t, g.Prune(t.Context(), soon()))
	Lacks(t, g.Agent.Do("GET", "/v1/actions", nil).Body, "private")
	Equal(t, "found", g.Agent.Do("GET", "/v1/actions?q=private", nil).Text("actions"), "[]")
	Equal(t, "the receipt's digest", g.Agent.Receipt(done.RunID).ResultDigest, done.ForwardReceiptHash)
	Equal(t, "a replay", g.Agent.Propose(proposal).Text("idempotentReplay"), "true")
	g.Agent.Propose(Order("order-0001", 6)).Refused(409, "IDEMPOTENCY_KEY_CONFLICT")
	g.Alice.Post(done, "compensations", done.Undo.CompensationRequest).Refused(409, "FORWARD_EFFECT_INVALID", "retention")
	g.Alice.Approve(waiting).Action(action.Succeeded)
	g.WantOrders(3)
	Contains(t, g.VerifyLog(), `"retention.applied"`)

	g.Stop()
	Lacks(t, g.Stored(), "private-name", "private-text")
}

func TestRetentionRemovesWhatAnObservedRuleHasQuoted(t *testing.T) {
	t.Parallel()
	g := New(t, `mode: observe`+"\n"+`policy: {rules: [{name: r, when: '{"a": true}[args.customer]', effect: deny}]}`+"\n")
	a := g.AwaitTrial(g.Agent.Propose(Envelope("order-0001", `{"customer":"private"}`)).Action(action.Succeeded))
	Contains(t, a.Decision.Reason, "private")
	Check(t, g.Prune(t.Context(), soon()))
	Lacks(t, g.Agent.Get(a.RunID).Body, "private")
}

func TestRetentionLeavesWhatIsStillNeeded(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	done := g.AwaitTrial(g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded))
	undo := g.Agent.Post(done, "compensations", done.Undo.CompensationRequest).Action(action.AwaitingApproval)
	Check(t, g.Prune(t.Context(), soon()))
	g.Alice.Approve(undo).Action(action.Succeeded)

	m := g.Agent.Start(Steps("stop", OrderStep("first", 5), WaitStep("pause", "go", "first")), Budget)
	m.Reach("waiting first=completed pause=waiting")
	Check(t, g.Prune(t.Context(), soon()))
	Contains(t, g.Agent.Do("GET", "/v1/actions?limit=1", nil).Text("actions.0.result"), "first")
}

func TestAnEditedRecordGivesNoEvidence(t *testing.T) {
	t.Parallel()
	for _, edit := range [][4]string{
		{"actions", "progress", `"approver":"alice"`, `"approver":"bob"`},
		{"action_kinds", "record", `"proposer":"agent"`, `"proposer":"other"`},
		{"actions", "state", "SUCCEEDED", "FAILED"},
		{"action_kinds", "record", `"tool":"create"`, `"tool":"list"`},
	} {
		g := New(t, Rules)
		a := g.Alice.Approve(g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)).Action(action.Succeeded)
		g.Replace(edit[0], edit[1], edit[2], edit[3])
		g.Alice.Do("GET", "/v1/actions/"+a.RunID+"/evidence", nil).Refused(503, "EVIDENCE_INVALID", "differs from its receipt")
	}
}
