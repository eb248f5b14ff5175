package sqlconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// A tracker finds the rows that an open transaction has changed. An observer has the same snapshot, so a version of a row that only
// one of the two can see is that transaction's work. The server counts the changes to each table, which says when all have been found.
// So where to look (search.go) can be guessed: a wrong guess costs time, and never a wrong answer.
type tracker struct {
	writer, observer *pgx.Conn
	xid              string
	// maxRows, bytesLeft and deadline bound the work.
	maxRows, bytesLeft int
	deadline           time.Time

	// start holds, by leaf, what the counts were before any change. They include the connection's earlier transactions.
	start  map[int64]counts
	tables map[int64]*tracked
	// order numbers the places as they are learnt, which for a statement's own rows is the order in which it wrote them.
	order map[place]int
}

// counts are of writes to rows. One row can have several.
type counts struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
}

func (c counts) total() int64 { return c.Inserted + c.Updated + c.Deleted }

func (c counts) plus(other counts, times int64) counts {
	return counts{c.Inserted + times*other.Inserted, c.Updated + times*other.Updated, c.Deleted + times*other.Deleted}
}

// A leaf is a table that holds rows: a plain one, or a partition.
type leaf struct {
	counts
	OID   int64  `json:"oid"`
	Table int64  `json:"table"`
	Name  string `json:"name"`
	// Quoted is empty if it is to be read through its table, whose rights and policies are the ones that a write has met.
	Quoted string `json:"quoted"`
	// Altered says that it is locked for more than a change of rows.
	Altered bool `json:"altered"`
}

const countsSQL = `pg_stat_get_xact_tuples_inserted(c.oid) AS inserted, pg_stat_get_xact_tuples_updated(c.oid) AS updated, pg_stat_get_xact_tuples_deleted(c.oid) AS deleted`

const leavesSQL = `SELECT c.oid::int8, ` + nameSQL + ` AS name, ` + countsSQL + `, altered,
	CASE WHEN has_table_privilege(pg_partition_root(c.oid), 'SELECT') THEN pg_partition_root(c.oid)::oid ELSE c.oid END::int8 AS table,
	CASE WHEN has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE') AND NOT row_security_active(c.oid)
		THEN format('%s.%I', c.relnamespace::regnamespace, c.relname) END AS quoted
	FROM (SELECT relation, bool_or(mode <> 'RowExclusiveLock') AS altered FROM pg_lock_status()
		WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'SIReadLock') GROUP BY relation) l,
	LATERAL (SELECT * FROM pg_class WHERE oid = relation AND relkind IN ('r', 'm', 'f') OFFSET 0) c`

// tracked is what has been found of the changes to one table.
type tracked struct {
	*table
	counts
	leaves []leaf
	// gone holds the versions that only the observer sees, and made those that only the writer sees.
	gone, made map[place]*version
	// everMade also holds those that the writer has replaced again. scanned says that made is known to be whole without counting those.
	everMade map[place]bool
	scanned  bool
	// unseen says why its rows cannot be found.
	unseen string
}

func (t *tracked) hasAllMade() bool {
	return t.scanned || int64(len(t.everMade)) == t.Inserted+t.Updated
}

func (t *tracked) isWhole() bool {
	hasOld := len(t.gone) > 0 || t.Inserted > 0 || t.Updated == 0
	return hasOld && t.hasAllMade() && int64(len(t.made)-len(t.gone)) == t.Inserted-t.Deleted
}

func (t *tracked) needsSearch() bool { return t.unseen == "" && !t.isWhole() }

// watch notes the counts of the tables that a statement may write to, before it runs.
func (k *tracker) watch(ctx context.Context, r *reach) error {
	var oids []int64
	for oid, e := range r.uses {
		if _, known := k.start[oid]; e != 0 && !known {
			oids = append(oids, oid)
		}
	}
	now, err := k.count(ctx, oids)
	maps.Copy(k.start, now)
	return err
}

func (k *tracker) count(ctx context.Context, oids []int64) (map[int64]counts, error) {
	now := map[int64]counts{}
	if len(oids) == 0 {
		return now, nil
	}
	leaves, err := fetch[leaf](ctx, k.writer, `SELECT c.oid::int8, `+countsSQL+` FROM unnest($1::oid[]) c (oid)`, oids)
	for _, l := range leaves {
		now[l.OID] = l.counts
	}
	return now, err
}

// discount takes writes that have been rolled back out of the counts, where the server leaves them.
func (k *tracker) discount(ctx context.Context) error {
	now, err := k.count(ctx, slices.Collect(maps.Keys(k.start)))
	for _, t := range k.tables {
		for _, l := range t.leaves {
			now[l.OID] = now[l.OID].plus(l.counts, -1)
		}
	}
	k.start = now
	return err
}

// errUnforeseen is a change to a table that was not in the statement's reach, whose triggers have therefore not been checked.
type errUnforeseen string

func (e errUnforeseen) Error() string {
	return "a function that it reaches has changed " + string(e) + " in a way that Writ could not foresee"
}

// recount learns which tables have been changed, and how often.
func (k *tracker) recount(ctx context.Context) error {
	leaves, err := fetch[leaf](ctx, k.writer, leavesSQL)
	if err != nil {
		return err
	}
	var unknown []int64
	changed := map[int64][]leaf{}
	for _, l := range leaves {
		start, foreseen := k.start[l.OID]
		if !foreseen || l.Altered {
			return errUnforeseen(l.Name)
		}
		if l.counts = l.plus(start, -1); l.total() > 0 {
			if changed[l.Table] = append(changed[l.Table], l); k.tables[l.Table] == nil {
				unknown = append(unknown, l.Table)
			}
		}
	}
	if unknown != nil {
		described, err := fetch[*table](ctx, k.writer, tablesSQL, unknown)
		if err != nil {
			return err
		}
		for _, t := range described {
			k.track(t)
		}
	}
	for oid, leaves := range changed {
		t, earlier := k.tables[oid], k.tables[oid].counts
		t.leaves, t.counts = leaves, counts{}
		for _, l := range leaves {
			t.counts = t.plus(l.counts, 1)
		}
		t.scanned = t.scanned && t.counts == earlier
	}
	return nil
}

func (k *tracker) track(t *table) {
	found := &tracked{table: t, gone: map[place]*version{}, made: map[place]*version{}, everMade: map[place]bool{}}
	if !t.Readable {
		found.unseen = "the role may not read it"
	}
	k.tables[t.OID] = found
}

func (k *tracker) sorted() []*tracked {
	return slices.SortedFunc(maps.Values(k.tables), func(a, b *tracked) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Quoted, b.Quoted))
	})
}

func (k *tracker) total() (writes int64) {
	for _, t := range k.tables {
		writes += t.total()
	}
	return writes
}

var (
	errTooLarge = fmt.Errorf("its rows are larger than the %d MiB that Writ keeps", mostBytes>>20)
	errTooSlow  = errors.New("finding its rows takes longer than rehearsal_timeout")
)

// mostBytes bounds the old and new rows of one write.
const mostBytes = 16 << 20

// compare reads the rows that pass a filter on both sides, and keeps the difference.
func (k *tracker) compare(ctx context.Context, t *tracked, from string, f filter) (inWriter map[place]*version, _ error) {
	if time.Now().After(k.deadline) {
		return nil, errTooSlow
	}
	sides := []map[place]*version{{}, {}}
	for n, conn := range []*pgx.Conn{k.writer, k.observer} {
		size := 0
		err := t.read(ctx, conn, from, f, func(v *version) error {
			if sides[n][v.place], size = v, size+sizeOf(v.row); size > mostBytes {
				return errTooLarge
			}
			k.note(v.place)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for n, only := range []map[place]*version{t.made, t.gone} {
		for at, v := range sides[n] {
			if sides[1-n][at] == nil && only[at] == nil {
				only[at], k.bytesLeft = v, k.bytesLeft-sizeOf(v.row)
			}
		}
	}
	for at := range sides[0] {
		if t.made[at] != nil {
			t.everMade[at] = true
		}
	}
	if k.bytesLeft < 0 {
		return nil, errTooLarge
	}
	return sides[0], nil
}

func (k *tracker) note(at place) {
	if _, known := k.order[at]; !known {
		k.order[at] = len(k.order)
	}
}

func sizeOf(r row) (size int) {
	for _, value := range r {
		if size += 4; value != nil {
			size += len(*value)
		}
	}
	return size
}

// changes returns what has been found. An old and a new row with the same key are one change.
func (k *tracker) changes() (all []tableChanges) {
	for _, t := range k.sorted() {
		if t.total() == 0 {
			continue
		}
		changed := tableChanges{shape: t.shape, Counts: t.counts, Unseen: t.unseen}
		if t.unseen == "" {
			changed.Rows = k.pair(t)
		}
		all = append(all, changed)
	}
	return all
}

func (k *tracker) pair(t *tracked) (rows []rowChange) {
	inOrder := func(versions map[place]*version) []*version {
		return slices.SortedFunc(maps.Values(versions), func(a, b *version) int { return k.order[a.place] - k.order[b.place] })
	}
	byKey := map[string]int{}
	for n, v := range inOrder(t.made) {
		rows, byKey[t.keyOf(v.row)] = append(rows, rowChange{New: v.row, newBy: v.madeBy}), n
	}
	for _, v := range inOrder(t.gone) {
		if n, kept := byKey[t.keyOf(v.row)]; kept && len(t.Key) > 0 {
			rows[n].Old, rows[n].oldBy = v.row, v.madeBy
		} else {
			rows = append(rows, rowChange{Old: v.row, oldBy: v.madeBy})
		}
	}
	return rows
}
