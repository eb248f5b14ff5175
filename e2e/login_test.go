package e2e

import (
	"bufio"
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// A loginServer is node/login-server.mjs.
type loginServer struct {
	t   testing.TB
	url string
}

func startLoginServer(t testing.TB, env ...string) loginServer {
	cmd := node(t, "login-server.mjs")
	cmd.Env = append(cmd.Env, env...)
	return loginServer{t, startProcess(t, cmd).awaitServing(t).url}
}

type loginState struct {
	Refreshes        int      `json:"refreshes"`
	RefusedRefreshes int      `json:"refusedRefreshes"`
	Revoked          []string `json:"revoked"`
	Writes           []string `json:"writes"`
	Tokens           []string `json:"tokens"`
}

// control changes the server as a query says, and returns what it has seen.
func (s loginServer) control(query string) (state loginState) {
	s.t.Helper()
	response, err := http.Get(s.url + "/control?" + query)
	Check(s.t, err)
	defer response.Body.Close()
	Check(s.t, json.UnmarshalRead(response.Body, &state))
	return state
}

func (s loginServer) writes() string { return strings.Join(s.control("").Writes, " ") }

// logInAs opens a link in the browser of somebody who is known to the authorization server.
// It returns where that ends, which is before any page of the console, and the page.
func logInAs(who, link string) (end *url.URL, page string, _ error) {
	start, err := url.Parse(link)
	if err != nil {
		return nil, "", err
	}
	jar, _ := cookiejar.New(nil)
	jar.SetCookies(start, []*http.Cookie{{Name: "who", Value: who, Path: "/"}})
	browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if end = next.URL; strings.HasPrefix(end.Path, "/console/") {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := browser.Get(link)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return end, html.UnescapeString(string(text)), err
}

const notesRules = `policy: {rules: [{name: held, when: 'has(args.text) && args.text == "held"', effect: require_approval}, {name: all, when: 'true', effect: allow}]}
`

func TestConformanceOfTheLogin(t *testing.T) {
	t.Parallel()
	g := New(t, "policy: {rules: [{name: all, when: 'true', effect: allow}]}\n")
	const suite = "node_modules/@modelcontextprotocol/conformance/"
	var report string
	for _, name := range []string{"auth", "draft"} {
		cmd := node(t, suite+"dist/index.js", "client", "--command", "node login-client.mjs", "--suite", name, "--timeout", "120000")
		cmd.Env = append(cmd.Env, "WRIT_URL="+g.URL, "WRIT_API_KEY="+g.Agent.Key, "WRIT_DATA="+t.TempDir())
		out, _ := cmd.CombinedOutput() // the second also has scenarios that are not about logins
		report += string(out)
	}
	required, err := os.ReadFile(filepath.Join("node", suite, "requirements", "2026-07-28.yaml"))
	Check(t, err)
	scenarios := regexp.MustCompile(`(?m)^  - (auth/[\w-]+)$`).FindAllStringSubmatch(string(required), -1)
	Equal(t, "the required scenarios", len(scenarios), 25)
	for _, scenario := range scenarios {
		if !strings.Contains(report, "✓ "+scenario[1]+": ") {
			t.Errorf("%s does not pass", scenario[1])
		}
	}
	if t.Failed() {
		t.Log(report)
	}
}

// wrappers are those of one user and one server, against a gateway.
type wrappers struct {
	*testing.T
	g    *Gateway
	data string
	// links are those that the wrappers have opened.
	links chan string
}

func newWrappers(t *testing.T) *wrappers {
	return &wrappers{T: t, g: New(t, notesRules), data: t.TempDir(), links: make(chan string, 10)}
}

var loginLink = regexp.MustCompile(`with your browser: (\S+)`)

func (l *wrappers) wrapCommand(args ...string) *exec.Cmd {
	// Without a PATH, no real browser is opened.
	cmd := command("writ", []string{"PATH=", "WRIT_URL=" + l.g.URL, "WRIT_API_KEY=" + l.g.Agent.Key, "WRIT_DATA=" + l.data}, append([]string{"wrap", "--name", "notes"}, args...)...)
	said, says := io.Pipe()
	cmd.Stderr = says
	l.Cleanup(func() { _ = says.Close() })
	go func() {
		for lines := bufio.NewScanner(said); lines.Scan(); {
			if link := loginLink.FindStringSubmatch(lines.Text()); link != nil {
				l.links <- link[1]
			}
		}
	}()
	return cmd
}

func (l *wrappers) wrap(address string) *mcptest.Host {
	cmd := l.wrapCommand(address)
	in, err := cmd.StdinPipe()
	Check(l, err)
	out, err := cmd.StdoutPipe()
	Check(l, err)
	Check(l, cmd.Start())
	l.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	return mcptest.NewStdioHost(l, in, out)
}

// logIn follows the next link. account is the user's answer, which they must be asked for if it is not "".
func (l *wrappers) logIn(who, account string) {
	l.Helper()
	ctx, cancel := context.WithTimeout(l.Context(), Patience)
	defer cancel()
	select {
	case link := <-l.links:
		end, page, err := logInAs(who, link)
		if Check(l, err); account != "" {
			Contains(l, page, "Is this the account")
			end.RawQuery = regexp.MustCompile(`"\?([^"]*account=` + account + `)"`).FindStringSubmatch(page)[1]
			_, page, err = logInAs(who, end.String())
			Check(l, err)
		}
		Contains(l, page, "You are logged in")
	case <-ctx.Done():
		l.Fatal("no page was opened")
	}
}

const initialize = `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test-host","version":"1"}`

func TestWrapLogsIn(t *testing.T) {
	t.Parallel()
	notes, l := startLoginServer(t), newWrappers(t)
	address := notes.url + "/mcp"

	// Hosts that start together open one page, and share the login.
	first, second := l.wrap(address), l.wrap(address)
	greetings := map[*mcptest.Host]string{first: first.Start("initialize", initialize), second: second.Start("initialize", initialize)}
	l.logIn("alice", "")
	for host, id := range greetings {
		Contains(t, host.Take("id", id), `"notes"`)
		host.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		Contains(t, host.Call("whoami", "{}"), "alice with [REDACTED")
	}
	notes.control("expire")
	for host, id := range map[*mcptest.Host]string{first: first.StartCall("set_note", `{"text":"one"}`), second: second.StartCall("whoami", "{}")} {
		Contains(t, host.Take("id", id), "alice")
	}
	Equal(t, "refreshes", notes.control("").Refreshes, 1)

	// A write that lacks a scope is not sent again.
	Contains(t, first.Call("purge", "{}"), "HTTP 403", "LOGIN_REQUIRED", "writ wrap --login --name notes")
	l.logIn("alice", "same")
	Equal(t, "the writes", notes.writes(), "alice:one")
	Contains(t, first.Call("purge", "{}"), "alice's note")
	accounts := func() int { return strings.Count(l.g.Alice.Do("GET", "/v1/servers", nil).Body, `"sameAs"`) }
	Equal(t, "accounts", accounts(), 1)

	// No host changes accounts while it runs.
	byHand := l.wrapCommand("--login", address)
	Check(t, byHand.Start())
	l.logIn("bob", "other")
	Check(t, byHand.Wait())
	Contains(t, second.Call("set_note", `{"text":"two"}`), "restart the server", "not sent")
	Contains(t, l.wrap(address).Greet("{}").Call("set_note", `{"text":"three"}`), "bob's note")
	Equal(t, "the writes", notes.writes(), "alice:one alice:purge bob:three")
	Equal(t, "accounts", accounts(), 2)

	files, err := filepath.Glob(filepath.Join(l.data, "logins", "*"))
	Check(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		Check(t, err)
		Lacks(t, string(content), notes.control("").Tokens...)
	}
	Check(t, l.wrapCommand("--logout", address).Run())
	Equal(t, "the revoked grants", fmt.Sprint(notes.control("").Revoked), "[bob]")
	Fails(t, l.wrapCommand("--logout", address).Run(), "exit status 1")
	Equal(t, "pages that nobody has followed", len(l.links), 0)

	// The old transport has the same login.
	old := l.wrap(notes.url + "/sse")
	id := old.Start("initialize", initialize)
	l.logIn("carol", "")
	Contains(t, old.Take("id", id), `"notes"`)
	old.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	notes.control("expire")
	Contains(t, old.Call("set_note", `{"text":"four"}`), "carol's note")
	Contains(t, old.Call("whoami", "{}"), "carol with [REDACTED")
}
