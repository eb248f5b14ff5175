package store

import (
	"context"
	"database/sql"

	"writ.example/writ/internal/action"
)

// Accounts returns those with which a tenant's principals have wrapped servers, oldest first.
func (s *Store) Accounts(ctx context.Context, tenant string) ([]action.Account, error) {
	return findAccounts(ctx, s.reads, `WHERE tenant = $1`, tenant)
}

// Accounts returns those of one runner, oldest first.
func (tx *Tx) Accounts(runner string) ([]action.Account, error) {
	return findAccounts(context.Background(), tx.sql, `WHERE runner = $1`, runner)
}

func findAccounts(ctx context.Context, on *SQL, where string, arg string) (accounts []action.Account, err error) {
	const query = `SELECT id, runner, principal, server_name, server_where, first_seen, same_as FROM accounts `
	err = on.Each(ctx, query+where+` ORDER BY first_seen, id`, []any{arg}, func(rows *sql.Rows) error {
		var a action.Account
		err := rows.Scan(&a.ID, &a.Runner, &a.Principal, &a.Server, &a.Where, &a.FirstSeen, &a.SameAs)
		accounts = append(accounts, a)
		return err
	})
	return accounts, err
}

// AddAccount stores a new account.
func (tx *Tx) AddAccount(tenant string, a action.Account) {
	tx.Exec(`INSERT INTO accounts (id, runner, tenant, principal, server_name, server_where, first_seen, same_as) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		a.ID, a.Runner, tenant, a.Principal, a.Server, a.Where, int64(a.FirstSeen), a.SameAs)
}

// LinkAccounts makes a runner's accounts that are the same as one the same as another.
func (tx *Tx) LinkAccounts(runner, sameAs, to string) {
	tx.Exec(`UPDATE accounts SET same_as = $1 WHERE runner = $2 AND same_as = $3`, to, runner, sameAs)
}
