package store

import (
	"context"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
)

// Grants returns a tenant's live grants, the one that ends last first.
func (s *Store) Grants(ctx context.Context, tenant string) ([]*action.Grant, error) {
	return records[action.Grant](ctx, s.reads, `SELECT record FROM grants WHERE tenant = $1 AND live_until > $2 ORDER BY live_until DESC`, tenant, int64(s.Now()))
}

// Grants returns the live grants for a kind of call, the one that ends first first.
func (tx *Tx) Grants(tenant, kind string) ([]*action.Grant, error) {
	const query = `SELECT record FROM grants WHERE tenant = $1 AND kind = $2 AND live_until > $3 ORDER BY live_until`
	return records[action.Grant](context.Background(), tx.sql, query, tenant, kind, int64(tx.now))
}

// Grant returns a tenant's grant, live or not, or nil if there is none.
func (tx *Tx) Grant(tenant, id string) (g *action.Grant, err error) {
	_, err = tx.sql.One(context.Background(), `SELECT record FROM grants WHERE id = $1 AND tenant = $2`, []any{id, tenant}, AsJSON{Into: &g})
	return g, err
}

// SaveGrant stores a new or changed grant.
func (tx *Tx) SaveGrant(g *action.Grant) error {
	record, err := json.Marshal(g)
	var liveUntil action.Time
	if g.IsLive(tx.now) {
		liveUntil = g.ExpiresAt
	}
	tx.Exec(`INSERT INTO grants (id, tenant, kind, live_until, record) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET live_until = excluded.live_until, record = excluded.record`, g.ID, g.Tenant, g.Kind, int64(liveUntil), record)
	return err
}
