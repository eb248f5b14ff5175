package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/spawn"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/rawjson"
)

// GitHub's own MCP server is not among the packages that the tests install. To try its recipes:
//
//	go build -C CHECKOUT_OF_THE_SERVER -o BINARY ./cmd/github-mcp-server
//	go test ./e2e -run TestGitHubServerOnGitea -github-server BINARY
var githubServer = flag.String("github-server", "", "the `path` of github-mcp-server, whose recipes are then tried against Gitea")

// asGitHub serves Gitea's API at GitHub's path, with GitHub's status for an update, and without
// an issue's repository, which has another form there. Gitea takes an issue's labels in a request of their own. It has no GraphQL.
func asGitHub(t *testing.T, gitea *url.URL) string {
	routes := http.NewServeMux()
	proxy := http.StripPrefix("/api/v3", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: gitea.Scheme, Host: gitea.Host, Path: "/api/v1"})
		},
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Method == http.MethodPatch && r.StatusCode == http.StatusCreated {
				r.StatusCode = http.StatusOK
			}
			body, err := io.ReadAll(r.Body)
			if issue, _ := rawjson.ParseObject(body); issue.Get("repository") != nil { // a list has no fields
				body = issue.With("repository", nil).JSON()
			}
			err = errors.Join(err, r.Body.Close())
			r.Body = io.NopCloser(bytes.NewReader(body))
			r.Header.Del("Content-Length")
			return err
		},
	})
	routes.Handle("/api/v3/", proxy)
	routes.HandleFunc("PATCH /api/v3/repos/{owner}/{repo}/issues/{number}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // what is cut short does not parse
		if update, _ := rawjson.ParseObject(body); update.Get("labels") != nil {
			labels := r.Clone(r.Context())
			labels.Method, labels.URL.Path, labels.Body = http.MethodPut, r.URL.Path+"/labels", io.NopCloser(bytes.NewReader(body))
			proxy.ServeHTTP(httptest.NewRecorder(), labels)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
	front := httptest.NewServer(routes)
	t.Cleanup(front.Close)
	return front.URL
}

// relabel makes w the write that gives an issue the labels, which are in order. Each next one takes the last away.
func relabel(f *forge, issue string, w *write, labels ...string) {
	current := func() string {
		var now []struct {
			Name string `json:"name"`
		}
		Check(f.hand.T, json.Unmarshal([]byte(f.do("GET", issue+"/labels", "").Body), &now))
		var names []string
		for _, label := range now {
			names = append(names, label.Name)
		}
		return strings.Join(names, " ")
	}
	was := current()
	w.applied = func() int { return times(current() == strings.Join(labels, " ")) }
	w.undone = func() bool { return current() == was }
	w.next = func() write {
		next, fewer := *w, labels[:len(labels)-1]
		list, _ := json.Marshal(fewer) // strings always encode
		args, _ := rawjson.ParseObject([]byte(w.args))
		next.args, next.preview = string(args.With("labels", list).JSON()), labels[len(fewer)]
		relabel(f, issue, &next, fewer...)
		return next
	}
}

func TestGitHubServerOnGitea(t *testing.T) {
	if *githubServer == "" {
		return
	}
	t.Parallel()
	address, owner, token := startGitea(t)
	front := asGitHub(t, address)
	server := func() *exec.Cmd {
		cmd := exec.Command(*githubServer, "stdio", "--toolsets", "issues")
		// The server also probes a subdomain of its host. The proxy setting keeps that inside the test.
		cmd.Env = []string{"GITHUB_HOST=" + front, "GITHUB_PERSONAL_ACCESS_TOKEN=" + token, "HTTP_PROXY=" + front, "HTTPS_PROXY=" + front, "HOME=" + t.TempDir()}
		return cmd
	}
	newForge := func(t *testing.T, name string) *forge {
		f := &forge{hand: &Caller{T: t, Key: owner, URL: func() string { return address.String() + "/api/v1" }}, repository: "acme/" + name}
		f.hand.Do("POST", "/user/repos", fmt.Sprintf(`{"name":%q,"private":true}`, name)).Want(201)
		f.do("PUT", "/collaborators/writ", `{"permission":"write"}`)
		for _, label := range []string{"Bug", "docs", "later"} {
			f.do("POST", "/labels", fmt.Sprintf(`{"name":%q,"color":"#ee0701"}`, label))
		}
		return f
	}
	// on is a write to a new issue, whose path prepare gets.
	on := func(name, tool, args, preview string, prepare func(f *forge, issue string, w *write)) subject {
		return subject{name: name, secrets: []string{token}, setUp: func(t *testing.T, b *breaker) (string, func() write) {
			f, somebodyElse := newForge(t, name), startWrap(t, server()).Greet("{}")
			return b.beforeServerByHTTP(t, server(), func(tool string, _ rawjson.Object) bool { return tool != "issue_read" }), func() write {
				number := f.do("POST", "/issues", `{"title":"A fault","body":"It fails.<!-- hidden -->"}`).Text("number")
				w := write{effectType: action.ToolCall, destination: "mcp://real", tool: tool, preview: preview, byValue: true,
					args: fmt.Sprintf(`{"owner":"acme","repo":%q,"issue_number":%s,%s}`, name, number, args)}
				prepare(f, "/issues/"+number, &w)
				w.twin = func() func() bool {
					somebodyElse.Call(tool, w.args)
					return func() bool { return w.applied() > 0 }
				}
				if w.undone != nil {
					w.touch = func() { f.do("PATCH", "/issues/"+number, `{"title":"A worse fault"}`) }
				}
				return w
			}
		}}
	}
	const text = "It's \"fixed\", señor.\n\n> Quoted\n\n```go\nfix()\n```\n"
	runSuite(t,
		on("text", "issue_write", fmt.Sprintf(`"method":"update","title":"A fix","body":%q`, text), "A fix", func(f *forge, issue string, w *write) {
			w.applied = func() int { return times(f.do("GET", issue, "").Text("body") == text) }
		}),
		on("assignees", "issue_write", `"method":"update","assignees":["Writ"]`, `"writ"`, func(f *forge, issue string, w *write) {
			w.applied = func() int { return times(f.do("GET", issue, "").Text("assignee.login") == "writ") }
			w.undone = func() bool {
				now := f.do("GET", issue, "")
				return now.Text("assignee.login") == "" && strings.Contains(now.Text("body"), "hidden")
			}
			w.disturb = func() { f.do("PATCH", issue, `{"assignees":["writ","acme"]}`) }
		}),
		on("labels", "issue_write", `"method":"update","labels":["later","Bug"]`, `"later"`, func(f *forge, issue string, w *write) {
			f.do("PUT", issue+"/labels", `{"labels":["Bug","docs"]}`)
			relabel(f, issue, w, "Bug", "later")
			w.disturb = func() { f.do("POST", issue+"/labels", `{"labels":["docs"]}`) }
		}),
		on("comments", "add_issue_comment", fmt.Sprintf(`"body":%q`, text), "A fault", func(f *forge, issue string, w *write) {
			f.do("POST", issue+"/comments", fmt.Sprintf(`{"body":%q}`, text)) // an earlier one must not pass for the write
			w.applied = func() int { return strings.Count(f.do("GET", issue+"/comments", "").Body, "fix()") - 1 }
		}),
	)

	t.Run("what cannot be foreseen", func(t *testing.T) {
		f, g, real := newForge(t, "unforeseen"), New(t, ""), server()
		f.do("POST", "/issues", `{"title":"A fault"}`)
		env := append([]string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Agent.Key, spawn.AllowedCommands + "=" + filepath.Base(real.Path)}, real.Env...)
		host := startWrap(t, command("writ", env, append([]string{"wrap", "--wait", "0s", "--"}, real.Args...)...)).Greet("{}")
		for args, warning := range map[string]string{
			`"method":"create","title":"Another"`:                       "the issue is new",
			`"method":"update","issue_number":1,"state":"closed"`:       "only a change of",
			`"method":"update","issue_number":1,"body":"<!-- note -->"`: "would not show this text",
		} {
			Contains(t, host.Call("issue_write", `{"owner":"acme","repo":"unforeseen",`+args+"}"), "AWAITING_APPROVAL")
			preview := g.Alice.Get(g.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.runId")).Action(action.AwaitingApproval).Simulation.Preview
			Equal(t, args+": canLookUp and canUndo", fmt.Sprint(preview.CanLookUp, preview.CanUndo), "false false")
			Contains(t, fmt.Sprint(preview.Warnings), warning)
		}
	})
}
