package logins_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/console"
	"writ.example/writ/internal/console/consoletest"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/identity/sso/ssotest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// A vendor is a scripted server, and its own authorization server. Like GitHub's, that registers no client and names no subject.
type vendor struct {
	*mcptest.Server
	url string

	mu sync.Mutex
	// token is the only one that the server takes. fault, if set, answers every request for one.
	token, fault, tenant string
	revoked              []string
}

func newVendor(t *testing.T) *vendor {
	v := &vendor{Server: mcptest.NewServer(t)}
	web := httptest.NewServer(v)
	t.Cleanup(web.Close)
	v.url = web.URL
	return v
}

func (v *vendor) set(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if taken := v.answer(w, r); taken {
		v.Server.ServeHTTP(w, r)
	}
}

func (v *vendor) answer(w http.ResponseWriter, r *http.Request) (taken bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	issuer := v.url + "/" + cmp.Or(v.tenant, "acme")
	_, secret, _ := r.BasicAuth()
	switch path := r.URL.Path; {
	case strings.Contains(path, "oauth-protected-resource"):
		fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q]}`, v.url, issuer)
	case strings.Contains(path, "oauth-authorization-server"):
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[2]s/authorize","token_endpoint":"%[2]s/token","revocation_endpoint":"%[2]s/revoke",
			"code_challenge_methods_supported":["S256"]}`, issuer, v.url)
	case path == "/authorize":
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=any&state="+r.FormValue("state"), http.StatusFound)
	case path == "/revoke":
		v.revoked = append(v.revoked, r.FormValue("token_type_hint"))
	case path == "/token" && (v.fault != "" || secret != "the-secret"):
		fmt.Fprintf(w, `{"error":%q,"error_description":"about %s"}`, cmp.Or(v.fault, "invalid_client"), r.FormValue("refresh_token"))
	case path == "/token":
		v.token = rand.Text()
		fmt.Fprintf(w, `{"access_token":%q,"refresh_token":"refresh-%[1]s","expires_in":"3600"}`, v.token)
	case r.Header.Get("Authorization") != "Bearer "+v.token:
		w.WriteHeader(http.StatusUnauthorized)
	default:
		return true
	}
	return false
}

func (v *vendor) config(settings string) string {
	return fmt.Sprintf("policy: {rules: [{name: all, when: 'true', effect: allow}]}\nservers: {notes: {url: %s/mcp, oauth: {client_id: writ, client_secret: the-secret%s}}}\n", v.url, settings)
}

// A site has a gateway in front of a vendor, and Alice's browser and agent.
type site struct {
	*Gateway
	t       *testing.T
	vendor  *vendor
	browser *consoletest.Visitor
}

func newSite(t *testing.T) *site {
	s := &site{t: t, vendor: newVendor(t)}
	s.Gateway = New(t, s.vendor.config(""))
	Check(t, keyring.Of(s.Store).SetProfile(identity.DefaultTenant, "agent", action.Profile{Owner: "alice"}))
	s.signIn()
	return s
}

func (s *site) signIn() {
	var err error
	s.browser, err = consoletest.SignIn(s.URL, s.Alice.Key)
	Check(s.t, err)
}

func (s *site) host(key string) *mcptest.Host {
	return mcptest.NewHTTPHost(s.t, s.URL+"/mcp/servers/notes", key).Greet("{}")
}

func (s *site) post(path string, fields ...string) consoletest.Answer {
	s.t.Helper()
	answer, err := s.browser.Post(path, append(fields, "server", regexp.MustCompile(`name="server" value="(\w+)"`).FindStringSubmatch(s.page("connect"))[1])...)
	Check(s.t, err)
	return answer
}

func (s *site) page(path string) string {
	s.t.Helper()
	page, err := s.browser.Page(path)
	Check(s.t, err)
	return page
}

// follow goes to another site, and comes back to the console.
func (s *site) follow(begun consoletest.Answer) consoletest.Answer {
	s.t.Helper()
	response, err := s.browser.Client.Get(Field(begun.Body, "location"))
	Check(s.t, err)
	defer response.Body.Close()
	_, back, _ := strings.Cut(response.Header.Get("Location"), console.Path)
	answer, err := s.browser.Do("GET", back, "")
	Check(s.t, err)
	return answer
}

// connect returns the account.
func (s *site) connect(fields ...string) string {
	s.t.Helper()
	Equal(s.t, "the way back", s.follow(s.post("connect/begin", fields...)).Status, http.StatusSeeOther)
	return regexp.MustCompile(`\w+:[0-9a-f]{20}`).FindString(s.page("connect"))
}

func TestARefusedWriteIsNotSentAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	h := s.host(s.Agent.Key)
	s.vendor.On("write", func(r *mcptest.Request) { r.Refuse(http.StatusUnauthorized, "") })
	Contains(t, h.Call("write", "{}"), "HTTP 401", "has renewed the login")
	Equal(t, "sends", len(s.vendor.Received("write")), 1)
	Equal(t, "the state", s.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.state"), string(action.Failed))
	s.vendor.On("write", nil)
	Contains(t, h.Call("write", "{}"), "done")
}

func TestOnlyTheIssuersLastWordEndsALogin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	h := s.host(s.Agent.Key)
	for _, fault := range []string{"temporarily_unavailable", "invalid_client"} {
		s.vendor.set(func() { s.vendor.token, s.vendor.fault = "none", fault })
		answer := h.Call("write", "{}")
		Contains(t, answer, "cannot be renewed just now", fault)
		Lacks(t, answer, "refresh-")
	}
	Equal(t, "sends", len(s.vendor.Received("write")), 0)
	s.vendor.set(func() { s.vendor.fault = "" })
	Contains(t, h.Call("write", "{}"), "done")

	s.connect("account", "same")
	s.vendor.set(func() { s.vendor.token, s.vendor.fault = "none", "bad_refresh_token" })
	Contains(t, h.Call("write", "{}"), "LOGIN_REQUIRED", "the login has ended", "/console/connect?")
	Contains(t, s.page("connect"), "Ended")
}

func TestWithoutASubjectThePersonSaysWhetherItIsTheSameAccount(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first := s.connect()
	Contains(t, first, "alice:")
	Equal(t, "disconnecting", s.post("connect/end").Status, http.StatusOK)
	s.vendor.set(func() { Equal(t, "what is revoked", fmt.Sprint(s.vendor.revoked), "[refresh_token access_token]") })
	Equal(t, "the tools", s.host(s.Agent.Key).Tools(), "connect")
	Equal(t, "the same account", s.connect("account", "same"), first)
	Lacks(t, s.connect(), first)
}

func TestAConfiguredClientStaysWithItsIssuer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	s.vendor.set(func() { s.vendor.tenant = "other" })
	Contains(t, s.post("connect/begin").Body, "give Writ the new issuer")
	s.Reconfigure(s.vendor.config(", issuer: " + s.vendor.url + "/acme"))
	Contains(t, s.post("connect/begin").Body, "not at the issuer that Writ has been given")
	s.Reconfigure(s.vendor.config(", issuer: " + s.vendor.url + "/other"))
	s.connect()
}

func TestNothingIsSentForAnAgentWhoseOwnerHasNoLogin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	Contains(t, s.host(s.NewCaller(identity.DefaultTenant, "alice", identity.Agent).Key).Call("write", "{}"), "this agent has none", "--owner")
	stateless := mcptest.NewHTTPHost(t, s.URL+"/mcp/servers/notes", s.NewCaller(identity.DefaultTenant, "bot", identity.Agent).Key)
	stateless.Stateless = true
	Check(t, keyring.Of(s.Store).SetProfile(identity.DefaultTenant, "bot", action.Profile{Owner: "bob"}))
	Contains(t, stateless.Ask("tools/list", ""), `"connect"`, `"ttlMs":0`)
	Contains(t, stateless.Call("write", "{}"), "bob has to connect")
	Equal(t, "what the server has been asked", len(s.vendor.Received("initialize"))+len(s.vendor.Received("tools/call")), 0)
}

func TestTheDatabaseAloneGivesNoToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.connect()
	s.Stop()
	Lacks(t, s.Stored(), s.vendor.token)
	s.Start()
	Contains(t, s.host(s.Agent.Key).Call("write", "{}"), "done")
	s.Stop()
	Check(t, os.WriteFile(s.EncryptionKey, []byte(rand.Text()+rand.Text()), 0o600))
	s.Start()
	Contains(t, s.host(s.Agent.Key).Call("write", "{}"), "encryption key has changed")
	s.signIn()
	s.connect()
	Contains(t, s.host(s.Agent.Key).Call("write", "{}"), "done")
}

func TestSomebodyWhoOnlyHasAgentsCanConnectAndNoMore(t *testing.T) {
	t.Parallel()
	s, provider := newSite(t), ssotest.NewProvider(t)
	s.browser = consoletest.Visit(s.URL)
	s.Reconfigure(provider.Config(strings.TrimSuffix(s.browser.Address, console.Path)) + s.vendor.config(""))
	signOn := func(next string, groups ...string) int {
		provider.Edit(func(p *ssotest.State) { p.User = ssotest.Person("erin", groups...) })
		begun, err := s.browser.Post("sign-in/provider", "next", next)
		Check(t, err)
		back := s.follow(begun)
		_, token, _ := strings.Cut(back.Header.Get("Location"), console.TokenMark)
		s.browser.Header.Set(console.TokenHeader, token)
		return back.Status
	}
	Equal(t, "without a role", signOn("/console/connect", "visitors"), http.StatusForbidden)
	Equal(t, "on the way to another page", signOn("/console/history", "staff"), http.StatusForbidden)
	Equal(t, "on the way to connect", signOn("/console/connect?server=notes", "staff"), http.StatusSeeOther)
	Contains(t, s.connect(), "erin:")
	for _, path := range []string{"", "history", "keys", "servers"} {
		_, err := s.browser.Page(path)
		Fails(t, err, "HTTP 303")
	}
	agent := s.NewCaller(identity.DefaultTenant, "erins-bot", identity.Agent)
	Check(t, keyring.Of(s.Store).SetProfile(identity.DefaultTenant, "erins-bot", action.Profile{Owner: "erin@example.com"}))
	h := s.host(agent.Key)
	Contains(t, h.Call("write", "{}"), "done")
	_, err := keyring.Of(s.Store).RevokeKeys(identity.DefaultTenant, "erin@example.com")
	Check(t, err)
	Contains(t, h.Call("read", "{}"), "the login has ended")
}

func TestFaultySettingsNameTheirKey(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"url: 'https://mcp.example', oauth: false":                            "leave it out",
		"url: 'https://mcp.example', oauth: {clientid: x}":                    "unknown field",
		"command: node, oauth: true":                                          "oauth: needs a url",
		"url: 'https://mcp.example', headers: {authorization: x}, oauth: {}":  "cannot go with an Authorization header",
		"url: 'https://mcp.example', oauth: {client_secret: x}":               "oauth.client_id",
		"url: 'https://mcp.example', oauth: {issuer: 'http://login.example'}": "oauth.issuer",
		"url: 'https://mcp.example', oauth: {scopes: ['read write']}":         "must be one scope",
	} {
		_, err := config.Parse("writ.yaml", []byte("servers: {notes: {"+settings+"}}"), kinds.All)
		Fails(t, err, want)
	}
}

func TestSettingsTakeVariablesAndKeepTheirSpelling(t *testing.T) {
	t.Setenv("NOTES_SECRET", "a: b")
	c, err := config.Parse("writ.yaml", []byte(`servers: {notes: {url: 'https://mcp.example', oauth: {client_id: 12.340, client_secret: "${NOTES_SECRET}"}}}`), kinds.All)
	Check(t, err)
	Equal(t, "the client", c.Servers["notes"].OAuth.ClientID+" "+c.Servers["notes"].OAuth.ClientSecret, "12.340 a: b")
}

func TestAServersHealthIsKnownBeforeAnybodyLogsIn(t *testing.T) {
	t.Parallel()
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(broken.Close)
	g := New(t, fmt.Sprintf("servers: {broken: {url: %s, oauth: true}, gone: {url: '%s/?key=hidden-in-the-url', oauth: true}}\n", broken.URL, ClosedURL(t)))
	servers := g.Alice.Do("GET", "/v1/servers", nil)
	Contains(t, servers.Text("hosted.0"), "failing", "HTTP 502")
	Contains(t, servers.Text("hosted.1"), "failing", "cannot be reached")
	Lacks(t, servers.Body, "hidden")
}
