package memory

import (
	"context"
	"database/sql"
	"errors"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store"
)

// A Shelf holds the memories that a query sees all or none of.
type Shelf struct {
	ID                  int64
	Tenant, Compartment string
	// Owner is empty for the whole tenant, and Purpose for any purpose.
	Owner, Purpose string
	Class          string
}

// shelfBits is how many bits of a memory's seq number it within its shelf. The rest are the shelf's ID.
const shelfBits = 32

func (s Shelf) span() (first, last int64) { return s.ID << shelfBits, (s.ID+1)<<shelfBits - 1 }

// Holds reports whether the memory with a seq is on the shelf.
func (s Shelf) Holds(seq int64) bool { return seq>>shelfBits == s.ID }

// A row is one entry.
type row struct {
	ID, Author, Content string
	CreatedAt           action.Time
	Vector              []byte
	// Searchable is indexed in place of Content, unless it is empty.
	Searchable string
}

// A Hit is a memory that matches a query. A higher score is a better match.
type Hit struct {
	Seq   int64
	Score float64
}

// readableShelves returns those of a compartment that a principal may read for a purpose.
func readableShelves(ctx context.Context, s *store.Store, tenant, compartment, principal, purpose string) (shelves []Shelf, err error) {
	const query = `SELECT shelf, owner, purpose, class FROM memory_shelves
		WHERE tenant = $1 AND compartment = $2 AND owner IN ('', $3) AND purpose IN ('', $4)`
	err = s.SQL().Each(ctx, query, []any{tenant, compartment, principal, purpose}, func(rows *sql.Rows) error {
		shelf := Shelf{Tenant: tenant, Compartment: compartment}
		err := rows.Scan(&shelf.ID, &shelf.Owner, &shelf.Purpose, &shelf.Class)
		shelves = append(shelves, shelf)
		return err
	})
	return shelves, err
}

// eachVector calls each with every vector on a shelf. A vector is valid only during that call.
func eachVector(ctx context.Context, s *store.Store, shelf Shelf, each func(seq int64, vector []byte)) error {
	first, last := shelf.span()
	var seq int64
	var vector sql.RawBytes
	return s.SQL().Each(ctx, `SELECT seq, vector FROM memory_vectors WHERE seq BETWEEN $1 AND $2`, []any{first, last}, func(rows *sql.Rows) error {
		if err := rows.Scan(&seq, &vector); err != nil {
			return err
		}
		each(seq, vector)
		return ctx.Err()
	})
}

// readRow returns an entry without its vector. It may have been forgotten since it was a hit.
func readRow(ctx context.Context, s *store.Store, seq int64) (m row, found bool, err error) {
	found, err = s.SQL().One(ctx, `SELECT id, author, created_at, content FROM memory WHERE seq = $1`, []any{seq}, &m.ID, &m.Author, &m.CreatedAt, &m.Content)
	return m, found, err
}

func findSeq(tx *store.Tx, id string) (seq int64, found bool, err error) {
	found, err = tx.SQL().One(context.Background(), `SELECT seq FROM memory WHERE id = $1`, []any{id}, &seq)
	return seq, found, err
}

// addRow puts an entry on a shelf, which it makes if need be, and reports whether the entry is new.
// One that is there already only takes the vector. An update must not add one entry twice.
func addRow(tx *store.Tx, shelf Shelf, m row) (isNew bool, err error) {
	tx.CheckText(shelf.Compartment, shelf.Owner, shelf.Purpose, shelf.Class, m.Content, m.Searchable)
	seq, found, err := findSeq(tx, m.ID)
	tx.Then(func(exec func(string, ...any)) error {
		if !found {
			var err error
			seq, err = nextOnShelf(tx, shelf)
			if err != nil {
				return err
			}
			exec(`INSERT INTO memory (seq, id, author, created_at, content, searchable) VALUES ($1, $2, $3, $4, $5, $6)`,
				seq, m.ID, m.Author, int64(m.CreatedAt), m.Content, store.OrNull(m.Searchable))
		}
		if m.Vector != nil {
			exec(`INSERT INTO memory_vectors (seq, vector) VALUES ($1, $2) ON CONFLICT (seq) DO UPDATE SET vector = excluded.vector`, seq, m.Vector)
		}
		return nil
	})
	return !found, err
}

func nextOnShelf(tx *store.Tx, shelf Shelf) (seq int64, err error) {
	ctx, names := context.Background(), []any{shelf.Tenant, shelf.Compartment, shelf.Owner, shelf.Purpose, shelf.Class}
	const find = `SELECT shelf FROM memory_shelves WHERE tenant = $1 AND compartment = $2 AND owner = $3 AND purpose = $4 AND class = $5`
	const add = `INSERT INTO memory_shelves (shelf, tenant, compartment, owner, purpose, class)
		VALUES ((SELECT COALESCE(MAX(shelf), 0) + 1 FROM memory_shelves), $1, $2, $3, $4, $5) RETURNING shelf`
	found, err := tx.SQL().One(ctx, find, names, &shelf.ID)
	if err == nil && !found {
		_, err = tx.SQL().One(ctx, add, names, &shelf.ID)
	}
	if err != nil {
		return 0, err
	}
	first, last := shelf.span()
	if _, err := tx.SQL().One(ctx, `SELECT COALESCE(MAX(seq), $1) FROM memory WHERE seq BETWEEN $1 AND $2`, []any{first, last}, &seq); err != nil {
		return 0, err
	}
	if seq == last {
		return 0, errors.New("a shelf of memory is full")
	}
	return seq + 1, nil
}

// forgetEntry removes an owner's entry, and reports whether there was one.
func forgetEntry(tx *store.Tx, tenant, owner, id string) (bool, error) {
	seq, found, err := findSeq(tx, id)
	if found && err == nil {
		const query = `SELECT owner FROM memory_shelves WHERE shelf = $1 AND tenant = $2 AND owner = $3`
		found, err = tx.SQL().One(context.Background(), query, []any{seq >> shelfBits, tenant, owner}, &owner)
	}
	if found {
		deleteRows(tx, seq, seq)
	}
	return found, err
}

// forgetCompartment removes up to limit of an owner's entries, and returns how many. At zero, none is left.
func forgetCompartment(tx *store.Tx, tenant, owner, compartment string, limit int) (removed int, err error) {
	ctx := context.Background()
	ids, err := store.Column[int64](ctx, tx.SQL(), `SELECT shelf FROM memory_shelves WHERE tenant = $1 AND compartment = $2 AND owner = $3`, tenant, compartment, owner)
	for _, id := range ids {
		first, last := Shelf{ID: id}.span()
		seqs, err := store.Column[int64](ctx, tx.SQL(), `SELECT seq FROM memory WHERE seq BETWEEN $1 AND $2 ORDER BY seq LIMIT $3`, first, last, limit-removed)
		if err != nil {
			return 0, err
		}
		if removed += len(seqs); len(seqs) > 0 {
			deleteRows(tx, first, seqs[len(seqs)-1])
		}
	}
	return removed, err
}

func deleteRows(tx *store.Tx, first, last int64) {
	tx.Exec(`DELETE FROM memory WHERE seq BETWEEN $1 AND $2`, first, last)
	tx.Exec(`DELETE FROM memory_vectors WHERE seq BETWEEN $1 AND $2`, first, last)
}

// summaryID is the id of the memory that sums up a mission.
func summaryID(runID string) string { return "mem_" + action.Sum("mission", runID)[:32] }

// ForgetSummary removes the entry that sums up a mission, if there is one.
func ForgetSummary(tx *store.Tx, runID string) error {
	seq, found, err := findSeq(tx, summaryID(runID))
	if found {
		deleteRows(tx, seq, seq)
	}
	return err
}
