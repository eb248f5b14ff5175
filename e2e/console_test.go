package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
)

// A consoleSite is the built gateway, an agent of it, and a browser.
type consoleSite struct {
	*site
	*browser
	t       *testing.T
	gateway *process
	agent   *Caller
	// address is that of the inbox.
	address string
}

func newConsoleSite(t *testing.T, rules string) *consoleSite {
	t.Parallel()
	return openConsole(t, newSite(t, rules))
}

func openConsole(t *testing.T, site *site) *consoleSite {
	s := &consoleSite{site: site, browser: newBrowser(t), t: t}
	s.gateway = s.start().awaitServing(t)
	s.agent, s.address = s.as(s.key("agent", "agent")), output(t, s.writ("console"))
	return s
}

func (s *consoleSite) as(key string) *Caller {
	return &Caller{T: s.t, Key: key, URL: func() string { return s.gateway.url }}
}

func (s *consoleSite) link(args ...string) string {
	return output(s.t, s.writ(append([]string{"enrol"}, args...)...))
}

func (s *consoleSite) hold(key string) *wire.Action {
	return s.agent.Propose(Order(key, 500)).Action(action.AwaitingApproval)
}

func (s *consoleSite) page(a *wire.Action) string { return s.address + "actions/" + a.RunID }

func (s *consoleSite) wantOrders(n int) {
	s.t.Helper()
	Equal(s.t, "orders", len(s.orders.Orders()), n)
}

func (s *consoleSite) save(name, text string) string {
	path := filepath.Join(s.t.TempDir(), name)
	Check(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestConsoleEnrolsAndApprovesAndTheAgentGoesOn(t *testing.T) {
	s := newConsoleSite(t, signedRules(1))
	Contains(t, s.gateway.log.String(), "writ enrol NAME")
	Lacks(t, s.gateway.log.String(), "enrol#") // what is no terminal may be a log

	link := s.link("alice")
	alice := s.person().enrol(link).sees("alice", "Nothing is waiting")
	s.person().open(link).sees("This link has been used")

	host := mcptest.NewHTTPHost(t, s.gateway.url+"/mcp/connectors", s.agent.Key).Greet("{}")
	waiting := host.StartCall("orders_create", `{"customer":"acme","amount":500}`)
	alice.sees("For you", "Needs approval").do(chromedp.KeyEvent("j"), chromedp.KeyEvent("\r")).sees("Your decision", "acme")
	s.wantOrders(0)
	alice.click("#approve").sees("Succeeded", "alice approved with a passkey", "Verified")
	Lacks(t, host.Take("id", waiting), `"isError":true`)
	s.wantOrders(1)

	evidence := alice.download(`a[href$="/receipt"]`)
	keys := s.save("keys.json", output(t, s.writ("keys", "public")))
	Contains(t, output(t, s.writ("verify", evidence, "--keys", keys)), "approved by alice (signed with the passkey SHA256:", " at http://localhost:")

	// A notification's link leads through signing in.
	next := s.hold("order-0002")
	alice.click("#sign-out").sees("Sign in with a passkey").open(s.page(next)).click("#with-passkey").sees("Your decision")
	alice.click("#rejecting summary").fill("#reason", "too dear").click("#reject").sees("Rejected")
	Contains(t, s.agent.Reach(next.RunID, action.Failed).Error.Message, "alice rejected it: too dear")

	Contains(t, output(t, s.writ("keys", "list")), "passkey_")
	output(t, s.writ("keys", "revoke", "alice"))
	s.hold("order-0003") // the open page is told of this, and finds that its session is over
	alice.sees("Sign in with a passkey").click("#with-passkey").sees("has been revoked")
}

func TestConsoleNeedsTwoPeopleForATwoPersonRule(t *testing.T) {
	s := newConsoleSite(t, signedRules(2))
	alice, a := s.person().enrol(s.link("alice")), s.hold("order-0001")
	alice.open(s.page(a)).click("#approve").sees("alice has already approved")

	// Another passkey does not make her another person, and her device will not serve another name.
	phone := s.person().enrol(s.link("alice")).sees("Waiting for somebody else")
	s.as(s.key("alice", "approver")).Post(a, "approve", phone.sign(s.address, a)).Refused(409, "ACTION_ALREADY_REVIEWED")
	phone.open(s.link("bob")).click("#create").sees("already holds a passkey")
	s.wantOrders(0)

	s.person().enrol(s.link("bob")).open(s.page(a)).click("#approve").sees("Succeeded")
	alice.sees("bob approved with a passkey")
	s.wantOrders(1)
	Contains(t, s.agent.Receipt(a.RunID).String(), "alice (signed with the passkey", "bob (signed with the passkey")
}

// sign has the person's passkey sign an action as another program would: from the documented text, into the browser's own JSON.
func (p *person) sign(address string, a *wire.Action) action.Binding {
	text, _ := jsontext.AppendQuote(nil, fmt.Sprintf("writ approval v1\nrunId %s\nactionDigest %s\nsimulationId %s\npolicySnapshotId %s\nexpiresAt %s\n",
		a.RunID, a.ActionDigest, a.Simulation.SimulationID, a.PolicySnapshotID, a.ExpiresAt))
	binding := a.Binding()
	binding.Signature = p.open(address).eval(`crypto.subtle.digest("SHA-256", new TextEncoder().encode(` + string(text) + `))
		.then((challenge) => navigator.credentials.get({publicKey: {challenge, userVerification: "required"}})).then(JSON.stringify)`)
	return binding
}

func TestAPasskeySignsOnlyForItsActionAndItsOwner(t *testing.T) {
	s := newConsoleSite(t, signedRules(1))
	alice, a, other := s.person().enrol(s.link("alice")), s.hold("order-0001"), s.hold("order-0002")
	byKey, good := s.as(s.key("alice", "approver")), alice.sign(s.address, a)
	moved, widened := other.Binding(), good
	moved.Signature, widened.Grant = good.Signature, &receipt.GrantTerms{Seconds: 60}
	byKey.Post(other, "approve", moved).Refused(403, "APPROVAL_SIGNATURE_INVALID", "signed something else")
	byKey.Post(a, "approve", widened).Refused(403, "APPROVAL_SIGNATURE_INVALID", "signed something else")
	s.as(s.key("bob", "approver")).Post(a, "approve", good).Refused(403, "APPROVAL_SIGNATURE_INVALID", "not enrolled for bob")
	asAdmin := s.person().enrol(s.link("alice", "--role", "admin"))
	byKey.Post(a, "approve", asAdmin.sign(s.address, a)).Refused(403, "APPROVAL_SIGNATURE_INVALID", "as an approver")
	s.wantOrders(0)

	// Both tools, and so both routes, take it.
	host := mcptest.NewHTTPHost(t, s.gateway.url+"/mcp", byKey.Key)
	Contains(t, host.Call("commander_action_approve", fmt.Sprintf(
		`{"runId":%q,"actionDigest":%q,"simulationId":%q,"policySnapshotId":%q,"idempotencyKey":"approve-1","signature":%q}`,
		a.RunID, good.ActionDigest, good.SimulationID, good.PolicySnapshotID, good.Signature)), "SUCCEEDED")
	asked := s.agent.Post(a, "compensations", s.agent.Reach(a.RunID, action.Succeeded).Undo.CompensationRequest).Want(202)
	undo := s.agent.Get(asked.Text("action.runId")).Action(action.AwaitingApproval)
	host.Call("commander_action_compensation_approve", fmt.Sprintf(
		`{"runId":%q,"authorizationId":%q,"actionDigest":%q,"policySnapshotId":%q,"idempotencyKey":"approve-2","signature":%q}`,
		a.RunID, asked.Text("authorization.id"), undo.ActionDigest, undo.PolicySnapshotID, alice.sign(s.address, undo).Signature))
	Equal(t, "the undo's approval", s.agent.Reach(undo.RunID, action.Succeeded).Approvals[0].Method, "passkey")

	// A grant's terms are signed, and each receipt that it covers verifies.
	alice.open(s.page(other)).click("#granting summary").click("#any-1").click("#grant").sees("alice granted calls like this")
	covered := s.agent.Propose(Order("order-0003", 700)).Action(action.Succeeded)
	Contains(t, s.agent.Receipt(covered.RunID).String(), "alice (signed with the passkey", "through grant_")
	alice.open(s.address+"grants").sees(`customer = "acme"`, "any amount", "1 of 10 used").click(".revoke").sees("No live grants")
	s.hold("order-0004")
}

func TestConsoleShowsAgentsTextAsText(t *testing.T) {
	s := newConsoleSite(t, "")
	const markup = `<img src=x onerror=\"document.title='ran'\"></bdi><script>document.title='ran'</script>`
	a := s.agent.Propose(Envelope("order-0001", `{"customer":"acme","amount":9007199254740993,"`+markup+`":"`+markup+`","file":"report\u202efdp.exe\u200b\udb40\udc41"}`)).Action(action.AwaitingApproval)
	alice := s.person().open(s.page(a)).click("#use-key").fill("#key", s.key("alice", "approver")).click("#with-key")
	shown := strings.ReplaceAll(markup, `\"`, `"`)
	alice.sees(shown, "9007199254740993", "reportU+202Efdp.exeU+200BU+E0041", "characters that are invisible")

	// What is being typed outlasts a live update.
	alice.click("#rejecting summary").fill("#reason", shown)
	s.hold("order-0002")
	alice.sees("Inbox\n2").click("#reject").sees("Just decided").click("#previous a").sees("alice rejected it: " + shown)
	for _, page := range []string{s.page(a), s.address + "history", s.address + "history?q=%22%3E%3Cimg+src%3Dx%3E"} {
		Equal(t, "what got into "+page, alice.open(page).eval(`document.querySelectorAll("main img, main script").length + " " + /ran/.test(document.title)`), "0 false")
		Lacks(t, alice.text(), "\u202e", "\u200b")
	}
}
