package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// search clears the history's form, sets the fields that are given by id and value, and waits for the answer.
func (p *person) search(fields ...string) *person {
	p.t.Helper()
	p.eval(`for (const field of document.querySelectorAll("#filters [name]")) field.value = ""; document.querySelector("#count").textContent = "searching"`)
	for n := 0; n < len(fields); n += 2 {
		p.eval(fmt.Sprintf(`document.getElementById(%q).value = %q`, fields[n], fields[n+1]))
	}
	p.click("#find")
	Eventually(p.t, "the answer is there", func() bool {
		text := p.text()
		return strings.Contains(text, "History") && !strings.Contains(text, "searching")
	})
	return p
}

func (p *person) lists(want ...*wire.Action) {
	p.t.Helper()
	var runIDs []string
	for _, a := range want {
		runIDs = append(runIDs, a.RunID)
	}
	Equal(p.t, "the rows of "+p.eval(`location.search`), p.eval(`[...document.querySelectorAll("a.row")].map((row) => row.id).join()`), strings.Join(runIDs, ","))
}

func TestConsoleFindsAndExports(t *testing.T) {
	s := newConsoleSite(t, Rules)
	one, ten, bob := s.as(s.key("bot-1", "agent")), s.as(s.key("bot-10", "agent")), s.as(s.key("bob", "approver"))
	small := one.Propose(Order("order-0001", 42)).Action(action.Succeeded)
	long := ten.Propose(Envelope("order-0002", `{"amount":4,"customer":"`+strings.Repeat("long ", 100)+`needle"}`)).Action(action.Succeeded)
	rejected := bob.Post(ten.Propose(Order("order-0003", 420)).Action(action.AwaitingApproval), "reject", wire.Rejection{Reason: "=1+1"}).Action(action.Failed)
	denied := ten.Propose(Order("order-0004", 20000)).Action(action.Failed)

	// At any hour, one of these two is in another day than UTC.
	zone := time.FixedZone("Etc/GMT-14", 14*3600)
	if small.CreatedAt.Std().Hour() < 11 {
		zone = time.FixedZone("Etc/GMT+12", -12*3600)
	}
	day := func(t action.Time) string { return t.Std().In(zone).Format(time.DateOnly) }
	alice := s.person().enrol(s.link("alice"))
	call(alice, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone.String()})
	alice.open(s.address + "history").sees("4 actions")
	alice.search("since", day(small.CreatedAt), "until", day(denied.CreatedAt)).lists(denied, rejected, long, small)
	alice.search("until", day(small.CreatedAt.Add(-24*action.Hour))).sees("0 actions")
	alice.search("search", "needle").lists(long)
	alice.search("search", "amount: 42").sees("1 action").lists(small)
	Equal(t, "the address", alice.eval(`location.search`), "?q=amount%3A+42")
	alice.search("search", long.RunID[10:20]).lists(long)
	alice.search("outcome", "denied").lists(denied)
	alice.search("agent", "bot-1").lists(small)
	alice.search("approver", "bob", "outcome", "rejected").lists(rejected)
	Equal(t, "the agents on offer", alice.eval(`[...document.querySelector("#agent").list.options].map((o) => o.value).join()`), "bot-1,bot-10")
	Contains(t, alice.eval(`document.querySelector("#outcome").textContent`), "Denied", "Rejected", "Expired", "Undone", "Stopped")

	alice.click(".bar:last-of-type").sees("Before").look("history-filtered")
	Contains(t, alice.eval(`location.search`), "approver=bob", "since=", "until=")
	alice.search("approver", "bob")
	Equal(t, "the JSON", Field(readFile(alice.download("#json")), "actions.0.runId"), rejected.RunID)
	dir := t.TempDir()
	call(alice, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, BrowserContextID: chromedp.FromContext(alice.ctx).BrowserContextID, DownloadPath: dir,
	})
	alice.click("#csv")
	Eventually(t, "the CSV is saved", func() bool { return strings.Contains(readFile(filepath.Join(dir, "writ-history.csv")), ",bob,'=1+1,") })
	alice.open(s.address + "history?since=2026-02-01&until=2026-01-01").sees("must be later than since")
}

func TestConsoleStopsOnlyWhatIsReal(t *testing.T) {
	s := newConsoleSite(t, Rules+fmt.Sprintf("servers: {tracker: {url: %q}}\n", mcptest.NewServer(t).URL))
	admin := s.person().enrol(s.link("root", "--role", "admin")).open(s.address + "kill-switches").sees("None is set")
	Contains(t, admin.eval(`document.querySelector("#value").textContent`), "create (tool)", "api://orders (destination)", "mcp://tracker (destination)")
	admin.click("#unlisted summary")
	for typed, nearest := range map[string]string{"tracker": "destination mcp://tracker", "orders": "destination api://orders", "orders_create": "tool create"} {
		admin.eval(fmt.Sprintf(`document.querySelector("#typed").value = %q`, typed))
		admin.click("#stop-typed").sees(fmt.Sprintf("%q, so this switch would stop nothing; the nearest are %s", typed, nearest))
	}
	admin.look("kill-switches-refused").click("#insist").click("#stop-typed").sees("It has stopped no write yet")

	admin.open(s.address + "kill-switches").eval(`window.confirm = () => true; ""`)
	Eventually(t, "the page takes a click", func() bool { return admin.eval(`String(document.querySelector(".settling"))`) == "null" })
	admin.fill("#everything-reason", "breach").click("#stop-everything").sees("breach · set by root")
	s.agent.Propose(Order("order-0001", 5)).Refused(403, "KILL_SWITCH_ACTIVE", "breach")

	alice := s.person().enrol(s.link("alice")).open(s.address+"kill-switches").sees("breach", "It has stopped 1 write", "acme").look("kill-switches-approver")
	Lacks(t, alice.text(), "Remove", "Stop everything")
	alice.click(`a[href*="switch="]`).sees("1 action", "Stopped by", "acme")
}
