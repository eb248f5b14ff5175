package gateway

import (
	"context"
	"slices"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/store"
)

// manages reports whether a caller may see and revoke a key: an admin any of the tenant's, and an approver their own.
func manages(caller identity.Caller, key identity.Key) bool {
	return key.Tenant == caller.Tenant && (caller.Has(identity.ScopeKill) || caller.Has(identity.ScopeApprove) && key.Principal == caller.Principal)
}

// Keys lists the keys that the caller may revoke, or once could.
func (g *Gateway) Keys(ctx context.Context, caller identity.Caller) ([]identity.Key, error) {
	keys, err := keyring.Of(g.store).TenantKeys(ctx, caller.Tenant)
	return slices.DeleteFunc(keys, func(key identity.Key) bool { return !manages(caller, key) }), err
}

// RevokeKey revokes an API key, SSH key or passkey. It is no error if that has been done already.
func (g *Gateway) RevokeKey(ctx context.Context, caller identity.Caller, id string) error {
	key, err := keyring.Of(g.store).Key(ctx, id)
	if err != nil {
		return err
	}
	if key == nil || !manages(caller, *key) {
		return action.Errorf(action.CodeScopeRequired, "there is no key %.80q that you may revoke", id)
	}
	return g.store.Update(func(tx *store.Tx) error {
		if live, err := keyring.In(tx).KeyIsLive(id); !live {
			return err
		}
		return keyring.In(tx).RevokeKey(new(*key), caller.Principal) // a copy, since the cached record is shared
	})
}
