package aura_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
	"writ.example/writ/toolset"
	"writ.example/writ/toolset/aura"
	"writ.example/writ/toolset/input"
	"writ.example/writ/toolset/toolsettest"
)

const (
	runID = "018e2f3a-0000-7000-8000-000000000001"
	key   = `"idempotencyKey":"key-0000-0000-0001"`
	byID  = `{"runId":"` + runID + `"`
)

func register() (*toolsettest.Host, *toolsettest.Gateway) {
	host, gateway := &toolsettest.Host{}, &toolsettest.Gateway{}
	aura.Register(host, gateway)
	return host, gateway
}

func sameJSON(t *testing.T, what string, got, want []byte) {
	t.Helper()
	a, errA := receipt.Digest(got)
	b, errB := receipt.Digest(want)
	if Check(t, errors.Join(errA, errB)); a != b {
		t.Fatalf("%s is\n%s\nwant\n%s", what, got, want)
	}
}

func TestRegistrationsAreThePublishedContracts(t *testing.T) {
	file, err := os.ReadFile("testdata/published.json")
	Check(t, err)
	var published aura.Manifest
	Check(t, json.Unmarshal(file, &published))

	host, _ := register()
	Equal(t, "tools", len(host.Tools), 12)
	for n, want := range published.Tools {
		got := host.Tools[n]
		Equal(t, "the name", got.Name, want.Name)
		Equal(t, want.Name+"'s annotations", got.Annotations, want.Annotations)
		Equal(t, want.Name+" has a description and no output schema", got.Description != "" && got.OutputSchema == nil, true)
		sameJSON(t, want.Name+"'s schema", got.InputSchema, want.InputSchema)
	}

	manifest := aura.Describe()
	for n := range manifest.Tools {
		manifest.Tools[n].Description = ""
	}
	described, err := json.Marshal(manifest)
	Check(t, err)
	sameJSON(t, "the manifest", described, file)
}

func TestEachCallBecomesItsRequest(t *testing.T) {
	mission := `"goalSpec":{"n":9007199254740993,"runId":"kept"},"resourceBudget":` + Budget
	search, query := `{"actionFamily":"a","purpose":"p","targetType":"t"}`, `{"compartment":"c","purpose":"p","classes":["working"],"queryText":"q"}`
	host, gateway := register()
	for n, c := range [][3]string{
		{"submit_intent", `{"intent":"x",` + key + "}", `missions:write POST /v8/intents [key-0000-0000-0001] {"intent":"x"}`},
		{"create_mission", "{" + key + "," + mission + "}", "missions:write POST /v8/missions [key-0000-0000-0001] {" + mission + "}"},
		{"get_mission", byID + "}", "missions:read GET /v8/missions/" + runID + " [] "},
		{"signal_mission", byID + `,"signal":"s","payload":null,` + key + "}", "missions:write POST /v8/missions/" + runID + `/signals [key-0000-0000-0001] {"signal":"s","payload":null}`},
		{"cancel_mission", byID + `,"reason":"r",` + key + "}", "missions:write POST /v8/missions/" + runID + `/cancel [key-0000-0000-0001] {"reason":"r"}`},
		{"search_capabilities", search, "capabilities:read POST /v8/capabilities/search [] " + search},
		{"query_memory", query, "memory:read POST /v8/memory/query [] " + query},
		{"get_skill", `{"skillId":"order:place.v1"}`, "skills:read GET /v8/skills/order:place.v1 [] "},
		{"get_trace", `{"traceId":"` + runID + `"}`, "traces:read GET /v8/traces/" + runID + " [] "},
		{"list_goals", ``, "context:read GET /v8/context-twin/goals [] "},
		{"list_world_certificates", `{}`, "world:read GET /v8/world-model/certificates [] "},
		{"get_coverage", `null`, "coverage:read GET /v8/coverage [] "},
	} {
		Equal(t, c[0]+"'s result", host.Call(t.Context(), "aura_"+c[0], c[1]).Text, "{}")
		r := gateway.Requests()[n]
		Equal(t, c[0], fmt.Sprintf("%s %s %s [%s] %s", r.RequiredScope, r.Method, r.Path, r.IdempotencyKey, r.Body), c[2])
		Equal(t, "delegated", r.Delegated, true)
	}
}

func TestOriginalSchemasJudgeCallsWhateverIsListed(t *testing.T) {
	host, gateway := &toolsettest.Host{}, &toolsettest.Gateway{}
	aura.Register(toolset.WithSchemas(host, func(json.RawMessage) json.RawMessage { return []byte(`{"type":"object"}`) }), gateway)
	Equal(t, "the listed schema", string(host.Tools[2].InputSchema), `{"type":"object"}`)
	for _, c := range [][3]string{
		{"get_mission", `{"runId":"../coverage"}`, "runId: '../coverage' is not valid uuid"},
		{"get_mission", byID + `,"tenantId":"other"}`, "tenantId: unknown field"},
		{"get_skill", `{"skillId":"a/b"}`, "skillId: must match"},
		{"submit_intent", `{"intent":"x","idempotencyKey":"short"}`, "idempotencyKey: minLength"},
		{"signal_mission", byID + `,"signal":"s",` + key + "}", "payload: is required"},
		{"query_memory", `{"compartment":"c","purpose":"p","classes":["other"],"queryText":"q"}`, "classes.0: value must be one of"},
	} {
		result := host.Call(t.Context(), "aura_"+c[0], c[1])
		Equal(t, "isError", result.IsError, true)
		Contains(t, result.Text, "INVALID_ARGUMENTS: ", c[2])
	}
	Equal(t, "requests", len(gateway.Requests()), 0)
}

func TestDraft07(t *testing.T) {
	for _, c := range aura.Contracts() {
		adapted := toolset.Draft07(c.InputSchema)
		Equal(t, c.Name, string(adapted), strings.Replace(string(c.InputSchema), "https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#", 1))
	}
	schema, err := input.CompileSchema(toolset.Draft07([]byte(`{"$defs":{"n":{"type":"integer"}},"dependentRequired":{"a":["prefixItems"]},` +
		`"properties":{"prefixItems":{"prefixItems":[{"$ref":"#/$defs/n"}],"items":false}}}`)))
	Check(t, err)
	Check(t, schema.Validate([]byte(`{"a":1,"prefixItems":[1]}`)))
	for _, faulty := range []string{`{"a":1}`, `{"prefixItems":["x"]}`, `{"prefixItems":[1,2]}`} {
		Fails(t, schema.Validate([]byte(faulty)))
	}
}

func TestProblemsBecomeBoundedResults(t *testing.T) {
	host, gateway := register()
	for _, c := range []struct {
		answer       toolset.Response
		want, absent string
	}{
		{toolsettest.Problem(404, "MISSION_NOT_FOUND", "no such mission"), "MISSION_NOT_FOUND: no such mission (HTTP 404)\nrequestId: 0", "tell the user"},
		{toolsettest.Problem(403, "authorization_failed", "Bearer abcdefghijklmnopq lacks it"), "tell the user", "abcdef"},
		{toolsettest.Problem(500, "internal_failed", "at Object.run (server.js:1)"), "internal_failed: Internal Server Error", "server.js"},
		{toolsettest.Problem(422, "LONG", strings.Repeat("é", 1<<20)), "é… (HTTP 422)", "\uFFFD"},
		{toolset.Response{Status: 200, Body: []byte(`"secret"`)}, "GATEWAY_REPLY_INVALID", "secret"},
	} {
		gateway.Answer = func(toolset.Request) (toolset.Response, error) { return c.answer, nil }
		result := host.Call(t.Context(), "aura_get_mission", byID+"}")
		Equal(t, "a bounded failure", result.IsError && result.Structured == nil && len(result.Text) <= toolset.MaxErrorBytes, true)
		Contains(t, result.Text, c.want)
		Lacks(t, result.Text, c.absent)
	}
}
