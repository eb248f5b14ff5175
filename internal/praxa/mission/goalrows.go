package mission

import (
	"context"
	"database/sql"

	"writ.example/writ/internal/store"
)

// A goalRow is a goal as it is stored.
type goalRow struct {
	ID, Tenant, Principal string
	// LogIndex orders goals by arrival.
	LogIndex int64
	// Awaits describes the mission that would take the goal up, and RunID is the one that has.
	Awaits, RunID string
	Record        []byte
}

// saveGoal stores a new goal.
func saveGoal(tx *store.Tx, g goalRow) {
	tx.Exec(`INSERT INTO goals (id, tenant, principal, log_index, awaits, run_id, record, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		g.ID, g.Tenant, g.Principal, g.LogIndex, store.OrNull(g.Awaits), store.OrNull(g.RunID), g.Record, int64(tx.Now()))
}

// takeUpOldestGoal gives a mission the oldest goal that awaits it, and reports whether there was one.
func takeUpOldestGoal(tx *store.Tx, awaits, runID string) (bool, error) {
	var id string
	found, err := tx.SQL().One(context.Background(), `SELECT id FROM goals WHERE awaits = $1 ORDER BY log_index LIMIT 1`, []any{awaits}, &id)
	if found {
		tx.Exec(`UPDATE goals SET awaits = NULL, run_id = $1 WHERE id = $2`, runID, id)
	}
	return found, err
}

// eachGoal calls each with the records of a principal's newest goals, and of their missions where they have one.
func eachGoal(ctx context.Context, s *store.Store, tenant, principal string, limit int, each func(goal, mission []byte) error) error {
	const query = `SELECT g.record, m.record FROM goals g LEFT JOIN missions m ON m.run_id = g.run_id
		WHERE g.tenant = $1 AND g.principal = $2 ORDER BY g.log_index DESC LIMIT $3`
	return s.SQL().Each(ctx, query, []any{tenant, principal, limit}, func(rows *sql.Rows) error {
		var goal, mission []byte
		if err := rows.Scan(&goal, &mission); err != nil {
			return err
		}
		return each(goal, mission)
	})
}
