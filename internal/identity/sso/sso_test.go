package sso_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/console"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/identity/sso"
	"writ.example/writ/internal/identity/sso/ssotest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

type site struct {
	*Gateway
	t        *testing.T
	provider *ssotest.Provider
}

type Claims = ssotest.Claims

const withGroups = "claims: {groups: groups}"

func newSite(t *testing.T, settings ...string) site {
	t.Parallel()
	s := site{New(t, Rules), t, ssotest.NewProvider(t)}
	s.set(settings...)
	return s
}

func (s site) set(settings ...string) {
	s.Reconfigure(s.provider.Config(s.URL, settings...) + Rules + orders.Connector(s.OrdersURL))
}

// agent has the token that a host gets, and person the one that writ approve gets.
func (s site) agent(claims ...Claims) *Caller {
	return s.As(s.provider.Sign("at+jwt", append([]Claims{{"aud": s.URL, "client_id": "agents"}}, claims...)...))
}

func (s site) person(claims ...Claims) *Caller {
	return s.agent(append([]Claims{{"client_id": "terminal", "auth_time": time.Now().Unix()}}, claims...)...)
}

func who(c *Caller) *Response { return c.Do("GET", "/v1/caller", nil) }

var carol, dave = ssotest.Person("carol", "staff", "approvers", "admins"), ssotest.Person("dave", "staff", "approvers")

func TestAnAccessTokenIsAnAgents(t *testing.T) {
	s := newSite(t, withGroups)
	agent := s.agent(carol)
	me := who(agent).Want(200)
	Equal(t, "the caller", me.Text("principal")+" "+me.Text("owner")+" "+me.Text("groups.0"), "carol@example.com/agent carol@example.com admins")

	held := agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	agent.Approve(held).Want(403)
	agent.Token("actions:read").Approve(held).Want(403)
	agent.Post(held, "approve", held.Binding(), wire.RoleHeader, "approver").Want(403)
	s.agent(carol, Claims{"client_id": "console", "scope": "actions:approve"}).Approve(held).Want(403)
	s.person(carol, Claims{"auth_time": time.Now().Add(-sso.PresenceLifetime).Unix()}).Approve(held).Refused(401, "AUTHENTICATION_REQUIRED", "auth_time")
	s.person(carol, Claims{"auth_time": nil}).Approve(held).Want(401)
	s.person(carol, Claims{"auth_time": time.Now().UnixMilli()}).Approve(held).Refused(401, "AUTHENTICATION_REQUIRED", "auth_time")
	s.person(ssotest.Person("erin", "staff")).Approve(held).Want(403)
	s.WantOrders(0)

	s.person(carol).Approve(held).Want(200)
	agent.Reach(held.RunID, action.Succeeded)
	Equal(t, "the approver", agent.Receipt(held.RunID).Approvals[0].Approver, "carol@example.com")

	const adminsOnly = "/v1/log"
	s.person(carol).Do("GET", adminsOnly, nil).Want(403)
	s.person(carol).Do("GET", adminsOnly, nil, wire.RoleHeader, "admin").Want(200)
	s.person(dave).Do("GET", adminsOnly, nil, wire.RoleHeader, "admin").Want(403)
	who(s.agent(ssotest.Person("guest"))).Want(403)
}

func TestWhichTokensPass(t *testing.T) {
	s := newSite(t, "audience: api://writ")
	for name, c := range map[string]struct {
		typ    string
		claims Claims
		status int
	}{
		"a plain JWT":           {"JWT", nil, 200},
		"an endpoint's":         {"at+jwt", Claims{"aud": []string{"other", s.URL + "/mcp/servers/files"}}, 200},
		"the set audience":      {"application/at+jwt", Claims{"aud": "api://writ"}, 200},
		"marked, with a nonce":  {"JWT", Claims{"typ": "Bearer", "nonce": "n"}, 200},
		"another audience":      {"at+jwt", Claims{"aud": "https://other.example.com"}, 401},
		"a longer audience":     {"at+jwt", Claims{"aud": s.URL + "0"}, 401},
		"no audience":           {"at+jwt", Claims{"aud": nil}, 401},
		"another issuer":        {"at+jwt", Claims{"iss": "https://other.example.com"}, 401},
		"expired":               {"at+jwt", Claims{"exp": time.Now().Unix() - 1}, 401},
		"no expiry":             {"at+jwt", Claims{"exp": nil}, 401},
		"not yet valid":         {"at+jwt", Claims{"nbf": time.Now().Unix() + 3000}, 401},
		"issued in the future":  {"at+jwt", Claims{"iat": time.Now().Unix() + 3000}, 401},
		"an ID token":           {"JWT", Claims{"nonce": "n"}, 401},
		"a marked ID token":     {"JWT", Claims{"typ": "ID"}, 401},
		"a logout token":        {"logout+jwt", nil, 401},
		"bound to a key":        {"at+jwt", Claims{"cnf": Claims{"jkt": "x"}}, 401},
		"an unverified address": {"at+jwt", Claims{"email_verified": nil}, 403},
		"no subject":            {"at+jwt", Claims{"sub": nil}, 403},
		"an agent's name":       {"at+jwt", Claims{"sub": "x", "email": "dave@example.com/agent"}, 403},
		"no proper name":        {"at+jwt", Claims{"sub": "x", "email": "<b>\x00"}, 403},
		"groups left out":       {"at+jwt", Claims{"_claim_names": Claims{"groups": "a"}, "_claim_sources": Claims{"a": Claims{}}}, 403},
		"too long":              {"at+jwt", Claims{"padding": strings.Repeat("x", 20_000)}, 401},
	} {
		answer := who(s.As(s.provider.Sign(c.typ, carol, Claims{"aud": s.URL}, c.claims)))
		Equal(t, "the status for "+name+": "+answer.Body, answer.Status, c.status)
	}

	own, other := strings.Split(s.agent(carol).Key, "."), strings.Split(s.agent(dave).Key, ".")
	who(s.As(own[0] + "." + other[1] + "." + own[2])).Want(401)
	who(s.As("eyJhbGciOiJub25lIn0." + own[1] + ".")).Want(401)

	brief := s.agent(carol, Claims{"exp": time.Now().Unix() + 2})
	who(brief).Want(200)
	Eventually(t, "a token that was verified expires", func() bool { return who(brief).Status == 401 })
	kept := s.agent(carol, Claims{"aud": "api://writ"})
	who(kept).Want(200)
	s.set()
	who(kept).Want(401)
}

func TestClaimsGiveTenantAndRoles(t *testing.T) {
	s := newSite(t, "claims: {subject: oid, principal: preferred_username, tenant: 'https://example.com/org', roles: realm_access.roles}")
	claims := Claims{"oid": "1", "preferred_username": "carol", "https://example.com/org": "acme", "realm_access": Claims{"roles": []string{"staff"}}, "groups": "finance"}
	me := who(s.agent(claims)).Want(200)
	Equal(t, "the caller", me.Text("tenantId")+" "+me.Text("principal")+me.Text("groups"), "acme carol/agent")
	s.agent(claims).Get(s.Agent.Propose(Order("order-0001", 5)).Text("action.runId")).Want(404)
	who(s.agent(claims, Claims{"https://example.com/org": nil})).Want(403)
	who(s.agent(claims, Claims{"https://example.com/org": "a:b"})).Want(403)
}

func TestOnePersonCountsOnce(t *testing.T) {
	s := newSite(t)
	held := s.Agent.Propose(Order("order-0001", 5000)).Action(action.AwaitingApproval)
	s.Alice.Approve(held).Want(200)

	// Neither the name of a key nor one like it is the provider's to give.
	alice := ssotest.Person("alice", "staff", "approvers")
	Contains(t, s.person(alice).Approve(held).Want(403).Body, "may be the approver alice", "oidc.link")
	Contains(t, who(s.agent(alice, Claims{"email": "agent"})).Want(403).Body, "the name agent is taken")
	s.set("link: {id-alice: alice}")
	Contains(t, s.person(alice).Approve(held).Want(409).Body, "alice has already approved")

	// A new address makes no new person, and its old one is nobody else's.
	second := s.Agent.Propose(Order("order-0002", 5000)).Action(action.AwaitingApproval)
	s.person(carol).Approve(second).Want(200)
	s.person(carol, Claims{"email": "caroline@example.com"}).Approve(second).Want(409)
	Equal(t, "her agent's owner", who(s.agent(carol, Claims{"email": "caroline@example.com"})).Text("owner"), "carol@example.com")
	who(s.person(carol, Claims{"sub": "newcomer"})).Want(403)
	_, _, err := keyring.Of(s.Store).CreateKey(identity.DefaultTenant, "Carol", identity.Approver)
	Fails(t, err, "may be carol@example.com")
	s.NewCaller(identity.DefaultTenant, "carol@example.com", identity.Approver).Approve(second).Want(409)

	// An approval under an earlier name no longer stands.
	s.set("link: {id-carol: bob}")
	s.person(carol).Approve(second).Want(200)
	Eventually(t, "the action waits again", func() bool {
		a := s.Agent.Get(second.RunID)
		return a.Text("action.state") == "AWAITING_APPROVAL" && a.Text("action.approvals.0.approver") == "bob"
	})
	s.WantOrders(0)

	s.provider = ssotest.NewProvider(t)
	who(s.agent(dave)).Want(401)
	s.set()
	Contains(t, who(s.agent(carol)).Want(403).Body, "is taken")
	s.set("link_by_name: true")
	who(s.agent(carol)).Want(200)
}

func TestRevokingLocksOut(t *testing.T) {
	s := newSite(t)
	agent := s.agent(carol)
	var first sync.WaitGroup
	for range 8 {
		first.Go(func() { who(agent).Want(200) })
	}
	first.Wait()
	delegated, held := agent.Token("actions:read"), agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	revoked, err := keyring.Of(s.Store).RevokeKeys(identity.DefaultTenant, "carol@example.com")
	Check(t, err)
	Equal(t, "the keys that she had", len(revoked), 1)
	for _, c := range []*Caller{agent, s.agent(carol), s.person(carol), s.agent(carol, Claims{"email": "new@example.com"})} {
		Contains(t, who(c).Want(403).Body, "has been revoked")
	}

	_, err = keyring.Of(s.Store).Readmit(identity.DefaultTenant, "carol@example.com")
	Check(t, err)
	who(agent).Want(200)
	who(delegated).Want(401)
	s.Bob.Approve(held)
	s.Bob.Reach(held.RunID, action.Failed)
	s.WantOrders(0)
}

func TestTheNewestTokenSaysTheGroups(t *testing.T) {
	s := newSite(t, withGroups)
	older := s.agent(ssotest.Person("carol", "staff", "finance"), Claims{"iat": time.Now().Unix() - 60})
	Equal(t, "the first group", who(older).Text("groups.0"), "finance")
	newer := s.agent(ssotest.Person("carol", "staff"))
	for _, c := range []*Caller{newer, older, newer} {
		Equal(t, "the first group", who(c).Text("groups.0"), "staff")
	}
	Equal(t, "the changes in the log", strings.Count(s.VerifyLog(), `"owner":"carol@example.com"`), 2)
}

func TestTheProviderIsSpared(t *testing.T) {
	s := newSite(t)
	s.provider.Edit(func(p *ssotest.State) { p.Down = true })
	s.Stop()
	s.Start()
	s.set()
	who(s.Agent).Want(200)
	old := s.agent(carol)
	Equal(t, "Retry-After", who(old).Want(503).Header.Get("Retry-After"), "5")
	s.provider.Edit(func(p *ssotest.State) { p.Down = false })
	Eventually(t, "the provider is asked again", func() bool { return who(old).Status == 200 })

	unused := s.agent(carol)
	s.provider.Rotate()
	rotated := s.agent(carol)
	Eventually(t, "the new key is fetched", func() bool { return who(rotated).Status == 200 })
	Equal(t, "the fetches, for all those requests", s.provider.Edit(nil).KeyFetches, 2)
	who(unused).Want(401)
	s.provider.Edit(func(p *ssotest.State) { p.Down = true })
	who(s.agent(dave)).Want(200)
}

func TestHostsAreSentToTheProvider(t *testing.T) {
	s := newSite(t)
	const endpoint = "/mcp/servers/my%20files"
	challenge := func(c *Caller) string { return c.Do("POST", endpoint, "{}").Want(401).Header.Get("WWW-Authenticate") }
	want := fmt.Sprintf(`Bearer realm="writ", resource_metadata="%s%s%s", scope="writ"`, s.URL, sso.MetadataPath, endpoint)
	Equal(t, "the challenge", challenge(s.As("")), want)
	Equal(t, "the challenge of a bad token", challenge(s.As("a.b.c")), want+`, error="invalid_token"`)
	whole := fmt.Sprintf(`Bearer realm="writ", resource_metadata="%s%s", scope="writ"`, s.URL, sso.MetadataPath)
	for _, path := range []string{"/v1/caller", "/v8/missions/none"} {
		Equal(t, "the challenge at "+path, s.As("").Do("GET", path, nil).Want(401).Header.Get("WWW-Authenticate"), whole)
	}
	metadata := s.As("").Do("GET", sso.MetadataPath+endpoint, nil).Want(200)
	Equal(t, "the metadata", metadata.Text("resource")+" "+metadata.Text("authorization_servers.0"), s.URL+endpoint+" "+s.provider.URL)
	s.As("").Do("GET", sso.MetadataPath+"/other", nil).Want(404)

	token := s.agent(carol)
	who(token).Want(200)
	s.Reconfigure(Rules)
	Equal(t, "the challenge without a provider", challenge(token), `Bearer realm="writ"`)
	s.As("").Do("GET", sso.MetadataPath, nil).Want(404)
	s.As("").Do("GET", sso.MetadataPath+"/mcp", nil).Want(404)
}

// A browser has cookies, and follows no redirect.
type browser struct {
	http.Client
	site
	// token is what the console's script would keep.
	token string
}

func (s site) browser() *browser {
	jar, err := cookiejar.New(nil)
	Check(s.t, err)
	return &browser{Client: http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, site: s}
}

// visit returns the location that it is sent to, and the page.
func (b *browser) visit(status int, address string, form url.Values) (location, page string) {
	b.t.Helper()
	request, err := http.NewRequest(map[bool]string{true: "GET", false: "POST"}[form == nil], address, strings.NewReader(form.Encode()))
	Check(b.t, err)
	request.Header = http.Header{"Origin": {b.URL}, "Content-Type": {"application/x-www-form-urlencoded"}}
	request.Header.Set(console.TokenHeader, b.token)
	response, err := b.Do(request)
	Check(b.t, err)
	defer response.Body.Close()
	if _, token, given := strings.Cut(response.Header.Get("Location"), "#token="); given {
		b.token = token
	}
	body, err := io.ReadAll(response.Body)
	Check(b.t, err)
	Equal(b.t, "the status of "+string(body), response.StatusCode, status)
	return response.Header.Get("Location"), string(body)
}

// atProvider returns the callback to which the provider sends the user.
func (b *browser) atProvider(role string, user Claims) string {
	b.provider.Edit(func(p *ssotest.State) { p.User = user })
	_, answer := b.visit(200, b.URL+"/console/sign-in/provider", url.Values{"next": {"/console/keys"}, "role": {role}})
	callback, _ := b.visit(302, Field(answer, "location"), nil)
	return callback
}

func TestConsoleSignIn(t *testing.T) {
	s := newSite(t)
	finisher := s.URL
	if os.Getenv(DatabaseVariable) != "" {
		finisher = s.NewNode().URL
	}
	b, other := s.browser(), s.browser()
	refused := func(b *browser, callback, why string) {
		t.Helper()
		_, page := b.visit(403, callback, nil)
		Contains(t, page, why)
	}
	callback := b.atProvider("", carol)
	refused(other, callback, "another browser")
	other.atProvider("", dave)
	refused(other, callback, "another sign-in")
	refused(b, strings.Replace(callback, "iss=", "iss=x", 1), "another provider")
	location, _ := b.visit(303, strings.Replace(callback, s.URL, finisher, 1), nil)
	Contains(t, location, "/console/keys#token=")
	_, page := b.visit(200, s.URL+"/console/keys", nil)
	Contains(t, page, "carol@example.com", "Approver · local", "single sign-on")
	refused(b, callback, "has been used")

	for claim, why := range map[string]string{"nonce": "another sign-in", "aud": "another client", "azp": "another client"} {
		user := ssotest.Person("dave", "approvers")
		user[claim] = "agents"
		refused(other, other.atProvider("", user), why)
	}
	refused(other, other.atProvider("", ssotest.Person("erin", "staff")), "no role")
	refused(other, other.atProvider("admin", dave), "does not have the role")
	other.visit(401, s.URL+"/console/sign-in/key", url.Values{"key": {s.person(carol).Key}})
	other.visit(303, other.atProvider("admin", carol), nil)
	other.visit(200, s.URL+"/console/kill-switches", nil)

	_, err := keyring.Of(s.Store).RevokeKeys(identity.DefaultTenant, "carol@example.com")
	Check(t, err)
	b.visit(303, s.URL+"/console/keys", nil)
	refused(b, b.atProvider("", carol), "has been revoked")
}

func TestAProvidersErrorRepeatsNoToken(t *testing.T) {
	t.Parallel()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error": "invalid_token", "error_description": "Invalid refresh token (expired): %s"}`, r.FormValue("refresh_token"))
	}))
	defer provider.Close()
	_, err := (&sso.Client{ID: "agents", Endpoints: sso.Endpoints{Token: provider.URL}}).Refresh(t.Context(), strings.Repeat("secret", 100))
	Fails(t, err, "HTTP 401", "(expired)")
	Lacks(t, err.Error(), "secret")
}

func TestFaultySettings(t *testing.T) {
	t.Parallel()
	const start = "url: https://writ.example.com\noidc: {issuer: https://login.example.com, roles: {agent: ['*']}, "
	for text, want := range map[string]string{
		"oidc: {issuer: https://login.example.com}":                                "needs url",
		"oidc: {issuer: http://login.example.com}":                                 "issuer",
		"url: https://writ.example.com\noidc: {issuer: https://login.example.com}": "roles",
		start + "clients: {agents: writ, terminal: writ}}":                         "an id of their own",
		start + "clients: {console: writ}, audience: writ}":                        "ID tokens",
		start + "scopes: [a b]}":                                                   "scopes",
		start + "link: {1234: alice/agent}}":                                       "must not end in /agent",
		start + "role: {}}":                                                        "role",
		start + "provider: azure}":                                                 "entra, okta, auth0 or standard",
		start + "clients: {port: 70000}}":                                          "port",
	} {
		_, err := config.Parse("writ.yaml", []byte(text), kinds.All)
		Fails(t, err, "writ.yaml:", want)
	}
}
