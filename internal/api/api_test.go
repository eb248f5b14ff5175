package api_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestBadBodies(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	good := Order("order-0001", 5)
	edit := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for body, want := range map[string]string{
		"":                                      "empty",
		good[:60]:                               "malformed JSON",
		good + "{}":                             "more after the first value",
		"[]":                                    "must be an object",
		"null":                                  "source: is required",
		edit(`"source":"test",`, ""):            "source: is required",
		edit(`"model":"m"`, `"model":7`):        "model: must be a string",
		edit(`"model"`, `"Model"`):              "Model: unknown field",
		edit(`{`, `{"tenantId":"other",`):       "tenantId: unknown field",
		edit(`{`, `{"tool":"other",`):           "tool: duplicate key",
		edit(`"amount"`, `"amount":1,"amount"`): "args.amount: duplicate key",
		edit(`"p"`, `"`+strings.Repeat("p", 129)+`"`):                     "package: must be 1 to 128",
		edit("order-0001", "short"):                                       "idempotencyKey: must be 8 to 256",
		edit("order-0001", "with a space"):                                "idempotencyKey: may hold only",
		edit("order-0001", "cmp:effect_1:1.0.0"):                          "kept for compensations",
		edit("acme", "\xff"):                                              "args.customer: malformed JSON",
		edit(":5}", ":1e999}"):                                            "args.amount: the number 1e999 is out of range",
		edit(":5}", ":"+strings.Repeat("9", 1<<20)+"}"):                   "args.amount: a number is longer",
		edit(":5}", ":"+strings.Repeat("[", 1<<20)):                       "args.amount: nested more than 64",
		Envelope("order-0001", `[]`):                                      "args: must be a JSON object",
		Envelope("order-0001", `{"amount":5}`):                            "args.customer: is required",
		Envelope("order-0001", `{"amount":5,"customer":".."}`):            "args.customer: \"..\" cannot be part",
		Envelope("order-0001", `{"amount":5,"customer":{"name":"acme"}}`): "args.customer: is part of the URL",
	} {
		response := g.Agent.Propose(body).Refused(400, "INVALID_REQUEST", want)
		Equal(t, "the answer is short", len(response.Body) < 2000, true)
	}
	g.Agent.Propose(edit("acme", strings.Repeat("x", 16<<20))).Refused(413, "REQUEST_TOO_LARGE", "16 MiB")
	g.Agent.Do("POST", "/v1/actions?wait=soon", good).Refused(400, "INVALID_REQUEST", "wait")
	g.WantOrders(0)
	g.Agent.Propose("\uFEFF" + good + "\r\n").Want(202).Action(action.Succeeded)
}

func TestEveryRouteChecksIdentityThenScope(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	token := g.As(exchange(g, g.Agent.Key, "memory:read").Text("access_token"))
	for route, code := range map[string]string{
		"POST /v1/actions": "SCOPE_REQUIRED", "GET /v1/actions": "SCOPE_REQUIRED", "POST /v1/actions/simulate": "SCOPE_REQUIRED",
		"GET /v1/actions/r": "SCOPE_REQUIRED", "GET /v1/actions/r/evidence": "SCOPE_REQUIRED", "GET /v1/catalog": "SCOPE_REQUIRED",
		"POST /v1/actions/r/compensations": "SCOPE_REQUIRED", "POST /v1/actions/r/reconcile": "ACTION_RECONCILE_FORBIDDEN",
		"POST /v1/actions/r/approve": "ACTION_APPROVAL_FORBIDDEN", "POST /v1/actions/r/reject": "ACTION_APPROVAL_FORBIDDEN",
		"POST /v1/actions/r/resolve": "ACTION_APPROVAL_FORBIDDEN", "POST /v1/actions/r/compensations/a/approve": "ACTION_APPROVAL_FORBIDDEN",
		"GET /v1/actions/kill-switches": "KILL_SWITCH_FORBIDDEN", "PUT /v1/actions/kill-switches/tool/t": "KILL_SWITCH_FORBIDDEN",
		"DELETE /v1/actions/kill-switches/tool/t": "KILL_SWITCH_FORBIDDEN",
	} {
		method, path, _ := strings.Cut(route, " ")
		g.As("").Do(method, path, "{").Refused(401, "AUTHENTICATION_REQUIRED")
		g.As(g.Agent.Key+"x").Do(method, path, "{").Refused(401, "AUTHENTICATION_REQUIRED")
		token.Do(method, path, "{").Refused(403, code)
	}
	g.Alice.Propose(Order("order-0001", 5)).Refused(403, "SCOPE_REQUIRED")
	g.As("").Do("GET", "/healthz", nil).Want(200)
	g.As("").Do("GET", "/.well-known/oauth-protected-resource", nil).Refused(404, "ROUTE_NOT_FOUND")
	Equal(t, "Allow", g.As("").Do("GET", "/mcp", nil).Want(405).Header.Get("Allow"), "POST")
}

func TestTenantsAreApart(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	other := g.NewCaller("other", "agent", identity.Agent)
	other.Get(a.RunID).Refused(404, "ACTION_NOT_FOUND")
	other.Do("GET", "/v1/actions/"+a.RunID+"/evidence", nil).Refused(404, "ACTION_NOT_FOUND")
	other.Post(a, "reconcile", nil).Refused(404, "ACTION_NOT_FOUND")
	other.Post(a, "compensations", a.Undo.CompensationRequest).Refused(404, "ACTION_NOT_FOUND")
	Equal(t, "the list", other.Do("GET", "/v1/actions", nil).Body, `{"actions":[],"nextCursor":null}`+"\n")
	other.Do("GET", "/v1/actions", nil, "X-Tenant-ID", "local").Refused(403, "TENANT_MISMATCH")
	g.As("").Do("GET", "/v1/actions", nil, "X-API-Key", other.Key, "X-Tenant-ID", "other").Want(200)
	other.Propose(Order("order-0001", 5)).Want(202).Action(action.Succeeded)
	g.WantOrders(2)
}

func TestList(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	for n, amount := range []int{5, 500, 50000, 5, 500, 5, 500} {
		g.Agent.Propose(Order(fmt.Sprint("order-000", n), amount))
	}
	keys := func(query string) (found string) {
		for cursor := new(""); cursor != nil; {
			var page wire.List
			g.Alice.Do("GET", "/v1/actions?limit=2&cursor="+*cursor+query, nil).Want(200).Decode(&page)
			for _, a := range page.Actions {
				found += strings.TrimPrefix(a.Envelope.IdempotencyKey, "order-000")
			}
			cursor = page.NextCursor
		}
		return found
	}
	Equal(t, "all", keys(""), "6543210")
	Equal(t, "those waiting", keys("&state=AWAITING_APPROVAL"), "641")
	Equal(t, "those settled", keys("&state=succeeded,FAILED"), "5320")
	for _, field := range []string{"state", "cursor", "limit"} {
		g.Alice.Do("GET", "/v1/actions?"+field+"=-1", nil).Refused(400, "INVALID_REQUEST", field)
	}
}

func exchange(g *Gateway, subject, scope string) *Response {
	form := url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "scope": {scope},
		"subject_token": {subject}, "subject_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
	}
	return g.As("").Do("POST", "/oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

func TestTokenExchange(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	issued := exchange(g, g.Agent.Key, "actions:propose").Want(200)
	Equal(t, "the grant", issued.Text("scope")+" "+issued.Text("expires_in")+" "+issued.Text("token_type"), "actions:propose 60 Bearer")
	token := g.As(issued.Text("access_token"))
	a := token.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	Equal(t, "the proposer", a.Proposer, "agent")
	token.Get(a.RunID).Refused(403, "SCOPE_REQUIRED")

	Equal(t, "a wider scope", exchange(g, g.Agent.Key, "actions:read actions:approve").Want(400).Text("error"), "invalid_scope")
	Equal(t, "a second exchange", exchange(g, token.Key, "").Want(400).Text("error"), "invalid_request")
	New(t, Rules).As(token.Key).Get(a.RunID).Refused(401, "AUTHENTICATION_REQUIRED", "not issued by this gateway")
	g.As(g.Agent.Do("GET", "/v1/actions/"+a.RunID+"/evidence", nil).Text("jws")).Get(a.RunID).Refused(401, "AUTHENTICATION_REQUIRED")

	signer, err := g.Home().SigningKey(t.Context(), g.Store)
	Check(t, err)
	payload, err := g.Keys().Open(token.Key, "at+jwt")
	Check(t, err)
	expiry := Field(string(payload), "exp")
	old, err := signer.Sign("at+jwt", jsontext.Value(strings.Replace(string(payload), `"exp":`+expiry, fmt.Sprint(`"exp":`, time.Now().Unix()), 1)))
	Check(t, err)
	g.As(old).Get(a.RunID).Refused(401, "AUTHENTICATION_REQUIRED", "expired")

	_, err = keyring.Of(g.Store).RevokeKeys("local", "agent")
	Check(t, err)
	token.Propose(Order("order-0002", 5)).Refused(401, "AUTHENTICATION_REQUIRED", "revoked")
	g.Agent.Get(a.RunID).Refused(401, "AUTHENTICATION_REQUIRED", "revoked")
	Contains(t, exchange(g, g.Agent.Key, "").Want(400).Body, "revoked")
}

func TestMCPOverHTTP(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	call := func(c *Caller, id, tool, arguments string) *Response {
		return c.Do("POST", "/mcp", `{"jsonrpc":"2.0","id":`+id+`,"method":"tools/call","params":{"name":"commander_action_`+tool+`","arguments":`+arguments+`}}`)
	}
	proposed := call(g.Agent, "9007199254740993", "propose", Envelope("order-0001", `{"customer":"acme","amount":500,"n":9007199254740993}`)).Want(200)
	Equal(t, "the id", proposed.Text("id"), "9007199254740993")
	Equal(t, "the number", proposed.Text("result.structuredContent.action.envelope.args.n"), "9007199254740993")
	Equal(t, "the content type", proposed.Header.Get("Content-Type"), "application/json")

	a := g.Agent.Get(proposed.Text("result.structuredContent.action.runId")).Action(action.AwaitingApproval)
	approval := fmt.Sprintf(`{"runId":%q,"actionDigest":%q,"simulationId":%q,"policySnapshotId":%q,"idempotencyKey":"approve-1"}`,
		a.RunID, a.ActionDigest, a.Simulation.SimulationID, a.PolicySnapshotID)
	refused := call(g.Agent, "2", "approve", approval).Want(200)
	Equal(t, "isError", refused.Text("result.isError"), "true")
	Contains(t, refused.Text("result.content.0.text"), "ACTION_APPROVAL_FORBIDDEN")
	Equal(t, "isError", call(g.Alice, "3", "approve", approval).Text("result.isError"), "")
	g.Agent.Reach(a.RunID, action.Succeeded)
	Contains(t, string(g.Orders.Orders()[0].Body), "9007199254740993")

	call(g.As(""), "4", "get", "{}").Want(401)
	Equal(t, "the code", g.Agent.Do("POST", "/mcp", "{").Want(400).Text("error.code"), "-32700")
	g.Agent.Do("POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`).Want(202)
	g.Agent.Do("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"ping"}`, "Origin", "https://elsewhere.example").Want(403)
}
