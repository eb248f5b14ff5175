package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/mcpconn"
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
	if _, err := g.appraise(ctx, a); err != nil {
		return nil, err
	}
	var stopped *action.Error
	err = g.store.Update(func(tx *store.Tx) error {
		e := &edit{Action: a, tx: tx}
		if stopped = e.killSwitch(); stopped != nil {
			e.log(evidence.Refusal(a, stopped))
		} else {
			e.Decision = e.capped(a)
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
	if err := cmp.Or(Permit(caller, identity.ScopePropose), envelope.Validate()); err != nil {
		return nil, err
	}
	digest, err := envelope.Digest(caller.Tenant)
	return &action.Action{
		RunID:       action.RunID(caller.Tenant, envelope.IdempotencyKey),
		Tenant:      caller.Tenant,
		Proposer:    caller.Principal,
		ProposerKey: caller.KeyID,
		Profile:     caller.Profile,
		Envelope:    envelope,
		Digest:      digest,
	}, err
}

// connectorOf returns the connector that serves an action's destination.
func (g *Gateway) connectorOf(c *config.Config, a *action.Action) (connector.Connector, error) {
	name, isServer := strings.CutPrefix(a.Envelope.Destination, action.ServerScheme)
	performer := mcpconn.Connector{Settings: c.Server(name), Pins: g.pins, MayRead: func(read action.Errand) bool {
		e := a.Envelope
		e.Tool, e.Args = read.Tool, read.Args
		decision, _ := decide(c, a, e, true)
		return decision.Effect == action.Allow
	}}
	if isServer && !a.Call.Wrapped {
		performer.Host = g.servers.Host(a.Tenant, name)
	}
	if performer.Host == nil && !a.Call.Wrapped {
		found, err := c.Connectors.At(a.Envelope.Destination)
		return g.traced(found), err
	}
	return performer, nil
}

// offering returns the connector that offers a new action's operation.
func (g *Gateway) offering(c *config.Config, a *action.Action) (connector.Connector, error) {
	if performer := c.Connectors.Offering(&a.Envelope); performer != nil {
		return g.traced(performer), nil
	}
	isServer := strings.HasPrefix(a.Envelope.Destination, action.ServerScheme)
	if performer, err := g.connectorOf(c, a); err == nil && isServer && (a.IsRelayed() || a.Envelope.EffectType == action.ToolCall) {
		return performer, nil
	}
	operations := c.Connectors.Operations()
	for _, host := range g.servers.Hosts(a.Tenant) {
		operations = append(operations, action.Operation{EffectType: action.ToolCall, Destination: action.ServerScheme + host.Server.Name, Tool: "any of that server's"})
	}
	return nil, connector.Refuse(&a.Envelope, operations)
}

// assess appraises a proposal that is meant to be carried out.
func (g *Gateway) assess(ctx context.Context, a *action.Action) (connector.Connector, error) {
	a.Trace = g.Monitor().TraceOf(ctx, a)
	performer, err := g.appraise(ctx, a)
	if err != nil {
		return performer, err
	}
	if passesAsRead(a) {
		g.Monitor().Decided(a)
		return performer, nil
	}
	return performer, g.roomToWait(ctx, a)
}

// appraise gives an action its plan, decision and preview, and returns its connector.
// Faulty arguments are an error. An operation that no connector offers is denied.
func (g *Gateway) appraise(ctx context.Context, a *action.Action) (connector.Connector, error) {
	c := g.config.Load()
	a.PolicySnapshotID = c.Policy.SnapshotID()
	performer, err := g.offering(c, a)
	if err == nil {
		a.Plan, err = performer.Validate(ctx, a)
	}
	if _, notOffered := errors.AsType[connector.NotOffered](err); notOffered {
		a.Decision = unavailable(c, err)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return performer, judge(ctx, c, performer, a, a)
}

// judge decides an action that has a plan. subject is the action whose arguments
// the rules see: for an undo that is the write, which says what is at stake.
func judge(ctx context.Context, c *config.Config, performer connector.Connector, a, subject *action.Action) (err error) {
	a.Trace = cmp.Or(a.Trace, toolset.Trace(ctx), subject.Trace)
	e := a.Envelope
	e.Args = subject.Envelope.Args
	if a.Decision, a.Charges = decide(c, a, e, a.Plan.ReadOnly); a.Decision.Effect == action.Deny || passesAsRead(a) {
		return nil
	}
	if a.Decision.Effect == action.RequireApproval && !a.IsRelayed() {
		a.Wiring = c.Wiring
	}
	a.Preview, err = performer.Preview(ctx, a)
	return err
}

// decide asks policy about an envelope from an action's proposer.
func decide(c *config.Config, a *action.Action, e action.Envelope, readOnly bool) (action.Decision, []action.Charge) {
	facts := policy.Facts{Principal: a.Proposer, Profile: a.Profile, Tenant: a.Tenant, Envelope: e, ReadOnly: readOnly, Now: time.Now()}
	decision, charges := c.Policy.DecideAndCharge(facts)
	mode := c.Mode(e.Destination)
	for n := range charges {
		charges[n].Mode = mode
	}
	return decision.Under(mode), charges
}

// passesAsRead reports whether a decided call is answered without an action being stored.
func passesAsRead(a *action.Action) bool {
	return a.IsRelayed() && a.Plan.ReadOnly && a.Decision.Effect != action.RequireApproval
}

func unavailable(c *config.Config, why error) action.Decision {
	return action.Decision{Effect: action.Deny, ID: action.Unavailable, Reason: why.Error(), PolicySnapshotID: c.Policy.SnapshotID()}
}

var errAltered = connector.NotOffered("the stored action no longer matches its digest")

// reassess returns a copy of a stored action with today's plan, decision and preview, and its
// connector. What can no longer run is denied, with the reason as its error if that has a code.
// An error means that this cannot be told just now.
func (g *Gateway) reassess(ctx context.Context, stored *action.Action) (_ *action.Action, performer connector.Connector, err error) {
	a := *stored
	if a.IsCompensation() {
		performer, err = g.rejudgeUndo(ctx, &a)
	} else if err = checkDigest(&a); err == nil {
		performer, err = g.appraise(ctx, &a)
	}
	_, faulty := errors.AsType[invalid.Issues](err)
	_, notOffered := errors.AsType[connector.NotOffered](err)
	if refusal, ok := errors.AsType[*action.Error](err); faulty || notOffered || ok && refusal.Code != action.CodeServerUnavailable {
		a.Decision, err = unavailable(g.config.Load(), err), nil
		a.Outcome.Error = refusal
	}
	return &a, performer, err
}

func checkDigest(a *action.Action) error {
	if !a.MatchesDigest(nil) {
		return errAltered
	}
	return nil
}

// rejudgeUndo leaves the plan alone: it comes from the write's, and not from today's configuration.
func (g *Gateway) rejudgeUndo(ctx context.Context, a *action.Action) (connector.Connector, error) {
	forward, err := g.store.Action(ctx, a.Compensates.RunID)
	if err != nil || forward == nil {
		return nil, cmp.Or[error](err, errAltered)
	}
	if !a.MatchesDigest(forward) {
		return nil, errAltered
	}
	c := g.config.Load()
	performer, err := g.connectorOf(c, a)
	if err != nil {
		return nil, err
	}
	return performer, judge(ctx, c, performer, a, forward)
}
