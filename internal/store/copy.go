package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// ownTables are those of which each database has its own content. Tickets would bring sessions and used links back.
var ownTables = []string{"goose_db_version", "write_lock", "generation", "nodes", "tickets"}

// ErrNotEmpty means that a copy would have been mixed with what a database holds.
var ErrNotEmpty = errors.New("the database is not empty")

// CopyTo copies all that the store holds, as of one moment, into an empty one, in one transaction.
// then may add writes to that. One of the two must be SQLite. The source may be in use.
func (s *Store) CopyTo(ctx context.Context, target *Store, then func(*Tx)) error {
	local := s
	if s.shared {
		local = target
	}
	tables, err := local.tables(ctx)
	if err != nil {
		return err
	}
	source, err := s.readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = source.Rollback() }() // it has only read
	return target.Update(func(tx *Tx) error {
		if tx.tree.Size > 0 {
			return ErrNotEmpty
		}
		tx.stage(func() {
			tx.sql.exec(`DELETE FROM checkpoint`)
			tx.sql.exec(`DELETE FROM settings`)
			for _, table := range slices.Sorted(maps.Keys(tables)) {
				tx.fail(tx.copyTable(ctx, source, table, tables[table]))
			}
			tx.fail(tx.loadTree(nil))
			*tx.memo = *newMemo()
		})
		then(tx)
		return nil
	})
}

// tables returns the columns of each table of an SQLite database, less its full-text index.
func (s *Store) tables(ctx context.Context) (map[string]string, error) {
	tables := map[string]string{}
	const query = `SELECT t.name, group_concat(c.name, ', ') FROM pragma_table_list t, pragma_table_info(t.name) c
		WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT LIKE 'sqlite%' GROUP BY t.name`
	return tables, s.reads.Each(ctx, query, nil, func(rows *sql.Rows) error {
		var table, columns string
		err := rows.Scan(&table, &columns)
		if !slices.Contains(ownTables, table) {
			tables[table] = columns
		}
		return err
	})
}

func (b *batch) copyTable(ctx context.Context, source *sql.Tx, table, columns string) error {
	if err := b.sql.pending.flush(); err != nil {
		return err
	}
	rows, err := source.QueryContext(ctx, "SELECT "+columns+" FROM "+table)
	if err != nil {
		return fmt.Errorf("read %s: %w", table, err)
	}
	defer rows.Close()
	insert := newBulkInsert(table, columns, "")
	send := func() error { return b.store.dialect.send(b.sql, insert.take(nil, b.store.dialect)) }
	row, places := make([]any, insert.columns), make([]any, insert.columns)
	for n := range row {
		places[n] = &row[n]
	}
	for size := 0; rows.Next(); {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		insert.add(row...)
		for _, value := range row {
			content, _ := value.([]byte)
			size += len(content) + 100
		}
		if size > 1<<20 {
			if size, err = 0, send(); err != nil {
				return fmt.Errorf("write %s: %w", table, err)
			}
		}
	}
	return cmp.Or(rows.Err(), send())
}

// Tenants returns those that have a key or an action.
func (s *Store) Tenants(ctx context.Context) ([]string, error) {
	return Column[string](ctx, s.reads, `SELECT tenant FROM api_keys UNION SELECT DISTINCT tenant FROM actions ORDER BY 1`)
}
