package relay_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
)

const statelessMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`

// post makes a stateless call with the headers that agree with it, and then those given.
func (r *rig) post(tool, arguments string, headers ...string) *Response {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,%s}}`, tool, arguments, statelessMeta)
	return r.Agent.Do("POST", r.path(), body, append([]string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool}, headers...)...)
}

func TestHeadersMustAgreeWithTheBody(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	r.configure("")
	r.server.SetTools(`{"name":"read","inputSchema":{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}` + mcptest.ReadOnly + "}")
	for _, headers := range [][]string{
		{"Mcp-Name", "write"}, {"Mcp-Method", "tools/list"}, {"Mcp-Protocol-Version", "2025-11-25"}, {"Mcp-Name", ""}, {"Mcp-Param-Region", "eu"},
	} {
		Equal(t, fmt.Sprint("the code for ", headers), r.post("read", "{}", headers...).Want(400).Text("error.code"), "-32020")
	}
	Equal(t, "the code for a missing header", r.post("read", `{"region":"é"}`).Want(400).Text("error.code"), "-32020")
	r.post("read", "{}", "Origin", "http://rebound.example").Refused(403, "ORIGIN_FORBIDDEN")
	r.wantCalls("read", 0)

	r.post("read", `{"region":"é"}`, "Mcp-Param-Region", "=?base64?w6k=?=", "Mcp-Param-Other", "x").Want(200)
	sent := r.server.Received("read")[0].Header
	Equal(t, "the headers", fmt.Sprint(sent.Values("Mcp-Name"), sent.Values("Mcp-Param-Region"), sent.Values("Mcp-Param-Other")), "[read] [=?base64?w6k=?=] []")
}

func TestCredentialsStayOnTheirOwnSide(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	r.configure(allowAll, "headers: {Authorization: Bearer the-servers-own-token}")
	r.server.On("write", func(call *mcptest.Request) { call.Text(fmt.Sprint(call.Header)) })
	response := r.post("write", "{}", "X-API-Key", r.Agent.Key, "Cookie", "agent=1").Want(200)
	Contains(t, response.Body, "Authorization:[[REDACTED:")
	Equal(t, "what the server got", r.server.Received("write")[0].Header.Get("Authorization"), "Bearer the-servers-own-token")
	Lacks(t, response.Body+string(r.newest(action.Succeeded).Result)+r.Log.String(), "the-servers-own-token", r.Agent.Key, "agent=1")

	greeting := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`
	session := r.Agent.Do("POST", r.path(), greeting).Want(200).Header.Get("Mcp-Session-Id")
	const ping = `{"jsonrpc":"2.0","id":2,"method":"ping"}`
	r.NewCaller("local", "another", identity.Agent).Do("POST", r.path(), ping, "Mcp-Session-Id", session).Want(404)
	r.Agent.Do("POST", r.path(), ping, "Mcp-Session-Id", session).Want(200)
	r.Alice.Do("POST", r.path(), ping).Refused(403, "SCOPE_REQUIRED")
	r.As("").Do("POST", r.path(), ping).Want(401)
	r.Agent.Do("POST", "/mcp/servers/other", ping).Refused(404, "SERVER_NOT_FOUND")
	r.Agent.Do("DELETE", r.path(), nil, "Mcp-Session-Id", session).Want(204)
	r.Agent.Do("POST", r.path(), ping, "Mcp-Session-Id", session).Want(404)
}

func TestHTTPStatusesPass(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	r.configure(allowAll)
	const fault = `{"jsonrpc":"2.0","id":1,"error":{"code":-32021,"message":"no"}}`
	for _, tool := range []string{"read", "write"} {
		for status, body := range map[int]string{400: fault, 422: "no good", 429: "slow down"} {
			if tool == "write" && status == 429 {
				continue // a proxy may say that after passing a write on
			}
			r.server.On(tool, func(call *mcptest.Request) { call.Refuse(status, body) })
			response := r.post(tool, "{}").Want(status)
			Contains(t, response.Body, body)
			Equal(t, "the headers", response.Header.Get("Retry-After")+response.Header.Get("WWW-Authenticate"), "7")
		}
	}
	r.newest(action.Failed)
	r.server.On("write", func(call *mcptest.Request) { call.Refuse(http.StatusBadGateway, "") })
	refused(t, r.post("write", "{}").Want(200).Body, "OUTCOME_UNKNOWN", "502")
}

func TestStatelessHostsShareAChildWithoutMixingUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted child")
	r.configure("")
	const hosts = 8
	var together sync.WaitGroup
	together.Add(hosts)
	r.server.On("read", func(call *mcptest.Request) {
		together.Done()
		together.Wait()
		call.Text(string(call.Params.Get("arguments")))
	})
	all := make([]*mcptest.Host, hosts)
	for n := range all {
		all[n] = r.stateless()
		all[n].StartCall("read", fmt.Sprintf(`{"n":%d}`, n))
	}
	for n, h := range all {
		Equal(t, "the result", text(h.Take("id", "1")), fmt.Sprintf(`{"n":%d}`, n))
	}
}

func TestOneServerDownLeavesTheOtherWorking(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	r.Reconfigure(fmt.Sprintf("servers:\n  down: {url: %q}\n  %q: {url: %q}\n", ClosedURL(t), serverName, r.server.URL))
	r.Agent.Do("POST", "/mcp/servers/down", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`).Want(502)
	Equal(t, "the read", text(r.connect().Call("read", "{}")), "done")
	Equal(t, "the catalog", r.Agent.Do("GET", "/v1/catalog", nil).Text("operations.1.tool"), "write")
	r.Agent.Propose(strings.Replace(proposal("order-0001", "write", "{}"), serverName, "down", 1)).Refused(503, "SERVER_UNAVAILABLE")
}

func proposal(key, tool, args string) string {
	return fmt.Sprintf(`{"source":"s","package":"p","model":"m","effectType":"mcp.tool.call","destination":"mcp://%s","tool":%q,"args":%s,"idempotencyKey":%q}`, serverName, tool, args, key)
}

func TestHostedToolsCanBeProposed(t *testing.T) {
	t.Parallel()
	for _, placement := range []string{"hosted child", "hosted url"} {
		r := newRig(t, placement)
		r.configure("")
		r.server.SetTools(mcptest.Tool("read", mcptest.ReadOnly), `{"name":"write","inputSchema":{"required":["n"]}}`)
		r.Agent.Propose(proposal("order-0001", "read", "{}")).Action(action.Succeeded)
		r.Agent.Propose(proposal("order-0002", "write", "{}")).Refused(400, "INVALID_REQUEST", "args.n: is required")
		r.Agent.Propose(proposal("order-0003", "other", "{}")).Refused(403, "ACTION_POLICY_DENIED", "It has: read, write")
		r.Agent.Propose(Order("order-0004", 5)).Refused(403, "ACTION_POLICY_DENIED", "mcp://"+serverName)

		write := proposal("order-0005", "write", `{"n":9007199254740993}`)
		done := r.Alice.Approve(r.Agent.Propose(write).Action(action.AwaitingApproval)).Action(action.Succeeded)
		Equal(t, "the outcome", Field(string(done.Result), "content.0.text")+" "+string(done.Basis), "done "+string(receipt.BasisReply))
		r.Agent.Propose(write).Want(200)
		Equal(t, "the arguments", string(r.server.Received("write")[0].Params.Get("arguments")), `{"n":9007199254740993}`)

		held := r.Agent.Propose(proposal("order-0006", "write", `{"n":1}`)).Action(action.AwaitingApproval)
		r.server.SetTools(mcptest.Tool("write", ""))
		Equal(t, "the code", r.Alice.Approve(held).Action(action.Failed).Error.Code, action.CodeToolWithheld)
		r.wantCalls("write", 1)
	}
}

func TestCallersCannotReachEachOthersTasks(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	r.configure("", "tenants: [local, other]")
	r.server.On("read", func(call *mcptest.Request) { call.Result(`{"resultType":"task","taskId":"t1"}`) })
	r.server.On("tasks/list", func(call *mcptest.Request) { call.Result(`{"tasks":[{"taskId":"t1"}]}`) })
	owner, other := r.stateless(), mcptest.NewHTTPHost(t, r.URL+r.path(), r.NewCaller("other", "agent", identity.Agent).Key)
	owner.Call("read", "{}")
	Equal(t, "the lists", Field(owner.Ask("tasks/list", ""), "result.tasks")+Field(other.Ask("tasks/list", ""), "result.tasks"), `[{"taskId":"t1"}][]`)
	Equal(t, "the other's cancel", Field(other.Ask("tasks/cancel", `"taskId":"t1"`), "error.code"), "-32602")
	r.wantCalls("tasks/cancel", 0)
	owner.Ask("tasks/cancel", `"taskId":"t1"`)
	r.wantCalls("tasks/cancel", 1)
}

func TestRedirectIsFollowedOnTheSameHostOnly(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	elsewhere := r.server.URL
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if to := map[string]string{"/mcp": "/mcp/", "/away": elsewhere}[request.URL.Path]; to != "" {
			http.Redirect(w, request, to, http.StatusTemporaryRedirect)
			return
		}
		r.server.ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	r.server.URL = front.URL + "/away"
	r.configure(allowAll)
	Contains(t, r.post("read", "{}").Want(502).Body, "HTTP 307")
	r.server.URL = front.URL + "/mcp"
	r.configure(allowAll)
	Equal(t, "the write", text(r.connect().Call("write", "{}")), "done")
}

func TestALoadBalancersCookieKeepsTheSession(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Mcp-Session-Id") == "" {
			http.SetCookie(w, &http.Cookie{Name: "server", Value: "first"})
		} else if request.Header.Get("Cookie") != "server=first" {
			http.NotFound(w, request)
			return
		}
		r.server.ServeHTTP(w, request)
	}))
	t.Cleanup(balancer.Close)
	r.server.URL = balancer.URL
	r.configure(allowAll)
	Equal(t, "the write", text(r.connect().Call("write", "{}")), "done")
	Equal(t, "the cookie that an agent gets", r.post("read", "{}").Want(200).Header.Get("Set-Cookie"), "")
}
