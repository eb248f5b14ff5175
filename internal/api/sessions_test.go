package api_test

import (
	"fmt"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func hostCall(c *Caller, session, id string) (runID string) {
	use := action.ToolUse{
		Runner: "claude", Tool: "Bash", Args: []byte(`{"command":"make"}`), ID: id, Claim: "a-claim-of-some-length", Session: session,
		Workspace: &action.Workspace{ID: action.Sum("here"), Dir: "/here"}, Reach: &action.Reach{Dir: "/here", Commands: []action.Command{{Program: "make", Does: action.DoesOther}}},
	}
	return c.Do("POST", "/v1/calls", use).Want(200).Text("runId")
}

func TestASessionIsItsPrincipalsOwn(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	other, foreign := g.NewCaller("local", "other", identity.Agent), g.NewCaller("acme", "agent", identity.Agent)
	own := hostCall(g.Agent, "talk", "1")
	hostCall(other, "talk", "1")
	hostCall(foreign, "talk", "1")
	list := func(c *Caller, prefix string) (sessions []action.Session) {
		var reply struct {
			Sessions []action.Session `json:"sessions"`
		}
		c.Do("GET", "/v1/sessions?id="+prefix, nil).Want(200).Decode(&reply)
		return reply.Sessions
	}
	Equal(t, "how many each sees", fmt.Sprint(len(list(g.Agent, "")), len(list(g.Alice, "ta")), len(list(g.Alice, "alk")), len(list(g.Alice, "%25"))), "1 2 0 0")
	path := "/v1/sessions/" + list(g.Agent, "talk")[0].Key
	for _, c := range []*Caller{g.Agent, g.Alice} {
		page := c.Do("GET", path, nil).Want(200)
		Equal(t, "the session", page.Text("workspace")+" "+page.Text("writes.0.runId")+page.Text("writes.1"), "/here "+own)
	}
	other.Do("GET", path, nil).Refused(404, "SESSION_NOT_FOUND")
	foreign.Do("GET", path, nil).Refused(404, "SESSION_NOT_FOUND")
}

func TestAHookBringsItsSessionsOtherWritesIntoIt(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	const args = `{"customer":"ada","amount":5}`
	call := action.CallRequest{Destination: "api://orders", EffectType: "connector.http.call", Tool: "create", Args: []byte(args), Session: "connection", Host: "test", ID: "c", Claim: "a-claim-of-some-length"}
	typed := g.Agent.Do("POST", "/v1/relay/calls", call).Want(200).Text("runId")
	keyed := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded).RunID
	join := func(c *Caller, tool, args string) {
		c.Do("POST", "/v1/relay/joins", action.Join{Session: "talk", Host: "claude", Tool: tool, Args: []byte(args), Took: action.Minute}).Want(204)
	}
	join(g.NewCaller("local", "other", identity.Agent), "mcp__writ__orders_create", args)
	join(g.Agent, "mcp__writ__orders_delete", args)
	join(g.Agent, "mcp__writ__orders_create", `{"customer":"bob","amount":5}`)
	Equal(t, "before any fits", g.Alice.Do("GET", "/v1/sessions?id=talk", nil).Text("sessions"), "[]")

	join(g.Agent, "mcp__writ__orders_create", `{"amount":5,"customer":"ada"}`)
	join(g.Agent, "mcp__writ__commander_action_propose", `{"idempotencyKey":"order-0001"}`)
	listed := g.Alice.Do("GET", "/v1/sessions", nil)
	Equal(t, "the sessions", listed.Text("sessions.0.id")+listed.Text("sessions.1"), "talk")
	page := g.Agent.Do("GET", "/v1/sessions/"+listed.Text("sessions.0.key"), nil)
	Equal(t, "its writes", page.Text("writes.0.runId")+page.Text("writes.1.runId"), keyed+typed)
}
