package keyring

import (
	"context"
	"slices"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
)

// This file keeps the provider's last word on whether a member is an approver. Writ hears that only when they sign in,
// and a Slack link would otherwise let them approve for ever without doing so.

// A standing is what a member's newest token of their own has said.
type standing struct {
	Approver bool        `json:"approver"`
	At       action.Time `json:"at"`
}

func standingTicket(keyPrefix string) ticket { return ticketOf("standing", keyPrefix) }

// NoteStanding keeps whether a person's own token makes them an approver, unless a newer one has been seen.
func (r Keyring) NoteStanding(ctx context.Context, m *identity.Member) error {
	id, said := standingTicket(m.KeyPrefix()), standing{slices.Contains(m.Roles, identity.Approver), m.IssuedAt}
	isNews := func(ctx context.Context, on *store.SQL) (bool, error) {
		known, err := readTicket[standing](ctx, on, id)
		if known == nil {
			return err == nil && said.Approver, err
		}
		return said.At >= known.At && said != *known, err
	}
	if news, err := isNews(ctx, r.store.SQL()); !news {
		return err
	}
	return r.update(func(tx Tx) error {
		if news, err := isNews(context.Background(), tx.SQL()); !news {
			return err
		}
		return tx.setTicket(id, said, tx.Now().Add(identity.StandingMemory))
	})
}

// isVouchedFor reports whether the last sign-in of a key's member was as an approver, and after since.
func isVouchedFor(ctx context.Context, on *store.SQL, key identity.Key, since action.Time) (bool, error) {
	known, err := readTicket[standing](ctx, on, standingTicket(key.MemberPrefix()))
	return known != nil && known.Approver && known.At > since, err
}
