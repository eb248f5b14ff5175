package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// SQL reads on the pool or on the writer's connection, preparing each statement once. A package that owns tables queries them through it.
type SQL struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	prepared sync.Map // query text to *sql.Stmt
	// remote says that the database is across a network, which may fall silent.
	remote bool
	// pending is set on the writer's connection, where it holds the writes until a read or the commit needs them.
	pending *pending
}

func (s *SQL) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if first, lost := s.prepared.LoadOrStore(query, stmt); lost {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

// remotePatience bounds a statement, so that a database that has vanished is given up and connected to again.
const remotePatience = 30 * time.Second

// exec holds a write back. Any error comes with the next read, or the commit.
func (s *SQL) exec(query string, args ...any) {
	s.pending.others = append(s.pending.others, statement{query, portable(args)})
}

// isText reports whether an argument is no string, or one that every database can hold.
func isText(arg any) bool {
	text, ok := arg.(string)
	if null, isNull := arg.(sql.Null[string]); isNull {
		text, ok = null.V, true
	}
	return !ok || utf8.ValidString(text) && !strings.Contains(text, "\x00")
}

func allText(args []any) bool {
	return !slices.ContainsFunc(args, func(arg any) bool { return !isText(arg) })
}

// portable turns truth values into the integers that they are stored as.
func portable(args []any) []any {
	for n, arg := range args {
		if truth, ok := arg.(bool); ok && truth {
			args[n] = int64(1)
		} else if ok {
			args[n] = int64(0)
		}
	}
	return args
}

func (s *SQL) execNow(query string, args ...any) error {
	ctx := context.Background()
	stmt, err := s.prepare(ctx, query)
	if err == nil {
		_, err = stmt.ExecContext(ctx, args...)
	}
	return err
}

// errStop, returned for a row, ends the query early without an error.
var errStop = errors.New("stop reading rows")

// Each calls row for every row of a query.
func (s *SQL) Each(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	if s.pending == nil {
		return s.query(ctx, query, args, row)
	}
	if err := s.pending.flush(); err != nil {
		return err
	}
	return s.eachUnflushed(query, args, row)
}

// eachUnflushed is Each, on the writer's connection, for rows that no pending write touches.
func (s *SQL) eachUnflushed(query string, args []any, row func(*sql.Rows) error) error {
	var rowErr error
	err := s.query(context.Background(), query, args, func(rows *sql.Rows) error {
		rowErr = row(rows)
		return rowErr
	})
	// After an error of its own, a database may have given the transaction up.
	if err != nil && !errors.Is(err, rowErr) {
		s.pending.err = err
	}
	return err
}

func (s *SQL) query(ctx context.Context, query string, args []any, row func(*sql.Rows) error) error {
	if !allText(args) {
		return nil // nothing that is stored can match
	}
	// Queries are short, and a context that can be cancelled costs two goroutines for each.
	if ctx = context.WithoutCancel(ctx); s.remote {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, remotePatience)
		defer cancel()
	}
	stmt, err := s.prepare(ctx, query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, portable(args)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); errors.Is(err, errStop) {
			break
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// One scans the first row of a query into dest, and reports whether there was one.
func (s *SQL) One(ctx context.Context, query string, args []any, dest ...any) (found bool, err error) {
	err = s.Each(ctx, query, args, func(rows *sql.Rows) error {
		found = true
		return cmp.Or(rows.Scan(dest...), errStop)
	})
	return found, err
}

func (s *SQL) close() error {
	var errs []error
	for _, stmt := range s.prepared.Range {
		errs = append(errs, stmt.(*sql.Stmt).Close())
	}
	return errors.Join(errs...)
}

// Column returns the values of a query that selects one column.
func Column[T any](ctx context.Context, on *SQL, query string, args ...any) ([]T, error) {
	var values []T
	err := on.Each(ctx, query, args, func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

// AsJSON scans a column of JSON into a value. NULL leaves the value as it is.
type AsJSON struct{ Into any }

func (j AsJSON) Scan(column any) error {
	if column == nil {
		return nil
	}
	encoded, _ := column.([]byte)
	return json.Unmarshal(encoded, j.Into)
}

// records returns the values of a query that selects one column of JSON.
func records[T any](ctx context.Context, on *SQL, query string, args ...any) (values []*T, _ error) {
	err := on.Each(ctx, query, args, func(rows *sql.Rows) error {
		values = append(values, new(T))
		return rows.Scan(AsJSON{Into: values[len(values)-1]})
	})
	return values, err
}

// Blob returns the one value that a query selects, or nil.
func Blob(ctx context.Context, on *SQL, query string, args ...any) (value []byte, err error) {
	_, err = on.One(ctx, query, args, &value)
	return value, err
}

// OrNull makes a zero value NULL.
func OrNull[T comparable](value T) sql.Null[T] {
	var zero T
	return sql.Null[T]{V: value, Valid: value != zero}
}
