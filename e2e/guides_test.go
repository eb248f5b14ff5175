package e2e

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// These tests run the pages of docs/guides as they are written, and check what their prose claims.

var printedKey = regexp.MustCompile(`writ_\w{40,}`)

// wantInReadme checks that the README shows a block that a guide's test has run.
func wantInReadme(t *testing.T, block string) {
	t.Helper()
	Contains(t, readFile(filepath.Join("..", "README.md")), block)
}

// guideDatabase starts a server with an empty database and the superuser admin, and returns its host and port.
func guideDatabase(t *testing.T, name string) string {
	server := StartPostgres(t)
	newReader(t).run(fmt.Sprintf("psql -X '%s' -c 'CREATE DATABASE %s' -c 'CREATE ROLE admin LOGIN SUPERUSER'", server.URL, name))
	address, err := url.Parse(server.URL)
	Check(t, err)
	return address.Host
}

func freeAddress(t *testing.T) string { return strings.TrimPrefix(ClosedURL(t), "http://") }

// tellHook plays Claude Code, with a person at it, towards the hook that is in its settings.
func (r *reader) tellHook(event, script string) string {
	hook := Field(readFile(filepath.Join(r.home, ".claude", "settings.json")), "hooks."+event+".0.hooks.0.command")
	Contains(r.t, hook, "writ-hook")
	cmd := r.command("sh", "-c", "CLAUDE_PROJECT_DIR= CLAUDE_CODE_SESSION_ATTENDED=1 "+hook)
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id": "7c1e4a52-0000-4000-8000-000000000000", "cwd": %q, "hook_event_name": %q,
		"tool_name": "Bash", "tool_input": {"command": %q}}`, r.dir, event, script))
	return output(r.t, cmd)
}

func TestGuideToProtectingACodingAgent(t *testing.T) {
	g := openGuide(t, "coding-agent.md", "git")
	me := newReader(t)
	t.Cleanup(func() { me.run("writ stop || true") }) // a failed test may have started none
	const settings = `{"model": "opus"}`
	me.write("~/.claude/settings.json", settings)
	files := map[string]string{"src/price.js": "price = 10\n", "legacy/notes.txt": "notes\n", ".env": "KEY=1\n", ".gitignore": ".env\n"}
	for name, text := range files {
		me.write(name, text)
	}
	me.run(`git init -qb main; git add -A; git -c user.name=me -c user.email=me@example.com commit -qm start
		git init -q --bare ../origin; git remote add origin ../origin`)

	me.follow(g.next("console"))
	me.follow(g.next("console"))

	var answers []string
	for script := range strings.SplitSeq(strings.TrimSpace(g.next("sh")), "\n") {
		answers = append(answers, me.tellHook("PreToolUse", script))
		me.run(script)
		me.tellHook("PostToolUse", script)
	}
	Equal(t, "what Writ says to the first two commands", answers[0]+answers[1], "")
	Contains(t, answers[2], `"ask"`, strings.TrimSpace(g.next("text")))
	Equal(t, "the removed file", readFile(filepath.Join(me.dir, ".env")), "")

	rewind := g.next("console")
	me.follow(rewind)
	wantInReadme(t, rewind)
	for name, text := range files {
		Equal(t, name, readFile(filepath.Join(me.dir, name)), text)
	}
	Contains(t, me.run("writ sessions"), "7c1e4a52")

	me.save(g.next("yaml"))
	Eventually(t, "the rule denies", func() bool { return strings.Contains(me.tellHook("PreToolUse", "terraform destroy"), `"deny"`) })
	Equal(t, "what Writ says to a plan", me.tellHook("PreToolUse", "terraform plan"), "")

	me.follow(g.next("console"))
	Equal(t, "the host's settings", readFile(filepath.Join(me.home, ".claude", "settings.json")), settings)
	g.end()
}

func TestGuideToAProductionAgent(t *testing.T) {
	g := openGuide(t, "production-agent.md", "psql")
	service := orders.New()
	service.SetFault(func(r *http.Request) orders.Fault {
		switch {
		case r.Header.Get("Authorization") != "Bearer your-token":
			return orders.Refuse
		case r.Method == http.MethodPost:
			return orders.DropReply // so the guide's lookup has to find the order
		}
		return orders.None
	})
	web := httptest.NewServer(service)
	t.Cleanup(web.Close)
	own := []string{"db.example.com", guideDatabase(t, "shop"), "https://orders.example.com", web.URL, "127.0.0.1:4000", freeAddress(t)}
	me := newReader(t, own...)
	prices := func() string {
		return strings.TrimSpace(me.run(`psql -XAt -P pager=off postgres://admin@db.example.com/shop -c "SELECT array_agg(price ORDER BY id) FROM products"`))
	}

	me.run(g.next("sh"))
	me.save(g.next("yaml"))
	me.serve(g.next("sh"))
	key := printedKey.FindString(me.run(g.next("sh")))

	configuration := g.next("json")
	wantInReadme(t, configuration)
	agent := newReader(t, own...).connect(configuration, key)
	held := me.callUntilHeld(agent, g.next("text"))
	Equal(t, "the orders", len(service.Orders()), 1)
	Equal(t, "the prices while the write waits", prices(), "{12,20}")

	me.follow(g.next("console"))
	Contains(t, agent.Take("id", held), "SUCCEEDED")
	Equal(t, "the prices after the approval", prices(), "{0,0}")

	me.follow(g.next("console"))
	Equal(t, "the prices after the undo", prices(), "{12,20}")

	undo := me.start("writ undo " + service.Orders()[0].Key)
	undo.answer(approveQuestion+"|"+exitLine, "y")
	me.finish(undo)
	Equal(t, "the order's deletions", service.Orders()[0].Deletions, 1)
	g.end()
}

func TestGuideToATeam(t *testing.T) {
	g := openGuide(t, "team.md", "psql")
	tracker := mcptest.NewServer(t)
	tracker.SetTools(mcptest.Tool("list_issues", mcptest.ReadOnly), mcptest.Tool("close_issue", ""))
	database, first, second := guideDatabase(t, "writ"), freeAddress(t), freeAddress(t)
	cert, key := newCertificate(t, x509.ExtKeyUsageServerAuth)
	// No load balancer is in front, so each machine is given the node that one could have chosen for it.
	machine := func(node string, own ...string) *reader {
		r := newReader(t, append(own, "db.example.com", database, "https://tracker.example.com/mcp", tracker.URL, "writ.example.com", node)...)
		r.env = append(r.env, "WRIT_CA_CERT="+cert)
		return r
	}

	configuration, serve := g.next("yaml"), g.next("sh")
	for _, address := range []string{first, second} {
		node := machine(first, ":4000", address)
		node.write("cert.pem", readFile(cert))
		node.write("key.pem", readFile(key))
		node.save(configuration)
		node.serve(serve)
	}

	// Somebody who leaves WRIT_URL out is told so, and gets no link to a gateway that does not know the invitation.
	Contains(t, machine(first).run("! writ enrol bob --database postgres://writ@db.example.com/writ"), "set WRIT_URL")
	ops := machine(first)
	printed := ops.run(g.next("sh"))
	Contains(t, printed, "https://"+first+"/console/enrol#")
	keys := printedKey.FindAllString(printed, -1)
	Equal(t, "the printed keys", len(keys), 2)

	agent := machine(second).connect(g.next("json"), keys[0])
	Contains(t, agent.Call("tracker_list_issues", "{}"), "done")
	held := ops.callUntilHeld(agent, g.next("text"))
	for _, outsider := range []string{"alice --group leads", "carol"} {
		Contains(t, ops.run("! WRIT_API_KEY=$(writ keys create --role approver "+outsider+") writ approve last --yes"), "leads")
	}
	Equal(t, "the writes before the approval", len(tracker.Received("close_issue")), 0)

	machine(first, "<Bob's key>", keys[1]).follow(g.next("console"))
	Contains(t, agent.Take("id", held), "done")
	Equal(t, "the tracker's token", tracker.Received("close_issue")[0].Header.Get("Authorization"), "Bearer your-token")

	ops.run(g.next("sh"))
	Contains(t, agent.Call("tracker_close_issue", `{"id": 8}`), "bad bulk edit")
	Lacks(t, ops.run(g.next("sh")), "bad bulk edit")
	Contains(t, agent.Call("tracker_list_issues", "{}"), "revoked")
	Equal(t, "the calls that reached the tracker", len(tracker.Received("list_issues"))+len(tracker.Received("close_issue")), 2)

	Contains(t, ops.run(g.next("sh")), "Sound")
	_, err := os.Stat(filepath.Join(ops.dir, "writ.backup"))
	Check(t, err)
	g.end()
}
