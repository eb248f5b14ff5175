package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/receipt"
)

// An escalated action is still looked up for this long, in case its target comes back.
const escalatedLookups = 24 * action.Hour

// doubt records that an attempt has no answer. senderStopped is false while it may still be sent.
func (e *edit) doubt(why string, senderStopped bool) {
	if senderStopped {
		e.Attempt.StoppedAt, e.changed = e.now(), true
		if e.State == action.Unknown || e.State == action.Escalated && e.Preview.CanLookUp {
			e.schedule(e.now()) // absence can now be proven
		}
	}
	if e.State == action.Running {
		e.unknown(why)
	}
}

func (e *edit) unknown(why string) {
	e.Outcome.Error = action.Errorf(action.CodeOutcomeUnknown, "the write may or may not have been applied, and will not be sent again: %s", why)
	e.move(action.Unknown, e.now())
	e.log(evidence.About(e.Action, evidence.Unknown, ""))
	e.outdateReadings()
	if !e.Preview.CanLookUp {
		e.escalate("there is no way to look it up")
	}
}

func (e *edit) escalate(why string) {
	cause := action.Errorf(action.CodeOutcomeUnknown, "%s. A person has to resolve it: %s", e.Outcome.Error.Message, why)
	e.conclude(action.Escalated, action.Outcome{Basis: receipt.BasisGateway, Error: cause})
}

// recoverInterrupted deals with the attempts that this node's last process did not live to settle.
// The lock on the data directory proves that it is dead. Of no other node can that be known.
func (g *Gateway) recoverInterrupted(ctx context.Context) error {
	runIDs, err := g.store.Unanswered(ctx)
	return cmp.Or(err, g.changeAll(runIDs, func(e *edit) {
		switch {
		case e.Round.AwaitsInput != "" || e.Attempt.StoppedAt != 0 || e.State.Settled():
		case e.Sender == action.ByRunner && e.State == action.Running:
			e.renew() // its runner may be alive, and had nobody to report to
		case e.Sender != action.ByRunner && e.beganHere():
			e.doubt("the gateway was interrupted during the attempt", true)
		}
	}))
}

func (g *Gateway) changeAll(runIDs []string, apply func(*edit)) error {
	var group errgroup.Group
	group.SetLimit(duePerRound)
	for _, runID := range runIDs {
		group.Go(func() error {
			_, err := g.change(runID, func(e *edit) error {
				apply(e)
				return nil
			})
			return err
		})
	}
	return group.Wait()
}

// beganHere reports whether this node made the attempt. A gateway that is alone has no name:
// it made them all, and if its database has been moved, it has stopped.
func (e *edit) beganHere() bool {
	return e.node == "" || e.Attempt.Node == "" || e.Attempt.Node == e.node
}

// lookUp asks the target what became of an attempt, and records the answer.
func (g *Gateway) lookUp(ctx context.Context, a *action.Action) error {
	if a.Sender == action.ByRunner {
		return g.offerLookup(a.RunID)
	}
	asked := g.store.Now()
	performer, result, answer := g.askTarget(ctx, a)
	if answer != nil && ctx.Err() != nil {
		return nil // the gateway is stopping; the action stays due
	}
	return g.recordLookup(a, performer, asked, result, answer)
}

// askTarget makes a lookup of the gateway's own.
func (g *Gateway) askTarget(ctx context.Context, a *action.Action) (_ connector.Connector, result jsontext.Value, answer error) {
	performer, err := g.connectorOf(g.settings(), a)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.Plan.Timeout.Std())
	defer cancel()
	result, answer = performer.Lookup(ctx, a)
	return performer, result, answer
}

// recordLookup takes the answer of a lookup that began at asked.
func (g *Gateway) recordLookup(a *action.Action, performer connector.Connector, asked action.Time, result jsontext.Value, answer error) error {
	var found action.Outcome
	if answer == nil {
		found = applied(a, performer, result, receipt.BasisLookup)
	}
	_, err := g.change(a.RunID, func(e *edit) error {
		switch {
		case e.State == action.Succeeded:
		case answer == nil && !e.overtaken():
			e.conclude(action.Succeeded, found)
		case e.State == action.Failed:
			e.schedule(0)
		default:
			e.notFound(asked, answer)
		}
		return nil
	})
	return err
}

// overtaken reports whether a later undo of the same write has been attempted. A lookup cannot tell the two apart.
func (e *edit) overtaken() bool {
	if !e.IsCompensation() {
		return false
	}
	for _, request := range slices.Backward(e.forward().UndoRequests) {
		if request.RunID == e.RunID {
			break
		}
		later, err := e.tx.Action(request.RunID)
		if e.check(err); later != nil && later.WasSent() {
			return true
		}
	}
	return false
}

// notFound handles a lookup, begun at asked, that did not find the write.
func (e *edit) notFound(asked action.Time, answer error) {
	provenAt, senderStopped := e.AbsenceProvenAt()
	absent := errors.Is(answer, connector.ErrAbsent) && senderStopped
	if absent && asked >= provenAt {
		cause := action.Errorf(action.CodeNotApplied, "the target does not have the write, and it is too late for it to arrive")
		e.conclude(action.Failed, action.Outcome{Basis: receipt.BasisLookup, Error: cause})
		return
	}
	escalateAt := provenAt.Add(e.Plan.EscalateAfter)
	if !absent && e.State == action.Unknown && asked >= escalateAt {
		e.escalate(fmt.Sprintf("%d lookups have not told; the last: %v", e.Attempt.Lookups+1, answer))
	}

	next := e.now().Add(action.LookupPause(e.Attempt.Lookups))
	e.Attempt.Lookups++
	switch {
	case asked < provenAt:
		next = min(next, provenAt)
	case asked < escalateAt:
		next = min(next, escalateAt)
	case asked >= escalateAt.Add(escalatedLookups):
		next = 0
	}
	e.schedule(next)
}

// Reconcile has an unknown action looked up now. An attempt that was judged
// failed on its absence, or on a person's word, can be looked up again too.
func (g *Gateway) Reconcile(ctx context.Context, caller identity.Caller, runID string) (_ *action.Action, alreadyDue bool, _ error) {
	if err := Permit(caller, identity.ScopeReconcile); err != nil {
		return nil, false, err
	}
	a, err := g.changeFor(ctx, caller, runID, func(e *edit) error {
		mayHaveLanded := e.FailedWith(action.CodeNotApplied) || e.FailedWith(action.CodeResolvedFailed) && e.Preview.CanLookUp
		switch {
		case e.State == action.Escalated:
			return action.Errorf(action.CodeEscalated, "lookups could not tell what became of this action; a person has to resolve it")
		case e.State != action.Unknown && (!mayHaveLanded || e.PrunedAt != 0 || e.overtaken()):
			return action.Errorf(action.CodeNothingToReconcile, "there is nothing to look up: this action is %s", e.State)
		}
		if alreadyDue = e.DueAt != 0 && e.DueAt <= e.now(); !alreadyDue {
			e.schedule(e.now())
		}
		return nil
	})
	return a, alreadyDue, err
}

// Resolve settles an unknown or escalated action on the word of a person who has checked the target.
func (g *Gateway) Resolve(ctx context.Context, caller identity.Caller, runID string, r action.Resolution) (*action.Action, error) {
	if err := cmp.Or(Permit(caller, identity.ScopeApprove), r.Validate()); err != nil {
		return nil, err
	}
	a, err := g.find(ctx, caller, runID)
	if err != nil {
		return nil, err
	}
	outcome := action.Outcome{
		Basis: receipt.BasisPerson,
		Error: action.Errorf(action.CodeResolvedFailed, "%s found that it was not applied: %s", caller.Principal, r.Reason),
	}
	if r.Outcome == action.Succeeded {
		performer, _ := g.connectorOf(g.settings(), a) // without one, there is just no undo
		outcome = applied(a, performer, r.Result, receipt.BasisPerson)
	}
	outcome.Reviewer, outcome.Reason = caller.Principal, r.Reason

	return g.changeFor(ctx, caller, runID, func(e *edit) error {
		switch {
		case !e.State.InDoubt():
			return action.Errorf(action.CodeNotResolvable, "only an action whose outcome is unknown can be resolved; this one is %s", e.State)
		case caller.Principal == e.Proposer:
			return action.Errorf(action.CodeApprovalForbidden, "%s proposed this action, so someone else has to resolve it", caller.Principal)
		}
		e.conclude(r.Outcome, outcome)
		return nil
	})
}
