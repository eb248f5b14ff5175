package sqlconn_test

import (
	"fmt"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector/sqlconn"
	. "writ.example/writ/internal/writtest/expect"
)

func TestThePreviewHasTheRowsOfEveryTable(t *testing.T) {
	s := newShop(t, orders)
	before := s.dump()
	w := s.preview("DELETE FROM customers WHERE name = $1", "acme")
	Contains(t, w.said(), "DELETE at sql://shop: delete 1 row in public.customers; update 1 row in public.notes; delete 2 rows in public.orders",
		`-{"id":1,"name":"acme","spent":"0"}`, "@@ update @@\n {\"id\":1}\n-{\"about\":1}\n+{\"about\":null}", `-{"id":2,"customer":1,"status":"paid"`)
	Equal(t, "the impact", fmt.Sprint(*w.Plan.Impact, w.Plan.Undoable), "{[public.customers public.notes public.orders] 4 true false} true")
	Equal(t, "the dump", s.dump(), before)

	w = s.execute("UPDATE orders o SET status = 'paid' FROM customers c WHERE c.id = o.customer AND c.id = 2 RETURNING o.id, c.name; -- done")
	Equal(t, "the result", string(w.Outcome.Result), `{"command":"UPDATE","rowCount":1,"changed":{"public.orders":1},"rows":[{"id":3,"name":"globex"}]}`)
	Contains(t, s.preview("DELETE FROM notes WHERE false").said(), "no row changes")
}

func TestEachFormOfWriteIsUndone(t *testing.T) {
	s := newShop(t, orders+`CREATE VIEW open AS SELECT id, status FROM orders WHERE status = 'open';
		CREATE TABLE "Odd ""name" ("a b" text PRIMARY KEY, tid int, leaf int, v0 int, t int); INSERT INTO "Odd ""name" VALUES ('x', 1);
		CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE, n int GENERATED ALWAYS AS IDENTITY); INSERT INTO seats VALUES (3, 3), (2, 2), (1, 1);
		CREATE TABLE coded (code text NOT NULL UNIQUE, n int); CREATE TABLE heir (PRIMARY KEY (code)) INHERITS (coded); INSERT INTO heir VALUES ('a', 1); INSERT INTO coded VALUES ('a', 1)`)
	statements := []string{
		"DELETE FROM customers", "UPDATE customers SET id = id + 10", "INSERT INTO orders (customer) SELECT id FROM customers",
		"INSERT INTO customers AS c VALUES (1, 'x'), (9, 'y') ON CONFLICT (id) DO UPDATE SET name = c.name || excluded.name",
		"WITH gone AS (DELETE FROM notes RETURNING id) UPDATE ONLY public.customers AS x SET spent = (SELECT sum(id) FROM gone)",
		"WITH made AS (INSERT INTO customers VALUES (7, 'new') RETURNING id) SELECT * FROM made",
		"UPDATE open SET status = 'late'", `UPDATE "Odd ""name" SET tid = 2, leaf = 3`, `DELETE FROM "Odd ""name"`,
		"UPDATE seats SET seat = seat + 1", "UPDATE seats SET n = DEFAULT", "UPDATE coded SET n = 2",
	}
	if s.value("current_setting('server_version_num')::int >= 150000") == "true" {
		statements = append(statements, "MERGE INTO customers c USING (VALUES (1), (8)) v (id) ON c.id = v.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (v.id, 'm')")
	}
	for _, sql := range statements {
		s.roundTrip(sql)
	}
}

const triggers = orders + `
CREATE TABLE audit (id bigserial PRIMARY KEY, what text, at timestamp(0) DEFAULT now(), data jsonb);
CREATE FUNCTION audited() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit (what, data) VALUES (TG_OP, to_jsonb(NEW)); RETURN NULL; END $$;
CREATE FUNCTION counted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE customers SET spent = spent + 1 WHERE id = coalesce(NEW.customer, OLD.customer); RETURN NULL; END $$;
CREATE FUNCTION stamped() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.at = now(); RETURN NEW; END $$;
CREATE CONSTRAINT TRIGGER audited AFTER INSERT OR DELETE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audited();
CREATE TRIGGER counted AFTER INSERT OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION counted();
CREATE TRIGGER stamped BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION stamped();
`

func TestTheRowsOfTriggersAreShownAndPutBack(t *testing.T) {
	s := newShop(t, triggers, allowing("audited", "public.counted", "stamped"))
	w := s.roundTrip("INSERT INTO orders (customer) VALUES (3), (3)")
	Contains(t, w.said(), "insert 2 rows in public.audit; update 1 row in public.customers; insert 2 rows in public.orders", `+{"spent":"2"}`)
	s.roundTrip("DELETE FROM orders WHERE id = 2")

	w = s.preview("UPDATE orders SET status = 'late' WHERE id = 1")
	Contains(t, w.said(), `+{"status":"late","at":"`, "There is no undo: a trigger keeps public.orders from being put back as it was.")
	Equal(t, "undoable", w.Plan.Undoable || w.Preview.CanUndo, false)
}

func TestThePreviewSaysWhyThereIsNoUndo(t *testing.T) {
	s := newShop(t, orders+`CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1), (1);
		CREATE TABLE inbox (id int PRIMARY KEY); REVOKE SELECT ON inbox FROM $ROLE;
		CREATE TABLE ledger (id int PRIMARY KEY); REVOKE DELETE ON ledger FROM $ROLE;
		CREATE TABLE many AS SELECT generate_series(1, 30) id; ALTER TABLE many ADD PRIMARY KEY (id);
		CREATE TABLE hidden (id int PRIMARY KEY, customer int REFERENCES customers ON DELETE CASCADE, secret text); INSERT INTO hidden VALUES (1, 3, 'sesame');
		ALTER TABLE hidden ENABLE ROW LEVEL SECURITY; GRANT TRUNCATE ON many TO $ROLE;
		CREATE TABLE own (id int); ALTER TABLE own OWNER TO $ROLE`,
		func(c *sqlconn.Config) { c.MaxRows = new(10) })
	for _, c := range []struct {
		sql   string
		rows  int64
		parts []string
	}{
		{"UPDATE keyless SET n = 2", 2, []string{`+{"n":2}`, "public.keyless has no key"}},
		{"INSERT INTO inbox VALUES (1)", 1, []string{"insert 1 row in public.inbox", "the role may not read it"}},
		{"INSERT INTO ledger VALUES (1)", 1, []string{`+{"id":1}`, "permission denied for table ledger"}},
		{"DELETE FROM many WHERE id <= 11", 11, []string{"delete 11 rows in public.many", "more than 10 rows"}},
		{"UPDATE many SET id = -id WHERE id > 11", 19, []string{"update 19 rows in public.many", "more than 10 rows"}},
		{"DELETE FROM customers WHERE id = 3", 2, []string{"delete 1 row in public.hidden", "hidden from the role"}},
		{"TRUNCATE many", 0, []string{"TRUNCATE at sql://shop, not rehearsed: at stake is public.many (19 rows)"}},
		{"DROP TABLE own", 0, []string{"at stake is public.own (0 rows)"}},
	} {
		before := s.dump()
		w := s.rehearse(c.sql)
		Contains(t, strings.ToLower(w.said()), "there is no undo")
		Contains(t, w.said(), c.parts...)
		Lacks(t, w.said(), "sesame")
		Equal(t, c.sql, fmt.Sprint(w.Plan.Impact.Rows, w.Plan.Undoable), fmt.Sprint(c.rows, false))
		if s.commit(w); s.dump() == before && c.sql != "DROP TABLE own" {
			t.Errorf("%s has not run", c.sql)
		}
	}
	Equal(t, "the dropped table", s.value("to_regclass('own')"), "NULL")
}

func TestRowsPastTheLimitOnSizeAreNotKept(t *testing.T) {
	s := newShop(t, "CREATE TABLE large (id int PRIMARY KEY, body bytea); INSERT INTO large VALUES (1, repeat('x', 9 << 20)::bytea), (2, repeat('x', 17 << 20)::bytea)")
	Contains(t, s.execute("DELETE FROM large WHERE id = 1").said(), "delete 1 row", "larger than the 16 MiB", "There is no undo")
	Contains(t, s.execute("DELETE FROM large WHERE id = 2").said(), "not rehearsed", "larger than the 16 MiB")
	Equal(t, "the rows that are left", s.value("SELECT count(*) FROM large"), "0")
}

func TestAnUndoDestroysNothingThatCameLater(t *testing.T) {
	s := newShop(t, orders)
	for _, c := range []struct{ write, later, reason string }{
		{"UPDATE customers SET name = 'x' WHERE id = 1", "UPDATE customers SET spent = 5 WHERE id = 1", "public.customers has changed since, in 1 of its 1 row"},
		{"INSERT INTO customers VALUES (4, 'x')", "INSERT INTO orders (customer) VALUES (4)", "it would cascade to rows of public.orders"},
		{"INSERT INTO orders (id) VALUES (40)", "INSERT INTO notes VALUES (4, 40)", "it would cascade to rows of public.notes"},
		{"UPDATE customers SET id = 30 WHERE id = 3", "INSERT INTO orders (customer) VALUES (30)", "it would cascade to rows of public.orders"},
		{"DELETE FROM notes WHERE id = 1", "INSERT INTO notes VALUES (1, 2)", "has changed since"},
		{"DELETE FROM notes WHERE id = 2", "DELETE FROM orders WHERE id = 3", "violates foreign key constraint"},
		{"UPDATE notes SET about = NULL", "ALTER TABLE notes ADD COLUMN body text", "its columns or its key have changed"},
	} {
		w := s.execute(c.write)
		s.run(c.later)
		before := s.dump()
		Fails(t, s.undo(w), "TARGET_CHANGED", c.reason)
		Equal(t, "the dump", s.dump(), before)
	}
}

// isAsApproved rehearses a statement twice, with some work between.
func (s *shop) isAsApproved(sql string, between func()) bool {
	s.Helper()
	approved := s.preview(sql)
	between()
	again, err := s.tryRehearse("execute", approved.Plan, argsOf(sql))
	Check(s, err)
	again.abandon()
	return again.Plan.HasSpecOf(approved.Plan)
}

func TestAnApprovalIsForItsRows(t *testing.T) {
	s := newShop(t, triggers, allowing("audited", "counted", "stamped"))
	for _, c := range []struct {
		sql, between string
		holds        bool
	}{
		{"UPDATE customers SET spent = spent + 1 WHERE id = 1", "UPDATE customers SET name = 'x' WHERE id = 2", true},
		{"INSERT INTO orders (customer, status) VALUES (1, gen_random_uuid()), (2, 'at ' || clock_timestamp())", "SELECT", true},
		{"UPDATE orders SET status = concat(now()::timestamp(0) + '7 days', ' ', extract(epoch FROM now())::int8)", "SELECT pg_sleep(1.2)", true},
		{"UPDATE customers SET spent = 9 WHERE id = 1", "UPDATE customers SET name = 'y' WHERE id = 1", false},
		{"DELETE FROM notes WHERE id > 0", "INSERT INTO notes VALUES (3)", false},
		{"DELETE FROM customers WHERE id = 3", "INSERT INTO orders (customer) VALUES (3)", false},
		{"UPDATE customers SET spent = (SELECT count(*) FROM notes) WHERE id = 1", "INSERT INTO notes VALUES (4)", false},
		{"INSERT INTO orders (status) SELECT name FROM customers WHERE id = 2", "UPDATE customers SET name = 'z' WHERE id = 2", false},
		{"INSERT INTO audit (at) SELECT max(at) FROM audit", "INSERT INTO audit (at) VALUES (now() + '1 hour')", false},
	} {
		Equal(t, "whether the approval holds for "+c.sql, s.isAsApproved(c.sql, func() { s.run(c.between) }), c.holds)
	}
}

func TestALockedRowIsNotWaitedFor(t *testing.T) {
	s := newShop(t, orders, func(c *sqlconn.Config) { c.LockTimeout = "20ms" })
	s.run("BEGIN; UPDATE customers SET spent = 1 WHERE id = 1")
	_, err := s.tryRehearse("execute", action.Plan{}, argsOf("DELETE FROM customers"))
	Fails(t, err, "SERVER_UNAVAILABLE", "another transaction")
}

func TestASlowStatementIsNotRehearsedToItsEnd(t *testing.T) {
	s := newShop(t, orders, allowing("pg_sleep"), func(c *sqlconn.Config) { c.RehearsalTimeout = "2s" })
	Contains(t, s.preview("DELETE FROM notes WHERE pg_sleep(60) IS NULL").said(), "it takes longer than rehearsal_timeout", "at stake is public.notes (2 rows)")
}

func TestALargeTableIsNotReadWhole(t *testing.T) {
	s := newShop(t, triggers+`CREATE INDEX ON orders (customer); CREATE INDEX ON notes (about); SET session_replication_role = replica;
		INSERT INTO customers SELECT n, 'c' FROM generate_series(10, 30000) n; INSERT INTO orders (customer) SELECT generate_series(10, 30000);
		INSERT INTO notes SELECT n, n FROM generate_series(10, 29000) n; INSERT INTO audit (what) SELECT repeat('x', 200) FROM generate_series(1, 30000); ANALYZE`,
		allowing("audited", "counted"))
	read := func() string {
		// A connection reports its counts at the latest when it ends.
		s.run("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE usename = '" + s.role + "'")
		s.configure(allowing("audited", "counted"))
		return s.value(`SELECT string_agg(relname || ' ' || seq_tup_read / 25000, ', ' ORDER BY relname) FROM pg_stat_user_tables`)
	}
	Check(t, s.admin.Close(t.Context()))
	s.admin = s.dial(s.adminURL)
	Eventually(t, "the set-up has been counted", func() bool {
		return s.value("SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'audit'") != "0"
	})
	before := read()
	Check(t, s.undo(s.execute("DELETE FROM orders WHERE id BETWEEN 100 AND 109")))
	Check(t, s.undo(s.execute("UPDATE customers SET name = 'x' WHERE id BETWEEN 100 AND 109")))
	Equal(t, "how often each table has been read whole", read(), before)
}
