package mission_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func budget(name string, value int) string {
	return regexp.MustCompile(`"`+name+`":\d+`).ReplaceAllString(Budget, fmt.Sprintf(`"%s":%d`, name, value))
}

// eventsOf returns the names of a stream's events, each with its step.
func eventsOf(stream string) string {
	var names []string
	for _, frame := range regexp.MustCompile(`event: mission\.(\S+)\ndata: (.*)`).FindAllStringSubmatch(stream, -1) {
		names = append(names, strings.TrimSuffix(frame[1]+":"+Field(frame[2], "stepId"), ":"))
	}
	return strings.Join(names, " ")
}

func TestStepsUseEarlierResultsAndPassPolicy(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(Steps("stop",
		ActionStep("last", `{"customer":"c","amount":500,"first":"${steps.first.result.id}","text":"#${steps.first.result.id} $${x}","go":"${steps.ask.result}"}`, "ask"),
		OrderStep("first", 5), WaitStep("ask", "go", "first")), Budget)
	m.Reach("waiting last=pending first=completed ask=waiting")
	m.Signal("other", "1").Want(200)
	m.Signal("go", `{"n":9007199254740993,"text":"${steps.first.result}"}`).Want(200)
	m.Reach("waiting last=awaiting_approval first=completed ask=completed")
	m.Signal("approval-granted", "true").Want(200)
	g.WantOrders(1)

	held := g.Alice.Held()
	g.Alice.Approve(held)
	m.Reach("succeeded last=completed first=completed ask=completed")
	Equal(t, "the body", string(g.Orders.Orders()[1].Body), `{"customer":"c","amount":500,"first":1,"text":"#1 ${x}","go":{"n":9007199254740993,"text":"${steps.first.result}"}}`)
	Equal(t, "the receipt's approver", g.Agent.Receipt(held.RunID).Approvals[0].Approver, "alice")
	m.Signal("go", "1").Problem(409, "MISSION_ENDED", "succeeded")
	Lacks(t, g.VerifyLog(), "9007199254740993")
}

func TestEarlySignalsAreKeptInOrderAcrossARestart(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(Steps("stop", WaitStep("gate", "open"), WaitStep("a", "n", "gate"), WaitStep("b", "n", "a"),
		ActionStep("use", `{"customer":"c","amount":1,"got":["${steps.a.result}","${steps.b.result}"]}`, "b")), Budget)
	m.Signal("n", "null").Want(200)
	m.Signal("n", "2").Want(200)
	g.Stop()
	g.Start()
	m.Signal("open", "{}").Want(200)
	m.Reach("succeeded gate=completed a=completed b=completed use=completed")
	Equal(t, "the payloads", Field(string(g.Orders.Orders()[0].Body), "got"), "[null,2]")
}

func TestFaultyGoalSpecIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	using := func(reference string) string { return ActionStep("b", `{"x":"`+reference+`"}`) }
	for goalSpec, want := range map[string]string{
		Steps("stop", OrderStep("a", 1, "b"), OrderStep("b", 1, "c"), OrderStep("c", 1, "b")): "cycle: b needs c needs b",
		Steps("stop", OrderStep("a", 1, "a")):                                                 "cycle: a needs a",
		Steps("stop", OrderStep("a", 1, "z")):                                                 `steps.0.needs: there is no step "z"`,
		Steps("stop", OrderStep("a", 1), OrderStep("a", 1)):                                   "steps.1.id: another step has this id",
		Steps("stop", OrderStep("a", 1), using("${steps.a.result.id}")):                       `add "a" to needs`,
		Steps("stop", using("${steps.z.result}")):                                             `there is no step "z"`,
		Steps("stop", using("${inputs.x}")):                                                   `there is no "x"`,
		Steps("stop", using("echo ${HOME}")):                                                  "write $${",
		Steps("stop", `{"id":"a"}`):                                                           "either an action or a waitFor",
		Steps("stop", `{"id":"a","waitFor":"x","need":["b"]}`):                                "steps.0.need: unknown field",
		Steps("undo", OrderStep("a", 1)):                                                      "onFailure: must be stop or compensate",
		Steps("stop"):                                                                         "must hold 1 to 128 steps",
		`{"on_failure":"compensate","steps":[` + OrderStep("a", 1) + `]}`:                     "must be written onFailure",
		`{"steps":"many"}`:                                                                    "steps: must be an array",
		`{"skill":"none"}`:                                                                    `there is no skill "none"`,
	} {
		g.Agent.Create(goalSpec, Budget).Problem(422, "INVALID_GOAL_SPEC", want)
	}
	Equal(t, "goals", g.Agent.Do("GET", "/v8/context-twin/goals", nil).Body, "[]\n")
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	for _, limit := range []string{"maximumSteps", "maximumToolCalls"} {
		m := g.Agent.Start(Steps("stop", OrderStep("a", 1), OrderStep("b", 1)), budget(limit, 1))
		m.Reach("failed a=skipped b=skipped")
		Contains(t, m.Events(), `"code":"BUDGET_EXCEEDED","reason":"`+limit)
	}
	g.WantOrders(0)

	var inFlight atomic.Int32
	release := make(chan struct{})
	g.Orders.SetFault(func(*http.Request) orders.Fault {
		inFlight.Add(1)
		<-release
		return orders.None
	})
	m := g.Agent.Start(Steps("stop", OrderStep("a", 1), OrderStep("b", 1), OrderStep("c", 1)), budget("maximumParallelism", 2))
	Eventually(t, "two writes are under way", func() bool { return inFlight.Load() == 2 })
	m.Reach("running a=running b=running c=pending")
	close(release)
	m.Reach("succeeded a=completed b=completed c=completed")

	m = g.Agent.Start(Steps("stop", OrderStep("held", 500), WaitStep("wait", "never")), budget("maximumElapsedMs", 1000))
	m.Reach("failed held=cancelled wait=cancelled")
	Contains(t, m.Events(), "maximumElapsedMs")
	Equal(t, "actions that wait", g.Alice.Do("GET", "/v1/actions?state=AWAITING_APPROVAL", nil).Text("actions"), "[]")
}

func TestCancelWithdrawsWhatWaitsAndLetsASentWriteFinish(t *testing.T) {
	t.Parallel()
	g := New(t, Rules+UndoRule)
	sent, release := make(chan struct{}), make(chan struct{})
	noteSent := sync.OnceFunc(func() { close(sent) })
	g.Orders.SetFault(func(*http.Request) orders.Fault {
		noteSent()
		<-release
		return orders.None
	})
	m := g.Agent.Start(Steps("compensate", OrderStep("slow", 1), OrderStep("held", 500), OrderStep("next", 1, "slow")), Budget)
	held := g.Alice.Held()
	<-sent
	m.Change(m.Path+"/cancel", `{"reason":"plans changed"}`).Want(200)
	m.Reach("running slow=running held=cancelled next=skipped")
	g.Alice.Approve(held).Refused(409, "ACTION_ALREADY_REVIEWED")
	close(release)
	m.Reach("cancelled slow=completed held=cancelled next=skipped")
	g.WantOrders(1)
	Equal(t, "deletions", g.Orders.Orders()[0].Deletions, 0)
	Equal(t, "the receipt's code", g.Agent.Receipt(held.RunID).ErrorCode, "ACTION_WITHDRAWN")
	Contains(t, g.VerifyLog(), `"reason":"plans changed"`)
}

func TestNothingIsLeftToApproveOnceACancelIsAnswered(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(Steps("stop", OrderStep("a", 500), OrderStep("b", 500)), Budget)
	m.Reach("waiting a=awaiting_approval b=awaiting_approval")
	m.Change(m.Path+"/cancel", `{"reason":"r"}`).Want(200)
	Equal(t, "actions that wait", g.Alice.Do("GET", "/v1/actions?state=AWAITING_APPROVAL", nil).Text("actions"), "[]")
	m.Reach("cancelled a=cancelled b=cancelled")
}

func TestAWriteThatIsStillBeingCheckedIsNotSentAfterACancel(t *testing.T) {
	t.Parallel()
	proxy := ProxyTo(t, mcptest.NewServer(t).URL)
	var asked atomic.Bool
	answer := make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		<-answer
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(slow.Close)
	g := New(t, `servers: {files: {url: "`+slow.URL+`"}}`+"\n"+Rules+`    - {name: files, when: 'destination == "mcp://files"', effect: allow}`+"\n")
	write := `{"id":"write","action":{"effectType":"mcp.tool.call","destination":"mcp://files","tool":"write","args":{}}}`
	m := g.Agent.Start(Steps("stop", write, OrderStep("held", 500)), Budget)
	m.Reach("running write=running held=awaiting_approval")
	Eventually(t, "the server is asked for its tools", asked.Load)
	m.Change(m.Path+"/cancel", `{"reason":"r"}`).Want(200)
	Eventually(t, "the cancel is acted on", func() bool { return m.Do("GET", m.Path, nil).Text("steps.1.status") == "cancelled" })
	close(answer)
	m.Reach("cancelled write=cancelled held=cancelled")
}

func TestAnUndoWithAnUnknownOutcomeIsNotCalledFailed(t *testing.T) {
	t.Parallel()
	g := New(t, Rules+UndoRule, "timeout: 1s", "settle: 10ms", "escalate_after: 10ms")
	g.Orders.SetFault(func(r *http.Request) orders.Fault {
		if r.Method != http.MethodDelete {
			return orders.None
		}
		g.Fail(map[string]orders.Fault{"GET": orders.Unavailable})
		return orders.DropReply
	})
	m := g.Agent.Start(Steps("compensate", OrderStep("a", 1), OrderStep("denied", 10000, "a")), Budget)
	events := m.Events()
	Equal(t, "deletions", g.Orders.Orders()[0].Deletions, 1)
	Lacks(t, events, "not undone")
	Contains(t, events, "; perhaps undone: a")
	m.Reach("failed a=compensation_outcome_unknown denied=failed")
}

func TestFailureIsCompensatedInReverseOrder(t *testing.T) {
	t.Parallel()
	g := New(t, Rules+UndoRule)
	steps := []string{OrderStep("b", 1, "a"), OrderStep("a", 1), OrderStep("denied", 10000, "b"), OrderStep("never", 1, "denied")}
	m := g.Agent.Start(Steps("compensate", steps...), Budget)
	m.Reach("failed b=compensated a=compensated denied=failed never=skipped")
	Equal(t, "events", eventsOf(m.Events()), "started step.started:a step.completed:a step.started:b step.completed:b step.started:denied step.failed:denied "+
		"stopping step.compensating:b step.compensated:b step.compensating:a step.compensated:a failed")
	Contains(t, m.Events(), `step denied failed: rule \"huge\" denies it`)

	g.Agent.Start(Steps("stop", steps...), Budget).Reach("failed b=completed a=completed denied=failed never=skipped")
	for n, order := range g.Orders.Orders() {
		Equal(t, "deletions", order.Deletions, []int{1, 1, 0, 0}[n])
	}
}

func TestUndoPassesPolicyToo(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(Steps("compensate", OrderStep("a", 1), OrderStep("b", 1, "a"), ActionStep("bad", `{"amount":"${steps.b.result.none}"}`, "b")), Budget)
	m.Reach("waiting a=completed b=compensation_awaiting_approval bad=failed")
	g.Stop()
	g.Start()
	g.Alice.Post(g.Alice.Held(), "reject", `{"reason":"it has shipped"}`).Want(200)
	m.Reach("waiting a=compensation_awaiting_approval b=compensation_failed bad=failed")
	g.Alice.Approve(g.Alice.Held())
	m.Reach("failed a=compensated b=compensation_failed bad=failed")
	Contains(t, m.Events(), `there is no \"none\"; not undone: b`)
}

func TestAReadNeedsNoUndoAndAWriteWithoutOneIsNamed(t *testing.T) {
	t.Parallel()
	g := New(t, `servers: {files: {url: "`+mcptest.NewServer(t).URL+`"}}`+"\n"+Rules+`    - {name: files, when: 'destination == "mcp://files"', effect: allow}`+"\n")
	call := func(tool string) string {
		return `{"id":"` + tool + `","action":{"effectType":"mcp.tool.call","destination":"mcp://files","tool":"` + tool + `","args":{}}}`
	}
	m := g.Agent.Start(Steps("compensate", call("read"), call("write"), OrderStep("denied", 10000, "read", "write")), Budget)
	m.Reach("failed read=completed write=compensation_failed denied=failed")
	Contains(t, m.Events(), "NO_UNDO", "not undone: write")
}

func TestMissionsAndSignalsAreLimited(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start("{}", Budget)
	busy, err := g.Unfinished(t.Context())
	Equal(t, "work that keeps a background gateway up", fmt.Sprint(busy, err), "true <nil>")
	var callers sync.WaitGroup
	for range 9 {
		callers.Go(func() {
			for range 111 {
				g.Agent.Create("{}", Budget)
				m.Signal("s", "1")
			}
		})
	}
	callers.Wait()
	m.Signal("s", "1").Want(200)
	m.Signal("s", "1").Problem(400, "INVALID_REQUEST", "1000 signals")
	g.Agent.Create("{}", Budget).Problem(429, "LIMIT_REACHED", "1000 unfinished")
	m.Change(m.Path+"/cancel", `{"reason":"room"}`).Want(200)
	m.Reach("cancelled")
	g.Agent.Create("{}", Budget).Want(202)
}

func TestUnknownOutcomeWaitsForAPerson(t *testing.T) {
	t.Parallel()
	g := New(t, Rules, "timeout: 1s", "settle: 10ms", "escalate_after: 10ms")
	g.Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.Unavailable})
	resolved, abandoned := g.Agent.Start(Steps("stop", OrderStep("a", 1)), Budget), g.Agent.Start(Steps("stop", OrderStep("b", 1)), Budget)
	resolved.Reach("waiting a=outcome_unknown")
	abandoned.Reach("waiting b=outcome_unknown")
	abandoned.Change(abandoned.Path+"/cancel", `{"reason":"enough"}`).Want(200)
	abandoned.Reach("cancelled b=outcome_unknown")
	Contains(t, abandoned.Events(), "enough; outcome unknown: b")

	runID := g.Agent.Do("GET", "/v8/traces/"+resolved.RunID, nil).Text("steps.1.output.actionRunId")
	g.Alice.Post(g.Agent.Reach(runID, action.Escalated), "resolve", `{"outcome":"SUCCEEDED","reason":"it is there"}`).Want(200)
	resolved.Reach("succeeded a=completed")
	g.WantOrders(2)
}

func TestKillSwitchAndRevocationStopTheNextWrite(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	steps := Steps("stop", WaitStep("gate", "go"), OrderStep("a", 1, "gate"))
	m := g.Agent.Start(steps, Budget)
	m.Caller = g.NewCaller("local", "agent", identity.Agent)
	first, err := (&identity.Authenticator{Keys: keyring.Of(g.Store)}).Authenticate(t.Context(), g.Agent.Key)
	Check(t, err)
	_, err = keyring.Of(g.Store).RevokeKeys("local", first.KeyID)
	Check(t, err)
	m.Signal("go", "1").Want(200)
	m.Reach("failed gate=completed a=failed")
	Contains(t, m.Events(), "has been revoked")

	m = m.Start(steps, Budget)
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{"enabled":true}`).Want(200)
	m.Signal("go", "1").Want(200)
	m.Reach("failed gate=completed a=failed")
	Contains(t, m.Events(), "KILL_SWITCH_ACTIVE")
	g.WantOrders(0)
}

func TestIntentsCompileAndGoalsFollowTheirMissions(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.UseSkills(Rules, OrderSkill, strings.NewReplacer("order:place", "rival", "for {customer}", "for {customer} twice").Replace(OrderSkill))
	goal := func(path string) string { return g.Agent.Do("GET", "/v8/context-twin/goals", nil).Text(path) }
	id := g.Agent.Change("/v8/intents", `{"intent":" ORDER 5  for Acme. "}`).Want(202).Text("submissionId")
	Equal(t, "the goal", goal("0.goalId")+" "+goal("0.outcome")+" "+goal("0.goalSpec"),
		id+` compiled {"skill":"order:place","version":"1.0.0","inputs":{"amount":5,"customer":"Acme","note":"none"}}`)
	g.WantOrders(0)
	m := g.Agent.Start(goal("0.goalSpec"), Budget)
	m.Reach("succeeded place=completed")
	Equal(t, "the goal", goal("0.goalId")+" "+goal("0.status")+" "+goal("0.outcome")+" "+goal("0.runId"), id+" archived succeeded "+m.RunID)

	for intent, reason := range map[string]string{"do not order 5 for acme": "no skill", "order 0 for acme": "no skill", "order 5 for acme twice": "several skills match: order:place, rival"} {
		g.Agent.Change("/v8/intents", `{"intent":"`+intent+`"}`).Want(202)
		Contains(t, goal("0.status")+" "+goal("0.reason"), "paused "+reason)
	}

	g.Agent.Start(`{"task":"order 7 for ${inputs.note}","ticket":12}`, Budget).Reach("succeeded place=completed")
	Equal(t, "the body", string(g.Orders.Orders()[1].Body), `{"customer":"${inputs.note}","amount":7,"note":"none"}`)
	g.Agent.Create(`{"skill":"order:place","inputs":{"customer":"a","amount":"5"}}`, Budget).Problem(422, "INVALID_GOAL_SPEC", "inputs.amount: got string, want integer")

	m = g.Agent.Start(`{"task":"tidy the warehouse"}`, Budget)
	m.Reach("waiting")
	Contains(t, goal("0.reason"), `waits for a "plan" signal`)
	m.Signal("plan", `{"task":"no"}`).Problem(422, "INVALID_GOAL_SPEC", "payload of a plan")
	m.Signal("plan", Steps("stop", OrderStep("a", 1, "a"))).Problem(422, "INVALID_GOAL_SPEC", "cycle")
	m.Signal("plan", Steps("stop", OrderStep("a", 1))).Want(200)
	m.Reach("succeeded a=completed")
	recalled := g.Agent.Do("POST", "/v8/memory/query", `{"compartment":"missions","purpose":"recall","classes":["episodic"],"queryText":"warehouses"}`)
	Contains(t, recalled.Text("entries.0.content"), m.RunID+" succeeded: tidy the warehouse", "Step a: completed")
}

func TestTraceIsRedactedAndHeldToTheLog(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	m := g.Agent.Start(Steps("stop", OrderStep("first", 1), ActionStep("pay", `{"customer":"c","amount":500,"password":"hunter2"}`, "first")), Budget)
	m.Reach("waiting first=completed pay=awaiting_approval")
	whole := g.Agent.Do("GET", "/v8/traces/"+m.RunID, nil).Want(200)
	Equal(t, "the end of an unfinished trace", whole.Text("completedAt"), "")
	g.Alice.Approve(g.Alice.Held())
	m.Reach("succeeded first=completed pay=completed")

	traceID := regexp.MustCompile(`"stepId":"pay","traceId":"([^"]+)"`).FindStringSubmatch(whole.Body)[1]
	step := g.Agent.Do("GET", "/v8/traces/"+traceID, nil).Want(200)
	Conforms(t, "getTrace", step.Body)
	Equal(t, "the step", step.Text("stepId")+" "+step.Text("missionRunId"), "pay "+m.RunID)
	Contains(t, step.Body, `"completedAt"`, `"effect":"require_approval"`, `"approver":"alice"`, `"toolCallId":"api://orders#create"`, `"password":"[REDACTED:`, `"state":"SUCCEEDED"`)
	Lacks(t, step.Body, "hunter2", `"stepId":"first"`)
	g.NewCaller("local", "other", identity.Agent).Do("GET", "/v8/traces/"+traceID, nil).Problem(404, "TRACE_NOT_FOUND")

	_, err := g.OpenDatabase().Exec(`UPDATE mission_events SET data = $1 WHERE seq = 2`, []byte("{}"))
	Check(t, err)
	g.Agent.Do("GET", "/v8/traces/"+m.RunID, nil).Problem(500, "EVIDENCE_INVALID")
}

func TestARedactedInputIsNeverWritten(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.UseSkills(Rules, OrderSkill)
	body := `{"goalSpec":{"skill":"order:place","inputs":{"customer":"ada","amount":5,"note":"[REDACTED]"}},"resourceBudget":` + Budget + `}`
	Contains(t, g.Agent.Do("POST", "/v8/missions", body, "Idempotency-Key", "mission-redacted-0001").Want(422).Body, "inputs.note", "give the real value")
	g.WantOrders(0)
}
