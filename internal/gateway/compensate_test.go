package gateway_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

const allowUndo = Rules + `    - {name: small-undo, when: 'tool == "create.undo" && args.amount < 10', effect: allow}
    - {name: no-undo, when: 'tool == "create.undo" && args.amount == 13', effect: deny}
`

func undo(c *Caller, a *wire.Action, headers ...string) *Response {
	c.T.Helper()
	return c.Post(a, "compensations", a.Undo.CompensationRequest, headers...)
}

func TestUndo(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	requested := undo(g.Agent, a).Want(202)
	Equal(t, "the reply", requested.Text("state")+" "+requested.Text("replayed"), "AWAITING_APPROVAL false")
	Equal(t, "replayed", undo(g.Agent, a).Want(202).Text("replayed"), "true")

	// The contract's formulas, written out.
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(`{"adapterVersion":"1.0.0","compensationPatch":{},"destination":"api://orders",`+
		`"forwardResponse":{"customer":"acme","id":1,"key":"`+a.RunID+`"},"originalEffectId":"`+a.EffectID+`","type":"compensate.http.call"}`)))
	id := fmt.Sprintf("authorization_%.20x", sha256.Sum256([]byte(`{"actionDigest":"`+digest+`","adapterVersion":"1.0.0","originalEffectId":"`+
		a.EffectID+`","originalRunId":"`+a.RunID+`","tenantId":"local"}`)))
	Equal(t, "the digest", requested.Text("authorization.actionDigest"), digest)
	Equal(t, "the id", requested.Text("authorization.id"), id)

	route := "compensations/" + id + "/approve"
	approval := wire.CompensationApproval{ActionDigest: digest, PolicySnapshotID: requested.Text("authorization.policySnapshotId")}
	g.Agent.Post(a, route, approval).Refused(403, "ACTION_APPROVAL_FORBIDDEN")
	g.Alice.Post(a, "compensations/authorization_0/approve", approval).Refused(404, "COMPENSATION_AUTHORIZATION_NOT_FOUND")
	g.Alice.Post(a, route, wire.CompensationApproval{ActionDigest: a.ActionDigest, PolicySnapshotID: approval.PolicySnapshotID}).Refused(409, "APPROVAL_BINDING_MISMATCH")
	Equal(t, "deletions", g.Orders.Orders()[0].Deletions, 0)

	approved := g.Alice.Post(a, route, approval).Want(202)
	Equal(t, "the reply", fmt.Sprint(approved.Text("accepted"), approved.Text("request.state"), approved.Text("interaction.response.approvedBy")), "trueCOMPLETEDalice")
	Equal(t, "replayed", g.Alice.Post(a, route, approval).Want(202).Text("replayed"), "true")
	Equal(t, "replayed", undo(g.Agent, a).Text("replayed"), "true")
	Equal(t, "deletions", g.Orders.Orders()[0].Deletions, 1)

	compensation := g.Agent.Get(approved.Text("request.compensationRunId")).Action(action.Succeeded)
	Equal(t, "what the receipt undoes", g.Agent.Receipt(compensation.RunID).Compensates, a.RunID)
	after := g.Agent.Get(a.RunID).Action(action.Succeeded)
	Equal(t, "the write", fmt.Sprint(after.Undone, after.Undo == nil, after.CompensationRunID), "true true"+compensation.RunID)
	Equal(t, "the write's receipt", g.Agent.Receipt(a.RunID).State, "SUCCEEDED")
}

func TestUndoRefusals(t *testing.T) {
	t.Parallel()
	g := New(t, allowUndo)
	a := g.Agent.Propose(Order("order-0001", 50)).Action(action.Succeeded)
	for _, c := range []struct {
		status int
		code   string
		alter  func(*action.CompensationRequest)
	}{
		{404, "FORWARD_EFFECT_NOT_FOUND", func(r *action.CompensationRequest) { r.OriginalEffectID = "effect_0" }},
		{409, "FORWARD_RECEIPT_MISMATCH", func(r *action.CompensationRequest) { r.ForwardReceiptHash = strings.Repeat("0", 64) }},
		{409, "FORWARD_EFFECT_INVALID", func(r *action.CompensationRequest) { r.AdapterVersion = "2" }},
		{409, "FORWARD_EFFECT_INVALID", func(r *action.CompensationRequest) { r.EffectType = "compensate.other" }},
		{400, "INVALID_REQUEST", func(r *action.CompensationRequest) { r.Patch = []byte(`{"id":2}`) }},
	} {
		request := a.Undo.CompensationRequest
		c.alter(&request)
		g.Agent.Post(a, "compensations", request).Refused(c.status, c.code)
	}
	held := g.Agent.Propose(Order("order-0002", 500)).Action(action.AwaitingApproval)
	g.Agent.Post(held, "compensations", a.Undo.CompensationRequest).Refused(404, "FORWARD_EFFECT_NOT_FOUND", "AWAITING_APPROVAL")
	undo(g.Agent, g.Agent.Propose(Order("order-0003", 13)).Action(action.Succeeded)).Refused(403, "POLICY_DENIED", "no-undo")

	g.Admin.Do("PUT", "/v1/actions/kill-switches/destination/api:%2F%2Forders", `{"enabled":true}`).Want(200)
	undo(g.Agent, a).Refused(403, "KILL_SWITCH_ACTIVE")
	Equal(t, "the write's undo", g.Agent.Get(a.RunID).Text("action.compensationRunId"), "")
	g.Admin.Do("DELETE", "/v1/actions/kill-switches/destination/api:%2F%2Forders", nil).Want(204)

	// A key that is the writer's own under another role does not count for the undo that it asks for.
	twin := g.NewCaller("local", "agent", identity.Approver)
	twin.Approve(undo(twin, a).Action(action.AwaitingApproval)).Refused(403, "ACTION_APPROVAL_FORBIDDEN", "someone else")
	Equal(t, "deletions", g.Orders.Orders()[0].Deletions+g.Orders.Orders()[1].Deletions, 0)
}

func TestAnApproverCountsForTheUndoThatTheyAskFor(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	done := g.Alice.Approve(undo(g.Alice, a).Action(action.AwaitingApproval)).Action(action.Succeeded)
	Equal(t, "who approved", g.Agent.Receipt(done.RunID).Approvals[0].Approver, "alice")
}

func TestFailedUndoCanBeAskedForAgain(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	first := undo(g.Agent, a, "Idempotency-Key", "undo-0001")
	g.Alice.Post(first.Action(action.AwaitingApproval), "reject", `{"reason":"not yet"}`).Want(200)
	undo(g.Agent, a, "Idempotency-Key", "undo-0001").Action(action.Failed)

	second := undo(g.Agent, a, "Idempotency-Key", "undo-0002").Action(action.AwaitingApproval)
	stale := wire.CompensationApproval{ActionDigest: second.ActionDigest, PolicySnapshotID: second.PolicySnapshotID}
	g.Bob.Post(a, "compensations/"+first.Text("authorization.id")+"/approve", stale).Refused(409, "ACTION_ALREADY_REVIEWED")
	g.Alice.Approve(second).Action(action.Succeeded)
	Equal(t, "deletions", g.Orders.Orders()[0].Deletions, 1)
}

func TestConcurrentUndosWithALostReplyDeleteOnce(t *testing.T) {
	t.Parallel()
	g := New(t, allowUndo)
	g.ProveLookups(true)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	g.Fail(map[string]orders.Fault{"DELETE": orders.DropReply})
	responses := make([]*Response, 16)
	var callers sync.WaitGroup
	for n := range responses {
		callers.Go(func() {
			responses[n], _ = g.Agent.Try("POST", "/v1/actions/"+a.RunID+"/compensations?wait=30s", a.Undo.CompensationRequest, "Idempotency-Key", fmt.Sprint("undo-000", n))
		})
	}
	callers.Wait()
	for _, response := range responses {
		Equal(t, "the basis", response.Want(202).Action(action.Succeeded).Basis, receipt.BasisLookup)
	}
	Equal(t, "deletions", g.Orders.Orders()[2].Deletions, 1)
}

func TestLateUndoIsNotFollowedByASecond(t *testing.T) {
	t.Parallel()
	g := New(t, Rules, quick...)
	g.ProveLookups(true)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	late := make(chan struct{})
	land := sync.OnceFunc(func() { close(late) })
	defer land()
	g.Orders.SetFault(func(r *http.Request) orders.Fault {
		if r.Method == "DELETE" {
			<-late
		}
		return orders.None
	})
	first := g.Alice.Approve(undo(g.Agent, a).Action(action.AwaitingApproval)).Action(action.Failed)
	second := undo(g.Agent, a).Action(action.AwaitingApproval)
	land()
	Eventually(t, "the first lands", func() bool { return g.Orders.Orders()[2].Deletions == 1 })
	g.Agent.Post(first, "reconcile", nil).Want(202)
	// That the order has gone does not show who deleted it.
	g.Agent.Reach(first.RunID, action.Escalated)
	g.Alice.Post(first, "resolve", `{"outcome":"SUCCEEDED","reason":"the service's log has it"}`).Want(200)

	Equal(t, "the second", g.Alice.Approve(second).Action(action.Failed).Error.Code, action.CodeAlreadyUndone)
	Equal(t, "a third", undo(g.Agent, a).Action(action.Succeeded).RunID, first.RunID)
	Equal(t, "deletions", g.Orders.Orders()[2].Deletions, 1)
}

func TestLostUndoIsNotCreditedWithALaterOnesWork(t *testing.T) {
	t.Parallel()
	g := New(t, allowUndo, quick...)
	g.ProveLookups(true)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	g.Fail(map[string]orders.Fault{"DELETE": orders.DropRequest})
	first := undo(g.Agent, a).Action(action.Failed)
	g.Fail(nil)
	undo(g.Agent, a).Action(action.Succeeded)
	g.Agent.Post(first, "reconcile", nil).Refused(409, "NO_RECONCILABLE_EFFECT")
}

func TestAnUndoKeepsItsLockThroughASlowCheck(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	held := undo(g.Agent, g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)).Action(action.AwaitingApproval)
	g.Orders.SetFault(func(r *http.Request) orders.Fault {
		if r.Method == "GET" {
			time.Sleep(action.LockLease.Std() + time.Second/2)
		}
		return orders.None
	})
	g.Alice.Approve(held).Action(action.Succeeded)
}
