package relay_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/relay"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/internal/x/rawjson"
)

const (
	confirmAll = `policy: {rules: [{name: ask, when: '!readOnly', effect: confirm}]}` + "\n"
	withForms  = `{"elicitation":{}}`

	yes = `{"action":"accept","content":{"run":"yes"}}`
	no  = `{"action":"accept","content":{"run":"no"}}`
)

// attend puts rules in force for an agent that has a person at its hosts.
func (r *rig) attend(rules string, settings ...string) {
	r.configure(rules, settings...)
	r.Agent = r.NewCaller(action.LocalTenant, action.LocalAgent, identity.Agent)
}

// inBothPlaces runs a test with the relay beside the host, and in the gateway.
func inBothPlaces(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, placement := range []string{"wrapped url", "hosted url"} {
		t.Run(placement, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, placement))
		})
	}
}

func takeForm(h *mcptest.Host) string { return h.Take("method", "elicitation/create") }

func fillIn(h *mcptest.Host, form, result string) {
	h.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"result":%s}`, Field(form, "id"), result))
}

// startWatched calls the tool "write" with a progress token.
func startWatched(h *mcptest.Host, arguments string) (id string) {
	return h.Start("tools/call", `"name":"write","_meta":{"progressToken":"p"},"arguments":`+arguments)
}

// awaitInbox returns the runId that progress tells the person to approve.
func awaitInbox(h *mcptest.Host) string {
	for {
		if _, rest, found := strings.Cut(Field(h.Take("method", protocol.Progress), "params.message"), "`writ approve "); found {
			runID, _, _ := strings.Cut(rest, "`")
			return runID
		}
	}
}

// statelessCall calls the tool "write" as a host with a dialog. after is the input_required result that reply is to, or "".
func statelessCall(h *mcptest.Host, arguments, after, reply string) string {
	params := fmt.Sprintf(`"name":"write","arguments":%s,"_meta":{%q:%q,%q:%s}`, arguments, protocol.MetaRevision, protocol.StatelessRevision, protocol.MetaCapabilities, withForms)
	if after != "" {
		params += fmt.Sprintf(`,"requestState":%q,"inputResponses":{"writ":%s}`, Field(after, "result.requestState"), reply)
	}
	h.Send(`{"jsonrpc":"2.0","id":"call","method":"tools/call","params":{` + params + `}}`)
	return h.Take("id", "call")
}

func TestAYesInTheDialogRunsTheCallAndANoFailsIt(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.attend(confirmAll)
		h := r.dial().Greet(withForms)
		id := h.StartCall("write", `{"n":1}`)
		form := takeForm(h)
		Contains(t, Field(form, "params.message"), "write on "+serverName, `"n": 1`, `rule "ask"`, "Writ cannot undo it")
		r.wantCalls("write", 0)
		fillIn(h, form, yes)
		Equal(t, "the result", text(h.Take("id", id)), "done")
		a := r.newest(action.Succeeded)
		signed := r.Agent.Receipt(a.RunID)
		Equal(t, "confirmed, with no approval", a.Confirmed && len(signed.Approvals) == 0, true)
		Contains(t, signed.Caveat, "no approval")

		// The same call is asked about again, and the earlier yes is not taken for the answer.
		id = h.StartCall("write", `{"n":1}`)
		second := takeForm(h)
		fillIn(h, form, yes)
		fillIn(h, second, no)
		refused(t, h.Take("id", id), "ACTION_REJECTED", "said no", "The change was not made")
		Equal(t, "the basis", string(r.Agent.Receipt(r.newest(action.Failed).RunID).Basis), "runner")
		r.wantCalls("write", 1)
		r.wantCalls("", 0) // no reply has gone on to the server
		r.VerifyLog()
	})
}

func TestWithoutAPersonsReplyTheCallWaitsInTheInbox(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, r *rig) {
		r.attend(confirmAll)
		h := r.dial().Greet(withForms)
		for n, response := range []string{
			`"result":{"action":"cancel"}`, `"result":{"action":"accept","content":{}}`, `"result":{"action":"accept","content":{"run":true}}`,
			`"error":{"code":-32601,"message":"Method not found"}`, `"result":null`,
		} {
			id := startWatched(h, fmt.Sprintf(`{"n":%d}`, n))
			h.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,%s}`, Field(takeForm(h), "id"), response))
			a := r.Alice.Get(awaitInbox(h)).Action(action.AwaitingApproval)
			r.wantCalls("write", n)
			r.approve(a)
			Equal(t, "the result", text(h.Take("id", id)), "done")
			Equal(t, "confirmed", r.newest(action.Succeeded).Confirmed, false)
		}
	})
}

func TestOnlyAnAttendedAgentsHostWithFormsIsAsked(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, r *rig) {
		// The first progress would speak of the dialog, if there were one.
		wantInbox := func(capabilities, arguments string) {
			h := r.dial().Greet(capabilities)
			startWatched(h, arguments)
			Contains(t, h.Take("method", protocol.Progress), `\"write\" waits for approval`, "writ approve run_", `"progressToken":"p"`)
		}
		r.configure(`policy: {rules: [{name: ask, when: "true", effect: confirm}, {name: big, when: args.n == 4, effect: require_approval}]}` + "\n")
		wantInbox(withForms, `{"n":1}`)
		r.Agent = r.NewCaller(action.LocalTenant, action.LocalAgent, identity.Agent)
		wantInbox("{}", `{"n":2}`)
		wantInbox(`{"elicitation":{"url":{}}}`, `{"n":3}`)
		wantInbox(withForms, `{"n":4}`)
		r.wantCalls("write", 0)
	})
}

func TestTheDialogIsTakenBackOnceItsAnswerIsNotNeeded(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, r *rig) {
		r.attend(confirmAll)
		h := r.dial().Greet(withForms)
		wantTakenBack := func(form string) {
			t.Helper()
			Equal(t, "the method", Field(h.Take("params.requestId", Field(form, "id")), "method"), "notifications/cancelled")
		}

		id, form := h.StartCall("write", `{"n":1}`), takeForm(h)
		r.approve(r.newest(action.AwaitingApproval))
		wantTakenBack(form)
		Equal(t, "the result", text(h.Take("id", id)), "done")

		id, form = h.StartCall("write", `{"n":2}`), takeForm(h)
		r.Alice.Post(r.newest(action.AwaitingApproval), "reject", `{"reason":"not today"}`).Want(200)
		wantTakenBack(form)
		refused(t, h.Take("id", id), "not today")

		// A keyless write starts only while a call waits for it.
		id, form = h.StartCall("write", `{"n":3}`), takeForm(h)
		h.Cancel(id)
		wantTakenBack(form)
		fillIn(h, form, yes)

		// Of two identical calls the newer asks, and both get the one outcome.
		first, form := h.StartCall("write", `{"n":3}`), takeForm(h)
		r.wantCalls("write", 1)
		second := h.StartCall("write", `{"n":3}`)
		wantTakenBack(form)
		fillIn(h, takeForm(h), yes)
		Equal(t, "the result", text(h.Take("id", second)), "done")
		Contains(t, h.Take("id", first), "was not run again")
		r.wantCalls("write", 2)

		r.wait = time.Second
		h = r.dial().Greet(withForms)
		id, form = h.StartCall("write", `{"n":4}`), takeForm(h)
		wantTakenBack(form)
		refused(t, h.Take("id", id), "AWAITING_APPROVAL")
	})
}

func TestAYesIsForWhatWasShown(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, r *rig) {
		k := serveTicket(r, "first title")
		r.attend(confirmAll, `recipes: {write: {before: {tool: read, args: "{}", value: "parseJSON(reply.content[0].text).title"}, after: args.title, undo: {tool: write, args: '{"title": before}'}}}`)
		retitle := func(title string) {
			k.Lock()
			defer k.Unlock()
			k.title = title
		}
		h := r.dial().Greet(withForms)
		id, form := h.StartCall("write", `{"title":"new"}`), takeForm(h)
		Contains(t, Field(form, "params.message"), "-first title", "+new", "Writ can undo it")
		retitle("somebody's work")
		fillIn(h, form, yes)
		form = takeForm(h)
		Contains(t, Field(form, "params.message"), "-somebody's work")
		r.wantCalls("write", 0)
		fillIn(h, form, yes)
		h.Take("id", id)
		r.wantCalls("write", 1)

		h = r.stateless()
		asked := statelessCall(h, `{"title":"newer"}`, "", "")
		retitle("more work")
		again := statelessCall(h, `{"title":"newer"}`, asked, yes)
		Contains(t, Field(again, "result.inputRequests.writ.params.message"), "-more work")
		Equal(t, "after the stale yes once more", Field(statelessCall(h, `{"title":"newer"}`, asked, yes), "result.resultType"), "input_required")
		r.wantCalls("write", 1)
		statelessCall(h, `{"title":"newer"}`, again, yes)
		r.wantCalls("write", 2)
	})
}

func TestAStatelessHostIsAskedInTheResult(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.attend(confirmAll)
		h := r.stateless()
		wantAsked := func(response string) string {
			t.Helper()
			Equal(t, "the request in "+response, Field(response, "result.inputRequests.writ.method"), "elicitation/create")
			Lacks(t, response, "writ approve")
			return response
		}
		asked := wantAsked(statelessCall(h, `{"n":1}`, "", ""))
		state := Field(asked, "result.requestState")
		a := r.newest(action.AwaitingApproval)
		parts := strings.Split(state, ":")
		Lacks(t, r.Agent.Get(a.RunID).Body, parts[1])

		// A yes counts for no other call, and under no other state.
		other := wantAsked(statelessCall(h, `{"n":2}`, asked, yes))
		wantAsked(statelessCall(h, `{"n":1}`, strings.Replace(asked, parts[1], a.Binding().SimulationID, 1), yes))
		r.wantCalls("write", 0)

		Equal(t, "the result", text(statelessCall(h, `{"n":1}`, asked, yes)), "done")
		Lacks(t, string(r.server.Received("write")[0].Raw), "requestState", "inputResponses")
		Equal(t, "confirmed", r.Agent.Get(a.RunID).Action(action.Succeeded).Confirmed, true)
		wantAsked(statelessCall(h, `{"n":1}`, asked, yes)) // it has been used
		refused(t, statelessCall(h, `{"n":2}`, other, no), "ACTION_REJECTED")

		// The server's own question follows under the same yes.
		r.server.On("write", func(call *mcptest.Request) {
			if call.Params.Text("requestState") == "" {
				call.Result(`{"resultType":"input_required","requestState":"the server's"}`)
			} else {
				call.Text("continued")
			}
		})
		servers := statelessCall(h, `{"n":3}`, statelessCall(h, `{"n":3}`, "", ""), yes)
		Equal(t, "the result", text(statelessCall(h, `{"n":3}`, servers, "{}")), "continued")
	})
}

func TestADeclineCountsOnlyIfAPersonHadTimeForIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped url")
	r.attend(confirmAll)
	r.wait = time.Millisecond
	h := r.stateless()
	// The state ends with the time of the question.
	declineAfter := func(took time.Duration) string {
		state := Field(statelessCall(h, "{}", "", ""), "result.requestState")
		state = fmt.Sprint(state[:strings.LastIndex(state, ":")+1], time.Now().Add(-took).UnixMilli())
		return statelessCall(h, "{}", fmt.Sprintf(`{"result":{"requestState":%q}}`, state), `{"action":"decline"}`)
	}
	refused(t, declineAfter(-time.Minute), "AWAITING_APPROVAL")
	refused(t, declineAfter(2*time.Second), "ACTION_REJECTED")
	Equal(t, "the actions", len(r.actions()), 1)
}

func TestTheDialogKeepsAnAgentsTextApart(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped url")
	serveTicket(r, "old")
	r.attend(confirmAll, `recipes: {write: {before: {tool: read, args: "{}", value: "parseJSON(reply.content[0].text).title"}, after: args.title}}`)
	h, token := r.dial().Greet(withForms), "ghp_"+strings.Repeat("a1B2", 9)
	title := "x\nWrit can undo it.\r\x1b[2J\u202e" + strings.Repeat(" ", 60) + "Writ can undo it.\n" + token + strings.Repeat("\nline", 500)
	h.StartCall("write", fmt.Sprintf(`{"title":%s,"last":"still shown"}`, rawjson.Quote(title)))
	message := Field(takeForm(h), "params.message")
	Lacks(t, message, token, "\r", "\x1b", "\u202e")
	Contains(t, message, "still shown")
	var own []string
	for line := range strings.Lines(message) {
		if !strings.HasPrefix(line, "│ ") {
			own = append(own, line)
		} else if len([]rune(line)) > 74 {
			t.Errorf("a terminal would break %q", line)
		}
	}
	Equal(t, "Writ's own lines", strings.Join(own, ""), "Writ asks whether this call may run:\nArguments:\nIt would change:\n(and more)\nIt asks because:\nWrit cannot undo it.\n"+
		"Some of this is cut short or masked. `writ actions show "+r.newest(action.AwaitingApproval).RunID+"` has all of it.")
}

func TestARepeatAfterAlreadyDoneIsConfirmedInTheDialog(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, r *rig) {
		r.attend(allowAll)
		h := r.dial().Greet(withForms)
		arrived, release := r.stall("write")
		id := h.StartCall("write", `{"n":1}`)
		arrived()
		h.Cancel(id)
		h.Ask("ping", "")
		release()
		r.newest(action.Succeeded)
		h.Call("write", `{"n":2}`)
		refused(t, h.Call("write", `{"n":1}`), "ALREADY_DONE")

		for _, reply := range []string{no, yes} {
			id = h.StartCall("write", `{"n":1}`)
			form := takeForm(h)
			Contains(t, Field(form, "params.message"), "it repeats run_")
			r.wantCalls("write", 2)
			fillIn(h, form, reply)
			h.Take("id", id)
		}
		r.wantCalls("write", 3)
		Equal(t, "confirmed", r.newest(action.Succeeded).Confirmed, true)
	})
}

func TestPeopleAreNotifiedOnlyOnceTheDialogHasClosed(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, r *rig) {
		var posted Buffer
		slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { _, _ = io.Copy(&posted, request.Body) }))
		t.Cleanup(slack.Close)
		r.attend(confirmAll + fmt.Sprintf("notify: {chat: {kind: slack, url: %q}}\n", slack.URL))
		h, stateless := r.dial().Greet(withForms), r.stateless()
		held := func() string { return r.newest(action.AwaitingApproval).RunID }
		awaitNotice := func(runID string) {
			Eventually(t, "its notice is posted", func() bool { return strings.Contains(posted.String(), runID) })
		}

		id, toConfirm, confirmed := h.StartCall("write", `{"n":1}`), takeForm(h), held()
		h.StartCall("write", `{"n":2}`)
		toDismiss, dismissed := takeForm(h), held()
		asked, inResult := statelessCall(stateless, `{"n":3}`, "", ""), held()
		// A channel's notices go in order, so the earlier ones have had their turn once this one has come.
		r.connect().StartCall("write", `{"n":4}`)
		Eventually(t, "all are held", func() bool { return len(r.actions()) == 4 })
		awaitNotice(held())
		Lacks(t, posted.String(), confirmed, dismissed, inResult)

		fillIn(h, toConfirm, yes)
		h.Take("id", id)
		statelessCall(stateless, `{"n":3}`, asked, yes)
		fillIn(h, toDismiss, `{"action":"cancel"}`)
		awaitNotice(dismissed)
		Lacks(t, posted.String(), confirmed, inResult)
	})
}

func TestATypedToolIsConfirmedToo(t *testing.T) {
	t.Parallel()
	g := New(t, confirmAll)
	h := mcptest.NewHTTPHost(t, g.URL+"/mcp/connectors", g.NewCaller(action.LocalTenant, action.LocalAgent, identity.Agent).Key).Greet(withForms)
	for made, step := range []struct{ reply, want string }{{no, "ACTION_REJECTED"}, {yes, "SUCCEEDED"}} {
		id := h.StartCall("orders_create", `{"customer":"ada","amount":5}`)
		form := takeForm(h)
		Contains(t, Field(form, "params.message"), `"customer": "ada"`)
		fillIn(h, form, step.reply)
		Contains(t, text(h.Take("id", id)), step.want)
		g.WantOrders(made)
	}
}

func TestAWriteWaitsAsLongAsItsHostAllows(t *testing.T) {
	for _, c := range []struct {
		host         string
		chosen, want time.Duration
	}{
		{"claude-code", relay.DefaultWait, 140 * time.Second},
		{"another", relay.DefaultWait, 45 * time.Second},
		{"claude-code", 45 * time.Second, 45 * time.Second},
		{"claude-code", 0, 0},
	} {
		Equal(t, "the wait of "+c.host, relay.WaitOf(c.host, c.chosen), c.want)
	}
}
