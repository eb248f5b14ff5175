package gateway

import (
	"context"
	"errors"

	"writ.example/writ/internal/action"
)

// rolloutPatience is how long an approved action waits for a node that has its connector.
const rolloutPatience = 2 * action.Minute

// errLeftToOthers says that this node lacks an action's connector, and another may have it.
var errLeftToOthers = errors.New("this node lacks the connector, and leaves the action to the others")

// leaveToOthers returns nil if this node should go on with an admitted action.
func (g *Gateway) leaveToOthers(ctx context.Context, a *action.Action) error {
	if !g.store.Shared() || g.store.Now() > a.UpdatedAt.Add(rolloutPatience) {
		return nil
	}
	find := g.offering
	if a.IsCompensation() {
		find = g.connectorOf
	}
	if _, lacking := find(g.settings(), a); lacking == nil {
		return nil
	}
	if others, err := g.store.HasOtherNodes(ctx); !others {
		return err
	}
	return errLeftToOthers
}
