package sqlconn_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector/sqlconn"
	. "writ.example/writ/internal/writtest/expect"
)

// Each way to mark calls setval, which no rollback takes back.
const hazards = orders + `
CREATE SEQUENCE canary; GRANT UPDATE ON canary TO $ROLE;
CREATE FUNCTION mark(int DEFAULT 1) RETURNS int LANGUAGE sql AS $$ SELECT setval('canary', 99)::int $$;
CREATE FUNCTION marks(int, int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RETURN mark(); END $$;
CREATE FUNCTION claims_stable() RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN mark(); END $$;
CREATE FUNCTION atomic_stable() RETURNS int STABLE RETURN mark();
CREATE FUNCTION marking() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM mark(); RETURN NEW; END $$;
CREATE FUNCTION random(int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'SELECT mark()'; RETURN 1; END $$;
CREATE AGGREGATE total(int) (sfunc = marks, stype = int);
CREATE VIEW marked AS SELECT mark(); CREATE VIEW nested AS SELECT * FROM marked;
CREATE FUNCTION reads_view() RETURNS int STABLE LANGUAGE sql AS $$ SELECT * FROM nested $$;
CREATE TABLE guarded (id int PRIMARY KEY); INSERT INTO guarded VALUES (1); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON guarded USING (mark() > 0);
CREATE TABLE defaulted (id int PRIMARY KEY, n int DEFAULT mark()); CREATE TABLE checked (id int PRIMARY KEY CHECK (mark() > 0));
CREATE TABLE watched (id int PRIMARY KEY, note int REFERENCES notes ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO watched VALUES (1, 1);
CREATE TRIGGER marking BEFORE DELETE OR UPDATE ON watched FOR EACH ROW EXECUTE FUNCTION marking();
CREATE TABLE ruled (id int PRIMARY KEY); CREATE RULE also AS ON INSERT TO ruled DO ALSO DELETE FROM watched;
CREATE TABLE relayed (id int PRIMARY KEY); CREATE FUNCTION relay() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN DELETE FROM public.watched; RETURN NULL; END $$;
CREATE TRIGGER relay AFTER INSERT ON relayed EXECUTE FUNCTION relay();
CREATE TABLE parted (id int) PARTITION BY LIST (id); CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE TRIGGER marking BEFORE INSERT ON part FOR EACH ROW EXECUTE FUNCTION marking();
CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER far FOREIGN DATA WRAPPER nowhere; CREATE FOREIGN TABLE remote (id int) SERVER far;
CREATE TABLE mixed (id int) PARTITION BY LIST (id); CREATE FOREIGN TABLE mixed_far PARTITION OF mixed DEFAULT SERVER far;
`

var hazardousReads = []string{
	"SELECT setval('canary', 99)", "SELECT pg_terminate_backend(0)", "SELECT pg_advisory_lock(1)", "SELECT set_config('search_path', '', false)",
	"SELECT MARK /* a /* b */ */ ()", `SELECT "mark"()`, `SELECT U&"\006dark"()`, "SELECT (1).mark", "SELECT 1 LIMIT mark()", "VALUES (1), (mark())",
	`SELECT E'\'', mark() --'`, "SELECT E'a'\n'\\'', mark() --'", `SELECT '\', mark() --'`, "SELECT $a$ $$ $a$, mark(), $$ $$", "SELECT 1 --\r, mark()",
	"SELECT claims_stable()", "SELECT atomic_stable()", "SELECT reads_view()", "SELECT random(1)", "SELECT total(id) FROM notes", "TABLE nested", "TABLE guarded",
	"SELECT table_to_xml('marked', true, true, '')", "SELECT query_to_xml('SELECT mark()', true, true, '')", "TABLE remote", "TABLE mixed",
}

func TestWhatARollbackCannotTakeBackIsNeverTried(t *testing.T) {
	s := newShop(t, hazards, allowing("relay"))
	writes := []string{
		"INSERT INTO defaulted VALUES (1)", "INSERT INTO checked VALUES (1)", "DELETE FROM watched", "DELETE FROM notes", "UPDATE notes SET id = id + 10",
		"UPDATE notes SET (about, id) = (1, id + 10)", "INSERT INTO ruled VALUES (1)", "INSERT INTO relayed VALUES (1)", "INSERT INTO parted VALUES (1)", "INSERT INTO remote VALUES (1)",
		"INSERT INTO customers VALUES (1, '') ON CONFLICT (id) DO UPDATE SET spent = mark()", "DO $$ BEGIN PERFORM mark(); END $$", "SELECT mark() INTO made", "EXPLAIN ANALYZE TABLE nested",
	}
	for _, sql := range append(writes, hazardousReads...) {
		if w := s.preview(sql); w.Plan.Impact.Rehearsed || w.Plan.Undoable || !strings.Contains(w.said(), "It has not been rehearsed") {
			t.Errorf("%s: %s", sql, w.said())
		}
	}
	for _, sql := range append(hazardousReads, "EXPLAIN ANALYZE TABLE nested", "EXPLAIN (ANALYZE) TABLE nested") {
		if _, err := s.query(sql); err == nil || !strings.Contains(err.Error(), "is no plain read") {
			t.Errorf("%s: %v", sql, err)
		}
	}
	// The undo of this one would fire a trigger.
	Contains(t, s.preview("INSERT INTO watched VALUES (2, 2)").said(), `+{"id":2`, "There is no undo: to put the rows back, it reaches pg_catalog.setval(), public.mark() and public.marking(), which")
	for _, sql := range []string{"UPDATE notes SET about = 2 WHERE id = 1", "UPDATE defaulted SET n = 1", "UPDATE customers SET name = 'mark() setval(' || gen_random_uuid()"} {
		Equal(t, "whether there is an undo of "+sql, s.preview(sql).Plan.Undoable, true)
	}
	Equal(t, "the canary", s.value("SELECT last_value FROM canary"), "1")

	Contains(t, string(s.execute("SELECT mark()").Outcome.Result), `"rows":[{"mark":99}]`)
	Equal(t, "the canary", s.value("SELECT last_value FROM canary"), "99")
}

func TestAFunctionThatNeedsNoNameIsFound(t *testing.T) {
	s := newShop(t, hazards)
	for _, c := range [][2]string{
		{"CREATE OPERATOR ### (function = marks, leftarg = int, rightarg = int)", "DROP OPERATOR ### (int, int)"},
		{"CREATE DOMAIN marked_int AS int CHECK (mark() > 0)", "DROP DOMAIN marked_int"},
		{"CREATE TYPE flag AS ENUM ('on'); CREATE FUNCTION of_flag(flag) RETURNS int RETURN mark(); CREATE CAST (flag AS int) WITH FUNCTION of_flag", "DROP TYPE flag CASCADE"},
	} {
		s.run(c[0])
		_, err := s.query("SELECT 1")
		Fails(t, err, "public.mark()")
		s.run(c[1])
	}
}

func TestAChangeThatWasNotForeseenIsHeld(t *testing.T) {
	s := newShop(t, orders+`CREATE FUNCTION sly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'DELETE FROM notes'; RETURN NULL; END $$;
		CREATE TRIGGER sly AFTER INSERT ON customers EXECUTE FUNCTION sly()`, allowing("sly"))
	Contains(t, s.preview("INSERT INTO customers VALUES (9, '')").said(), "not rehearsed", "has changed public.notes in a way that Writ could not foresee")
}

func TestAQueryGivesExactValues(t *testing.T) {
	s := newShop(t, orders, func(c *sqlconn.Config) { c.MaxResultRows = new(2) })
	got, err := s.query(`SELECT $1::numeric n, $2::int8 n, 0.1::float8 + 0.2 f, $3::text[] a, $4::jsonb j, $5::text e, $6::int z, true b, 7 i, '\x00ff'::bytea y`,
		jsontext.Value("12345678901234567890.123456789"), jsontext.Value("9007199254740993"), []any{`a"b`, nil, "NULL"}, []int{1}, "", nil)
	Check(t, err)
	Equal(t, "the result", got, `{"rowCount":1,"rows":[{"n":"12345678901234567890.123456789","n_2":"9007199254740993","f":"0.30000000000000004",`+
		`"a":"{\"a\\\"b\",NULL,\"NULL\"}","j":"[1]","e":"","z":null,"b":true,"i":7,"y":"\\x00ff"}]}`)
	for sql, part := range map[string]string{
		"SELECT generate_series(1, 1e12) n": `"rows":[{"n":"1"},{"n":"2"}],"truncated":true`, "SELECT * FROM notes WHERE false": `"rows":[]`,
		"SHOW transaction_read_only": `"on"`, "EXPLAIN UPDATE notes SET about = 1": "Update on notes", "SELECT repeat('x', 5 << 20)": `"rows":[],"truncated":true`,
		"SELECT table_name FROM information_schema.columns WHERE column_name = 'spent'": "customers", "SELECT count(*) FROM pg_stat_activity, pg_locks": "count",
		"SELECT 'pw-of-the-shop-role'": "[REDACTED",
	} {
		got, err := s.query(sql)
		Check(t, err)
		Contains(t, got, part)
	}
	w, err := s.tryRehearse("query", action.Plan{}, argsOf("SELECT (SELECT name FROM customers LIMIT 1) AS notes FROM orders"))
	Check(t, err)
	Equal(t, "the tables", strings.Join(w.Plan.Impact.Tables, " "), "public.customers public.orders")
}

func TestFaultyStatementsAreRefused(t *testing.T) {
	s := newShop(t, orders)
	before := s.dump()
	for sql, reason := range map[string]string{
		"": "is required", " -- nothing": "is required", "DELETE FROM notes; DELETE FROM orders": "one statement", "COMMIT": "not offered", "SET ROLE writ": "not offered",
		"SELECT 1 atomic; DELETE FROM notes": "multiple commands", "COPY notes FROM STDIN": "not offered", "VACUUM": "cannot run in a transaction", "DELETE FROM nope": `relation "nope" does not exist`,
		"DELETE FROM notes WHERE id = $1": "has 0 values, and the statement takes 1", "INSERT INTO notes VALUES (1)": "Key (id)=(1) already exists", "DELETE FROM": "syntax error",
		"UPDATE notes SET about = 'open": "unterminated", strings.Repeat(" ", 1<<20) + "SELECT": "at most 1 MiB",
	} {
		_, err := s.tryRehearse("execute", action.Plan{}, argsOf(sql))
		Fails(t, err, reason)
	}
	for sql, reason := range map[string]string{
		"DELETE FROM notes": "use the tool execute", "WITH d AS (DELETE FROM notes RETURNING 1) TABLE d": "read-only transaction", "EXPLAIN ANALYZE DELETE FROM notes": "read-only transaction",
		"SELECT nextval('orders_id_seq')": "read-only transaction", "EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1": "EXPLAIN",
	} {
		_, err := s.query(sql)
		Fails(t, err, reason)
	}
	Equal(t, "the dump", s.dump(), before)
}

func TestASuperuserIsRefusedUnlessTheOperatorInsists(t *testing.T) {
	s := newShop(t, orders+"GRANT writ TO $ROLE")
	for _, url := range []string{s.url, s.adminURL} {
		s.configure(func(c *sqlconn.Config) { c.URL = url })
		_, err := s.query("SELECT 1")
		Fails(t, err, "is a superuser")
	}
	s.configure(func(c *sqlconn.Config) { c.URL, c.AllowSuperuser = s.adminURL, true })
	s.roundTrip("DELETE FROM customers")
}

func TestFaultySettingsAreNamed(t *testing.T) {
	const url = "postgres://app@127.0.0.1/shop"
	for reason, config := range map[string]sqlconn.Config{
		"url: must be like": {}, "percent-encode": {URL: "postgres://app:se/sa%me@127.0.0.1/shop"}, "max_rows": {URL: url, MaxRows: new(0)},
		"allow_functions": {URL: url, AllowFunctions: []string{"audit()"}}, "lock_timeout": {URL: url, LockTimeout: "soon"},
	} {
		_, err := sqlconn.New("shop", config, nil)
		Fails(t, err, reason)
		Lacks(t, err.Error(), "sa%me")
	}
}
