package relay_test

import (
	"fmt"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestMessagesPassUnchanged(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(`policy: {rules: [{name: exact, when: "args.?n.orValue(0) == 9007199254740993", effect: allow}]}` + "\n")
		const result = `{"content":[],"structuredContent":{"n":9007199254740993,"x":1.50,"s":"\u00e9<\ud83d"},"unknown":[]}`
		h := r.connect()
		for n, tool := range []string{"read", "write"} {
			r.server.On(tool, func(call *mcptest.Request) {
				call.Send(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p","progress":1,"more":true}}`)
				call.Result(result)
			})
			request := fmt.Sprintf(`{"id":%d,"jsonrpc":"2.0", "method":"tools/call","later":1,"params":{"name":%q,"arguments":{"n": 9007199254740993},"_meta":{"progressToken":"p"},"new":2}}`, 70+n, tool)
			h.Send(request)
			Equal(t, "the response", h.Take("id", fmt.Sprint(70+n)), fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":%s}`, 70+n, result))
			Equal(t, "the request", string(r.server.Received(tool)[0].Raw), request)
			Equal(t, "the progress", Field(h.Take("method", "notifications/progress"), "params.more"), "true")
		}
		a := r.newest(action.Succeeded)
		Equal(t, "what is stored", string(a.Envelope.Args)+Field(string(a.Result), "structuredContent.n"), `{"n":9007199254740993}9007199254740993`)

		h.Send(`{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}`)
		h.Take("id", "9007199254740993")
	})
}

func TestServerCanAskTheHostDuringAWrite(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		answered := make(chan string, 1)
		r.server.On("", func(response *mcptest.Request) { answered <- string(response.Fields.Get("result")) })
		r.server.On("write", func(call *mcptest.Request) {
			call.Send(`{"jsonrpc":"2.0","id":2,"method":"elicitation/create","params":{"message":"sure?"}}`)
			call.Text(<-answered)
		})
		h := r.connect()
		id := h.StartCall("write", "{}")
		h.Take("method", "elicitation/create")
		h.Send(`{"jsonrpc":"2.0","id":2,"result":{"action":"accept"}}`)
		Equal(t, "the result", text(h.Take("id", id)), `{"action":"accept"}`)
	})
}

func TestLargeResultPassesAndAnOversizedOneFailsAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		answer := func(size int) func(*mcptest.Request) {
			return func(call *mcptest.Request) {
				call.Result(`{"content":[{"type":"text","text":"` + strings.Repeat("x", size) + `"}]}`)
			}
		}
		r.server.On("write", answer(5e6))
		r.server.On("read", answer(65<<20))
		h := r.connect()
		Contains(t, Field(h.Call("read", "{}"), "error.message"), "over the limit of 64 MiB")
		Equal(t, "the length", len(text(h.Call("write", "{}"))), 5e6)
	})
}

func TestFastReadDoesNotWaitAndCancelNamesTheSlowOne(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll, "reads: [slow]")
		r.server.SetTools(mcptest.Tool("slow", ""), mcptest.Tool("read", mcptest.ReadOnly), mcptest.Tool("write", ""))
		arrived, release := r.stall("slow")
		h := r.connect()
		id := h.StartCall("slow", "{}")
		Equal(t, "the id that the server sees", string(arrived().ID), id)
		Equal(t, "the fast one", text(h.Call("read", "{}")), "done")
		h.Cancel(id)
		Eventually(t, "the cancel arrives", func() bool { return len(r.server.Received("notifications/cancelled")) == 1 })
		Equal(t, "the cancel", string(r.server.Received("notifications/cancelled")[0].Fields.Get("params")), `{"requestId":`+id+`,"reason":"timed out"}`)

		// The slow one's late response must not settle a write that takes its id.
		written, finish := r.stall("write")
		h.Send(`{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"write"}}`)
		Equal(t, "the write has another id", string(written().ID) != id, true)
		release()
		h.Ask("ping", "")
		r.newest(action.Running)
		finish()
		h.Take("id", id)
	})
}

func TestNothingGetsRoundTheGate(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		h := r.connect()
		const write = `"method":"tools/call","params":{"name":"write"}`
		for _, c := range []struct{ line, id, code string }{
			{`[{"jsonrpc":"2.0","id":1,` + write + `}]`, "null", "-32600"},
			{`{"jsonrpc":"2.0","id":null,` + write + `}`, "null", "-32600"},
			{`{"jsonrpc":"2.0","id":2,"method":"ping",` + write + `}`, "null", "-32600"},
			{`{"jsonrpc":"2.0","id":3,"method":"ping","Method":"tools/call","params":{"name":"write"}}`, "3", "-32600"},
			{`{"jsonrpc":"2.0","id":4,"result":{},` + write + `}`, "4", "-32600"},
			{`{"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"read","name":"write"}}`, "5", "-32602"},
			{`{"jsonrpc":"2.0","id":6,"method":"tools/call","params":{"name":"read","NAME":"write"}}`, "6", "-32602"},
			{`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"read","Arguments":{"a":1}}}`, "7", "-32602"},
			{`{"jsonrpc":"2.0","id":8,"method":"tools/call","params":["write",{}]}`, "8", "-32602"},
			{`{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"Write"}}`, "9", "-32602"},
			{`{"jsonrpc":"2.0","id":10,"method":"Tools/Call","params":{"name":"write"}}`, "10", "-32601"},
			{`{"jsonrpc":"2.0","id":11,"method":"vendor/execute"}`, "11", "-32601"},
			{`{"jsonrpc":"2.0","id":12,"method":"ping"} {"jsonrpc":"2.0","id":13,` + write + `}`, "null", "-32700"},
		} {
			h.Send(c.line)
			Equal(t, "the answer to "+c.line, Field(h.Take("id", c.id), "error.code"), c.code)
		}
		h.Send(`{"jsonrpc":"2.0",` + write + `}`)
		refused(t, h.Call("read", `{"path":"/ok","path":"/etc"}`), "arguments.path: duplicate key")
		h.Ask("ping", "")
		Equal(t, "what the server got", fmt.Sprint(len(r.server.Received("tools/call")), len(r.server.Received("ping")), len(r.server.Received("vendor/execute"))), "0 1 0")
	})
}

func TestReadsAreDecidedLoggedAndStopped(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(`policy:
  rules:
    - {name: one, when: 'tool == "write" && args.a == 1', effect: allow}
    - {name: secrets, when: 'tool == "resources/read" && args.uri.endsWith(".env")', effect: deny}
    - {name: private, when: 'readOnly && has(args.private)', effect: require_approval}
`)
		h := r.impatient()
		Equal(t, "the tools", h.Tools(), "read write")
		Equal(t, "a == 1", text(h.Call("write", `{"a":1}`)), "done")
		refused(t, h.Call("write", `{"a":2}`), "AWAITING_APPROVAL")
		refused(t, h.Call("write", `{}`), "ACTION_POLICY_DENIED", `rule "one" could not be evaluated`)

		Equal(t, "a read", text(h.Call("read", "{}")), "done")
		Equal(t, "a resource", text(h.Ask("resources/read", `"uri":"file:///a.txt"`)), "done")
		Contains(t, Field(h.Ask("resources/read", `"uri":"file:///.env"`), "error.message"), "ACTION_POLICY_DENIED", "secrets")
		refused(t, h.Call("read", `{"private":true}`), "AWAITING_APPROVAL")
		r.Admin.Do("PUT", "/v1/actions/kill-switches/destination/mcp:%2F%2Fteam%20docs%2F2", `{"enabled":true}`).Want(200)
		refused(t, h.Call("read", "{}"), "KILL_SWITCH_ACTIVE")
		refused(t, h.Call("write", `{"a":1}`), "KILL_SWITCH_ACTIVE")
		Contains(t, h.Ask("prompts/get", `"name":"p"`), "KILL_SWITCH_ACTIVE")

		Equal(t, "what the server got", fmt.Sprint(len(r.server.Received("tools/call")), len(r.server.Received("resources/read")), len(r.server.Received("prompts/get"))), "2 1 0")
		log := r.VerifyLog()
		Equal(t, "reads and refusals in the log", fmt.Sprint(strings.Count(log, "read.decided"), strings.Count(log, "action.refused")), "3 3")
		Lacks(t, log, "a.txt")
	})
}

func TestOperatorsWordOnReadsWins(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("", "reads: [write], writes: [read]")
		h := r.impatient()
		Equal(t, "the marked read", text(h.Call("write", "{}")), "done")
		refused(t, h.Call("read", "{}"), "AWAITING_APPROVAL")
	})
}

func TestObserveModeRecordsWhatPolicyWouldHaveDone(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped url")
	const deny = `policy: {rules: [{name: none, when: "has(args.bad)", effect: deny}]}` + "\n"
	r.configure("mode: observe\n" + deny)
	h := r.impatient()
	for args, effect := range map[string]string{`{}`: "require_approval", `{"bad":1}`: "deny"} {
		Equal(t, "the result", text(h.Call("write", args)), "done")
		Equal(t, "what was observed", r.Agent.Receipt(r.newest(action.Succeeded).RunID).Decision.Observed, effect)
	}
	r.configure("mode: observe\n"+deny, "mode: enforce")
	refused(t, h.Call("write", `{"bad":1}`), "ACTION_POLICY_DENIED")
}

func TestNobodyIsAskedAboutInvalidArguments(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		r.server.SetTools(`{"name":"write","inputSchema":{"type":"object","required":["path"]}}`)
		refused(t, r.impatient().Call("write", "{}"), "INVALID_REQUEST", "args.path: is required")
		Equal(t, "actions", len(r.actions()), 0)
	})
}

func TestBannersAreLoggedAndOldServersStillConnect(t *testing.T) {
	t.Parallel()
	for _, placement := range []string{"wrapped child", "hosted child"} {
		r := newRig(t, placement)
		r.configure("")
		r.server.On("server/discover", func(call *mcptest.Request) { call.Drop() })
		r.server.On("initialize", func(call *mcptest.Request) {
			call.Send("Starting up...")
			call.Result(`{"protocolVersion":"2024-11-05","serverInfo":{}}`)
		})
		r.server.On("read", func(call *mcptest.Request) {
			call.Send(`{"level":"info"}`)
			call.Text("done")
		})
		h := r.stateless()
		Equal(t, "the probe", Field(h.Ask("server/discover", ""), "error.code"), "-32601")
		r.server.On("server/discover", func(*mcptest.Request) {})
		h.Start("server/discover", "")
		Eventually(t, "the second probe is ignored", func() bool { return len(r.server.Received("server/discover")) == 2 })
		if r.hosted {
			h = r.dial()
		} else {
			h.Stateless = false
		}
		Equal(t, "the read", text(h.Greet("{}").Call("read", "{}")), "done")
		Contains(t, r.Log.String(), `server="team docs/2" text="Starting up..."`, `text="{\"level\":\"info\"}"`)
	}
}

func TestRestartedServerRecoversAndNoWriteIsReplayed(t *testing.T) {
	t.Parallel()
	for _, placement := range []string{"wrapped url", "hosted child", "hosted url"} {
		r := newRig(t, placement)
		r.configure(allowAll)
		h := r.connect()
		h.Call("write", "{}")
		r.server.Restart()
		Eventually(t, "the server is back", func() bool { return text(h.Call("read", "{}")) == "done" })
		Equal(t, "the write", text(h.Call("write", `{"n":2}`)), "done")
		r.wantCalls("write", 2)
		greetings := r.server.Received("initialize")
		Equal(t, "the second handshake", string(greetings[1].Fields.Get("params")), string(greetings[0].Fields.Get("params")))
	}
}
