package gateway_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// keysOf returns the idempotency keys of what a filter finds, and checks the count.
func keysOf(t *testing.T, c *Caller, filter string) string {
	t.Helper()
	var page wire.List
	c.Do("GET", "/v1/actions?count=true&"+strings.ReplaceAll(filter, " ", "+"), nil).Want(200).Decode(&page)
	Equal(t, "the count of "+filter, *page.Count, wire.Count{Actions: len(page.Actions), Exact: true})
	var keys []string
	for _, a := range page.Actions {
		keys = append(keys, strings.TrimPrefix(a.Envelope.IdempotencyKey, "key-of-"))
	}
	return strings.Join(keys, " ")
}

// queuedAndIndexed runs a check on actions that are read one by one, and again once the index has them.
func queuedAndIndexed(t *testing.T, g *Gateway, check func()) {
	check()
	Check(t, g.Store.Index(t.Context()))
	check()
}

func TestFilters(t *testing.T) {
	t.Parallel()
	g := New(t, Rules+"    - {name: brief, when: 'tool == \"create\" && args.amount == 777', effect: require_approval, expires: 1ms}\n")
	one, ten := g.NewCaller(identity.DefaultTenant, "bot-1", identity.Agent), g.NewCaller(identity.DefaultTenant, "bot-10", identity.Agent)
	small := one.Propose(Order("key-of-small", 42)).Action(action.Succeeded)
	ten.Propose(Envelope("key-of-long", `{"customer":"a","note":"`+strings.Repeat("x", 5000)+` needle","amount":4}`)).Action(action.Succeeded)
	g.Bob.Post(ten.Propose(Order("key-of-rejected", 420)).Action(action.AwaitingApproval), "reject", wire.Rejection{Reason: "no"}).Want(200)
	g.Alice.Approve(ten.Propose(Order("key-of-approved", 500)).Action(action.AwaitingApproval)).Action(action.Succeeded)
	ten.Propose(Order("key-of-denied", 20000)).Want(403)
	ten.Reach(ten.Propose(Order("key-of-expired", 777)).Text("action.runId"), action.Failed)
	g.NewCaller("elsewhere", "bot-1", identity.Agent).Propose(Order("key-of-foreign", 42))

	queuedAndIndexed(t, g, func() {
		for filter, want := range map[string]string{
			"agent=bot-1": "small", "q=bot-1": "small", "agent=bot": "", "q=amount: 42": "small", "q=needle": "long",
			"approver=alice": "approved", "approver=bob": "rejected", "q=bob": "rejected", "rule=huge": "denied", "rule=rule:small": "long small",
			"outcome=denied,expired": "expired denied", "outcome=rejected": "rejected", "outcome=failed": "", "state=failed": "expired denied rejected",
			"tool=create&destination=api://orders&outcome=succeeded&agent=bot-10": "approved long", "tool=creat": "", "session=none": "",
			"id=" + small.RunID[:12]: "small", "q=" + small.RunID[20:30]: "small",
			"agent=bot-1&since=1h": "small", "until=1h": "", "until=2020-01-01": "",
			"agent=bot-1&since=" + small.CreatedAt.String(): "small", "until=" + small.CreatedAt.String(): "",
		} {
			Equal(t, filter, keysOf(t, g.Alice, filter), want)
		}
		for filter, want := range map[string]string{"": "small", "agent=bot-10": "", "q=needle": "", "approver=alice": ""} {
			Equal(t, "for an agent, "+filter, keysOf(t, one, filter), want)
		}
	})
	for filter, field := range map[string]string{"outcome=won": "outcome", "since=soon": "since", "since=1h&until=2h": "until"} {
		g.Alice.Do("GET", "/v1/actions?"+filter, nil).Refused(400, "INVALID_REQUEST", field)
	}
}

func TestASearchSaysWhatItHasNotSeen(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Agent.Propose(Envelope("key-of-huge", `{"amount":20000,"customer":"a","note":"`+strings.Repeat("x", action.SearchedBytes-100)+" inside "+strings.Repeat("x", 100)+` beyond"}`)).Want(403)
	queuedAndIndexed(t, g, func() {
		Equal(t, "within the limit", keysOf(t, g.Agent, "q=inside"), "huge")
		r := g.Agent.Do("GET", "/v1/actions?q=beyond", nil)
		Equal(t, "past the limit", r.Text("actions")+r.Text("unsearched"), "[]1")
	})
	Lacks(t, g.NewCaller(identity.DefaultTenant, "other", identity.Agent).Do("GET", "/v1/actions?q=beyond", nil).Body, "unsearched")
}

func TestASearchDoesNotSeeThroughMasks(t *testing.T) {
	t.Parallel()
	g := New(t, Rules+"mask: {fields: [customer]}\n")
	r := g.Agent.Propose(Envelope("key-of-masked", `{"amount":20000,"customer":"Fred Hidden","password":"hunter2-secret","note":"plain"}`))
	Lacks(t, r.Body, "Hidden", "hunter2")
	queuedAndIndexed(t, g, func() {
		// A mask says "redacted", so a match of "red" would tell that the hidden text has those letters too.
		for search, want := range map[string]string{"plain": "masked", "hidden": "", "red": "", "hunter2": "", "customer: f": ""} {
			Equal(t, search, keysOf(t, g.Agent, "q="+url.QueryEscape(search)), want)
		}
		Equal(t, "what only models are kept from", keysOf(t, g.Alice, "q=hidden"), "masked")
		Equal(t, "a credential", keysOf(t, g.Admin, "q=hunter2"), "")
	})
}

func TestRetentionEmptiesTheIndex(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	var note strings.Builder
	for n := range 1000 {
		fmt.Fprintf(&note, "%c", 0x4e00+n)
	}
	g.Agent.Propose(Envelope("key-of-pruned", `{"amount":20000,"customer":"a","note":"private `+note.String()+`"}`)).Want(403)
	Check(t, g.Store.Index(t.Context()))
	size := func() (bytes int) {
		Check(t, g.OpenDatabase().QueryRow(`SELECT SUM(length(lists)) FROM history_buckets`).Scan(&bytes))
		return bytes
	}
	before := size()
	Check(t, g.Prune(t.Context(), soon()))
	if after := size(); after > before/5 {
		t.Errorf("the index had %d bytes, and still has %d", before, after)
	}
	r := g.Agent.Do("GET", "/v1/actions?q=private", nil)
	Equal(t, "by its text", r.Text("actions")+r.Text("unsearched"), "[]1")
	Equal(t, "by its names", keysOf(t, g.Agent, "tool=create&q=pruned"), "pruned")
}

func TestWhatAKillSwitchRefusesIsInTheHistory(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	const path = "/v1/actions/kill-switches/tool/create"
	g.Admin.Do("PUT", path+"?known=true", `{"enabled":true,"reason":"stocktaking"}`).Want(200)
	for range 2 {
		g.Agent.Propose(Order("key-of-stopped", 5)).Refused(403, "KILL_SWITCH_ACTIVE")
	}
	queuedAndIndexed(t, g, func() {
		Equal(t, "stopped", keysOf(t, g.Alice, "outcome=stopped&switch=tool:create&q=acme"), "stopped stopped")
		Equal(t, "by another", keysOf(t, g.Alice, "switch=tool:other"), "")
	})
	stopped := g.Agent.Do("GET", "/v1/actions", nil).Text("actions.0.runId")
	Equal(t, "its receipt", g.Agent.Receipt(stopped).RunID, stopped)
	Contains(t, g.Alice.Do("GET", "/v1/actions/kill-switches", nil).Want(200).Body, "stocktaking")
	g.Agent.Do("GET", "/v1/actions/kill-switches", nil).Want(403)
	g.Alice.Do("DELETE", path, nil).Want(403)

	g.Admin.Do("DELETE", path, nil).Want(204)
	g.Agent.Propose(Order("key-of-stopped", 5)).Action(action.Succeeded)
	g.WantOrders(1)

	// Asking for a tool does not make it real.
	g.Agent.Propose(strings.Replace(Order("key-of-typo", 5), `"create"`, `"craete"`, 1)).Want(403)
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/craete?known=true", `{"enabled":true}`).Refused(409, "KILL_SWITCH_MATCHES_NOTHING", "nearest are tool create")
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/craete", `{"enabled":true}`).Want(200)
}
