package writtest

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/pgserver"
)

// DatabaseVariable names a PostgreSQL server. If it is set, every test's gateway has a schema there in place of SQLite.
const DatabaseVariable = "WRIT_TEST_DATABASE"

// NewSchema returns the URL of a new schema in a database, which is dropped when the test ends.
func NewSchema(t testing.TB, database string) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	run := func(statement string) {
		db, err := sql.Open("pgx", database)
		Check(t, err)
		defer db.Close()
		_, err = db.Exec(statement)
		Check(t, err)
	}
	run("CREATE SCHEMA " + name)
	t.Cleanup(func() { run("DROP SCHEMA " + name + " CASCADE") })
	address, err := url.Parse(database)
	Check(t, err)
	query := address.Query()
	query.Set("search_path", name)
	address.RawQuery = query.Encode()
	return address.String()
}

// Postgres returns the URL of an empty schema, on the server that the tests have been given or else on one of the test's own.
func Postgres(t testing.TB) string {
	t.Helper()
	if database := os.Getenv(DatabaseVariable); database != "" {
		return NewSchema(t, database)
	}
	return NewSchema(t, StartPostgres(t).URL)
}

// StartPostgres starts a server of the test's own.
func StartPostgres(t testing.TB) *pgserver.Server {
	t.Helper()
	server, err := pgserver.Start()
	if errors.Is(err, pgserver.ErrNotInstalled) {
		Missing(t, err.Error())
	}
	Check(t, err)
	t.Cleanup(func() { Check(t, server.Remove()) })
	return server
}

// PooledPostgres returns the URL of a server of the test's own, behind PgBouncer.
func PooledPostgres(t testing.TB) string {
	t.Helper()
	return Pool(t, StartPostgres(t))
}

// Pool returns the URL of a PgBouncer in front of a server, with more lines for its settings.
func Pool(t testing.TB, server *pgserver.Server, more ...string) string {
	t.Helper()
	pooler, pooled, err := server.Pooler(more...)
	if errors.Is(err, pgserver.ErrNoPooler) {
		Missing(t, err.Error())
	}
	Check(t, err)
	Check(t, pooler.Start())
	t.Cleanup(func() {
		Check(t, pooler.Process.Kill())
		_ = pooler.Wait() // it reports the kill
	})
	db, err := sql.Open("pgx", pooled)
	Check(t, err)
	defer db.Close()
	Eventually(t, "the pooler serves", func() bool { return db.Ping() == nil })
	return pooled
}
