package api_test

import (
	"fmt"
	"os"
	"testing"

	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	os.Exit(m.Run())
}

func TestDiscoveryGuards(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, "")
	for _, route := range []string{"/mcp/discover", "/mcp/connect", "/mcp/client/connect"} {
		g.Agent.Do("POST", route, `{}`).Want(403)
		for body, want := range map[string]string{
			fmt.Sprintf(`"url":%q`, server.URL):  "not a public address",
			`"url":"file:///server"`:             "must be a URL",
			`"transport":"stdio"`:                "give a url or a command",
			`"command":"deno","args":["a.ts"]`:   "deno",
			`"command":"node","args":["-e","1"]`: "-e",
			// The variables allow this one everywhere else.
			fmt.Sprintf(`"command":%q`, server.Command[0]): "command: ",
		} {
			Contains(t, g.Admin.Do("POST", route, `{"name":"n",`+body+`}`).Want(400).Text("error"), want)
		}
	}
	Equal(t, "what reached the server", len(server.Received("initialize")), 0)
}

func TestDiscoverAndConnect(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, "discovery: {allow: [127.0.0.1]}\n")
	found := g.Admin.Do("POST", "/mcp/discover", fmt.Sprintf(`{"url":%q,"label":"mine"}`, server.URL)).Want(200)
	Equal(t, "the description", fmt.Sprint(found.Text("status"), found.Text("server.name"), found.Text("toolCount"), found.Text("tools.1.name")), "discoveredscripted2write")
	Equal(t, "a failure", g.Admin.Do("POST", "/mcp/connect", fmt.Sprintf(`{"url":%q,"name":"mine"}`, ClosedURL(t))).Want(502).Text("status"), "failed")
	Equal(t, "the servers", g.Agent.Do("GET", "/mcp/status", nil).Want(200).Text("servers"), "[]")

	g.Admin.Do("POST", "/mcp/connect", fmt.Sprintf(`{"url":%q,"name":"mine","headers":{"X-Token":"kept-for-later"}}`, server.URL)).Want(200)
	g.Stop()
	g.Start()
	Equal(t, "the tools", mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/mine", g.Agent.Key).Greet("{}").Tools(), "read write")
	lists := server.Received("tools/list")
	Equal(t, "the header", lists[len(lists)-1].Header.Get("X-Token"), "kept-for-later")
	status := g.Agent.Do("GET", "/mcp/status", nil)
	Equal(t, "the status", status.Text("toolCount")+status.Text("servers.0.name"), "8mine")
	g.NewCaller("other", "agent", identity.Agent).Do("POST", "/mcp/servers/mine", "{}").Want(404)
	Lacks(t, g.VerifyLog()+status.Body, "kept-for-later")

	g.Admin.Do("DELETE", "/mcp/connect/mine", nil).Want(204)
	g.Agent.Do("POST", "/mcp/servers/mine", "{}").Want(404)
	Equal(t, "the card", g.As("").Do("GET", "/.well-known/mcp", nil).Want(200).Text("enterpriseWrites"), "true")
}
