package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/local/models/modelstest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

const agentsEdit = `{"action":"edit","path":"notes.txt","oldString":"two","newString":"two, 2"}`

func TestLocalAgentReadsIsHeldEditsOnceAndIsUndone(t *testing.T) {
	t.Parallel()
	for _, api := range []modelstest.API{modelstest.OpenAI, modelstest.Anthropic} {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			g := New(t, "")
			model := modelstest.New(t, modelstest.Call("workspace_read", `{"path":"notes.txt"}`), modelstest.Call("file", agentsEdit), modelstest.Say("edited"))
			server := localServer(g.URL, g.Agent.Key, dangerous)
			server.Env = append(server.Env, model.Env(api)...)
			progress := make(chan string, 100)
			d := sitAt(t, workspaceWith(t, project), server, &mcp.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) { progress <- note.Params.Message },
			})
			ended := make(chan *mcp.CallToolResult, 1)
			go func() {
				call := &mcp.CallToolParams{Name: "execute_agent", Arguments: args{"goal": "Add the digit to notes.txt"}}
				call.SetProgressToken("run")
				result, _ := d.session.CallTool(t.Context(), call)
				ended <- result
			}()

			a := held(g)
			Contains(t, a.Simulation.Preview.Diff, "-two", "+two, 2")
			Equal(t, "the file while the edit is held", d.file("notes.txt"), notes)
			g.Alice.Approve(a).Want(200)
			Contains(t, (<-ended).Content[0].(*mcp.TextContent).Text, "completed", "edited")
			Contains(t, <-progress, "Step 1")
			Equal(t, "the file", d.file("notes.txt"), "one\r\ntwo, 2\r\nthree")
			Equal(t, "a second action", g.Alice.Do("GET", "/v1/actions", nil).Text("actions.1"), "")

			asked := model.Requests()
			Equal(t, "the agent's tools", sorted(strings.Join(asked[0].Tools, " ")+" execute_agent"), d.tools())
			Equal(t, "what the agent read", asked[1].Last().Text, notes)
			Contains(t, asked[2].Last().Text, "Done: change notes.txt")

			undo(t, g, a.RunID, action.Succeeded)
			Equal(t, "the file after the undo", d.file("notes.txt"), notes)
			g.VerifyLog()
		})
	}
}

func TestLocalAgentHasOnlyWhatItsHostHas(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	model := modelstest.New(t,
		modelstest.Call("file", agentsEdit), modelstest.Call("local_restore", `{"files":[]}`),
		modelstest.Call("orders_create", `{"customer":"ada","amount":5}`), modelstest.Say("done"))
	env := append(model.Env(modelstest.OpenAI), "WRIT_URL="+g.URL, "WRIT_API_KEY="+g.Agent.Key)
	d := sitAt(t, workspaceWith(t, project), command("writ", env, "mcp", "--tools", "local,connectors,actions"))
	Contains(t, d.call("execute_agent", args{"goal": "Edit, and order"}), "completed")
	last := model.Requests()[3]
	Equal(t, "the agent's tools", sorted(strings.Join(last.Tools, " ")+" execute_agent"), d.tools())
	Equal(t, "the hidden tools were refused", last.Results[0].IsError && last.Results[1].IsError, true)
	Equal(t, "the file", d.file("notes.txt"), notes)
	g.WantOrders(1)
}

func TestLocalAgentLoadsItsCatalogueOnce(t *testing.T) {
	t.Parallel()
	model := modelstest.New(t, modelstest.Say("first"), modelstest.Say("second"))
	file := filepath.Join(t.TempDir(), "models.json")
	Check(t, os.WriteFile(file, fmt.Appendf(nil, `{"models":[{"id":"own","url":%q,"keyVariable":"OWN_KEY"}]}`, model.URL(modelstest.OpenAI)), 0o600))
	d := sitAt(t, t.TempDir(), command("writ", []string{"WRIT_MODELS_FILE=" + file, "OWN_KEY=" + modelstest.Key}, "mcp", "--tools", "local"))
	Contains(t, d.call("execute_agent", args{"goal": "Speak"}), "completed", "first")
	Check(t, os.Remove(file))
	Contains(t, d.call("execute_agent", args{"goal": "Speak"}), "completed", "second")
}

func TestACancelledLocalAgentLeavesItsApprovalForTheNextCall(t *testing.T) {
	t.Parallel()
	g, model := New(t, ""), modelstest.New(t, modelstest.Call("file", agentsEdit))
	server := localServer(g.URL, g.Agent.Key, dangerous)
	server.Env, server.Dir = append(server.Env, model.Env(modelstest.OpenAI)...), workspaceWith(t, project)
	host := startWrap(t, server)
	host.Greet("{}")
	run := host.StartCall("execute_agent", `{"goal":"Edit"}`)
	a := held(g)
	host.Cancel(run)
	host.Close()
	<-host.ended
	Equal(t, "the exit status", server.ProcessState.ExitCode(), 0)
	g.Alice.Approve(a).Want(200)

	d := impatient(t, g, server.Dir)
	Equal(t, "the file", d.file("notes.txt"), notes)
	Contains(t, d.finish("file", editNotes), "Done")
	g.Alice.Reach(a.RunID, action.Succeeded)
}
