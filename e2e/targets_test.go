package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func writAs(g *Gateway, c *Caller, args ...string) *exec.Cmd {
	return command("writ", []string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + c.Key}, args...)
}

func newestRun(g *Gateway) string {
	return g.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.runId")
}

func TestAnApprovalAndAnUndoGoOnlyToTheAccountThatTheyAreFor(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	server.SetTools(mcptest.Tool("write", ""), mcptest.Tool("erase", ""))
	g := New(t, "servers: {tracker: {recipes: {write: {undo: {tool: erase, args: args}}}}}\n")
	signedIn := func(token string) wrapped {
		cmd := writAs(g, g.Agent, "wrap", "--wait", "0s", "--name", "tracker", "--bearer-from", "TOKEN", server.URL)
		cmd.Env = append(cmd.Env, "TOKEN="+token)
		w := startWrap(t, cmd)
		w.Greet("{}")
		return w
	}
	first, second := signedIn("first-token"), signedIn("second-token")
	Contains(t, first.Call("write", "{}"), "AWAITING_APPROVAL")
	runID := newestRun(g)
	Contains(t, output(t, writAs(g, g.Alice, "approve", runID)), "ADMITTED")
	Contains(t, output(t, writAs(g, g.Alice, "approve")), runID+"  ADMITTED (nobody waiting)")
	Contains(t, second.Call("write", "{}"), "AWAITING_APPROVAL")
	other := g.Alice.Get(newestRun(g)).Action(action.AwaitingApproval)
	Contains(t, first.Call("write", "{}"), "done")
	Equal(t, "the account written", server.Received("write")[0].Header.Get("Authorization"), "Bearer first-token")

	first.Close()
	<-first.ended
	written := g.Alice.Get(runID).Action(action.Succeeded)
	undoID := strings.Fields(output(t, writAs(g, g.Agent, "undo", runID)))[0]
	approve := writAs(g, g.Alice, "approve", undoID)
	approve.Stdin = strings.NewReader("y\n")
	Contains(t, output(t, approve), "ADMITTED")
	Equal(t, "the undos sent", len(server.Received("erase")), 0)

	// The second token turns out to be the first one's successor.
	Contains(t, output(t, writAs(g, g.Alice, "servers")), written.Account, other.Account)
	output(t, writAs(g, g.Alice, "servers", "link", other.Account, written.Account))
	g.Alice.Reach(undoID, action.Succeeded)
	Equal(t, "the account of the undo", server.Received("erase")[0].Header.Get("Authorization"), "Bearer second-token")
}

// filesystemAt wraps the real server for a host in a directory. With a root, the host sends that.
func filesystemAt(t *testing.T, g *Gateway, served, dir, root string) wrapped {
	server := realServer(t, "filesystem", served)
	script, err := filepath.Abs(filepath.Join(server.Dir, server.Args[1]))
	Check(t, err)
	cmd := writAs(g, g.Agent, "wrap", "--name", "files", "--", "node", script, served)
	cmd.Dir = dir
	w := startWrap(t, cmd)
	if root == "" {
		w.Greet("{}")
		return w
	}
	w.Greet(`{"roots":{}}`)
	w.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"roots":[{"uri":%q}]}}`, Field(w.Take("method", "roots/list"), "id"), "file://"+root))
	Eventually(t, "the server has the root", func() bool { return strings.Contains(w.Call("list_allowed_directories", "{}"), root) })
	return w
}

func writeArgs(path, content string) string {
	return fmt.Sprintf(`{"path":%q,"content":%q}`, path, content)
}

func TestAnUndoRunsThroughWhicheverHostCanReachTheFile(t *testing.T) {
	t.Parallel()
	g, served := New(t, allowAll), workspaceWith(t, map[string]string{"sub/a.txt": "old"})
	path := filepath.Join(served, "sub", "a.txt")
	first := filesystemAt(t, g, served, served, "")
	Contains(t, first.Call("write_file", writeArgs(path, "new")), "Successfully")
	first.Close()
	<-first.ended

	// Another project's window has the same server, with roots that leave the file out.
	elsewhere := t.TempDir()
	filesystemAt(t, g, served, elsewhere, elsewhere)
	undoID := strings.Fields(output(t, writAs(g, g.Agent, "undo", newestRun(g))))[0]
	g.Alice.Get(undoID).Action(action.Admitted)
	filesystemAt(t, g, served, filepath.Dir(path), filepath.Dir(path))
	g.Alice.Reach(undoID, action.Succeeded)
	Equal(t, "the file", readFile(path), "old")
}

func TestAnUndoNeverErasesAnEditThatRacesWithIt(t *testing.T) {
	t.Parallel()
	g, served := New(t, allowAll), workspaceWith(t, map[string]string{"a.txt": "old"})
	path, w := filepath.Join(served, "a.txt"), filesystemAt(t, g, served, served, "")
	for try := range 30 {
		w.Call("write_file", writeArgs(path, fmt.Sprint("to be undone ", try)))
		written := g.Alice.Get(newestRun(g)).Action(action.Succeeded)
		undoID := g.Agent.Do("POST", "/v1/actions/"+written.RunID+"/compensations", written.Undo.CompensationRequest).Text("action.runId")
		time.Sleep(time.Duration(try) * time.Millisecond / 2)
		edit := fmt.Sprint("edit ", try)
		Contains(t, w.Call("write_file", writeArgs(path, edit)), "Successfully")
		// If the edit has come first, the undo sees the change and waits for a person.
		Eventually(t, "the undo has ended or stopped", func() bool {
			state := action.State(g.Alice.Get(undoID).Text("action.state"))
			return state.Settled() || state == action.AwaitingApproval
		})
		Equal(t, "the file", readFile(path), edit)
	}
}

func TestAResultThatNoLongerHoldsIsNotGivenAsASuccess(t *testing.T) {
	t.Parallel()
	g, served := New(t, allowAll), workspaceWith(t, map[string]string{"switch": "first"})
	path, w := filepath.Join(served, "switch"), filesystemAt(t, g, served, served, "")
	missResult := func(content string) {
		id := w.StartCall("write_file", writeArgs(path, content))
		w.Take("id", id)
		w.Cancel(id)
	}
	missResult("ON")
	w.Call("write_file", writeArgs(path, "OFF"))
	Lacks(t, w.Call("write_file", writeArgs(path, "ON")), "isError", "not run again")
	Equal(t, "the file", readFile(path), "ON")

	missResult("mine")
	Check(t, os.WriteFile(path, []byte("somebody else's"), 0o600))
	Contains(t, w.Call("write_file", writeArgs(path, "mine")), "ALREADY_DONE", "a fresh reading does not show it")
	Equal(t, "the file", readFile(path), "somebody else's")
}

func TestAScriptThatPipesInItsCallWritesEachTime(t *testing.T) {
	t.Parallel()
	g, server := New(t, allowAll), mcptest.NewServer(t)
	server.SetTools(mcptest.Tool("write", ""))
	for range 3 {
		cmd := writAs(g, g.Agent, "wrap", "--name", "tracker", server.URL)
		cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"cron","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"write","arguments":{}}}
`)
		Lacks(t, output(t, cmd), "repeats", "isError")
	}
	Equal(t, "the writes", len(server.Received("write")), 3)
}

func TestAGrantIsUsedOnceByAWriteThatHasToWaitItsTurn(t *testing.T) {
	t.Parallel()
	g, served := New(t, ""), workspaceWith(t, map[string]string{"a.txt": "old"})
	path, w := filepath.Join(served, "a.txt"), filesystemAt(t, g, served, served, "")
	first := w.StartCall("write_file", writeArgs(path, "first"))
	Eventually(t, "it is held", func() bool { return newestRun(g) != "" })
	output(t, writAs(g, g.Alice, "approve", newestRun(g), "--grant-uses", "4", "--grant-vary", "content"))
	w.Take("id", first)
	var ids []string
	for n := range 4 {
		ids = append(ids, w.StartCall("write_file", writeArgs(path, fmt.Sprint("edit ", n))))
	}
	for _, id := range ids {
		Contains(t, w.Take("id", id), "Successfully")
	}
}
