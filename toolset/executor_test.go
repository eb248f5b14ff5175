package toolset_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/toolset"
	"writ.example/writ/toolset/actions"
)

const apiKey = "the-callers-own-key"

// A gateway is an HTTP server that records requests, and answers as it is told.
type gateway struct {
	t        *testing.T
	client   *toolset.Client
	requests chan string
}

func newGateway(t *testing.T, answer http.HandlerFunc) *gateway {
	g := &gateway{t: t, requests: make(chan string, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("X-API-Key") != apiKey || r.Header.Get("X-Tenant-ID") != "acme" || (r.Header.Get("Content-Type") != "") != (len(body) > 0) {
			t.Errorf("headers: %v", r.Header)
		}
		g.requests <- fmt.Sprintf("%s %s [%s] %s", r.Method, r.RequestURI, r.Header.Get("Idempotency-Key"), body)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	var err error
	g.client, err = toolset.NewClient(server.URL+"/", toolset.ClientOptions{APIKey: apiKey, Tenant: "acme"})
	Check(t, err)
	return g
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func (g *gateway) call(tool, arguments string) toolset.Result {
	contracts := actions.Contracts()
	n := slices.IndexFunc(contracts, func(c toolset.Contract) bool { return c.Name == "commander_action_"+tool })
	return toolset.Bind(contracts[n], g.client)(g.t.Context(), []byte(arguments))
}

func TestEachToolSendsWhatPraetorAccepts(t *testing.T) {
	g := newGateway(t, answering(201, `{"action":{"runId":"r"},"extra":9007199254740993}`))
	envelope, digest := Envelope("key-0001", `{"n":9007199254740993,"runId":"kept"}`), strings.Repeat("a", 64)
	const ids = `{"runId":"a/b ?","idempotencyKey":"key-0001"`
	approval := `"actionDigest":"` + digest + `","policySnapshotId":"p"`
	undo := `"originalEffectId":"e","adapterVersion":"1","compensationEffectType":"compensate.x","compensationPatch":{},"forwardReceiptHash":"` + digest + `"}`
	for _, c := range [][3]string{
		{"simulate", envelope, "POST /v1/actions/simulate [key-0001] " + envelope},
		{"propose", envelope, "POST /v1/actions [key-0001] " + envelope},
		{"get", `{"runId":"{authorizationId}"}`, "GET /v1/actions/%7BauthorizationId%7D [] "},
		{"approve", ids + `,"simulationId":"s",` + approval + "}", `POST /v1/actions/a%2Fb%20%3F/approve [key-0001] {"simulationId":"s",` + approval + "}"},
		{"compensation_request", ids + "," + undo, "POST /v1/actions/a%2Fb%20%3F/compensations [key-0001] {" + undo},
		{"compensation_approve", ids + `,"authorizationId":"../z",` + approval + "}", "POST /v1/actions/a%2Fb%20%3F/compensations/..%2Fz/approve [key-0001] {" + approval + "}"},
		{"reconcile", ids + "}", "POST /v1/actions/a%2Fb%20%3F/reconcile [key-0001] "},
		{"evidence", `{"runId":"r"}`, "GET /v1/actions/r/evidence [] "},
	} {
		result := g.call(c[0], c[1])
		Equal(t, "the text", result.Text, "{\n  \"action\": {\n    \"runId\": \"r\"\n  },\n  \"extra\": 9007199254740993\n}")
		Equal(t, "the structure", string(result.Structured), `{"action":{"runId":"r"},"extra":9007199254740993}`)
		Equal(t, c[0], <-g.requests, c[2])
	}
}

func TestBadArgumentsNeverLeave(t *testing.T) {
	g := newGateway(t, answering(200, "{}"))
	for arguments, want := range map[string]string{
		``:                                    "runId: is required",
		`[]`:                                  "want object",
		`{"runId":7}`:                         "runId: got number, want string",
		`{"runId":""}`:                        "runId: minLength",
		`{"runId":".."}`:                      `runId: ".." is not an id`,
		`{"runId":"kill-switches"}`:           "is not an id",
		`{"runId":"a","runId":"b"}`:           "runId: duplicate key",
		`{"runId":"a","tenantId":"other"}`:    "tenantId: unknown field",
		`{"runId":"a","path":"/oauth/token"}`: "path: unknown field",
	} {
		result := g.call("get", arguments)
		Equal(t, "isError", result.IsError, true)
		Contains(t, result.Text, "INVALID_ARGUMENTS: ", want)
	}
	Contains(t, g.call("reconcile", `{"runId":"a","idempotencyKey":"key-0001\r\nX-API-Key: other"}`).Text, "idempotencyKey: must match")
	Equal(t, "requests", len(g.requests), 0)
}

func TestProblemsBecomeBoundedResults(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{403, `{"error":{"code":"DENIED","message":"no"},"action":{"runId":"run_1"}}`, "DENIED: no (HTTP 403)\nrunId: run_1"},
		{400, `{"error":{"code":"INVALID_REQUEST","details":[{"path":["tool"]}]}}`, "INVALID_REQUEST: Bad Request (HTTP 400)\n" + `details: [{"path":["tool"]}]`},
		{401, `{"error":"bad key ` + apiKey + `"}`, "GATEWAY_ERROR: bad key [REDACTED] (HTTP 401)"},
		{500, "<html>stack trace", "GATEWAY_ERROR: Internal Server Error (HTTP 500)"},
		{307, "", "GATEWAY_ERROR: Temporary Redirect (HTTP 307)"},
		{409, `{"error":{"code":"LONG","message":"` + strings.Repeat("é", 1<<20) + `"}}`, "LONG: éé"},
		{200, "<html>", "GATEWAY_REPLY_INVALID"},
		{200, `{"action":"not an object"}`, "GATEWAY_REPLY_INVALID"},
	} {
		g := newGateway(t, answering(c.status, c.body))
		result := g.call("get", `{"runId":"r"}`)
		if !result.IsError || result.Structured != nil || !strings.HasPrefix(result.Text, c.want) || len(result.Text) > toolset.MaxErrorBytes || len(g.requests) != 1 {
			t.Errorf("HTTP %d: got %.200q after %d requests, want %q", c.status, result.Text, len(g.requests), c.want)
		}
	}
}

func TestRetryIsAnExactReplay(t *testing.T) {
	var g *gateway
	g = newGateway(t, func(w http.ResponseWriter, _ *http.Request) {
		switch len(g.requests) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	Equal(t, "the result", g.call("propose", Order("key-0001", 5)).Text, "{}")
	for range 3 {
		Equal(t, "the request", <-g.requests, "POST /v1/actions [key-0001] "+Order("key-0001", 5))
	}

	down := newGateway(t, answering(502, ""))
	Equal(t, "isError", down.call("propose", Order("key-0001", 5)).IsError, true)
	Equal(t, "attempts", len(down.requests), 3)
}

func TestArrayIsWrappedAsItems(t *testing.T) {
	contract := toolset.Contract{Method: "GET", Path: "/", Idempotency: toolset.NoKey, InputSchema: []byte("{}"), OutputSchema: []byte(`{"required":["items"]}`)}
	result := toolset.Bind(contract, newGateway(t, answering(200, "[1]")).client)(t.Context(), nil)
	Equal(t, "the result", result.Text+string(result.Structured), "[\n  1\n]"+`{"items":[1]}`)
}

func TestRedact(t *testing.T) {
	kept := `{"authorization":{"id":"authorization_1"},"authorizationId":"a","idempotencyKey":"k","keyId":"key_1","nextPageToken":"p","tokens":3,` +
		`"actionDigest":"` + strings.Repeat("a", 64) + `","jws":"eyJ.-sk-proj-` + strings.Repeat("b", 30) + `.c","password":null,"list":["token","task-` + strings.Repeat("c", 40) + `"]}`
	for in, want := range map[string]string{
		kept: kept,
		`{"a":[{"API_KEY":"x","client-secret":"y","Authorization":"z"},"plain"]}`: `{"a":[{"API_KEY":"[REDACTED]","client-secret":"[REDACTED]","Authorization":"[REDACTED]"},"plain"]}`,
		`"use writ_` + strings.Repeat("a", 52) + ` or Bearer abcdefghijklmnop.q"`: `"use [REDACTED] or [REDACTED]"`,
		`["-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\n"]`:       `["[REDACTED]\n"]`,
	} {
		got, err := toolset.Redact([]byte(in))
		Check(t, err)
		Equal(t, "the redacted JSON", string(got), want)
	}
}
