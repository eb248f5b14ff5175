package typedtools_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

const readRules = `mask: {fields: [email]}
policy:
  rules:
    - {name: closed, when: 'tool == "show" && args.name == "closed"', effect: deny}
    - {name: private, when: 'tool == "show" && args.name == "private"', effect: require_approval}
    - {name: no-writes, when: '!readOnly', effect: deny}
`

// withLibrary gives a gateway one read and one write, and returns how many requests their service has had.
func withLibrary(t *testing.T, g *Gateway, settings string) *atomic.Int64 {
	var requests atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); r.URL.Path {
		case "/books/missing":
			http.Error(w, "no such book", http.StatusNotFound)
		case "/books/dropped":
			panic(http.ErrAbortHandler)
		case "/books/thick":
			fmt.Fprintf(w, "%q", strings.Repeat("a ", 1<<20))
		case "/books/endless":
			fmt.Fprint(w, strings.Repeat("a ", 1<<20))
			<-r.Context().Done()
		default:
			fmt.Fprintf(w, `[{"asked":%q,"email":"ada@example.com"}]`, r.RequestURI)
		}
	}))
	t.Cleanup(service.Close)
	g.Reconfigure(settings + readRules + `connectors:
  library:
    kind: http
    url: ` + service.URL + `
    operations:
      show: {method: GET, path: "/books/{args.name}", query: {page: "{args.page}"}}
      burn: {method: DELETE, path: "/books/{args.name}"}
`)
	return &requests
}

func libraryCall(tool, name, more string) string {
	return fmt.Sprintf(`{"effectType":"connector.http.call","destination":"api://library","tool":%q,"args":{"name":%q}%s}`, tool, name, more)
}

func TestAReadIsAToolThatLeavesNoAction(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		requests, h := withLibrary(t, g, ""), connect(Patience)
		listed := h.Ask("tools/list", "")
		Contains(t, listed, `"name":"library_show"`, `"readOnlyHint":true`)
		Lacks(t, listed, "library_burn")
		for range 2 {
			response := h.Call("library_show", `{"name":"emma","page":2}`)
			Equal(t, "the request in "+response, Field(response, "result.structuredContent.result.0.asked"), "/books/emma?page=2")
			Lacks(t, response, "ada@", "runId", "repeats")
		}
		missing := h.Call("library_show", `{"name":"missing"}`)
		Contains(t, missing, `"isError":true`, "READ_FAILED", "404", "no such book")
		Contains(t, text(h.Call("library_show", `{"name":"closed"}`)), "ACTION_POLICY_DENIED")
		g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/show", `{"enabled":true}`).Want(200)
		Contains(t, text(h.Call("library_show", `{"name":"emma"}`)), "KILL_SWITCH_ACTIVE")

		Equal(t, "the requests", requests.Load(), 3)
		Equal(t, "the actions", g.Alice.Do("GET", "/v1/actions", nil).Text("actions"), "[]")
		Check(t, g.Store.Flush())
		log := g.VerifyLog()
		Equal(t, "the reads in the log", strings.Count(log, `"read.decided"`), 4)
		Equal(t, "the refusals in the log", strings.Count(log, `"action.refused"`), 1)
	})
}

func TestAHeldReadWaitsForAPerson(t *testing.T) {
	everywhere(t, func(t *testing.T, g *Gateway, connect func(time.Duration) *mcptest.Host) {
		requests, h := withLibrary(t, g, ""), connect(Patience)
		id := h.StartCall("library_show", `{"name":"private"}`)
		a := newest(t, g)
		Contains(t, g.Alice.Get(a.RunID).Body, "GET http", "/books/private")
		Equal(t, "the requests", requests.Load(), 0)
		g.Alice.Post(a, "approve", a.Binding()).Want(200)
		response := h.Take("id", id)
		Contains(t, response, "SUCCEEDED", "/books/private", a.RunID)
		Lacks(t, response, "ada@")
	})
}

func TestProgramsReadOverREST(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	requests := withLibrary(t, g, "")
	read := func(tool, name string) *Response { return g.Agent.Do("POST", "/v1/reads", libraryCall(tool, name, "")) }
	found := read("show", "emma").Want(200)
	Equal(t, "the request", found.Text("result.0.asked"), "/books/emma")
	Lacks(t, found.Body, "ada@")
	read("show", "closed").Refused(403, "ACTION_POLICY_DENIED")
	read("show", "private").Refused(403, "READ_NEEDS_APPROVAL", "/v1/actions")
	read("burn", "emma").Refused(400, "INVALID_REQUEST", "is a write")
	read("other", "emma").Refused(403, "ACTION_POLICY_DENIED", "nothing here performs")
	g.NewCaller("elsewhere", "agent", "agent").Do("POST", "/v1/reads", libraryCall("show", "emma", "")).Refused(403, "ACTION_POLICY_DENIED")
	Equal(t, "the requests", requests.Load(), 1)
	Equal(t, "the status", read("show", "missing").Refused(502, "READ_FAILED").Text("error.details.httpStatus"), "404")
	Equal(t, "the catalog's word", g.Agent.Do("GET", "/v1/catalog", nil).Text("operations.0.readOnly"), "true")
}

func TestAReadsReplyCountsAgainstTheLimits(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	withLibrary(t, g, "limits: {total: {memoryMiB: 16}}\n")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go func() {
		request, _ := http.NewRequestWithContext(ctx, "POST", g.URL+"/v1/reads", strings.NewReader(libraryCall("show", "endless", "")))
		request.Header.Set("Authorization", "Bearer "+g.Agent.Key)
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}()
	held := func() int64 { return g.Gateway.Limiter().Memory() }
	Eventually(t, "the first reply is counted", func() bool { return held() >= 10<<20 })
	g.Agent.Do("POST", "/v1/reads", libraryCall("show", "thick", "")).Refused(429, "TOO_MANY_IN_FLIGHT")
	Contains(t, mcptest.NewHTTPHost(t, g.URL+"/mcp/connectors", g.Agent.Key).Greet("{}").Call("library_show", `{"name":"thick"}`), "TOO_MANY_IN_FLIGHT")
	hangUp()
	Eventually(t, "its room is given back", func() bool { return held() < 1<<20 })
	g.Agent.Do("POST", "/v1/reads", libraryCall("show", "thick", "")).Want(200)
}

func TestAReadInAnEnvelopeIsAnActionThatIsNeverInDoubt(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	withLibrary(t, g, "")
	propose := func(name string) *Response {
		return g.Agent.Propose(libraryCall("show", name, `,"source":"test","package":"test","model":"none","idempotencyKey":"key-of-`+name+`"`))
	}
	done := propose("emma")
	g.Agent.Receipt(done.Action(action.Succeeded).RunID)
	Contains(t, done.Body, "/books/emma")
	Lacks(t, done.Body, "ada@")
	Equal(t, "the code", propose("dropped").Action(action.Failed).Error.Code, action.CodeReadFailed)
}
