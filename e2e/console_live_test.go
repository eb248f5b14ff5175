package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestConsoleApprovesNoPlanThatCameInUnderTheReader(t *testing.T) {
	s := newConsoleSite(t, "")
	a := s.hold("order-0001")
	alice := s.person().enrol(s.link("alice")).open(s.page(a)).sees("Your decision")

	// The new plan is found when somebody else's approval would send the write.
	Check(t, os.WriteFile(s.config, []byte(strings.ReplaceAll(readFile(s.config), "127.0.0.1", "localhost")), 0o600))
	Eventually(t, "the configuration is reloaded", func() bool { return strings.Contains(s.gateway.log.String(), "configuration reloaded") })
	s.as(s.key("bob", "approver")).Approve(a)
	alice.sees("Read it again").click("#approve").sees("changed while the page was open")
	s.wantOrders(0)
	alice.open(s.page(a)).click("#approve").sees("Succeeded")
}

func TestConsoleCatchesUpAfterAPasskeyIsPutAway(t *testing.T) {
	s := newConsoleSite(t, "")
	a := s.hold("order-0001")
	alice := s.person().enrol(s.link("alice")).open(s.page(a))
	alice.eval(`navigator.credentials.get = () => new Promise((_, fail) => {
		window.cancel = () => fail(new DOMException("", "NotAllowedError"));
		document.body.append("The passkey is asked for");
	});
	const parse = DOMParser.prototype.parseFromString;
	DOMParser.prototype.parseFromString = function (page, type) {
		if (page.includes("too dear")) document.body.append("The news has come");
		return parse.call(this, page, type);
	}; ""`)
	alice.click("#approve").sees("The passkey is asked for")
	s.as(s.key("bob", "approver")).Post(a, "reject", `{"reason":"too dear"}`).Want(200)
	alice.sees("The news has come").eval(`cancel(); ""`)
	alice.sees("bob rejected it", "No passkey was used")
}

func TestConsoleLooksOnceForAllThatCameDuringASlowLook(t *testing.T) {
	s := newConsoleSite(t, "")
	alice := s.person().enrol(s.link("alice"))
	alice.eval(`window.looks = 0;
		const slow = new Promise((_, fail) => (window.giveUp = fail));
		window.fetch = () => (looks++, slow); ""`)
	for n := 1; n <= 6; n++ {
		s.hold(fmt.Sprint("order-000", n))
		alice.sees(fmt.Sprint("Inbox\n", n))
	}
	Equal(t, "it has looked less often than it was told", alice.eval(`giveUp(); new Promise((next) => setTimeout(next)).then(() => String(looks < 6))`), "true")
}

func TestConsoleShowsDeepAndLongArgumentsOnAPhone(t *testing.T) {
	s := newConsoleSite(t, "")
	args := `{"customer":"acme","deep":` + strings.Repeat(`{"a":`, 50) + `"the needle"` + strings.Repeat("}", 50) + `,"long":"` + strings.Repeat(`line\n`, 500) + `"}`
	a := s.agent.Propose(Envelope("order-0001", args)).Action(action.AwaitingApproval)
	alice := s.person().enrol(s.link("alice")).open(s.page(a)).look("deep").do(chromedp.EmulateViewport(390, 800))
	Equal(t, "the deepest value has room", alice.eval(`{
		const box = [...document.querySelectorAll("#arguments .value")].find((v) => v.textContent.includes("needle")).getBoundingClientRect();
		String(box.width > 50 && box.right < innerWidth) }`), "true")
	Equal(t, "the decision is in view", alice.eval(`String(document.getElementById("approve").getBoundingClientRect().bottom < innerHeight)`), "true")
	alice.click(`a[href="#reason"]`).sees("Reject this call").click("#rejecting summary")
	alice.click("#approve").sees("Succeeded")
}

func TestConsoleKeysPassOverStepsThatLeadNowhere(t *testing.T) {
	s := newConsoleSite(t, "")
	mission := s.agent.Create(`{"task":"Restock","steps":[`+WaitStep("arrival", "delivered")+","+OrderStep("labels", 40)+`]}`, Budget).Text("runId")
	alice := s.person().enrol(s.link("alice")).open(s.address + "missions/" + mission).sees("Needs approval").do(chromedp.KeyEvent("j"))
	Equal(t, "the focus", alice.eval(`document.activeElement.id`), "step-labels")
}
