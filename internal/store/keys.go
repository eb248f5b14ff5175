package store

import (
	"context"
	"database/sql"
	"fmt"

	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/x/invalid"
)

const selectKeys = `SELECT id, hash, tenant, principal, role, ssh_key, created_at, revoked_at, profile FROM api_keys LEFT JOIN profiles USING (tenant, principal) `

// Key returns an API key's record, or nil if there is none. It is shared: do not change it.
func (s *Store) Key(ctx context.Context, id string) (*identity.Key, error) {
	view, err := s.refresh(ctx)
	if err != nil {
		return nil, err
	}
	if key, ok := view.keys.Load(id); ok {
		return key.(*identity.Key), nil
	}
	keys, err := findKeys(ctx, s.reads, selectKeys+`WHERE id = $1`, id)
	if len(keys) == 0 || err != nil {
		return nil, err
	}
	view.keys.Store(id, &keys[0])
	return &keys[0], nil
}

// Keys returns the keys of all tenants, oldest first.
func (s *Store) Keys(ctx context.Context) ([]identity.Key, error) {
	return findKeys(ctx, s.reads, selectKeys+`ORDER BY created_at, id`)
}

// TenantKeys returns one tenant's keys by principal, the oldest of each first.
func (s *Store) TenantKeys(ctx context.Context, tenant string) ([]identity.Key, error) {
	return findKeys(ctx, s.reads, selectKeys+`WHERE tenant = $1 ORDER BY principal, created_at, id`, tenant)
}

// KeyIsLive reports whether a key exists and is not revoked.
func (tx *Tx) KeyIsLive(id string) (bool, error) {
	if tx.liveKeys[id] {
		return true, nil
	}
	live, err := tx.sql.one(context.Background(), `SELECT id FROM api_keys WHERE id = $1 AND revoked_at = 0`, []any{id}, &id)
	tx.liveKeys[id] = live
	return live, err
}

func findKeys(ctx context.Context, on *statements, query string, args ...any) (keys []identity.Key, err error) {
	err = on.each(ctx, query, args, func(rows *sql.Rows) error {
		var k identity.Key
		err := rows.Scan(&k.ID, &k.Hash, &k.Tenant, &k.Principal, &k.Role, &k.SSHKey, &k.CreatedAt, &k.RevokedAt, asJSON{&k.Profile})
		keys = append(keys, k)
		return err
	})
	return keys, err
}

// CreateKey makes an API key, logs that, and returns the key.
func (s *Store) CreateKey(tenant, principal string, role identity.Role) (secret string, key identity.Key, err error) {
	if secret, key, err = identity.NewKey(tenant, principal, role); err != nil {
		return "", key, err
	}
	return secret, key, s.Update(func(tx *Tx) error { return tx.addKey(key) })
}

func (tx *Tx) addKey(key identity.Key) error {
	if err := tx.refuseSecondName(key); err != nil {
		return err
	}
	return tx.insertKey(key)
}

func (tx *Tx) refuseSecondName(key identity.Key) error {
	member, err := tx.lookalike(key)
	if member != "" {
		return invalid.Errorf("", "%s may be %s, who signs in through the provider and must not count twice; use that name, or for somebody else one less like it", key.Principal, member)
	}
	return err
}

func (tx *Tx) insertKey(key identity.Key) error {
	tx.stageSQL(`INSERT INTO api_keys (id, hash, tenant, principal, role, ssh_key, created_at, revoked_at) VALUES ($1, $2, $3, $4, $5, $6, $7, 0)`,
		key.ID, key.Hash, key.Tenant, key.Principal, string(key.Role), key.SSHKey, int64(key.CreatedAt))
	_, err := tx.Log(evidence.Entry{Event: evidence.KeyCreated, Tenant: key.Tenant, Detail: key})
	return err
}

// EnrolSSHKey stores a key, unless somebody has it already: one person must not count as two.
func (s *Store) EnrolSSHKey(key identity.Key) error {
	return s.Update(func(tx *Tx) error {
		taken, err := tx.SSHKey(key.Tenant, key.SSHKey)
		if err != nil {
			return err
		}
		if taken != nil {
			return fmt.Errorf("%s has this key already, as %s", taken.Principal, taken.ID)
		}
		return tx.addKey(key)
	})
}

// SSHKey returns the record of a tenant's live SSH key, or nil.
func (tx *Tx) SSHKey(tenant, public string) (*identity.Key, error) {
	keys, err := findKeys(context.Background(), tx.sql, selectKeys+`WHERE tenant = $1 AND ssh_key = $2 AND ssh_key <> '' AND revoked_at = 0`, tenant, public)
	if len(keys) == 0 {
		return nil, err
	}
	return &keys[0], err
}

// RevokeKeys revokes the key with the given id, or every key of the tenant's principal by that name.
// That includes the agent which the principal has through the provider.
func (s *Store) RevokeKeys(tenant, idOrPrincipal string) (revoked []identity.Key, err error) {
	err = s.Update(func(tx *Tx) error {
		const where = `WHERE revoked_at = 0 AND (id = $1 OR tenant = $2 AND (principal = $1 OR principal = $3 AND id > $4 AND id < $5))`
		args := []any{idOrPrincipal, tenant, idOrPrincipal + identity.AgentSuffix, identity.SignOnPrefix, identity.SignOnPrefix + "~"}
		if revoked, err = findKeys(context.Background(), tx.sql, selectKeys+where, args...); err != nil {
			return err
		}
		if len(revoked) == 0 {
			return fmt.Errorf("no live key has the id %q, or that name in tenant %q", idOrPrincipal, tenant)
		}
		for n := range revoked {
			if err := tx.RevokeKey(&revoked[n], ""); err != nil {
				return err
			}
		}
		return nil
	})
	return revoked, err
}

// RevokeKey revokes a live key, and logs who did.
func (tx *Tx) RevokeKey(key *identity.Key, actor string) error {
	key.RevokedAt = tx.now
	tx.stage(func() { delete(tx.liveKeys, key.ID) })
	tx.stageSQL(`UPDATE api_keys SET revoked_at = $1 WHERE id = $2`, int64(key.RevokedAt), key.ID)
	_, err := tx.Log(evidence.Entry{Event: evidence.KeyRevoked, Tenant: key.Tenant, Actor: actor, Detail: key})
	return err
}
