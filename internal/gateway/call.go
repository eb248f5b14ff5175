package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/receipt"
)

// A call is one request about a tool call, on its way to a ruling.
type call struct {
	Runner
	action.CallRequest
	// bid holds the action that the call would be if it were new.
	bid
	// fault is why it cannot be one. It is held back, since an earlier write may be the very thing that has caused it.
	fault   error
	arrived action.Time
	// watcher follows that action, if the gateway would send it.
	watcher *store.Watcher

	// shown says, by runId, whether a lookup has just found an earlier write still in effect.
	shown map[string]bool
	// The search for an earlier write sets the rest. See [call.findEarlier].
	stale               string
	needsLookup, pinged bool
}

// Call decides a tool call. A read is logged and let through. A write goes to an
// identical earlier one or becomes an action, and if it may run, this call claims it.
func (r Runner) Call(ctx context.Context, request action.CallRequest) (*action.Ruling, error) {
	c, err := r.newCall(request)
	if err != nil {
		return nil, err
	}
	return r.g.masked(c.decide(ctx))
}

func (g *Gateway) masked(ruling *action.Ruling, err error) (*action.Ruling, error) {
	if err == nil {
		m := g.Masker()
		ruling.Mask, ruling.Reason, ruling.Error = m.Rules(), m.Text(ruling.Reason), ruling.Error.Masked(m)
		ruling.Result = m.JSON(ruling.Result)
		if q := ruling.Question; q != nil {
			q.Preview = q.Preview.ForProposer().Masked(m)
		}
	}
	return ruling, err
}

// Mask returns the rules for all that the relay passes to its host.
func (r Runner) Mask(context.Context) (secret.Rules, error) { return r.g.Masker().Rules(), nil }

func (c *call) decide(ctx context.Context) (_ *action.Ruling, err error) {
	r, fresh := c.Runner, c.today
	switch {
	case c.UpdatesTask:
		return r.updateTask(ctx, fresh)
	case c.Unchecked:
		c.fault = action.Errorf(action.CodeServerUnavailable, "the server has not been asked about the tool")
	case c.RunID != "" && fresh.Sender == action.ByGateway:
		// One call must not make two writes, also if a reload points its tool elsewhere.
		c.fault = action.Errorf(action.CodeDenied, "the tool has changed while this call waited for %s", c.RunID)
	default:
		c.performer, c.fault = r.g.decideNew(ctx, fresh)
	}
	if read := action.PendingRead(c.fault); read != nil {
		read.Position = fresh.ReadAt
		return &action.Ruling{Read: read}, nil
	}
	if c.fault == nil && passesAsRead(fresh) && c.RunID == "" {
		if err := r.g.logRead(ctx, fresh); err != nil {
			return nil, err
		}
		if fresh.Sender == action.ByGateway {
			return c.answerRead(ctx)
		}
		return &action.Ruling{Proceed: true}, nil
	}
	fresh.Call.Fingerprint = fresh.FingerprintWith(fresh.ArgsDigest)
	if fresh.Sender == action.ByGateway {
		c.watcher = r.g.store.Watch(fresh.RunID)
		defer c.watcher.Close()
	}
	a, lookup, err := c.findAction(ctx)
	if err != nil || lookup != nil {
		return &action.Ruling{Read: lookup}, err
	}
	if a != fresh {
		if a, err = c.resume(ctx, a); err != nil {
			return nil, err
		}
	}
	return c.rule(ctx, a)
}

func envelopeOf(request action.CallRequest) action.Envelope {
	return action.Envelope{
		Source: "mcp", Package: request.Host, Model: "unknown", EffectType: request.EffectType, Tool: request.Tool, Args: request.Args,
		Destination: cmp.Or(request.Destination, action.ServerScheme+request.Target.Name), IdempotencyKey: "call-" + rand.Text(),
	}
}

func (r Runner) newCall(request action.CallRequest) (*call, error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	fresh, err := newAction(r.caller, envelopeOf(request))
	if err != nil {
		return nil, err
	}
	fresh.Trigger, fresh.Session, fresh.Host, fresh.Project = action.OnCall, request.Session, request.Host, request.Project
	c := &call{Runner: r, CallRequest: request, arrived: r.g.store.Now(), shown: map[string]bool{}}
	c.bid = bid{today: fresh, call: request.ID, reply: request.Reply, session: request.Session}
	if request.Destination != "" {
		fresh.Call.Reads = request.Reads
		return c, nil
	}
	fresh.Sender, fresh.Readings, fresh.Round.Answer, c.claim = r.sender, &c.Readings, request.Answer, request.Claim
	fresh.Call = action.Call{Definition: request.Definition, Paths: request.Paths, Reads: request.Reads}
	fresh.Target, err = r.identify(request.Target)
	return c, err
}

// logRead records a read that has no action, and returns why it must not be made, if so. It does not wait for the disk.
func (g *Gateway) logRead(ctx context.Context, a *action.Action) error {
	switches, err := g.store.KillSwitches(ctx, a.Tenant)
	if err != nil {
		return err
	}
	a.RunID = ""
	entry, refusal := evidence.Decision(a, evidence.Read, a.Proposer), a.StoppedBy(switches)
	if refusal != nil {
		entry = evidence.Refusal(a, refusal)
	} else if a.Decision.Effect == action.Deny {
		refusal = &action.Error{Code: action.CodeDenied, Message: a.Decision.Reason}
	}
	if err := g.store.LogLater(entry); err != nil || refusal == nil {
		return err
	}
	return refusal
}

// updateTask lets input through to the task of a call that has been decided already, unless a kill switch now stops that call.
func (r Runner) updateTask(ctx context.Context, a *action.Action) (*action.Ruling, error) {
	switches, err := r.g.store.KillSwitches(ctx, a.Tenant)
	if err != nil {
		return nil, err
	}
	// A task that is older than its relay may be any tool's.
	stopsTool := slices.IndexFunc(switches, func(k action.KillSwitch) bool { return k.Enabled && k.Scope == "tool" })
	if stopsTool >= 0 && a.Envelope.Tool == action.UnknownTool {
		a.Envelope.Tool = switches[stopsTool].Value
	}
	if refusal := a.StoppedBy(switches); refusal != nil {
		a.RunID = ""
		return nil, cmp.Or[error](r.g.store.LogLater(evidence.Refusal(a, refusal)), refusal)
	}
	return &action.Ruling{Proceed: true}, nil
}

// findAction returns the call's action, new or earlier, or else a lookup that the runner must make first.
func (c *call) findAction(ctx context.Context) (_ *action.Action, lookup *action.Errand, _ error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		a, err := c.g.admit(ctx, &c.bid, Guard{}, c.findEarlier)
		switch {
		case err != nil:
			return nil, nil, err
		case c.needsLookup:
			if lookup, err := c.lookUpEarlier(ctx, a.RunID); lookup != nil || err != nil {
				return nil, lookup, err
			}
		case !c.pinged:
			return a, nil, nil
		case !await.Sleep(ctx, pause):
			return nil, nil, ctx.Err()
		}
	}
}

// resume starts an earlier action that has been waiting for a call, or its next round, and returns it as it then stands.
func (c *call) resume(ctx context.Context, a *action.Action) (_ *action.Action, err error) {
	if !c.Reply.Yes && c.Reply.IsFor(a, c.Session) {
		return c.g.change(a.RunID, (*edit).decline)
	}
	mayStart := a.State == action.Admitted || a.AwaitsConfirmation() && c.confirms(a)
	if !mayStart && a.Round.AwaitsInput == "" || c.stale != "" || c.Unchecked {
		return a, nil
	}
	stored, err := c.g.store.Action(ctx, a.RunID)
	if err != nil {
		return nil, err
	}
	if a.Sender == action.ByGateway {
		// Its plan has its own key in it, so that of this call will not do.
		b := &bid{call: c.ID, asks: c.asks, reply: c.reply, session: c.session}
		stored.Session, stored.Host, stored.Project = c.Session, c.Host, c.Project
		if err := c.g.decideAgain(ctx, stored, b); err != nil {
			return nil, err
		}
		b.job = c.g.jobs.tryStart(a.RunID)
		return c.g.start(a.RunID, b)
	}
	if err := cmp.Or(c.fault, checkDigest(stored)); err != nil {
		return nil, err
	}
	if mayStart {
		return c.g.start(a.RunID, &c.bid)
	}
	return c.g.change(a.RunID, func(e *edit) error {
		if e.Round.AwaitsInput == c.RequestState {
			e.nextRound(&c.bid)
		}
		return nil
	})
}

// decline fails an action that has not started, on its runner's word that the person at its host has said no.
func (e *edit) decline() error {
	if e.State.Waits() {
		e.conclude(action.Failed, action.Outcome{
			Basis: receipt.BasisRunner, Error: action.Errorf(action.CodeRejected, "its host asked the user, and reports that they said no"),
		})
	}
	return nil
}

// rule tells a runner to go ahead, or where the action stands.
func (c *call) rule(ctx context.Context, a *action.Action) (*action.Ruling, error) {
	if a.State == action.Running && a.Attempt.Claim == c.Claim && c.stale == "" {
		return c.proceed(ctx, a)
	}
	if a == c.today && a.State == action.Running {
		// Most of the gateway's writes end this soon, which saves asking again with all the arguments.
		a = c.g.follow(ctx, c.watcher, a, Wait{For: time.Second, Until: func(a *action.Action) bool { return isPinged(a, c.ID) }})
	}
	ruling := &action.Ruling{
		RunID: a.RunID, Repeat: c.repeats(a), Stale: c.stale, Repeatable: a.Plan.Repeatable, State: a.State, Reason: a.Decision.Reason,
		SentAt: a.Attempt.StartedAt, ExpiresAt: a.ExpiresAt, Basis: a.Outcome.Basis, Result: a.Outcome.Result, Error: a.Outcome.Error,
	}
	if a.Round.AwaitsInput != "" && c.stale == "" {
		ruling.State = action.Admitted // its next round has had to wait
	}
	if id := a.QuestionID(c.Session); c.Dialog && id != "" && a.AwaitsConfirmation() {
		ruling.Question = &action.Question{ID: id, Preview: a.Preview}
	}
	return ruling, nil
}

// repeats reports whether an action is another call's.
func (c *call) repeats(a *action.Action) bool {
	if a.WasSent() {
		return a.Attempt.Call != c.ID
	}
	return a.RunID != c.today.RunID && a.RunID != c.RunID
}

func (c *call) proceed(ctx context.Context, a *action.Action) (*action.Ruling, error) {
	ruling := &action.Ruling{
		Proceed: true, RunID: a.RunID, State: a.State, Lease: a.Plan.Timeout,
		Approved: len(a.Approvals) > 0 && !a.Confirmed, Rehearsal: a.Plan.Rehearsal, Repeatable: a.Plan.Repeatable,
	}
	if a.Confirmed {
		ruling.Confirm, ruling.Reason = true, a.Decision.Reason
	}
	if a == c.today {
		return ruling, nil
	}
	// An identical call may spell the arguments in another way than was approved.
	stored, err := c.g.store.Action(ctx, a.RunID)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(stored.Envelope.Args, c.today.Envelope.Args) {
		ruling.Args = stored.Envelope.Args
	}
	return ruling, checkDigest(stored)
}
