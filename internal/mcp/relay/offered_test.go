package relay_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func denying(when string) string {
	return fmt.Sprintf("policy: {rules: [{name: no, when: '%s', effect: deny}]}\n", when)
}

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"h","version":"1"}}}`

func TestAListLeavesOutWhatPolicyRulesOut(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.server.SetTools(mcptest.Tool("read", mcptest.ReadOnly), mcptest.Tool("write", ""), mcptest.Tool("query", ""))
		r.configure(denying(`!readOnly`), `reads_if: {query: 'args.mode == "list"'}`)
		host := r.connect()
		Equal(t, "the tools", host.Tools(), "read query")
		Contains(t, host.Call("write", "{}"), `rule \"no\" denies it`)

		r.configure(denying(`args.path == "x"`))
		if r.hosted {
			host = r.connect()
		}
		Equal(t, "the tools", host.Tools(), "read write query")
	})
}

func TestACallerWhoMayNotUseAServerDoesNotStartIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted child")
	r.configure(denying(`principal == "agent" && destination.startsWith("mcp://team")`))
	proposal := fmt.Sprintf(`{"source":"s","package":"p","model":"m","effectType":%q,"destination":"mcp://%s","tool":"read","args":{},"idempotencyKey":"read-0001"}`, action.ToolCall, serverName)
	stranger := r.NewCaller("shop", "other", identity.Agent)
	r.Agent.Do("POST", r.path(), initialize).Refused(403, "ACTION_POLICY_DENIED")
	stranger.Do("POST", r.path(), initialize).Refused(404, "SERVER_NOT_FOUND")
	for _, caller := range []*Caller{r.Agent, stranger} {
		caller.Propose(proposal).Refused(403, "ACTION_POLICY_DENIED")
		for _, path := range []string{"/v1/catalog", "/v1/servers", "/mcp/status", "/v8/coverage"} {
			Lacks(t, caller.Do("GET", path, nil).Want(200).Body, serverName)
		}
	}
	Equal(t, "how often the server was started", len(r.server.Received("initialize")), 0)

	r.configure("", "tenants: [shop]")
	Contains(t, stranger.Do("GET", "/v1/catalog", nil).Body, serverName)
	Contains(t, mcptest.NewHTTPHost(t, r.URL+r.path(), stranger.Key).Greet("{}").Call("read", "{}"), "done")
	r.Agent.Do("POST", r.path(), initialize).Refused(404, "SERVER_NOT_FOUND")
}

func TestAServersRefusalOfWritsCredentialIsNotWritsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	r.configure("")
	r.server.On("initialize", func(call *mcptest.Request) { call.Refuse(http.StatusUnauthorized, "expired") })
	Contains(t, r.Agent.Do("POST", r.path(), initialize).Want(http.StatusBadGateway).Body, serverName, "has refused the credential")
	Contains(t, r.Log.String(), `has refused the credential that the gateway has for it" server="`+serverName)
	Contains(t, r.Alice.Do("GET", "/v1/servers", nil).Text("hosted.0.trouble"), "HTTP 401")

	r.server.On("initialize", nil)
	r.connect()
	Equal(t, "the trouble", r.Alice.Do("GET", "/v1/servers", nil).Text("hosted.0.trouble"), "")
}

func TestAMaskIsNeverWrittenBack(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		token := "ghp_" + strings.Repeat("a1", 18)
		r.configure(allowAll + "mask: {patterns: ['\\d{6}']}\n")
		r.server.On("read", func(call *mcptest.Request) {
			call.Result(`{"content":[{"type":"text","text":"` + token + ` 123456"},{"type":"image","mimeType":"image/png","data":"123456AA"}],"structuredContent":{"data":"123456"}}`)
		})
		r.server.On("resources/list", func(call *mcptest.Request) {
			call.Result(`{"resources":[{"name":"case 123456"}],"nextCursor":"654321"}`)
		})
		listed := r.connect().Ask("resources/list", "")
		Contains(t, listed, `"case [REDACTED:`, `"654321"`)

		host := r.connect()
		read := host.Call("read", "{}")
		Lacks(t, read, token, `123456"`)
		Contains(t, read, `"123456AA"`)
		Contains(t, host.Call("write", fmt.Sprintf(`{"text":%q}`, Field(read, "result.content.0.text"))), `"isError":true`, "would destroy the value", "was not sent")
		Equal(t, "writes", len(r.server.Received("write")), 0)
		Contains(t, host.Call("write", `{"text":"[REDACTED] `+token+`"}`), "done")
		Contains(t, string(r.server.Received("write")[0].Raw), "[REDACTED] "+token)
	})
}
