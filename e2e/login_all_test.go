//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/console/consoletest"
	"writ.example/writ/internal/slackapp/slacktest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// arrive makes the keys of a person and their agent, and signs the person in. url is where the gateway is at the time.
func (s *site) arrive(t *testing.T, name string, url func() string) colleague {
	c := colleague{Caller: &Caller{T: t, URL: url, Key: s.key(name, "approver")}}
	c.agent = &Caller{T: t, URL: url, Key: output(t, s.writ("keys", "create", name+"-bot", "--role", "agent", "--owner", name))}
	var err error
	c.browser, err = consoletest.SignIn(url(), c.Key)
	Check(t, err)
	return c
}

func (c colleague) hostOfAll(stateless bool) *mcptest.Host {
	h := mcptest.NewHTTPHost(c.T, c.URL()+"/mcp/all", c.agent.Key)
	if h.Stateless = stateless; !stateless {
		h.Greet("{}")
	}
	return h
}

func TestThroughAllEachPersonHasOnlyTheirOwnLogin(t *testing.T) {
	t.Parallel()
	notes := startLoginServer(t, "OPENID=1")
	s := newSite(t, notesRules+fmt.Sprintf(notesServer, notes.url))
	gateway := s.start().awaitServing(t)
	url := func() string { return gateway.url }
	alice, bob := s.arrive(t, "alice", url), s.arrive(t, "bob", url)
	hers := []*mcptest.Host{alice.hostOfAll(false), alice.hostOfAll(true)}
	his := []*mcptest.Host{bob.hostOfAll(false), bob.hostOfAll(true)}
	each := func(hosts []*mcptest.Host, want string) {
		t.Helper()
		for _, h := range hosts {
			Contains(t, h.Call("notes_whoami", "{}"), want)
		}
	}
	each(hers, "alice has to connect")
	alice.connect("alice")
	each(hers, "alice with [REDACTED")
	each(his, "bob has to connect")
	Equal(t, "his tools", his[0].Tools(), "orders_create notes_connect")

	bob.connect("bob")
	notes.control("expire")
	each(his, "bob with")
	each(hers, "alice with")
	for n := range hers {
		Contains(t, hers[n].Call("notes_set_note", `{"text":"same"}`), "alice's note")
		Contains(t, his[n].Call("notes_set_note", `{"text":"same"}`), "bob's note")
	}
	Equal(t, "the writes", notes.writes(), "alice:same bob:same alice:same bob:same")

	// Open sessions follow a change of account, of owner and of access at once.
	alice.connect("carol")
	each(hers, "carol with")
	output(t, s.writ("keys", "profile", "alice-bot", "--owner", "dave"))
	each(hers, "dave has to connect")
	output(t, s.writ("keys", "revoke", "bob"))
	each(his, "the login has ended")
}

func TestLoginsFeedsAndSlackOutlastAMoveAndARestore(t *testing.T) {
	t.Parallel()
	notes, slack, database := startLoginServer(t, "OPENID=1"), slacktest.New(t), Postgres(t)
	var collected Buffer
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&collected, r.Body) }))
	t.Cleanup(collector.Close)
	s := newSite(t, Rules+fmt.Sprintf(notesServer+"feeds: {siem: {format: ndjson, url: %q}}\nnotify: {team: %s}\n", notes.url, collector.URL, slack.Settings("show_arguments: true")))
	gateway := s.start().awaitServing(t)
	stop := func() { gateway.kill(); slack.AwaitSockets(0) }
	told := func(args ...string) string {
		said, err := s.writ(args...).CombinedOutput()
		Check(t, err)
		return string(said)
	}
	alice := s.arrive(t, "alice", func() string { return gateway.url })
	alice.connect("alice")
	output(t, s.writ("keys", "add-slack", "alice", slacktest.Team+"/U0ALICE"))
	alice.agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	m := slack.Await("Approval needed")
	collect := func(marker string) {
		s.key(marker, "agent")
		Eventually(t, "the collector has "+marker, func() bool { return strings.Contains(collected.String(), marker) })
	}
	collect("first-page")
	collect("second-page") // so the cursor is past the first
	stop()

	key := filepath.Join(s.data, "encryption.key")
	Contains(t, told("move", "--database", database), "encryption.key", "Give every node")
	s.env = []string{"WRIT_DATABASE=" + database}
	Contains(t, refusal(t, s.writ("serve", "--listen", "127.0.0.1:0", "--config", s.config)), key)
	gateway = s.start("--encryption-key", key).awaitServing(t)
	Contains(t, alice.hostOfAll(false).Call("notes_whoami", "{}"), "alice with")
	slack.User("U0ALICE").Press(m, "Approve")
	Equal(t, "the message that says so", slack.Await("Done", "Approved by alice.").TS, m.TS)

	backup := filepath.Join(t.TempDir(), "backup")
	Contains(t, told("backup", backup), "keep a copy elsewhere")
	stop()
	s.data, s.env = s.data+"-new", nil
	Contains(t, told("restore", backup), "copy it to "+filepath.Join(s.data, "encryption.key"))
	gateway = s.start().awaitServing(t)
	Contains(t, gateway.log.String(), "encrypted with another key", "logins=1")
	stop()
	gateway = s.start("--encryption-key", key).awaitServing(t)
	Lacks(t, gateway.log.String(), "another key")
	admin := &Caller{T: t, URL: alice.URL, Key: s.key("root", "admin")}
	admin.Do("DELETE", "/v1/actions/kill-switches/tenant/local", nil).Want(204)
	Contains(t, alice.hostOfAll(false).Call("notes_whoami", "{}"), "alice with")
	Equal(t, "the first entries that the collector has got", strings.Count(collected.String(), `"principal":"first-page"`), 1)
}
