package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

const (
	modelTools     = "execute_agent list_models route_task"
	safeTools      = " verify_answer workspace_read workspace_search"
	dangerousTools = " exec git apply_patch file file_hash_edit system verify code refine_code shell_execute file_delete file_write python_execute execute_script"

	localRuntime = "PRAETOR_MCP_LOCAL_RUNTIME=1"
	dangerous    = "--allow-dangerous-tools"
)

type args = map[string]any

// A desk is the official SDK's client, on a built server in a workspace.
type desk struct {
	t       *testing.T
	session *mcp.ClientSession
	cmd     *exec.Cmd
	dir     string
}

func workspaceWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func sitAt(t *testing.T, dir string, cmd *exec.Cmd, options ...*mcp.ClientOptions) *desk {
	t.Helper()
	var stderr Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "test-host", Version: "1"}, append(options, nil)[0])
	session, err := client.Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, stderr.String())
	}
	t.Cleanup(func() { _ = session.Close() })
	return &desk{t: t, session: session, cmd: cmd, dir: dir}
}

func localServer(url, key string, flags ...string) *exec.Cmd {
	return command("commander-mcp-server", []string{localRuntime, "PRAETOR_ACTION_GATEWAY_URL=" + url, "PRAETOR_API_KEY=" + key}, flags...)
}

// impatient returns a desk whose held calls are answered at once.
func impatient(t *testing.T, g *Gateway, dir string) *desk {
	return sitAt(t, dir, localServer(g.URL, g.Agent.Key, dangerous, "--wait", "0s"))
}

func (d *desk) tools() string {
	d.t.Helper()
	list, err := d.session.ListTools(d.t.Context(), nil)
	Check(d.t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return sorted(strings.Join(names, " "))
}

func sorted(names string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(names)), " ")
}

// call returns a result's text, after "failed: " or "refused: " if it is no success.
func (d *desk) call(tool string, arguments args) string {
	result, err := d.session.CallTool(d.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "refused: " + err.Error()
	}
	text := map[bool]string{true: "failed: "}[result.IsError]
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	return text
}

// finish repeats a call for as long as it is still running.
func (d *desk) finish(tool string, arguments args) (text string) {
	Eventually(d.t, tool+" has finished", func() bool {
		text = d.call(tool, arguments)
		return !strings.Contains(text, "STILL_RUNNING")
	})
	return text
}

func (d *desk) file(name string) string { return readFile(filepath.Join(d.dir, name)) }

func (d *desk) put(name, content string) {
	Check(d.t, os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o644))
}

// tree returns every name, mode and content in a directory.
func tree(t *testing.T, dir string) (all string) {
	Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			info, _ := entry.Info()
			all += fmt.Sprintf("%s %v %q\n", path[len(dir):], info.Mode(), readFile(path))
		}
		return err
	}))
	return all
}

func held(g *Gateway) *wire.Action {
	return g.Alice.Get(g.Alice.Held().RunID).Action(action.AwaitingApproval)
}

// undo asks for an undo and approves it with the built command, and returns the undo as it has ended.
func undo(t *testing.T, g *Gateway, runID string, state action.State) *wire.Action {
	t.Helper()
	undoID := strings.Fields(output(t, writAs(g, g.Agent, "undo", runID)))[0]
	approve := writAs(g, g.Alice, "approve", undoID)
	approve.Stdin = strings.NewReader("y\n")
	_ = approve.Run() // it fails if the undo does
	return g.Alice.Reach(undoID, state)
}

func TestLocalToolListsInEachMode(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	dir := t.TempDir()
	actionTools := sitAt(t, dir, command("commander-mcp-server", nil)).tools()
	Equal(t, "the count of action tools", len(strings.Fields(actionTools)), 8)
	writ := func(flags ...string) *exec.Cmd {
		return command("writ", []string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Agent.Key}, append([]string{"mcp"}, flags...)...)
	}
	for cmd, want := range map[*exec.Cmd]string{
		command("commander-mcp-server", []string{"PRAETOR_ACTION_GATEWAY_URL=" + g.URL}, dangerous, "--model-router-only"): actionTools,
		command("commander-mcp-server", []string{"COMMANDER_MCP_LOCAL_RUNTIME= 1 "}):                                       modelTools + safeTools,

		localServer("", "", "--model-router-only"):                        modelTools,
		localServer(g.URL, g.Agent.Key):                                   modelTools + safeTools,
		localServer(g.URL, g.Agent.Key, dangerous):                        modelTools + safeTools + dangerousTools,
		localServer(g.URL, g.Agent.Key, dangerous, "--model-router-only"): modelTools,
		writ("--tools", "local"):                                          modelTools + safeTools,
		writ("--tools", "local", dangerous):                               modelTools + safeTools + dangerousTools,
		writ("--tools", "local,actions"):                                  modelTools + safeTools + " " + actionTools,
	} {
		d := sitAt(t, dir, cmd)
		Equal(t, fmt.Sprint("the tools of ", cmd.Args[1:]), d.tools(), sorted(want))
		for name := range strings.FieldsSeq(dangerousTools + " local_rehearse local_compare local_restore") {
			if !slices.Contains(strings.Fields(want), name) {
				Contains(t, d.call(name, args{"path": "a", "content": "x", "allowDangerousTools": true}), "refused: ", "unknown tool")
			}
		}
	}

	d := sitAt(t, dir, writ("--tools", "local,connectors", dangerous, "--wait", "1ms"))
	Contains(t, d.finish("orders_create", args{"customer": "ada", "amount": 5}), "SUCCEEDED")
	Contains(t, d.call("file_write", args{"path": "a", "content": "x"}), "AWAITING_APPROVAL")
	Equal(t, "the workspace", len(strings.Split(tree(t, dir), "\n")), 2)
}

func TestLocalRuntimeRefusesToStart(t *testing.T) {
	t.Parallel()
	atRoot := localServer("", "")
	atRoot.Dir = string(filepath.Separator)
	for cmd, want := range map[*exec.Cmd]string{
		localServer("", "", dangerous):                "ACTION_GATEWAY_REQUIRED",
		localServer("", "", "--workspace", "no/such"): "the workspace",
		command("writ", nil, "mcp", dangerous):        "--tools local",
		atRoot:                                        "--workspace",
		command("commander-mcp-server", []string{localRuntime, "PRAETOR_PROFILE=enterprise"}): "refused in production mode, which PRAETOR_PROFILE sets",
		command("commander-mcp-server", []string{localRuntime, "PRAETOR_ENV=Prod"}):           "refused in production mode",
		command("writ", []string{"NODE_ENV=production"}, "mcp", "--tools", "local"):           "refused in production mode",
	} {
		said, err := cmd.CombinedOutput()
		Fails(t, err, "exit status")
		Contains(t, string(said), want)
	}
}

func TestLocalReadsStayInTheWorkspace(t *testing.T) {
	t.Parallel()
	outside := workspaceWith(t, map[string]string{"far.txt": "needle HIDDEN\n"})
	dir := workspaceWith(t, map[string]string{
		"src/a.txt": "\ufeffone\r\nneedle two\r\nthree", ".env": "needle HIDDEN", ".env.example": "needle sample\n", "deploy/tls.key": "needle HIDDEN",
		"plain": "-----BEGIN OPENSSH PRIVATE KEY-----\nneedle HIDDEN", ".git/config": "needle HIDDEN", ".gitignore": "/out/\n", "out/built": "needle built\n",
	})
	for link, target := range map[string]string{"far": outside, "far.txt": filepath.Join(outside, "far.txt"), "settings": ".env", "near.txt": filepath.Join(dir, "src", "a.txt")} {
		Check(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	d := sitAt(t, dir, localServer("", ""))
	Equal(t, "a file", d.call("workspace_read", args{"path": "near.txt"}), "one\r\nneedle two\r\nthree")
	Equal(t, "a line", d.call("workspace_read", args{"path": filepath.Join(dir, "src/a.txt"), "offset": 2, "limit": 1}), "needle two\r\n[more follows; read on with offset 3]")
	Equal(t, "the matches", d.call("workspace_search", args{"pattern": "need+le"}), ".env.example:1:needle sample\nsrc/a.txt:2:needle two")
	for _, path := range []string{"../x", outside, "far", "far/far.txt", "far.txt", "settings", ".env", "src/../.ENV", "deploy/tls.key", "plain", ".git/config"} {
		for _, said := range []string{d.call("workspace_read", args{"path": path}), d.call("workspace_search", args{"path": path, "pattern": "needle"})} {
			Contains(t, said, "failed: ")
			Lacks(t, said, "HIDDEN")
		}
	}
	Contains(t, d.call("workspace_read", args{"path": "src/a.txt", "action": "write"}), "failed: INVALID_REQUEST", "action")
	Contains(t, d.call("verify_answer", args{"answer": "42", "format": "number", "constraints": args{"max": 50}}), `"valid":true`)
	Contains(t, d.call("verify_answer", args{"answer": "2026-02-30", "format": "date"}), `"valid":false`)
}

const notes = "one\r\ntwo\r\nthree"

var project = map[string]string{"notes.txt": notes, "Makefile": "test:\n\techo verified > made\n", "ugly.go": "package  ugly\n"}

// A localWrite is a call on the project. Once it has run, file holds want.
type localWrite struct {
	tool            string
	arguments       args
	shown           string
	file, want      string
	undone, needsJS bool
}

var localWrites = []localWrite{
	{tool: "file", arguments: args{"action": "write", "path": "new/deep/a.txt", "content": "é\n"}, shown: "+é", file: "new/deep/a.txt", want: "é\n", undone: true},
	{tool: "file", arguments: args{"action": "edit", "path": "notes.txt", "oldString": "one\ntwo", "newString": "1\n2"}, shown: "-two", file: "notes.txt", want: "1\r\n2\r\nthree", undone: true},
	{tool: "file_write", arguments: args{"path": "notes.txt", "content": "[REDACTED]\n"}, shown: "-three", file: "notes.txt", want: "[REDACTED]\n", undone: true},
	{tool: "file_delete", arguments: args{"path": "notes.txt"}, shown: "+++ /dev/null", file: "notes.txt", undone: true},
	{tool: "file_hash_edit", arguments: args{"input": "@@ notes.txt\n@ 2#3fc4cc\n+2\n+2b"}, shown: "+2b", file: "notes.txt", want: "one\r\n2\r\n2b\r\nthree", undone: true},
	{tool: "apply_patch", arguments: args{"patch": "--- a/notes.txt\n+++ b/notes.txt\n@@ -2,2 +2,2 @@\n two\n-three\n+3\n--- /dev/null\n+++ b/b.txt\n@@ -0,0 +1 @@\n+b\n", "verifyCommand": "test -f b.txt"},
		shown: "+++ b.txt", file: "notes.txt", want: "one\r\ntwo\r\n3", undone: true},
	{tool: "apply_patch", arguments: args{"patch": "*** Begin Patch\n*** Update File: notes.txt\n*** Move to: docs/notes.txt\n@@\n-one\n+1\n*** End Patch"},
		shown: "delete notes.txt", file: "docs/notes.txt", want: "1\r\ntwo\r\nthree", undone: true},
	{tool: "exec", arguments: args{"action": "shell", "command": "echo a >> made"}, shown: "run echo a >> made", file: "made", want: "a\n"},
	{tool: "shell_execute", arguments: args{"command": "echo b >> made"}, shown: "files can be put back", file: "made", want: "b\n"},
	{tool: "python_execute", arguments: args{"code": "open('made', 'a').write('py')"}, shown: "Python: open", file: "made", want: "py"},
	{tool: "execute_script", arguments: args{"script": `require("fs").appendFileSync("made", await tools.workspace_read({path: "notes.txt"}))`, "tools": []string{"workspace_read"}},
		shown: "JavaScript", file: "made", want: notes, needsJS: true},
	{tool: "git", arguments: args{"command": "init --initial-branch 'a;b'"}, shown: "run git init", file: ".git/HEAD", want: "ref: refs/heads/a;b\n"},
	{tool: "verify", arguments: args{}, shown: "run make test", file: "made", want: "verified\n"},
	{tool: "code", arguments: args{"action": "fix", "path": "ugly.go"}, shown: "gofmt", file: "ugly.go", want: "package ugly\n"},
	{tool: "refine_code", arguments: args{"prompt": "pass", "testCommand": "echo t >> made"}, shown: "run echo t", file: "made", want: "t\n"},
}

var aliases = map[string]string{
	"file_write": "file", "file_delete": "file", "shell_execute": "exec", "python_execute": "exec", "execute_script": "exec", "refine_code": "code",
}

func TestEachLocalWriteWaitsForItsGrant(t *testing.T) {
	t.Parallel()
	for _, w := range localWrites {
		t.Run(w.tool, func(t *testing.T) {
			t.Parallel()
			if w.needsJS {
				node(t)
			}
			g, dir := New(t, ""), workspaceWith(t, project)
			Check(t, os.Chmod(filepath.Join(dir, "notes.txt"), 0o751))
			d, before := impatient(t, g, dir), tree(t, dir)
			said := d.call(w.tool, w.arguments)
			Contains(t, said, "failed: AWAITING_APPROVAL")
			Lacks(t, said, "writ approve")
			Contains(t, d.call(w.tool, w.arguments), "AWAITING_APPROVAL", "joined")
			a := held(g)
			Equal(t, "the call", a.Envelope.EffectType+" "+a.Envelope.Destination+" "+a.Envelope.Tool, "mcp.tool.call mcp://local "+cmp.Or(aliases[w.tool], w.tool))
			Contains(t, fmt.Sprint(a.Simulation.Preview), w.shown)
			Equal(t, "canUndo", a.Simulation.Preview.CanUndo, w.undone)

			g.Alice.Approve(a).Want(200)
			Equal(t, "the workspace while no call waits", tree(t, dir), before)
			Lacks(t, d.finish(w.tool, w.arguments), "failed: ", "refused: ")
			Equal(t, w.file, d.file(w.file), w.want)
			Equal(t, "whose word the receipt is", g.Agent.Receipt(a.RunID).Basis, receipt.BasisRunner)
			if w.undone {
				Contains(t, undo(t, g, a.RunID, action.Succeeded).Simulation.Preview.Diff, "@@")
				Equal(t, "the workspace after the undo", tree(t, dir), before)
			}
		})
	}
}

func TestNoLocalWriteWithoutAGrant(t *testing.T) {
	t.Parallel()
	node(t)
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"proceed":true}`) }))
	defer stranger.Close()
	denying, misled, open := New(t, `policy: {rules: [{name: none, when: "true", effect: deny}]}`+"\n"), New(t, "servers: {local: {reads: ['*']}}\n"), New(t, allowAll)
	stopped := New(t, allowAll)
	output(t, command("writ", []string{"WRIT_URL=" + stopped.URL, "WRIT_API_KEY=" + stopped.Admin.Key}, "kill", "destination", "mcp://local"))
	for cmd, want := range map[*exec.Cmd]string{
		localServer(ClosedURL(t), "key", dangerous):                           "ACTION_GATEWAY_REQUIRED",
		localServer(stranger.URL, "key", dangerous):                           "ACTION_GATEWAY_REQUIRED",
		localServer(misled.URL, misled.Agent.Key, dangerous, "--wait", "1ms"): "AWAITING_APPROVAL",
		localServer(denying.URL, denying.Agent.Key, dangerous):                string(action.CodeDenied),
		localServer(stopped.URL, stopped.Agent.Key, dangerous):                "KILL_SWITCH_ACTIVE",
		localServer(open.URL, "cmdr_wrong", dangerous):                        string(action.CodeUnauthenticated),
	} {
		d := sitAt(t, workspaceWith(t, project), cmd)
		before := tree(t, d.dir)
		writes := localWrites
		if strings.Contains(cmd.Env[len(cmd.Env)-1], "wrong") {
			writes = writes[:2] // more would lock the address out
		}
		for _, w := range writes {
			Contains(t, d.call(w.tool, w.arguments), "failed: ", want)
		}
		Equal(t, "the workspace", tree(t, d.dir), before)
	}
}

func TestAFaultyLocalWriteIsRefusedBeforeAnyoneIsAsked(t *testing.T) {
	t.Parallel()
	g, outside, dir := New(t, allowAll), t.TempDir(), workspaceWith(t, project)
	Check(t, os.Symlink(outside, filepath.Join(dir, "far")))
	Check(t, os.Symlink("notes.txt", filepath.Join(dir, "near")))
	d := impatient(t, g, dir)
	d.put("large", strings.Repeat("0123456789\n", 400_000))
	before := tree(t, dir) + tree(t, outside)
	for _, c := range []struct {
		tool      string
		arguments args
		want      string
	}{
		{"file_write", args{"path": filepath.Join(outside, "a"), "content": ""}, "outside the workspace"},
		{"file_write", args{"path": "far/a", "content": ""}, "link"},
		{"file_write", args{"path": "near", "content": ""}, "link"},
		{"file_write", args{"path": "docs/../notes.txt", "content": ""}, `".."`},
		{"file_write", args{"path": ".git/hooks/pre-commit", "content": ""}, "credentials"},
		{"file_write", args{"path": "notes.txt"}, "content"},
		{"file_delete", args{"path": "."}, "directory"},
		{"file_delete", args{"path": "large"}, "too much to keep for an undo"},
		{"file", args{"action": "edit", "path": "notes.txt", "oldString": "t", "newString": ""}, "more than once"},
		{"file", args{"action": "read", "path": "notes.txt", "content": "x"}, "content"},
		{"file_hash_edit", args{"input": "@@ notes.txt\n@ 2#000000\n+x"}, "anchor"},
		{"apply_patch", args{"patch": "*** Add File: a\n+a\n*** Update File: notes.txt\n-four\n+4"}, "does not fit"},
		{"apply_patch", args{"patch": "*** Delete File: notes.txt", "targetFile": "other"}, "not targetFile"},
		{"apply_patch", args{"patch": "*** Update File: notes.txt\n*** Move to: Makefile"}, "exists"},
		{"exec", args{"action": "python", "code": "1", "command": "ls"}, "command"},
		{"shell_execute", args{"command": "true", "workdir": "far"}, "outside the workspace"},
		{"git", args{"command": "status; touch a"}, "no shell"},
	} {
		Contains(t, d.call(c.tool, c.arguments), "failed: INVALID_REQUEST", c.want)
	}
	Equal(t, "the files", tree(t, dir)+tree(t, outside), before)
	Equal(t, "the actions", g.Alice.Do("GET", "/v1/actions", nil).Text("actions"), "[]")
}

// meddling stands before a gateway, and shows each request to see. If that returns false, the request is lost.
func meddling(t *testing.T, g *Gateway, see func(request *http.Request) bool) string {
	proxy := ProxyTo(t, g.URL)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if see(r) {
			proxy.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var editNotes = args{"action": "edit", "path": "notes.txt", "oldString": "two", "newString": "two, 2"}

func TestAFileThatChangedSinceItsPreviewIsLeftAlone(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	d := impatient(t, g, workspaceWith(t, project))
	d.call("file", editNotes)
	g.Alice.Approve(held(g)).Want(200)
	d.put("notes.txt", "zero\ntwo\n")
	Contains(t, d.call("file", editNotes), "AWAITING_APPROVAL", "has changed")
	Equal(t, "the file", d.file("notes.txt"), "zero\ntwo\n")
	a := held(g)
	Contains(t, a.Simulation.Preview.Diff, " zero")
	g.Alice.Approve(a).Want(200)
	Contains(t, d.finish("file", editNotes), "Done")

	d.put("notes.txt", "somebody else's")
	Equal(t, "why the undo failed", undo(t, g, a.RunID, action.Failed).Error.Code, action.CodeTargetChanged)
	Equal(t, "the file", d.file("notes.txt"), "somebody else's")

	// The file changes while the gateway is deciding.
	g, dir := New(t, allowAll), workspaceWith(t, project)
	var asked atomic.Int32
	d = sitAt(t, dir, localServer(meddling(t, g, func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/calls") {
			_ = os.WriteFile(filepath.Join(dir, "notes.txt"), fmt.Appendf(nil, "two %d", asked.Add(1)), 0o644)
		}
		return true
	}), g.Agent.Key, dangerous))
	Contains(t, d.call("file", editNotes), "failed: TARGET_CHANGED")
	Equal(t, "the file", d.file("notes.txt"), fmt.Sprint("two ", asked.Load()))
}

func TestALostLocalOutcomeIsLookedUp(t *testing.T) {
	t.Parallel()
	g, dir := New(t, allowAll+"servers: {local: {timeout: 300ms}}\n"), workspaceWith(t, project)
	d := sitAt(t, dir, localServer(meddling(t, g, func(r *http.Request) bool { return !strings.HasSuffix(r.URL.Path, "/report") }), g.Agent.Key, dangerous))
	Contains(t, d.call("file", editNotes), "Done")
	Check(t, d.cmd.Process.Kill())
	runID := g.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.runId")
	g.Alice.Reach(runID, action.Unknown)

	d = sitAt(t, dir, localServer(g.URL, g.Agent.Key, dangerous))
	Contains(t, d.call("file", editNotes), "SUCCEEDED", "lookup", "repeats an identical earlier one")
	Equal(t, "the file", d.file("notes.txt"), "one\r\ntwo, 2\r\nthree")
	undo(t, g, runID, action.Succeeded)
	Equal(t, "the file", d.file("notes.txt"), notes)
}

func TestLocalCommandsAreBounded(t *testing.T) {
	t.Parallel()
	g, outside := New(t, allowAll), workspaceWith(t, map[string]string{"kept": "kept"})
	server := localServer(g.URL, g.Agent.Key, dangerous)
	server.Env = append(server.Env, "OPENAI_API_KEY=the-providers-key", "WRIT_API_KEY="+g.Agent.Key)
	d := sitAt(t, workspaceWith(t, project), server)
	shell := func(line string) string { return d.call("shell_execute", args{"command": line}) }

	Lacks(t, shell("env"), "the-providers-key", g.Agent.Key, "PRAETOR_")
	Contains(t, shell("echo out; echo err >&2; exit 3"), "failed: ", "out", "err", "exit status 3")
	Contains(t, d.call("shell_execute", args{"command": "echo begun; sleep 60", "timeout": 0.5}), "failed: ", "time limit")
	if long := shell("seq 1000000"); len(long) > 40_000 || !strings.HasPrefix(long, "1\n2\n") || !strings.HasSuffix(long, "\n1000000\n") {
		t.Errorf("got %d bytes: %.100s", len(long), long)
	}
	for range 2 {
		shell("echo again >> twice") // its result was delivered, so the repeat is on purpose
	}
	Equal(t, "the file", d.file("twice"), "again\nagain\n")

	Contains(t, d.call("apply_patch", args{"patch": "@@\n-two\n+2", "targetFile": "notes.txt", "verifyCommand": "false"}), "failed: ", "taken back")
	Equal(t, "the file", d.file("notes.txt"), notes)
	Contains(t, d.call("code", args{"action": "refine", "prompt": "say four", "testCommand": "grep four notes.txt", "codeFile": "notes.txt"}), "failed: ", "say four", "2#3fc4cc|two")

	if runtime.GOOS == "linux" {
		before := tree(t, outside)
		for _, line := range []string{"echo x > %s/new", "echo x >> %s/kept", "rm %s/kept", "truncate -s 0 %s/kept", "mv notes.txt %s", "ln -s %s far; echo x > far/new", "ln %s/kept hard"} {
			Contains(t, shell(fmt.Sprintf(line, outside)), "failed: ")
		}
		Contains(t, shell(fmt.Sprintf("cat /proc/%d/environ", server.Process.Pid)), "failed: ", "denied")
		Equal(t, "what is outside", tree(t, outside), before)
		Equal(t, "a temporary file", shell(`f=$(mktemp); echo x > $f; mkdir d; mv $f d/f; cat d/f 2>/dev/null`), "x\n")

		d = sitAt(t, d.dir, localServer(g.URL, g.Agent.Key, dangerous, "--allow-unconfined-commands"))
		Contains(t, shell("echo x > "+outside+"/new"), "passed")
	}
}

func TestALocalQuestionReachesAPerson(t *testing.T) {
	t.Parallel()
	g, question := New(t, ""), args{"action": "human_input", "reason": "Which port?", "value": "8080"}
	d := impatient(t, g, t.TempDir())
	Contains(t, d.call("system", question), "AWAITING_APPROVAL")
	a := held(g)
	Contains(t, a.Simulation.Preview.Summary, "Which port?", "8080")
	g.Alice.Post(a, "reject", `{"reason":"take 9090"}`).Want(200)
	Contains(t, d.call("system", question), "take 9090")
	d.call("system", question)
	g.Alice.Approve(held(g)).Want(200)
	Contains(t, d.finish("system", question), "A person has approved this answer: 8080")
	g.Reconfigure(allowAll)
	Contains(t, d.finish("system", question), "failed: ", "no person")

	var definition mcp.Tool
	Check(t, json.Unmarshal([]byte(d.call("system", args{"action": "tool_schema", "tool_name": "git"})), &definition))
	Equal(t, "the tool", definition.Name, "git")
}
