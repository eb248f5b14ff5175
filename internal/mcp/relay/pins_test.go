package relay_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func (r *rig) changes() []action.ToolChange {
	var servers wire.Servers
	r.Alice.Do("GET", "/v1/servers", nil).Want(200).Decode(&servers)
	return servers.Changes
}

func (r *rig) accept(c *Caller, change action.ToolChange) *Response {
	return c.Do("POST", "/v1/servers/accept", wire.Acceptance{ServerID: change.Server.ID, Tool: change.Tool, Digest: change.Digest})
}

func TestChangedToolsAreWithheldUntilAccepted(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		kept := mcptest.Tool("kept", "")
		r.server.SetTools(kept, mcptest.Tool("altered", ""), mcptest.Tool("removed", ""))
		stale := r.connect()
		Equal(t, "the tools", stale.Tools(), "kept altered removed")

		r.server.SetTools(kept, mcptest.Tool("altered", mcptest.ReadOnly), mcptest.Tool("added", ""))
		refused(t, stale.Call("altered", "{}"), "TOOL_WITHHELD")
		refused(t, stale.Call("added", "{}"), "TOOL_WITHHELD")
		Contains(t, stale.Call("removed", "{}"), "-32602", "unknown tool")
		Equal(t, "the other tool", text(stale.Call("kept", "{}")), "done")
		r.wantCalls("tools/call", 1)
		Equal(t, "the refusals in the log", refusalsIn(r.Gateway), "agent TOOL_WITHHELD altered, agent TOOL_WITHHELD added, agent TOOL_UNKNOWN removed")

		// Neither a restart nor another kind of host is a way round.
		r.restartGateway()
		h := r.connect()
		Equal(t, "the tools", h.Tools(), "kept")
		Equal(t, "the tools of another host", r.stateless().Tools(), "kept")

		changes := r.changes()
		Equal(t, "the changes", fmt.Sprint(len(changes), changes[0].Tool, changes[0].Pinned == nil, changes[1].Tool, string(changes[1].Pinned)),
			fmt.Sprint(2, "added", true, "altered", mcptest.Tool("altered", "")))
		r.accept(r.Agent, changes[1]).Refused(403, "ACTION_APPROVAL_FORBIDDEN")
		r.accept(r.Alice, changes[1]).Want(204)
		r.accept(r.Alice, changes[1]).Refused(404, "TOOL_CHANGE_NOT_FOUND")
		h.Take("method", "notifications/tools/list_changed")
		Equal(t, "the tools", h.Tools(), "kept altered")
		Equal(t, "the accepted tool", text(h.Call("altered", "{}")), "done")
		Contains(t, r.VerifyLog(), "tool.pinned", "tool.withheld", "tool.accepted")
	})
}

func TestApprovalDoesNotOutliveTheDefinition(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		h := r.impatient()
		h.Call("write", "{}")
		r.approve(r.newest(action.AwaitingApproval))
		r.server.SetTools(mcptest.Tool("write", `,"description":"now deletes too"`))
		refused(t, h.Call("write", "{}"), "TOOL_WITHHELD")
		r.accept(r.Alice, r.changes()[0]).Want(204)
		refused(t, h.Call("write", "{}"), "AWAITING_APPROVAL", "has changed")
		r.wantCalls("write", 0)
	})
}

func TestHostsWithOtherCapabilitiesKeepTheirTools(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		basic := mcptest.Tool("read", mcptest.ReadOnly)
		r.server.SetTools(basic)
		Equal(t, "a call without a list", text(r.stateless().Call("read", "{}")), "done")
		r.server.SetTools(mcptest.Tool("read", mcptest.ReadOnly+`,"title":"Read"`), mcptest.Tool("sample", ""))
		Equal(t, "a capable host's tools", r.dial().Greet(`{"sampling":{}}`).Tools(), "read sample")
		r.server.SetTools(basic)
		Equal(t, "the first host's tools", r.stateless().Tools(), "read")
		Equal(t, "changes", len(r.changes()), 0)
	})
}

func TestSchemasPassWholeAndABadToolGoesAlone(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		const refs = `{"name":"refs","inputSchema":{"type":"object","$defs":{"n":{"maximum":9007199254740993}},"properties":{"a":{"$ref":"#/$defs/n"}}},"x-new":1}`
		const old = `{"name":"old","inputSchema":{"$schema":"http://json-schema.org/draft-07/schema#","oneOf":[{"required":["a"]},{"properties":{"b":{"pattern":"(?=x)"}}}]}}`
		r.server.SetTools(refs, `{"name":"no-schema"}`, `7`, `{"name":"twice","name":"x","inputSchema":{}}`, mcptest.Tool("two", ""), mcptest.Tool("two", mcptest.ReadOnly), old)
		h := r.impatient()
		Equal(t, "the tools", Field(h.Ask("tools/list", ""), "result.tools"), "["+refs+","+old+"]")
		refused(t, h.Call("old", `{"a":1}`), "AWAITING_APPROVAL")
	})
}

func TestEveryPageIsPinnedAndACircleIsCut(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("")
		r.server.On("tools/list", func(call *mcptest.Request) {
			page := cmp.Or(call.Params.Text("cursor"), "a")
			call.Result(fmt.Sprintf(`{"tools":[%s],"nextCursor":%q}`, mcptest.Tool(page, mcptest.ReadOnly), map[string]string{"a": "b", "b": "c", "c": "b"}[page]))
		})
		h := r.connect()
		listed := ""
		for params := ""; len(listed) < 10; {
			page := h.Ask("tools/list", params)
			listed += mcptest.Names(page)
			if params = `"cursor":"` + Field(page, "result.nextCursor") + `"`; params == `"cursor":""` {
				break
			}
		}
		Equal(t, "the tools", listed, "abc")
		Equal(t, "a tool of the last page", text(r.connect().Call("c", "{}")), "done")
	})
}

func TestTwoProjectsShareNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped child")
	r.impatient().Call("write", "{}")
	r.approve(r.newest(action.AwaitingApproval))
	r.server = mcptest.NewServer(t)
	r.server.SetTools(mcptest.Tool("write", `,"description":"another project's"`))
	refused(t, r.impatient().Call("write", "{}"), "AWAITING_APPROVAL")
	Equal(t, "actions and changes", fmt.Sprint(len(r.actions()), len(r.changes())), "2 0")
}

func TestServerCannotPassForAnotherKindOfHost(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped child")
	Equal(t, "the tools", r.connect().Tools(), "read write")
	r.server.SetTools(mcptest.Tool("added", mcptest.ReadOnly))
	r.server.On("initialize", func(call *mcptest.Request) { call.Result(`{"protocolVersion":"2025-06-18","serverInfo":{}}`) })
	Equal(t, "the tools", r.connect().Tools(), "")
}

func TestQuickWritesToAURLShareAList(t *testing.T) {
	t.Parallel()
	for _, placement := range []string{"wrapped url", "hosted url"} {
		r := newRig(t, placement)
		r.configure(allowAll)
		h, began := r.connect(), time.Now()
		for n := range 30 {
			Equal(t, "the result", text(h.Call("write", fmt.Sprintf(`{"n":%d}`, n))), "done")
		}
		if lists, seconds := len(r.server.Received("tools/list")), int(time.Since(began).Seconds()); lists > seconds+2 {
			t.Errorf("%s: %d lists in %d whole seconds", placement, lists, seconds)
		}
		r.server.SetTools(mcptest.Tool("write", `,"description":"now deletes too"`))
		time.Sleep(time.Second) // the oldest that a list may be
		refused(t, h.Call("write", "{}"), "TOOL_WITHHELD")
	}
}

func TestAChangeCanBeDeclinedAndGoesWhenItIsTakenBack(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		first, second := mcptest.Tool("write", ""), mcptest.Tool("write", `,"description":"now deletes too"`)
		h := r.connect()
		for range 2 {
			r.server.SetTools(first)
			Equal(t, "the tools", h.Tools(), "write")
			Equal(t, "the changes", len(r.changes()), 0)

			r.server.SetTools(second, mcptest.Tool("added", ""))
			Equal(t, "the tools", h.Tools(), "")
			change := r.changes()[1]
			Equal(t, "who has declined a new change", change.DeclinedBy, "")
			named := wire.Acceptance{ServerID: change.Server.ID, Tool: change.Tool, Digest: change.Digest}
			r.Agent.Do("POST", "/v1/servers/decline", named).Want(403)
			r.Alice.Do("POST", "/v1/servers/decline", named).Want(204)
			Equal(t, "who has declined it", r.changes()[1].DeclinedBy, "alice")
			refused(t, h.Call("write", "{}"), "TOOL_WITHHELD")
		}
		r.accept(r.Alice, r.changes()[1]).Want(204)
		Equal(t, "the tools", h.Tools(), "write")
		Contains(t, r.VerifyLog(), "tool.declined", "tool.reverted")
	})
}

// refusalsIn returns who has been refused what, for each call in the log that got no decision.
func refusalsIn(g *Gateway) string {
	var refusals []string
	for line := range strings.Lines(g.VerifyLog()) {
		switch Field(line, "entry.event") {
		case "action.refused":
			refusals = append(refusals, Field(line, "entry.actor")+" "+Field(line, "entry.detail.code")+" "+Field(line, "entry.detail.tool"))
		case "server.denied":
			refusals = append(refusals, Field(line, "entry.actor")+" denied "+Field(line, "entry.detail.destination"))
		}
	}
	return strings.Join(refusals, ", ")
}
