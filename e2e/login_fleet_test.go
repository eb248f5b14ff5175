//go:build unix

package e2e

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/console/consoletest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

const notesServer = `servers:
  notes:
    url: %s/mcp
    oauth: true
    recipes:
      set_note:
        before: {tool: get_note, args: '{}', value: result.structuredContent.note}
        after: args.text
        undo: {tool: set_note, args: '{"text": before}'}
`

// A colleague has an agent, and a browser in which they have signed in to the console.
type colleague struct {
	*Caller
	agent   *Caller
	browser *consoletest.Visitor
}

var (
	personalLink = regexp.MustCompile(`http://\S+/console/(connect\?\S+)`)
	serverField  = regexp.MustCompile(`name="server" value="(\w+)"`)
)

// leave has the person set out from a page to log in as who, and returns the page to which they are sent back.
func (c colleague) leave(page, who string) string {
	c.T.Helper()
	shown, err := c.browser.Page(page)
	Check(c.T, err)
	begun, err := c.browser.Post("connect/begin", "server", serverField.FindStringSubmatch(shown)[1])
	Check(c.T, err)
	Contains(c.T, begun.Body, "location")
	back, _, err := logInAs(who, Field(begun.Body, "location"))
	Check(c.T, err)
	return strings.TrimPrefix(back.RequestURI(), "/console/")
}

func (c colleague) open(page string) int {
	c.T.Helper()
	answer, err := c.browser.Do("GET", page, "")
	Check(c.T, err)
	return answer.Status
}

func (c colleague) connect(who string) {
	c.T.Helper()
	Equal(c.T, "the way back", c.open(c.leave("connect", who)), http.StatusSeeOther)
}

func setNote(key, text string) string {
	return fmt.Sprintf(`{"source":"test","package":"test","model":"none","tool":"set_note","destination":"mcp://notes","effectType":"mcp.tool.call","args":{"text":%q},"idempotencyKey":%q}`, text, key)
}

func TestTwoPeopleEachActAsThemselvesOnThreeNodes(t *testing.T) {
	t.Parallel()
	notes, database := startLoginServer(t, "OPENID=1"), Postgres(t)
	var nodes []http.Handler
	var turn atomic.Int64
	balancer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { nodes[turn.Add(1)%3].ServeHTTP(w, r) }))
	public := strings.Replace("http://"+balancer.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	f := &fleet{site: newSite(t, "url: "+public+"\n"+notesRules+fmt.Sprintf(notesServer, notes.url)), nodes: make([]*process, 3)}
	f.env = []string{"WRIT_DATABASE=" + database}
	Contains(t, refusal(t, f.writ("serve", "--listen", "127.0.0.1:0", "--config", f.config)), "servers.notes.oauth", "--encryption-key")

	key := filepath.Join(t.TempDir(), "encryption.key")
	Check(t, os.WriteFile(key, []byte(rand.Text()+rand.Text()), 0o600))
	f.env = append(f.env, "WRIT_ENCRYPTION_KEY="+key)
	for n := range f.nodes {
		f.launch(n)
	}
	for n, node := range f.nodes {
		f.admit(n)
		nodes = append(nodes, ProxyTo(t, node.url))
	}
	balancer.Start()
	t.Cleanup(balancer.Close)
	t.Cleanup(balancer.CloseClientConnections)
	arrive := func(name string) colleague {
		c := colleague{Caller: f.caller(name, "approver")}
		c.agent = &Caller{T: t, URL: f.anyURL, Key: output(t, f.writ("keys", "create", name+"-bot", "--role", "agent", "--owner", name))}
		var err error
		c.browser, err = consoletest.SignIn(public, c.Key)
		Check(t, err)
		return c
	}
	alice, bob := arrive("alice"), arrive("bob")
	hostAt := func(c colleague, url string) *mcptest.Host {
		return mcptest.NewHTTPHost(t, url+"/mcp/servers/notes", c.agent.Key).Greet("{}")
	}
	linkIn := func(answer string) string {
		t.Helper()
		Contains(t, answer, "LOGIN_REQUIRED", "This call was not sent")
		return personalLink.FindStringSubmatch(Field(answer, "result.content.0.text"))[1]
	}

	// Her host shows a link, which works only for her, and is told when she has used it.
	waiting := hostAt(alice, public)
	Equal(t, "the tools before a login", waiting.Tools(), "connect")
	link := linkIn(waiting.Call("connect", "{}"))
	alice.agent.Propose(setNote("too-early", "early")).Refused(409, "LOGIN_REQUIRED", "/console/connect?")
	Equal(t, "her link in his browser", bob.open(link), http.StatusForbidden)
	notes.control("lifetime=2")
	back := alice.leave(link, "alice")
	Equal(t, "her way back in his browser", bob.open(back), http.StatusConflict)
	Equal(t, "her way back", alice.open(back), http.StatusSeeOther)
	Equal(t, "her way back, again", alice.open(back), http.StatusConflict)
	linkIn(hostAt(bob, public).Call("whoami", "{}"))
	bob.connect("bob")
	waiting.Take("method", "notifications/tools/list_changed")
	Contains(t, waiting.Ask("tools/list", ""), "initialize again")

	// Tokens expire while every node uses them. The provider would end a grant whose refresh token it saw twice.
	hosts := map[*mcptest.Host]string{}
	for _, node := range f.nodes {
		hosts[hostAt(alice, node.url)], hosts[hostAt(bob, node.url)] = "alice", "bob"
	}
	everybodyAsks := func() {
		asked := map[*mcptest.Host]string{}
		for host := range hosts {
			asked[host] = host.StartCall("whoami", "{}")
		}
		for host, id := range asked {
			Contains(t, host.Take("id", id), hosts[host]+" with [REDACTED")
		}
	}
	Eventually(t, "tokens have expired", func() bool { everybodyAsks(); return notes.control("").Refreshes >= 2 })
	before := notes.control("lifetime=3600&expire").Refreshes
	everybodyAsks()
	Equal(t, "the refreshes of two logins by three nodes", notes.control("").Refreshes-before, 2)
	Equal(t, "the refreshes that were refused", notes.control("").RefusedRefreshes, 0)

	// An undo has the login of its write, whoever asks for it.
	hers, his := hostAt(alice, public), hostAt(bob, public)
	Contains(t, his.Call("set_note", `{"text":"his"}`), "bob's note")
	Contains(t, hers.Call("set_note", `{"text":"hers"}`), "alice's note")
	write := bob.Get(bob.Do("GET", "/v1/actions", nil).Text("actions.0.runId")).Action(action.Succeeded)
	bob.Post(write, "compensations", write.Undo.CompensationRequest).Action(action.Succeeded)
	Equal(t, "the writes", notes.writes(), "bob:his alice:hers alice:none")

	// The provider revokes her grant. Her session goes on once she is back, and so does what has been approved meanwhile.
	held := alice.agent.Propose(setNote("held-0001", "held")).Action(action.AwaitingApproval)
	Contains(t, bob.Get(held.RunID).Body, "as account alice:")
	notes.control("revoke=alice")
	Eventually(t, "her login has ended", func() bool { return strings.Contains(hers.Call("whoami", "{}"), "the login has ended") })
	linkIn(hers.Call("set_note", `{"text":"lost"}`))
	Contains(t, his.Call("whoami", "{}"), "bob with")
	alice.connect("alice")
	Contains(t, hers.Call("whoami", "{}"), "alice with")
	bob.Approve(held).Action(action.Succeeded)

	// What she has had approved as one account is not sent as another.
	id := hers.StartCall("set_note", `{"text":"held","n":2}`)
	Eventually(t, "the call waits", func() bool {
		return bob.Do("GET", "/v1/actions", nil).Text("actions.0.state") == string(action.AwaitingApproval)
	})
	held = bob.Get(bob.Do("GET", "/v1/actions", nil).Text("actions.0.runId")).Action(action.AwaitingApproval)
	alice.connect("mallory")
	bob.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding())
	Contains(t, hers.Take("id", id), "replaced by another", "not sent")
	Contains(t, hostAt(alice, public).Call("whoami", "{}"), "mallory with")
	Equal(t, "the writes", notes.writes(), "bob:his alice:hers alice:none alice:held")

	// His access ends, and his login with it, though his agent's key stands.
	output(t, f.writ("keys", "revoke", "bob"))
	linkIn(his.Call("whoami", "{}"))
	Eventually(t, "the provider has been told", func() bool { return strings.Contains(fmt.Sprint(notes.control("").Revoked), "bob") })

	db, err := sql.Open("pgx", database)
	Check(t, err)
	defer db.Close()
	var stored string
	Check(t, db.QueryRow(`SELECT string_agg(encode(sealed, 'escape'), ' ') FROM logins`).Scan(&stored))
	log := output(t, f.writ("log", "export"))
	Contains(t, log, "login.connected", "login.ended")
	Lacks(t, stored+log+f.nodes[0].log.String()+f.nodes[1].log.String()+f.nodes[2].log.String(), notes.control("").Tokens...)
}
