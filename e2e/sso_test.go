package e2e

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/identity/sso/ssotest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// withProvider starts a gateway at which carol is about to sign in.
func withProvider(t *testing.T, config string) (*Gateway, *ssotest.Provider) {
	g, provider := New(t, ""), ssotest.NewProvider(t)
	provider.Edit(func(p *ssotest.State) { p.User = ssotest.Person("carol", "staff", "approvers", "admins") })
	g.Reconfigure(provider.Config(g.URL) + config + orders.Connector(g.OrdersURL))
	return g, provider
}

func TestSignOnOfRealClients(t *testing.T) {
	for _, client := range []string{"sdk", "client"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			host, server := node(t, "sign-on.mjs"), mcptest.NewServer(t)
			g, provider := withProvider(t, fmt.Sprintf("%sservers: {scripted: {url: %q}}\n", allowAll, server.URL))
			host.Env = append(host.Env, "CLIENT="+client, "ENDPOINT="+g.URL+"/mcp/servers/scripted")
			token := g.As(output(t, host))
			Equal(t, "writes", len(server.Received("write")), 1)
			Equal(t, "the host has refreshed", provider.Edit(nil).Refreshes > 0, true)
			a := g.Bob.Reach(g.Bob.Do("GET", "/v1/actions", nil).Text("actions.0.runId"), action.Succeeded)
			Equal(t, "the proposer", g.Bob.Receipt(a.RunID).Proposer, "carol@example.com/agent")
			token.Approve(a).Want(403)
		})
	}
}

func TestSignOnToTheConsole(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	g, provider := withProvider(t, "")
	address := strings.Replace(g.URL, "127.0.0.1", "localhost", 1) // another site than the provider's, as it would be
	g.Reconfigure(provider.Config(address) + orders.Connector(g.OrdersURL))
	agent := g.As(provider.Sign("at+jwt", provider.Edit(nil).User, ssotest.Claims{"aud": address}))
	a := agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
	b.person().open(address+"/console/actions/"+a.RunID).click("#with-provider").sees("Your decision").
		click("#approve").sees("Succeeded", "carol@example.com approved with single sign-on")
	g.WantOrders(1)
	b.person().open(address + "/console/kill-switches").click("#with-provider-as-admin").sees("Admin · local")
}

// A workstation is a user's home, on which a browser opens nothing.
type workstation struct {
	t    *testing.T
	home string
	env  []string
}

func newWorkstation(t *testing.T, env ...string) workstation {
	home := t.TempDir()
	for _, opener := range []string{"xdg-open", "open"} {
		Check(t, os.WriteFile(filepath.Join(home, opener), []byte("#!/bin/sh\n"), 0o700))
	}
	return workstation{t, home, append(env,
		"HOME="+home, "WRIT_DATA="+filepath.Join(home, "data"), "XDG_CONFIG_HOME="+filepath.Join(home, "config"),
		"PATH="+home+string(filepath.ListSeparator)+os.Getenv("PATH"))}
}

func (l workstation) writ(args ...string) *exec.Cmd {
	cmd := command("writ", l.env, args...)
	cmd.Dir = l.home
	return cmd
}

func (l workstation) refused(why string, args ...string) {
	l.t.Helper()
	out, err := l.writ(args...).CombinedOutput()
	Fails(l.t, err, "exit status 1")
	Contains(l.t, string(out), why)
}

const signInLink = `http://\S+/auth\S+state=[\w-]{43}`

func follow(t *testing.T, link string) {
	t.Helper()
	jar, err := cookiejar.New(nil)
	Check(t, err)
	response, err := (&http.Client{Jar: jar}).Get(link)
	Check(t, err)
	defer response.Body.Close()
	Equal(t, "the status of the callback", response.StatusCode, 200)
}

// signIn runs a command, follows its link, and returns what it has said.
func (l workstation) signIn(args ...string) string {
	l.t.Helper()
	p, link := startProcess(l.t, l.writ(args...)), regexp.MustCompile(signInLink)
	Eventually(l.t, "there is a link", func() bool { return link.MatchString(p.log.String()) || strings.Contains(p.log.String(), "error:") })
	Lacks(l.t, p.log.String(), "error:")
	follow(l.t, link.FindString(p.log.String()))
	<-p.ended
	return p.log.String()
}

func TestSignOnWithInit(t *testing.T) {
	t.Parallel()
	server, l := mcptest.NewServer(t), newWorkstation(t)
	g, provider := withProvider(t, "")
	hostFile, record := filepath.Join(l.home, ".cursor", "mcp.json"), filepath.Join(l.home, "data", "remote.json")
	Check(t, os.MkdirAll(filepath.Dir(hostFile), 0o700))
	Check(t, os.WriteFile(hostFile, fmt.Appendf(nil, `{"mcpServers": {"notes": {"url": %q}}}`, server.URL), 0o600))

	l.refused("has no sign-on provider", "init", "--gateway", New(t, "").URL)
	l.refused("says that its address is", "init", "--gateway", strings.Replace(g.URL, "127.0.0.1", "localhost", 1))
	l.refused("no gateway is recorded", "login")
	provider.Edit(func(p *ssotest.State) { p.Lifetime = 3 * time.Second })
	Contains(t, l.signIn("init", "--yes", "--gateway", g.URL+"/"), "as carol@example.com.", "Changed 1 file")
	Contains(t, readFile(hostFile), `"wrap"`)
	Equal(t, "the console", output(t, l.writ("console")), g.URL+"/console/")

	// Carol approves her own agent's write, which nothing on her disk can.
	host := startWrap(t, wrapCommand(l.env, server)).Greet("{}")
	call := host.StartCall("write", "{}")
	var runID string
	Eventually(t, "the write is held", func() bool { runID = g.Bob.Do("GET", "/v1/actions", nil).Text("actions.0.runId"); return runID != "" })
	l.refused("this takes a person", "approve", "--yes", runID)
	terminal := onTerminal(t, l.writ("approve", "--yes", runID)) // only a key spares the question
	follow(t, terminal.shows(signInLink))
	terminal.answer(`Approve\? \[y/N\]`, "y")
	Lacks(t, host.Take("id", call), `"isError":true`)
	Equal(t, "writes", len(server.Received("write")), 1)
	Equal(t, "the approver", g.Bob.Receipt(g.Bob.Reach(runID, action.Succeeded).RunID).Approvals[0].Approver, "carol@example.com")
	terminal = onTerminal(t, l.writ("kill", "tool", "other", "--force"))
	follow(t, terminal.shows(signInLink))
	Eventually(t, "the switch is set", func() bool {
		return strings.Contains(g.Admin.Do("GET", "/v1/actions/kill-switches", nil).Body, "carol@example.com")
	})

	// Processes share one rotating refresh token.
	for goal := provider.Edit(nil).Refreshes + 2; provider.Edit(nil).Refreshes < goal && !t.Failed(); {
		var commands sync.WaitGroup
		for _, args := range [][]string{{"actions", "list"}, {"actions", "show", runID}, {"grants", "list"}, {"servers"}} {
			commands.Go(func() {
				if out, err := l.writ(args...).CombinedOutput(); err != nil {
					t.Errorf("writ %s: %v: %s", args, err, out)
				}
			})
		}
		commands.Wait()
	}
	Equal(t, "refresh tokens that were used twice", provider.Edit(nil).Reuses, 0)

	// When the sign-in ends, nothing runs until the next, and that needs no restart.
	provider.Edit(func(p *ssotest.State) { p.Ended = true })
	Eventually(t, "the sign-in ends", func() bool { return l.writ("actions", "list").Run() != nil })
	l.refused("writ login", "actions", "list")
	Eventually(t, "the host is told", func() bool { return strings.Contains(host.Call("read", "{}"), "writ login") })
	provider.Edit(func(p *ssotest.State) { p.Ended, p.Lifetime = false, time.Hour })
	l.signIn("login")
	Lacks(t, host.Call("read", "{}"), "writ login", `"error"`, `"isError":true`)

	_, err := keyring.Of(g.Store).RevokeKeys(identity.DefaultTenant, "carol@example.com")
	Check(t, err)
	l.refused("has been revoked", "actions", "list")
	output(t, l.writ("logout"))
	Equal(t, "revocations", provider.Edit(nil).Revocations, 1)
	Lacks(t, readFile(record), `"refresh"`, `"access"`)
	l.refused("writ login", "actions", "list")
	Check(t, os.WriteFile(record, []byte("{"), 0o600))
	l.refused("is damaged", "actions", "list")
	for _, local := range []string{filepath.Join(l.home, "data", "writ.db"), filepath.Join(l.home, "config", "writ", "writ.yaml")} {
		_, err := os.Stat(local)
		Equal(t, local+" is absent", os.IsNotExist(err), true)
	}
	output(t, l.writ("logout", "--forget"))
	l.refused("no gateway is recorded", "login")
}
