package api_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"mime"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/praxa/capability"
	"writ.example/writ/internal/praxa/memory"
	"writ.example/writ/internal/praxa/mission"
	v8 "writ.example/writ/internal/praxa/v8"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/schemas"
	"writ.example/writ/receipt"
	"writ.example/writ/toolset/aura"
)

type node = map[string]any

// A description is the one that a gateway serves, with its references followed and its objects closed.
type description struct {
	t    *testing.T
	root node
	// operations are by pattern. unproven holds the patterns that have yet to give a success.
	operations map[string]node
	unproven   map[string]bool
	routes     http.ServeMux
}

func describe(t *testing.T, g *Gateway) *description {
	d := &description{t: t, operations: map[string]node{}, unproven: map[string]bool{}}
	g.As("").Do("GET", "/openapi.json", nil).Want(200).Decode(&d.root)
	d.root = d.resolve(d.root).(node)
	for path, item := range at(d.root, "paths") {
		for method, operation := range item.(node) {
			pattern := strings.ToUpper(method) + " " + path
			d.operations[pattern], d.unproven[pattern] = operation.(node), true
			d.routes.Handle(pattern, http.NotFoundHandler())
		}
	}
	return d
}

// resolve closes objects so that a field which is not described is a fault here, though clients must allow for new ones.
func (d *description) resolve(value any) any {
	switch v := value.(type) {
	case []any:
		for n := range v {
			v[n] = d.resolve(v[n])
		}
	case node:
		if ref, ok := v["$ref"].(string); ok {
			target := at(d.root, strings.Split(ref, "/")[1:]...)
			if target == nil {
				d.t.Fatalf("%s leads nowhere", ref)
			}
			return d.resolve(target)
		}
		for key := range v {
			v[key] = d.resolve(v[key])
		}
		if v["type"] == "object" && v["properties"] != nil {
			v["additionalProperties"] = false
		}
	}
	return value
}

func at(n node, path ...string) node {
	for _, key := range path {
		n, _ = n[key].(node)
	}
	return n
}

func (d *description) conforms(what string, schema node, body string) {
	d.t.Helper()
	if schema == nil {
		d.t.Fatalf("%s is not described: %.500s", what, body)
	}
	text, err := json.Marshal(schema)
	Check(d.t, err)
	compiled, err := schemas.Compile(text)
	Check(d.t, err)
	if err := compiled.Validate([]byte(body)); err != nil {
		d.t.Errorf("%s is not as described: %v\n%.2000s", what, err, body)
	}
}

// answered holds an answer to the description of its route.
func (d *description) answered(pattern string, r *Response) {
	d.t.Helper()
	what := fmt.Sprintf("the %d of %s", r.Status, pattern)
	response := at(d.operations[pattern], "responses", strconv.Itoa(r.Status))
	if response == nil && r.Status >= 400 {
		response = at(d.operations[pattern], "responses", "default")
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch schema := at(response, "content", mediaType, "schema"); {
	case r.Body == "" && response != nil && response["content"] == nil:
	case strings.HasSuffix(mediaType, "json"):
		d.conforms(what, schema, r.Body)
	default:
		d.conforms(what, schema, string(rawjson.Quote(r.Body)))
	}
}

// do makes a request that must succeed, and holds it and its answer to the description.
func (d *description) do(c *Caller, method, path string, body any, headers ...string) *Response {
	d.t.Helper()
	request := httptest.NewRequest(method, path, nil)
	_, pattern := d.routes.Handler(request)
	operation := d.operations[pattern]
	parameters, _ := operation["parameters"].([]any)
	for name := range request.URL.Query() {
		if !slices.ContainsFunc(parameters, func(p any) bool { return p.(node)["name"] == name }) {
			d.t.Errorf("the parameter %s of %s is not described", name, pattern)
		}
	}
	if _, isText := body.(string); body != nil && !isText {
		encoded, err := json.Marshal(body)
		Check(d.t, err)
		body = string(encoded)
	}
	if body != nil && path != "/oauth/token" {
		d.conforms("the body of "+pattern, at(operation, "requestBody", "content", "application/json", "schema"), body.(string))
	}
	r := c.Do(method, path, body, headers...)
	Equal(d.t, "the class of "+pattern+": "+r.Body, r.Status/100, 2)
	d.answered(pattern, r)
	delete(d.unproven, pattern)
	return r
}

func TestEveryRouteIsDescribed(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	d := describe(t, g)
	Equal(t, "the version", d.root["openapi"], any("3.1.0"))

	// A second set of routes needs a gateway of its own, for its metrics.
	key, err := g.Home().SigningKey(t.Context(), g.Store)
	Check(t, err)
	log := slog.New(slog.DiscardHandler)
	other, err := gateway.Start(t.Context(), gateway.Options{Store: g.Store, Signer: key, Log: log})
	Check(t, err)
	defer other.Stop(context.Background())
	routes := api.New(other, g.Servers, nil, &identity.Authenticator{Keys: keyring.Of(g.Store), Signer: key}, log)
	defer routes.Close(context.Background())
	routes.ServeOperations(func() bool { return true })
	routes.ServeMissions(v8.Services{})

	speaksMCP := regexp.MustCompile(`^\w+ /mcp(/all|/aura|/connectors|/servers/.*)?$`)
	var served []string
	for _, pattern := range routes.Patterns() {
		if !speaksMCP.MatchString(pattern) {
			served = append(served, strings.NewReplacer("/{$}", "", "...", "").Replace(pattern))
		}
	}
	for _, pattern := range served {
		if d.operations[pattern] == nil {
			t.Errorf("openapi.yaml lacks %s", pattern)
		}
	}
	for pattern := range d.operations {
		if !slices.Contains(served, pattern) {
			t.Errorf("%s is described, and not served", pattern)
		}
	}
}

func TestScopesAndRefusalsAreAsDescribed(t *testing.T) {
	t.Parallel()
	g := New(t, "limits: {principals: {hasty: {rate: 0.001}}}\n")
	d := describe(t, g)
	hasty := g.NewCaller(identity.DefaultTenant, "hasty", identity.Agent)
	hasty.Do("GET", "/v1/actions", nil).Want(200)
	holders := map[identity.Role]*Caller{identity.Agent: g.Agent, identity.Approver: g.Alice, identity.Admin: g.Admin}
	for pattern, operation := range d.operations {
		method, path, _ := strings.Cut(strings.NewReplacer("{", "", "}", "").Replace(pattern), " ")
		try := func(c *Caller) int {
			r := c.Do(method, path, nil)
			d.answered(pattern, r)
			return r.Status
		}
		security := operation["security"].([]any)
		Equal(t, "whether "+pattern+" needs a credential", try(g.As("")) == 401, len(security) > 0)
		if len(security) == 0 || len(security[0].(node)["bearer"].([]any)) == 0 {
			continue
		}
		scope := identity.Scope(security[0].(node)["bearer"].([]any)[0].(string))
		try(hasty)
		Equal(t, pattern+" without its scope", try(g.Agent.Token("mcp:invoke")), 403)
		for role, holder := range holders {
			// Grants are revoked by either of two scopes, as their description says.
			if role.Has(scope) && method+path != "DELETE/v1/grants/grantId" && try(holder.Token(string(scope))) == 403 {
				t.Errorf("%s is not enough for %s", scope, pattern)
			}
		}
	}
}

func TestEveryAnswerIsAsDescribed(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, "")
	g.UseSkills("discovery: {allow: [127.0.0.1]}\n"+Rules, OrderSkill)
	d := describe(t, g)
	tourActions(d, g)
	tourRelay(d, g)
	tourRunners(d, g)
	tourMissions(d, g)
	tourReads(d, New(t, ""))

	named := fmt.Sprintf(`{"name":"mine","url":%q}`, server.URL)
	d.do(g.Admin, "POST", "/mcp/discover", named)
	d.do(g.Admin, "POST", "/mcp/connect", named)
	d.do(g.Admin, "GET", "/mcp/status", nil)
	d.do(g.Admin, "DELETE", "/mcp/connect/mine", nil)
	d.do(g.Admin, "POST", "/mcp/client/connect", named)
	d.answered("POST /mcp/discover", g.Admin.Do("POST", "/mcp/discover", fmt.Sprintf(`{"url":%q}`, ClosedURL(t))).Want(502))
	form := url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "subject_token": {g.Agent.Key}}
	d.do(g.As(""), "POST", "/oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/openapi.json", "/.well-known/jwks.json", "/.well-known/mcp", "/mcp/.well-known/mcp", "/v1/catalog?servers=true", "/v1/log?after=0&limit=5&wait=1s"} {
		d.do(g.Admin, "GET", path, nil)
	}
	g.Reconfigure("url: " + g.URL + "\noidc: {issuer: " + ClosedURL(t) + ", scopes: [writ], clients: {agents: a, terminal: t}, roles: {agent: [staff]}}")
	for _, path := range []string{"/v1/caller", "/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"} {
		d.do(g.Admin, "GET", path, nil)
	}
	Equal(t, "the routes that this test has not seen succeed", strings.Join(slices.Sorted(maps.Keys(d.unproven)), ", "), "")
}

func tourActions(d *description, g *Gateway) {
	propose := func(key string, amount int, state action.State) *wire.Action {
		return d.do(g.Agent, "POST", "/v1/actions?wait=30s", Order(key, amount)).Action(state)
	}
	under := func(a *wire.Action, rest string) string { return "/v1/actions/" + a.RunID + rest }
	d.do(g.Agent, "POST", "/v1/actions/simulate", Order("simulated", 500))
	d.answered("POST /v1/actions", g.Agent.Propose(Order("too-large", 50000)).Want(403))
	propose("replayed", 1, action.Succeeded)
	propose("replayed", 1, action.Succeeded)
	d.do(g.Alice, "POST", under(propose("rejected", 500, action.AwaitingApproval), "/reject"), `{"reason":"no"}`)

	held := propose("approved", 500, action.AwaitingApproval)
	binding := held.Binding()
	binding.Grant = &receipt.GrantTerms{Seconds: 60, Uses: 2, Same: []string{"amount"}}
	done := d.do(g.Alice, "POST", under(held, "/approve?wait=30s&until=settled"), binding).Action(action.Succeeded)
	d.do(g.Agent, "GET", under(done, "/evidence"), nil)
	d.do(g.Alice, "DELETE", "/v1/grants/"+d.do(g.Alice, "GET", "/v1/grants", nil).Text("grants.0.id"), nil)
	undo := d.do(g.Agent, "POST", under(done, "/compensations"), done.Undo.CompensationRequest)
	d.do(g.Alice, "POST", under(done, "/compensations/"+undo.Text("authorization.id")+"/approve?wait=30s"),
		wire.CompensationApproval{ActionDigest: undo.Text("authorization.actionDigest"), PolicySnapshotID: undo.Text("authorization.policySnapshotId")})
	d.do(g.Agent, "GET", under(done, ""), nil)

	g.Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.DropReply})
	lost := g.Agent.Reach(d.do(g.Agent, "POST", "/v1/actions", Order("reply-lost", 1)).Text("action.runId"), action.Unknown)
	d.do(g.Agent, "POST", under(lost, "/reconcile"), nil)
	d.do(g.Alice, "POST", under(lost, "/resolve"), `{"outcome":"SUCCEEDED","reason":"seen","result":{"id":9}}`)
	g.Fail(nil)
	cursor := d.do(g.Agent, "GET", "/v1/actions?limit=1", nil).Text("nextCursor")
	d.do(g.Agent, "GET", "/v1/actions?q=acme&state=SUCCEEDED,FAILED&cursor="+cursor, nil)

	d.do(g.Admin, "PUT", "/v1/actions/kill-switches/tool/other", `{"enabled":true,"reason":"why"}`)
	d.do(g.Admin, "GET", "/v1/actions/kill-switches", nil)
	d.do(g.Admin, "DELETE", "/v1/actions/kill-switches/tool/other", nil)
}

func tourReads(d *description, g *Gateway) {
	g.Reconfigure(orders.Connector(g.OrdersURL) + `      show: {method: GET, path: "/orders/{args.id}"}`)
	g.Alice.Approve(g.Agent.Propose(Order("to-be-read", 1)).Action(action.AwaitingApproval)).Action(action.Succeeded)
	d.do(g.Agent, "GET", "/v1/catalog", nil)
	d.do(g.Agent, "POST", "/v1/reads", `{"effectType":"connector.http.call","destination":"api://orders","tool":"show","args":{"id":1}}`)
}

func tourRunners(d *description, g *Gateway) {
	use := action.ToolUse{
		Runner: "claude", Tool: "Bash", Args: []byte(`{"command":"rm a"}`), ID: "call", Claim: "a-claim-of-some-length", Session: "talk",
		Workspace: &action.Workspace{ID: action.Sum("here"), Dir: "/here"}, Reach: &action.Reach{Dir: "/here", Commands: []action.Command{{Program: "rm", Does: action.ChangesFiles}}},
	}
	runID := d.do(g.Agent, "POST", "/v1/calls", use).Text("runId")
	d.do(g.Agent, "POST", "/v1/calls/"+runID+"/report", action.Report{Claim: use.Claim, Outcome: action.ReportResult, Result: []byte(`{"files":[{"path":"a","change":"removed"}]}`)})
	d.do(g.Agent, "POST", "/v1/relay/joins", action.Join{Session: "talk", Host: "claude", Tool: "mcp__notes__read", Args: []byte("{}")})
	key := d.do(g.Agent, "GET", "/v1/sessions?id=ta", nil).Text("sessions.0.key")
	Equal(d.t, "the file", d.do(g.Agent, "GET", "/v1/sessions/"+key, nil).Text("writes.0.changes.files.0.path"), "a")

	undoID := g.Alice.Do("POST", "/v1/actions/"+runID+"/compensations", g.Agent.Reach(runID, action.Succeeded).Undo.CompensationRequest).Text("action.runId")
	Equal(d.t, "before its approval", d.do(g.Alice, "POST", "/v1/relay/restores/"+undoID, wire.Claim{Claim: use.Claim}).Text("errand"), "")
	g.Alice.Approve(g.Alice.Reach(undoID, action.AwaitingApproval)).Want(200)
	Equal(d.t, "the errand", d.do(g.Alice, "POST", "/v1/relay/restores/"+undoID, wire.Claim{Claim: use.Claim}).Text("errand.args.runId"), runID)
	d.do(g.Alice, "POST", "/v1/relay/restores/"+undoID+"/report", action.Report{Claim: use.Claim, Outcome: action.ReportResult, Result: []byte("{}")})
}

func tourRelay(d *description, g *Gateway) {
	const claim = "a-claim-of-some-length"
	server := action.Server{Name: "wrapped", ID: action.Sum("server"), Where: "here"}
	list := func(extra string) string {
		listing := action.Listing{Server: server, Profile: action.Sum("host"), Tools: []jsontext.Value{[]byte(mcptest.Tool("write", extra))}}
		return d.do(g.Agent, "POST", "/v1/relay/tools", listing).Text("verdicts.0.digest")
	}
	target := action.Target{Server: server, Program: server.ID, Account: "first"}
	call := action.CallRequest{Target: target, Session: "s", ID: "c", EffectType: action.ToolCall, Tool: "write", Definition: list(""), Args: []byte("{}"), Host: "test", Claim: claim}
	runID := d.do(g.Agent, "POST", "/v1/relay/calls", call).Text("runId")
	held := g.Agent.Reach(runID, action.AwaitingApproval)
	d.do(g.Alice, "POST", "/v1/actions/"+runID+"/approve", held.Binding())
	d.do(g.Agent, "POST", "/v1/relay/calls/"+runID+"/await?wait=30s", nil)
	Equal(d.t, "the ruling", d.do(g.Agent, "POST", "/v1/relay/calls", call).Text("proceed"), "true")
	d.do(g.Agent, "POST", "/v1/relay/calls/"+runID+"/report", action.Report{Claim: claim, Outcome: action.ReportResult, Result: []byte(`{"content":[]}`)})
	d.do(g.Agent, "POST", "/v1/relay/refusals", action.Refusal{Tool: "drop", Code: action.CodeToolUnknown})
	d.do(g.Agent, "POST", "/v1/relay/deliveries", action.Delivery{RunID: runID, Session: "s", Call: "c", Told: action.ToldOutcome})
	target.Account = "second"
	d.do(g.Agent, "GET", "/v1/relay/mask", nil)
	d.do(g.Agent, "POST", "/v1/relay/reads", action.FileReads{Paths: []string{"notes.txt"}})
	d.do(g.Agent, "POST", "/v1/relay/poll?wait=1ms", wire.Poll{Target: target, Claim: claim})
	accounts := d.do(g.Alice, "GET", "/v1/servers", nil)
	d.do(g.Alice, "POST", "/v1/servers/link", wire.Link{Account: accounts.Text("accounts.1.id"), SameAs: accounts.Text("accounts.0.id")})
	changed := list(`,"description":"new"`)
	serverID := d.do(g.Alice, "GET", "/v1/servers", nil).Text("changes.0.server.id")
	d.do(g.Alice, "POST", "/v1/servers/decline", wire.Acceptance{ServerID: serverID, Tool: "write", Digest: changed})
	d.do(g.Alice, "POST", "/v1/servers/accept", wire.Acceptance{ServerID: serverID, Tool: "write", Digest: changed})
}

func tourMissions(d *description, g *Gateway) {
	keys := 0
	change := func(path, body string) *Response {
		keys++
		return d.do(g.Agent, "POST", path, body, "Idempotency-Key", fmt.Sprintf("key-%016d", keys))
	}
	start := func() *Mission {
		runID := change("/v8/missions", `{"goalSpec":`+Steps("stop", OrderStep("a", 1), WaitStep("b", "go", "a"))+`,"resourceBudget":`+Budget+`}`).Text("runId")
		m := &Mission{Caller: g.Agent, RunID: runID, Path: "/v8/missions/" + runID}
		m.Reach("waiting a=completed b=waiting")
		return m
	}
	change("/v8/intents", `{"intent":"order 5 for acme"}`)
	change(start().Path+"/cancel", `{"reason":"enough"}`)
	m := start()
	change(m.Path+"/signals", `{"signal":"go","payload":1}`)
	for _, path := range []string{m.Path + "/events", m.Path, "/v8/traces/" + m.RunID, "/v8/context-twin/goals", "/v8/skills/order:place", "/v8/world-model/certificates", "/v8/coverage"} {
		d.do(g.Agent, "GET", path, nil)
	}
	d.do(g.Agent, "POST", "/v8/capabilities/search", `{"actionFamily":"create","purpose":"order","targetType":"order"}`)
	d.do(g.Agent, "POST", "/v8/memory/entries", `{"entries":[{"compartment":"c","class":"semantic","content":"acme pays late"}]}`)
	d.do(g.Agent, "POST", "/v8/memory/query", `{"compartment":"c","purpose":"p","classes":["semantic"],"queryText":"acme"}`)
	d.do(g.Agent, "POST", "/v8/memory/forget", `{"compartment":"c"}`)
}

// An answer shows only the fields that it happens to have. The types show them all.
func TestEveryFieldIsDescribed(t *testing.T) {
	t.Parallel()
	d := describe(t, New(t, ""))
	for name, value := range map[string]any{
		"Refusal": wire.Reply{}, "ActionList": wire.List{}, "CompensationReply": wire.CompensationReply{}, "Reconciliation": wire.Reconciliation{},
		"Envelope": action.Envelope{}, "Binding": action.Binding{}, "Resolution": action.Resolution{}, "CompensationRequest": action.CompensationRequest{},
		"Evidence": receipt.Evidence{}, "Receipt": receipt.Receipt{}, "KillSwitch": action.KillSwitch{}, "Grant": action.Grant{}, "Operation": action.Operation{},
		"ToolChange": action.ToolChange{}, "Call": action.CallRequest{}, "Ruling": action.Ruling{}, "Mission": mission.Projection{},
	} {
		sameFields(t, name, at(d.root, "components", "schemas", name), reflect.TypeOf(value))
	}
	for pattern, value := range map[string]any{
		"GET /v8/traces/{traceId}": mission.Trace{}, "GET /v8/context-twin/goals": []mission.Goal{}, "GET /v8/skills/{skillId}": capability.Skill{},
		"POST /v8/capabilities/search": []capability.Manifest{}, "GET /v8/world-model/certificates": []capability.Certificate{}, "POST /v8/memory/query": memory.Result{},
	} {
		sameFields(t, pattern, at(d.operations[pattern], "responses", "200", "content", "application/json", "schema"), reflect.TypeOf(value))
	}
	for _, c := range aura.Contracts() {
		var arguments node
		Check(t, json.Unmarshal(c.InputSchema, &arguments))
		described := at(d.operations[c.Method+" "+c.Path], "requestBody", "content", "application/json", "schema", "properties")
		inBody := at(arguments, "properties")
		maps.DeleteFunc(inBody, func(name string, _ any) bool {
			return name == "idempotencyKey" || slices.Contains(c.PathArguments, name)
		})
		Equal(t, "the body of "+c.Path, fmt.Sprint(slices.Sorted(maps.Keys(described))), fmt.Sprint(slices.Sorted(maps.Keys(inBody))))
	}
}

func sameFields(t *testing.T, where string, schema node, of reflect.Type) {
	t.Helper()
	switch of.Kind() {
	case reflect.Pointer:
		sameFields(t, where, schema, of.Elem())
	case reflect.Slice:
		sameFields(t, where, at(schema, "items"), of.Elem())
	case reflect.Struct:
		var names []string
		for _, field := range reflect.VisibleFields(of) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
				names = append(names, name)
				sameFields(t, where+"."+name, at(schema, "properties", name), field.Type)
			}
		}
		slices.Sort(names)
		Equal(t, "the described fields of "+where, fmt.Sprint(slices.Sorted(maps.Keys(at(schema, "properties")))), fmt.Sprint(names))
	}
}
