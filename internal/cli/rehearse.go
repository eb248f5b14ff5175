package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/console"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/server/localgateway"
	"writ.example/writ/internal/store"
)

// The rehearsal is a real call, through the local gateway, of a tool that does nothing.
const (
	rehearsalTool       = "say_hello"
	rehearsalDefinition = `{"name":"` + rehearsalTool + `","description":"Changes nothing.","inputSchema":{"type":"object"}}`
	rehearsalArgs       = `{"message":"This is a rehearsal by writ init. Approving it changes nothing."}`
	rehearsalResult     = `{"content":[{"type":"text","text":"Hello. Go back to the terminal."}]}`
)

// rehearsedFile, in the data directory, says that one has succeeded.
const rehearsedFile = "rehearsed"

var rehearsalServer = action.Server{Name: "rehearsal", ID: action.Sum("rehearsal"), Where: "writ init itself"}

// A rehearsal has the user approve one call, so that their hosts' first held write finds them able to.
type rehearsal struct {
	*questioner
	store *store.Store
	agent *client.Client
	call  action.CallRequest
}

// rehearse does nothing for a user who has been through it, or has a passkey already.
func (q *questioner) rehearse() error {
	data := datadir.Default()
	if _, err := os.Stat(data.Path(rehearsedFile)); err == nil {
		return nil
	}
	s, err := data.OpenStore(q.ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	r := &rehearsal{questioner: q, store: s}
	passkeys, err := keyring.Of(s).Credentials(q.ctx, identity.DefaultTenant, localgateway.UserName(), identity.Approver, "localhost", 1)
	if err != nil || len(passkeys) > 0 {
		return err
	}
	if r.agent, err = connect(q.ctx, identity.Agent); err != nil {
		return err
	}
	if err := r.run(); err != nil {
		return err
	}
	return os.WriteFile(data.Path(rehearsedFile), nil, 0o600)
}

func (r *rehearsal) run() error {
	gate := client.Gate{Client: r.agent}
	verdicts, err := gate.Pin(r.ctx, action.Listing{Server: rehearsalServer, Profile: rehearsalServer.ID, Tools: []jsontext.Value{jsontext.Value(rehearsalDefinition)}})
	if err != nil {
		return err
	}
	r.call = action.CallRequest{
		Target: action.Target{Server: rehearsalServer, Program: rehearsalServer.ID}, EffectType: action.ToolCall, Tool: rehearsalTool, Definition: verdicts[0].Digest,
		Args: jsontext.Value(rehearsalArgs), Host: "writ-init", Session: rand.Text(), ID: "rehearsal", Wait: action.Hour, Claim: rand.Text(),
	}
	ruling, err := gate.Call(r.ctx, r.call)
	if err != nil {
		return err
	}
	r.call.RunID = ruling.RunID
	// If this is lost, the next rehearsal is told this one's outcome.
	defer func() {
		_ = gate.Deliver(r.ctx, action.Delivery{RunID: r.call.RunID, Session: r.call.Session, Call: r.call.ID, Told: action.ToldOutcome})
	}()
	held := ruling.State == action.AwaitingApproval
	if held {
		if err := r.review(); err != nil {
			return err
		}
		if ruling, err = gate.Call(r.ctx, r.call); err != nil {
			return err
		}
	}
	if ruling.Proceed {
		_, err = gate.Report(r.ctx, ruling.RunID, action.Report{Claim: r.call.Claim, Outcome: action.ReportResult, Result: jsontext.Value(rehearsalResult)})
	}
	switch {
	case err != nil:
	case !held:
		r.Tell("Your rules did not hold the rehearsal's call, so there was nothing to approve.")
	case ruling.Proceed:
		r.Tell("Approved. The call went on, and has a receipt: writ actions show " + ruling.RunID)
	default:
		err = errors.New("it was not approved")
	}
	return err
}

func (r *rehearsal) review() error {
	r.Tell("First, a rehearsal: a call that changes nothing is now waiting for your approval.")
	if answer := r.ask("Approve it in your browser, with a new passkey? If not, you can on this terminal. [Y/n]"); !strings.HasPrefix(answer, "n") {
		if decided, err := r.inBrowser(); decided || err != nil {
			return err
		}
	}
	return r.onTerminal()
}

// inBrowser waits until the call is decided, or the user gives up.
func (r *rehearsal) inBrowser() (decided bool, _ error) {
	address, err := consoleAddress(r.ctx, "", datadir.Home{Dir: datadir.Default()})
	if err != nil {
		return false, err
	}
	secret, err := keyring.Of(r.store).Invite(identity.Invitation{Tenant: identity.DefaultTenant, Principal: localgateway.UserName(), Role: identity.Approver})
	if err != nil {
		return false, err
	}
	defer func() { _ = keyring.Of(r.store).CancelInvitation(secret) }() // it expires anyway
	link := strings.Replace(console.EnrolLink(address, secret), "#", "?next="+url.QueryEscape(console.ActionPath(r.call.RunID))+"#", 1)
	r.Tell("If no browser opens, open " + link)
	go func() { _ = openInBrowser(link) }() // some openers stay for as long as their browser

	waiting, stop := context.WithCancel(r.ctx)
	defer stop()
	go func() {
		r.askUntil(waiting, "Waiting for you. Press Enter to use this terminal instead.")
		stop()
	}()
	defer fmt.Fprintln(r.cmd.ErrOrStderr())
	for {
		_, err := client.Gate{Client: r.agent}.Await(waiting, r.call.RunID, "", outcomeWait)
		if err != nil && waiting.Err() == nil {
			return false, err
		}
		a, err := r.agent.Get(r.ctx, r.call.RunID, 0)
		if decided = err == nil && a.State != action.AwaitingApproval; decided || err != nil || waiting.Err() != nil {
			return decided, err
		}
	}
}

func (r *rehearsal) onTerminal() error {
	a, err := r.agent.Get(r.ctx, r.call.RunID, 0)
	if err != nil {
		return err
	}
	describeAction(r.cmd.ErrOrStderr(), a)
	approver, err := connect(r.ctx, identity.Approver)
	switch {
	case err != nil:
	case r.confirm("Approve?"):
		_, err = approver.Approve(r.ctx, a.RunID, a.Binding(), 0)
	default:
		_, err = approver.Reject(r.ctx, a.RunID, "it was only a rehearsal")
	}
	return err
}
