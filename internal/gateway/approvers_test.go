package gateway_test

import (
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/rawjson"
)

func profile(t *testing.T, g *Gateway, name, owner string, groups ...string) {
	Check(t, keyring.Of(g.Store).SetProfile(identity.DefaultTenant, name, action.Profile{Owner: owner, Groups: groups}))
}

func TestRulesSeeOwnerAndGroups(t *testing.T) {
	t.Parallel()
	g := New(t, `policy: {rules: [{name: trusted, when: 'owner == "alice" && "shop" in groups', effect: allow}]}`+"\n")
	g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
	profile(t, g, "agent", "alice", "shop")
	a := g.Agent.Token("actions:propose").Propose(Order("order-0002", 5)).Action(action.Succeeded)
	Equal(t, "the receipt's owner", g.Agent.Receipt(a.RunID).Owner, "alice")
}

func TestEachRuleGetsItsOwnApprovers(t *testing.T) {
	t.Parallel()
	g := New(t, `policy:
  rules:
    - {name: money, when: "true", effect: require_approval, approvers: {groups: [finance], owner: false}}
    - {name: own, when: "true", effect: require_approval, approvers: {owner: true}}
`)
	carol := g.NewCaller(identity.DefaultTenant, "carol", identity.Approver)
	profile(t, g, "agent", "alice")
	profile(t, g, "alice", "", "finance")
	profile(t, g, "bob", "", "finance")
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
	Equal(t, "needs", a.Needs, "1 from the group finance but its owner alice, and 1 from its owner alice")
	carol.Approve(a).Refused(403, "ACTION_APPROVAL_FORBIDDEN", "the group finance")
	g.Alice.Approve(a).Action(action.AwaitingApproval)
	g.WantOrders(0)
	g.Bob.Approve(a).Action(action.Succeeded)
}

func TestAnApprovalThatTodaysRuleWouldNotTakeDoesNotCount(t *testing.T) {
	t.Parallel()
	rule := func(who string) string {
		return `policy: {rules: [{name: named, when: "true", effect: require_approval, approvers: {people: [` + who + `]}}]}` + "\n"
	}
	g := New(t, rule("alice"))
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
	g.Reconfigure(rule("bob") + orders.Connector(g.OrdersURL))
	g.Alice.Approve(a).Action(action.AwaitingApproval)
	g.WantOrders(0)
	g.Bob.Approve(a).Action(action.Succeeded)
}

func TestAProposalEndsWithItsKey(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	_, err := keyring.Of(g.Store).RevokeKeys(identity.DefaultTenant, "agent")
	Check(t, err)
	Contains(t, g.Alice.Approve(a).Action(action.Failed).Error.Message, "has been revoked")
	g.WantOrders(0)
}

func TestAKeyThatIsRevokedWhileItsRequestIsOnItsWaySendsNothing(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	keys, err := keyring.Of(g.Store).RevokeKeys(identity.DefaultTenant, "agent")
	Check(t, err)
	var envelope action.Envelope
	Check(t, rawjson.Decode([]byte(Order("order-0002", 5)), &envelope))
	_, _, err = g.Gateway.Propose(t.Context(), keys[0].Caller(), envelope, gateway.Guard{}, gateway.Wait{For: Patience})
	Fails(t, err, "has been revoked")
	g.WantOrders(1)
}
