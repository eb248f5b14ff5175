package mission

import (
	"context"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/praxa/memory"
	"writ.example/writ/internal/store"
)

// OldestUnfinished returns when it was created, or fallback if that is earlier or there is none.
func OldestUnfinished(ctx context.Context, s *store.Store, fallback action.Time) (created action.Time, err error) {
	_, err = s.SQL().One(ctx, `SELECT COALESCE(MIN(created_at), $1) FROM missions WHERE ended_at IS NULL`, []any{int64(fallback)}, &created)
	return min(created, fallback), err
}

// pruneSome removes up to limit of the missions that ended before a time, with their summaries, and of the intents from then that none took up.
// The answers to their requests stay, and with them their idempotency keys.
func pruneSome(tx *store.Tx, before action.Time, limit int) (removed int, _ error) {
	ctx := context.Background()
	runIDs, err := store.Column[string](ctx, tx.SQL(), `SELECT run_id FROM missions WHERE ended_at < $1 LIMIT $2`, int64(before), limit)
	if err != nil {
		return 0, err
	}
	for _, runID := range runIDs {
		for _, table := range []string{"missions", "mission_plans", "mission_events", "goals"} {
			tx.Exec(`DELETE FROM `+table+` WHERE run_id = $1`, runID)
		}
		if err := memory.ForgetSummary(tx, runID); err != nil {
			return 0, err
		}
	}
	goals, err := store.Column[string](ctx, tx.SQL(), `SELECT id FROM goals WHERE run_id IS NULL AND created_at < $1 LIMIT $2`, int64(before), limit)
	for _, id := range goals {
		tx.Exec(`DELETE FROM goals WHERE id = $1`, id)
	}
	return len(runIDs) + len(goals), err
}

// Prune removes the missions that ended before a time, a few at a time, so that it holds up no write.
func Prune(ctx context.Context, s *store.Store, before action.Time) (err error) {
	for removed := 1; removed > 0 && err == nil && ctx.Err() == nil; {
		err = s.Update(func(tx *store.Tx) (err error) {
			if removed, err = pruneSome(tx, before, 10); removed > 0 && err == nil {
				_, err = tx.Log(evidence.Entry{Event: evidence.Pruned, Detail: map[string]any{"before": before, "missionsAndIntents": removed}})
			}
			return err
		})
	}
	return err
}
