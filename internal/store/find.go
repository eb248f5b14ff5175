package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store/postings"
)

const (
	// After searchTime a search hands back what it has, but not before it has read about leastRead actions.
	searchTime = 50 * time.Millisecond
	leastRead  = 256
	// mostCounted is where a search for text stops counting, since it has to read each match.
	mostCounted = 500
	// mostQueued bounds how many of the actions that the index lacks one search takes on.
	mostQueued = 4096
	// mostTextKeys is enough to rule out nearly all that lacks a text.
	mostTextKeys = 12
	// If the newest actions, which are recentSpan many, hold plenty that may match, the index of the others is left for a later page.
	recentSpan = 16 * postings.SegmentSize
	plenty     = 2048
)

// A search narrows a set of actions down to those that a query picks.
type search struct {
	*Store
	ctx    context.Context
	tenant string
	q      action.Query
	words  []action.Word

	// found holds the actions that may match, and queued those of which the index knows nothing true.
	found, queued postings.Set
	// Nothing below reach has been looked at. It is zero if all has.
	reach      int64
	unsearched int
}

// Find returns a page of the tenant's actions that a query picks. Unless that has text, an empty page is the last.
func (s *Store) Find(ctx context.Context, tenant string, q action.Query) (action.Page, error) {
	for {
		page, err := s.findBriefly(ctx, tenant, q)
		if err = cmp.Or(err, ctx.Err()); err != nil || len(page.Actions) > 0 || page.Next == 0 || q.Text != "" {
			return page, err
		}
		q.Before = page.Next
	}
}

// findBriefly may find nothing before its time is up, or only actions that have changed meanwhile.
func (s *Store) findBriefly(ctx context.Context, tenant string, q action.Query) (page action.Page, _ error) {
	f := &search{Store: s, ctx: ctx, tenant: tenant, q: q, words: action.Words(q.Text)}
	until := time.Now().Add(searchTime)
	for _, step := range []func() error{f.start, f.narrowByFacts, f.narrowByTime, f.narrowBySession, f.countUnsearched, f.narrowByText} {
		if err := step(); err != nil {
			return page, err
		}
	}
	if err := f.readDoubtful(until); err != nil {
		return page, err
	}
	page = action.Page{Next: f.reach, Count: f.found.Len(), Exact: f.reach == 0, Unsearched: f.unsearched}
	var seqs []int64
	for seq := range f.found.Descending() {
		if seqs = append(seqs, seq); len(seqs) > q.Limit {
			break
		}
	}
	// What a caller may see never rests on the index alone.
	err := s.fill(ctx, &page, seqs, q.Limit, func(a *action.Action) bool { return q.Picks(tenant, a) })
	return page, err
}

// start reads the queue before the index, so that an action which moves from one to the other meanwhile is not missed.
func (f *search) start() error {
	var end int64
	if _, err := f.reads.One(f.ctx, `SELECT COALESCE(MAX(seq), 0) + 1 FROM actions`, nil, &end); err != nil {
		return err
	}
	end = min(end, cmp.Or(f.q.Before, end))
	queued, err := f.queuedBelow(f.ctx, f.tenant, end, mostQueued)
	if len(queued) == mostQueued {
		f.reach = queued[mostQueued-1]
	}
	f.queued, f.found = postings.NewSet(end), postings.NewSet(end)
	for _, seq := range queued {
		f.queued.Add(seq)
	}
	for n := range f.found {
		f.found[n] = math.MaxUint64
	}
	f.found.RemoveRange(end, math.MaxInt64)
	f.found.RemoveRange(0, f.reach)
	f.found.RemoveAll(f.queued)
	return err
}

func (s *Store) queuedBelow(ctx context.Context, tenant string, end int64, limit int) ([]int64, error) {
	const query = `SELECT seq FROM history_queue q WHERE seq < $1 AND (SELECT tenant FROM actions a WHERE a.seq = q.seq) = $2 ORDER BY seq DESC LIMIT $3`
	return Column[int64](ctx, s.reads, query, end, tenant, limit)
}

// having returns those of the found actions that have any of the keys.
func (f *search) having(keys ...string) (postings.Set, error) {
	set := make(postings.Set, len(f.found))
	first, last := f.found.Span()
	if last < first {
		return set, nil
	}
	for _, key := range keys {
		start := bucketID(postings.BucketOf(key), 0)
		err := f.reads.Each(f.ctx, `SELECT id, lists FROM history_buckets WHERE id BETWEEN $1 AND $2`, []any{start + first, start + last}, func(rows *sql.Rows) error {
			var id int64
			var lists sql.RawBytes
			if err := rows.Scan(&id, &lists); err != nil {
				return err
			}
			return postings.Read(lists, key, set.Segment(id-start))
		})
		if err != nil {
			return nil, err
		}
	}
	set.Keep(f.found)
	return set, nil
}

func (f *search) narrowByFacts() (err error) {
	for _, anyOf := range f.q.Conditions(f.tenant) {
		var keys []string
		for _, fact := range anyOf {
			keys = append(keys, keyOf(fact))
		}
		if f.found, err = f.having(slices.Compact(keys)...); err != nil {
			return err
		}
	}
	return nil
}

// narrowByTime reads the times only of the segments that an end of the span falls in.
func (f *search) narrowByTime() error {
	if f.q.Since == 0 && f.q.Until == 0 {
		return nil
	}
	within := make(postings.Set, len(f.found))
	first, last := f.found.Span()
	const query = `SELECT segment, CASE WHEN first_at < $3 OR last_at >= $4 THEN times END FROM history_segments
		WHERE segment BETWEEN $1 AND $2 AND last_at >= $3 AND first_at < $4`
	err := f.reads.Each(f.ctx, query, []any{first, last, int64(f.q.Since), cmp.Or(int64(f.q.Until), math.MaxInt64)}, func(rows *sql.Rows) error {
		var segment int64
		var stored sql.RawBytes
		if err := rows.Scan(&segment, &stored); err != nil {
			return err
		}
		if len(stored) == 0 {
			copy(within.Segment(segment), f.found.Segment(segment))
			return nil
		}
		times, err := decodeTimes(stored)
		for row, t := range times {
			if f.q.Covers(t) {
				within.Segment(segment).Add(int64(row))
			}
		}
		return err
	})
	f.found.Keep(within)
	return err
}

// narrowBySession goes by the sessions' own lists, since an action can move from one to another without changing.
func (f *search) narrowBySession() error {
	if f.q.Session == "" {
		return nil
	}
	keys, err := Column[string](f.ctx, f.reads, `SELECT session_key FROM sessions WHERE session_key = $1`, f.q.Session)
	if err == nil && keys == nil {
		keys, err = Column[string](f.ctx, f.reads, `SELECT session_key FROM sessions WHERE id = $1 AND tenant = $2`, f.q.Session, f.tenant)
	}
	if err != nil {
		return err
	}
	listed := make(postings.Set, len(f.found))
	for _, key := range keys {
		seqs, err := Column[int64](f.ctx, f.reads, `SELECT seq FROM session_actions WHERE session_key = $1 AND seq < $2`, key, len(listed)*64)
		if err != nil {
			return err
		}
		for _, seq := range seqs {
			listed.Add(seq)
		}
	}
	f.found.Keep(listed)
	f.queued.Keep(listed)
	return nil
}

func (f *search) countUnsearched() error {
	if f.words == nil {
		return nil
	}
	partly, err := f.having(keyOf(action.PartlySearched))
	f.unsearched = partly.Len()
	return err
}

func (f *search) narrowByText() error {
	var keys []string
	parts := []string{f.q.ID}
	for _, word := range f.words {
		parts = append(parts, word.Text)
		for _, number := range word.Numbers() {
			keys = append(keys, postings.NumberKey(number))
		}
	}
	keys = append(keys, postings.TextKeys(parts)...)
	if keys = keys[:min(len(keys), mostTextKeys)]; len(keys) == 0 {
		return nil
	}
	recentFrom := max(0, int64(len(f.found))*64-recentSpan)
	older := slices.Clone(f.found)
	older.RemoveRange(recentFrom, math.MaxInt64)
	f.found.RemoveRange(0, recentFrom)
	if err := f.narrowByKeys(keys); err != nil {
		return err
	}
	if f.found.Len() >= plenty {
		f.reach = max(f.reach, recentFrom)
		f.queued.RemoveRange(0, f.reach)
		return nil
	}
	recent := f.found
	f.found = older
	if err := f.narrowByKeys(keys); err != nil {
		return err
	}
	f.found.AddAll(recent)
	return nil
}

func (f *search) narrowByKeys(keys []string) (err error) {
	for _, key := range keys {
		if f.found.Len() <= readTogether {
			break // reading them is as quick
		}
		if f.found, err = f.having(key); err != nil {
			return err
		}
	}
	return nil
}

// readDoubtful reads, newest first, the actions of which the index cannot tell, and leaves only matches in found.
func (f *search) readDoubtful(until time.Time) error {
	f.found.AddAll(f.queued)
	doubtful, enough := f.queued, math.MaxInt
	if f.words != nil || f.q.ID != "" {
		doubtful, enough = slices.Clone(f.found), max(f.q.Limit+1, mostCounted)
	}
	if !f.q.Counted {
		enough = f.q.Limit + 1
	}
	// The index knows masked text too. A search that always stopped after the same number of reads would tell of that by where it stops.
	least := leastRead + rand.IntN(leastRead)
	var some []int64
	var read, matched, size int
	for seq := range doubtful.Descending() {
		if len(some) == readTogether {
			matches, bytes, err := f.keepMatches(some)
			if err != nil {
				return err
			}
			read, matched, size = read+len(some), matched+matches, size+bytes
			if matched >= enough || (read >= least || size >= pageBytes) && time.Now().After(until) {
				f.reach = some[len(some)-1]
				f.found.RemoveRange(0, f.reach)
				return nil
			}
			some = some[:0]
		}
		some = append(some, seq)
	}
	_, _, err := f.keepMatches(some)
	return err
}

// keepMatches reads actions, and takes those that do not match out of found. size is that of their arguments.
func (f *search) keepMatches(seqs []int64) (matches, size int, err error) {
	err = f.eachAction(f.ctx, seqs, f.words != nil, func(a *action.Action) {
		size += len(a.Envelope.Args)
		if f.matches(a) {
			matches++
		} else {
			f.found.Remove(a.Seq)
		}
	})
	return matches, size, err
}

func (f *search) matches(a *action.Action) bool {
	if picked := f.q.Picks(f.tenant, a); !picked || f.words == nil {
		return picked
	}
	if f.queued.Has(a.Seq) && slices.Contains(a.Facts(), action.PartlySearched) {
		f.unsearched++
	}
	if !a.Holds(f.words, a.Envelope.Args) {
		return false
	}
	unmasked := f.q.Unmasked(a)
	return slices.Equal(unmasked, a.Envelope.Args) || a.Holds(f.words, unmasked)
}

// mostNames bounds the list for one field.
const mostNames = 500

// Names returns, in order, the values that a tenant's actions have had in each of [action.NamedFields].
func (s *Store) Names(ctx context.Context, tenant string) (map[action.Field][]string, error) {
	queued, err := s.queuedBelow(ctx, tenant, math.MaxInt64, 2*leastQueued)
	if err != nil {
		return nil, err
	}
	recent := map[name]bool{}
	if err := s.eachAction(ctx, queued, false, func(a *action.Action) { noteNames(recent, a, a.Facts()) }); err != nil {
		return nil, err
	}
	names := map[action.Field][]string{}
	for _, field := range action.NamedFields {
		const query = `SELECT name FROM history_names WHERE tenant = $1 AND field = $2 ORDER BY name LIMIT $3`
		list, err := Column[string](ctx, s.reads, query, tenant, string(field), mostNames)
		if err != nil {
			return nil, err
		}
		for n := range recent {
			if n.Field == field {
				list = append(list, n.Value)
			}
		}
		slices.Sort(list)
		names[field] = slices.Compact(list)
	}
	return names, nil
}
