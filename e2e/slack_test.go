package e2e

import (
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/slackapp/slacktest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestAButtonInSlackOutlivesACrash(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t)
	s := newSite(t, Rules+"notify: {team: "+slack.Settings("show_arguments: true")+"}\n")
	gateway := s.start().awaitServing(t)
	agent := &Caller{T: t, Key: s.key("bot", "agent"), URL: func() string { return gateway.url }}
	runID := agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval).RunID
	m, alice := slack.Await("Approval needed"), slack.User("U0ALICE")
	alice.Press(m, "Approve")
	const ids = slacktest.Team + "/U0ALICE"
	Contains(t, alice.Told(), "writ keys add-slack YOUR_NAME "+ids)

	for given, want := range map[string]string{"@alice": "such as T0123456789/U0123456789", ids: "no approver named alice"} {
		said, err := s.writ("keys", "add-slack", "alice", given).CombinedOutput()
		Fails(t, err, "exit status 1")
		Contains(t, string(said), want)
	}
	s.key("alice", "approver")
	Equal(t, "the link when it is made again", output(t, s.writ("keys", "add-slack", "alice", ids)), output(t, s.writ("keys", "add-slack", "alice", ids)))
	gateway.kill()
	slack.AwaitSockets(0)
	gateway = s.start().awaitServing(t)
	alice.Press(m, "Approve")
	Equal(t, "the message that says so", slack.Await("Done", "Approved by alice.").TS, m.TS)
	Contains(t, agent.Receipt(runID).Approvals[0].KeyID, "slack_")

	agent.Propose(Order("order-0002", 500)).Action(action.AwaitingApproval)
	output(t, s.writ("keys", "revoke", "alice"))
	alice.Press(slack.Await("Approval needed"), "Approve")
	Contains(t, alice.Told(), "not linked")
}
