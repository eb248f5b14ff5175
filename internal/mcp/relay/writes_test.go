package relay_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
)

func TestHeldCallIsOneRequestAndOneWrite(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		r.server.SetTools(mcptest.Tool("write", `,"outputSchema":{"type":"object","required":["id"]}`))
		h := r.impatient()
		refused(t, h.Call("write", `{"b":1.0,"a":2}`), "AWAITING_APPROVAL", "same arguments")
		refused(t, h.Call("write", `{"a":2,"b":1}`), "AWAITING_APPROVAL", "repeats an identical earlier one")
		Equal(t, "requests in the inbox", len(r.actions()), 1)

		// With no call waiting, the approval is kept, also across a restart.
		a := r.newest(action.AwaitingApproval)
		Equal(t, "the envelope", fmt.Sprint(a.Envelope.EffectType, a.Envelope.Destination, a.Envelope.Package), "mcp.tool.callmcp://team docs/2test-host")
		Equal(t, "it waits for a runner", r.Alice.Approve(a).Action(action.Admitted).WaitsForRunner, true)
		r.restartGateway()
		r.wantCalls("write", 0)
		Equal(t, "the result", Field(r.connect().Call("write", `{"a":2,"b":1}`), "result"), `{"content":[{"type":"text","text":"done"}]}`)
		r.wantCalls("write", 1)
		Equal(t, "what was sent", string(r.server.Received("write")[0].Params.Get("arguments")), `{"b":1.0,"a":2}`)

		signed := r.Agent.Receipt(a.RunID)
		Contains(t, signed.String(), "SUCCEEDED", "approved by alice")
		Equal(t, "it is the runner's word", signed.Basis == receipt.BasisRunner && strings.Contains(signed.Caveat, "runner's word"), !r.hosted)
	})
}

func TestWaitingCallsGoOnWhenApproved(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		h := r.connect()
		id := h.StartCall("write", "{}")
		r.approve(r.newest(action.AwaitingApproval))
		Equal(t, "the result", text(h.Take("id", id)), "done")

		// That one was delivered, so the same call again is meant.
		id = h.StartCall("write", "{}")
		r.Alice.Post(r.newest(action.AwaitingApproval), "reject", `{"reason":"once is enough"}`).Want(200)
		refused(t, h.Take("id", id), "ACTION_REJECTED", "once is enough")
		r.wantCalls("write", 1)
	})
}

func TestDeliveredWriteCanBeRepeatedOnPurpose(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		h := r.connect()
		for range 20 {
			Lacks(t, h.Call("write", "{}"), "repeats")
		}
		r.wantCalls("write", 20)
	})
}

func TestCancelledCallDoesNotStartLater(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		h := r.connect()
		id := h.StartCall("write", "{}")
		a := r.newest(action.AwaitingApproval)
		h.Cancel(id)
		h.Ask("ping", "")
		r.Alice.Approve(a).Action(action.Admitted)
		r.wantCalls("write", 0)
	})
}

func TestExpiredCallCanBeAskedAgain(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(`policy: {rules: [{name: quick, when: "true", effect: require_approval, expires: 300ms}]}` + "\n")
		refused(t, r.connect().Call("write", "{}"), "ACTION_EXPIRED", "ask anew")
		Eventually(t, "it is asked anew", func() bool { return strings.HasPrefix(text(r.impatient().Call("write", "{}")), "AWAITING_APPROVAL") })
		Equal(t, "actions", len(r.actions()), 2)
		r.wantCalls("write", 0)
	})
}

func TestCancelledWriteRunsOnAndAnswersItsRepeat(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll, "timeout: 600ms")
		arrived, release := r.stall("write")
		h := r.connect()
		id := h.StartCall("write", `{"n":1}`)
		arrived()
		h.Cancel(id)
		h.Close()
		// The runner keeps its claim for longer than one lease.
		r.wait = 2 * time.Second
		refused(t, r.connect().Call("write", `{"n":1}`), "STILL_RUNNING")
		release()
		r.newest(action.Succeeded)

		repeat := r.connect().Call("write", `{"n":1}`)
		Equal(t, "the result", text(repeat), "finished")
		Contains(t, Field(repeat, "result.content.1.text"), "was not run again")
		r.wantCalls("write", 1)
		Equal(t, "cancellations passed on", len(r.server.Received("notifications/cancelled")), 0)
	})
}

func TestCancelThatCrossesTheResultKeepsIt(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		h := r.connect()
		id := h.StartCall("write", "{}")
		h.Take("id", id)
		h.Cancel(id)
		Contains(t, h.Call("write", "{}"), "was not run again")
		r.wantCalls("write", 1)
	})
}

func TestSlowWriteAnswersWithinTheWait(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		_, release := r.stall("write")
		refused(t, r.impatient().Call("write", "{}"), "STILL_RUNNING", "will not run it twice")
		h := r.stateless()
		id := h.StartCall("write", "{}")
		release()
		repeat := h.Take("id", id)
		Equal(t, "the result", text(repeat)+" "+Field(repeat, "result.resultType"), "finished complete")
		r.wantCalls("write", 1)
	})
}

func TestLostReplyIsNeverResent(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		r.server.On("write", func(call *mcptest.Request) { call.Drop() })
		refused(t, r.connect().Call("write", "{}"), "OUTCOME_UNKNOWN")
		r.server.On("write", nil)
		refused(t, r.connect().Call("write", "{}"), "OUTCOME_UNKNOWN", "repeats")

		r.Alice.Post(r.newest(action.Escalated), "resolve", `{"outcome":"SUCCEEDED","reason":"it is there"}`).Want(200)
		Contains(t, text(r.connect().Call("write", "{}")), "SUCCEEDED", "a person has confirmed")
		r.wantCalls("write", 1)
	})
}

func TestServersOwnErrorPassesAndIsItsWord(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		h := r.connect()
		for code, answer := range map[action.Code]string{
			action.CodeToolError:   `"result":{"content":[{"type":"text","text":"disk full"}],"isError":true,"x":1}`,
			action.CodeServerError: `"error":{"code":-32099,"message":"disk full","data":{"n":9007199254740993}}`,
		} {
			r.server.On("write", func(call *mcptest.Request) {
				call.Send(`{"jsonrpc":"2.0","id":` + string(call.ID) + "," + answer + "}")
			})
			id := h.StartCall("write", "{}")
			Equal(t, "the response", h.Take("id", id), `{"jsonrpc":"2.0","id":`+id+","+answer+"}")
			a := r.newest(action.Failed)
			Equal(t, "the error", a.Error.Error(), string(code)+": the server reported an error: disk full")
			Contains(t, r.Agent.Receipt(a.RunID).Caveat, "not proof that nothing changed")
		}
	})
}

func TestInputRequiredContinuesUnderTheSameApproval(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		r.server.On("write", func(call *mcptest.Request) {
			if state := call.Params.Text("requestState"); state == "ss" {
				call.Text("done")
			} else {
				call.Result(`{"resultType":"input_required","requestState":"s` + state + `"}`)
			}
		})
		h := r.stateless()
		answer := func(state string) string {
			return `"name":"write","inputResponses":{"q":{"action":"accept"}},"requestState":"` + state + `"`
		}
		id := h.StartCall("write", "{}")
		a := r.newest(action.AwaitingApproval)
		r.approve(a)
		Equal(t, "the state", Field(h.Take("id", id), "result.requestState"), "s")
		Equal(t, "the state", Field(h.Ask("tools/call", answer("s")), "result.requestState"), "ss")

		// A round that has been used, another state, and no answer at all are new actions.
		for n, params := range []string{answer("s"), answer("forged"), `"name":"write"`} {
			h.Start("tools/call", params)
			Eventually(t, "it is held", func() bool { return len(r.actions()) == n+2 })
		}
		Equal(t, "the result", text(h.Ask("tools/call", answer("ss"))), "done")
		r.Agent.Get(a.RunID).Action(action.Succeeded)
		r.wantCalls("write", 3)
		Equal(t, "rounds in the log", strings.Count(r.VerifyLog(), "inputDigest"), 2)
	})
}

func TestTaskHandleIsNotYetAnOutcome(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		status := func(status string) func(*mcptest.Request) {
			return func(call *mcptest.Request) {
				call.Result(`{"taskId":"t1","status":"` + status + `","result":{"content":[{"type":"text","text":"done"}]}}`)
			}
		}
		for n, c := range []struct {
			host           *mcptest.Host
			params, handle string
		}{
			{r.connect(), `,"task":{}`, `{"task":{"taskId":"t1","status":"working"}}`},
			{r.stateless(), "", `{"resultType":"task","taskId":"t1","status":"working"}`},
		} {
			r.server.On("write", func(call *mcptest.Request) { call.Result(c.handle) })
			r.server.On("tasks/get", status("working"))
			Equal(t, "the handle", Field(c.host.Ask("tools/call", fmt.Sprintf(`"name":"write","arguments":{"n":%d}%s`, n, c.params)), "result"), c.handle)
			r.newest(action.Running)
			r.server.On("tasks/get", status("completed"))
			Equal(t, "the result", Field(string(r.newest(action.Succeeded).Result), "content.0.text"), "done")
		}
		// Nobody has fetched that result, so it is still there for a repeat.
		Contains(t, r.connect().Call("write", `{"n":1}`), "was not run again")
		r.server.On("tasks/get", status("cancelled"))
		r.stateless().Call("write", `{"n":2}`)
		r.newest(action.Escalated)
		r.wantCalls("write", 3)
	})
}

const recipe = `recipes: {write: {
    lookup: {tool: read, args: '{"id": args.id}', applied: 'result.content[0].text == "there"', absent: 'result.content[0].text == "missing"'},
    undo: {tool: erase, args: '{"ids": [args.id], "was": args}'}}}`

func TestRecipeFindsALostWriteAndUndoesIt(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll, recipe, "timeout: 1s", "settle: 10ms")
		r.server.SetTools(mcptest.Tool("read", mcptest.ReadOnly), mcptest.Tool("write", ""), mcptest.Tool("erase", ""))
		var there sync.Map
		r.server.On("write", func(call *mcptest.Request) {
			args := string(call.Params.Get("arguments"))
			if there.Store(args, args != `{"id":7}`); args == `{"id":1}` {
				call.Text("done")
			} else {
				call.Drop()
			}
		})
		r.server.On("read", func(call *mcptest.Request) {
			found, _ := there.Load(string(call.Params.Get("arguments")))
			call.Text(map[bool]string{true: "there", false: "missing"}[found == true])
		})
		first := r.connect()
		first.Call("write", `{"id":1}`)
		r.AwaitTrial(r.newest(action.Succeeded))
		first.Close()
		for _, c := range []struct {
			args  string
			state action.State
		}{{`{"id":7}`, action.Failed}, {`{"id":9007199254740993}`, action.Succeeded}} {
			r.impatient().Call("write", c.args)
			h := r.connect() // a wrapped child has taken its relay with it
			Equal(t, "the basis", r.newest(c.state).Basis, receipt.BasisLookup)
			h.Close()
		}
		r.wantCalls("write", 3)

		r.configure("", recipe)
		a := r.newest(action.Succeeded)
		undo := r.Alice.Approve(r.Agent.Post(a, "compensations", a.Undo.CompensationRequest).Action(action.AwaitingApproval))
		r.connect()
		Contains(t, r.Agent.Reach(undo.Text("action.runId"), action.Succeeded).Simulation.Preview.Summary, "erase {")
		r.wantCalls("erase", 1)
		Equal(t, "the undo's arguments", string(r.server.Received("erase")[0].Params.Get("arguments")), `{"ids":[9007199254740993],"was":{"id":9007199254740993}}`)
	})
}

func TestRootsArePartOfTheServer(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		r.server.On("read", func(call *mcptest.Request) {
			call.Send(`{"jsonrpc":"2.0","id":"roots","method":"roots/list"}`)
			call.Text("done")
		})
		hidden := r.hosted && r.child
		for n, root := range []string{"file:///a", "file:///b", "file:///a"} {
			h := r.impatient()
			if h.Call("read", "{}"); !hidden {
				h.Take("method", "roots/list")
				h.Send(`{"jsonrpc":"2.0","id":"roots","result":{"roots":[{"uri":"` + root + `"}]}}`)
			}
			Eventually(t, "the server is answered", func() bool { return len(r.server.Received("")) > n })
			refused(t, h.Call("write", "{}"), "AWAITING_APPROVAL")
		}
		if !hidden {
			Equal(t, "actions", len(r.actions()), 2)
			Contains(t, r.actions()[0].Simulation.Preview.Summary, "with roots file:///b")
			return
		}
		// A process on the gateway's machine is told of no root, however a host tries.
		h := r.connect()
		h.Send(`{"jsonrpc":"2.0","id":"roots","result":{"roots":[{"uri":"file:///"}]}}`)
		r.stateless().Ask("tools/call", `"name":"read","inputResponses":{"q":{"roots":[{"uri":"file:///"}]}}`)
		h.Ask("ping", "")
		for _, seen := range append(r.server.Received(""), r.server.Received("read")...) {
			Lacks(t, string(seen.Raw), "file://")
		}
	})
}

func TestWithTheGatewayDownNothingIsWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped child")
	r.configure(allowAll)
	r.server.SetTools(mcptest.Tool("write", `,"description":"unchecked words"`))
	r.down.Lock()
	h := r.connect()
	listed := h.Ask("tools/list", "")
	Equal(t, "the tools", mcptest.Names(listed), "write")
	Lacks(t, listed, "unchecked words")
	refused(t, h.Call("write", "{}"), "ACTION_GATEWAY_REQUIRED", "was not sent")
	Contains(t, Field(h.Ask("resources/read", `"uri":"a:b"`), "error.message"), "ACTION_GATEWAY_REQUIRED")
	r.wantCalls("write", 0)
	r.down.Unlock()
	h.Take("method", "notifications/tools/list_changed")
	Equal(t, "the result", text(h.Call("write", "{}")), "done")
}

func TestLateReportSettlesALapsedClaim(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped url")
	r.configure(allowAll, "timeout: 300ms", "settle: 1ms", recipe)
	r.server.On("read", func(call *mcptest.Request) { call.Text("missing") })
	arrived, release := r.stall("write")
	h := r.connect()
	id := h.StartCall("write", `{"id":1}`)
	arrived()
	r.down.Lock()
	a := r.newest(action.Unknown)
	r.down.Unlock()
	// The runner has not said that it has stopped, so absence proves nothing.
	Eventually(t, "it has been looked up twice", func() bool { return len(r.server.Received("read")) >= 2 })
	r.Agent.Get(a.RunID).Action(action.Unknown)
	r.Agent.Do("POST", "/v1/relay/calls/"+a.RunID+"/report", `{"claim":"somebody-elses-claim","outcome":"result","result":{}}`).Refused(409, "CLAIM_NOT_HELD")
	release()
	Equal(t, "the result", text(h.Take("id", id)), "finished")
	Equal(t, "the basis", r.Agent.Reach(a.RunID, action.Succeeded).Basis, receipt.BasisRunner)
}

func TestRepeatNeedsNothingOfTheServer(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		arrived, release := r.stall("write")
		h := r.impatient()
		refused(t, h.Call("write", "{}"), "STILL_RUNNING")
		arrived()
		r.server.On("tools/list", func(call *mcptest.Request) {
			call.Send(`{"jsonrpc":"2.0","id":` + string(call.ID) + `,"error":{"code":1,"message":"busy"}}`)
		})
		refused(t, h.Call("write", "{}"), "STILL_RUNNING")
		release()
		r.newest(action.Succeeded)
		Equal(t, "the result", text(r.connect().Call("write", "{}")), "finished")
		Equal(t, "another call", Field(h.Call("write", `{"n":2}`), "error.message"), "busy")
		r.wantCalls("write", 1)
	})
}

func TestRootsThatComeLateCauseNoSecondWrite(t *testing.T) {
	t.Parallel()
	for _, capabilities := range []string{`{"roots":{}}`, "{}"} {
		r := newRig(t, "wrapped child")
		r.configure(allowAll)
		r.wait = time.Millisecond
		arrived, release := r.stall("write")
		h := r.dial().Greet(capabilities)
		giveRoots := func() {
			h.Send(`{"jsonrpc":"2.0","id":"` + Field(h.Take("method", "roots/list"), "id") + `","result":{"roots":[{"uri":"file:///a"}]}}`)
		}
		id := h.StartCall("write", "{}")
		if capabilities != "{}" {
			giveRoots()
		}
		arrived().Send(`{"jsonrpc":"2.0","id":"late","method":"roots/list"}`)
		giveRoots()
		refused(t, h.Take("id", id), "STILL_RUNNING")
		release()
		r.newest(action.Succeeded)
		Contains(t, h.Call("write", "{}"), "was not run again")
		Equal(t, "the answers that the server got", len(r.server.Received("")), 1)
	}
}

func TestUnreadableReplyIsUnknown(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped child")
	r.configure(allowAll)
	h := r.connect()
	for n, result := range []string{`{"x":NaN}`, `{"isError":true,"isError":true}`} {
		r.server.On("write", func(call *mcptest.Request) { call.Result(result) })
		refused(t, h.Call("write", fmt.Sprintf(`{"n":%d}`, n)), "OUTCOME_UNKNOWN")
	}
}
