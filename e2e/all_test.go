package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func serverScript(t *testing.T, name string) string {
	server := realServer(t, name)
	path, err := filepath.Abs(filepath.Join(server.Dir, server.Args[1]))
	Check(t, err)
	return path
}

// The second client speaks the stateless era, and the server does not.
func TestOfficialClientsUseAll(t *testing.T) {
	t.Parallel()
	for client, door := range map[string]string{"sdk": "http", "client": "stdio"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			script := node(t, "all.mjs")
			s := newSite(t, allowAll+fmt.Sprintf("servers: {demo: {command: node, args: [%q]}}\n", serverScript(t, "everything")))
			script.Env = append(script.Env, "DOOR="+door, "CLIENT="+client, "GATEWAY="+s.start().awaitServing(t).url, "AGENT_KEY="+s.key("agent", "agent"))
			output(t, script)
		})
	}
}

func TestToolsAllOutlastsTheLocalGateway(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	s := newSite(t, fmt.Sprintf("%sservers: {a: {url: %q}}\n", allowAll, server.URL))
	s.start().awaitServing(t).kill()               // the directory now remembers its file
	t.Cleanup(func() { _ = s.writ("stop").Run() }) // it may have left
	first := startWrap(t, s.writ("mcp", "--tools", "all"))
	Equal(t, "the tools", first.Greet("{}").Tools(), "orders_create a_read a_write")
	output(t, s.writ("stop"))
	Contains(t, first.Call("a_write", "{}"), "done")

	// A host that gives a write up and leaves has not been told of it.
	arrived, release := stall(t, server)
	id := first.StartCall("a_write", `{"n":1}`)
	<-arrived
	first.Cancel(id)
	first.Close()
	<-first.ended
	release()
	Contains(t, startWrap(t, s.writ("mcp", "--tools", "all")).Greet("{}").Call("a_write", `{"n":1}`), "finished")
	Equal(t, "the writes", len(server.Received("write")), 2)

	// Nor has a stateless one that cancels after the answer has come.
	stateless := startWrap(t, s.writ("mcp", "--tools", "all"))
	stateless.Stateless = true
	id = stateless.StartCall("a_write", `{"n":2}`)
	stateless.Take("id", id)
	stateless.Cancel(id)
	Contains(t, stateless.Call("a_write", `{"n":2}`), "repeats an identical earlier one")
	Equal(t, "the writes", len(server.Received("write")), 3)

	away := startWrap(t, command("writ", []string{"WRIT_URL=" + ClosedURL(t), "WRIT_API_KEY=some-key"}, "mcp", "--tools", "all"))
	Contains(t, away.Call("a_write", "{}"), "ACTION_GATEWAY_REQUIRED", "was not sent")
	said, err := s.writ("mcp", "--tools", "all,local").CombinedOutput()
	Equal(t, "it is refused: "+string(said), err != nil && strings.Contains(string(said), "all goes alone"), true)
}
