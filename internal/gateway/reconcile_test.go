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
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

var quick = []string{"timeout: 1s", "settle: 100ms", "escalate_after: 100ms"}

func TestLostReplyOnReusedConnection(t *testing.T) {
	t.Parallel()
	for _, fault := range []orders.Fault{orders.DropReply, orders.ErrorAfter} {
		g := New(t, Rules)
		peers := make(chan string, 8)
		g.Orders.SetFault(func(r *http.Request) orders.Fault {
			if r.Method != "POST" {
				return orders.None
			}
			if peers <- r.RemoteAddr; len(peers) == 1 {
				return orders.None
			}
			return fault
		})
		g.AwaitTrial(g.Agent.Propose(Order("order-warm", 5)).Action(action.Succeeded)) // its lookup would keep the connection busy
		a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
		g.WantOrders(2)
		Equal(t, "the second write's connection", <-peers, <-peers)
		Equal(t, "the result", Field(string(a.Result), "id"), "2")
		Equal(t, "the basis", g.Agent.Receipt(a.RunID).Basis, receipt.BasisLookup)
		Equal(t, "it can be undone", a.Undo != nil, true)
	}
}

func TestAbsenceProvesFailureOnlyAfterSettling(t *testing.T) {
	t.Parallel()
	g := New(t, Rules, quick...)
	g.ProveLookups(false)
	var posts, lookups atomic.Int32
	g.Orders.SetFault(func(r *http.Request) orders.Fault {
		if r.Method == "POST" {
			posts.Add(1)
			return orders.DropRequest
		}
		lookups.Add(1)
		return orders.None
	})
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Failed)
	Equal(t, "the code", a.Error.Code, action.CodeNotApplied)
	Equal(t, "attempts", posts.Load(), 1)
	if waited := a.UpdatedAt - a.CreatedAt; waited < 1100 || lookups.Load() < 2 || lookups.Load() > 9 {
		t.Errorf("failed after %d ms and %d lookups; want the timeout and settle time, and a few", int64(waited), lookups.Load())
	}
}

func TestLateWriteIsFound(t *testing.T) {
	t.Parallel()
	g := New(t, Rules, "timeout: 300ms")
	_, open := gate(t, g)
	a := g.Agent.Do("POST", "/v1/actions", Order("order-0001", 5)).Action(action.Running)
	Contains(t, g.Agent.Reach(a.RunID, action.Unknown).Error.Message, "will not be sent again")
	g.Agent.Do("POST", "/v1/actions", Order("order-0001", 5)).Want(200).Action(action.Unknown)
	open()
	Eventually(t, "the write lands", func() bool { return len(g.Orders.Orders()) == 1 })
	g.Agent.Reach(a.RunID, action.Succeeded)
	g.WantOrders(1)
}

func TestLaterEvidenceSupersedesReceipt(t *testing.T) {
	t.Parallel()
	g := New(t, Rules, quick...)
	g.ProveLookups(false)
	_, open := gate(t, g)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Failed)
	first := g.Agent.Do("GET", "/v1/actions/"+a.RunID+"/evidence", nil).Text("jws")
	open() // later than the configuration said was possible
	Eventually(t, "the write lands", func() bool { return len(g.Orders.Orders()) == 2 })
	Equal(t, "scheduled", g.Agent.Post(a, "reconcile", nil).Want(202).Text("scheduled"), "true")
	g.Agent.Reach(a.RunID, action.Succeeded)
	Equal(t, "what the receipt supersedes", g.Agent.Receipt(a.RunID).Supersedes, receipt.ID(first))
	g.Agent.Post(a, "reconcile", nil).Refused(409, "NO_RECONCILABLE_EFFECT")
}

func TestEscalatesWhenLookupsCannotTellAndKeepsLooking(t *testing.T) {
	t.Parallel()
	g := New(t, Rules, quick...)
	g.Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.Unavailable})
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Escalated)
	Contains(t, a.Error.Message, "person", "503")
	Equal(t, "the receipt's state", g.Agent.Receipt(a.RunID).State, "ESCALATED")
	g.Agent.Post(a, "reconcile", nil).Refused(409, "RECONCILIATION_ESCALATED")
	g.Fail(nil)
	g.Agent.Reach(a.RunID, action.Succeeded)
	g.WantOrders(1)
}

func TestLookupUsesTheStoredTarget(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.Unavailable})
	a := g.Agent.Do("POST", "/v1/actions", Order("order-0001", 5)).Action(action.Running)
	g.Agent.Reach(a.RunID, action.Unknown)
	empty := httptest.NewServer(orders.New())
	defer empty.Close()
	g.Reconfigure(Rules + orders.Connector(empty.URL))
	g.Fail(nil)
	g.Agent.Reach(a.RunID, action.Succeeded)
}

func TestPersonResolvesWhatCannotBeLookedUp(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Reconfigure(Rules + strings.Replace(orders.Connector(g.OrdersURL), `lookup: {path: "/orders/by-key/{runId}"}`, "", 1))
	g.Fail(map[string]orders.Fault{"POST": orders.DropReply})
	for n, outcome := range []action.State{action.Succeeded, action.Failed} {
		a := g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)).Action(action.Escalated)
		resolution := action.Resolution{Outcome: outcome, Reason: "saw the order book"}
		if outcome == action.Succeeded {
			resolution.Result = []byte(`{"id":1}`)
		}
		g.Agent.Post(a, "resolve", resolution).Refused(403, "ACTION_APPROVAL_FORBIDDEN")
		g.NewCaller("local", "agent", identity.Approver).Post(a, "resolve", resolution).Refused(403, "ACTION_APPROVAL_FORBIDDEN")
		g.Alice.Post(a, "resolve", `{"outcome":"MAYBE","reason":"x"}`).Refused(400, "INVALID_REQUEST", "outcome")
		resolved := g.Alice.Post(a, "resolve", resolution).Want(200).Action(outcome)
		Equal(t, "it can be undone", resolved.Undo != nil, outcome == action.Succeeded)
		r := g.Agent.Receipt(a.RunID)
		Equal(t, "the receipt", fmt.Sprint(r.State, " ", r.Basis, " ", r.Reviewer, " ", r.Supersedes != ""), string(outcome)+" person alice true")
		g.Bob.Post(a, "resolve", resolution).Refused(409, "ACTION_NOT_RESOLVABLE")
		g.Bob.Post(a, "resolve", `{"outcome":"FAILED","reason":"x","from":"ESCALATED"}`).Refused(409, "ACTION_NOT_RESOLVABLE", "no longer")
	}
	g.WantOrders(2)
}
