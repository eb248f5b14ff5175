package gateway_test

import (
	"fmt"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func grant(c *Caller, a *wire.Action, terms receipt.GrantTerms) *Response {
	binding := a.Binding()
	binding.Grant = &terms
	return c.Post(a, "approve", binding)
}

func TestAGrantIsUsedExactlyAsOftenAsItSays(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	first := g.Agent.Propose(Order("order-0000", 500)).Action(action.AwaitingApproval)
	id := grant(g.Alice, first, receipt.GrantTerms{Seconds: 3600, Uses: 5, Vary: []string{"amount"}}).Action(action.Succeeded).Approvals[0].Grant.ID
	var agents sync.WaitGroup
	for n := range 20 {
		agents.Go(func() { g.Agent.Propose(Order(fmt.Sprint("order-10", n+10), 500+n)) })
	}
	agents.Wait()
	g.WantOrders(6)
	var done wire.List
	g.Agent.Do("GET", "/v1/actions?state=succeeded", nil).Decode(&done)
	for _, a := range done.Actions {
		cited := g.Agent.Receipt(a.RunID).Approvals[0]
		Equal(t, "the citation", cited.Approver+cited.Grant.ID+cited.Grant.RunID, "alice"+id+first.RunID)
	}
	Equal(t, "live grants", g.Alice.Do("GET", "/v1/grants", nil).Text("grants"), "[]")
	Contains(t, g.VerifyLog(), `"grant.given"`)
}

func TestAGrantCoversOnlyCallsLikeItsOwn(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	first := g.Agent.Propose(Order("order-0000", 500)).Action(action.AwaitingApproval)
	waiting := g.Agent.Propose(Order("order-0001", 600)).Action(action.AwaitingApproval)
	grant(g.Alice, first, receipt.GrantTerms{Seconds: 3600, Same: []string{"costumer"}}).Refused(400, "INVALID_REQUEST", `no argument "costumer"`)
	grant(g.Alice, first, receipt.GrantTerms{Uses: 1}).Refused(400, "INVALID_REQUEST", "30 days")
	grant(g.Alice, first, receipt.GrantTerms{Seconds: 3600, Same: []string{"customer"}}).Action(action.Succeeded)
	g.Agent.Reach(waiting.RunID, action.Succeeded)

	g.Agent.Propose(Order("order-0002", 700)).Action(action.Succeeded)
	g.Agent.Propose(Envelope("order-0003", `{"customer":"other","amount":500}`)).Action(action.AwaitingApproval)
	g.Agent.Propose(Envelope("order-0004", `{"customer":"acme","Customer":"other","amount":500}`)).Action(action.AwaitingApproval)
	g.Agent.Propose(Envelope("order-0009", `{"customer":"acme","amount":500,"express":true}`)).Action(action.AwaitingApproval)
	Equal(t, "approvals under another rule", len(g.Agent.Propose(Order("order-0005", 5000)).Action(action.AwaitingApproval).Approvals), 0)
	g.Agent.Propose(Order("order-0006", 50000)).Action(action.Failed)
	g.NewCaller(identity.DefaultTenant, "other", identity.Agent).Propose(Order("order-0007", 500)).Action(action.AwaitingApproval)
	g.NewCaller("elsewhere", "agent", identity.Agent).Propose(Order("order-0008", 500)).Action(action.AwaitingApproval)
	g.WantOrders(3)
}

func TestAGrantPinsEveryArgumentThatItsGiverHasNotFreed(t *testing.T) {
	t.Parallel()
	const approved = `{"customer":"acme","amount":500,"sql":"SELECT 1","path":"/a/b/c.txt"}`
	for name, c := range map[string]struct {
		terms         receipt.GrantTerms
		covered, held []string
	}{
		"nothing": {
			covered: []string{`{"path":"/a/b/c.txt","sql":"SELECT \u0031","amount":500,"customer":"acme"}`},
			held: []string{
				`{"customer":"acme","amount":500,"sql":"DELETE FROM users","path":"/a/b/c.txt"}`,
				`{"customer":"acme","amount":500,"sql":"SELECT 1","path":"/a/b/c.txt","force":null}`,
				`{"customer":"acme","amount":500,"sql":"SELECT 1"}`,
			},
		},
		"one argument": {
			terms:   receipt.GrantTerms{Vary: []string{"sql"}},
			covered: []string{`{"customer":"acme","amount":500,"sql":"SELECT 2","path":"/a/b/c.txt"}`, `{"customer":"acme","amount":500,"path":"/a/b/c.txt"}`},
			held:    []string{`{"customer":"acme","amount":500,"SQL":"SELECT 2","path":"/a/b/c.txt"}`, `{"customer":"acme","amount":501,"sql":"SELECT 2","path":"/a/b/c.txt"}`},
		},
		"a directory": {
			terms:   receipt.GrantTerms{Vary: []string{"sql"}, Under: map[string]string{"path": "/a/b"}},
			covered: []string{`{"customer":"acme","amount":500,"path":"/a/b/d/e.txt"}`},
			held: []string{
				`{"customer":"acme","amount":500,"path":"/a/bc/e.txt"}`, `{"customer":"acme","amount":500}`,
				`{"customer":"acme","amount":500,"path":"/a/b/e.txt","Path":"/etc/passwd"}`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := New(t, Rules)
			c.terms.Seconds = 3600
			grant(g.Alice, g.Agent.Propose(Envelope("order-0000", approved)).Action(action.AwaitingApproval), c.terms).Action(action.Succeeded)
			for n, args := range append(c.covered, c.held...) {
				state := g.Agent.Propose(Envelope(fmt.Sprint("order-100", n), args)).Text("action.state")
				Equal(t, "whether the grant covers "+args, state != string(action.AwaitingApproval), n < len(c.covered))
			}
		})
	}
}

func TestTermsThatDoNotFitTheCallApproveNothing(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Envelope("order-0000", `{"customer":"acme","amount":500,"path":"a/b.txt"}`)).Action(action.AwaitingApproval)
	for why, terms := range map[string]receipt.GrantTerms{
		`no argument "Amount"`:  {Vary: []string{"Amount"}},
		`no argument "file"`:    {Under: map[string]string{"file": "a"}},
		"cannot go with vary":   {Vary: []string{"amount"}, Same: []string{"customer"}},
		"vary or same names":    {Vary: []string{"path"}, Under: map[string]string{"path": "a"}},
		"is required":           {Under: map[string]string{"path": ""}},
		`is not under "/a"`:     {Under: map[string]string{"path": "/a"}},
		"neither a path nor":    {Under: map[string]string{"amount": "a"}},
		"must name a directory": {Under: map[string]string{"path": "."}},
	} {
		terms.Seconds = 3600
		grant(g.Alice, a, terms).Refused(400, "INVALID_REQUEST", why)
	}
	g.WantOrders(0)
}

func TestAStoredGrantWithoutAVersionKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	first := g.Agent.Propose(Order("order-0000", 500)).Action(action.AwaitingApproval)
	id := grant(g.Alice, first, receipt.GrantTerms{Seconds: 3600}).Action(action.Succeeded).Approvals[0].Grant.ID
	Check(t, g.Store.Update(func(tx *store.Tx) error {
		stored, err := tx.Grant(identity.DefaultTenant, id)
		if err != nil {
			return err
		}
		stored.Approval.Grant.Version, stored.SameDigest = 0, ""
		return tx.SaveGrant(stored)
	}))
	covered := g.Agent.Propose(Envelope("order-0001", `{"customer":"other","amount":600,"express":true}`)).Action(action.Succeeded)
	Equal(t, "the version that is cited", g.Agent.Receipt(covered.RunID).Approvals[0].Grant.Version, 0)
}

func TestAGrantIsOnePersonsVoiceUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	first := g.Agent.Propose(Order("order-0000", 5000)).Action(action.AwaitingApproval)
	path := "/v1/grants/" + grant(g.Alice, first, receipt.GrantTerms{Seconds: 3600}).Action(action.AwaitingApproval).Approvals[0].Grant.ID
	g.Bob.Approve(g.Agent.Propose(Order("order-0001", 5000)).Action(action.AwaitingApproval)).Action(action.Succeeded)

	covered := g.Agent.Propose(Order("order-0002", 5000)).Action(action.AwaitingApproval)
	g.Agent.Do("DELETE", path, nil).Refused(403, "GRANT_FORBIDDEN")
	g.NewCaller("elsewhere", "alice", identity.Approver).Do("DELETE", path, nil).Refused(404, "GRANT_NOT_FOUND")
	Equal(t, "revokedBy", g.Admin.Do("DELETE", path, nil).Want(200).Text("grant.revokedBy"), "root")
	g.Bob.Approve(covered).Action(action.AwaitingApproval)
	g.Bob.Approve(first).Action(action.Succeeded)
	g.WantOrders(2)
	Contains(t, g.VerifyLog(), `"grant.revoked"`)
}

func TestAGrantEndsWithItsTimeOrItsKey(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	grant(g.Alice, g.Agent.Propose(Order("order-0000", 500)).Action(action.AwaitingApproval), receipt.GrantTerms{Seconds: 1}).Want(200)
	Eventually(t, "the grant has ended", func() bool { return g.Alice.Do("GET", "/v1/grants", nil).Text("grants") == "[]" })
	grant(g.Bob, g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval), receipt.GrantTerms{Seconds: 3600}).Want(200)
	_, err := keyring.Of(g.Store).RevokeKeys(identity.DefaultTenant, "bob")
	Check(t, err)
	g.Agent.Propose(Order("order-0002", 500)).Action(action.AwaitingApproval)
}

func TestNoGrantGetsRoundACapOrARuleThatForbidsIt(t *testing.T) {
	t.Parallel()
	g := New(t, `policy:
  rules:
    - {name: rate, when: "true", over: {max: 2, per: 1h}, effect: require_approval}
    - {name: each, when: args.amount == 7, effect: require_approval, grants: false}
`)
	terms := receipt.GrantTerms{Seconds: 3600}
	grant(g.Alice, g.Agent.Propose(Order("order-0000", 7)).Action(action.AwaitingApproval), terms).Refused(403, "GRANT_FORBIDDEN")
	grant(g.Alice, g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval), terms).Action(action.Succeeded)
	g.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)
	grant(g.Alice, g.Agent.Propose(Order("order-0003", 5)).Action(action.AwaitingApproval), terms).Refused(403, "GRANT_FORBIDDEN")
	g.WantOrders(2)
}

func TestAGrantDoesNotOutlastWhatItWasGivenFor(t *testing.T) {
	t.Parallel()
	const rules = "policy:\n  rules:\n    - {name: two, when: 'true', effect: require_approval, approvals: 2, approvers: {groups: [finance]}}\n"
	for name, change := range map[string]func(*Gateway){
		"nothing": func(*Gateway) {},
		"group":   func(g *Gateway) { profile(t, g, "alice", "") },
		"target": func(g *Gateway) {
			g.Reconfigure(rules + orders.Connector(g.OrdersURL, "headers: {X-Stage: production}"))
		},
		"rule": func(g *Gateway) {
			g.Reconfigure(rules + "    - {name: look, when: 'true', effect: require_approval, approvers: {people: [alice]}}\n" + orders.Connector(g.OrdersURL))
		},
	} {
		g := New(t, rules)
		profile(t, g, "alice", "", "finance")
		profile(t, g, "bob", "", "finance")
		grant(g.Alice, g.Agent.Propose(Order("order-0000", 5)).Action(action.AwaitingApproval), receipt.GrantTerms{Seconds: 3600}).Want(200)
		covered := g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
		change(g)
		Equal(t, "whether it ran after a change of "+name, g.Bob.Approve(covered).Text("action.state") == "SUCCEEDED", name == "nothing")
	}
}
