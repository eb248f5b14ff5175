package store

import (
	"context"

	"writ.example/writ/internal/action"
)

// A reading is a meter after its newest charge. Totals may wrap around; their differences stay right.
type reading struct{ at, n, total int64 }

func (tx *Tx) readMeter(meter string) (r reading, err error) {
	var amount int64
	const query = `SELECT charged_at, n, total_before, amount FROM charges WHERE meter = $1 ORDER BY charged_at DESC, n DESC LIMIT 1`
	_, err = tx.sql.One(context.Background(), query, []any{meter}, &r.at, &r.n, &r.total, &amount)
	r.total += amount
	return r, err
}

// Exceeds reports whether a charge would take its meter past the cap.
func (tx *Tx) Exceeds(c action.Charge) (bool, error) {
	var first int64
	const query = `SELECT total_before FROM charges WHERE meter = $1 AND charged_at > $2 ORDER BY charged_at, n LIMIT 1`
	found, err := tx.sql.One(context.Background(), query, []any{c.Meter, int64(tx.now.Add(-c.Per))}, &first)
	if !found || err != nil {
		return c.Amount > c.Max, err
	}
	newest, err := tx.readMeter(c.Meter)
	used := newest.total - first
	return used < 0 || used > c.Max-c.Amount, err
}

// Charge adds to a meter, in the same commit as the update's other writes.
func (tx *Tx) Charge(c action.Charge) error {
	newest, err := tx.readMeter(c.Meter)
	// A clock that is set back must not put the row before older ones.
	tx.Exec(`INSERT INTO charges (meter, charged_at, n, total_before, amount) VALUES ($1, $2, $3, $4, $5)`,
		c.Meter, max(int64(tx.now), newest.at), newest.n+1, newest.total, c.Amount)
	return err
}
