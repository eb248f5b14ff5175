package mission

import (
	"context"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store"
)

// orphans returns the unfinished missions that no other live node runs, nor this one.
func orphans(ctx context.Context, s *store.Store) ([]string, error) {
	const query = `SELECT run_id FROM missions WHERE ended_at IS NULL AND node <> $1 AND node NOT IN (SELECT id FROM nodes WHERE alive_until > $2)`
	return store.Column[string](ctx, s.SQL(), query, s.Process(), int64(s.Now()))
}

// claimMission makes a runner of this process the mission's only one, unless another live node has it.
// With renews set, it only keeps a claim that it has: a runner that has lost one cannot trust its workers.
func claimMission(tx *store.Tx, runID, runner string, renews bool) (claimed bool, _ error) {
	var holder, node string
	var aliveUntil action.Time
	const query = `SELECT m.runner, m.node, COALESCE(n.alive_until, 0) FROM missions m LEFT JOIN nodes n ON n.id = m.node WHERE m.run_id = $1`
	_, err := tx.SQL().One(context.Background(), query, []any{runID}, &holder, &node, &aliveUntil)
	if err != nil || node != tx.Process() && aliveUntil > tx.Now() || renews && holder != runner {
		return false, err
	}
	if holder != runner {
		tx.Exec(`UPDATE missions SET runner = $1, node = $2 WHERE run_id = $3`, runner, tx.Process(), runID)
	}
	return true, nil
}

// holdsClaim reports whether a runner still has its claim.
func holdsClaim(tx *store.Tx, runID, runner string) (bool, error) {
	return tx.SQL().One(context.Background(), `SELECT runner FROM missions WHERE run_id = $1 AND runner = $2`, []any{runID, runner}, &runner)
}
