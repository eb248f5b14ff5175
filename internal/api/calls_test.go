package api_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

const functionRules = `policy:
  rules:
    - {name: notes, when: 'destination == "function://shop" && effectType == "function.call" && tool == "note"', effect: allow}
    - {name: refunds, when: 'tool == "refund"', effect: require_approval}
    - {name: mail, when: 'tool == "mail"', effect: confirm}
    - {name: purges, when: 'tool == "purge"', effect: deny}
`

// A functionCall is one call of a program's own tool, as its runner sends it.
type functionCall struct {
	action.ToolUse
	by *Caller
}

func callOf(by *Caller, tool, id string) *functionCall {
	return &functionCall{action.ToolUse{Runner: "shop", Tool: tool, Args: jsontext.Value(`{"order":7,"why":"late"}`), ID: id, Claim: "claim-of-the-call-" + id}, by}
}

func (c *functionCall) post() *Response { return c.by.Do("POST", "/v1/calls", c.ToolUse) }

// proceeds asks, and must be told to make the call.
func (c *functionCall) proceeds() *Response {
	c.by.T.Helper()
	r := c.post().Want(200)
	Equal(c.by.T, "proceed in "+r.Body, r.Text("proceed"), "true")
	c.RunID = r.Text("runId")
	return r
}

// stands asks, and must be told not to make the call.
func (c *functionCall) stands(state action.State, code action.Code) *Response {
	c.by.T.Helper()
	r := c.post().Want(200)
	Equal(c.by.T, r.Body, r.Text("proceed")+r.Text("state")+r.Text("error.code"), string(state)+string(code))
	c.RunID = r.Text("runId")
	return r
}

func (c *functionCall) held() *wire.Action {
	c.by.T.Helper()
	c.stands(action.AwaitingApproval, "")
	return c.action(action.AwaitingApproval)
}

func (c *functionCall) action(state action.State) *wire.Action {
	c.by.T.Helper()
	return c.by.Get(c.RunID).Action(state)
}

// waits asks with a long wait, and returns once the gateway shows that it does.
func (c *functionCall) waits() (ruling func() *Response) {
	var response *Response
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = c.by.Try("POST", "/v1/calls?wait=30s", c.ToolUse)
		done <- err
	}()
	Eventually(c.by.T, "the call waits", func() bool { return !c.action(action.AwaitingApproval).NobodyWaiting })
	return func() *Response {
		Check(c.by.T, <-done)
		return response.Want(200)
	}
}

func (c *functionCall) report(outcome, result string) *Response {
	return c.by.Do("POST", "/v1/calls/"+c.RunID+"/report", action.Report{Claim: c.Claim, Outcome: outcome, Result: jsontext.Value(cmp.Or(result, "{}"))})
}

func approve(g *Gateway, a *wire.Action) {
	g.Alice.Do("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding()).Action(action.Admitted)
}

func reject(g *Gateway, a *wire.Action) {
	g.Alice.Post(a, "reject", `{"reason":"wrong order"}`).Action(action.Failed)
}

func TestCallsThatPolicyDecides(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	note := callOf(g.Agent, "note", "1")
	Equal(t, "the lease", note.proceeds().Text("lease"), `60000`)
	note.report("running", "").Want(200)
	note.action(action.Running)
	note.report("result", `{"value":1}`).Want(200)
	Equal(t, "the result", string(note.action(action.Succeeded).Result), `{"value":1}`)
	Contains(t, g.Agent.Do("GET", "/v1/actions/"+note.RunID+"/evidence", nil).Body, "function://shop", "function.call")
	g.Agent.Receipt(note.RunID)

	again := callOf(g.Agent, "note", "2")
	again.proceeds()
	Equal(t, "an identical call is a new write", again.RunID != note.RunID, true)

	Contains(t, callOf(g.Agent, "purge", "3").stands(action.Failed, action.CodeDenied).Text("error.message"), "purges")
	callOf(g.Agent, "unheard-of", "4").held()

	read := callOf(g.Agent, "count", "5")
	read.ReadOnly = true
	Equal(t, "a read's runId", read.proceeds().Text("runId"), "")
	Contains(t, g.VerifyLog(), `"count"`)
	read.Tool = "purge"
	read.post().Refused(403, "ACTION_POLICY_DENIED")
	read.Tool = "refund"
	read.held()
}

func TestCallsThatWaitForAPerson(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)

	during := callOf(g.Agent, "refund", "1")
	held := during.held()
	ruling := during.waits()
	g.Alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)
	Contains(t, ruling().Body, `"proceed":true`, `"approved":true`, held.RunID)
	during.report("result", "").Want(200)

	between := callOf(g.Agent, "refund", "2")
	approve(g, between.held())
	between.RunID = "" // the id is enough
	between.proceeds()
	between.report("result", "").Want(200)

	rejected := callOf(g.Agent, "refund", "3")
	held = rejected.held()
	ruling = rejected.waits()
	reject(g, held)
	Contains(t, ruling().Body, "ACTION_REJECTED", "wrong order")
	rejected.stands(action.Failed, action.CodeRejected)

	patient := callOf(g.Agent, "refund", "4")
	Equal(t, "the state after a wait", g.Agent.Do("POST", "/v1/calls?wait=50ms", patient.ToolUse).Want(200).Text("state"), "AWAITING_APPROVAL")
}

func TestALateApprovalGoesToAnIdenticalCall(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	for _, session := range []string{"", "after-a-restart"} {
		first, second := callOf(g.Agent, "refund", "1"+session), callOf(g.Agent, "refund", "2"+session)
		approve(g, first.held())
		second.Session, second.Args = session, jsontext.Value(`{"why":"late","order":7.0}`)
		Equal(t, "the arguments to run", second.proceeds().Text("args"), string(first.Args))
		Equal(t, "the action", second.RunID, first.RunID)

		second.RunID = "" // as if that answer had been lost
		Equal(t, "the action of the repeated request", second.proceeds().Text("runId"), first.RunID)
		first.stands(action.Running, "")
		second.report("result", "").Want(200)
		first.stands(action.Succeeded, "")

		third := callOf(g.Agent, "refund", "3"+session)
		third.Session = session
		reject(g, third.held())
		third.stands(action.Failed, action.CodeRejected)
	}
}

func TestALateRejectionGoesToAnIdenticalCallOnce(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	reject(g, callOf(g.Agent, "refund", "1").held())
	Contains(t, callOf(g.Agent, "refund", "2").stands(action.Failed, action.CodeRejected).Body, "wrong order")
	callOf(g.Agent, "refund", "3").held()
}

func TestACallsIDIsUsedOnce(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	call := callOf(g.Agent, "note", "1")
	runID := call.proceeds().Text("runId")
	call.RunID = ""
	Equal(t, "the action of the same claim", call.proceeds().Text("runId"), runID)

	rival := callOf(g.Agent, "note", "1")
	rival.Claim = "claim-of-another-process"
	Lacks(t, rival.stands(action.Running, "").Body, call.Claim)
	rival.report("result", "").Refused(409, "CLAIM_NOT_HELD")

	other := callOf(g.Agent, "note", "1")
	other.Args = jsontext.Value(`{"order":8}`)
	other.post().Refused(409, "IDEMPOTENCY_KEY_CONFLICT", "new id")
	other.Session = "another"
	other.proceeds()

	call.report("result", `{"value":1}`).Want(200)
	call.report("error", "").Refused(409, "CLAIM_NOT_HELD")
	for _, c := range []*functionCall{call, rival} {
		Equal(t, "the result", c.stands(action.Succeeded, "").Text("result.value"), "1")
	}
}

func TestAKillSwitchStopsCalls(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	const path = "/v1/actions/kill-switches/package/shop"
	approved, note, read := callOf(g.Agent, "refund", "1"), callOf(g.Agent, "note", "2"), callOf(g.Agent, "count", "3")
	read.ReadOnly = true
	approve(g, approved.held())
	g.Admin.Do("PUT", path, `{"enabled":true}`).Want(200)
	note.post().Refused(403, "KILL_SWITCH_ACTIVE")
	read.post().Refused(403, "KILL_SWITCH_ACTIVE")
	approved.stands(action.Failed, action.CodeKillSwitch)
	g.Admin.Do("PUT", path, `{"enabled":false}`).Want(200)
	note.proceeds()
}

func TestOnlyAnAttendedCallerConfirms(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	desk := g.NewCaller(identity.DefaultTenant, "desk", identity.Agent)
	Check(t, keyring.Of(g.Store).SetProfile(identity.DefaultTenant, "desk", action.Profile{Groups: []string{action.AttendedGroup}}))
	asking := func(by *Caller, tool, id string) *functionCall {
		c := callOf(by, tool, id)
		c.Asks = true
		return c
	}
	asking(g.Agent, "mail", "1").held()
	asking(desk, "refund", "2").held()
	Equal(t, "confirm for what is allowed", asking(desk, "note", "3").proceeds().Text("confirm"), "")

	declined := asking(desk, "mail", "4")
	ruling := declined.proceeds()
	Equal(t, "confirm and approved", ruling.Text("confirm")+ruling.Text("approved"), "true")
	Contains(t, ruling.Text("reason"), "mail")
	declined.report("not_sent", "").Want(200)
	Equal(t, "the code", declined.action(action.Failed).Error.Code, action.CodeNotSent)

	// Without a dialog it waits in the inbox, until a call with one comes, or an approval.
	held, later := callOf(desk, "mail", "5").held(), asking(desk, "mail", "6")
	Contains(t, later.proceeds().Body, `"confirm":true`, held.RunID)
	later.report("result", "").Want(200)
	Equal(t, "confirmed", later.action(action.Succeeded).Confirmed, true)
	approve(g, callOf(desk, "mail", "7").held())
	ruling = asking(desk, "mail", "8").proceeds()
	Equal(t, "confirm after an approval", ruling.Text("confirm"), "")
	Equal(t, "approved", ruling.Text("approved"), "true")
}

func TestALateReportSettlesALapsedCall(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	call := callOf(g.Agent, "note", "1")
	call.proceeds()
	Check(t, g.Store.Update(func(tx *store.Tx) error {
		a, err := tx.Action(call.RunID)
		if err != nil {
			return err
		}
		a.Attempt.Deadline, a.DueAt = tx.Now(), tx.Now()
		return tx.Save(a)
	}))
	Contains(t, g.Agent.Reach(call.RunID, action.Escalated).Error.Message, "stopped reporting")
	call.stands(action.Escalated, action.CodeOutcomeUnknown)
	call.report("result", `{"value":1}`).Want(200)
	call.action(action.Succeeded)
	g.Agent.Receipt(call.RunID)
}

func TestCallsThatFailOrMayHave(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	failed, lost := callOf(g.Agent, "note", "1"), callOf(g.Agent, "note", "2")
	failed.proceeds()
	failed.report("error", `{"message":"no such order"}`).Want(200)
	Contains(t, failed.action(action.Failed).Error.Message, "no such order")
	Equal(t, "proceed for the same id", failed.post().Want(200).Text("proceed"), "")

	lost.proceeds()
	lost.report("unknown", "").Want(200)
	lost.stands(action.Escalated, action.CodeOutcomeUnknown)
}

func TestAnotherAgentsCallIsOutOfReach(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	own, foreign := callOf(g.Agent, "refund", "1"), callOf(g.NewCaller(identity.DefaultTenant, "other", identity.Agent), "refund", "1")
	approve(g, own.held())
	foreign.RunID = own.RunID
	Equal(t, "it has an action of its own", foreign.held().RunID != own.RunID, true)
	own.proceeds()
	foreign.RunID = own.RunID
	foreign.report("result", "").Refused(404, "ACTION_NOT_FOUND")
	own.action(action.Running)
}

func TestFaultyCallsAreRefused(t *testing.T) {
	t.Parallel()
	g := New(t, functionRules)
	for field, spoil := range map[string]func(*functionCall){
		"runner": func(c *functionCall) { c.Runner = "my shop" },
		"tool":   func(c *functionCall) { c.Tool = "" },
		"args":   func(c *functionCall) { c.Args = jsontext.Value(`[1]`) },
		"id":     func(c *functionCall) { c.ID = strings.Repeat("x", 257) },
		"claim":  func(c *functionCall) { c.Claim = "short" },
	} {
		call := callOf(g.Agent, "note", "1")
		spoil(call)
		call.post().Refused(400, "INVALID_REQUEST", field)
	}
}
