package gateway

import (
	"cmp"
	"context"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
)

// This file logs the calls of withheld and unknown tools, which get no decision.

// Refused logs a call that the relay has turned away.
func (r Runner) Refused(_ context.Context, refusal action.Refusal) error {
	if err := cmp.Or(Permit(r.caller, identity.ScopePropose), refusal.Validate()); err != nil {
		return err
	}
	return r.g.logRefusal(r.caller, refusal)
}

// refuseProposal returns err, and first logs it if it says that the tool is withheld.
func (g *Gateway) refuseProposal(caller identity.Caller, e action.Envelope, err error) error {
	if refusal, ok := action.RefusalOf(err, e.Destination, e.Tool); ok {
		return cmp.Or(g.logRefusal(caller, refusal), err)
	}
	return err
}

// logRefusal masks the names, since they are whatever the caller has sent.
func (g *Gateway) logRefusal(caller identity.Caller, refusal action.Refusal) error {
	m := g.Masker()
	refusal.Destination, refusal.Tool = m.Text(refusal.Destination), m.Text(refusal.Tool)
	return g.store.LogLater(evidence.Entry{Event: evidence.Refused, Tenant: caller.Tenant, Actor: caller.Principal, Detail: refusal})
}
