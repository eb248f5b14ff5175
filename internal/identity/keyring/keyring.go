// Package keyring stores who may do what: keys, members, passkeys, profiles and people's sessions.
package keyring

import (
	"writ.example/writ/internal/store"
)

// A Keyring is the keys in one store. It is safe for concurrent use.
type Keyring struct{ store *store.Store }

// Of returns the keyring in a store.
func Of(s *store.Store) Keyring { return Keyring{s} }

// A Tx is the keyring under the write lock.
type Tx struct{ *store.Tx }

// In returns the keyring as an update sees it.
func In(tx *store.Tx) Tx { return Tx{tx} }

func (r Keyring) update(change func(Tx) error) error {
	return r.store.Update(func(tx *store.Tx) error { return change(In(tx)) })
}
