package sqlconn_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/sqlconn"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/pgserver"
)

var (
	started      *pgserver.Server
	sharedServer = sync.OnceValues(func() (_ *pgserver.Server, err error) {
		started, err = pgserver.Start("fsync=off")
		return started, err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if started != nil {
		_ = started.Remove()
	}
	os.Exit(code)
}

// A shop is a database of a test's own, with a role that may only read and write rows.
type shop struct {
	*testing.T
	admin     *pgx.Conn
	role, url string
	adminURL  string
	connector *sqlconn.Connector
}

func newShop(t *testing.T, schema string, settings ...func(*sqlconn.Config)) *shop {
	t.Parallel()
	server, err := sharedServer()
	if errors.Is(err, pgserver.ErrNotInstalled) {
		Missing(t, err.Error())
	}
	Check(t, err)
	return newShopOn(t, server, schema, settings...)
}

func newShopOn(t *testing.T, server *pgserver.Server, schema string, settings ...func(*sqlconn.Config)) *shop {
	s := &shop{T: t, role: "r" + strings.ToLower(rand.Text())}
	s.admin = s.dial(server.URL)
	s.run("CREATE ROLE " + s.role + " LOGIN")
	s.run("CREATE DATABASE " + s.role)
	address, err := url.Parse(server.URL)
	Check(t, err)
	address.Path = s.role
	s.adminURL = address.String()
	s.admin = s.dial(s.adminURL)
	s.run("ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO " + s.role + "; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO " + s.role)
	s.run(strings.ReplaceAll(schema, "$ROLE", s.role))
	address.User = url.UserPassword(s.role, "pw-of-the-shop-role")
	s.url = address.String()
	s.configure(settings...)
	return s
}

func (s *shop) configure(settings ...func(*sqlconn.Config)) {
	config := sqlconn.Config{URL: s.url, RehearsalTimeout: "60s", LockTimeout: "30s"}
	for _, set := range settings {
		set(&config)
	}
	var err error
	s.connector, err = sqlconn.New("shop", config, nil)
	Check(s, err)
}

func allowing(functions ...string) func(*sqlconn.Config) {
	return func(c *sqlconn.Config) { c.AllowFunctions = functions }
}

func (s *shop) dial(url string) *pgx.Conn {
	conn, err := pgx.Connect(s.Context(), url)
	Check(s, err)
	s.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (s *shop) run(sql string) {
	s.Helper()
	_, err := s.admin.Exec(s.Context(), sql)
	Check(s, err)
}

func (s *shop) value(sql string) (text string) {
	s.Helper()
	Check(s, s.admin.QueryRow(s.Context(), "SELECT coalesce(("+sql+")::text, 'NULL')", pgx.QueryExecModeSimpleProtocol).Scan(&text))
	return text
}

// dump is every row of every table, as the server writes them.
func (s *shop) dump() string {
	s.Helper()
	return s.value(s.value(`SELECT 'SELECT string_agg(r, chr(10) ORDER BY r) FROM (' || string_agg(format('SELECT %L || whole::text FROM ONLY %s whole', relname, oid::regclass), ' UNION ALL ') || ') r (r)'
		FROM pg_class WHERE relkind = 'r' AND oid >= 16384`))
}

func argsOf(sql string, params ...any) []byte {
	args, _ := json.Marshal(map[string]any{"sql": sql, "params": params})
	return args
}

// A write is an action with what can send it.
type write struct {
	*action.Action
	ready connector.Connector
}

func (s *shop) rehearseAction(a *action.Action, shown action.Plan) (*write, error) {
	ready, err := s.connector.Rehearse(s.Context(), a, shown, func(action.Envelope, []string) bool { return true })
	if err != nil {
		return nil, err
	}
	w := &write{a, ready}
	s.Cleanup(w.abandon)
	a.Preview, err = ready.Preview(s.Context(), a)
	return w, err
}

func (w *write) abandon() {
	if staged, ok := w.ready.(connector.Staged); ok {
		staged.Abandon()
	}
}

func (w *write) said() string {
	return w.Preview.Summary + "\n" + w.Preview.Diff + strings.Join(w.Preview.Warnings, "\n")
}

func (s *shop) tryRehearse(tool string, shown action.Plan, args []byte) (_ *write, err error) {
	a := &action.Action{Proposal: action.Proposal{Envelope: action.Envelope{Tool: tool, Args: args}}}
	if a.Plan, err = s.connector.Validate(s.Context(), a); err != nil {
		return nil, err
	}
	return s.rehearseAction(a, shown)
}

func (s *shop) rehearse(sql string, params ...any) *write {
	s.Helper()
	w, err := s.tryRehearse("execute", action.Plan{}, argsOf(sql, params...))
	Check(s, err)
	return w
}

func (s *shop) preview(sql string, params ...any) *write {
	s.Helper()
	w := s.rehearse(sql, params...)
	w.abandon()
	return w
}

func (s *shop) commit(w *write) *write {
	s.Helper()
	var err error
	w.Outcome.Result, err = w.ready.Execute(s.Context(), w.Action)
	Check(s, err)
	return w
}

func (s *shop) execute(sql string) *write {
	s.Helper()
	return s.commit(s.rehearse(sql))
}

func (s *shop) rehearseUndo(w *write) (*write, error) {
	_, plan, err := s.connector.Compensate(w.Action, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, w.said())
	}
	return s.rehearseAction(&action.Action{Proposal: action.Proposal{Plan: plan, Compensates: action.Compensation{RunID: "run_1"}}}, action.Plan{})
}

func (s *shop) undo(w *write) error {
	s.Helper()
	undo, err := s.rehearseUndo(w)
	if err == nil {
		s.commit(undo)
	}
	return err
}

// roundTrip makes a write that changes something, and undoes it.
func (s *shop) roundTrip(sql string) *write {
	s.Helper()
	before := s.dump()
	w := s.execute(sql)
	if s.dump() == before {
		s.Fatalf("%s has changed nothing", sql)
	}
	Check(s, s.undo(w))
	Equal(s, "the dump after undoing "+sql, s.dump(), before)
	return w
}

func (s *shop) query(sql string, params ...any) (string, error) {
	w, err := s.tryRehearse("query", action.Plan{}, argsOf(sql, params...))
	if err != nil {
		return "", err
	}
	result, err := s.connector.Read(s.Context(), w.Action)
	return string(result), err
}

const orders = `
CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, spent numeric NOT NULL DEFAULT 0);
CREATE TABLE orders (id serial PRIMARY KEY, customer int REFERENCES customers ON DELETE CASCADE ON UPDATE CASCADE, status text, at timestamptz DEFAULT now());
CREATE TABLE notes (id int PRIMARY KEY, about int REFERENCES orders ON DELETE SET NULL);
INSERT INTO customers VALUES (1, 'acme'), (2, 'globex'), (3, 'initech');
INSERT INTO orders (customer, status, at) VALUES (1, 'open', '2020-01-01Z'), (1, 'paid', '2020-01-02Z'), (2, 'open', '2020-01-03Z');
INSERT INTO notes VALUES (1, 1), (2, 3);
`
