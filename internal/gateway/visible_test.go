package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func agentIn(t *testing.T, g *Gateway, name string, groups ...string) *Caller {
	Check(t, keyring.Of(g.Store).SetProfile("local", name, action.Profile{Groups: groups}))
	return g.NewCaller("local", name, identity.Agent)
}

func TestAnAgentSeesOnlyItsOwnActions(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	mine := agentIn(t, g, "bot", "support")
	done := mine.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	// One name differs only in case, and one begins with the other.
	for _, other := range []*Caller{g.Agent, agentIn(t, g, "Bot"), agentIn(t, g, "bot-2", "support")} {
		other.Get(done.RunID).Refused(404, "ACTION_NOT_FOUND")
		other.Do("GET", "/v1/actions/"+done.RunID+"/evidence", nil).Refused(404, "ACTION_NOT_FOUND")
		other.Post(done, "reconcile", nil).Refused(404, "ACTION_NOT_FOUND")
		other.Post(done, "compensations", done.Undo.CompensationRequest).Refused(404, "ACTION_NOT_FOUND")
		other.Do("POST", "/v1/relay/calls/"+done.RunID+"/await", nil).Refused(404, "ACTION_NOT_FOUND")
		for _, query := range []string{"", "?state=succeeded", "?q=acme", "?q=" + done.RunID} {
			Equal(t, "what "+query+" finds", other.Do("GET", "/v1/actions"+query, nil).Want(200).Text("actions"), "[]")
		}
		replay := other.Propose(Order("order-0001", 5))
		replay.Refused(409, "IDEMPOTENCY_KEY_CONFLICT")
		Lacks(t, replay.Body, "acme", "SUCCEEDED")
	}
	g.WantOrders(1)
	for _, reader := range []*Caller{mine, g.Alice, g.Admin, g.Alice.Token("actions:read")} {
		Equal(t, "the list", reader.Do("GET", "/v1/actions", nil).Text("actions.0.runId"), done.RunID)
	}

	// The undo that a person asks for is part of what became of the write.
	undo := g.Alice.Post(done, "compensations", done.Undo.CompensationRequest).Action(action.AwaitingApproval)
	mine.Get(undo.RunID).Action(action.AwaitingApproval)
	g.Agent.Get(undo.RunID).Refused(404, "ACTION_NOT_FOUND")
}

func TestASharedGroupSeesAndUndoesItsMembersActions(t *testing.T) {
	t.Parallel()
	g := New(t, "shared_groups: [support]\n"+Rules)
	first, second, outsider := agentIn(t, g, "first", "support", "all"), agentIn(t, g, "second", "support"), agentIn(t, g, "outsider", "all")
	var want []string
	for n := range 9 {
		key := fmt.Sprintf("order-%04d", n)
		if n%4 != 0 {
			outsider.Propose(Order(key, 5)).Action(action.Succeeded)
		} else {
			want = append([]string{first.Propose(Order(key, 5)).Action(action.Succeeded).RunID}, want...)
		}
	}
	for _, query := range []string{"", "&q=acme"} {
		for _, reader := range []*Caller{first, second} {
			var got []string
			for cursor := "0"; cursor != "null" && cursor != ""; {
				page := reader.Do("GET", "/v1/actions?limit=1&cursor="+cursor+query, nil).Want(200)
				got, cursor = append(got, strings.Fields(page.Text("actions.0.runId"))...), page.Text("nextCursor")
			}
			Equal(t, "the pages of "+query, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	done := second.Get(want[0]).Action(action.Succeeded)
	second.Post(done, "compensations", done.Undo.CompensationRequest).Action(action.AwaitingApproval)
	outsider.Get(done.RunID).Refused(404, "ACTION_NOT_FOUND")
}

func TestAConnectorBelongsToItsTenants(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	shop := g.NewCaller("shop", "agent", identity.Agent)
	for n, c := range []struct {
		setting     string
		local, shop bool
	}{{"settle: 1s", true, false}, {"tenants: [shop]", false, true}, {`tenants: ["*"]`, true, true}} {
		g.Reconfigure(Rules + orders.Connector(g.OrdersURL, c.setting))
		for caller, mayUse := range map[*Caller]bool{g.Agent: c.local, shop: c.shop} {
			proposed := caller.Propose(Order(fmt.Sprintf("order-%04d", n), 5))
			Equal(t, c.setting+": whether it has run", proposed.Text("action.state") == "SUCCEEDED", mayUse)
			for _, path := range []string{"/v1/catalog", "/v1/catalog?servers=false"} {
				Equal(t, c.setting+": whether it is listed", strings.Contains(caller.Do("GET", path, nil).Want(200).Body, "api://orders"), mayUse)
			}
		}
	}
}

func TestTheCatalogLeavesOutOnlyWhatIsDeniedWhateverTheCall(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	for when, listed := range map[string]bool{
		`principal == "agent"`:                    false,
		`tool == "create" && !readOnly`:           false,
		`principal == "agent" || args.amount > 5`: false,
		`principal == "other"`:                    true,
		`args.amount > 5`:                         true,
		`!has(args.amount)`:                       true,
		`!undoable`:                               true,
		`model != "trusted"`:                      true,
		`now.getFullYear() > 2000`:                true,
	} {
		g.Reconfigure(fmt.Sprintf("policy: {rules: [{name: r, when: '%s', effect: deny}]}\n", when) + orders.Connector(g.OrdersURL))
		Equal(t, when, strings.Contains(g.Agent.Do("GET", "/v1/catalog", nil).Body, "api://orders"), listed)
		Equal(t, when+", in a refusal", strings.Contains(g.Agent.Propose(strings.Replace(Order("order-"+action.Sum(when), 5), "api://orders", "api://other", 1)).Body, "api://orders"), listed)
		Contains(t, g.Alice.Do("GET", "/v1/catalog", nil).Body, "api://orders")
	}
}
