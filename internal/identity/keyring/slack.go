package keyring

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
)

// LinkSlackUser lets a Slack user act as one of a tenant's approvers. They can be only one: one person must not count as two.
func (r Keyring) LinkSlackUser(tenant, principal string, user identity.SlackUser) (identity.Key, error) {
	key, err := user.NewKey(tenant, principal)
	if err != nil {
		return key, err
	}
	err = r.update(func(tx Tx) error {
		ctx := context.Background()
		switch taken, err := slackLink(ctx, tx.SQL(), tenant, user); {
		case err != nil:
			return err
		case taken != nil && taken.Principal == principal:
			key = *taken
			return nil
		case taken != nil:
			return fmt.Errorf("this Slack user is linked to %s already; `writ keys revoke %s` ends that", taken.Principal, taken.ID)
		}
		own, _, err := approverKeys(ctx, tx.SQL(), tenant, principal)
		if err != nil {
			return err
		}
		if len(own) == 0 {
			return fmt.Errorf("the tenant %[1]s has no approver named %[2]s; they have to sign in first, or get a key with `writ keys create %[2]s --role approver`", tenant, principal)
		}
		return tx.addKey(key)
	})
	return key, err
}

// ErrSignInDue means that somebody is an approver only on the provider's word, and that Writ has no recent word that says so.
var ErrSignInDue = errors.New("they have not lately signed in as an approver")

// SlackApprover returns the key that links a Slack user to an approver, or nil if there is none.
// Somebody who has only a sign-on must have used it within signInEvery, since the provider may have removed them since.
func (r Keyring) SlackApprover(ctx context.Context, tenant string, user identity.SlackUser, signInEvery action.Duration) (*identity.Key, error) {
	on := r.store.SQL()
	link, err := slackLink(ctx, on, tenant, user)
	if link == nil {
		return nil, err
	}
	own, _, err := approverKeys(ctx, on, tenant, link.Principal)
	if len(own) == 0 || err != nil {
		return nil, err
	}
	for _, key := range own {
		if !identity.IsSignOn(key.ID) {
			return link, nil
		}
		switch vouched, err := isVouchedFor(ctx, on, key, action.Now().Add(-signInEvery)); {
		case err != nil:
			return nil, err
		case vouched:
			return link, nil
		}
	}
	return nil, ErrSignInDue
}

func slackLink(ctx context.Context, on *store.SQL, tenant string, user identity.SlackUser) (*identity.Key, error) {
	keys, err := findKeys(ctx, on, selectKeys+`WHERE id > $1 AND id < $2 AND tenant = $3 AND revoked_at = 0`, user.KeyPrefix(), user.KeyPrefix()+"~", tenant)
	if len(keys) == 0 || err != nil {
		return nil, err
	}
	return &keys[0], nil
}

// approverKeys returns the live keys with which somebody could approve without Slack, and their Slack links.
func approverKeys(ctx context.Context, on *store.SQL, tenant, principal string) (own, links []identity.Key, _ error) {
	const where = `WHERE tenant = $1 AND principal = $2 AND role = $3 AND revoked_at = 0 AND ssh_key = ''`
	keys, err := findKeys(ctx, on, selectKeys+where, tenant, principal, string(identity.Approver))
	for _, key := range keys {
		if identity.IsSlack(key.ID) {
			links = append(links, key)
		} else {
			own = append(own, key)
		}
	}
	return own, links, err
}

// endSlackLinks revokes the links of whoever is losing their last other key as an approver, and returns them.
// A link that only lay idle would keep its approvals, and would work again for the next holder of the name.
func (tx Tx) endSlackLinks(going []identity.Key, actor string) (ended []identity.Key, _ error) {
	isGoing := func(key identity.Key) bool {
		return slices.ContainsFunc(slices.Concat(going, ended), func(other identity.Key) bool { return other.ID == key.ID })
	}
	for _, key := range going {
		own, links, err := approverKeys(context.Background(), tx.SQL(), key.Tenant, key.Principal)
		if err != nil {
			return nil, err
		}
		if len(slices.DeleteFunc(own, isGoing)) > 0 {
			continue
		}
		for _, link := range slices.DeleteFunc(links, isGoing) {
			if err := tx.revoke(&link, actor); err != nil {
				return nil, err
			}
			ended = append(ended, link)
		}
	}
	return ended, nil
}
