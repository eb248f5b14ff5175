package keyring

import (
	"context"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
)

func sessionTicket(cookie string) ticket { return ticketOf("session", cookie) }

func failuresTicket(client string) ticket { return ticketOf("failures", client) }

// StartSession stores a session, and logs that.
func (r Keyring) StartSession(cookie string, session identity.Session) error {
	return r.update(func(tx Tx) error {
		caller := session.Caller
		_, err := tx.Log(evidence.Entry{Event: evidence.SignedIn, Tenant: caller.Tenant, Actor: caller.Principal, Detail: map[string]string{"keyId": caller.KeyID}})
		if err != nil {
			return err
		}
		return tx.setTicket(sessionTicket(cookie), session, session.ExpiresAt)
	})
}

// Session returns nil if the cookie has none, or it has lapsed, or the key that began it has been revoked.
func (r Keyring) Session(ctx context.Context, cookie string) (*identity.Session, error) {
	session, err := readTicket[identity.Session](ctx, r.store.SQL(), sessionTicket(cookie))
	if session == nil {
		return nil, err
	}
	key, err := r.Key(ctx, session.Caller.KeyID)
	if key == nil || key.RevokedAt != 0 {
		return nil, err
	}
	session.Caller.Profile = key.Profile // somebody who has left a group must not go on approving for it
	return session, nil
}

// EndSession forgets a session, if there is one.
func (r Keyring) EndSession(cookie string) error {
	return r.update(func(tx Tx) error { tx.removeTicket(sessionTicket(cookie)); return nil })
}

// SpendChallenge reports whether this is the first use of a challenge. It remembers that until the challenge expires.
func (r Keyring) SpendChallenge(challenge string, expiresAt action.Time) (first bool, err error) {
	id := ticketOf("challenge", challenge)
	err = r.update(func(tx Tx) error {
		spent, err := readTicket[bool](context.Background(), tx.SQL(), id)
		if first = spent == nil && action.Now() < expiresAt; !first || err != nil {
			return err
		}
		return tx.setTicket(id, true, expiresAt)
	})
	return first, err
}

// SignInFailures counts a client's recent failures.
func (r Keyring) SignInFailures(ctx context.Context, client string) (int, error) {
	return signInFailures(ctx, r.store.SQL(), client)
}

func signInFailures(ctx context.Context, on *store.SQL, client string) (int, error) {
	failures, err := readTicket[int](ctx, on, failuresTicket(client))
	if failures == nil {
		return 0, err
	}
	return *failures, err
}

// AddSignInFailure counts one more. All are forgotten when there has been none for as long as memory.
func (r Keyring) AddSignInFailure(client string, memory action.Duration) error {
	return r.update(func(tx Tx) error {
		failures, err := signInFailures(context.Background(), tx.SQL(), client)
		if err != nil {
			return err
		}
		return tx.setTicket(failuresTicket(client), failures+1, tx.Now().Add(memory))
	})
}
