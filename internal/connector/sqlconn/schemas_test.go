package sqlconn_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/pgserver"
)

const payroll = `CREATE TABLE salaries (id int PRIMARY KEY, amount text); INSERT INTO salaries VALUES (1, 'sesame-91000'), (2, 'sesame-64000'); ANALYZE salaries;
CREATE TABLE memos (id int PRIMARY KEY, body text);`

// These are the first two rules of docs/connectors/postgres.md.
const documentedRules = `    - {name: few-rows, when: 'tool == "execute" && undoable && rows <= 10', effect: allow}
    - {name: payroll, when: '"public.salaries" in tables', effect: deny}
`

func TestNoRuleLetsAWriteCopyADeniedTable(t *testing.T) {
	g := newGoverned(t, payroll, documentedRules)
	g.read("SELECT * FROM salaries").Want(403)
	Contains(t, g.propose("INSERT INTO memos SELECT id, amount FROM salaries").Action(action.AwaitingApproval).Decision.Reason, "may copy")
	g.propose("INSERT INTO memos VALUES (1)").Action(action.Succeeded)
	Lacks(t, g.read("SELECT * FROM memos").Body, "sesame")
}

func TestStatisticsShowNoDeniedTable(t *testing.T) {
	g := newGoverned(t, payroll, documentedRules)
	g.read("SELECT attname, histogram_bounds FROM pg_stats WHERE tablename = 'salaries'").Want(403)
}

const partitioned = `CREATE TABLE events (id int, y int, v text, PRIMARY KEY (id, y)) PARTITION BY LIST (y); CREATE TABLE events_all PARTITION OF events DEFAULT;
INSERT INTO events SELECT n, 1, 'old' FROM generate_series(1, 500) n; ALTER TABLE events_all ENABLE ROW LEVEL SECURITY;`

func TestRowSecurityOnAPartitionHidesNoUpdate(t *testing.T) {
	g := newGoverned(t, partitioned, documentedRules)
	Contains(t, g.propose("UPDATE events SET v = 'lost'").Action(action.AwaitingApproval).Simulation.Preview.Summary, "update 500 rows")
}

func TestRowSecurityOnATableAndItsPartitionLeavesAnUndo(t *testing.T) {
	s := newShop(t, partitioned+"ALTER TABLE events ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON events USING (true)")
	s.roundTrip("UPDATE events SET v = 'new' WHERE id = 1")
}

func TestOneTimeInAValueLeavesTheRestChecked(t *testing.T) {
	s := newShop(t, `CREATE TABLE users (id int PRIMARY KEY, email text, due int); INSERT INTO users VALUES (1, 'a@example.com', 10), (2, 'b@example.com', 0);
		CREATE TABLE jobs (id bigserial PRIMARY KEY, payload jsonb)`)
	Equal(t, "whether the approval holds for another payment", s.isAsApproved(
		"INSERT INTO jobs (payload) SELECT jsonb_build_object('pay', email, 'amount', due, 'at', now()) FROM users WHERE due > 0",
		func() { s.run("UPDATE users SET due = CASE id WHEN 1 THEN 0 ELSE 99999 END") }), false)
}

func TestAnApprovalOfRowsThatCannotBeReadSaysSo(t *testing.T) {
	s := newShop(t, `CREATE TABLE users (id int PRIMARY KEY, name text, banned bool, password text); INSERT INTO users VALUES (1, 'a', true, 'x'), (2, 'b', false, 'y');
		REVOKE SELECT ON users FROM $ROLE; GRANT SELECT (id, name, banned) ON users TO $ROLE`)
	Contains(t, s.preview("DELETE FROM users WHERE banned").said(), "delete 1 row", "an approval is for any that are as many", "There is no undo")
}

func TestAChangeLateInALongValueIsShown(t *testing.T) {
	s := newShop(t, `CREATE TABLE pages (id int PRIMARY KEY, body text); INSERT INTO pages VALUES (1, repeat('words ', 400) || 'pay to IBAN-OLD')`)
	said := s.preview("UPDATE pages SET body = replace(body, 'OLD', 'NEW')").said()
	if !strings.Contains(said, "IBAN-NEW") {
		t.Error(strings.ReplaceAll(said, "words ", ""))
	}
}

func TestAPolicyThatLooksAtTheParentLeavesAnUndo(t *testing.T) {
	s := newShop(t, `CREATE TABLE projects (id int PRIMARY KEY, owner text); CREATE TABLE tasks (id int PRIMARY KEY, project int REFERENCES projects ON DELETE CASCADE);
		INSERT INTO projects VALUES (1, '$ROLE'); INSERT INTO tasks VALUES (1, 1);
		ALTER TABLE projects ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON projects USING (owner = current_user);
		ALTER TABLE tasks ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON tasks USING (project IN (SELECT id FROM projects))`)
	s.roundTrip("DELETE FROM projects WHERE id = 1")
}

func TestAColumnMayBeNamedLikeAFunctionElsewhere(t *testing.T) {
	s := newShop(t, `CREATE SCHEMA storage; CREATE FUNCTION storage.filename(name text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN name; END $$;
		CREATE TABLE uploads (id int PRIMARY KEY, filename text)`)
	_, err := s.query("SELECT u.filename FROM uploads u")
	Check(t, err)
}

func TestAPolicyForWritesStopsNoQuery(t *testing.T) {
	s := newShop(t, `CREATE FUNCTION is_admin() RETURNS bool LANGUAGE sql AS 'SELECT true'; CREATE TABLE posts (id int PRIMARY KEY); ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
		CREATE POLICY reads ON posts FOR SELECT USING (true); CREATE POLICY admins ON posts FOR DELETE TO pg_monitor USING (is_admin()); ALTER ROLE $ROLE BYPASSRLS`)
	_, err := s.query("SELECT * FROM posts")
	Check(t, err)
}

func TestRulesSeeAnUnforeseenTable(t *testing.T) {
	s := newShop(t, payroll+`CREATE FUNCTION sync() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN EXECUTE format('DELETE FROM %I', TG_ARGV[0]); RETURN NULL; END $$;
		CREATE TRIGGER sync AFTER INSERT ON memos EXECUTE FUNCTION sync('salaries')`, allowing("sync"))
	w := s.preview("INSERT INTO memos VALUES (1)")
	Contains(t, fmt.Sprint(w.Plan.Impact.Tables), "public.salaries")
}

func TestApprovedDDLOutlastsALock(t *testing.T) {
	g := &governed{shop: newShop(t, "CREATE TABLE own (id int); ALTER TABLE own OWNER TO $ROLE"), Gateway: New(t, "")}
	g.Reconfigure(fmt.Sprintf("connectors:\n  shop: {kind: postgres, url: %q}\n", g.url))
	held := g.propose("ALTER TABLE own ADD n int").Action(action.AwaitingApproval)
	reader := g.dial(g.adminURL)
	_, err := reader.Exec(t.Context(), "BEGIN; SELECT FROM own")
	Check(t, err)
	g.Alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)
	for _, waiting := range []string{"1", "0"} {
		Eventually(t, "it has waited for the lock, and given way", func() bool {
			return g.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND usename = '"+g.role+"'") == waiting
		})
	}
	_, err = reader.Exec(t.Context(), "COMMIT")
	Check(t, err)
	g.Agent.Reach(held.RunID, action.Succeeded)
}

func TestAnUndoOutlastsAChangeOfTimeZone(t *testing.T) {
	s := newShop(t, orders)
	w := s.execute("UPDATE orders SET status = 'x' WHERE id = 1")
	s.run("ALTER ROLE " + s.role + " SET timezone = 'Europe/Paris'")
	s.configure()
	Check(t, s.undo(w))
}

// pool puts a PgBouncer in transaction mode between the shop's connector and its server.
func (s *shop) pool(server *pgserver.Server) {
	pooled := Pool(s, server, fmt.Sprintf("pool_mode = transaction\nserver_login_retry = 1\n[databases]\n%s = host=127.0.0.1 port=%s user=%[1]s", s.role, portOf(s, s.url)))
	s.url = strings.Replace(s.url, portOf(s, s.url), portOf(s, pooled), 1)
	s.configure()
}

func portOf(t testing.TB, address string) string {
	parsed, err := url.Parse(address)
	Check(t, err)
	return parsed.Port()
}

func TestBehindAPoolerAnEarlierRestartSpoilsNoLookup(t *testing.T) {
	t.Parallel()
	server := StartPostgres(t)
	s := newShopOn(t, server, orders)
	s.pool(server)
	s.roundTrip("UPDATE customers SET spent = 1 WHERE id = 1")
	Check(t, server.Crash())
	Check(t, server.Resume())
	s.admin = s.dial(s.adminURL)

	w := s.rehearse("UPDATE customers SET spent = 2 WHERE id = 1")
	open := s.lookUp(w)
	s.commit(w)
	if open != "unknown" {
		t.Errorf("a transaction that was open, and has then committed, was reported as %q", open)
	}
	w = s.execute("INSERT INTO notes VALUES (9)")
	s.run("DELETE FROM notes WHERE id = 9") // as a queue's worker would
	Equal(t, "a committed insert", s.lookUp(w), "found by marker")
}

func TestBehindAPoolerNothingStaysInTheSession(t *testing.T) {
	s := newShop(t, orders)
	s.pool(started)
	s.execute("CREATE TEMP TABLE customers AS SELECT * FROM customers WHERE false")
	got, err := s.query("SELECT count(*) FROM customers")
	Check(t, err)
	Contains(t, got, `"count":"3"`)
}

func TestTheAddedColumnsNarrowNoWrite(t *testing.T) {
	s := newShop(t, `CREATE TABLE cache (id int PRIMARY KEY); INSERT INTO cache VALUES (1), (2); ALTER TABLE cache ENABLE ROW LEVEL SECURITY;
		CREATE POLICY r ON cache FOR SELECT USING (id = 1); CREATE POLICY d ON cache FOR DELETE USING (true)`)
	s.execute("DELETE FROM cache")
	Equal(t, "the rows that are left", s.value("SELECT count(*) FROM cache"), "0")
}

func TestASerializableRoleIsRehearsed(t *testing.T) {
	s := newShop(t, orders+"ALTER ROLE $ROLE SET default_transaction_isolation = serializable")
	s.roundTrip("UPDATE orders SET status = 'x'")
}

func TestAKeyMayHaveATypeOfAnotherSchema(t *testing.T) {
	s := newShop(t, `CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions; CREATE TABLE u (email extensions.citext PRIMARY KEY, n int)`)
	w := s.execute("INSERT INTO u VALUES ('b', 1)")
	Equal(t, "undoable", w.Plan.Undoable, true)
	Check(t, s.undo(w))
}

func TestSettingsCanBeRead(t *testing.T) {
	_, err := newShop(t, orders).query("SELECT setting FROM pg_settings WHERE name = 'work_mem'")
	Check(t, err)
}
