package sqlconn_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// A governed shop is behind a real gateway.
type governed struct {
	*shop
	*Gateway
	keys atomic.Int64
}

func newGoverned(t *testing.T, schema, rules string) *governed {
	g := &governed{shop: newShop(t, schema), Gateway: New(t, "")}
	g.Reconfigure(fmt.Sprintf("connectors:\n  shop: {kind: postgres, url: %q, rehearsal_timeout: 60s, lock_timeout: 30s}\npolicy:\n  rules:\n%s", g.url, rules))
	return g
}

func (g *governed) envelope(sql string) string {
	return fmt.Sprintf(`{"source":"test","package":"test","model":"none","effectType":"connector.sql.execute","destination":"sql://shop","tool":"execute","args":%s,"idempotencyKey":"write-%06d"}`,
		argsOf(sql), g.keys.Add(1))
}

func (g *governed) propose(sql string) *Response { return g.Agent.Propose(g.envelope(sql)) }

func (g *governed) read(sql string) *Response {
	return g.Agent.Do("POST", "/v1/reads", fmt.Sprintf(`{"effectType":"connector.sql.query","destination":"sql://shop","tool":"query","args":%s}`, argsOf(sql)))
}

func (g *governed) wantNothingOpen() {
	Eventually(g.T, "every transaction has ended", func() bool {
		return g.value("SELECT count(*) FROM pg_stat_activity WHERE state <> 'idle' AND usename = '"+g.role+"'") == "0"
	})
}

const fewRows = `    - {name: few, when: 'tool == "execute" && undoable && rows <= 3', effect: allow}` + "\n"

func TestRulesSeeTheRehearsal(t *testing.T) {
	g := newGoverned(t, orders, fewRows+`    - {name: notes, when: 'tool == "execute" && "public.notes" in tables', effect: deny}
    - {name: hourly, when: 'tool == "execute"', over: {max: 5, per: 1h, sum: rows}, effect: require_approval}
    - {name: undo, when: 'tool == "execute.undo" && rows <= 3', effect: allow}
`)
	before := g.dump()
	done := g.propose("UPDATE customers SET spent = 1").Action(action.Succeeded)
	Equal(t, "the receipt's state", g.Agent.Receipt(done.RunID).State, "SUCCEEDED")
	Contains(t, g.propose("DELETE FROM customers WHERE id = 1").Body, `rule \"notes\" denies it`)
	Contains(t, g.propose("TRUNCATE notes").Body, `rule \"notes\" denies it`)
	Contains(t, g.propose("UPDATE orders SET status = 'x'").Action(action.AwaitingApproval).Decision.Reason, "would pass the cap of 5")

	// One that is not rehearsed counts as over the cap, and leaves the rest of it to others.
	lock := g.propose("SELECT pg_advisory_lock(1)").Action(action.AwaitingApproval)
	g.Alice.Approve(lock)
	g.Agent.Reach(lock.RunID, action.Succeeded)
	g.propose("INSERT INTO customers VALUES (4, 'x')").Action(action.Succeeded)
	g.propose("DELETE FROM customers WHERE id = 4").Action(action.Succeeded)

	g.Agent.Post(done, "compensations", done.Undo.CompensationRequest).Action(action.Succeeded)
	Equal(t, "the dump", g.dump(), before)
	g.wantNothingOpen()
	Eventually(t, "the session's lock has gone", func() bool {
		return g.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())") == "0"
	})
}

func TestNoRuleAllowsWhatWasNotRehearsed(t *testing.T) {
	g := newGoverned(t, orders, `    - {name: all, when: 'true', effect: allow}`)
	Contains(t, g.propose("SELECT setval('orders_id_seq', 1)").Action(action.AwaitingApproval).Decision.Reason, "could not be rehearsed")
}

func TestOnlyWhatMayRunIsRehearsedAndItIsLoggedFirst(t *testing.T) {
	g := newGoverned(t, orders, `    - {name: banned, when: 'args.sql.contains("banned") && (rows > 0 || true)', effect: deny}
    - {name: broken, when: 'args.sql.contains("broken") && args.nope > 1', effect: deny}
    - {name: many, when: 'rows > 100', effect: deny}
`+fewRows)
	// Each run of an INSERT takes a number, which no rollback gives back.
	runs := func() string { return g.value("SELECT last_value - 3 FROM orders_id_seq") }
	for _, status := range []string{"banned", "broken"} {
		Contains(t, g.propose("INSERT INTO orders (status) VALUES ('"+status+"')").Body, "ACTION_POLICY_DENIED")
	}
	g.Admin.Do("PUT", "/v1/actions/kill-switches/destination/sql:%2F%2Fshop", `{"enabled":true}`).Want(200)
	Contains(t, g.propose("INSERT INTO orders (status) VALUES ('stopped')").Body, "KILL_SWITCH_ACTIVE")
	g.Admin.Do("PUT", "/v1/actions/kill-switches/destination/sql:%2F%2Fshop", `{"enabled":false}`).Want(200)
	Equal(t, "the runs of what was refused", runs(), "0")

	envelope := g.envelope("INSERT INTO orders (status) VALUES ('fine')")
	g.Agent.Propose(envelope).Action(action.Succeeded)
	g.Agent.Propose(envelope).Action(action.Succeeded)
	Equal(t, "the runs of a write and its replay", runs(), "1")
	log := g.VerifyLog()
	Equal(t, "the rehearsals in the log", strings.Count(log, "action.rehearsed"), 1)
	Equal(t, "whether it came first", strings.Index(log, "action.rehearsed") < strings.Index(log, "action.attempted"), true)
}

func TestOtherRowsNeedAnotherApproval(t *testing.T) {
	g := newGoverned(t, orders, fewRows)
	held := g.propose("WITH made AS (INSERT INTO orders (status) VALUES ('new')) UPDATE customers SET spent = 1").Action(action.AwaitingApproval)
	g.wantNothingOpen()
	g.run("INSERT INTO customers VALUES (4, 'late')")
	g.Alice.Approve(held)
	var again *wire.Action
	Eventually(t, "it has asked again", func() bool {
		again = g.Alice.Reach(held.RunID, action.AwaitingApproval)
		return again.Simulation.SimulationID != held.Simulation.SimulationID
	})
	Contains(t, again.Decision.Reason+again.Simulation.Preview.Diff, "has changed since it was proposed", `"name":"late"`)
	Equal(t, "what has been spent", g.value("SELECT sum(spent) FROM customers"), "0")
	g.Alice.Approve(again)
	done := g.Agent.Reach(held.RunID, action.Succeeded)
	Contains(t, done.Simulation.Preview.Diff, `+{"id":`+g.value("SELECT id FROM orders WHERE status = 'new'"))

	undo := g.Agent.Post(done, "compensations", done.Undo.CompensationRequest).Action(action.AwaitingApproval)
	Contains(t, undo.Simulation.Preview.Summary, "Undo the UPDATE at sql://shop: update 4 rows in public.customers; delete 1 row in public.orders")
	g.run("UPDATE customers SET name = 'later' WHERE id = 4")
	g.Alice.Approve(undo)
	Contains(t, g.Agent.Reach(undo.RunID, action.Failed).Error.Message, "has changed since")
	Equal(t, "what has been spent", g.value("SELECT sum(spent) FROM customers"), "4")
	g.wantNothingOpen()
}

func TestRowsAreShownOnlyToThoseWhoMayReadThem(t *testing.T) {
	g := newGoverned(t, orders, `    - {name: private, when: 'readOnly && "public.customers" in tables', effect: deny}`)
	Contains(t, g.read("SELECT status FROM orders").Want(200).Body, `"paid"`)
	Lacks(t, g.read("SELECT * FROM customers").Want(403).Body, "globex")
	Contains(t, g.propose("UPDATE orders SET status = 'x'").Body, `paid`)

	const copies = "UPDATE orders SET status = (SELECT name FROM customers WHERE id = 2) RETURNING status"
	proposed := g.propose(copies)
	held := proposed.Action(action.AwaitingApproval)
	Contains(t, g.Alice.Get(held.RunID).Body, "globex")
	g.Alice.Approve(held)
	g.Agent.Reach(held.RunID, action.Succeeded)
	Lacks(t, proposed.Body+g.Agent.Get(held.RunID).Body+g.Agent.Do("GET", "/v1/actions", nil).Body+
		g.Agent.Do("POST", "/v1/actions/simulate", g.envelope(strings.Replace(copies, "2", "3", 1))).Want(200).Body+
		g.propose("UPDATE customers SET spent = name::numeric WHERE id = 2").Want(400).Body, "globex", "initech")
	g.wantNothingOpen()
}

func TestWritesToOneRowTakeTurns(t *testing.T) {
	g := newGoverned(t, orders, fewRows)
	var writers sync.WaitGroup
	for range 12 {
		writers.Go(func() {
			g.Agent.Reach(g.propose("UPDATE customers SET spent = spent + 1 WHERE id = 1").Text("action.runId"), action.Succeeded)
		})
	}
	writers.Wait()
	Equal(t, "the sum", g.value("SELECT spent FROM customers WHERE id = 1"), "12")
}
