package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestAbsenceFromALookupThatHasFoundNothingYetProvesNothing(t *testing.T) {
	t.Parallel()
	g := New(t, Rules, quick...)
	g.Fail(map[string]orders.Fault{"POST": orders.DropRequest})
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Escalated)
	Contains(t, a.Error.Message, "has never been seen to find a write")
	g.Fail(nil)
	g.ProveLookups(false)
	Equal(t, "why it has failed, once the lookup has", g.Agent.Reach(a.RunID, action.Failed).Error.Code, action.CodeNotApplied)
}

func TestAMistypedLookupIsToldOfAndNeverBelieved(t *testing.T) {
	t.Parallel()
	told := &Buffer{}
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _ = r.Write(told) }))
	defer hook.Close()
	g := New(t, Rules)
	g.Reconfigure(Rules + fmt.Sprintf("notify: {ops: {kind: slack, url: %q}}\n", hook.URL) + strings.Replace(orders.Connector(g.OrdersURL, quick...), "by-key", "by-kye", 1))
	done := g.AwaitTrial(g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded))
	Contains(t, g.Log.String(), "a lookup has not found a write that succeeded", done.RunID)
	Contains(t, g.VerifyLog(), `"lookup.failed"`)
	Eventually(t, "the operator is told", func() bool { return strings.Contains(told.String(), "A lookup does not find its writes") })

	g.Fail(map[string]orders.Fault{"POST": orders.DropReply})
	Contains(t, g.Agent.Propose(Order("order-0002", 5)).Action(action.Escalated).Error.Message, "the same lookup did not find "+done.RunID)
	g.WantOrders(2)
}

func TestNoAbsenceCountsOnceAWriteHasBeenAcceptedForLater(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	var accepts atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == "POST" && accepts.Swap(false) {
			w.WriteHeader(202)
			return
		}
		g.Orders.ServeHTTP(w, r)
	}))
	defer front.Close()
	g.Reconfigure(Rules + orders.Connector(front.URL, quick...))
	g.ProveLookups(false)
	accepts.Store(true)
	g.Agent.Propose(Order("order-0001", 5)).Action(action.Escalated)
	g.Stop()
	g.Start()
	// This one may have been accepted too, by a reply that was lost.
	g.Fail(map[string]orders.Fault{"POST": orders.DropRequest})
	Contains(t, g.Agent.Propose(Order("order-0002", 5)).Action(action.Escalated).Error.Message, "accept such a write for later")
}

func TestAPersonCorrectsWhatRestsOnSomebodysWord(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	as := func(outcome action.State) action.Resolution {
		return action.Resolution{Outcome: outcome, Reason: "looked"}
	}
	g.Fail(map[string]orders.Fault{"POST": orders.Refuse})
	refused := g.Agent.Propose(Order("order-0001", 5)).Action(action.Failed)
	first := g.Agent.Do("GET", "/v1/actions/"+refused.RunID+"/evidence", nil).Text("jws")
	g.Alice.Post(refused, "resolve", as(action.Succeeded)).Want(200).Action(action.Succeeded)
	Equal(t, "what the receipt supersedes", g.Agent.Receipt(refused.RunID).Supersedes, receipt.ID(first))
	g.Bob.Post(refused, "resolve", as(action.Failed)).Want(200).Action(action.Failed)

	g.Fail(map[string]orders.Fault{"POST": orders.DropReply})
	g.Alice.Post(g.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded), "resolve", as(action.Failed)).Refused(409, "ACTION_NOT_RESOLVABLE")
	g.Alice.Post(g.Agent.Propose(Order("order-0003", 500)).Action(action.AwaitingApproval), "resolve", as(action.Succeeded)).Refused(409, "ACTION_NOT_RESOLVABLE")

	g.Fail(nil)
	a := g.Agent.Propose(Order("order-0004", 5)).Action(action.Succeeded)
	held := undo(g.Agent, a).Action(action.AwaitingApproval)
	g.Alice.Post(a, "resolve", as(action.Failed)).Refused(409, "ACTION_NOT_RESOLVABLE", held.RunID)
	g.Alice.Approve(held).Action(action.Succeeded)
	g.Alice.Post(held, "resolve", as(action.Failed)).Want(200)
	Equal(t, "whether the write is undone", g.Agent.Get(a.RunID).Action(action.Succeeded).Undone, false)
}

func TestAChangedRecordNeedsAPersonWhateverTheRulesAllow(t *testing.T) {
	t.Parallel()
	g := New(t, allowUndo)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	g.Orders.Ship(1)
	asked := undo(g.Agent, a)
	held := asked.Action(action.AwaitingApproval)
	Equal(t, "the decision", held.Decision.DecisionID, "default:changed")
	Contains(t, held.Simulation.Preview.Diff, `+  "status": "shipped"`)
	blind := fmt.Sprintf(`{"actionDigest":%q,"policySnapshotId":%q}`, held.ActionDigest, held.PolicySnapshotID)
	g.Alice.Post(a, "compensations/"+asked.Text("authorization.id")+"/approve", blind).Refused(409, "TARGET_CHANGED")

	g.Orders.Reassign(1, "another")
	again := g.Alice.Approve(held).Action(action.AwaitingApproval)
	Contains(t, again.Simulation.Preview.Diff, `+  "customer": "another"`)
	g.Alice.Approve(held).Refused(409, "APPROVAL_BINDING_MISMATCH")
	Equal(t, "deletions", g.Orders.Orders()[0].Deletions, 0)
	g.Alice.Approve(again).Action(action.Succeeded)
}

func TestRulesSeeWhetherAWriteCanBeUndone(t *testing.T) {
	t.Parallel()
	const rule = "policy: {rules: [{name: undoable, when: undoable, effect: allow}]}\n"
	g := New(t, rule)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	undo(g.Agent, a).Action(action.AwaitingApproval)
	withoutUndo, _, _ := strings.Cut(orders.Connector(g.OrdersURL), "        undo:")
	g.Reconfigure(rule + withoutUndo)
	g.Agent.Propose(Order("order-0002", 5)).Action(action.AwaitingApproval)
}
