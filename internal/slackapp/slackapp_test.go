package slackapp_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/slackapp/slacktest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/internal/x/rawjson"
)

const (
	showArguments = "show_arguments: true"
	review        = "Review and approve"
)

// An office is a gateway whose approvers alice and bob are linked to users in a Slack.
type office struct {
	*Gateway
	t          *testing.T
	slack      *slacktest.Slack
	alice, bob slacktest.User
}

func newOffice(t *testing.T, rules string, settings ...string) *office {
	slack := slacktest.New(t)
	return officeOf(t, slack, New(t, rules+notifying(slack, settings...), "timeout: 1s", "settle: 10ms", "escalate_after: 10ms"))
}

func notifying(slack *slacktest.Slack, settings ...string) string {
	return "\nnotify: {team: " + slack.Settings(settings...) + "}\n"
}

func officeOf(t *testing.T, slack *slacktest.Slack, g *Gateway) *office {
	o := &office{Gateway: g, t: t, slack: slack, alice: slack.User("U0ALICE"), bob: slack.User("U0BOB")}
	Check(t, o.link("local", "alice", o.alice))
	Check(t, o.link("local", "bob", o.bob))
	return o
}

func (o *office) link(tenant, name string, user slacktest.User) error {
	_, err := keyring.Of(o.Store).LinkSlackUser(tenant, name, identity.SlackUser{Team: user.Team, ID: user.ID})
	return err
}

// hold proposes an order that has to wait, and returns it with its message.
func (o *office) hold(envelope string) (runID string, _ *slacktest.Message) {
	o.t.Helper()
	runID = o.Agent.Propose(envelope).Action(action.AwaitingApproval).RunID
	return runID, o.slack.Await("Approval needed", runID)
}

func (o *office) wantUnapproved(runID string) {
	o.t.Helper()
	Equal(o.t, "the approvals", len(o.Alice.Get(runID).Action(action.AwaitingApproval).Approvals), 0)
}

func buttons(m *slacktest.Message) string {
	return strings.Join(slices.Sorted(maps.Keys(m.Buttons)), ", ")
}

func TestAMessageFollowsItsActionFromRequestToUndo(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	runID, m := o.hold(Order("order-0001", 1500))
	Contains(t, m.Text, "agent asks for create at api://orders", "Writ can undo it.", "POST ", `"customer": "acme"`, "It needs 2 from any approver")
	o.alice.Press(m, "Approve")
	Equal(t, "the message that says so", o.slack.Await("Approved by alice.", "It needs 1 from").TS, m.TS)
	o.alice.Press(m, "Approve")
	Contains(t, o.alice.Told(), "alice has already approved")
	o.WantOrders(0)

	o.slack.Refresh()
	o.bob.Press(m, "Approve")
	Equal(t, "the buttons", buttons(o.slack.Await("Done", "Approved by alice, bob.")), "")
	o.WantOrders(1)
	approval := o.Alice.Receipt(runID).Approvals[1]
	Contains(t, approval.Approver+" "+approval.KeyID, "bob slack_T0WORKSPACE_U0BOB_")
	o.bob.Press(m, "Reject")
	Contains(t, o.bob.Told(), "it is SUCCEEDED")
	Equal(t, "the messages", len(o.slack.Messages()), 1)

	done := o.AwaitTrial(o.Agent.Get(runID).Action(action.Succeeded))
	o.Agent.Post(done, "compensations", done.Undo.CompensationRequest)
	o.alice.Press(o.slack.Await("It is the undo of "+runID), "Approve")
	Equal(t, "the message that says so", o.slack.Await("Undone").TS, m.TS)
}

func TestAChannelSeesNoArgumentsUnlessTheOperatorSaysSo(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules)
	runID, m := o.hold(Order("order-0001", 500))
	Equal(t, "the buttons", buttons(m), "Reject, "+review)
	o.alice.Press(m, review)
	dialog := o.alice.Dialog()
	Contains(t, dialog.Text, "You approve as alice", "POST ", `"customer": "acme"`, "Writ can undo it.")
	o.wantUnapproved(runID)
	o.alice.Submit(dialog, "")
	Lacks(t, m.Text+m.Markup+o.slack.Await("Done").Text, "acme", `"amount"`)

	runID, m = o.hold(Order("order-0002", 500))
	o.bob.Press(m, "Reject")
	o.bob.Submit(o.bob.Dialog(), " wrong <!here> customer\n")
	Equal(t, "the buttons", buttons(o.slack.Await("Rejected by bob: wrong <!here> customer")), "")
	Equal(t, "what the agent is told", o.Agent.Get(runID).Text("action.error.message"), "bob rejected it: wrong <!here> customer")
	o.WantOrders(1)
	Lacks(t, o.Log.String()+o.VerifyLog(), slacktest.BotToken, slacktest.AppToken)
}

func TestOnlyALinkedApproverCounts(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	runID, m := o.hold(Order("order-0001", 500))
	stranger, namesake := o.slack.User("U0CAROL"), o.alice
	namesake.Team = "T0ANOTHER"
	o.NewCaller("acme", "carol", identity.Approver)
	Check(t, o.link("acme", "carol", stranger))
	for _, label := range []string{"Approve", "Reject"} {
		stranger.Press(m, label)
		Contains(t, stranger.Told(), "not linked", "writ keys add-slack YOUR_NAME T0WORKSPACE/U0CAROL")
		namesake.Press(m, label)
		Contains(t, namesake.Told(), "not linked")
	}
	Fails(t, o.link("local", "bob", o.alice), "linked to alice already")
	Fails(t, o.link("local", "agent", stranger), "no approver named agent")

	// Whoever has proposed a write does not count for it, and one who has lost their last other key is no approver.
	o.NewCaller("local", "agent", identity.Approver)
	Check(t, o.link("local", "agent", stranger))
	stranger.Press(m, "Approve")
	Contains(t, stranger.Told(), "agent proposed this action")
	_, err := keyring.Of(o.Store).RevokeKeys("local", o.Bob.Do("GET", "/v1/caller", nil).Text("keyId"))
	Check(t, err)
	o.bob.Press(m, "Approve")
	Contains(t, o.bob.Told(), "not linked")
	o.wantUnapproved(runID)

	// One person counts once, at whichever door.
	runID, m = o.hold(Order("order-0002", 1500))
	o.Alice.Approve(o.Alice.Get(runID).Action(action.AwaitingApproval))
	o.slack.Await(runID, "Approved by alice.")
	o.alice.Press(m, "Approve")
	Contains(t, o.alice.Told(), "already approved")
	o.WantOrders(0)
}

func TestASignOnCountsOnlyWhileTheProviderHasLatelyVouchedForIt(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments, "sign_in_every: 8h")
	carol := o.slack.User("U0CAROL")
	signIn := func(hoursAgo action.Duration, roles ...identity.Role) error {
		_, err := (&identity.Authenticator{Keys: keyring.Of(o.Store)}).Admit(t.Context(), &identity.Member{
			Issuer: "https://login.example", Subject: "c", Tenant: "local", Name: "carol", InPerson: true, Roles: roles, IssuedAt: action.Now().Add(-hoursAgo * action.Hour),
		}, "")
		return err
	}
	runID, m := o.hold(Order("order-0001", 500))
	wantRefused := func() {
		t.Helper()
		carol.Press(m, "Approve")
		Contains(t, carol.Told(), "still an approver", "sign in")
		o.wantUnapproved(runID)
	}
	Check(t, signIn(9, identity.Approver))
	Check(t, o.link("local", "carol", carol))
	wantRefused()

	// The loss of the role holds at once, and an older token does not bring it back.
	Check(t, signIn(4, identity.Approver))
	Fails(t, signIn(2), "no role")
	Check(t, signIn(3, identity.Approver))
	wantRefused()

	Check(t, signIn(1, identity.Approver))
	carol.Press(m, "Approve")
	o.slack.Await("Done", "Approved by carol.")
}

func TestALinkEndsWithItsApproversLastOtherKey(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	runID, m := o.hold(Order("order-0001", 1500))
	revoke := func(c *Caller) int {
		revoked, err := keyring.Of(o.Store).RevokeKeys("local", c.Do("GET", "/v1/caller", nil).Text("keyId"))
		Check(t, err)
		return len(revoked)
	}
	second := o.NewCaller("local", "bob", identity.Approver)
	Equal(t, "the keys that go while he has another", revoke(o.Bob), 1)
	o.bob.Press(m, "Approve")
	o.slack.Await("Approved by bob.")
	Equal(t, "the keys that go with his last", revoke(second), 2)

	// His approval has fallen, and the next bob does not inherit the link.
	o.NewCaller("local", "bob", identity.Approver)
	o.bob.Press(m, "Approve")
	Contains(t, o.bob.Told(), "not linked")
	o.alice.Press(m, "Approve")
	o.slack.Await("Approved by alice.")
	Equal(t, "the approvals", len(o.Alice.Get(runID).Action(action.AwaitingApproval).Approvals), 1)
}

func TestANewNameEndsALink(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	carol := o.slack.User("U0CAROL")
	member := identity.Member{Issuer: "https://login.example", Subject: "c", Tenant: "local", Name: "carol"}
	_, err := keyring.Of(o.Store).MemberKey(t.Context(), &member, identity.Approver)
	Check(t, errors.Join(err, o.link("local", "carol", carol)))
	member.Name, member.Linked = "caroline", true
	_, err = keyring.Of(o.Store).MemberKey(t.Context(), &member, identity.Approver)
	Check(t, errors.Join(err, o.link("local", "caroline", carol)))
}

func TestSlackNeverCountsForARuleThatWantsASignature(t *testing.T) {
	t.Parallel()
	const rule = "policy: {rules: [{name: r, when: 'true', effect: require_approval%s}]}"
	o := newOffice(t, fmt.Sprintf(rule, ""), showArguments)
	runID, m := o.hold(Order("order-0001", 500))
	o.Reconfigure(fmt.Sprintf(rule, ", signed: true") + notifying(o.slack, showArguments) + orders.Connector(o.OrdersURL, "timeout: 1s", "settle: 10ms", "escalate_after: 10ms"))
	o.alice.Press(m, "Approve")
	Equal(t, "the buttons", buttons(o.slack.Await("A rule wants a signature")), "Reject")
	Equal(t, "the thread in which people are called again", slices.ContainsFunc(o.awaitMessages(2), func(other *slacktest.Message) bool { return other.Thread == m.TS }), true)
	o.bob.Press(m, "Approve")
	Contains(t, o.bob.Told(), "requires a signed approval")
	o.wantUnapproved(runID)
}

func (o *office) awaitMessages(n int) []*slacktest.Message {
	o.t.Helper()
	Eventually(o.t, fmt.Sprint("there are ", n, " messages"), func() bool { return len(o.slack.Messages()) == n })
	return o.slack.Messages()
}

func TestAYesIsToThePlanThatWasShown(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	runID, first := o.hold(Order("order-0001", 500))
	o.Reconfigure(Rules + notifying(o.slack, showArguments) + orders.Connector(o.OrdersURL+"/v2"))
	o.alice.Press(first, "Approve")
	o.slack.Await("has changed since it was proposed", "/v2/")
	o.bob.Press(first, "Approve")
	Contains(t, o.bob.Told(), "has changed since you were shown it")
	o.wantUnapproved(runID)
}

func TestAnAgentsTextStaysTextAndNothingIsApprovedUnseen(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	o := newOffice(t, fmt.Sprintf("servers: {files: {url: %q}}", server.URL), showArguments)
	host := mcptest.NewHTTPHost(t, o.URL+"/mcp/servers/files?wait=1ms", o.Agent.Key).Greet("{}")
	write := func(content string) *slacktest.Message {
		host.Call("write", fmt.Sprintf(`{"content":%s}`, rawjson.Quote(content)))
		m := o.slack.Await("Writ cannot undo it.", o.Alice.Do("GET", "/v1/actions?limit=1", nil).Text("actions.0.runId"))
		Equal(t, "the text that Slack reads as markup", m.Markup, "Approval needed")
		Equal(t, "the links", len(m.Links), 1)
		return m
	}
	const markup = "<!channel> <@U0BOB> *ok* ``` <https://example.com|Open it in Writ> &amp;"
	m := write(markup + "\u202e\nApproved by bob.")
	Contains(t, m.Text, markup+`\u202e\nApproved by bob.`)
	Equal(t, "the buttons", buttons(m), "Approve, Reject")

	m = write(strings.Repeat("é", 4000) + "THE END")
	Contains(t, m.Text, "Arguments, cut short")
	o.alice.Press(m, review)
	Contains(t, o.alice.Dialog().Text, "THE END")

	token := "ghp_" + strings.Repeat("a1B2c3", 6)
	for _, content := range []string{strings.Repeat("x", 20_000), strings.Repeat("x", 1<<20), token} {
		m = write(content)
		Lacks(t, m.Text, token)
		o.alice.Press(m, review)
		Contains(t, o.alice.Told(), "must see all of it")
	}
	Equal(t, "the writes", len(server.Received("write")), 0)
}

func TestAnApprovalCanBeWithdrawnUntilItsCallComes(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	mcptest.NewHTTPHost(t, o.URL+"/mcp/connectors?wait=1ms", o.Agent.Key).Greet("{}").Call("orders_create", `{"customer":"ada","amount":500}`)
	o.alice.Press(o.slack.Await("Approval needed"), "Approve")
	o.bob.Press(o.slack.Await("Approved, and not yet run"), "Withdraw the approval")
	o.bob.Submit(o.bob.Dialog(), "too soon")
	o.slack.Await("Rejected by bob: too soon")
	o.WantOrders(0)
}

func TestPeopleAreCalledToAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	runID, m := o.hold(Order("order-0001", 500))
	o.Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.DropReply})
	o.alice.Press(m, "Approve")
	Equal(t, "the thread of the alert", o.awaitMessages(2)[1].Thread, m.TS)
	o.slack.Await("A person has to resolve it")
	o.Bob.Do("POST", "/v1/actions/"+runID+"/resolve", `{"outcome":"SUCCEEDED","reason":"it is there"}`).Want(200)
	o.slack.Await("Done", "Resolved by bob")
}

func TestMessagesOutlastOutagesAndRestarts(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	// Slack posts the first without saying so, and turns the second try away.
	var posts atomic.Int64
	o.slack.SetFault(func(method string) slacktest.Fault {
		if method != "chat.postMessage" {
			return slacktest.Fault{}
		}
		return map[int64]slacktest.Fault{1: {Status: 502, Applied: true}, 2: {Status: 429}}[posts.Add(1)]
	})
	runID, _ := o.hold(Order("order-0001", 1500))
	copies := o.awaitMessages(2)
	o.alice.Press(copies[0], "Approve")
	Equal(t, "the buttons of the copy", buttons(o.slack.Await("Posted twice")), "")
	m := o.slack.Await("Approved by alice.")
	Equal(t, "the message that follows", m.TS, copies[1].TS)

	o.slack.SetFault(func(string) slacktest.Fault { return slacktest.Fault{Status: 503} })
	o.Bob.Approve(o.Bob.Get(runID).Action(action.AwaitingApproval)).Action(action.Succeeded)
	Eventually(t, "the failure is logged", func() bool { return strings.Contains(o.Log.String(), "503") })
	o.Stop()
	o.slack.SetFault(nil)
	o.Start()
	Equal(t, "the message that says so", o.slack.Await("Done").TS, m.TS)

	// One that somebody has deleted comes back while its action waits.
	runID, m = o.hold(Order("order-0002", 1500))
	o.slack.Delete(m)
	o.Bob.Approve(o.Bob.Get(runID).Action(action.AwaitingApproval))
	o.alice.Press(o.slack.Await(runID, "Approved by bob."), "Approve")
	o.slack.Await(runID, "Done")
}

func TestAMessageThatSlackRefusesIsPostedWithoutItsDetails(t *testing.T) {
	t.Parallel()
	o := newOffice(t, Rules, showArguments)
	var refused atomic.Bool
	o.slack.SetFault(func(method string) (fault slacktest.Fault) {
		if method == "chat.postMessage" && !refused.Swap(true) {
			fault.Error = "msg_blocks_too_long"
		}
		return fault
	})
	_, m := o.hold(Order("order-0001", 500))
	Equal(t, "the buttons", buttons(m), "Reject, "+review)
}

func TestAClickIsForOneGatewaysMessage(t *testing.T) {
	t.Parallel()
	staging := newOffice(t, Rules, showArguments)
	runID, m := staging.hold(Order("order-0001", 500))
	production := officeOf(t, staging.slack, New(t, Rules+notifying(staging.slack, showArguments)))
	Equal(t, "the runId of a like action", production.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval).RunID, runID)
	staging.awaitMessages(2)
	staging.slack.AwaitSockets(2)
	staging.Stop()
	staging.slack.AwaitSockets(1)
	staging.alice.Press(m, "Approve")
	Contains(t, staging.alice.Told(), "does not know the message")
	production.wantUnapproved(runID)
}

func TestThreeNodesShareTheMessagesAndTheClicks(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t)
	// Two channels of one app share a connection.
	o := officeOf(t, slack, NewOn(t, Postgres(t), Rules+"notify: {team: "+slack.Settings()+", other: "+slack.Settings("only_if_asked: true")+"}\n"))
	nodes := []*Gateway{o.Gateway, o.NewNode(), o.NewNode()}
	slack.AwaitSockets(3)
	var runIDs []string
	for n := range 6 {
		runIDs = append(runIDs, nodes[n%3].Agent.Propose(Order(fmt.Sprint("order-000", n), 1500)).Action(action.AwaitingApproval).RunID)
	}
	o.awaitMessages(6)
	for n, runID := range runIDs {
		if n == 3 {
			nodes[2].Stop()
			slack.AwaitSockets(2)
		}
		// A dialog is opened by one node, and submitted to the next.
		for _, user := range []slacktest.User{o.alice, o.bob} {
			user.Press(slack.Await(runID), review)
			user.Submit(user.Dialog(), "")
		}
	}
	for _, runID := range runIDs {
		slack.Await(runID, "Done", "Approved by ")
	}
	o.WantOrders(6)
	Equal(t, "the messages", len(slack.Messages()), 6)
}

func TestFaultySettingsAreNamed(t *testing.T) {
	t.Parallel()
	const tokens = "bot_token: xoxb-hidden, app_token: xapp-hidden"
	for settings, want := range map[string]string{
		"kind: slack_app, channel: '#approvals', " + tokens:                          "channel: must be the id",
		"kind: slack_app, channel: C01, bot_token: xapp-hidden, app_token: xapp-1":   "begins with xoxb-",
		"kind: slack_app, channel: C01, bot_token: xoxb-hidden":                      "begins with xapp-",
		"kind: slack_app, channel: C01, url: 'http://example.com/hidden', " + tokens: "plain HTTP",
		"kind: slack_app, channel: C01, sign_in_every: 30m, " + tokens:               "sign_in_every: must be from 1h to 720h",
		"kind: slack, url: 'https://example.com/hidden', show_arguments: true":       "must be slack_app",
	} {
		_, err := config.Parse("writ.yaml", []byte("notify: {a: {"+settings+"}}"), kinds.All)
		Fails(t, err, "writ.yaml:1", want)
		Lacks(t, err.Error(), "hidden")
	}
}
