package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/policy"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/toolset"
)

// Simulate says what would become of a proposal. The decision is logged; no action is stored.
func (g *Gateway) Simulate(ctx context.Context, caller identity.Caller, envelope action.Envelope) (*action.Action, error) {
	a, err := newAction(caller, envelope)
	if err != nil {
		return nil, err
	}
	a.Simulated = true
	performer, err := g.decide(ctx, a)
	if err != nil {
		return nil, g.refuseProposal(caller, envelope, err)
	}
	abandon(performer)
	var stopped *action.Error
	err = g.store.Update(func(tx *store.Tx) error {
		e := &edit{Action: a, tx: tx}
		if stopped = e.killSwitch(); stopped != nil {
			e.log(evidence.Refusal(a, stopped))
		} else {
			e.Decision = e.finalDecision(a)
			e.log(evidence.Decision(a, evidence.Simulated, caller.Principal))
		}
		return e.err
	})
	if err == nil && stopped != nil {
		return nil, stopped
	}
	return a, err
}

// newAction checks a proposal's form and names it.
func newAction(caller identity.Caller, envelope action.Envelope) (*action.Action, error) {
	if err := Permit(caller, identity.ScopePropose); err != nil {
		return nil, err
	}
	a, err := action.New(caller.Tenant, envelope)
	if err != nil {
		return nil, err
	}
	a.Proposer, a.ProposerKey, a.Profile = caller.Principal, caller.KeyID, caller.Profile
	a.Sender, a.Trigger = action.ByGateway, action.OnSchedule
	return a, nil
}

// decideNew decides a proposal that is meant to be carried out.
func (g *Gateway) decideNew(ctx context.Context, a *action.Action) (connector.Connector, error) {
	a.Trace = g.Monitor().TraceOf(ctx, a)
	performer, err := g.decide(ctx, a)
	if err == nil && passesAsRead(a) {
		g.Monitor().Decided(a)
	}
	return performer, err
}

// decide gives an action its plan, decision and preview, and returns its connector.
// Faulty arguments are an error. An operation that no connector offers is denied.
func (g *Gateway) decide(ctx context.Context, a *action.Action) (connector.Connector, error) {
	c := g.settings()
	a.PolicySnapshotID, a.ReadAt = c.Policy.SnapshotID(), g.store.Position()
	if a.Readings != nil && len(*a.Readings) > 0 {
		a.ReadAt = (*a.Readings)[0].Position
	}
	performer, err := g.offering(c, a)
	// To plan a call that the gateway would send, it has to start the server.
	if err == nil && a.Sender == action.ByGateway && strings.HasPrefix(a.Envelope.Destination, action.ServerScheme) && c.rulesOut(proposerOf(a), a.Envelope, nil) {
		a.Decision, a.Charges = askPolicy(c, a, a.Envelope, action.Plan{})
		return performer, nil
	}
	shown := a.Plan
	if err == nil {
		a.Plan, err = performer.Validate(ctx, a)
	}
	if a.IsConnectorRead() {
		a.Plan.Repeatable = true
	} else if err == nil && a.Sender == action.ByGateway && a.Call.Reads {
		err = invalid.Errorf("tool", "is a write, and was called as a read")
	}
	if err == nil && !a.Plan.ReadOnly {
		err = c.checkUnmasked("args", a.Envelope.Args)
	}
	if err == nil {
		err = g.doubtPresumption(ctx, a)
	}
	if err == nil {
		performer, err = g.rehearse(ctx, c, performer, a, a.Envelope, shown)
	}
	if _, notOffered := errors.AsType[connector.NotOffered](err); notOffered {
		a.Decision = unavailable(c, err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	err = decidePlanned(ctx, c, performer, a, a)
	// Nobody's rows stay locked while a write is put in the inbox.
	if a.Seq == 0 && a.Decision.Effect != action.Allow {
		performer = abandon(performer)
	}
	return performer, err
}

// decidePlanned decides an action that has a plan. subject is the action whose arguments
// the rules see: for an undo that is the write, which says what is at stake.
func decidePlanned(ctx context.Context, c *Settings, performer connector.Connector, a, subject *action.Action) (err error) {
	a.Trace = cmp.Or(a.Trace, toolset.Trace(ctx), subject.Trace)
	e := a.Envelope
	e.Args = subject.Envelope.Args
	a.Decision, a.Charges = askPolicy(c, a, e, a.Plan)
	if a.Decision.Effect == action.Deny || passesAsRead(a) {
		return nil
	}
	if a.Decision.Effect.Holds() && a.Sender == action.ByGateway {
		a.Wiring = c.Wiring
	}
	a.Preview, err = performer.Preview(ctx, a)
	return err
}

// askPolicy asks policy about an envelope from an action's proposer.
func askPolicy(c *Settings, a *action.Action, e action.Envelope, plan action.Plan) (action.Decision, []action.Charge) {
	decision, charges := c.Policy.DecideAndCharge(factsOf(a, e, plan))
	mode := c.Mode(e.Destination)
	for n := range charges {
		charges[n].Mode = mode
	}
	return decision.Under(mode), charges
}

func factsOf(a *action.Action, e action.Envelope, plan action.Plan) policy.Facts {
	return policy.Facts{
		Principal: a.Proposer, Profile: a.Profile, Tenant: a.Tenant, Envelope: e,
		ReadOnly: plan.ReadOnly, Undoable: new(plan.Undoable), Reach: a.Call.Reach, Impact: plan.Impact, Now: time.Now(),
	}
}

// passesAsRead reports whether a decided call is answered without an action being stored.
func passesAsRead(a *action.Action) bool {
	return (a.Sender != action.ByGateway || a.Trigger == action.OnCall) && a.Plan.ReadOnly && !a.Decision.Effect.Holds()
}

func unavailable(c *Settings, why error) action.Decision {
	return action.Decision{Effect: action.Deny, ID: action.Unavailable, Reason: why.Error(), PolicySnapshotID: c.Policy.SnapshotID()}
}

var errAltered = connector.NotOffered("the stored action no longer matches its digest")

// decideAgain gives a bid a copy of a stored action with today's plan, decision and preview, and its
// connector. What can no longer run is denied, with the reason as its error if that has a code.
// An error means that this cannot be told just now.
func (g *Gateway) decideAgain(ctx context.Context, stored *action.Action, b *bid) (err error) {
	b.today = new(*stored)
	if stored.IsCompensation() {
		b.performer, err = g.decideUndoAgain(ctx, b.today)
	} else if err = checkDigest(stored); err == nil {
		b.performer, err = g.decide(ctx, b.today)
	}
	_, faulty := errors.AsType[invalid.Issues](err)
	_, notOffered := errors.AsType[connector.NotOffered](err)
	refusal, refused := errors.AsType[*action.Error](err)
	// A runner makes the check of an undo once. The gateway can try its own again.
	if faulty || notOffered || refused && (refusal.Code != action.CodeServerUnavailable || stored.Sender == action.ByRunner) {
		b.today.Decision, b.today.Outcome.Error, err = unavailable(g.settings(), err), refusal, nil
	}
	if err == nil && b.today.Decision.ID == action.Unavailable {
		return g.leaveToOthers(ctx, b.today)
	}
	return err
}

func checkDigest(a *action.Action) error {
	if !a.MatchesDigest(nil) {
		return errAltered
	}
	return nil
}

// decideUndoAgain leaves the plan alone: it comes from the write's, and not from today's configuration.
func (g *Gateway) decideUndoAgain(ctx context.Context, a *action.Action) (connector.Connector, error) {
	forward, err := g.store.Action(ctx, a.Compensates.RunID)
	if err != nil || forward == nil {
		return nil, cmp.Or[error](err, errAltered)
	}
	if !a.MatchesDigest(forward) {
		return nil, errAltered
	}
	c := g.settings()
	performer, err := g.connectorOf(c, a)
	if err != nil {
		return nil, err
	}
	return g.decideUndo(ctx, c, performer, a, forward)
}
