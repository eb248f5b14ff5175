package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// These tests are of pages that must not say what is no longer true, and of forms that must act once.

func (s *consoleSite) order(key, customer string, amount int) *wire.Action {
	return s.agent.Propose(Envelope(key, fmt.Sprintf(`{"customer":%q,"amount":%d}`, customer, amount))).Action(action.AwaitingApproval)
}

func (s *consoleSite) reconfigure(old, replacement string) {
	reloads := strings.Count(s.gateway.log.String(), "configuration reloaded")
	Check(s.t, os.WriteFile(s.config, []byte(strings.ReplaceAll(readFile(s.config), old, replacement)), 0o600))
	Eventually(s.t, "the configuration is reloaded", func() bool { return strings.Count(s.gateway.log.String(), "configuration reloaded") > reloads })
}

func TestConsoleActsOnceOnADoubleClick(t *testing.T) {
	s := newConsoleSite(t, "")
	admin := s.as(s.key("root", "admin"))
	for _, tool := range []string{"a", "b", "c"} {
		admin.Do("PUT", "/v1/actions/kill-switches/tool/"+tool, `{"enabled":true}`).Want(200)
	}
	root := s.person().enrol(s.link("root", "--role", "admin")).open(s.address + "kill-switches").sees("Remove")
	// The second click comes the moment that the next row is there.
	_, err := chromedp.Call(root.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: `addEventListener("DOMContentLoaded", () => { document.querySelector(".remove")?.click(); document.body.append("Clicked again") })`,
	})
	Check(t, err)
	root.click(".remove").sees("Clicked again").click("h1")
	Equal(t, "the switches that are left", strings.Count(admin.Do("GET", "/v1/actions/kill-switches", nil).Body, `"scope"`), 2)

	// A row that goes while the page is open makes it pause too.
	root.eval(`new MutationObserver(() => (window.paused ||= document.body.classList.contains("settling"))).observe(document.body, {attributes: true}); ""`)
	admin.Do("DELETE", "/v1/actions/kill-switches/tool/b", nil).Want(204)
	Eventually(t, "the page has updated itself, and paused", func() bool {
		return root.eval(`document.querySelectorAll(".remove").length + " " + window.paused`) == "1 true"
	})
}

func TestConsoleActsOnlyAsThePersonWhomItShows(t *testing.T) {
	s := newConsoleSite(t, "")
	a, bob := s.hold("order-0001"), s.key("bob", "approver")
	tab := s.person().open(s.address).click("#use-key").fill("#key", s.key("alice", "approver")).click("#with-key").sees("For you").open(s.page(a)).sees("alice")
	// The page's own looks for news get no answer, or one of them might reload it before the click.
	tab.eval(`{ const real = fetch; window.fetch = (url, options) => (options?.method === "POST" ? real(url, options) : new Promise(() => {})); "" }`)
	// This is all that signing in in another tab does.
	tab.eval(fmt.Sprintf(`fetch("/console/sign-in/key", {method: "POST", body: new URLSearchParams({key: %q})}).then((r) => r.json())
		.then(({location}) => { localStorage.setItem("writ-token", location.split("#token=")[1]); document.getElementById("approve").click(); return "" })`, bob))
	tab.sees("Sign in")
	Equal(t, "the approvals", len(s.agent.Get(a.RunID).Action(action.AwaitingApproval).Approvals), 0)

	token := tab.open(s.address).sees("bob").eval(`{ const token = localStorage.getItem("writ-token"); localStorage.clear(); token }`)
	tab.click("#sign-out").sees("Sign in with a passkey").eval(fmt.Sprintf(`localStorage.setItem("writ-token", %q); ""`, token))
	tab.leaveFor(s.address + "grants")
	Eventually(t, "the session has ended", func() bool {
		search, _ := inBrowser(tab, chromedp.Evaluate[string](`location.search`))
		return strings.Contains(search, "grants")
	})

	// A form that the browser sends by itself, as it does before the script has loaded, brings its page back.
	tab.sees("Sign in with a passkey").eval(`document.body.append("Not yet sent"); setTimeout(() => document.querySelector("form").submit()); ""`)
	Eventually(t, "the page is back", func() bool {
		text := tab.text()
		return strings.Contains(text, "Sign in with a passkey") && !strings.Contains(text, "Not yet sent")
	})
}

func TestConsoleSaysWhyAWriteCannotRun(t *testing.T) {
	s := newConsoleSite(t, "policy:\n  rules:\n    - {name: frozen, when: 'false', effect: deny}\n")
	a, admin := s.hold("order-0001"), s.as(s.key("root", "admin"))
	alice := s.person().enrol(s.link("alice")).open(s.page(a)).sees("Your decision")
	refuses := func(why string) {
		t.Helper()
		Equal(t, "the button", alice.sees("It cannot run", why).eval(`String(document.getElementById("approve"))`), "null")
	}
	admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{"enabled":true,"reason":"stocktaking"}`).Want(200)
	refuses("stocktaking")
	alice.look("cannot-run")
	Contains(t, admin.Get(a.RunID).Text("action.obstacle"), "stocktaking")
	admin.Do("DELETE", "/v1/actions/kill-switches/tool/create", nil).Want(204)
	alice.sees("Your decision")
	s.reconfigure("'false'", "'true'")
	refuses(`rule "frozen" denies it`)
	output(t, s.writ("keys", "revoke", "agent"))
	refuses("the key that proposed it has been revoked")
	alice.open(s.address).sees("Cannot run")
}

func TestConsoleCountsOnlyWhatStillStands(t *testing.T) {
	s := newConsoleSite(t, `policy:
  rules:
    - {name: money, when: 'args.amount >= 1000', effect: require_approval, approvers: {people: [alice]}}
    - {name: law, when: 'args.amount >= 1000', effect: require_approval, approvers: {people: [bob]}}
`)
	large, bob := s.order("order-0001", "acme", 5000), s.as(s.key("bob", "approver"))
	bob.Approve(large)
	alice := s.person().enrol(s.link("alice")).sees("1 of 2")
	output(t, s.writ("keys", "revoke", "bob"))
	alice.open(s.page(large)).sees("1 from alice, and 1 from bob")
	bob = s.as(s.key("bob", "approver"))
	Equal(t, "the approvals", len(bob.Approve(large).Action(action.AwaitingApproval).Approvals), 1)
	alice.click("#approve").sees("Succeeded")

	// Each form says what its grant would release, and each grant what it covers.
	first, other := s.order("order-0002", "acme", 500), s.order("order-0003", "globex", 500)
	s.order("order-0004", "acme", 500)
	s.order("order-0005", "initech", 500)
	alice.open(s.page(first)).click("#granting summary").sees("It also approves 1 other call waiting now")
	Equal(t, "the button that would drop the grant", alice.eval(`String(document.getElementById("approve").checkVisibility())`), "false")
	alice.click("#any-0").sees("It also approves 3 other calls").click("#same-0").sees("1 other call").click("#grant").sees("Just decided")
	binding := other.Binding()
	bob.Post(other, "approve", fmt.Sprintf(`{"actionDigest":%q,"simulationId":%q,"policySnapshotId":%q,"grant":{"seconds":600}}`, binding.ActionDigest, binding.SimulationID, binding.PolicySnapshotID)).Want(200)
	alice.open(s.address+"grants").sees(`"acme"`, `"globex"`)
	output(t, s.writ("keys", "revoke", "bob"))
	s.reconfigure("127.0.0.1", "localhost")
	Lacks(t, alice.sees("It covers nothing now").text(), "globex")
}

func TestConsoleSaysWhatBecameOfAnUndo(t *testing.T) {
	s := newConsoleSite(t, Rules)
	done := s.agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	undo := s.agent.Post(done, "compensations", done.Undo.CompensationRequest).Action(action.AwaitingApproval)
	alice := s.person().enrol(s.link("alice")).open(s.page(done)).sees("has not run yet")
	s.as(s.key("bob", "approver")).Post(undo, "reject", `{"reason":"it has shipped"}`).Want(200)
	Lacks(t, alice.sees("This write stands", "bob rejected it: it has shipped", "Ask to undo").text(), "has been asked for")
}

func TestConsoleExplainsEachStepOfAMission(t *testing.T) {
	s := newConsoleSite(t, Rules)
	wait := strings.Replace(WaitStep("arrival", "delivered", "deposit"), "{", `{"description":"The lorry comes",`, 1)
	mission := s.agent.Start(Steps("compensate", OrderStep("deposit", 10), wait, OrderStep("left", 500, "deposit", "arrival"), OrderStep("right", 600, "arrival")), Budget)
	alice := s.person().enrol(s.link("alice")).open(s.address + "missions/" + mission.RunID).sees("waits for the signal delivered")
	Equal(t, "the edges that pass under a node", alice.eval(`String([...document.querySelectorAll(".edge")].filter((edge) => {
		const points = Array.from({length: 50}, (_, n) => edge.getPointAtLength(edge.getTotalLength() * (n + 1) / 52).matrixTransform(edge.getScreenCTM()));
		return [...document.querySelectorAll(".graph rect")].map((r) => r.getBoundingClientRect()).some((r) => points.some((p) => p.x > r.left + 2 && p.x < r.right - 2 && p.y > r.top + 2 && p.y < r.bottom - 2));
	}).length)`), "0")
	mission.Signal("delivered", "1").Want(200)
	bob := s.as(s.key("bob", "approver"))
	var held wire.List
	Eventually(t, "both steps wait", func() bool {
		bob.Do("GET", "/v1/actions?state=AWAITING_APPROVAL", nil).Decode(&held)
		return len(held.Actions) == 2
	})
	bob.Post(held.Actions[0], "reject", `{"reason":"too dear"}`).Want(200)
	alice.sees("Undo needs approval")
	bob.Post(bob.Held(), "reject", `{"reason":"it is not refunded"}`).Want(200)
	alice.sees("Undo failed")
	Contains(t, alice.eval(`[...document.querySelectorAll(".reason")].map((r) => r.closest(".row").id + " " + r.innerText).join("\n")`),
		"bob rejected it: too dear", "step-deposit bob rejected it: it is not refunded", "step-left", "step-right")
	alice.look("mission-failed").click("#step-deposit").sees("for a mission").click(`.heading a[href*="missions"]`).sees("Steps")

	forged := s.agent.Propose(Order("mission:"+mission.RunID+":deposit:0123456789abcdef", 500)).Action(action.AwaitingApproval)
	Lacks(t, alice.open(s.page(forged)).sees("Your decision").text(), "for a mission")
}

func TestConsoleFollowsAToolThatChangesAndChangesBack(t *testing.T) {
	t.Parallel()
	tracker := mcptest.NewServer(t)
	s := openConsole(t, newSite(t, fmt.Sprintf("servers: {tracker: {url: %q}, gone: {url: %q}}\n", tracker.URL, ClosedURL(t))))
	list := func(what string) {
		tracker.SetTools(mcptest.Tool("close_ticket", `,"description":"It `+what+` a ticket."`))
		mcptest.NewHTTPHost(t, s.gateway.url+"/mcp/servers/tracker", s.agent.Key).Greet("{}").Tools()
	}
	list("closes")
	list("deletes")
	alice := s.person().enrol(s.link("alice")).sees("withholds 1 tool definition").open(s.address+"servers").sees("Withheld", "connection refused")
	Equal(t, "the marked words", alice.eval(`[...document.querySelectorAll(".word")].map((w) => w.innerText).join()`), "closes,deletes")
	alice.click(".decline").sees("Declined by alice")
	Lacks(t, alice.open(s.address).sees("Nothing is waiting").text(), "withholds")
	alice.open(s.address + "servers").sees("Accept it after all")
	list("closes")
	alice.sees("No tool is withheld")
}
