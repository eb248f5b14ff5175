package store

import (
	"writ.example/writ/internal/action"
)

// Rig gives a store that has not been used yet another clock, and lets commit stand
// around each commit, to make it fail before or after it is stored. It is for simulations.
func (s *Store) Rig(now func() action.Time, commit func(store func() error) error) {
	s.dialect = rigged{s.dialect, now, commit}
}

type rigged struct {
	dialect
	clock  func() action.Time
	around func(store func() error) error
}

func (r rigged) now() action.Time { return r.clock() }

func (r rigged) commit(on *SQL, list []statement, keys []string) error {
	return r.around(func() error { return r.dialect.commit(on, list, keys) })
}
