package console_test

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/console"
	"writ.example/writ/internal/console/consoletest"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

type visitor struct {
	*consoletest.Visitor
	t *testing.T
}

func visit(t *testing.T, g *Gateway) visitor { return visitor{consoletest.Visit(g.URL), t} }

func signIn(t *testing.T, g *Gateway, as *Caller) visitor {
	t.Helper()
	v, err := consoletest.SignIn(g.URL, as.Key)
	Check(t, err)
	return visitor{v, t}
}

func (v visitor) page(path string) string {
	v.t.Helper()
	page, err := v.Page(path)
	Check(v.t, err)
	return page
}

func (v visitor) get(status int, path string) consoletest.Answer {
	v.t.Helper()
	answer, err := v.Do("GET", path, "")
	Check(v.t, err)
	Equal(v.t, "the status of "+path, answer.Status, status)
	return answer
}

func (v visitor) post(status int, path string, fields ...string) string {
	v.t.Helper()
	answer, err := v.Post(path, fields...)
	Check(v.t, err)
	Equal(v.t, "the status of "+answer.Body, answer.Status, status)
	return answer.Body
}

// review sends the form of an action's page.
func (v visitor) review(status int, a *wire.Action, route string, fields ...string) string {
	v.t.Helper()
	return v.post(status, "actions/"+a.RunID+"/"+route,
		append(fields, "actionDigest", a.ActionDigest, "simulationId", a.Simulation.SimulationID, "policySnapshotId", a.PolicySnapshotID)...)
}

// with returns the visitor with one header changed.
func (v visitor) with(name, value string) visitor {
	other := *v.Visitor
	other.Header = v.Header.Clone()
	other.Header.Set(name, value)
	return visitor{&other, v.t}
}

func hold(g *Gateway, key string) *wire.Action {
	return g.Agent.Propose(Order(key, 500)).Action(action.AwaitingApproval)
}

func TestEveryPageNeedsASession(t *testing.T) {
	g := New(t, "")
	v, a := visit(t, g), hold(g, "order-0001")
	for _, path := range []string{"", "history", "missions", "grants", "servers", "keys", "kill-switches", "actions/" + a.RunID, "actions/" + a.RunID + "/arguments"} {
		Equal(t, "where it leads", v.get(303, path).Header.Get("Location"), "/console/sign-in?next="+url.QueryEscape("/console/"+path))
	}
	Equal(t, "the stream", v.get(200, "events?action="+a.RunID).Body, "event: ended\ndata: -\n\n")
	v.review(401, a, "approve")
	v.with("Authorization", "Bearer "+g.Alice.Key).get(303, "")
	Contains(t, v.get(200, "sign-in").Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")

	Contains(t, v.post(401, "sign-in/key", "key", g.Agent.Key), "agent's key")
	Contains(t, v.post(401, "sign-in/key", "key", g.Alice.Token("actions:approve").Key), "token")
	for _, next := range []string{"//example.com", "https://example.com/console/", "/console/../v1", `/console/\example.com`} {
		Contains(t, v.post(200, "sign-in/key", "key", " "+g.Alice.Key+"\r\n", "next", next), `"/console/#token=`)
	}
}

func TestChangesNeedTheOriginAndTheToken(t *testing.T) {
	g := New(t, "")
	alice, a := signIn(t, g, g.Alice), hold(g, "order-0001")
	for _, origin := range []string{"", "null", "https://example.com", "http://localhost:1"} {
		alice.with("Origin", origin).review(403, a, "approve")
		visit(t, g).with("Origin", origin).post(403, "sign-in/key", "key", g.Alice.Key)
	}
	for _, token := range []string{"", signIn(t, g, g.Bob).Header.Get(console.TokenHeader)} {
		alice.with(console.TokenHeader, token).review(401, a, "approve")
	}
	alice.get(404, "actions/"+a.RunID+"/approve")
	alice.post(400, "actions/"+a.RunID+"/reject", "reason", strings.Repeat("x", 2<<20))
	Lacks(t, alice.page("actions/"+a.RunID), alice.Header.Get(console.TokenHeader))
	g.Agent.Get(a.RunID).Action(action.AwaitingApproval)

	alice.review(200, a, "approve")
	Equal(t, "the method", g.Agent.Reach(a.RunID, action.Succeeded).Approvals[0].Method, "api-key")
}

func TestTheCookieAloneReadsNothing(t *testing.T) {
	g := New(t, Rules)
	alice, a := signIn(t, g, g.Alice), g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	cookieOnly, bobsToken := alice.with(console.TokenHeader, ""), alice.with(console.TokenHeader, signIn(t, g, g.Bob).Header.Get(console.TokenHeader))
	opening := cookieOnly.get(401, "").Body
	Lacks(t, opening, "alice")
	page := "actions/" + a.RunID
	for _, path := range []string{"history", "missions", "grants", "servers", "keys", "kill-switches", page, page + "/arguments", page + "/receipt", "actions/run_none"} {
		Equal(t, "what "+path+" shows", cookieOnly.get(401, path).Body, opening)
		bobsToken.get(303, path)
	}
	Equal(t, "the stream", cookieOnly.get(200, "events").Body, "event: ended\ndata: -\n\n")
	cookieOnly.post(401, "sign-out")
	Contains(t, alice.page(page), "acme")
}

func TestOnlyItsOwnHostsAreAnswered(t *testing.T) {
	g := New(t, "")
	v := visit(t, g)
	for _, host := range []string{"rebound.example.com", "localhost.example.com", "writ.example.com"} {
		v.with("Host", host).get(421, "sign-in")
	}
	Equal(t, "where an address leads", v.with("Host", "127.0.0.1:4000").get(302, "keys").Header.Get("Location"), "http://localhost:4000/console/keys")

	g.Reconfigure("url: https://Writ.example.com:443\n" + orders.Connector(g.OrdersURL))
	v.with("Host", "rebound.example.com").get(421, "sign-in")
	v.post(403, "sign-in/key", "key", g.Alice.Key)
	for _, proxied := range []visitor{v, v.with("Host", "writ.example.com")} {
		Equal(t, "the address", proxied.page("address"), "https://writ.example.com/console/")
		answer, err := proxied.with("Origin", "https://writ.example.com").Post("sign-in/key", "key", g.Alice.Key)
		Check(t, err)
		Contains(t, answer.Header.Get("Set-Cookie"), "HttpOnly", "Secure", "SameSite=Lax")
	}
}

func TestASessionEndsWithItsKeyAndOnSigningOut(t *testing.T) {
	g := New(t, "")
	alice, bob := signIn(t, g, g.Alice), signIn(t, g, g.Bob)
	request, err := http.NewRequestWithContext(t.Context(), "GET", alice.Address+"events", nil)
	Check(t, err)
	request.Header = alice.Header.Clone()
	stream, err := alice.Client.Do(request)
	Check(t, err)
	defer stream.Body.Close()
	events := bufio.NewScanner(stream.Body)
	next := func() string {
		for events.Scan() && !strings.HasPrefix(events.Text(), "data:") && !strings.HasPrefix(events.Text(), "event:") {
		}
		return events.Text()
	}
	Equal(t, "the first event", next(), "data: 0")
	hold(g, "order-0001")
	Equal(t, "the second", next(), "data: 1")
	_, err = keyring.Of(g.Store).RevokeKeys("local", "alice")
	Check(t, err)
	alice.get(303, "")
	hold(g, "order-0002")
	Equal(t, "the last", next(), "event: ended")

	kept := bob.with("Cookie", bob.Client.Jar.Cookies(request.URL)[0].String())
	kept.Client = visit(t, g).Client
	kept.get(200, "")
	bob.post(200, "sign-out")
	kept.get(303, "")
}

func TestFailuresAreCountedAndLockNobodyOut(t *testing.T) {
	g := New(t, "")
	v := visit(t, g)
	for range 4 {
		v.post(401, "sign-in/key", "key", "writ_wrong")
	}
	failures, err := keyring.Of(g.Store).SignInFailures(t.Context(), "127.0.0.1")
	Check(t, err)
	Equal(t, "failures", failures, 4)
	signIn(t, g, g.Alice)
}

func TestRolesAndTenantsKeepToTheirOwn(t *testing.T) {
	g := New(t, "")
	alice, admin, a := signIn(t, g, g.Alice), signIn(t, g, g.Admin), hold(g, "order-0001")
	admin.review(403, a, "approve")
	Lacks(t, admin.page("actions/"+a.RunID), `id="approve"`, `id="reject"`)
	alice.post(403, "kill-switches/set", "scope", "tool", "value", "create")

	mission := g.Agent.Create(Steps("stop", WaitStep("wait", "go")), Budget).Text("runId")
	Contains(t, alice.page("missions/"+mission), "wait for the signal go")
	stranger := signIn(t, g, g.NewCaller("other", "root", identity.Admin))
	for _, path := range []string{"actions/" + a.RunID, "actions/" + a.RunID + "/arguments", "events?action=" + a.RunID, "missions/" + mission} {
		stranger.get(404, path)
	}
	Lacks(t, stranger.page("")+stranger.page("history")+stranger.page("missions")+stranger.page("keys"), a.RunID, mission, "alice")

	Lacks(t, alice.page("keys"), "bob")
	bobs := regexp.MustCompile(`(?s)<bdi>bob</bdi>.*?(key_\w+)`).FindStringSubmatch(admin.page("keys"))[1]
	alice.post(403, "keys/revoke", "id", bobs)
	stranger.post(403, "keys/revoke", "id", bobs)
	shared, err := keyring.Of(g.Store).Key(t.Context(), bobs)
	Check(t, err)
	admin.post(200, "keys/revoke", "id", bobs)
	Equal(t, "the record that other requests are reading", shared.RevokedAt, 0)
	g.Bob.Get(a.RunID).Want(401)
}

func TestLeavingAGroupHoldsAtOnce(t *testing.T) {
	g := New(t, `policy: {rules: [{name: money, when: "true", effect: require_approval, approvers: {groups: [finance]}}]}`+"\n")
	Check(t, keyring.Of(g.Store).SetProfile("local", "alice", action.Profile{Groups: []string{"finance"}}))
	alice, a := signIn(t, g, g.Alice), hold(g, "order-0001")
	Contains(t, alice.page(""), "For you")
	Check(t, keyring.Of(g.Store).SetProfile("local", "alice", action.Profile{}))
	Contains(t, alice.review(403, a, "approve"), "the group finance")
}

func TestLongArgumentsHideNoOthersAndSayWhatIsLeftOut(t *testing.T) {
	g := New(t, "")
	args := fmt.Sprintf(`{"customer":"acme","padding":%q,"list":[%s0],"last":"in plain \u202e sight"}`, strings.Repeat("x", 1<<20)+"the end", strings.Repeat("1,", 50_000))
	a, alice := g.Agent.Propose(Envelope("order-0001", args)).Action(action.AwaitingApproval), signIn(t, g, g.Alice)
	page := alice.page("actions/" + a.RunID)
	Contains(t, page, "too long to show whole", "more bytes", "more items", "in plain <mark")
	Equal(t, "the page is of a size to read", len(page) < 1<<20, true)
	Contains(t, alice.page("actions/"+a.RunID+"/arguments"), "the end", `in plain \u202e sight`)
}

func TestHistoryIsPagedAndSearched(t *testing.T) {
	g := New(t, Rules)
	for n := range 53 {
		g.Agent.Propose(Order(fmt.Sprintf("order-%04d", n), 10000+n))
	}
	alice := signIn(t, g, g.Alice)
	first := alice.page("history")
	Contains(t, first, "<b>53</b> denied")
	older := regexp.MustCompile(`href="/console/(history\?before=\d+)"`).FindStringSubmatch(first)[1]
	for path, rows := range map[string]int{"history": 50, older: 3, "history?q=10007": 1, "history?q=%25": 0, "history?state=SUCCEEDED&period=month": 0} {
		Equal(t, "the rows of "+path, strings.Count(alice.page(path), `class="row"`), rows)
	}
	alice.get(400, "history?before=x")
}

func TestAPageSaysThatItsRecordHasBeenTamperedWith(t *testing.T) {
	g := New(t, Rules)
	a, alice := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded), signIn(t, g, g.Alice)
	Contains(t, alice.page("actions/"+a.RunID), "Verified")
	_, err := g.OpenDatabase().Exec(`UPDATE action_args SET args = $1`, []byte(`{"amount":6}`))
	Check(t, err)
	page := alice.page("actions/" + a.RunID)
	Contains(t, page, "Do not trust this page")
	Lacks(t, page, "Verified")
}

func TestAnActionStillShowsAfterRetention(t *testing.T) {
	g := New(t, Rules)
	a, alice := g.AwaitTrial(g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)), signIn(t, g, g.Alice)
	Check(t, g.Prune(t.Context(), action.Now().Add(action.Hour)))
	page := alice.page("actions/" + a.RunID)
	Contains(t, page, "Retention removed the arguments", "Allowed by the rule", "Verified")
	Lacks(t, page, "acme", `id="undo"`, `id="arguments"`)
	Contains(t, alice.page("history"), "removed by retention")
	alice.get(404, "actions/"+a.RunID+"/arguments")
}

func TestArgumentsThatAreNotTheDigestedOnesCannotBeApproved(t *testing.T) {
	g := New(t, "")
	alice, a := signIn(t, g, g.Alice), hold(g, "order-0001")
	g.Replace("action_args", "args", "500", "5")
	page := alice.page("actions/" + a.RunID)
	Contains(t, page, "Do not trust this page", `id="reject"`)
	Lacks(t, page, `id="approve"`, `id="grant"`)
}

func TestAPasskeyIsAskedOnlyForWhatThePageShowed(t *testing.T) {
	g := New(t, "")
	alice, a := signIn(t, g, g.Alice), hold(g, "order-0001")
	for _, field := range []string{"actionDigest", "simulationId", "policySnapshotId"} {
		Contains(t, alice.review(409, a, "challenge", field, action.Sum("other")), "read it again")
	}
}

func TestTheInboxFindsYoursBehindOtherPeoples(t *testing.T) {
	g := New(t, `policy: {rules: [{name: bobs, when: args.amount < 100, effect: require_approval, approvers: {people: [bob]}}]}`+"\n")
	a := hold(g, "order-mine")
	for n := range 53 {
		g.Agent.Propose(Order(fmt.Sprintf("order-%04d", n), 5)).Action(action.AwaitingApproval)
	}
	alice := signIn(t, g, g.Alice)
	page := alice.page("")
	Contains(t, page, "For you", a.RunID, "3 more")
	Equal(t, "the rows", strings.Count(page, `class="row"`), 51)
	Contains(t, signIn(t, g, g.Bob).page(""), "Older")

	past := alice.page("?before=1")
	Contains(t, past, "Nothing older is waiting", ">Newest<")
}

func TestARowDoesNotPassOffTheStartOfANumberAsAllOfIt(t *testing.T) {
	g := New(t, "")
	g.Agent.Propose(Envelope("order-0001", `{"customer":"acme","note":"`+strings.Repeat("x", 760)+`","amount":1000000}`)).Action(action.AwaitingApproval)
	Contains(t, signIn(t, g, g.Alice).page(""), "amount: 1000000")
}

func TestInvisibleCharactersDoNotSwellAPage(t *testing.T) {
	g := New(t, "")
	a := g.Agent.Propose(Envelope("order-0001", `{"customer":"acme","note":"`+strings.Repeat(`\u0001`, 200_000)+`"}`)).Action(action.AwaitingApproval)
	page := signIn(t, g, g.Alice).page("actions/" + a.RunID)
	Equal(t, "the page is of a size to read", len(page) < 1<<20, true)
	Contains(t, page, "too long to show whole")
}

func TestChoosingAPeriodKeepsTheSearch(t *testing.T) {
	g := New(t, "")
	Contains(t, signIn(t, g, g.Alice).page("history?q=acme&state=FAILED"), `href="?period=week&amp;q=acme&amp;state=FAILED"`)
}

func TestAnApprovedCallThatHasNotRunIsListedAndCanBeWithdrawn(t *testing.T) {
	g := New(t, "")
	Contains(t, mcptest.NewHTTPHost(t, g.URL+"/mcp/connectors?wait=1ms", g.Agent.Key).Greet("{}").Call("orders_create", `{"customer":"ada"}`), "AWAITING_APPROVAL")
	alice, a := signIn(t, g, g.Alice), g.Alice.Get(g.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.runId")).Action(action.AwaitingApproval)
	Eventually(t, "the inbox says that its call has gone", func() bool { return strings.Contains(alice.page(""), "Nobody waiting") })
	alice.review(200, a, "approve")
	Contains(t, alice.page(""), "Approved, and not run yet", a.RunID)
	Contains(t, alice.page("actions/"+a.RunID), "Withdraw the approval")
	alice.post(200, "actions/"+a.RunID+"/reject", "reason", "not after all")
	g.Agent.Get(a.RunID).Action(action.Failed)
	Lacks(t, alice.page(""), a.RunID)
}
