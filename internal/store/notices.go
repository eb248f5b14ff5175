package store

import (
	"context"
	"database/sql"

	"writ.example/writ/internal/action"
)

// NoticesKey is announced when a notice is added.
const NoticesKey = "notices"

// A Notice is a notification that has yet to be delivered on one channel.
type Notice struct {
	ID, Channel string
	Tries       int
	Body        []byte
}

// AddNotice queues a notice, in the same commit as the change that it tells of.
func (tx *Tx) AddNotice(n Notice) {
	tx.Exec(`INSERT INTO notices (id, channel, due_at, tries, body) VALUES ($1, $2, $3, 0, $4)`, n.ID, n.Channel, int64(tx.now), n.Body)
	tx.Announce(NoticesKey)
}

// NoticesDue returns, for each channel that has notices, when the first is due.
func (s *Store) NoticesDue(ctx context.Context) (map[string]action.Time, error) {
	due := map[string]action.Time{}
	return due, s.reads.Each(ctx, `SELECT channel, MIN(due_at) FROM notices GROUP BY channel`, nil, func(rows *sql.Rows) error {
		var channel string
		var at action.Time
		err := rows.Scan(&channel, &at)
		due[channel] = at
		return err
	})
}

// ClaimNotice returns a channel's longest overdue notice, or nil. Unless it is settled, it is due again after the lease.
func (s *Store) ClaimNotice(channel string, lease action.Duration) (claimed *Notice, err error) {
	err = s.Update(func(tx *Tx) error {
		n := &Notice{Channel: channel}
		const query = `SELECT id, tries, body FROM notices WHERE channel = $1 AND due_at <= $2 ORDER BY due_at LIMIT 1`
		found, err := tx.sql.One(context.Background(), query, []any{channel, int64(tx.now)}, &n.ID, &n.Tries, &n.Body)
		if found {
			claimed = n
			tx.Exec(`UPDATE notices SET due_at = $1, tries = tries + 1 WHERE id = $2`, int64(tx.now.Add(lease)), n.ID)
		}
		return err
	})
	return claimed, err
}

// SettleNotice makes a notice due again after a pause, or with none, removes it.
func (s *Store) SettleNotice(id string, pause action.Duration) error {
	return s.Update(func(tx *Tx) error {
		if pause == 0 {
			tx.Exec(`DELETE FROM notices WHERE id = $1`, id)
		} else {
			tx.Exec(`UPDATE notices SET due_at = $1 WHERE id = $2`, int64(tx.now.Add(pause)), id)
		}
		return nil
	})
}
