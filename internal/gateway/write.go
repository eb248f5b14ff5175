package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/await"
)

// How long an action may wait for approval when no rule says.
const (
	defaultExpiry     = 24 * action.Hour
	defaultUndoExpiry = 10 * action.Minute
)

// Propose decides a write, records it, and starts it if it is allowed.
// The same key and envelope again is a replay: it returns the first action.
// A denied action is returned like any other, as failed.
func (g *Gateway) Propose(ctx context.Context, caller identity.Caller, envelope action.Envelope, wait Wait) (_ *action.Action, replay bool, _ error) {
	a, err := newAction(caller, envelope)
	if err != nil {
		return nil, false, err
	}
	// A fault is held back, since a replay is answered whatever today's configuration makes of it.
	performer, fault := g.assess(ctx, a)

	watcher := g.store.Watch(a.RunID)
	defer watcher.Close()
	var earlier *action.Action
	err = g.submit(ctx, a, performer, func(tx *store.Tx) (isNew bool, err error) {
		if earlier, err = tx.Action(a.RunID); err != nil || earlier == nil {
			return true, cmp.Or(err, fault)
		}
		if earlier.Digest != a.Digest {
			return false, action.Errorf(action.CodeKeyConflict, "this idempotencyKey belongs to %s, which has another envelope; use a new key for a new write", a.RunID)
		}
		return false, nil
	})
	if err != nil {
		return nil, false, err
	}
	if earlier != nil {
		// Equal digests allow another order of keys, and the stored one is what runs.
		a, err = g.Await(ctx, caller, a.RunID, wait)
		return a, true, err
	}
	return g.follow(ctx, watcher, a, wait), false, nil
}

// A Guard holds a proposer's own conditions for an action.
type Guard struct {
	// Check must pass in the commit that records the action.
	Check func(*store.Tx) error
	// Until, if set, is when the action is withdrawn unless it has started. It is stored, and so holds while the proposer is away.
	Until action.Time
}

type guardKey struct{}

// WithGuard puts any action that is proposed under the context under a guard.
func WithGuard(ctx context.Context, guard Guard) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// submit records a decided action, unless admit says that it is not new, and
// sends it if it may run. An allowed action's decision and attempt share one commit.
func (g *Gateway) submit(ctx context.Context, a *action.Action, performer connector.Connector, admit func(*store.Tx) (isNew bool, err error)) error {
	var slot *job
	// The undo of a wrapped server's write is its runner's to send.
	if a.Decision.Effect == action.Allow && !a.IsRelayed() {
		slot = g.jobs.tryStart(a.RunID)
	}
	var stopped *action.Error
	err := g.store.UpdateAction(a.RunID, func(tx *store.Tx) error {
		if isNew, err := admit(tx); err != nil || !isNew {
			return err
		}
		if guard, ok := ctx.Value(guardKey{}).(Guard); ok {
			if err := guard.Check(tx); err != nil {
				return err
			}
			a.WantedUntil = guard.Until
		}
		return g.edit(tx, a, func(e *edit) error {
			stopped = e.record(slot != nil)
			return nil
		})
	})
	if a.State == action.Running {
		go func() {
			defer slot.end()
			if err == nil || g.wasRecorded(a) {
				g.send(a, performer)
			}
		}()
		return err
	}
	slot.end()
	if err != nil {
		return err
	}
	if stopped != nil {
		return stopped
	}
	g.scheduler.notice(a)
	return nil
}

// record stores a new action and obeys its decision. If a kill switch, or the revocation of its
// key while it was on its way, stops it, that is only logged, so that its key is free when the switch is lifted.
func (e *edit) record(canSend bool) (stopped *action.Error) {
	if stopped = cmp.Or(e.killSwitch(), e.revoked(e.ProposerKey, action.CodeUnauthenticated)); stopped != nil {
		e.log(evidence.Refusal(e.Action, stopped))
		e.changed = false
		return stopped
	}
	e.CreatedAt, e.Decision = e.now(), e.capped(e.Action)
	e.log(evidence.Decision(e.Action, evidence.Decided, e.Proposer))
	// A denial is a tool call's answer, and leaves nothing for another to join.
	e.Call.Delivered = e.Call.Fingerprint != "" && e.Decision.Effect == action.Deny
	e.cover(e.Action)
	e.obey(canSend)
	return nil
}

// obey does what the action's decision says. With canSend false, an action that may run is queued.
func (e *edit) obey(canSend bool) {
	switch {
	case e.Decision.Effect == action.Deny:
		e.refuse(&action.Error{Code: action.CodeDenied, Message: e.Decision.Reason})
	case e.WantedUntil != 0 && e.now() >= e.WantedUntil:
		e.refuse(action.Errorf(CodeWithdrawn, "%s wanted it to start only until %s", e.Proposer, e.WantedUntil))
	case !e.HasQuorum():
		e.hold()
	case canSend:
		e.beginAttempt()
	default:
		e.admit()
	}
}

// admit queues an action that may run. One that needs a runner waits for it, until it expires.
func (e *edit) admit() {
	if e.StartsOnCall() {
		e.move(action.Admitted, e.ExpiresAt)
	} else {
		e.move(action.Admitted, e.now())
	}
}

func (e *edit) hold() {
	e.setExpiry()
	e.move(action.AwaitingApproval, e.ExpiresAt)
}

func (e *edit) setExpiry() {
	if e.ExpiresAt == 0 {
		fallback := defaultExpiry
		if e.IsCompensation() {
			fallback = defaultUndoExpiry
		}
		e.ExpiresAt = e.now().Add(cmp.Or(e.Decision.Expires, fallback))
	}
}

// beginAttempt records the attempt before it is made. If the gateway dies after
// this commit, the next one finds an attempt with no outcome, and looks it up.
func (e *edit) beginAttempt() {
	e.Attempt = action.Attempt{Node: e.node, Sender: rand.Text()[:12], StartedAt: e.now(), Deadline: e.now().Add(e.Plan.Timeout)}
	e.move(action.Running, e.Attempt.Deadline.Add(action.Second))
	e.log(evidence.About(e.Action, evidence.Attempted, ""))
	for _, charge := range e.Charges {
		e.check(e.tx.Charge(charge))
	}
}

// dispatch sends an admitted action, if it may still run.
func (g *Gateway) dispatch(ctx context.Context, admitted *action.Action) error {
	_, send, err := g.begin(ctx, admitted)
	if send != nil {
		send()
	}
	if err != nil {
		return g.postpone(admitted.RunID, err)
	}
	return nil
}

// begin checks an admitted action again. If that begins its attempt, send makes it.
func (g *Gateway) begin(ctx context.Context, admitted *action.Action) (a *action.Action, send func(), err error) {
	today, performer, err := g.reassess(ctx, admitted)
	if err == nil && today.Decision.ID == action.Unavailable {
		err = g.leaveToOthers(ctx, today)
	}
	if err != nil {
		return nil, nil, err
	}
	var started *action.Action
	a, err = g.change(admitted.RunID, func(e *edit) error {
		if e.State == action.Admitted && e.start(today) {
			started = withArgs(e.Action, admitted)
		}
		return nil
	})
	if started != nil {
		recorded := err == nil
		send = func() {
			if recorded || g.wasRecorded(started) {
				g.send(started, performer)
			}
		}
	}
	return a, send, err
}

// wasRecorded finds out whether an attempt whose commit failed is on disk after all. Only this call knows that it has not been sent.
func (g *Gateway) wasRecorded(a *action.Action) (recorded bool) {
	for g.waits.Err() == nil {
		// The write lock waits for a commit that is still on its way.
		err := g.store.Update(func(tx *store.Tx) error {
			stored, err := tx.Action(a.RunID)
			recorded = stored != nil && stored.Attempt.Sender == a.Attempt.Sender
			return err
		})
		if err == nil {
			return recorded
		}
		await.Sleep(g.waits, retryPause/4)
	}
	return false
}

// postpone tries again later, after a pause that grows with the time that the action has been kept back.
func (g *Gateway) postpone(runID string, why error) error {
	g.log.Warn("an action cannot be checked against its target yet", "runId", runID, "error", why)
	_, err := g.change(runID, func(e *edit) error {
		if pause := min(max(action.Duration(e.now()-e.UpdatedAt), action.Second/4), action.Minute); e.State == action.Admitted {
			e.schedule(e.now().Add(pause))
		}
		return nil
	})
	return err
}

// start begins an admitted action's attempt, if all that let it through still holds today.
func (e *edit) start(today *action.Action) (started bool) {
	refusal := cmp.Or(e.killSwitch(), today.Outcome.Error)
	if e.IsCompensation() && e.forward().UndoneBy != "" {
		refusal = action.Errorf(action.CodeAlreadyUndone, "an earlier undo turned out to have been applied")
	}
	refusal = cmp.Or(refusal, e.revoked(today.ProposerKey, action.CodeDenied))
	if refusal != nil {
		e.refuse(refusal)
	} else if e.adopt(today); e.Decision.Effect != action.Deny && e.Expired(e.now()) {
		e.expire()
	} else {
		e.obey(true)
	}
	return e.State == action.Running
}

// adopt takes today's decision and plan. Approvals stay, unless the plan has changed, their key or grant is revoked, or they now need a signature.
func (e *edit) adopt(today *action.Action) {
	decision := e.capped(today)
	replanned := decision.Effect != action.Deny && !bytes.Equal(today.Plan.Target, e.Plan.Target)
	changed := replanned || !decision.Equal(e.Decision)
	e.Decision, e.Charges, e.Wiring = decision, today.Charges, today.Wiring
	if e.Decision.Effect != action.Deny {
		e.Plan, e.Preview = today.Plan, today.Preview
	}
	if replanned {
		e.Replans++
		e.Approvals = nil
		e.Decision.Reason += "; what it would do has changed since it was proposed"
	}
	if expires := e.Decision.Expires; expires != 0 && e.ExpiresAt != 0 {
		e.ExpiresAt = min(e.ExpiresAt, e.CreatedAt.Add(expires))
	}
	e.Approvals = slices.DeleteFunc(e.Approvals, func(approval action.Approval) bool {
		dropped := !e.stands(approval) || !e.Counts(approval)
		changed = changed || dropped
		return dropped
	})
	if changed {
		e.log(evidence.Decision(e.Action, evidence.Decided, ""))
	}
}

// send makes the action's one attempt, which is on disk, and records what came of it.
// No caller's context reaches it: a write that has started runs on.
func (g *Gateway) send(a *action.Action, performer connector.Connector) {
	var result jsontext.Value
	var err error
	if left := g.store.Until(a.Attempt.Deadline); left > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), left)
		result, err = performer.Execute(ctx, a)
		cancel()
	} else {
		err = connector.NotSent(errors.New("its deadline had passed"))
	}
	g.recordOutcome(a.RunID, g.settlement(a, performer, result, err))
}
