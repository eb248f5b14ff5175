package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/store/postings"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// The index is checked against a plain look at every action, as actions come and change and two processes index them.
func TestTheIndexAgreesWithTheActions(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	g.Stop()
	var stores [2]*store.Store
	for n := range stores {
		s, err := g.Home().OpenStore(t.Context())
		Check(t, err)
		defer s.Close()
		stores[n] = s
	}
	s, random := stores[0], rand.New(rand.NewPCG(1, 2))
	var all []*action.Action
	add := func(count int) {
		Check(t, s.Update(func(tx *store.Tx) error {
			for range count {
				a := &action.Action{RunID: action.RunID("t", fmt.Sprint(len(all))), Tenant: "t", State: []action.State{action.Succeeded, action.Running}[random.IntN(20)/19]}
				a.Proposer, a.CreatedAt = fmt.Sprint("bot-", random.IntN(12)), action.Time(1000+len(all))
				a.Session = fmt.Sprint("s-", len(all)%11)
				a.Envelope.Args = fmt.Appendf(nil, `{"amount":%d}`, random.IntN(50))
				if all = append(all, a); tx.Save(a) != nil {
					t.Error("cannot save")
				}
			}
			return nil
		}))
	}
	change := func() {
		for range 20 {
			n := random.IntN(len(all))
			Check(t, s.Update(func(tx *store.Tx) error {
				a, err := tx.Action(all[n].RunID)
				if err != nil {
					return err
				}
				a.State, a.UndoneBy, a.Envelope.Args = action.Succeeded, "run_undo", all[n].Envelope.Args
				all[n] = a
				return tx.Save(a)
			}))
		}
	}
	check := func(when string) {
		for _, q := range []action.Query{
			{Names: map[action.Field]string{action.FieldAgent: "bot-1"}}, {Statuses: []action.Status{action.Undone, "running"}},
			{Since: 1100, Until: 1150}, {Text: "amount: 4"}, {Text: "amount: 42 bot-1"}, {ID: "run_a"}, {Text: "nowhere"},
			{Text: "amount: 4*"}, {Text: "42"}, {Text: all[9].RunID[:12]},
			{Session: "s-1"},
		} {
			var want, got []string
			for _, a := range slices.Backward(all) {
				if (q.Session == "" || q.Session == a.Session) && q.Picks("t", a) && a.Holds(action.Words(q.Text), a.Envelope.Args) {
					want = append(want, a.RunID)
				}
			}
			q.Limit, q.Counted, q.Unmasked = 25, true, func(a *action.Action) jsontext.Value { return a.Envelope.Args }
			for more := true; more; more = q.Before != 0 {
				page, err := s.Find(t.Context(), "t", q)
				Check(t, err)
				if page.Exact {
					Equal(t, fmt.Sprint(when, ", the count of ", q), page.Count, len(want)-len(got))
				}
				for _, a := range page.Actions {
					got = append(got, a.RunID)
				}
				q.Before = page.Next
			}
			Equal(t, fmt.Sprint(when, ", ", q), fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	add(1)
	// The rest come much later, and straddle the end of a segment.
	skipTo(t, stores[1], 20*postings.SegmentSize-125)
	add(300)
	check("before any is indexed")
	Check(t, s.Index(t.Context()))
	check("once indexed")
	change()
	add(30)
	check("after changes")
	var indexers sync.WaitGroup
	for _, s := range stores {
		indexers.Go(func() {
			if err := s.Index(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	change()
	indexers.Wait()
	check("after changes during indexing")
	Check(t, s.Index(t.Context()))
	check("at the end")
	left, err := store.Column[string](t.Context(), s.SQL(), `SELECT DISTINCT state FROM history_queue JOIN actions USING (seq)`)
	Check(t, err)
	Equal(t, "what is left in the queue", fmt.Sprint(left), "[RUNNING]")
}

// skipTo has another tenant use up the numbers of actions. The store must hold exactly one.
func skipTo(t *testing.T, s *store.Store, seq int64) {
	Check(t, s.Update(func(tx *store.Tx) error {
		tx.Exec(`INSERT INTO actions (seq, run_id, tenant, state, progress) SELECT $1, 'run_other', 'other', state, progress FROM actions`, seq)
		return nil
	}))
}

func TestASearchForACommonWordPagesOnToOldActions(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	g.Stop()
	open := func() *store.Store {
		s, err := g.Home().OpenStore(t.Context())
		Check(t, err)
		t.Cleanup(func() { _ = s.Close() })
		return s
	}
	s, saved := open(), 0
	add := func(count int) {
		Check(t, s.Update(func(tx *store.Tx) (err error) {
			for end := saved + count; saved < end && err == nil; saved++ {
				a := &action.Action{RunID: action.RunID("t", fmt.Sprint(saved)), Tenant: "t", State: action.Succeeded}
				a.Envelope.Args = []byte(`{"customer":"acme"}`)
				err = tx.Save(a)
			}
			return err
		}))
	}
	add(1)
	skipTo(t, open(), 20*postings.SegmentSize)
	add(2100)
	Check(t, s.Index(t.Context()))

	q, found := action.Query{Text: "acme", Limit: 500, Unmasked: func(a *action.Action) jsontext.Value { return a.Envelope.Args }}, 0
	for more := true; more; more = q.Before != 0 {
		page, err := s.Find(t.Context(), "t", q)
		Check(t, err)
		found, q.Before = found+len(page.Actions), page.Next
	}
	Equal(t, "the matches", found, saved)
}

// A program that asks whether anything still runs looks at one page.
func TestOnlyASearchForTextGivesAnEmptyPageWithACursor(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	g.Stop()
	s, err := g.Home().OpenStore(t.Context())
	Check(t, err)
	defer s.Close()
	Check(t, s.Update(func(tx *store.Tx) error {
		// These are more than one search takes on while the index lacks them.
		for n := range 4100 {
			a := &action.Action{RunID: action.RunID("t", fmt.Sprint(n)), Tenant: "t", State: action.Succeeded}
			if a.Envelope.Args = []byte("{}"); n == 0 {
				a.State = action.Running
			}
			if err := tx.Save(a); err != nil {
				return err
			}
		}
		return nil
	}))
	page, err := s.Find(t.Context(), "t", action.Query{States: []action.State{action.Running}, Limit: 1})
	Check(t, err)
	Equal(t, "the actions that run", len(page.Actions), 1)
}
