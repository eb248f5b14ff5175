package keyring

import (
	"context"
	"database/sql"
	"fmt"

	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
)

const selectKeys = `SELECT id, hash, tenant, principal, role, ssh_key, created_at, revoked_at, profile FROM api_keys LEFT JOIN profiles USING (tenant, principal) `

// Key returns an API key's record, or nil if there is none. It is shared: do not change it.
func (r Keyring) Key(ctx context.Context, id string) (*identity.Key, error) {
	cache, err := r.store.Cache(ctx)
	if err != nil {
		return nil, err
	}
	if key, ok := cache.Load(id); ok {
		return key.(*identity.Key), nil
	}
	keys, err := findKeys(ctx, r.store.SQL(), selectKeys+`WHERE id = $1`, id)
	if len(keys) == 0 || err != nil {
		return nil, err
	}
	cache.Store(id, &keys[0])
	return &keys[0], nil
}

// Keys returns the keys of all tenants, oldest first.
func (r Keyring) Keys(ctx context.Context) ([]identity.Key, error) {
	return findKeys(ctx, r.store.SQL(), selectKeys+`ORDER BY created_at, id`)
}

// TenantKeys returns one tenant's keys by principal, the oldest of each first.
func (r Keyring) TenantKeys(ctx context.Context, tenant string) ([]identity.Key, error) {
	return findKeys(ctx, r.store.SQL(), selectKeys+`WHERE tenant = $1 ORDER BY principal, created_at, id`, tenant)
}

// KeyIsLive reports whether a key exists and is not revoked.
func (tx Tx) KeyIsLive(id string) (bool, error) {
	if tx.Memo()[liveKey(id)] == true {
		return true, nil
	}
	live, err := tx.SQL().One(context.Background(), `SELECT id FROM api_keys WHERE id = $1 AND revoked_at = 0`, []any{id}, &id)
	tx.Memo()[liveKey(id)] = live
	return live, err
}

// A liveKey is the id under which the writer remembers that a key is live.
type liveKey string

// forgetLive waits until the update's writes are made, since a read before that would still find the key.
func (tx Tx) forgetLive(id string) {
	tx.Then(func(func(string, ...any)) error {
		delete(tx.Memo(), liveKey(id))
		return nil
	})
}

func findKeys(ctx context.Context, on *store.SQL, query string, args ...any) (keys []identity.Key, err error) {
	err = on.Each(ctx, query, args, func(rows *sql.Rows) error {
		var k identity.Key
		err := rows.Scan(&k.ID, &k.Hash, &k.Tenant, &k.Principal, &k.Role, &k.SSHKey, &k.CreatedAt, &k.RevokedAt, store.AsJSON{Into: &k.Profile})
		keys = append(keys, k)
		return err
	})
	return keys, err
}

// CreateKey makes an API key, logs that, and returns the key.
func (r Keyring) CreateKey(tenant, principal string, role identity.Role) (secret string, key identity.Key, err error) {
	if secret, key, err = identity.NewKey(tenant, principal, role); err != nil {
		return "", key, err
	}
	return secret, key, r.update(func(tx Tx) error { return tx.addKey(key) })
}

func (tx Tx) addKey(key identity.Key) error {
	if err := tx.refuseSecondName(key); err != nil {
		return err
	}
	return tx.insertKey(key)
}

func (tx Tx) refuseSecondName(key identity.Key) error {
	member, err := tx.lookalike(key)
	if member != "" {
		return invalid.Errorf("", "%s may be %s, who signs in through the provider and must not count twice; use that name, or for somebody else one less like it", key.Principal, member)
	}
	return err
}

func (tx Tx) insertKey(key identity.Key) error {
	tx.Exec(`INSERT INTO api_keys (id, hash, tenant, principal, role, ssh_key, created_at, revoked_at) VALUES ($1, $2, $3, $4, $5, $6, $7, 0)`,
		key.ID, key.Hash, key.Tenant, key.Principal, string(key.Role), key.SSHKey, int64(key.CreatedAt))
	_, err := tx.Log(evidence.Entry{Event: evidence.KeyCreated, Tenant: key.Tenant, Detail: key})
	return err
}

// EnrolSSHKey stores a key, unless somebody has it already: one person must not count as two.
func (r Keyring) EnrolSSHKey(key identity.Key) error {
	return r.update(func(tx Tx) error {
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
func (tx Tx) SSHKey(tenant, public string) (*identity.Key, error) {
	keys, err := findKeys(context.Background(), tx.SQL(), selectKeys+`WHERE tenant = $1 AND ssh_key = $2 AND ssh_key <> '' AND revoked_at = 0`, tenant, public)
	if len(keys) == 0 {
		return nil, err
	}
	return &keys[0], err
}

// RevokeKeys revokes the key with the given id, or every key of the tenant's principal by that name.
// That includes the agent which the principal has through the provider.
func (r Keyring) RevokeKeys(tenant, idOrPrincipal string) (revoked []identity.Key, err error) {
	err = r.update(func(tx Tx) error {
		const where = `WHERE revoked_at = 0 AND (id = $1 OR tenant = $2 AND (principal = $1 OR principal = $3 AND id > $4 AND id < $5))`
		args := []any{idOrPrincipal, tenant, idOrPrincipal + identity.AgentSuffix, identity.SignOnPrefix, identity.SignOnPrefix + "~"}
		if revoked, err = findKeys(context.Background(), tx.SQL(), selectKeys+where, args...); err != nil {
			return err
		}
		if len(revoked) == 0 {
			return fmt.Errorf("no live key has the id %q, or that name in tenant %q", idOrPrincipal, tenant)
		}
		for n := range revoked {
			if err := tx.revoke(&revoked[n], ""); err != nil {
				return err
			}
		}
		links, err := tx.endSlackLinks(revoked, "")
		revoked = append(revoked, links...)
		return err
	})
	return revoked, err
}

// RevokeKey revokes a live key, and any Slack link that rests on it alone, and logs who did.
func (tx Tx) RevokeKey(key *identity.Key, actor string) error {
	if err := tx.revoke(key, actor); err != nil {
		return err
	}
	_, err := tx.endSlackLinks([]identity.Key{*key}, actor)
	return err
}

func (tx Tx) revoke(key *identity.Key, actor string) error {
	key.RevokedAt = tx.Now()
	tx.forgetLive(key.ID)
	tx.Exec(`UPDATE api_keys SET revoked_at = $1 WHERE id = $2`, int64(key.RevokedAt), key.ID)
	_, err := tx.Log(evidence.Entry{Event: evidence.KeyRevoked, Tenant: key.Tenant, Actor: actor, Detail: key})
	return err
}
