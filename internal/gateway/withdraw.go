package gateway

import (
	"context"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
)

// Withdraw fails the caller's own action if it has not been sent, so that no
// later approval can start it. Any other action is returned as it is.
func (g *Gateway) Withdraw(ctx context.Context, caller identity.Caller, runID, reason string) (*action.Action, error) {
	return g.changeFor(ctx, caller, runID, func(e *edit) error {
		if e.Proposer == caller.Principal && e.State.Waits() {
			e.refuse(action.Errorf(action.CodeWithdrawn, "%s withdrew it: %s", caller.Principal, reason))
		}
		return nil
	})
}
