package store

import (
	"context"
	"database/sql"

	"writ.example/writ/internal/action"
)

// Unpruned returns the next actions after a Seq that still have their arguments, without those and their results.
func (s *Store) Unpruned(ctx context.Context, after int64, limit int) (actions []*action.Action, err error) {
	const query = `SELECT seq, record FROM action_args JOIN actions USING (seq) WHERE seq > $1 ORDER BY seq LIMIT $2`
	err = s.reads.Each(ctx, query, []any{after, limit}, func(rows *sql.Rows) error {
		a := &action.Action{}
		actions = append(actions, a)
		var seq int64
		err := rows.Scan(&seq, AsJSON{Into: a})
		a.Seq = seq
		return err
	})
	return actions, err
}

// Prune removes an action's arguments and result. Its row stays, and with it its idempotency key.
func (tx *Tx) Prune(a *action.Action) error {
	a.Prune(tx.now)
	tx.Exec(`DELETE FROM action_args WHERE seq = $1`, a.Seq)
	tx.Exec(`UPDATE action_terms SET terms = $1 WHERE seq = $2`, termsOf(a), a.Seq)
	return tx.Save(a)
}
