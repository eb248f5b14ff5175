package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestAllowedWrite(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	response := g.Agent.Propose(Order("order-0001", 5)).Want(202)
	a := response.Action(action.Succeeded)
	Equal(t, "Location", response.Header.Get("Location"), "/v1/actions/"+a.RunID)
	Equal(t, "idempotentReplay", response.Text("idempotentReplay"), "false")
	Equal(t, "the result's id", response.Text("action.result.id"), "1")
	g.WantOrders(1)
	Equal(t, "Idempotency-Key", g.Orders.Orders()[0].Key, a.RunID)

	r := g.Agent.Receipt(a.RunID)
	resultDigest, err := receipt.Digest(a.Result)
	Check(t, err)
	Equal(t, "the receipt", fmt.Sprint(r.State, r.TenantID, r.Proposer, r.ActionDigest, r.ResultDigest, r.PolicySnapshotID, r.Basis, r.Decision.DecisionID),
		fmt.Sprint("SUCCEEDED", "local", "agent", a.ActionDigest, resultDigest, a.PolicySnapshotID, receipt.BasisReply, "rule:small"))
	Equal(t, "forwardReceiptHash", a.ForwardReceiptHash, resultDigest)

	log := g.VerifyLog()
	Contains(t, log, "action.decided", "action.attempted", "action.concluded", "key.created", "config.loaded")
	Lacks(t, log, "acme", g.Agent.Key)
}

func TestArgumentsArriveAsTheyWereGiven(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	const args = `{"z":9007199254740993,"customer":"a/b?c#d é","amount":1.0,"price":12345678901234567.89,"note":"<b>&"}`
	response := g.Agent.Propose(Envelope("order-0001", strings.ReplaceAll(args, ",", ",\n ")))
	response.Action(action.Succeeded)
	Equal(t, "the body", string(g.Orders.Orders()[0].Body), args)
	Equal(t, "the customer", g.Orders.Orders()[0].Customer, "a/b?c#d é")
	Equal(t, "the stored arguments", g.Agent.Get(response.Text("action.runId")).Text("action.envelope.args"), args)
}

func TestArgumentsOfSeveralMiB(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	args := `{"customer":"acme","amount":1,"text":"` + strings.Repeat("é", 3<<20) + `"}`
	a := g.Agent.Propose(Envelope("order-0001", args)).Action(action.Succeeded)
	Equal(t, "the body is whole", string(g.Orders.Orders()[0].Body) == args, true)
	Equal(t, "the reply is whole", string(a.Envelope.Args) == args, true)
	minimal := g.Agent.Do("GET", "/v1/actions/"+a.RunID, nil, "Prefer", "return=minimal")
	Equal(t, "what a minimal reply omits", minimal.Text("action.omitted"), `["envelope.args"]`)
}

func TestConcurrentProposalsWithOneKeyMakeOneWrite(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	responses := make([]*Response, 64)
	var callers sync.WaitGroup
	for n := range responses {
		callers.Go(func() { responses[n], _ = g.Agent.Try("POST", "/v1/actions?wait=30s", Order("order-0001", 5)) })
	}
	callers.Wait()
	statuses := map[int]int{}
	for _, response := range responses {
		response.Action(action.Succeeded)
		statuses[response.Status]++
	}
	Equal(t, "the statuses", fmt.Sprint(statuses), "map[200:63 202:1]")
	g.WantOrders(1)
}

func TestReplayAndConflict(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	g.Agent.Propose(Order("order-0001", 6)).Refused(409, "IDEMPOTENCY_KEY_CONFLICT", a.RunID)

	// Nothing that has changed since may hide that the write was made.
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{"enabled":true}`).Want(200)
	g.Reconfigure("")
	g.Stop()
	g.Start()
	replay := g.Agent.Propose(Envelope("order-0001", `{"amount":5.0,"customer":"acme"}`)).Want(200)
	Equal(t, "the run", replay.Action(action.Succeeded).RunID, a.RunID)
	Equal(t, "idempotentReplay", replay.Text("idempotentReplay"), "true")
	g.WantOrders(1)
}

func TestDenied(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	for _, replay := range []string{"false", "true"} {
		response := g.Agent.Propose(Order("order-0001", 50000)).Refused(403, "ACTION_POLICY_DENIED", `"huge"`)
		Equal(t, "idempotentReplay", response.Text("idempotentReplay"), replay)
		r := g.Agent.Receipt(response.Action(action.Failed).RunID)
		Equal(t, "the receipt", r.ErrorCode+r.AttemptedAt, "ACTION_POLICY_DENIED")
	}
	g.Agent.Propose(Envelope("order-0002", `{"customer":"acme"}`)).Refused(403, "ACTION_POLICY_DENIED", `rule "small" could not be evaluated`, "amount")
	unknown := strings.Replace(Order("order-0003", 5), "connector.http.call", "email.send", 1)
	g.Agent.Propose(unknown).Refused(403, "ACTION_POLICY_DENIED", "email.send", "effectType connector.http.call, destination api://orders, tool create")
	g.WantOrders(0)
}

func TestSimulate(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	for amount, effect := range map[int]string{5: "allow", 500: "require_approval", 50000: "deny"} {
		Equal(t, "the effect", g.Agent.Do("POST", "/v1/actions/simulate", Order("order-0001", amount)).Want(200).Text("simulation.effect"), effect)
	}
	simulated := g.Agent.Do("POST", "/v1/actions/simulate", Order("order-0001", 500))
	Equal(t, "the preview", simulated.Text("simulation.preview"), `{"summary":"POST `+g.OrdersURL+`/customers/acme/orders",`+
		`"diff":"--- body\n+++ body\n@@ -0,0 +1,4 @@\n+{\n+  \"amount\": 500,\n+  \"customer\": \"acme\"\n+}\n","canLookUp":true,"canUndo":true}`)
	Equal(t, "the proposal's simulation", g.Agent.Propose(Order("order-0001", 500)).Want(202).Text("action.simulation"), simulated.Text("simulation"))
	g.WantOrders(0)
	Equal(t, "simulations in the log", strings.Count(g.VerifyLog(), "action.simulated"), 4)
}

func TestContractVector(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	agent := g.NewCaller("t1", "agent", identity.Agent)
	a := agent.Propose(`{"source":"mcp","package":"p","model":"m","tool":"ticket.create","destination":"demo://tickets",
		"effectType":"demo.ticket.create","args":{"title":"a\u003cb \u00e9","n":1.0},"idempotencyKey":"key-0001"}`).Action(action.Failed)
	Equal(t, "actionDigest", a.ActionDigest, "a17ae4172a4ee67ad74444447a1739739eef7bd887803d59248d9f6d7ad2a828")
	Equal(t, "runId", a.RunID, "run_c1d55b4d935822830f486699e8220104147ee7bf")
	Equal(t, "simulationId", a.Simulation.SimulationID, "run_12939183fe6e0fd74204ef6ced2ebeff0f2fcd3e")
	Equal(t, "stepId", a.StepID, "step_793a0440df90691bccb5a220e53cec85")
	Equal(t, "effectId", a.EffectID, "effect_c3f783436364c57c47fbbb8cb8f55f6a")
}

func TestTargetRefusesOrIsDown(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Fail(map[string]orders.Fault{"POST": orders.Refuse})
	refused := g.Agent.Propose(Order("order-0001", 5)).Want(202).Action(action.Failed)
	Contains(t, refused.Error.Error(), "ADAPTER_HTTP_ERROR", "422", "out of stock")
	Equal(t, "the basis", refused.Basis, receipt.BasisReply)

	g.Reconfigure(Rules + orders.Connector(ClosedURL(t)))
	down := g.Agent.Propose(Order("order-0002", 5)).Action(action.Failed)
	Equal(t, "the code", down.Error.Code, action.CodeNotSent)
	g.WantOrders(0)
}

// gate holds each POST to the order service until it is opened.
func gate(t *testing.T, g *Gateway) (arrived <-chan struct{}, open func()) {
	reached, opened := make(chan struct{}, 16), make(chan struct{})
	g.Orders.SetFault(func(r *http.Request) orders.Fault {
		if r.Method == "POST" {
			reached <- struct{}{}
			<-opened
		}
		return orders.None
	})
	open = sync.OnceFunc(func() { close(opened) })
	t.Cleanup(open)
	return reached, open
}

func TestWriteRunsOnWhenItsCallerLeaves(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	arrived, open := gate(t, g)
	a := g.Agent.Do("POST", "/v1/actions?wait=10ms", Order("order-0001", 5)).Want(202).Action(action.Running)
	<-arrived
	g.Agent.Do("GET", "/v1/actions/"+a.RunID+"/evidence", nil).Refused(503, "EVIDENCE_NOT_READY")
	open()
	Equal(t, "the basis", g.Agent.Do("GET", "/v1/actions/"+a.RunID+"?wait=30s", nil).Action(action.Succeeded).Basis, receipt.BasisReply)
}

func TestCleanStopFinishesWritesAndAnswersTheirCallers(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	arrived, open := gate(t, g)
	answered := make(chan *Response)
	go func() {
		response, _ := g.Agent.Try("POST", "/v1/actions?wait=30s", Order("order-0001", 5))
		answered <- response
	}()
	<-arrived
	health := g.URL + "/healthz"
	go func() {
		defer open()
		for {
			response, err := http.Get(health)
			if err != nil {
				return // the gateway is stopping
			}
			response.Body.Close()
		}
	}()
	g.Stop()
	(<-answered).Action(action.Succeeded)
}

func TestInterruptedAttemptIsLookedUpAfterRestart(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	arrived, open := gate(t, g)
	a := g.Agent.Do("POST", "/v1/actions", Order("order-0001", 5)).Action(action.Running)
	<-arrived
	expired, cancel := context.WithCancel(t.Context())
	cancel()
	g.StopBy(expired)
	g.Start()
	g.Agent.Get(a.RunID).Action(action.Unknown)
	open()
	Equal(t, "the basis", g.Agent.Reach(a.RunID, action.Succeeded).Basis, receipt.BasisLookup)
	g.WantOrders(1)
}

func TestNoDatabaseMeansNoWrite(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	db := g.OpenDatabase()
	refuse := func(state action.State) (mend func()) {
		damage, repair := `CREATE TRIGGER broken BEFORE INSERT ON actions WHEN new.state = '%s' BEGIN SELECT RAISE(FAIL, 'disk is full'); END`, `DROP TRIGGER broken`
		if g.Database != "" {
			damage, repair = `ALTER TABLE actions ADD CONSTRAINT broken CHECK (state <> '%s')`, `ALTER TABLE actions DROP CONSTRAINT broken`
		}
		_, err := db.Exec(fmt.Sprintf(damage, state))
		Check(t, err)
		return func() {
			_, err := db.Exec(repair)
			Check(t, err)
		}
	}
	mend := refuse(action.Running)
	g.Agent.Propose(Order("order-0001", 5)).Refused(503, "KERNEL_UNAVAILABLE")
	g.WantOrders(0)

	// An outcome that cannot be recorded is kept until it can be.
	mend()
	mend = refuse(action.Succeeded)
	a := g.Agent.Do("POST", "/v1/actions", Order("order-0001", 5)).Want(202).Action(action.Running)
	Eventually(t, "recording fails", func() bool { return strings.Contains(g.Log.String(), "cannot record an outcome") })
	mend()
	Equal(t, "the basis", g.Agent.Reach(a.RunID, action.Succeeded).Basis, receipt.BasisReply)
	g.WantOrders(1)
}

func TestKillSwitches(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	for n, scope := range []string{"tenant/local", "package/p", "model/m", "tool/create", "destination/api:%2F%2Forders", "effect-type/connector.http.call"} {
		path, order := "/v1/actions/kill-switches/"+scope, Order(fmt.Sprint("order-000", n), 5)
		Equal(t, "the actor", g.Admin.Do("PUT", path, `{"enabled":true,"reason":"incident"}`).Want(200).Text("killSwitch.actor"), "root")
		refusal := g.Agent.Propose(order).Refused(403, "KILL_SWITCH_ACTIVE", "incident")
		Contains(t, scope, refusal.Text("error.details.scope")+"/")
		g.Agent.Do("POST", "/v1/actions/simulate", order).Refused(403, "KILL_SWITCH_ACTIVE")
		Equal(t, "the list", g.Admin.Do("GET", "/v1/actions/kill-switches", nil).Text("killSwitches.0.reason"), "incident")
		g.WantOrders(n)
		g.Admin.Do("DELETE", path, nil).Want(204)
		g.Agent.Propose(order).Want(202).Action(action.Succeeded)
	}

	held := g.Agent.Propose(Order("order-held", 500)).Action(action.AwaitingApproval)
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{"enabled":true}`).Want(200)
	Equal(t, "the code", g.Alice.Approve(held).Action(action.Failed).Error.Code, action.CodeKillSwitch)
	g.NewCaller("other", "agent", identity.Agent).Propose(Order("order-0001", 5)).Action(action.Succeeded)
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{"enabled":false}`).Want(200)
	g.Agent.Propose(Order("order-last", 5)).Action(action.Succeeded)
	g.WantOrders(8)

	g.Admin.Do("PUT", "/v1/actions/kill-switches/colour/red", `{"enabled":true}`).Refused(400, "INVALID_SCOPE")
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tenant/other", `{"enabled":true}`).Refused(400, "INVALID_TENANT_KILL_SWITCH")
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{}`).Refused(400, "INVALID_REQUEST", "enabled")
	Contains(t, g.VerifyLog(), "killswitch.set", "killswitch.removed", "action.refused")
}

func TestAReceiptTellsOfWhatChangedDuringTheAttempt(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	const otherNodes = "the receipt of a node that gave up waiting"
	g.Orders.SetFault(func(r *http.Request) (none orders.Fault) {
		if r.Method != "POST" {
			return none
		}
		err := g.Store.Update(func(tx *store.Tx) error {
			a, err := tx.Action(r.Header.Get("Idempotency-Key"))
			if err != nil {
				return err
			}
			a.Receipt.ID = otherNodes
			return tx.Save(a)
		})
		if err != nil {
			t.Error(err)
		}
		return none
	})
	a := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	Equal(t, "what the receipt supersedes", g.Agent.Receipt(a.RunID).Supersedes, otherNodes)
}
