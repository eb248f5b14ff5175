package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestOneTouchApprovesThirtyAndEachReceiptVerifies(t *testing.T) {
	t.Parallel()
	site := newSite(t, signedRules(1))
	site.env = []string{"WRIT_DATABASE=" + Postgres(t)}
	s := openConsole(t, site)
	var held []*wire.Action
	for n := range 32 {
		held = append(held, s.hold(fmt.Sprintf("order-%04d", n)))
	}
	// After a decision comes the next.
	alice := s.person().enrol(s.link("alice")).open(s.page(held[31])).click("#approve").sees("Just decided", "Succeeded", "Your decision")
	Contains(t, alice.eval("location.pathname"), held[30].RunID)

	alice.open(s.address).click("#together").sees("Approve the 31 ticked").click("#shown-" + held[7].RunID).sees("Approve the 30 ticked")
	late := s.hold("order-late")
	alice.eval(`const get = navigator.credentials.get.bind(navigator.credentials);
		navigator.credentials.get = (options) => (localStorage.touches = Number(localStorage.touches ?? 0) + 1, get(options)); ""`)
	Equal(t, "the touches", alice.click("#approve-ticked").sees("You have approved 30 writes").eval("localStorage.touches"), "1")

	var receipts []*receipt.Receipt
	for n, a := range held {
		if n != 7 {
			s.agent.Reach(a.RunID, action.Succeeded)
			receipts = append(receipts, s.agent.Receipt(a.RunID))
		}
	}
	s.wantOrders(31)
	s.agent.Get(held[7].RunID).Action(action.AwaitingApproval)
	s.agent.Get(late.RunID).Action(action.AwaitingApproval)
	approval := receipts[0].Approvals[0]
	Equal(t, "the statements that were signed", len(approval.Together), 30)
	keys := s.save("keys.json", s.agent.Do("GET", "/.well-known/jwks.json", nil).Body)
	evidence := s.save("evidence.json", s.agent.Do("GET", "/v1/actions/"+held[0].RunID+"/evidence", nil).Body)
	Contains(t, output(t, command("writ", nil, "verify", evidence, "--keys", keys)), "alice (signed with the passkey")

	// The signature is good for nothing that was not ticked.
	for _, together := range [][]string{approval.Together, append(approval.Together, late.Statement().Digest())} {
		challenge, err := late.Statement().ChallengeAmong(together)
		if assertion, _ := receipt.ParseAssertion(approval.Signature); err == nil && assertion.Verify(approval.PublicKey, challenge) == nil {
			t.Error("it passes for another action")
		}
	}
}

func TestWatchTakesOneKeyForEachAnswer(t *testing.T) {
	t.Parallel()
	s := &consoleSite{site: newSite(t, ""), t: t}
	s.gateway = s.start().awaitServing(t)
	s.agent = s.as(s.key("agent", "agent"))
	watch := s.writ("approve", "--watch")
	watch.Env = append(watch.Env, "WRIT_URL="+s.gateway.url, "WRIT_API_KEY="+s.key("alice", "approver"))
	terminal := onTerminal(t, watch)
	terminal.shows("Nothing waits for you")
	var held []*wire.Action
	for n := range 30 {
		held = append(held, s.hold(fmt.Sprintf("order-%04d", n)))
	}
	press := func(a *wire.Action, keys string) {
		t.Helper()
		terminal.shows(`(?s)Run +` + a.RunID + `.*\[q\] quit\s*$`)
		time.Sleep(350 * time.Millisecond) // a key that comes sooner is not taken for an answer
		fmt.Fprint(terminal.keyboard, keys)
	}
	press(held[0], "yyyy") // pasted, and no answer
	press(held[0], "n")
	press(held[1], "s")
	press(held[2], "r")
	terminal.answer("Reason, which", "too dear")
	for _, a := range held[3:] {
		press(a, "y")
	}
	terminal.shows(`(?s)Approved ` + held[29].RunID + `.*Nothing waits`)
	for _, a := range held[3:] {
		s.agent.Reach(a.RunID, action.Succeeded)
	}
	s.wantOrders(27)
	Contains(t, s.agent.Get(held[0].RunID).Body+s.agent.Get(held[2].RunID).Body, "no reason was given", "too dear")
	s.agent.Get(held[1].RunID).Action(action.AwaitingApproval)
	fmt.Fprint(terminal.keyboard, "a")
	terminal.shows(`(?s)Approved ` + held[29].RunID + `.*Run +` + held[1].RunID)
}

func TestAWriteIsShownByItsFileAndItsProject(t *testing.T) {
	s := newConsoleSite(t, "")
	project := filepath.Join(t.TempDir(), "webshop")
	file := filepath.Join(project, "refunds.md")
	Check(t, os.Mkdir(project, 0o700))
	Check(t, os.WriteFile(file, []byte("# Refunds\nYou can return any order within 30 days.\n"), 0o600))
	server := realServer(t, "filesystem", project)
	script, err := filepath.Abs(filepath.Join(server.Dir, server.Args[1]))
	Check(t, err)
	as := func(key string, cmd *exec.Cmd) *exec.Cmd {
		cmd.Dir, cmd.Env = project, append(cmd.Env, "WRIT_URL="+s.gateway.url, "WRIT_API_KEY="+key)
		return cmd
	}
	host := startWrap(t, as(s.agent.Key, s.writ("wrap", "--name", "files", "--", "node", script, project))).Greet("{}")
	host.Tools()
	writing := host.StartCall("write_file", fmt.Sprintf(`{"content":"# Refunds\nYou can return any order within 60 days.\n","path":%q}`, file))
	alice := s.person().enrol(s.link("alice")).sees(`path: "`+file, " in webshop · session ")

	bob := s.as(s.key("bob", "approver"))
	shown := output(t, as(bob.Key, s.writ("actions", "show", bob.Held().RunID)))
	Contains(t, shown, "--- "+file, "# Refunds\\n\n", "write_file "+file)
	Equal(t, "whether it names the project", regexp.MustCompile(`Project +`+regexp.QuoteMeta(project)).MatchString(shown), true)

	alice.click("#yours .row").sees("--- " + file)
	Equal(t, "the marked words", alice.eval(`[...document.querySelectorAll(".word")].map((w) => w.innerText).join()`), "30,60")
	alice.click("#approve").sees("Succeeded")
	host.Take("id", writing)
	alice.click("#undo").sees("to undo an earlier write", "write_file "+file)
}

func TestConsoleShowsADatabasesRowsAsATable(t *testing.T) {
	t.Parallel()
	site := newSite(t, "")
	Check(t, os.WriteFile(site.config, fmt.Appendf(nil, "connectors: {shop: {kind: postgres, url: %q, allow_superuser: true, rehearsal_timeout: 1m}}\n", StartPostgres(t).URL), 0o600))
	s := openConsole(t, site)
	propose := func(key, sql string) *wire.Action {
		return s.agent.Propose(fmt.Sprintf(`{"source":"test","package":"test","model":"none","effectType":"connector.sql.execute","destination":"sql://shop","tool":"execute",`+
			`"args":{"sql":%q},"idempotencyKey":%q}`, sql, key)).Action(action.AwaitingApproval)
	}
	s.as(s.key("bob", "approver")).Approve(propose("make-tables", `DO $$ BEGIN CREATE TABLE plans (id int PRIMARY KEY, name text); INSERT INTO plans VALUES (1, 'trial'), (2, 'team');
		CREATE TABLE accounts (id int PRIMARY KEY, name text, note text, plan int REFERENCES plans ON DELETE SET NULL);
		INSERT INTO accounts VALUES (1, 'acme', '<b>bold</b>', 1), (2, 'globex', '', 1), (3, 'initech', NULL, 2); END $$`)).Action(action.Succeeded)
	a := propose("drop-trial", "DELETE FROM plans WHERE name = 'trial'")
	alice := s.person().enrol(s.link("alice")).sees("update 2 rows in public.accounts").open(s.page(a)).look("rows")
	cells := alice.eval(`[...document.querySelectorAll(".rows tr")].map((row) => [...row.cells].map((cell) => cell.innerText.replace("\n", ">")).join("|")).join("\n")`)
	Equal(t, "the tables", cells, strings.Join([]string{"|id|plan|name|note", "update|1|1>null|acme|<b>bold</b>", "update|2|1>null|globex|empty", "|id|name", "delete|1|trial"}, "\n"))
}

func TestConsoleInFirefox(t *testing.T) {
	t.Parallel()
	firefox, err := exec.LookPath("firefox-esr")
	if err != nil {
		Missing(t, "install Firefox, as firefox-esr on the PATH")
	}
	s := &consoleSite{site: newSite(t, ""), t: t}
	s.env = []string{"WRIT_DATABASE=" + Postgres(t)}
	s.gateway = s.start().awaitServing(t)
	s.agent = s.as(s.key("agent", "agent"))
	var held []*wire.Action
	for n := range 5 {
		held = append(held, s.hold(fmt.Sprintf("order-%04d", n)))
	}
	Contains(t, output(t, node(t, "firefox.mjs", firefox, output(t, s.writ("console")), s.key("alice", "approver"), ClosedURL(t))), "done")
	Contains(t, s.agent.Get(held[3].RunID).Body, "alice rejected it: too dear")
	s.wantOrders(4)
	Equal(t, "whether the first is undone", s.agent.Get(held[4].RunID).Text("action.undone"), "true")
}
