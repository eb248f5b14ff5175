package sqlconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/internal/x/weburl"
)

const (
	mostConnections = 8
	// largestMessage bounds one row as the server sends it.
	largestMessage = 32 << 20
)

// A database is a pool of connections, which is made when it is first needed.
type database struct {
	// address says which database it is. It holds no credential.
	address string
	pool    func() (*pgxpool.Pool, error)
	// free counts connections, so that whoever needs two takes both at once.
	free    *semaphore.Weighted
	secrets secret.Set
}

func newDatabase(url string, allowSuperuser bool) (*database, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("must be like postgres://ROLE:PASSWORD@HOST/DATABASE")
	}
	config, err := pgxpool.ParseConfig(url)
	if err == nil && isRemote(config.ConnConfig) && !strings.Contains(url, "sslmode=") && os.Getenv("PGSSLMODE") == "" {
		// The driver's default checks no certificate, and falls back to plain text.
		config, err = pgxpool.ParseConfig(url + map[bool]string{false: "?", true: "&"}[strings.Contains(url, "?")] + "sslmode=verify-full")
	}
	if err != nil {
		// The driver's words quote the URL, and miss a password that is the very fault.
		return nil, errors.New("is not a sound PostgreSQL URL; check its options, and percent-encode any @ : / ? # or % in the password")
	}
	c := config.ConnConfig
	d := &database{address: net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database, free: semaphore.NewWeighted(mostConnections)}
	d.secrets.Add("password", c.Password)

	// Statements have no names, which suits every pooler, and all values come as the server's own text.
	c.DefaultQueryExecMode, c.MaxProtocolMessageBodyLen = pgx.QueryExecModeExec, largestMessage
	c.RuntimeParams["client_encoding"] = "UTF8"
	if c.RuntimeParams["application_name"] == "" {
		c.RuntimeParams["application_name"] = "writ"
	}
	if c.ConnectTimeout == 0 {
		c.ConnectTimeout = 10 * time.Second
	}
	config.MaxConns, config.MinConns, config.MaxConnIdleTime = mostConnections, 0, 5*time.Minute
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { return greet(ctx, conn, allowSuperuser) }
	d.pool = sync.OnceValues(func() (*pgxpool.Pool, error) {
		pool, err := pgxpool.NewWithConfig(context.Background(), config)
		if err == nil {
			// Nothing tells a connector that a new configuration has replaced it.
			runtime.AddCleanup(d.free, func(pool *pgxpool.Pool) { go pool.Close() }, pool)
		}
		return pool, err
	})
	return d, nil
}

func isRemote(c *pgx.ConnConfig) bool {
	return !strings.HasPrefix(c.Host, "/") && !weburl.IsLoopback(c.Host)
}

// A server is what a connection has learnt of its other end.
type server struct {
	Version   int  `json:"version"`
	Superuser bool `json:"superuser"`
	// Life changes when the server restarts or recovers from a crash, after which it may give out a transaction's id again.
	Life string `json:"-"`
	// backend is the process that Life was read from. Behind a pooler, each transaction may have another.
	backend      string
	Serializable bool `json:"serializable"`
	// Counts says that it counts the rows that a transaction changes.
	Counts bool `json:"counts"`
}

// A crash of one process leaves the time of the start as it was, but resets all statistics.
const lifeSQL = `concat(extract(epoch FROM pg_postmaster_start_time()), ' ', extract(epoch FROM (pg_stat_get_archiver()).stats_reset))`

func greet(ctx context.Context, conn *pgx.Conn, allowSuperuser bool) error {
	found, err := fetch[*server](ctx, conn, `SELECT current_setting('server_version_num')::int AS version,
		EXISTS (SELECT FROM pg_roles WHERE rolsuper AND pg_has_role(session_user, oid, 'MEMBER')) AS superuser,
		current_setting('default_transaction_isolation') = 'serializable' AS serializable, current_setting('track_counts')::bool AS counts`)
	switch {
	case err != nil:
		return err
	case found[0].Version < 140000:
		return connector.NotOffered("the connector needs PostgreSQL 14 or later")
	case found[0].Superuser && !allowSuperuser:
		return connector.NotOffered("the connector's role is a superuser, or can become one; the operator has to give it a role with fewer rights, or set allow_superuser: true")
	}
	conn.PgConn().CustomData()["server"] = found[0]
	return nil
}

func serverOf(conn *pgx.Conn) *server { return conn.PgConn().CustomData()["server"].(*server) }

// connect takes n connections. release rolls back whatever they have left open.
func (d *database) connect(ctx context.Context, n int) (conns []*pgx.Conn, release func(), err error) {
	pool, err := d.pool()
	if err == nil {
		err = d.free.Acquire(ctx, int64(n))
	}
	if err != nil {
		return nil, nil, err
	}
	var taken []*pgxpool.Conn
	release = sync.OnceFunc(func() {
		for _, conn := range taken {
			rollBack(conn.Conn())
			conn.Release()
		}
		d.free.Release(int64(n))
	})
	for range n {
		conn, err := pool.Acquire(ctx)
		if err != nil {
			release()
			return nil, nil, err
		}
		taken, conns = append(taken, conn), append(conns, conn.Conn())
	}
	return conns, release, nil
}

// rollBack ends any transaction. If it fails, the connection is closed or the pool discards it, which does the same.
func rollBack(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if !conn.IsClosed() && conn.PgConn().TxStatus() != 'I' {
		_ = run(ctx, conn, "ROLLBACK")
	}
}

// run sends statements of our own, which have no parameters, in one round trip.
func run(ctx context.Context, conn *pgx.Conn, statements string) error {
	return conn.PgConn().Exec(ctx, statements).Close()
}

// limitsSQL bounds a transaction, and makes the text of its values exact. The server ends one whose client has gone silent.
func (c *Connector) limitsSQL(statementTimeout action.Duration) string {
	return fmt.Sprintf(`SET LOCAL statement_timeout = %d; SET LOCAL lock_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %d;
		SET LOCAL standard_conforming_strings = on; SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO; SET LOCAL bytea_output = hex; SET LOCAL jit = off;`,
		statementTimeout.Std().Milliseconds(), c.lockTimeout.Std().Milliseconds(), (c.times.Timeout + c.rehearsalTimeout).Std().Milliseconds())
}

// fetch returns the rows of a query of our own as values whose JSON names are its columns.
func fetch[T any](ctx context.Context, conn *pgx.Conn, query string, args ...any) (rows []T, err error) {
	var text string
	if err := conn.QueryRow(ctx, "SELECT coalesce(json_agg(r), '[]') FROM ("+query+") r", args...).Scan(&text); err != nil {
		return nil, err
	}
	return rows, json.Unmarshal([]byte(text), &rows)
}

// refusal returns the server's own refusal of a statement, after which its transaction cannot commit, or nil for any other error.
func refusal(err error) *pgconn.PgError {
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok && refused.SeverityUnlocalized == "ERROR" {
		return refused
	}
	return nil
}

// refusedWith reports whether the server has refused a statement with one of the codes, or of the classes of codes.
func refusedWith(err error, codes ...string) bool {
	for _, code := range codes {
		if refused := refusal(err); refused != nil && strings.HasPrefix(refused.Code, code) {
			return true
		}
	}
	return false
}

// explain words a refusal. Its text can quote rows, so a caller who may not read those gets only its code.
func (d *database) explain(refused *pgconn.PgError, mayRead bool) string {
	if !mayRead {
		return "SQLSTATE " + refused.Code + "; the server's words are left out, since they may quote rows that the rules do not let its proposer read"
	}
	sentences := []string{refused.Message + " (SQLSTATE " + refused.Code + ")"}
	for _, more := range []string{refused.Detail, refused.Hint} {
		if more != "" {
			sentences = append(sentences, strings.TrimSuffix(more, "."))
		}
	}
	text := strings.Join(sentences, ". ")
	return d.secrets.Scrub(text)
}
