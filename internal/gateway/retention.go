package gateway

import (
	"context"
	"slices"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/await"
)

const (
	pruneInterval = time.Minute
	// prunedPerUpdate keeps retention from holding up the writes that arrive meanwhile.
	prunedPerUpdate = 100
)

func (s *scheduler) prune(ctx context.Context) {
	for ok := true; ok; ok = await.Sleep(ctx, pruneInterval) {
		if retention := s.g.Config().Retention; retention != 0 {
			if err := s.g.Prune(ctx, s.g.store.Now().Add(-retention)); err != nil {
				s.g.log.Error("cannot apply retention", "error", err)
			}
		}
	}
}

// Prune removes the arguments and results of the actions that ended before a time, and the missions that did.
func (g *Gateway) Prune(ctx context.Context, before action.Time) error {
	// A mission may yet need the results of its steps.
	before, err := g.store.OldestUnfinishedMission(ctx, before)
	for after := int64(0); err == nil && ctx.Err() == nil; {
		var next []*action.Action
		next, err = g.store.Unpruned(ctx, after, prunedPerUpdate)
		if len(next) == 0 || next[0].CreatedAt >= before {
			break
		}
		after = next[len(next)-1].Seq
		if next = slices.DeleteFunc(next, func(a *action.Action) bool { return !isOver(a, before) }); len(next) > 0 {
			err = g.store.Update(func(tx *store.Tx) error { return pruneActions(tx, next, before) })
		}
	}
	for removed := 1; removed > 0 && err == nil && ctx.Err() == nil; {
		err = g.store.Update(func(tx *store.Tx) (err error) {
			if removed, err = tx.PruneMissions(before, prunedPerUpdate/10); removed > 0 && err == nil {
				_, err = tx.Log(evidence.Entry{Event: evidence.Pruned, Detail: map[string]any{"before": before, "missionsAndIntents": removed}})
			}
			return err
		})
	}
	return err
}

func isOver(a *action.Action, before action.Time) bool {
	return a.State.Settled() && a.DueAt == 0 && !a.HasErrand() && a.UpdatedAt < before
}

func pruneActions(tx *store.Tx, candidates []*action.Action, before action.Time) error {
	var pruned []string
	for _, candidate := range candidates {
		a, err := tx.Action(candidate.RunID)
		if err != nil {
			return err
		}
		over := isOver(a, before)
		// An undo is checked against its write.
		for _, request := range a.UndoRequests {
			undo, err := tx.Action(request.RunID)
			if err != nil {
				return err
			}
			over = over && (undo == nil || isOver(undo, before))
		}
		if over {
			if pruned, err = append(pruned, a.RunID), tx.Prune(a); err != nil {
				return err
			}
		}
	}
	if pruned == nil {
		return nil
	}
	_, err := tx.Log(evidence.Entry{Event: evidence.Pruned, Detail: map[string]any{"before": before, "runIds": pruned}})
	return err
}
