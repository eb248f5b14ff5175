package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest/expect"
)

// A failingStore's commits fail while fails is set: after they are stored if lands is set too.
type failingStore struct {
	*store.Store
	fails, lands atomic.Bool
	stop         func() error
}

func openFailing(t *testing.T, dir string) *failingStore {
	opened, err := store.OpenSQLite(t.Context(), filepath.Join(dir, "writ.db"))
	Check(t, err)
	s := &failingStore{Store: opened}
	// The clock stands still, so that reads of one kind cannot be told apart.
	s.Rig(func() action.Time { return 1 }, func(commit func() error) error {
		if !s.fails.Load() {
			return commit()
		}
		if s.lands.Load() {
			return errors.Join(commit(), errors.New("the reply is lost"))
		}
		return errors.New("the disk is full")
	})
	s.stop, err = s.SpoolIn(filepath.Join(dir, "spool"))
	Check(t, err)
	t.Cleanup(func() { Check(t, errors.Join(s.stop(), s.Close())) })
	return s
}

func (s *failingStore) read() error {
	return s.LogLater(evidence.Decision(&action.Action{Tenant: "local"}, evidence.Read, "agent"))
}

func (s *failingStore) logged(t *testing.T) []string {
	entries, err := store.Column[string](t.Context(), s.SQL(), `SELECT idx FROM log`)
	Check(t, err)
	return entries
}

func TestReadsStopWithTheLogAndEachIsLoggedOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ lands, restarts bool }{
		"a lost commit": {}, "a lost reply": {lands: true},
		"a lost commit, and a restart": {restarts: true}, "a lost reply, and a restart": {lands: true, restarts: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := openFailing(t, dir)
			Check(t, errors.Join(s.read(), s.Flush()))

			s.fails.Store(true)
			s.lands.Store(c.lands)
			const passed = 300 // more than one update holds
			for range passed {
				Check(t, s.read()) // it does not wait, and so cannot know
			}
			Fails(t, s.Flush(), "300 reads have yet to be logged")
			s.lands.Store(false)
			Fails(t, s.read(), "the disk is full")

			if c.restarts {
				Fails(t, s.stop(), "logged at the next start")
				s = openFailing(t, dir)
			}
			s.fails.Store(false)
			Check(t, errors.Join(s.read(), s.Flush()))
			Equal(t, "entries", len(s.logged(t)), 1+passed+1)
			first, errFirst := s.Entry(t.Context(), 0)
			late, errLate := s.Entry(t.Context(), passed)
			Check(t, errors.Join(errFirst, errLate))
			late.Index = 0
			Equal(t, "a late entry is like any other", reflect.DeepEqual(late, first), true)
		})
	}
}

func TestReadsStopOnceAWriteHasFailed(t *testing.T) {
	t.Parallel()
	s := openFailing(t, t.TempDir())
	s.fails.Store(true)
	Fails(t, s.Ready(), "the disk is full")
	Fails(t, s.read(), "the disk is full")
}

func TestAHalfWrittenLineInASpoolIsNoRead(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const line = `{"index":0,"event":"read.decided","at":"2027-01-01T00:00:00.000Z"}`
	Check(t, os.WriteFile(filepath.Join(dir, "spool2"), []byte("                   \n"+line+"\n"+line), 0o600))
	Equal(t, "entries", len(openFailing(t, dir).logged(t)), 1)
}
