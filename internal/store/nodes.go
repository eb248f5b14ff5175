package store

import (
	"context"

	"writ.example/writ/internal/action"
)

// nodeLease is how long a node that has fallen silent keeps its missions.
const nodeLease = 5 * action.Second

// Heartbeat says that this process is alive, and where other nodes reach it.
func (s *Store) Heartbeat(address string) error {
	return s.Update(func(tx *Tx) error {
		tx.Exec(`DELETE FROM nodes WHERE id = $1 OR alive_until < $2`, s.process, int64(tx.now))
		tx.Exec(`INSERT INTO nodes (id, address, alive_until) VALUES ($1, $2, $3)`, s.process, address, int64(tx.now.Add(nodeLease)))
		return nil
	})
}

// Leave lets other nodes take this one's work at once.
func (s *Store) Leave() error {
	return s.Update(func(tx *Tx) error {
		tx.Exec(`DELETE FROM nodes WHERE id = $1`, s.process)
		return nil
	})
}

// Process names this process among the nodes.
func (s *Store) Process() string { return s.process }

// NodeAddress returns where a live node serves, or "".
func (s *Store) NodeAddress(ctx context.Context, process string) (address string, err error) {
	_, err = s.reads.One(ctx, `SELECT address FROM nodes WHERE id = $1 AND alive_until > $2`, []any{process, int64(s.Now())}, &address)
	return address, err
}

// HasOtherNodes reports whether any other is alive.
func (s *Store) HasOtherNodes(ctx context.Context) (bool, error) {
	return s.reads.One(ctx, `SELECT id FROM nodes WHERE id <> $1 AND alive_until > $2`, []any{s.process, int64(s.Now())}, new(string))
}

// Process is [Store.Process].
func (tx *Tx) Process() string { return tx.store.process }
