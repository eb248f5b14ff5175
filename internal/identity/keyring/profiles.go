package keyring

import (
	"context"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
)

// Profile returns a principal's owner and groups.
func (r Keyring) Profile(ctx context.Context, tenant, principal string) (action.Profile, error) {
	return readProfile(ctx, r.store.SQL(), tenant, principal)
}

// Profile is [Keyring.Profile] under the write lock.
func (tx Tx) Profile(tenant, principal string) (action.Profile, error) {
	return readProfile(context.Background(), tx.SQL(), tenant, principal)
}

func readProfile(ctx context.Context, on *store.SQL, tenant, principal string) (p action.Profile, err error) {
	_, err = on.One(ctx, `SELECT profile FROM profiles WHERE tenant = $1 AND principal = $2`, []any{tenant, principal}, store.AsJSON{Into: &p})
	return p, err
}

// SetProfile replaces a principal's owner and groups, and logs that.
func (r Keyring) SetProfile(tenant, principal string, p action.Profile) error {
	if err := identity.CheckProfile(p); err != nil {
		return err
	}
	return r.update(func(tx Tx) error { return tx.setProfile(tenant, principal, p) })
}

func (tx Tx) setProfile(tenant, principal string, p action.Profile) error {
	encoded, err := json.Marshal(p)
	if err != nil {
		return err
	}
	tx.Exec(`INSERT INTO profiles (tenant, principal, profile) VALUES ($1, $2, $3)
		ON CONFLICT (tenant, principal) DO UPDATE SET profile = excluded.profile`, tenant, principal, encoded)
	_, err = tx.Log(evidence.Entry{Event: evidence.ProfileSet, Tenant: tenant, Detail: map[string]any{"principal": principal, "profile": p}})
	return err
}
