package keyring

import (
	"context"
	"crypto/rand"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
)

func invitationTicket(secret string) ticket { return ticketOf("invitation", secret) }

// Invite stores an invitation, logs that, and returns its secret.
func (r Keyring) Invite(invitation identity.Invitation) (secret string, _ error) {
	key, err := invitation.Key("anyone", nil)
	if err != nil {
		return "", err
	}
	secret = rand.Text()
	return secret, r.update(func(tx Tx) error {
		if err := tx.refuseSecondName(key); err != nil {
			return err
		}
		if _, err := tx.Log(evidence.Entry{Event: evidence.Invited, Tenant: invitation.Tenant, Detail: invitation}); err != nil {
			return err
		}
		return tx.setTicket(invitationTicket(secret), invitation, tx.Now().Add(identity.InvitationLifetime))
	})
}

// Invitation returns the one that has the secret, if it can still be answered.
func (r Keyring) Invitation(ctx context.Context, secret string) (*identity.Invitation, error) {
	return findInvitation(ctx, r.store.SQL(), secret)
}

func findInvitation(ctx context.Context, on *store.SQL, secret string) (*identity.Invitation, error) {
	invitation, err := readTicket[identity.Invitation](ctx, on, invitationTicket(secret))
	overtaken := false
	if invitation != nil && invitation.Principal == "" {
		overtaken, err = hasApprover(ctx, on, invitation.Tenant)
	}
	if invitation != nil && !overtaken && err == nil {
		overtaken, err = revokedSince(ctx, on, invitation, secret)
	}
	if err == nil && (invitation == nil || overtaken) {
		err = action.Errorf(action.CodeUnauthenticated, "this link has been used, has expired, is older than a revoked key, or is for another gateway; writ enrol NAME makes a new one")
	}
	return invitation, err
}

// revokedSince reports whether a key of the invited person has been revoked since the link was made, which must not let them
// back in. For a first approver's link that is any approver's key.
func revokedSince(ctx context.Context, on *store.SQL, invitation *identity.Invitation, secret string) (bool, error) {
	const query = `SELECT k.id FROM api_keys k, tickets t WHERE t.id = $1 AND k.revoked_at > t.expires_at - $2
		AND k.tenant = $3 AND (k.principal = $4 OR $4 = '' AND k.role = $5) LIMIT 1`
	args := []any{string(invitationTicket(secret)), int64(identity.InvitationLifetime), invitation.Tenant, invitation.Principal, string(identity.Approver)}
	return on.One(ctx, query, args, new(string))
}

// CancelInvitation makes a link useless, if it is not already.
func (r Keyring) CancelInvitation(secret string) error {
	return r.update(func(tx Tx) error { tx.removeTicket(invitationTicket(secret)); return nil })
}

// HasApprover reports whether anybody in a tenant has a live approver's key, of any kind.
func (r Keyring) HasApprover(ctx context.Context, tenant string) (bool, error) {
	return hasApprover(ctx, r.store.SQL(), tenant)
}

func hasApprover(ctx context.Context, on *store.SQL, tenant string) (bool, error) {
	const query = `SELECT id FROM api_keys WHERE tenant = $1 AND role = $2 AND revoked_at = 0 LIMIT 1`
	return on.One(ctx, query, []any{tenant, string(identity.Approver)}, new(string))
}

// EnrolPasskey uses up an invitation. A credential or public key that has ever been enrolled is refused: one person must not count as two.
func (r Keyring) EnrolPasskey(secret, name string, passkey identity.Passkey) (key identity.Key, err error) {
	ctx := context.Background()
	err = r.update(func(tx Tx) error {
		invitation, err := findInvitation(ctx, tx.SQL(), secret)
		if err != nil {
			return err
		}
		if key, err = invitation.Key(name, passkey.CredentialID); err != nil {
			return invalid.Under(err)
		}
		taken, err := tx.SQL().One(ctx, `SELECT id FROM passkeys WHERE id = $1 OR public_key = $2`, []any{key.ID, []byte(passkey.PublicKey)}, new(string))
		if err != nil {
			return err
		}
		if taken {
			return invalid.Errorf("", "this passkey has been enrolled before")
		}
		tx.removeTicket(invitationTicket(secret))
		tx.Exec(`INSERT INTO passkeys (id, credential_id, public_key, site) VALUES ($1, $2, $3, $4)`,
			key.ID, []byte(passkey.CredentialID), []byte(passkey.PublicKey), passkey.Site)
		if err := tx.addKey(key); err != nil {
			return err
		}
		detail := map[string]any{"keyId": key.ID, "passkey": passkey}
		_, err = tx.Log(evidence.Entry{Event: evidence.PasskeyEnrolled, Tenant: key.Tenant, Actor: key.Principal, Detail: detail})
		return err
	})
	return key, err
}

// A LivePasskey is one that is not revoked, with its key.
type LivePasskey struct {
	identity.Passkey
	Key identity.Key
}

// Passkey returns nil if the credential is not enrolled, or has been revoked.
func (r Keyring) Passkey(ctx context.Context, credentialID []byte) (*LivePasskey, error) {
	return findPasskey(ctx, r.store.SQL(), credentialID)
}

// Passkey is [Keyring.Passkey] under the write lock.
func (tx Tx) Passkey(credentialID []byte) (*LivePasskey, error) {
	return findPasskey(context.Background(), tx.SQL(), credentialID)
}

func findPasskey(ctx context.Context, on *store.SQL, credentialID []byte) (*LivePasskey, error) {
	id := identity.PasskeyID(credentialID)
	keys, err := findKeys(ctx, on, selectKeys+`WHERE id = $1 AND revoked_at = 0`, id)
	if len(keys) == 0 || err != nil {
		return nil, err
	}
	p := &LivePasskey{Key: keys[0]}
	_, err = on.One(ctx, `SELECT credential_id, public_key, site FROM passkeys WHERE id = $1`, []any{id}, (*[]byte)(&p.CredentialID), (*[]byte)(&p.PublicKey), &p.Site)
	return p, err
}

// Credentials returns the ids of the newest live passkeys with a role at a site: one principal's, or with no name, everybody's.
func (r Keyring) Credentials(ctx context.Context, tenant, principal string, role identity.Role, site string, limit int) (ids [][]byte, err error) {
	const query = `SELECT p.credential_id FROM api_keys k JOIN passkeys p ON p.id = k.id
		WHERE k.tenant = $1 AND (k.principal = $2 OR $2 = '') AND k.role = $3 AND k.revoked_at = 0 AND p.site = $4 ORDER BY k.created_at DESC LIMIT $5`
	return store.Column[[]byte](ctx, r.store.SQL(), query, tenant, principal, string(role), site, limit)
}
