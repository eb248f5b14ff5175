package api_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
)

func readPage(c *Caller, query string) (page receipt.Page, body string) {
	c.T.Helper()
	r := c.Do("GET", "/v1/log?"+query, nil).Want(200)
	r.Decode(&page)
	return page, r.Body
}

func TestTheLogHasEveryDecisionOfItsAdminsTenant(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, Rules+fmt.Sprintf(`    - {name: out, when: 'principal == "outsider"', effect: deny}
servers: {files: {url: %q}}
`, server.URL))
	theirs := g.NewCaller("acme", "their-admin", identity.Admin)
	g.NewCaller("acme", "their-agent", identity.Agent).Propose(Order("order-0001", 5)).Action(action.Succeeded)
	g.Agent.Propose(Order("order-0002", 50_000)).Want(403)
	mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/files", g.Agent.Key).Greet("{}").Call("read", `{}`)
	g.NewCaller("local", "outsider", identity.Agent).Do("POST", "/mcp/servers/files", `{"jsonrpc":"2.0","id":1,"method":"ping"}`).Want(403)
	Check(t, g.Prune(t.Context(), g.Store.Now().Add(action.Hour)))

	own, body := readPage(g.Admin, "")
	Contains(t, body, `"rule:huge"`, "read.decided", "server.denied", "config.loaded")
	Lacks(t, body, "their-", "acme", "retention.applied")
	other, body := readPage(theirs, "")
	Contains(t, body, "action.concluded")
	Lacks(t, body, `"local"`, "config.loaded")
	export := g.VerifyLog()
	Contains(t, export, "retention.applied")
	for _, page := range []receipt.Page{own, other} {
		_, err := page.Verify(g.Keys())
		Check(t, err)
		for _, line := range page.Entries {
			Contains(t, export, string(line.AppendTo(nil)))
		}
	}
	g.Agent.Do("GET", "/v1/log", nil).Refused(403, "SCOPE_REQUIRED")
	g.Alice.Do("GET", "/v1/log", nil).Refused(403, "SCOPE_REQUIRED")
	for _, query := range []string{"after=x", "after=-2", "after=9223372036854775807", "limit=0", "limit=1001"} {
		g.Admin.Do("GET", "/v1/log?"+query, nil).Want(400)
	}
	g.Admin.Do("GET", "/v1/log?after=5000&wait=30s", nil).Refused(409, "CURSOR_PAST_END", "restore")
}

func TestAWaitEndsWithTheTenantsNextEntry(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	waiting := func(c *Caller) <-chan *Response {
		page, _ := readPage(c, "")
		answer := make(chan *Response, 1)
		go func() {
			r, _ := c.Try("GET", fmt.Sprintf("/v1/log?after=%d&wait=5m", page.Next), nil)
			answer <- r
		}()
		Eventually(t, "it waits", func() bool {
			return strings.Contains(g.Admin.Do("GET", "/metrics", nil).Body, "writ_http_requests_in_flight 2")
		})
		return answer
	}
	admin := g.NewCaller("acme", "root", identity.Admin)
	answer := waiting(admin)
	g.NewCaller("local", "not-theirs", identity.Agent)
	g.VerifyLog()
	g.NewCaller("acme", "theirs", identity.Agent)
	Equal(t, "the first entry", (<-answer).Text("entries.0.entry.detail.principal"), "theirs")

	answer = waiting(admin)
	_, err := keyring.Of(g.Store).RevokeKeys("acme", "root")
	Check(t, err)
	(<-answer).Want(401)

	answer = waiting(g.Admin)
	g.Stop()
	Equal(t, "the entries when the gateway stops", (<-answer).Want(200).Text("entries"), "[]")
}

func TestAnyPagingOfAnyMixOfTenantsVerifies(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	admin := g.NewCaller("acme", "root", identity.Admin)
	last, _ := readPage(admin, "")
	Property(t, func(r *rapid.T) {
		var feed strings.Builder
		var own int64
		Check(t, g.Store.UpdateUnsynced("", func(tx *store.Tx) (err error) {
			for _, others := range rapid.SliceOfN(rapid.IntRange(-10, 20), 1, 4).Draw(r, "runs of others' entries") {
				for n := 0; n < others && err == nil; n++ {
					_, err = tx.Log(evidence.Entry{Event: evidence.Read, Tenant: "other", Detail: map[string]string{"tenantId": "acme"}})
				}
				if err == nil && others%3 != 0 {
					own++
					_, err = tx.Log(evidence.Entry{Event: evidence.Read, Tenant: "acme", Actor: "<\u2028é\"\x7f>"})
				}
			}
			return err
		}))
		for more := true; more; more = len(last.Entries) > 0 {
			var body string
			last, body = readPage(admin, fmt.Sprintf("after=%d&limit=%d", last.Next, rapid.IntRange(1, 4).Draw(r, "limit")))
			feed.WriteString(body)
		}
		if got, err := receipt.VerifyFeed(strings.NewReader(feed.String()), g.Keys()); err != nil || got.Entries != own {
			r.Fatalf("the feed has %d entries, want %d: %v", got.Entries, own, err)
		}
	})
}

func TestAnEntryThatIsHiddenInTheDatabaseStopsTheFeed(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	admin := g.NewCaller("acme", "root", identity.Admin)
	g.NewCaller("acme", "later", identity.Agent)
	g.VerifyLog()
	g.Replace("log", "entry", `"tenantId":"acme"`, `"tenantId":"acne"`)
	admin.Do("GET", "/v1/log", nil).Refused(503, "EVIDENCE_INVALID", "entry 5 has been altered")
	g.Stop()
}
