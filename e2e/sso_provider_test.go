package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/console"
	"writ.example/writ/internal/identity/sso"
	"writ.example/writ/internal/server/datadir"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestSignOnWithAProviderOfAnothersMaking(t *testing.T) {
	t.Parallel()
	g, server, cmd := New(t, ""), mcptest.NewServer(t), node(t, "identity-provider.mjs")
	cmd.Env = append(cmd.Env, "GATEWAY="+g.URL)
	provider, ready := startProcess(t, cmd), regexp.MustCompile(`issuer (\S+) is ready`)
	Eventually(t, "the provider is ready", func() bool { return ready.MatchString(provider.log.String()) })
	g.Reconfigure(fmt.Sprintf(`url: %s
oidc:
  issuer: %s
  scopes: [writ]
  clients: {agents: agents, console: console, console_secret: a secret, terminal: terminal}
  roles: {agent: [staff], approver: [approvers]}
policy: {rules: [{name: hosted, when: 'tool == "write"', effect: allow}]}
servers: {scripted: {url: %q}}
`, g.URL, ready.FindStringSubmatch(provider.log.String())[1], server.URL) + orders.Connector(g.OrdersURL))

	// A host registers, signs in and calls.
	host := node(t, "sign-on.mjs")
	host.Env = append(host.Env, "CLIENT=client", "ENDPOINT="+g.URL+"/mcp/servers/scripted")
	Equal(t, "the host", g.As(output(t, host)).Do("GET", "/v1/caller", nil).Text("principal"), "carol@example.com/agent")
	Equal(t, "writes", len(server.Received("write")), 1)

	// A machine's sign-in can be renewed, until it is ended.
	l := newWorkstation(t)
	Lacks(t, l.signIn("init", "--yes", "--gateway", g.URL), "no refresh token")
	record, err := remote.Read(datadir.Dir(filepath.Join(l.home, "data")))
	Check(t, err)
	renewed, err := record.Client.Refresh(t.Context(), record.Tokens.Refresh)
	Check(t, err)
	a := g.As(renewed.AccessToken).Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)

	terminal := onTerminal(t, l.writ("approve", a.RunID))
	follow(t, terminal.shows(signInLink))
	terminal.answer(approveQuestion, "y")
	terminal.shows("SUCCEEDED")
	Equal(t, "the approver", g.Bob.Receipt(a.RunID).Approvals[0].Approver, "carol@example.com")

	Lacks(t, output(t, l.writ("logout")), "not ended")
	_, err = record.Client.Refresh(t.Context(), renewed.RefreshToken)
	Fails(t, err, sso.ErrRefused.Error())

	// The console's ID token has only the subject.
	jar, err := cookiejar.New(nil)
	Check(t, err)
	var token string
	visit := func(method, address string, form url.Values) string {
		request, err := http.NewRequest(method, address, strings.NewReader(form.Encode()))
		Check(t, err)
		request.Header = http.Header{"Origin": {g.URL}, "Content-Type": {"application/x-www-form-urlencoded"}}
		request.Header.Set(console.TokenHeader, token)
		response, err := (&http.Client{Jar: jar}).Do(request)
		Check(t, err)
		defer response.Body.Close()
		token = strings.TrimPrefix(response.Request.URL.Fragment, "token=")
		page, err := io.ReadAll(response.Body)
		Check(t, err)
		return string(page)
	}
	begun := visit("POST", g.URL+"/console/sign-in/provider", url.Values{"next": {"/console/keys"}})
	visit("GET", Field(begun, "location"), nil)
	Contains(t, visit("GET", g.URL+"/console/keys", nil), "carol@example.com", "Approver · local")
}
