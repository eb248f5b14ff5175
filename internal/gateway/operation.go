package gateway

import (
	"cmp"
	"context"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/clip"
)

// callOperation is [Runner.Call] for a connector's operation. It has no key, like any
// tool call, and starts only on a call, but the gateway makes the write.
func (r Runner) callOperation(ctx context.Context, fresh *action.Action, request action.CallRequest) (_ *action.Ruling, err error) {
	if err := fingerprint(fresh); err != nil {
		return nil, err
	}
	watcher := r.g.store.Watch(fresh.RunID)
	defer watcher.Close()
	a := r.awaited(ctx, fresh, request.RunID)
	if a == nil {
		performer, fault := r.g.assess(ctx, fresh)
		if request.RunID != "" {
			// A reload has pointed the tool elsewhere. One call must not make two writes.
			fault = action.Errorf(action.CodeDenied, "the tool has changed while this call waited for %s", clip.Text(request.RunID, 128))
		}
		err = r.g.submit(ctx, fresh, performer, func(tx *store.Tx) (isNew bool, err error) {
			if a, err = earlierCall(tx, fresh, request); err != nil || a == nil {
				return true, cmp.Or(err, fault)
			}
			return false, nil
		})
	}
	if a = cmp.Or(a, fresh); err == nil && a.State == action.Admitted {
		a, err = r.g.release(ctx, a)
	}
	if err != nil {
		return nil, err
	}
	if a == fresh && a.State == action.Running {
		// Most writes end this soon, which saves asking again with all the arguments.
		return standing(r.g.follow(ctx, watcher, a, Wait{For: time.Second}), false), nil
	}
	return standing(a, a.RunID != fresh.RunID && request.RunID == ""), nil
}

// awaited returns the action that a call has waited for, if it is the call's own.
func (r Runner) awaited(ctx context.Context, fresh *action.Action, runID string) *action.Action {
	if runID == "" {
		return nil
	}
	if a, err := r.g.store.Action(ctx, runID); err == nil && isAwaited(a, fresh) {
		return a
	}
	return nil // the usual path meets any fault again
}

// release starts an admitted action for which a call has come, and returns it as it then stands.
func (g *Gateway) release(ctx context.Context, admitted *action.Action) (*action.Action, error) {
	slot := g.jobs.startAlone(ctx, admitted.RunID)
	if slot == nil {
		return admitted, ctx.Err()
	}
	var a *action.Action
	var send func()
	stored, err := g.store.Action(ctx, admitted.RunID)
	if err == nil {
		a, send, err = g.begin(ctx, stored)
	}
	go func() {
		defer slot.end()
		if send != nil {
			send()
		}
	}()
	return a, err
}
