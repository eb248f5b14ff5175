package sqlconn_test

import (
	"errors"
	"fmt"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func (s *shop) lookUp(w *write) string {
	w.Attempt.Nonce = "sent"
	found, err := s.connector.Lookup(s.Context(), w.Action)
	switch {
	case errors.Is(err, action.ErrRolledBack):
		return "rolled back"
	case errors.Is(err, action.ErrAbsent):
		return "absent"
	case err != nil:
		return "unknown"
	}
	return "found by " + string(found.Proof)
}

func TestTheServerSaysWhatBecameOfATransaction(t *testing.T) {
	s := newShop(t, orders)
	w := s.rehearse("DELETE FROM notes")
	Equal(t, "an open one", s.lookUp(w), "unknown")
	w.abandon()
	Equal(t, "one that was rolled back", s.lookUp(w), "rolled back")

	// A restored backup may have a waiting action that has run since, in another transaction.
	w.Attempt.Nonce = ""
	_, err := s.connector.Lookup(t.Context(), w.Action)
	Fails(t, err, "is not known")

	w = s.execute("DELETE FROM notes")
	s.run("INSERT INTO notes VALUES (1, 1)")
	Equal(t, "one that has committed", s.lookUp(w), "found by marker")
}

func TestAfterACrashTheRowsMustConfirmIt(t *testing.T) {
	t.Parallel()
	server := StartPostgres(t)
	s := newShopOn(t, server, orders+"CREATE TABLE own (id int); ALTER TABLE own OWNER TO $ROLE")
	// So the log on disk knows nothing of an open transaction, and its id is given out again.
	s.run("ALTER SYSTEM SET wal_writer_delay = '10s'")
	s.run("ALTER SYSTEM SET bgwriter_delay = '10s'")
	s.run("ALTER SYSTEM SET autovacuum = off")
	s.run("SELECT pg_reload_conf()")
	updated, deleted := s.execute("UPDATE customers SET spent = 1 WHERE id = 1"), s.execute("DELETE FROM notes WHERE id = 1")
	undone, err := s.rehearseUndo(s.execute("UPDATE customers SET spent = 2 WHERE id = 2"))
	Check(t, err)
	s.commit(undone)
	altered := s.execute("ALTER TABLE own ADD n int")

	lost := []*write{s.rehearse("UPDATE customers SET spent = 3 WHERE id = 3"), s.rehearse("INSERT INTO notes VALUES (7)"), s.rehearse("DELETE FROM notes WHERE id = 2")}
	Check(t, server.Crash())
	Check(t, server.Resume())
	for _, w := range lost {
		w.abandon()
	}
	s.admin = s.dial(s.adminURL)
	s.configure()
	for _, w := range lost {
		Equal(t, "a write that was open", s.lookUp(w), "rolled back")
	}
	// Others now get the same ids, and commit.
	for range 30 {
		s.run("UPDATE orders SET status = 'busy'")
	}
	for n, want := range []string{"rolled back", "absent", "rolled back"} {
		status := s.value(fmt.Sprintf("pg_xact_status('%s')", Field(lost[n].Plan.Where, "xid")))
		Equal(t, "what the server says of its id", status, "committed")
		Equal(t, string(lost[n].Envelope.Args), s.lookUp(lost[n]), want)
	}
	for w, want := range map[*write]string{updated: "found by marker", undone: "found by marker", deleted: "found by value", altered: "unknown"} {
		Equal(t, w.Preview.Summary, s.lookUp(w), want)
	}
}
