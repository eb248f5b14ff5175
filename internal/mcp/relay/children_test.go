package relay_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/console/consoletest"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/mcp/protocol"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func starts(s *mcptest.Server) int { return len(s.Received("initialize")) }

// health returns the status of the first server, and its processes.
func (f *fleet) health() string {
	listed := f.Alice.Do("GET", "/v1/servers", nil).Want(200)
	return strings.TrimSpace(listed.Text("hosted.0.status") + " " + listed.Text("hosted.0.processes"))
}

func (f *fleet) awaitHealth(want string) {
	f.t.Helper()
	Eventually(f.t, "the server is "+want, func() bool { return f.health() == want })
}

func TestAChildStartsOnFirstUseAndEndsWhenIdle(t *testing.T) {
	f := newFleet(t)
	s := f.add("a", "child, idle_timeout: 500ms")
	f.server = s
	f.start(allowAll)
	for browsed := false; !browsed; { // a slow machine may let the child end between two requests
		before := starts(s)
		f.all().Tools()
		f.Agent.Do("GET", "/v1/catalog", nil).Want(200)
		f.awaitHealth("idle")
		browsed = starts(s) == before
	}
	f.restartGateway()
	before := starts(s)
	all, single := f.all(), f.at("/mcp/servers/a", f.Agent).Greet(withForms)
	Equal(t, "the lists", all.Tools()+", "+single.Tools(), "a_read a_write, read write")
	Contains(t, f.Agent.Do("GET", "/v1/catalog", nil).Body, "mcp://a")
	Equal(t, "the ping", Field(single.Ask("ping", ""), "result"), "{}")
	single.Ask("logging/setLevel", `"level":"debug"`)
	Equal(t, "the health", f.health(), "idle")
	Equal(t, "the children that lists have started", starts(s), before)

	arrived, release := f.stall("write")
	id := single.StartCall("write", "{}")
	arrived()
	Equal(t, "the read", text(all.Call("a_read", "{}")), "done")
	f.awaitHealth("up 1") // the one that is at work outlasts the other
	release()
	Equal(t, "the write", text(single.Take("id", id)), "finished")
	Contains(t, string(s.Received("initialize")[before].Raw), withForms)
	Contains(t, string(s.Received("logging/setLevel")[0].Raw), "debug")
	f.awaitHealth("idle")

	// What is remembered is only for looking at: a call is checked against the child.
	s.SetTools(mcptest.Tool("read", `,"description":"changed"`+mcptest.ReadOnly), mcptest.Tool("write", ""))
	Equal(t, "the list", single.Tools(), "read write")
	refused(t, single.Call("read", "{}"), "TOOL_WITHHELD")
	single.Take("method", "notifications/tools/list_changed")
	Equal(t, "a new session's list", f.all().Tools(), "a_write")
}

func TestHostsThatStartTogetherStartOneChild(t *testing.T) {
	f := newFleet(t)
	s := f.add("a", "child")
	f.start("")
	hosts := make([]*mcptest.Host, 8)
	var greeting sync.WaitGroup
	for n := range hosts {
		greeting.Go(func() { hosts[n] = f.at("/mcp/servers/a", f.Agent).Greet("{}") })
	}
	greeting.Wait()
	for _, h := range hosts {
		Equal(t, "the tools", h.Tools(), "read write")
	}
	Equal(t, "the children", starts(s), 1)
}

func TestWhatAUsedChildListsIsNotShownToOthers(t *testing.T) {
	f := newFleet(t)
	s := f.add("a", "child")
	resources := func(uri string) {
		s.On("resources/list", func(call *mcptest.Request) { call.Result(`{"resources":[{"uri":"` + uri + `"}]}`) })
	}
	resources("doc://public")
	f.start("")
	mine := f.all()
	mine.Ask("resources/list", "")
	mine.Call("a_read", "{}")
	resources("doc://of-my-session")
	Contains(t, mine.Ask("resources/list", ""), "of-my-session")
	Contains(t, f.at("/mcp/all", f.NewCaller("local", "other", identity.Agent)).Greet(withForms).Ask("resources/list", ""), "doc://public")
}

func TestASharedChildServesAllAndMixesNothingUp(t *testing.T) {
	f := newFleet(t)
	s := f.add("a", "child, shared: true")
	f.start("")
	const hosts = 6
	var together sync.WaitGroup
	together.Add(hosts)
	s.On("read", func(call *mcptest.Request) {
		together.Done()
		together.Wait()
		arguments := string(call.Params.Get("arguments"))
		call.Send(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{}}`)
		call.Send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"message":%q}}`, call.Meta.Get("progressToken"), arguments))
		call.Text(arguments)
	})
	all := make([]*mcptest.Host, hosts)
	for n := range all {
		path, tool := "/mcp/all", "a_read"
		if n%2 == 1 {
			path, tool = "/mcp/servers/a", "read"
		}
		all[n] = f.at(path, f.NewCaller("local", fmt.Sprint("agent", n), identity.Agent)).Greet([]string{"{}", withForms, `{"roots":{}}`}[n%3])
		all[n].Start("tools/call", fmt.Sprintf(`"name":%q,"arguments":{"n":%d},"_meta":{"progressToken":1}`, tool, n))
	}
	for n, h := range all {
		own := fmt.Sprintf(`{"n":%d}`, n)
		Equal(t, "the progress and the result", Field(h.Take("method", protocol.Progress), "params.message")+text(h.Take("id", "2")), own+own)
	}
	Equal(t, "the children", starts(s), 1)
	Equal(t, "what it was offered", string(s.Received("initialize")[0].Params.Get("capabilities")), "{}")
	Eventually(t, "its questions are refused", func() bool { return len(s.Received("")) == hosts })
	Contains(t, string(s.Received("")[0].Raw), "-32601")

	all[0].Close()
	s.Received("initialize")[0].Send(`{"jsonrpc":"2.0","method":"notifications/prompts/list_changed"}`)
	for _, h := range all[1:] {
		h.Take("method", "notifications/prompts/list_changed")
	}
	Equal(t, "the health", f.health(), "up 1")
}

func TestHealthIsWhatTheServersDo(t *testing.T) {
	f := newFleet(t)
	broken := f.add("a", "child")
	broken.On("initialize", func(call *mcptest.Request) { call.Drop() })
	f.add("b", "")
	f.add("c", "").On("initialize", func(call *mcptest.Request) { call.Refuse(http.StatusServiceUnavailable, "the-body") })
	f.servers["c"].On("server/discover", func(call *mcptest.Request) { call.Refuse(http.StatusServiceUnavailable, "the-body") })
	f.entries += fmt.Sprintf("  d: {url: %q}\n", ClosedURL(t)+"/mcp?token=a-secret-of-the-url")
	f.start("")
	listed := f.Alice.Do("GET", "/v1/servers", nil)
	for n, want := range [][]string{{"failing", "exit status 1"}, {"up"}, {"failing", "HTTP 503"}, {"failing", "connection refused"}} {
		Contains(t, listed.Text(fmt.Sprint("hosted.", n)), want...)
	}
	Lacks(t, listed.Body, "the-body", "a-secret-of-the-url")
	browser, err := consoletest.SignIn(f.URL, f.Alice.Key)
	Check(t, err)
	page, err := browser.Page("servers")
	Check(t, err)
	Contains(t, page, `good">up<`, `bad">failing<`, "the server answered HTTP 503")
	broken.On("initialize", nil)
	Equal(t, "the read", text(f.all().Call("a_read", "{}")), "done")
	Equal(t, "the health", f.health(), "up 1")
}

func TestListsFollowWhatAnotherNodeHasChanged(t *testing.T) {
	t.Parallel()
	f := &fleet{rig: &rig{Gateway: NewOn(t, Postgres(t), ""), t: t}, servers: map[string]*mcptest.Server{}}
	s := f.add("a", "child")
	f.start("")
	there := f.all()
	there.Tools()
	other := f.NewNode()
	here := mcptest.NewHTTPHost(t, other.URL+"/mcp/all", f.Agent.Key).Greet(withForms)
	Equal(t, "the tools", here.Tools(), "a_read a_write")
	Equal(t, "the children", starts(s), 1)

	s.SetTools(mcptest.Tool("read", mcptest.ReadOnly), mcptest.Tool("write", `,"description":"changed"`))
	refused(t, here.Call("a_write", "{}"), "TOOL_WITHHELD")
	Equal(t, "the tools", here.Tools(), "a_read")
	// The other session still has the old list, which is no news of the server.
	there.Tools()
	change := f.Alice.Do("GET", "/v1/servers", nil)
	f.Alice.Do("POST", "/v1/servers/accept", map[string]string{"serverId": change.Text("changes.0.server.id"), "tool": "write", "digest": change.Text("changes.0.digest")}).Want(204)
	there.Tools()
	Equal(t, "the change that waits", f.Alice.Do("GET", "/v1/servers", nil).Text("changes.0.tool"), "")
	Equal(t, "the tools once it is accepted", here.Tools(), "a_read a_write")
	f.start(denying(`tool == "read"`))
	Equal(t, "the tools under the new policy", here.Tools(), "a_write")
}
