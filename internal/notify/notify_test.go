package notify_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

const secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

type delivery struct {
	path, body string
	header     http.Header
}

type receiver struct {
	*httptest.Server
	t    *testing.T
	got  chan delivery
	down atomic.Bool
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t, got: make(chan delivery, 100)}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if r.down.Load() {
			w.WriteHeader(500)
		}
		r.got <- delivery{request.URL.Path, string(body), request.Header}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) next() (d delivery) {
	select {
	case d = <-r.got:
	case <-time.After(Patience):
		r.t.Fatal("nothing was delivered")
	}
	return d
}

func TestAWebhookIsSignedAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	r.down.Store(true)
	g := New(t, Rules+fmt.Sprintf("url: https://writ.example.com/\nnotify: {audit: {kind: webhook, url: %q, secret: %q, events: [action.held, action.settled]}}\n", r.URL+"/hidden-token", secret))
	g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	a := g.Agent.Propose(Order("order-0002", 500)).Action(action.AwaitingApproval)
	refused := r.next()
	Eventually(t, "the failure is logged", func() bool { return strings.Contains(g.Log.String(), "HTTP 500") })
	g.Stop()
	for r.down.Store(false); len(r.got) > 0; {
		r.next()
	}
	g.Start()

	d := r.next()
	Equal(t, "the id", d.header.Get("webhook-id"), refused.header.Get("webhook-id"))
	verifier, err := standardwebhooks.NewWebhook(secret)
	Check(t, err)
	Check(t, verifier.Verify([]byte(d.body), d.header))
	Equal(t, "the event", Field(d.body, "type")+" "+Field(d.body, "data.url"), "action.held https://writ.example.com/console/actions/"+a.RunID)
	Lacks(t, d.body+g.Log.String(), "acme", "hidden-token", secret)
	g.Alice.Approve(a)
	Contains(t, r.next().body, `"action.settled"`, `"SUCCEEDED"`)
}

func TestRulesSayWhereToAsk(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	g := New(t, fmt.Sprintf(`policy: {rules: [{name: money, when: args.amount > 100, effect: require_approval, ask: [finance]}]}
notify:
  dead: {kind: slack, url: "%s"}
  everyone: {kind: slack, url: "%[2]s/everyone"}
  finance: {kind: slack, url: "%[2]s/finance", only_if_asked: true}
  others: {kind: slack, url: "%[2]s/others", tenant: elsewhere}
`, ClosedURL(t), r.URL))
	for n, want := range []string{"/everyone", "/finance", "/everyone"} {
		a := g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5+n%2*500)).Action(action.AwaitingApproval)
		d := r.next()
		Equal(t, "the channel", d.path, want)
		Contains(t, Field(d.body, "blocks.0.text.text"), "<http://localhost:", a.RunID+"|")
		Equal(t, "the kind of an agent's text", Field(d.body, "blocks.1.text.type"), "plain_text")
	}
}

func TestTheDesktopIsTold(t *testing.T) {
	if runtime.GOOS != "linux" {
		Missing(t, "this test stands in for Linux's notify-send")
	}
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, "notify-send"), []byte("#!/bin/sh\nprintf '%s|' \"$@\" >\"$0.shown\"\n"), 0o700))
	t.Setenv("PATH", dir)
	g := New(t, `policy: {rules: [{name: r, when: "true", effect: require_approval, approvers: {people: ["<b>"]}}]}`+"\nnotify: {me: {kind: desktop}}\n")
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
	var shown []byte
	Eventually(t, "it is shown", func() bool { shown, _ = os.ReadFile(filepath.Join(dir, "notify-send.shown")); return len(shown) > 0 })
	Contains(t, string(shown), "--|Writ: Approval needed|agent: create at api://orders", "&lt;b&gt;", a.RunID)
}

func TestFaultySettingsAreNamed(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"notify: {a: }": "notify.a.kind",
		"notify: {a: {kind: webhook, url: 'https://example.com'}}":                                                     "notify.a.secret",
		"notify: {a: {kind: webhook, url: 'https://example.com', secret: whsec_YWJj}}":                                 "24 random bytes",
		"notify: {a: {kind: slack, url: 'http://example.com/token'}}":                                                  "must be an https address",
		"notify: {a: {kind: desktop, events: [held]}}":                                                                 "action.held",
		"policy: {rules: [{name: r, when: 'true', effect: require_approval, ask: [a]}]}":                               `no channel "a"`,
		"policy: {rules: [{name: r, when: 'true', effect: require_approval, approvers: {people: []}}]}":                "must name people",
		"policy: {rules: [{name: r, when: 'true', effect: require_approval, approvals: 2, approvers: {people: [a]}}]}": "fewer people",
		"retention: 5m": "at least 1h", "url: https://example.com/writ": "without a path",
	} {
		_, err := config.Parse("writ.yaml", []byte(text), kinds.All)
		Fails(t, err, "writ.yaml:1", want)
	}
}

func TestAnApprovalThatExpiresUnusedIsToldOf(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	g := New(t, fmt.Sprintf("policy: {rules: [{name: brief, when: 'true', effect: require_approval, expires: 3s}]}\nnotify: {team: {kind: slack, url: %q}}\n", r.URL))
	mcptest.NewHTTPHost(t, g.URL+"/mcp/connectors?wait=1ms", g.Agent.Key).Greet("{}").Call("orders_create", `{"customer":"ada"}`)
	a := g.Alice.Get(g.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.runId")).Action(action.AwaitingApproval)
	g.Alice.Do("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding()).Action(action.Admitted)
	Contains(t, r.next().body, "Approval needed")
	Contains(t, r.next().body, "Approved, but never run")
}
