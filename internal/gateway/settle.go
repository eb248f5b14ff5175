package gateway

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/store"
	"writ.example/writ/receipt"
)

// settlement returns the edit that records what came of an attempt. It does the slow part before any lock is taken.
// A runner's report may come late: it then settles a doubt, and corrects a failure that was only inferred.
func (g *Gateway) settlement(a *action.Action, performer connector.Connector, result jsontext.Value, err error) func(*edit) {
	failure, failed := errors.AsType[*connector.Failure](err)
	state, outcome := action.Failed, action.Outcome{}
	switch {
	case failed:
		if outcome.Error, outcome.Result = failure.Cause, failure.Result; outcome.Result != nil {
			outcome.ResultDigest, _ = receipt.Digest(outcome.Result) // a result is valid JSON
		}
	case err != nil:
		return func(e *edit) { e.doubt(err.Error(), true) }
	default:
		state, outcome = action.Succeeded, applied(a, performer, result, receipt.BasisReply)
	}
	if outcome.Basis = replyBasis(a); failed && !failure.Sent && a.Sender != action.ByRunner {
		outcome.Basis = receipt.BasisGateway
	}
	expected := g.draftReceipt(*a, state, outcome)
	return func(e *edit) {
		if e.State != action.Succeeded && e.State != state {
			e.draft = expected
			e.conclude(state, outcome)
		}
	}
}

// recordOutcome keeps trying while the database is away, since nobody else knows the outcome.
func (g *Gateway) recordOutcome(runID string, settle func(*edit)) {
	for {
		_, err := g.change(runID, func(e *edit) error {
			settle(e)
			return nil
		})
		if err == nil || errors.Is(err, store.ErrClosed) {
			return
		}
		g.log.Error("cannot record an outcome; trying again", "runId", runID, "error", err)
		time.Sleep(retryPause)
	}
}

// applied returns the outcome of a write that took effect, with its undo if it has one.
func applied(a *action.Action, performer connector.Connector, result jsontext.Value, basis receipt.Basis) action.Outcome {
	done := *a
	done.Outcome = action.Outcome{Basis: basis, Result: result}
	done.Outcome.ResultDigest, _ = receipt.Digest(result) // a result is valid JSON
	if performer != nil && a.Preview.CanUndo {
		if undo, _, err := performer.Compensate(&done, nil); err == nil {
			done.Outcome.Undo = &undo
		}
	}
	return done.Outcome
}

// replyBasis says whose word the target's reply is.
func replyBasis(a *action.Action) receipt.Basis {
	if a.Sender == action.ByRunner {
		return receipt.BasisRunner
	}
	return receipt.BasisReply
}
