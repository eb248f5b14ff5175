package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"writ.example/writ/e2e/hosts"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// TestClaudeCodeUsesTenServersThroughOneEntry has one team's Claude Code reach them by URL, and another's through writ mcp.
func TestClaudeCodeUsesTenServersThroughOneEntry(t *testing.T) {
	t.Parallel()
	node(t)
	if _, err := os.Stat(hostModules); err != nil {
		Missing(t, "run `npm ci --ignore-scripts` in e2e/hosts")
	}
	if !isolated(t) {
		return
	}
	config, work := "", t.TempDir()
	var calls []hosts.Call
	var answers []string
	add := func(name, entry, tool string, args map[string]any, answer string) {
		config += fmt.Sprintf("  %s: {%s}\n", name, entry)
		calls, answers = append(calls, hosts.Claude.MCP(name+"_"+tool, args)), append(answers, answer)
	}
	for _, name := range []string{"docs", "wiki"} {
		dir := t.TempDir()
		add(name, fmt.Sprintf("command: node, args: [%q, %q], shared: true", serverScript(t, "filesystem"), dir),
			"write_file", map[string]any{"path": filepath.Join(dir, "note"), "content": name}, "wrote to "+dir)
	}
	add("memory", fmt.Sprintf("command: node, args: [%q], env: {MEMORY_FILE_PATH: %q}, shared: true", serverScript(t, "memory"), filepath.Join(work, "memory")), "read_graph", map[string]any{}, "entities")
	add("everything", fmt.Sprintf("command: node, args: [%q], shared: true", serverScript(t, "everything")), "get-sum", map[string]any{"a": 2, "b": 3}, "is 5")
	for _, name := range []string{"billing", "chat", "crm", "deploy", "mail", "tracker"} {
		server := mcptest.NewServer(t)
		server.On("write", func(call *mcptest.Request) { call.Text("written at " + name) })
		add(name, fmt.Sprintf("url: %q", server.URL), "write", map[string]any{}, "written at "+name)
	}
	s := newSite(t, `policy:
  rules:
    - {name: support, when: '"support" in groups && !(destination in ["mcp://wiki", "mcp://crm"])', effect: deny}
    - {name: rest, when: "true", effect: allow}
servers:
`+config)
	url := s.start().awaitServing(t).url
	keyOf := func(team string) string {
		return output(t, s.writ("keys", "create", team, "--role", "agent", "--group", team))
	}
	// A server that is slow to start joins the list later, which a scripted model would not wait for.
	platform := keyOf("platform")
	Eventually(t, "every server has answered", func() bool {
		return len(regexp.MustCompile(`(?m)^\w+ +(up|idle)`).FindAllString(output(t, command("writ", []string{"WRIT_URL=" + url, "WRIT_API_KEY=" + platform}, "servers")), -1)) == 10
	})

	entry := fmt.Sprintf(`{"mcpServers":{%q:{"type":"http","url":%q,"headers":{"X-API-Key":%q}}}}`, hosts.ServerName, url+"/mcp/all", platform)
	servers, results := askClaude(t, calls, nil, "--strict-mcp-config", "--mcp-config", entry)
	Equal(t, "the platform team's servers", servers, "billing chat crm deploy docs everything mail memory orders tracker wiki")
	Equal(t, "the results", len(results), len(answers))
	for n, answer := range answers {
		Contains(t, results[n], answer)
	}

	servers, results = askClaude(t, []hosts.Call{calls[6], calls[7]}, []string{"WRIT_URL=" + url, "WRIT_API_KEY=" + keyOf("support")})
	Equal(t, "the support team's servers", servers, "crm wiki")
	Contains(t, results[0], "written at crm")
	Contains(t, results[1], "No such tool")
}

// askClaude has Claude Code make the calls. It returns the servers whose tools the model was offered, and the results.
func askClaude(t *testing.T, calls []hosts.Call, env []string, flags ...string) (servers string, results []string) {
	model := &hosts.Model{Calls: calls}
	var asked Buffer
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.TeeReader(r.Body, &asked))
		r.Body = io.NopCloser(bytes.NewReader(body))
		model.ServeHTTP(w, r)
	}))
	defer web.Close()
	modules, err := filepath.Abs(hostModules)
	Check(t, err)
	claude, err := hosts.Claude.Command(modules, hosts.Setting{
		Home: t.TempDir(), Temp: t.TempDir(), Project: t.TempDir(), Model: web.URL, OnPrompt: "true", Server: []string{filepath.Join(bin, "writ"), "mcp", "--tools", "all"},
	})
	Check(t, err)
	claude.Args = slices.Concat(claude.Args, flags, []string{"--allowedTools", "mcp__" + hosts.ServerName, "-p", "Use the tools."})
	claude.Env = append(claude.Env, env...)
	Contains(t, output(t, claude), hosts.LastWords)
	var offered []string
	for _, match := range regexp.MustCompile(`"name":"mcp__`+hosts.ServerName+`__([a-z]+)_[\w-]+","description"`).FindAllStringSubmatch(asked.String(), -1) {
		offered = append(offered, match[1])
	}
	slices.Sort(offered)
	return strings.Join(slices.Compact(offered), " "), model.Results()
}
