package gateway_test

import (
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestApproval(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 500)).Want(202).Action(action.AwaitingApproval)

	g.Agent.Approve(a).Refused(403, "ACTION_APPROVAL_FORBIDDEN")
	g.Admin.Approve(a).Refused(403, "ACTION_APPROVAL_FORBIDDEN")
	g.NewCaller("local", "agent", identity.Approver).Approve(a).Refused(403, "ACTION_APPROVAL_FORBIDDEN", "proposed this action")
	g.NewCaller("other", "eve", identity.Approver).Approve(a).Refused(404, "ACTION_NOT_FOUND")
	digest, simulation, snapshot := a.Binding(), a.Binding(), a.Binding()
	digest.ActionDigest, simulation.SimulationID, snapshot.PolicySnapshotID = strings.Repeat("0", 64), "other", "other"
	g.Alice.Post(a, "approve", digest).Refused(409, "ACTION_DIGEST_MISMATCH")
	g.Alice.Post(a, "approve", simulation).Refused(409, "APPROVAL_BINDING_MISMATCH")
	g.Alice.Post(a, "approve", snapshot).Refused(409, "APPROVAL_BINDING_MISMATCH")
	g.WantOrders(0)

	g.Stop()
	g.Start()
	g.Alice.Approve(a).Want(200).Action(action.Succeeded)
	g.Bob.Approve(a).Refused(409, "ACTION_ALREADY_REVIEWED")
	g.Bob.Post(a, "reject", `{"reason":"late"}`).Refused(409, "ACTION_ALREADY_REVIEWED")
	g.WantOrders(1)
	approvals := g.Agent.Receipt(a.RunID).Approvals
	Equal(t, "approvals", len(approvals), 1)
	Equal(t, "the approval", approvals[0].Approver+" "+approvals[0].Method, "alice api-key")

	allowed := g.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)
	g.Alice.Approve(allowed).Refused(409, "ACTION_APPROVAL_NOT_REQUIRED")
}

func TestConcurrentApprovalsMakeOneWrite(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	var approvers sync.WaitGroup
	for n := range 16 {
		approvers.Go(func() {
			_, _ = []*Caller{g.Alice, g.Bob}[n%2].Try("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding())
		})
	}
	waited := g.Agent.Do("GET", "/v1/actions/"+a.RunID+"?wait=30s&until=settled", nil).Action(action.Succeeded)
	approvers.Wait()
	Equal(t, "approvals", len(waited.Approvals), 1)
	g.WantOrders(1)
}

func TestQuorumCountsPeople(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 5000)).Action(action.AwaitingApproval)
	g.Alice.Approve(a).Action(action.AwaitingApproval)
	g.NewCaller("local", "alice", identity.Approver).Approve(a).Refused(409, "ACTION_ALREADY_REVIEWED", "1 of 2")
	g.WantOrders(0)
	g.Bob.Approve(a).Action(action.Succeeded)
	Contains(t, g.Agent.Receipt(a.RunID).String(), "approved by alice (unsigned), approved by bob (unsigned)")
}

func TestRevokedApproverNoLongerCounts(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 5000)).Action(action.AwaitingApproval)
	g.Alice.Approve(a).Want(200)
	_, err := keyring.Of(g.Store).RevokeKeys("local", "alice")
	Check(t, err)
	Equal(t, "approvals", len(g.Bob.Approve(a).Action(action.AwaitingApproval).Approvals), 1)
	g.WantOrders(0)
}

func TestRejection(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	g.Agent.Post(a, "reject", `{"reason":"no"}`).Refused(403, "ACTION_APPROVAL_FORBIDDEN")
	g.Alice.Post(a, "reject", `{}`).Refused(400, "INVALID_REQUEST", "reason")
	g.Alice.Post(a, "reject", `{"reason":"too dear"}`).Want(200)
	Equal(t, "the error", g.Agent.Get(a.RunID).Action(action.Failed).Error.Error(), "ACTION_REJECTED: alice rejected it: too dear")
	g.Bob.Approve(a).Refused(409, "ACTION_ALREADY_REVIEWED")
	Equal(t, "the reviewer", g.Agent.Receipt(a.RunID).Reviewer, "alice")
	g.WantOrders(0)
}

func TestExpiry(t *testing.T) {
	t.Parallel()
	g := New(t, `policy: {rules: [{name: quick, when: "true", effect: require_approval, expires: 50ms}]}`+"\n")
	a := g.Agent.Do("POST", "/v1/actions", Order("order-0001", 5)).Action(action.AwaitingApproval)
	Equal(t, "the code", g.Agent.Reach(a.RunID, action.Failed).Error.Code, action.CodeExpired)
	g.Alice.Approve(a).Refused(409, "ACTION_EXPIRED")
	Equal(t, "the receipt's code", g.Agent.Receipt(a.RunID).ErrorCode, "ACTION_EXPIRED")
	g.WantOrders(0)
}

func TestPolicyIsCheckedAgainAtDispatch(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	kept := g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	stricter := g.Agent.Propose(Order("order-0002", 5000)).Action(action.AwaitingApproval)
	denied := g.Agent.Propose(Order("order-0003", 50000)).Action(action.AwaitingApproval)
	g.Reconfigure(Rules + orders.Connector(g.OrdersURL))

	g.Alice.Approve(kept).Action(action.Succeeded)
	r := g.Agent.Receipt(kept.RunID)
	Equal(t, "the snapshot that was approved", r.PolicySnapshotID, kept.PolicySnapshotID)
	Equal(t, "dispatch had another", r.Decision.PolicySnapshotID != kept.PolicySnapshotID, true)

	Equal(t, "the code", g.Alice.Approve(denied).Action(action.Failed).Error.Code, action.CodeDenied)
	Equal(t, "approvals required", g.Alice.Approve(stricter).Action(action.AwaitingApproval).ApprovalsRequired, 2)
	g.WantOrders(1)
	g.Bob.Approve(stricter).Action(action.Succeeded)
}

func TestChangedTargetNeedsFreshApproval(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	elsewhere := orders.New()
	service := httptest.NewServer(elsewhere)
	defer service.Close()
	seen := g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	g.Reconfigure(Rules + orders.Connector(service.URL))

	again := g.Alice.Approve(seen).Action(action.AwaitingApproval)
	Equal(t, "approvals", len(again.Approvals), 0)
	Contains(t, again.Simulation.Preview.Summary, service.URL)
	g.Bob.Approve(seen).Refused(409, "APPROVAL_BINDING_MISMATCH")
	Equal(t, "orders elsewhere", len(elsewhere.Orders()), 0)
	g.Alice.Approve(again).Action(action.Succeeded)
	Equal(t, "orders elsewhere", len(elsewhere.Orders()), 1)
	g.WantOrders(0)
}

func TestArgumentsAlteredInTheDatabaseDoNotRun(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	_, err := g.OpenDatabase().Exec(`UPDATE action_args SET args = $1`, []byte(`{"customer":"acme","amount":999}`))
	Check(t, err)
	Contains(t, g.Alice.Approve(a).Action(action.Failed).Error.Message, "no longer matches its digest")
	g.Agent.Do("GET", "/v1/actions/"+a.RunID+"/evidence", nil).Refused(503, "EVIDENCE_INVALID")
	g.WantOrders(0)
}

func TestBrokenConfigKeepsTheOldPolicy(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.WriteConfig("policy:\n  rules:\n    - {name: all, when: 'tool ==', effect: allow}\n")
	Eventually(t, "the fault is reported", func() bool { return strings.Contains(g.Log.String(), "writ.yaml:3: policy.rules.0.when") })
	g.Agent.Propose(Order("order-0001", 50000)).Refused(403, "ACTION_POLICY_DENIED", `"huge"`)
	g.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)
}
