package capability_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/praxa/capability"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// search returns each capability that is found, with its health.
func search(c *Caller, family, target string) string {
	answer := c.Do("POST", "/v8/capabilities/search", capability.Requirement{ActionFamily: family, TargetType: target, Purpose: "a test"}).Want(200)
	Conforms(c.T, "searchCapabilities", answer.Body)
	var manifests []capability.Manifest
	answer.Decode(&manifests)
	var found []string
	for _, m := range manifests {
		found = append(found, m.ID+"="+string(m.Health))
	}
	return strings.Join(found, " ")
}

func TestSearchRanksAndLeavesOutWhatPolicyRulesOut(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.UseSkills(Rules+`    - {name: noted, when: '!has(args.note)', effect: deny}
    - {name: capped, when: 'tool == "create"', effect: deny, over: {max: 10, per: 1h}}
    - {name: interns, when: 'principal == "intern"', effect: deny}
`, OrderSkill)
	Equal(t, "for create", search(g.Agent, "create", "orders"), "api://orders#create=healthy order:place=healthy")
	Equal(t, "for place", search(g.Agent, "place", "order"), "order:place=healthy api://orders#create=healthy")
	intern := g.NewCaller("local", "intern", identity.Agent)
	Equal(t, "for an intern", search(intern, "create", "order"), "")
	intern.Do("GET", "/v8/skills/order%3Aplace", nil).Problem(404, "SKILL_NOT_FOUND")

	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{"enabled":true}`).Want(200)
	Equal(t, "under a kill switch", search(g.Agent, "create", "order"), "api://orders#create=quarantined order:place=quarantined")
}

func TestHealthFollowsAttempts(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Fail(map[string]orders.Fault{"POST": orders.DropReply})
	for n, want := range []string{"degraded", "degraded", "unavailable", "healthy"} {
		if want == "healthy" {
			g.Fail(map[string]orders.Fault{"POST": orders.Refuse})
		}
		g.Agent.Propose(Order("order-000"+string(rune('0'+n)), 5))
		Equal(t, "the operation", search(g.Agent, "create", "order"), "api://orders#create="+want)
	}
}

func TestHostedToolsAreListedAlsoWhenTheirServerIsDown(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(mcptest.NewServer(t))
	defer server.Close()
	g := New(t, `servers: {files: {url: "`+server.URL+`"}}
policy:
  rules: [{name: readers, when: 'principal == "reader" && !readOnly', effect: deny}]
`)
	Equal(t, "for an agent", search(g.Agent, "write", "file"), "mcp://files#write=healthy mcp://files#read=healthy api://orders#create=healthy")
	Equal(t, "for a reader", search(g.NewCaller("local", "reader", identity.Agent), "write", "file"), "mcp://files#read=healthy")
	g.Agent.Start(`{"steps":[{"id":"a","action":{"effectType":"mcp.tool.call","destination":"mcp://files","tool":"read","args":{}}}]}`, Budget).Reach("succeeded a=completed")
	server.CloseClientConnections()
	server.Close()
	Equal(t, "without the server", search(g.Agent, "write", "file"), "mcp://files#write=unavailable mcp://files#read=unavailable api://orders#create=healthy")
}

func TestSkillEvidenceComesFromRunsOfThatVersion(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.UseSkills(Rules, OrderSkill)
	get := func() *Response { return g.Agent.Do("GET", "/v8/skills/order%3Aplace", nil).Want(200) }
	const untried = `{"verificationPassed":false,"evidenceScore":0,"runs":0}`
	Equal(t, "the evidence", get().Text("evidenceState"), untried)
	g.Agent.Start(`{"task":"order 10000 for acme"}`, Budget).Reach("failed place=failed")
	g.Agent.Start(`{"task":"order 5 for acme"}`, Budget).Reach("succeeded place=completed")
	Contains(t, get().Text("evidenceState"), `"lastVerifiedAt":"2`, `"verificationPassed":true,"evidenceScore":0.5,"runs":2`)
	for range 100 {
		m := g.Agent.Start(`{"task":"order 500 for acme"}`, Budget)
		m.Change(m.Path+"/cancel", `{"reason":"r"}`).Want(200)
		m.Events()
	}
	Contains(t, get().Text("evidenceState"), `"evidenceScore":0.5,"runs":2`)

	g.WriteSkill("new.yaml", strings.NewReplacer("1.0.0", "1.10.0", "default: none", "default: new").Replace(OrderSkill))
	Equal(t, "the newest", get().Text("version")+get().Text("evidenceState"), "1.10.0"+untried)
	g.Agent.Start(`{"skill":"order:place","version":"1.0.0","inputs":{"customer":"a","amount":1}}`, Budget).Reach("succeeded place=completed")
	Contains(t, string(g.Orders.Orders()[1].Body), `"note":"none"`)

	g.WriteSkill("new.yaml", "id: [")
	Equal(t, "the version while a file is faulty", get().Text("version"), "1.10.0")
	Contains(t, g.Log.String(), "skills not reloaded", "new.yaml:1")
	g.Stop()
	Fails(t, g.TryStart(), "new.yaml:1")
}

func TestCertificatesAndCoverageCountVerifiedReceipts(t *testing.T) {
	t.Parallel()
	g := New(t, Rules+UndoRule)
	coverage := func() *Response { return g.Agent.Token("coverage:read").Do("GET", "/v8/coverage", nil).Want(200) }
	Equal(t, "before any write", coverage().Text("capabilities"),
		`[{"capabilityId":"api://orders#create","kind":"api","available":true,"hasRule":true,"canLookUp":true,"canUndo":true,"hasVerifiedReceipts":false,"evidenceScore":0.75}]`)

	first := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	g.Agent.Post(first, "compensations", first.Undo.CompensationRequest).Action(action.Succeeded)
	second := g.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)
	g.Agent.Propose(Order("order-0003", 10000))
	g.Alice.Post(g.Agent.Propose(Order("order-0004", 500)).Action(action.AwaitingApproval), "reject", `{"reason":"no"}`)
	g.Agent.Propose(strings.Replace(Order("order-0005", 5), `"model":"m"`, `"model":"other"`, 1))
	certificates := func(c *Caller) (all []capability.Certificate) {
		c.Do("GET", "/v8/world-model/certificates", nil).Want(200).Decode(&all)
		return all
	}
	all := certificates(g.Agent)
	Equal(t, "the subjects", all[0].Model+" "+all[1].Model+" "+all[1].Domain, "other m api://orders")
	Equal(t, "the statistics", all[1].Statistics, capability.Statistics{Proposed: 4, Denied: 1, Rejected: 1, Succeeded: 2, Undone: 1})
	payload, err := g.Keys().Open(all[1].JWS, capability.CertificateType)
	Check(t, err)
	var signed capability.Claims
	Check(t, json.Unmarshal(payload, &signed))
	Equal(t, "what is signed", signed, all[1].Claims)
	g.As(all[1].JWS).Do("GET", "/v8/coverage", nil).Want(401)
	Equal(t, "another's certificates", len(certificates(g.NewCaller("local", "other", identity.Agent))), 0)
	Contains(t, coverage().Body, `"overallEvidenceScore":1`, `"capabilityKinds":{"api":{"count":1,"healthyCount":1}}`,
		`"scope":"world:read","available":true,"evidenceScore":1,"requests":2`, `"scope":"traces:read","available":true,"evidenceScore":0,"requests":0`)

	g.Stop()
	_, err = g.OpenDatabase().Exec(`UPDATE actions SET result = $1 WHERE run_id = $2`, []byte("{}"), second.RunID)
	Check(t, err)
	g.Start()
	Equal(t, "after tampering", certificates(g.Agent)[1].Statistics, capability.Statistics{Proposed: 3, Denied: 1, Rejected: 1, Succeeded: 1, Undone: 1, Unverified: 1})
	Contains(t, coverage().Body, `"hasVerifiedReceipts":false`)
}
