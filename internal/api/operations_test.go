package api_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// metric returns the value of a series, or -1 if there is none.
func metric(g *Gateway, series string) float64 {
	for line := range strings.Lines(g.Admin.Do("GET", "/metrics", nil).Want(200).Body) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			Check(g.Admin.T, err)
			return value
		}
	}
	return -1
}

func TestReadinessFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	becomes := func(status int) {
		Eventually(t, fmt.Sprint("/readyz answers ", status), func() bool { return g.As("").Do("GET", "/readyz", nil).Status == status })
	}
	becomes(200)
	hanging, release := make(chan struct{}), make(chan struct{})
	go func() { _ = g.Store.Update(func(*store.Tx) error { close(hanging); <-release; return nil }) }()
	<-hanging
	becomes(503)
	g.As("").Do("GET", "/healthz", nil).Want(200)
	Equal(t, "writ_ready", metric(g, "writ_ready"), 0)
	close(release)
	becomes(200)
	Equal(t, "the times that it is logged", strings.Count(g.Log.String(), "not ready"), 1)
}

func TestMetricsNeedACredential(t *testing.T) {
	t.Parallel()
	const token = "the-scrapers-own-token"
	g := New(t, "")
	g.As("").Do("GET", "/metrics", nil).Want(401)
	g.Reconfigure("metrics: {token: " + token + "}")
	for caller, status := range map[*Caller]int{
		g.As(token): 200, g.Admin: 200, g.As(""): 401, g.As(token + "s"): 401, g.Agent: 403, g.Alice: 403, g.NewCaller("other", "root", identity.Admin): 403,
	} {
		caller.Do("GET", "/metrics", nil).Want(status)
	}
	g.As(token).Do("GET", "/v1/actions", nil).Want(401)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, fmt.Sprintf("servers: {s: {url: %q}}\n", server.URL)+Rules)
	g.Agent.Propose(Order("allowed-1", 1))
	g.Agent.Propose(Order("allowed-1", 1))
	g.Agent.Propose(Order("denied-1", 50000))
	g.Alice.Approve(g.Agent.Propose(Order("approved", 500)).Action(action.AwaitingApproval))
	g.Agent.Propose(Order("waiting-1", 500))
	g.NewCaller("other", "agent", identity.Agent).Propose(Order("waiting-2", 500))
	mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/s", g.Agent.Key).Greet("{}").Call("read", "{}")
	g.Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.DropReply})
	g.Agent.Reach(g.Agent.Do("POST", "/v1/actions", Order("reply-lost", 1)).Text("action.runId"), action.Unknown)

	const chosen = "chosen-by-an-agent"
	g.Agent.Propose(strings.NewReplacer("create", chosen, "api://orders", chosen, "connector.http.call", chosen).Replace(Order(chosen, 1))).Want(403)
	for _, path := range []string{"/", "//", "/v8/", "/v1/actions/", "/v1/../", "/mcp/servers/"} {
		g.Agent.Do(chosen, path+chosen, nil)
		g.Agent.Do("GET", path+chosen, nil)
	}
	Lacks(t, g.Admin.Do("GET", "/metrics", nil).Body, chosen, "acme")

	for series, want := range map[string]float64{
		`writ_decisions_total{effect="allow",kind="write",rule="rule:small"}`:                      2,
		`writ_decisions_total{effect="deny",kind="write",rule="rule:huge"}`:                        1,
		`writ_decisions_total{effect="require_approval",kind="write",rule="default:write"}`:        3,
		`writ_decisions_total{effect="allow",kind="read",rule="default:read"}`:                     1,
		`writ_outcomes_total{code="",state="SUCCEEDED"}`:                                           2,
		`writ_outcomes_total{code="OUTCOME_UNKNOWN",state="COMPLETION_UNKNOWN"}`:                   1,
		`writ_approval_wait_seconds_count{result="approved"}`:                                      1,
		`writ_attempt_duration_seconds_count{effect_type="connector.http.call",state="SUCCEEDED"}`: 2,
		`writ_http_request_duration_seconds_count{route="POST /v1/actions",status="403"}`:          2,
		`writ_ready`: 1,
	} {
		Equal(t, series, metric(g, series), want)
	}
	g.Stop()
	g.Start()
	Equal(t, "what waits", metric(g, `writ_actions_unfinished{state="AWAITING_APPROVAL"}`), 2)
	Equal(t, "what is unknown", metric(g, `writ_actions_unfinished{state="COMPLETION_UNKNOWN"}`), 1)
	Equal(t, "what is escalated", metric(g, `writ_actions_unfinished{state="ESCALATED"}`), 0)
	Equal(t, "whether the oldest has an age", metric(g, `writ_oldest_action_age_seconds{state="AWAITING_APPROVAL"}`) > 0, true)
}
