package relay_test

import (
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
)

func TestParallelCallsAreOneWriteAndTheRestAreMarkedInEveryPart(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		closed := `,"outputSchema":{"properties":{"said":{"type":"string"}},"additionalProperties":false}`
		r.server.SetTools(mcptest.Tool("open", ""), mcptest.Tool("mirrored", closed), mcptest.Tool("closed", closed))
		h := r.connect()
		for tool, said := range map[string]string{"open": "id-1", "mirrored": "it is done", "closed": "id-1"} {
			released := make(chan struct{})
			r.server.On(tool, func(call *mcptest.Request) {
				<-released
				call.Result(`{"content":[{"type":"text","text":"it is done"}],"structuredContent":{"said":"` + said + `"}}`)
			})
			ids := []string{h.StartCall(tool, "{}"), h.StartCall(tool, "{}"), h.StartCall(tool, "{}")}
			Eventually(t, "the write has come", func() bool { return len(r.server.Received(tool)) == 1 })
			time.Sleep(300 * time.Millisecond) // over HTTP, nothing says when the other two have
			close(released)
			repeats := 0
			for _, id := range ids {
				switch response := h.Take("id", id); {
				case !strings.Contains(response, "was not run again"):
				case tool == "closed":
					refused(t, strings.ReplaceAll(response, `\"structuredContent`, ""), "ALREADY_DONE", "id-1")
					repeats++
				default:
					Contains(t, Field(response, "result.structuredContent"), "was not run again", said)
					Contains(t, Field(response, "result.content.1.text"), "was not run again")
					repeats++
				}
			}
			Equal(t, "the repeats of "+tool, repeats, 2)
			r.wantCalls(tool, 1)
		}
	})
}

func TestTwoSessionsOpenCallsAreTwoWrites(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		arrived, release := r.stall("write")
		first, second := r.connect(), r.connect()
		one := first.StartCall("write", "{}")
		arrived()
		other := second.StartCall("write", "{}")
		arrived()
		release()
		Lacks(t, first.Take("id", one)+second.Take("id", other), "repeats")
	})
}

func TestARepeatableToolRunsAgain(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll, "repeatable: [write]")
		h := r.impatient()
		id := h.StartCall("write", "{}")
		h.Take("id", id)
		h.Cancel(id)
		Lacks(t, h.Call("write", "{}"), "repeats")
		r.wantCalls("write", 2)

		// A call that was told to come back for its result still gets it.
		_, release := r.stall("write")
		refused(t, h.Call("write", "{}"), "STILL_RUNNING")
		release()
		r.newest(action.Succeeded)
		Contains(t, h.Call("write", "{}"), "finished", "was not run again")
		r.wantCalls("write", 3)
	})
}

func TestAToolCanBeMarkedRepeatableAfterItsResultWasMissed(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		h := r.connect()
		id := h.StartCall("write", "{}")
		h.Take("id", id)
		h.Cancel(id)
		r.configure(allowAll, "repeatable: [write]")
		Lacks(t, r.connect().Call("write", "{}"), "repeats")
		r.wantCalls("write", 2)
	})
}

func TestAnUndoSaysWhichSlowWriteItWaitsFor(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.server.SetTools(mcptest.Tool("write", ""), mcptest.Tool("erase", ""), mcptest.Tool("build", ""))
		r.configure(allowAll, "recipes: {write: {undo: {tool: erase, args: args}}}")
		h := r.connect()
		h.Call("write", "{}")
		written := r.newest(action.Succeeded)
		arrived, release := r.stall("build")
		h.StartCall("build", "{}")
		arrived()
		slow := r.newest(action.Running)
		unchecked := r.Agent.Post(written, "compensations", written.Undo.CompensationRequest).Action(action.AwaitingApproval)
		undoID := r.Alice.Do("POST", "/v1/actions/"+unchecked.RunID+"/approve", unchecked.Binding()).Want(200).Text("action.runId")
		Eventually(t, "the undo names the write", func() bool { return r.Agent.Get(undoID).Text("action.waitsForWrite") == slow.RunID })
		r.wantCalls("erase", 0)
		release()
		r.Agent.Reach(undoID, action.Succeeded)
	})
}

func TestAnApprovalCanBeWithdrawnUntilTheWriteStarts(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		h := r.connect()
		id := h.StartCall("write", "{}")
		a := r.newest(action.AwaitingApproval)
		Equal(t, "nobody waits", a.NobodyWaiting, false)
		Equal(t, "the host", a.Host, "test-host")
		h.Cancel(id)
		Eventually(t, "nobody waits", func() bool { return r.newest(action.AwaitingApproval).NobodyWaiting })

		r.approve(a)
		r.Alice.Post(a, "reject", `{"reason":"on second thoughts"}`).Action(action.Failed)
		refused(t, r.connect().Call("write", "{}"), "ACTION_REJECTED", "on second thoughts")
		r.wantCalls("write", 0)
	})
}

func TestAnApprovalAndAGrantAreForOneAccountUntilAPersonLinksAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped url")
	r.configure("")
	r.account = "old-token"
	refused(t, r.impatient().Call("write", "{}"), "AWAITING_APPROVAL")
	old := r.newest(action.AwaitingApproval)
	binding := old.Binding()
	binding.Grant = &receipt.GrantTerms{Seconds: 3600}
	r.Alice.Post(old, "approve", binding).Action(action.Admitted)

	r.account = "new-token"
	h := r.impatient()
	refused(t, h.Call("write", "{}"), "AWAITING_APPROVAL")
	own := r.newest(action.AwaitingApproval)
	Contains(t, own.Simulation.Preview.Summary, "as account "+own.Account)
	r.Alice.Post(own, "reject", `{"reason":"no"}`).Want(200)
	refused(t, h.Call("write", "{}"), "ACTION_REJECTED")
	r.wantCalls("write", 0)

	link := wire.Link{Account: own.Account, SameAs: old.Account}
	r.Agent.Do("POST", "/v1/servers/link", link).Want(403)
	r.Alice.Do("POST", "/v1/servers/link", wire.Link{Account: own.Account, SameAs: "nobody"}).Refused(404, "ACCOUNT_NOT_FOUND")
	r.Alice.Do("POST", "/v1/servers/link", link).Want(204)
	h = r.connect()
	Equal(t, "the approved call", text(h.Call("write", "{}")), "done")
	r.Agent.Get(old.RunID).Action(action.Succeeded)
	Equal(t, "a call under the grant", text(h.Call("write", "{}")), "done")
	Lacks(t, r.VerifyLog()+r.Alice.Do("GET", "/v1/servers", nil).Body, "old-token", "new-token")
}

func TestProgressReachesOnlyALiveCallUnderItsOwnToken(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		progress := func(call *mcptest.Request, token, message string) {
			call.Send(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"` + token + `","progress":1,"message":"` + message + `"}}`)
		}
		released := make(chan struct{})
		r.server.On("read", func(call *mcptest.Request) {
			progress(call, "another", "stray")
			call.Text("done")
			progress(call, "p", "stray")
		})
		r.server.On("write", func(call *mcptest.Request) {
			<-released
			progress(call, "w", "stray")
			call.Text("done")
		})
		h := r.impatient()
		h.Call("read", "{}")
		h.Ask("tools/call", `"name":"read","_meta":{"progressToken":"p"}`)
		refused(t, h.Ask("tools/call", `"name":"write","_meta":{"progressToken":"w"}`), "STILL_RUNNING")
		close(released)
		r.newest(action.Succeeded)

		r.server.On("read", func(call *mcptest.Request) {
			progress(call, "q", "wanted")
			call.Text("done")
		})
		h.Ask("tools/call", `"name":"read","_meta":{"progressToken":"q"}`)
		Equal(t, "the first progress", Field(h.Take("method", "notifications/progress"), "params.message"), "wanted")
	})
}

func TestAnEmptyCursorIsACursorUnlessItLeadsBackToTheStart(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		page := func(tool, more string) string {
			return `{"tools":[` + mcptest.Tool(tool, mcptest.ReadOnly) + `]` + more + `}`
		}
		r.server.On("tools/list", func(call *mcptest.Request) {
			if call.Params.Get("cursor") == nil {
				call.Result(page("first", `,"nextCursor":""`))
			} else {
				call.Result(page("second", ""))
			}
		})
		h := r.connect()
		Contains(t, h.Ask("tools/list", ""), `"nextCursor":""`)
		Equal(t, "the second page", mcptest.Names(h.Ask("tools/list", `"cursor":""`)), "second")
		Equal(t, "a call of its tool", text(h.Call("second", "{}")), "done")

		r.server.On("tools/list", func(call *mcptest.Request) { call.Result(page("first", `,"nextCursor":""`)) })
		Equal(t, "the only page", Field(h.Ask("tools/list", ""), "result"), page("first", ""))
	})
}
