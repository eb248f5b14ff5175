package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
)

const selectAction = `SELECT seq, record, result, args FROM actions LEFT JOIN action_args USING (seq) `

// Action returns an action, or nil if there is none.
func (s *Store) Action(ctx context.Context, runID string) (*action.Action, error) {
	return findAction(ctx, s.reads, selectAction+`WHERE run_id = $1`, runID)
}

// Action returns an action without its arguments, or nil if there is none.
func (tx *Tx) Action(runID string) (*action.Action, error) {
	if a, known := tx.cached(runID); known {
		return a.Clone(), nil
	}
	// Every action that this batch has saved is cached, so the writes that are held back can stay so.
	var a *action.Action
	err := tx.sql.eachUnflushed(selectBare+`WHERE run_id = $1`, []any{runID}, func(rows *sql.Rows) (err error) {
		a, err = scanAction(rows)
		return err
	})
	return a, err
}

const selectBare = `SELECT seq, record, result, NULL FROM actions `

// prefetch reads, in one query, the actions that a batch will ask for.
func (b *batch) prefetch(runIDs []string) error {
	if len(runIDs) < 2 {
		return nil
	}
	for _, runID := range runIDs {
		b.actions[runID] = nil
	}
	condition, arg := b.store.dialect.among(runIDs)
	err := b.sql.eachUnflushed(selectBare+`WHERE run_id `+condition, []any{arg}, func(rows *sql.Rows) error {
		a, err := scanAction(rows)
		if err == nil {
			b.actions[a.RunID] = a
		}
		return err
	})
	if err != nil {
		// Each update then reads its own, so that a damaged record fails no other.
		for _, runID := range runIDs {
			delete(b.actions, runID)
		}
	}
	return b.sql.pending.err
}

func (b *batch) cached(runID string) (a *action.Action, known bool) {
	if a, known = b.actions[runID]; !known {
		a, known = b.running[runID]
	}
	return a, known
}

func findAction(ctx context.Context, on *SQL, query string, args ...any) (a *action.Action, err error) {
	err = on.Each(ctx, query, args, func(rows *sql.Rows) (err error) {
		a, err = scanAction(rows)
		return cmp.Or(err, errStop)
	})
	return a, err
}

func scanAction(rows *sql.Rows) (*action.Action, error) {
	var a action.Action
	var record sql.RawBytes
	var seq int64
	var result, arguments []byte
	if err := rows.Scan(&seq, &record, &result, &arguments); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(record, &a); err != nil {
		return nil, fmt.Errorf("read stored action %d: %w", seq, err)
	}
	a.Seq, a.Outcome.Result, a.Envelope.Args = seq, result, arguments
	return &a, nil
}

// Save stores a new or changed action, and hands it to its watchers after the
// commit. It must not be changed after that. Arguments are stored only once.
func (tx *Tx) Save(a *action.Action) error {
	a.Version++
	stored := *a
	stored.Envelope.Args = nil
	record, err := json.Marshal(&stored)
	if err != nil {
		return fmt.Errorf("encode action %s: %w", a.RunID, err)
	}
	var due, result, fingerprint, runner any
	if a.Call.Fingerprint != "" && a.Joinable(tx.now) {
		fingerprint = a.Call.Fingerprint
	}
	if a.HasErrand() {
		runner = a.Call.Server.RunnerKey()
	}
	if a.DueAt != 0 {
		due = int64(a.DueAt)
	}
	if a.Outcome.Result != nil {
		result = []byte(a.Outcome.Result)
	}
	tx.stage(func() {
		pending := tx.sql.pending
		if tx.saved = append(tx.saved, a); a.Seq == 0 {
			a.Seq = tx.nextSeq()
			pending.args.add(a.Seq, []byte(a.Envelope.Args))
			pending.terms.add(a.Seq, a.Tenant, termsOf(a))
			tx.count(a)
		} else {
			tx.changed = append(tx.changed, a.RunID)
		}
		tx.changed = append(tx.changed, listKeys(a)...)
		stored.Seq = a.Seq
		pending.putAction(a.Seq, a.Seq, a.RunID, a.Tenant, string(a.State), due, record, result, fingerprint, runner)
		if tx.actions[a.RunID] = &stored; a.State == action.Running && a.Call.AwaitsInput == "" {
			tx.running[a.RunID] = &stored
		} else {
			delete(tx.running, a.RunID)
		}
	})
	return nil
}

func (b *batch) nextSeq() int64 {
	if b.lastSeq == 0 {
		_, err := b.sql.One(context.Background(), `SELECT COALESCE(MAX(seq), 0) FROM actions`, nil, &b.lastSeq)
		b.fail(err)
	}
	b.lastSeq++
	return b.lastSeq
}

// newestInState selects a tenant's newest actions in a state, below a Seq. With state = $2, PostgreSQL would walk the primary key.
const newestInState = `SELECT seq FROM actions WHERE tenant = $1 AND state >= $2 AND (state, seq) < ($2, $3) ORDER BY state DESC, seq DESC LIMIT $4`

// pageBytes ends a page early, so that a few huge actions cannot fill memory.
const pageBytes = 4 << 20

// Actions returns a page of a tenant's actions in the query's states. It ignores the query's text.
func (s *Store) Actions(ctx context.Context, tenant string, q action.Query) (page action.Page, err error) {
	// One short index scan for each state spares every write a second index.
	var seqs []int64
	for _, state := range q.States {
		found, err := Column[int64](ctx, s.reads, newestInState, tenant, string(state), cmp.Or(q.Before, math.MaxInt64), q.Limit+1)
		if err != nil {
			return page, err
		}
		seqs = append(seqs, found...)
	}
	slices.SortFunc(seqs, func(a, b int64) int { return cmp.Compare(b, a) })
	_, err = s.fill(ctx, &page, slices.Compact(seqs), q.Limit, new(int))
	return page, err
}

// fill adds actions to a page that holds size bytes. If one does not fit, it sets the page's Next.
func (s *Store) fill(ctx context.Context, page *action.Page, seqs []int64, limit int, size *int) (full bool, _ error) {
	for _, seq := range seqs {
		if len(page.Actions) == limit || *size >= pageBytes {
			page.Next = seq + 1
			return true, nil
		}
		a, err := findAction(ctx, s.reads, selectAction+`WHERE seq = $1`, seq)
		if err != nil {
			return false, err
		}
		if a != nil {
			page.Actions = append(page.Actions, a)
			*size += len(a.Envelope.Args) + len(a.Outcome.Result)
		}
	}
	return false, nil
}

// AllActions yields every tenant's actions, newest first.
func (s *Store) AllActions(ctx context.Context) iter.Seq2[*action.Action, error] {
	return func(yield func(*action.Action, error) bool) {
		for before := int64(math.MaxInt64); ; {
			a, err := findAction(ctx, s.reads, selectAction+`WHERE seq < $1 ORDER BY seq DESC LIMIT 1`, before)
			if a == nil && err == nil || !yield(a, err) || err != nil {
				return
			}
			before = a.Seq
		}
	}
}

// Due returns up to limit actions that need attention by now, longest overdue
// first, and when the next one after them does, which is zero for never.
func (s *Store) Due(ctx context.Context, now action.Time, limit int) (runIDs []string, next action.Time, err error) {
	const query = `SELECT run_id, due_at FROM actions WHERE due_at IS NOT NULL ORDER BY due_at LIMIT $1`
	err = s.reads.Each(ctx, query, []any{limit + 1}, func(rows *sql.Rows) error {
		var runID string
		var due action.Time
		if err := rows.Scan(&runID, &due); err != nil {
			return err
		}
		if due > now || len(runIDs) == limit {
			next = due
			return errStop
		}
		runIDs = append(runIDs, runID)
		return nil
	})
	return runIDs, next, err
}

// Unanswered returns the actions of all tenants whose attempt has no outcome yet, and that the gateway still attends to.
func (s *Store) Unanswered(ctx context.Context) ([]string, error) {
	const query = `SELECT run_id FROM actions WHERE due_at IS NOT NULL AND state IN ($1, $2, $3)`
	return Column[string](ctx, s.reads, query, string(action.Running), string(action.Unknown), string(action.Escalated))
}

// Unsettled returns the actions of all tenants that wait or run.
func (s *Store) Unsettled(ctx context.Context) ([]string, error) {
	const query = `SELECT run_id FROM actions WHERE state IN ($1, $2, $3)`
	return Column[string](ctx, s.reads, query, string(action.AwaitingApproval), string(action.Admitted), string(action.Running))
}

// Joinable returns the actions, without their arguments, that an identical call may join. The newest is first.
func (tx *Tx) Joinable(fingerprint string) (actions []*action.Action, err error) {
	runIDs, err := Column[string](context.Background(), tx.sql, `SELECT run_id FROM actions WHERE fingerprint = $1 ORDER BY seq DESC`, fingerprint)
	for _, runID := range runIDs {
		a, err := tx.Action(runID)
		if err != nil {
			return nil, err
		}
		if a.Joinable(tx.now) {
			actions = append(actions, a)
		} else {
			tx.Exec(`UPDATE actions SET fingerprint = NULL WHERE seq = $1`, a.Seq)
		}
	}
	return actions, err
}

// Errands returns the actions that have work for a runner, oldest first.
func (s *Store) Errands(ctx context.Context, runnerKey string) ([]string, error) {
	return Column[string](ctx, s.reads, `SELECT run_id FROM actions WHERE runner = $1 ORDER BY seq LIMIT 16`, runnerKey)
}

// Unfinished reports whether any action waits, runs or is in doubt.
func (s *Store) Unfinished(ctx context.Context) (bool, error) {
	var seq int64
	return s.reads.One(ctx, `SELECT seq FROM actions WHERE due_at IS NOT NULL LIMIT 1`, nil, &seq)
}
