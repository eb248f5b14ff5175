package slackapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/notify"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
)

// subjectOf returns what a button or a dialog carries, so that a person says yes to what they were shown, and not to what is stored by now.
func subjectOf(m *store.SlackMessage, a *action.Action) string {
	b := a.Binding()
	return strings.Join([]string{m.ID, b.ActionDigest, b.SimulationID, b.PolicySnapshotID}, " ")
}

// A review is one thing that a person has done: pressed a button, or submitted a dialog.
type review struct {
	*App
	did *slack.InteractionCallback
	// verb is the id of the button or the dialog.
	verb    string
	binding action.Binding
	// message is nil if it is not this gateway's. channel is then any that can answer for the app.
	message *store.SlackMessage
	channel *notify.Channel
}

// take acts on what a person has done. If nothing comes of it, they alone are told why.
func (app *App) take(ctx context.Context, s socket, did *slack.InteractionCallback) {
	r := &review{App: app, did: did}
	var subject string
	switch pressed := did.ActionCallback.BlockActions; {
	case did.Type == slack.InteractionTypeBlockActions && len(pressed) == 1:
		r.verb, subject = pressed[0].ActionID, pressed[0].Value
	case did.Type == slack.InteractionTypeViewSubmission:
		r.verb, subject = did.View.CallbackID, did.View.PrivateMetadata
	default:
		return
	}
	err := r.find(ctx, s, subject)
	if err == nil {
		err = r.act(ctx)
	}
	if err != nil && r.channel != nil {
		r.explain(ctx, err)
	}
	if r.message != nil && did.Container.MessageTs != "" && (err != nil || did.Container.MessageTs != r.message.TS) {
		if err := r.mend(ctx); err != nil {
			app.Log.Warn("cannot bring a message in Slack up to date", "runId", r.message.RunID, "error", err)
		}
	}
}

func refuse(format string, args ...any) error {
	return action.Errorf(action.CodeApprovalForbidden, format, args...)
}

// find sets the message that a subject names, if its channel is still one of this app's.
func (r *review) find(ctx context.Context, s socket, subject string) error {
	channels := r.Channels()
	isOurs := func(c *notify.Channel) bool { return c != nil && c.Kind == notify.SlackAppKind && socketOf(c) == s }
	for _, channel := range channels {
		if isOurs(channel) {
			r.channel = channel
		}
	}
	if words := strings.Split(subject, " "); len(words) == 4 {
		m, err := r.Store.SlackMessage(ctx, words[0])
		if err != nil {
			return err
		}
		if m != nil && isOurs(channels[m.Channel]) {
			r.message, r.channel = m, channels[m.Channel]
			r.binding = action.Binding{ActionDigest: words[1], SimulationID: words[2], PolicySnapshotID: words[3]}
			return nil
		}
	}
	return refuse("this gateway does not know the message, which is old or another gateway's; open the action in Writ")
}

func (r *review) act(ctx context.Context) error {
	a, err := r.read(ctx, r.message.RunID)
	if err != nil {
		return err
	}
	caller, err := r.approver(ctx, a.Tenant)
	if err != nil {
		return err
	}
	switch {
	case r.verb == approveID:
		_, err = r.Gateway.Approve(ctx, caller, a.RunID, r.binding)
	case r.verb == rejectID && r.did.Type == slack.InteractionTypeViewSubmission:
		_, err = r.Gateway.Reject(ctx, caller, a.RunID, r.reason())
	case r.verb == rejectID && a.State.Waits():
		err = r.open(ctx, rejectDialog(r.message, caller, a))
	case r.verb == reviewID && a.State == action.AwaitingApproval:
		if err := gateway.MayApprove(caller, a); err != nil {
			return err
		}
		view := r.reviewDialog(r.message, caller, a)
		if view == nil {
			return refuse("this call is too large for Slack, or holds what may be a credential, and whoever approves it must see all of it; open it in Writ")
		}
		err = r.open(ctx, view)
	default:
		err = action.Errorf(action.CodeAlreadyReviewed, "this action has been reviewed; it is %s", a.State)
	}
	return err
}

// user names the person. In a channel that workspaces share, theirs may not be the event's.
func (r *review) user() string { return cmp.Or(r.did.User.TeamID, r.did.Team.ID) + "/" + r.did.User.ID }

// approver returns whom the Slack user acts as in a tenant. Who they are is Slack's word, on a connection that only the app's token opens.
func (r *review) approver(ctx context.Context, tenant string) (identity.Caller, error) {
	user, err := identity.ParseSlackUser(r.user())
	if err != nil {
		return identity.Caller{}, refuse("Slack has not said which workspace you belong to")
	}
	key, err := keyring.Of(r.Store).SlackApprover(ctx, tenant, user, r.channel.SignInLasts())
	if errors.Is(err, keyring.ErrSignInDue) {
		return identity.Caller{}, refuse("Writ has to check that you are still an approver; open this link and sign in, and Slack's buttons will work again")
	}
	if err != nil {
		return identity.Caller{}, err
	}
	if key == nil {
		command := "writ keys add-slack YOUR_NAME " + user.String()
		if tenant != identity.DefaultTenant {
			command += " --tenant " + tenant
		}
		return identity.Caller{}, refuse("your Slack account is not linked to an approver; the gateway's operator can link it with: %s", command)
	}
	return key.Caller(), nil
}

func (r *review) reason() string {
	var given string
	if state := r.did.View.State; state != nil {
		given = strings.TrimSpace(state.Values[reasonID][reasonID].Value)
	}
	return cmp.Or(given, "no reason was given")
}

func (r *review) open(ctx context.Context, view *slack.ModalViewRequest) error {
	if _, err := clientOf(r.channel).OpenViewContext(ctx, r.did.TriggerID, *view); err != nil {
		return fmt.Errorf("open a dialog: %w", err)
	}
	return nil
}

// explain tells the person, and nobody else in the channel, what has gone wrong.
func (r *review) explain(ctx context.Context, why error) {
	conversation, p := r.did.Container.ChannelID, &paragraph{}
	log := r.Log.With("slackUser", oneLine(r.user()))
	if r.message != nil {
		conversation, log = cmp.Or(conversation, r.message.Conversation, r.channel.Conversation), log.With("runId", r.message.RunID)
	}
	_, faulty := errors.AsType[invalid.Issues](why)
	switch refusal, refused := errors.AsType[*action.Error](why); {
	case refused && refusal.Code == action.CodeBindingMismatch:
		log.Info("a review in Slack is refused", "code", refusal.Code)
		p.bold("That did not count: ").words("what the action would do has changed since you were shown it; read it again")
	case refused:
		log.Info("a review in Slack is refused", "code", refusal.Code)
		p.bold("That did not count: ").words(oneLine(refusal.Masked(r.Gateway.Masker()).Message))
	case faulty:
		p.bold("That did not count: ").words(oneLine(why.Error()))
	default: // a commit that fails may have landed
		log.Error("cannot take a review from Slack", "error", why)
		p.bold("Something went wrong, ").words("and the gateway's log says what. It is safe to try again.")
	}
	if r.message != nil {
		p.words("\n").link(r.pageOf(r.message.RunID))
	}
	if conversation == "" {
		return
	}
	// The time for the review itself may be what has run out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	answer := content{"Writ has not taken your answer", []slack.Block{p.block()}}
	if _, err := clientOf(r.channel).PostEphemeralContext(ctx, conversation, r.did.User.ID, answer.options()...); err != nil {
		log.Warn("cannot answer somebody in Slack", "error", err)
	}
}

// mend is for a click on a message that may be out of date, or whose posting Slack has never confirmed.
// That one becomes the action's message if there is no other. Otherwise it loses its buttons, since it would not follow the action.
func (r *review) mend(ctx context.Context) error {
	clicked := r.did.Container
	return r.withMessage(ctx, r.message.Channel, r.message.RunID, func(m *store.SlackMessage, a *action.Action) error {
		if m.TS == "" {
			m.Conversation, m.TS, m.Shown = clicked.ChannelID, clicked.MessageTs, ""
		}
		if m.TS == clicked.MessageTs {
			return r.show(ctx, r.channel, m, a)
		}
		const title = "Posted twice"
		note := asking(title, a).words("\nAnother message follows this action. ").link(r.pageOf(a.RunID))
		_, _, _, err := clientOf(r.channel).UpdateMessageContext(ctx, clicked.ChannelID, clicked.MessageTs, content{title, []slack.Block{note.block()}}.options()...)
		return err
	})
}
