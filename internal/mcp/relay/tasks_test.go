package relay_test

import (
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestKillSwitchesStopInputToATask(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		r.server.On("tasks/get", func(call *mcptest.Request) { call.Result(`{"taskId":"write","status":"input_required"}`) })
		h := r.stateless()
		caller := identity.Caller{Tenant: "local", Principal: "operator", Scopes: []identity.Scope{identity.ScopeKill}}
		for n, tool := range []string{"read", "write"} {
			r.server.On(tool, func(call *mcptest.Request) {
				call.Result(`{"resultType":"task","taskId":"` + tool + `","status":"working"}`)
			})
			h.Call(tool, "{}")
			task := `"taskId":"` + tool + `"`
			for scope, value := range map[string]string{"tenant": "local", "tool": tool, "destination": "mcp://" + serverName, "effect-type": action.ToolCall} {
				_, err := r.Gateway.Gateway.SetKillSwitch(caller, scope, value, true, "")
				Check(t, err)
				Contains(t, Field(h.Ask("tasks/update", task+`,"inputResponses":{}`), "error.message"), "a kill switch stops "+scope)
				Equal(t, "a cancel", text(h.Ask("tasks/cancel", task)), "done")
				Check(t, r.Gateway.Gateway.RemoveKillSwitch(caller, scope, value))
			}
			r.wantCalls("tasks/update", n)
			Equal(t, "the update", text(h.Ask("tasks/update", task+`,"inputResponses":{}`)), "done")
		}
		Equal(t, "actions", len(r.actions()), 1)
		r.server.On("tasks/get", func(call *mcptest.Request) {
			call.Result(`{"taskId":"write","status":"completed","result":{"content":[]}}`)
		})
		r.newest(action.Succeeded)
	})
}

func TestASwitchOnAnyToolStopsATaskThatIsOlderThanItsWrapper(t *testing.T) {
	t.Parallel()
	r := newRig(t, "wrapped url")
	r.configure(allowAll)
	r.Admin.Do("PUT", "/v1/actions/kill-switches/tool/write", `{"enabled":true}`).Want(200)
	Contains(t, Field(r.stateless().Ask("tasks/update", `"taskId":"old","inputResponses":{}`), "error.message"), "a kill switch stops tool")
	r.wantCalls("tasks/update", 0)
}
