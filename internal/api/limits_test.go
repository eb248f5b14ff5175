package api_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
	"writ.example/writ/toolset"
)

const ping = `{"jsonrpc":"2.0","id":7,"method":"ping"}`

// turnedAway checks each door's refusal of a caller.
func turnedAway(t *testing.T, c *Caller, status int, code string) {
	t.Helper()
	rest, missions, mcp := c.Propose(Order("turned-away", 1)), c.Do("GET", "/v8/coverage", nil), c.Do("POST", "/mcp", ping)
	rest.Refused(status, code, "try again in")
	missions.Problem(status, code)
	Contains(t, mcp.Want(status).Body, `"jsonrpc":"2.0"`, code)
	for _, r := range []*Response{rest, missions, mcp} {
		Contains(t, r.Body, "try again in "+r.Header.Get("Retry-After")+" s")
	}
}

// occupy keeps a request of a caller's in flight until the returned function is called.
func occupy(t *testing.T, g *Gateway, c *Caller, body io.Reader) (leave func()) {
	t.Helper()
	const gauge = "writ_http_requests_in_flight"
	before := metric(g, gauge)
	ctx, cancel := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, "POST", g.URL+"/v1/actions?wait=5m&until=settled", body)
	Check(t, err)
	request.Header.Set("X-API-Key", c.Key)
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	g.Alice.Held()
	return func() {
		cancel()
		Eventually(t, "the request has left", func() bool { return metric(g, gauge) <= before })
	}
}

func TestRate(t *testing.T) {
	t.Parallel()
	limits := "limits: {principals: {'local:agent': {rate: 0.01, burst: 2}}}\n"
	g := New(t, limits+Rules)
	// A tool call is one request, though it becomes another inside.
	Contains(t, g.Agent.Do("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"commander_action_propose","arguments":`+Order("first-one", 1)+`}}`).Want(200).Body, "SUCCEEDED")
	g.Agent.Token("actions:read").Do("GET", "/v1/actions", nil).Want(200)
	turnedAway(t, g.Agent, 429, "RATE_LIMITED")
	turnedAway(t, g.NewCaller(identity.DefaultTenant, "agent", identity.Agent), 429, "RATE_LIMITED")
	Equal(t, "the refusal's id", g.Agent.Do("POST", "/mcp/connectors", ping).Want(429).Text("id"), "7")
	Equal(t, "the count", metric(g, `writ_limited_total{code="RATE_LIMITED"}`), 7)

	g.Agent.Do("POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).Want(202)
	g.Agent.Do("POST", "/v1/relay/calls/run_none/delivery", `{"delivered":true}`).Want(404)
	g.NewCaller("other", "agent", identity.Agent).Propose(Order("elsewhere", 1)).Want(202)
	g.Reconfigure(limits + orders.Connector(g.OrdersURL))
	g.Agent.Do("GET", "/v1/actions", nil).Want(429)
	g.Reconfigure(orders.Connector(g.OrdersURL))
	g.Agent.Do("GET", "/v1/actions", nil).Want(200)
	g.WantOrders(2)
}

func TestClientComesBackWhenItIsTold(t *testing.T) {
	t.Parallel()
	g := New(t, "limits: {principals: {alice: {rate: 1}}}\n"+Rules)
	held := g.Agent.Propose(Order("to-reject", 500)).Action(action.AwaitingApproval)
	alice, err := client.Connect(g.URL, toolset.ClientOptions{APIKey: g.Alice.Key})
	Check(t, err)
	g.Alice.Get(held.RunID).Want(200)
	// This request has no key, so only a limit's refusal lets it be repeated.
	response, err := alice.Send(t.Context(), toolset.Request{Method: "POST", Path: "/v1/actions/" + held.RunID + "/reject", Body: []byte(`{"reason":"no"}`)})
	Check(t, err)
	Equal(t, "the status", response.Status, 200)
}

func TestRequestsInFlight(t *testing.T) {
	t.Parallel()
	g := New(t, "limits: {principals: {agent: {requests: 1}}}\n"+Rules)
	leave := occupy(t, g, g.Agent, strings.NewReader(Order("long-poll", 500)))
	turnedAway(t, g.Agent, 429, "TOO_MANY_IN_FLIGHT")
	g.NewCaller(identity.DefaultTenant, "another", identity.Agent).Propose(Order("unaffected", 1)).Want(202)
	leave()
	g.Agent.Propose(Order("turned-away", 1)).Want(202)
}

func TestAFullGatewayStillHearsPeople(t *testing.T) {
	t.Parallel()
	g := New(t, "limits: {total: {requests: 2}}\n"+Rules)
	defer occupy(t, g, g.Agent, strings.NewReader(Order("long-poll", 500)))()
	defer occupy(t, g, g.Agent, strings.NewReader(Order("long-poll", 500)))()
	Eventually(t, "both polls are in", func() bool {
		return metric(g, "writ_http_body_bytes_in_flight") == 2*float64(len(Order("long-poll", 500)))
	})
	turnedAway(t, g.NewCaller("other", "agent", identity.Agent), 503, "GATEWAY_BUSY")
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/other", `{"enabled":true}`).Want(200)
	g.Alice.Approve(g.Alice.Held()).Action(action.Succeeded)
}

func TestBodiesInFlight(t *testing.T) {
	t.Parallel()
	large := Envelope("large-one", fmt.Sprintf(`{"customer":"acme","amount":500,"note":%q}`, strings.Repeat("x", 3<<19)))
	for name, body := range map[string]io.Reader{"with a length": strings.NewReader(large), "in chunks": io.MultiReader(strings.NewReader(large))} {
		t.Run(name, func(t *testing.T) {
			g := New(t, "limits: {bodyMiB: 1}\n"+Rules)
			leave := occupy(t, g, g.Agent, body) // it is over the limit, and alone
			g.Agent.Propose(Order("small-one", 1)).Refused(429, "TOO_MANY_IN_FLIGHT", "1 MiB")
			g.Agent.Do("GET", "/v1/actions?state=FAILED", nil).Want(200)
			leave()
			g.Agent.Propose(Order("small-one", 1)).Want(202)
		})
	}
}

func TestWaitingApprovals(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, fmt.Sprintf("limits: {waiting: 2}\nservers: {s: {url: %q}}\n", server.URL)+Rules)
	first := g.Agent.Propose(Order("waiting-1", 500)).Action(action.AwaitingApproval)
	host := mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/s?wait=1ms", g.Agent.Key).Greet("{}")
	Contains(t, host.Call("write", `{"n":1}`), "AWAITING_APPROVAL")
	Contains(t, host.Call("write", `{"n":2}`), "TOO_MANY_WAITING", "was not sent")
	g.Stop()
	g.Start() // the count is the database's
	host = mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/s?wait=1ms", g.Agent.Key).Greet("{}")
	Equal(t, "Retry-After", g.Agent.Propose(Order("waiting-3", 600)).Refused(429, "TOO_MANY_WAITING", "2 actions").Header.Get("Retry-After"), "30")

	g.Agent.Propose(Order("waiting-1", 500)).Want(200)
	g.Agent.Propose(Order("need-not-wait", 1)).Action(action.Succeeded)
	g.Agent.Do("POST", "/v1/actions/simulate", Order("waiting-3", 600)).Want(200)
	g.NewCaller(identity.DefaultTenant, "agent2", identity.Agent).Propose(Order("someone-elses", 500)).Action(action.AwaitingApproval)

	binding := first.Binding()
	binding.Grant = &receipt.GrantTerms{Seconds: 60, Uses: 1, Same: []string{"amount"}}
	g.Alice.Post(first, "approve", binding).Action(action.Succeeded)
	g.Agent.Propose(Order("waiting-3", 600)).Action(action.AwaitingApproval)
	g.Agent.Propose(Order("by-a-grant", 500)).Action(action.Succeeded)

	// An approved call is made again while its principal is at the limit.
	call := g.Alice.Do("GET", "/v1/actions?q=mcp://s", nil).Text("actions.0.runId")
	g.Alice.Do("POST", "/v1/actions/"+call+"/approve", g.Alice.Reach(call, action.AwaitingApproval).Binding()).Want(200)
	g.Agent.Propose(Order("waiting-4", 600)).Action(action.AwaitingApproval)
	g.Agent.Propose(Order("waiting-5", 600)).Want(429)
	Contains(t, host.Call("write", `{"n":1}`), "done")
}

func TestFaultySettings(t *testing.T) {
	for text, want := range map[string]string{
		"limits: {rate: 0}":                          "limits.rate",
		"limits: {rate: .nan}":                       "limits.rate",
		"limits: {burst: 5}":                         "needs a rate",
		"limits: {waiting: -1}":                      "limits.waiting",
		"limits: {total: {bodyMiB: 99999999999999}}": "limits.total.bodyMiB",
		"limits: {principals: {a: {requests: 0}}}":   "limits.principals.a.requests",
		"limits: {total: {memoryMiB: 1}}":            "limits.total.memoryMiB",
		"limits: {rates: 5}":                         "rates",
		"limits: {principals: {a: {rates: 5}}}":      "rates",
		"metrics: {token: short}":                    "metrics.token",
	} {
		_, err := config.Parse("writ.yaml", []byte("\n"+text), kinds.All)
		Fails(t, err, "writ.yaml:2", want)
	}
}
