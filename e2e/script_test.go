package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	"writ.example/writ/internal/writtest/mcptest"
)

// TestScripts runs the transcripts in testdata. Beside the usual commands, a script has:
//
//	gateway                  start one, and set WRIT_URL, WRIT_DATA and the keys AGENT, ALICE, BOB and ADMIN
//	server [DESCRIPTION]     set SERVER to an MCP server's URL, and the description of its tool
//	propose VAR KEY ARGS     propose an order as the agent, and set VAR to its runId
//	orders N                 check how many orders the service has taken
//	lose-replies             have the service drop every reply
//	capture VAR PATTERN      set VAR to the first match in the last standard output
//	replace FILE OLD NEW     edit a file
func TestScripts(t *testing.T) {
	t.Parallel()
	type gatewayKey struct{}
	type serverKey struct{}
	gateway := func(ts *testscript.TestScript) **Gateway { return ts.Value(gatewayKey{}).(**Gateway) }
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
			env.Setenv("XDG_DATA_HOME", filepath.Join(env.WorkDir, ".data"))
			env.Setenv("XDG_CONFIG_HOME", filepath.Join(env.WorkDir, ".config"))
			env.Values[gatewayKey{}], env.Values[t] = new(*Gateway), env.T()
			env.Values[serverKey{}] = mcptest.NewServer(env.T().(testing.TB))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"gateway": func(ts *testscript.TestScript, _ bool, _ []string) {
				g := New(ts.Value(t).(testing.TB), Rules, "timeout: 1s", "settle: 10ms", "escalate_after: 10ms")
				*gateway(ts) = g
				for name, value := range map[string]string{
					"WRIT_URL": g.URL, "WRIT_DATA": string(g.Data), "AGENT": g.Agent.Key, "ALICE": g.Alice.Key, "BOB": g.Bob.Key, "ADMIN": g.Admin.Key,
				} {
					ts.Setenv(name, value)
				}
			},
			"server": func(ts *testscript.TestScript, _ bool, args []string) {
				server := ts.Value(serverKey{}).(*mcptest.Server)
				ts.Setenv("SERVER", server.URL)
				server.SetTools(mcptest.Tool("write", fmt.Sprintf(`,"description":%q`, strings.Join(args, " "))))
			},
			"propose": func(ts *testscript.TestScript, _ bool, args []string) {
				response := (*gateway(ts)).Agent.Propose(Envelope(args[1], args[2]))
				fmt.Fprint(ts.Stdout(), response.Body)
				ts.Setenv(args[0], response.Text("action.runId"))
			},
			"orders": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := fmt.Sprint(len((*gateway(ts)).Orders.Orders())); got != args[0] {
					ts.Fatalf("the service took %s orders", got)
				}
			},
			"lose-replies": func(ts *testscript.TestScript, _ bool, _ []string) {
				(*gateway(ts)).Fail(map[string]orders.Fault{"POST": orders.DropReply, "GET": orders.DropReply})
			},
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
				if match == "" {
					ts.Fatalf("no match for %s", args[1])
				}
				ts.Setenv(args[0], match)
			},
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				text := ts.ReadFile(args[0])
				edited := regexp.MustCompile(args[1]).ReplaceAllString(text, args[2])
				if edited == text {
					ts.Fatalf("%s changes nothing", args[1])
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(edited), 0o600))
			},
		},
	})
}
