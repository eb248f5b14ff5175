package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/rawjson"
)

// gitSettings keep the developer's own configuration away from git.
var gitSettings = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_SIGN_COMMITS=false",
	"GIT_AUTHOR_NAME=Ann", "GIT_AUTHOR_EMAIL=ann@example.com", "GIT_COMMITTER_NAME=Ann", "GIT_COMMITTER_EMAIL=ann@example.com",
}

func gitServer(t *testing.T) *exec.Cmd {
	if _, err := exec.LookPath("git"); err != nil {
		Missing(t, "install git")
	}
	server := node(t, filepath.Join("node_modules", "@cyanheads", "git-mcp-server", "dist", "index.js"))
	server.Env = slices.Concat(server.Env, gitSettings, []string{"MCP_TRANSPORT_TYPE=stdio", "MCP_LOG_LEVEL=error", "LOGS_DIR=" + t.TempDir()})
	return server
}

// A gitRepository is a real one, as its owner sees it.
type gitRepository struct {
	t   *testing.T
	dir string
}

func emptyGitRepository(t *testing.T) gitRepository {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Check(t, err)
	r := gitRepository{t, dir}
	r.git("init", "--initial-branch=main")
	return r
}

// newGitRepository is on main, with the file notes. The branch side has one commit more.
func newGitRepository(t *testing.T) gitRepository {
	r := emptyGitRepository(t)
	r.commit("notes")
	r.git("checkout", "-b", "side")
	r.commit("aside")
	r.git("checkout", "main")
	return r
}

func (r gitRepository) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = r.dir, append(cleanEnvironment(), gitSettings...)
	return output(r.t, cmd)
}

func (r gitRepository) save(file, content string) {
	Check(r.t, os.WriteFile(filepath.Join(r.dir, file), []byte(content), 0o600))
}

func (r gitRepository) stage(file string) {
	r.save(file, file+"\n")
	r.git("add", file)
}

func (r gitRepository) commit(file string) {
	r.stage(file)
	r.git("commit", "--message", "Add "+file)
}

// state is the branches, the index and the files.
func (r gitRepository) state() string {
	return r.git("for-each-ref") + r.git("--no-optional-locks", "status", "--porcelain=v2", "--branch") + r.git("diff-files", "--patch")
}

// beforeServerByHTTP is like beforeServer, but over HTTP. It greets the real server only once, and shows isWrite a call's arguments too.
func (b *breaker) beforeServerByHTTP(t *testing.T, server *exec.Cmd, isWrite func(tool string, args rawjson.Object) bool) string {
	real := startWrap(t, server)
	greeting := real.Ask("initialize", `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"breaker","version":"1"}`)
	real.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	var oneAtATime sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // what is cut short does not parse
		m, err := jsonrpc.Parse(body)
		if err != nil || !m.IsRequest() {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		got, result := passed, protocol.ErrorResult("so it goes").JSON()
		var answer string
		deliver := func() {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			answer = real.Ask(m.Method, strings.TrimSuffix(strings.TrimPrefix(string(m.Fields.Get("params")), "{"), "}"))
		}
		switch m.Method {
		case "initialize":
			answer = greeting
		case "tools/call":
			got = b.exchange(isWrite(m.Params.Text("name"), m.Params.Object("arguments")), deliver)
		default:
			deliver()
		}
		switch got {
		case cut:
			panic(http.ErrAbortHandler)
		case accepted:
			w.WriteHeader(http.StatusAccepted)
			return
		case passed:
			result = []byte(Field(answer, "result"))
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(jsonrpc.Result(m.ID, result))
	}))
	t.Cleanup(front.Close)
	return fmt.Sprintf("servers: {real: {url: %q, %s}}\n", front.URL, suiteTimes)
}

func isGitWrite(tool string, args rawjson.Object) bool {
	return tool != "git_log" && args.Text("mode") != "list"
}

// firstCommit has no commit before it for a lookup to read, or for an undo to go back to.
func firstCommit(t *testing.T, b *breaker) (string, func() write) {
	return b.beforeServerByHTTP(t, gitServer(t), isGitWrite), func() write {
		r := emptyGitRepository(t)
		r.stage("notes")
		return write{
			effectType: action.ToolCall, destination: "mcp://real", tool: "git_commit", args: r.args(`"message":"Begin"`), preview: r.dir, byValue: true,
			applied: func() int { return len(strings.Fields(r.git("rev-list", "--all"))) },
		}
	}
}

// gitSubject is a write to a repository with a staged file and an unstaged change, which its undo must keep.
// Once it is applied, the output of the git command probe is shows. Somebody else runs the git command disturbance, or makes the same call.
func gitSubject(name, tool, args, preview, probe, shows, disturbance string) subject {
	return subject{name: name, setUp: func(t *testing.T, b *breaker) (string, func() write) {
		somebodyElse := startWrap(t, gitServer(t)).Greet("{}")
		return b.beforeServerByHTTP(t, gitServer(t), isGitWrite), func() write {
			r := newGitRepository(t)
			r.stage("staged")
			r.save("notes", "not staged\n")
			applied := func() bool { return r.git(strings.Fields(probe)...) == shows }
			was := r.state()
			return write{
				effectType: action.ToolCall, destination: "mcp://real", tool: tool, args: r.args(args), preview: preview, byValue: true,
				applied: func() int { return times(applied()) },
				undone:  func() bool { return r.state() == was },
				disturb: func() { r.git(strings.Fields(disturbance)...) },
				twin:    func() func() bool { somebodyElse.Call(tool, r.args(args)); return applied },
			}
		}
	}}
}

// args returns a call's arguments: the repository's path, and some members more.
func (r gitRepository) args(members string) string {
	return fmt.Sprintf(`{"path":%q,%s}`, r.dir, members)
}

func TestSuiteOnRealGitServer(t *testing.T) {
	t.Parallel()
	gitServer(t)
	const branches = "branch --format=%(refname:short)"
	runSuite(t,
		subject{name: "first commit", setUp: firstCommit},
		gitSubject("commit", "git_commit", `"message":"Add it  \nnow\\n\\nIt was missing.\n"`, "refs/heads/main",
			"log --format=%s", "Add it now\nAdd notes", "update-ref refs/remotes/origin/main HEAD"),
		gitSubject("create a branch", "git_branch", `"mode":"create","branchName":"topic","startPoint":"side"`, `-  "commit": null`,
			branches, "main\nside\ntopic", "branch --force topic main"),
		gitSubject("delete a branch", "git_branch", `"mode":"delete","branchName":"side","force":true`, `+  "commit": null`,
			branches, "main", "branch side main"),
		gitSubject("checkout", "git_checkout", `"target":"side"`, `+  "branch": "side"`,
			"branch --show-current", "side", "commit --message=Later"),
	)
}

func TestGitCheckoutsAreUndoneInTurn(t *testing.T) {
	t.Parallel()
	d, r := newGitDesk(t, allowAll), newGitRepository(t)
	r.git("branch", "third")
	was := r.state()
	var done []*wire.Action
	for _, branch := range []string{"side", "third", "side"} {
		done = append(done, d.do("git_checkout", r.args(`"target":"`+branch+`"`)))
	}
	for _, a := range slices.Backward(done) {
		Equal(t, "the undo's rule", d.undo(a).Action(action.Succeeded).Decision.Effect, action.Allow)
	}
	Equal(t, "the repository", r.state(), was)
}

// A gitDesk is a gateway, and a host with the wrapped git server.
type gitDesk struct {
	*Gateway
	t    *testing.T
	host wrapped
}

func newGitDesk(t *testing.T, rules string) *gitDesk {
	d := &gitDesk{Gateway: New(t, rules), t: t}
	d.connect()
	return d
}

// connect starts the server afresh, without a working directory.
func (d *gitDesk) connect() {
	if d.host.Host != nil {
		d.host.Close()
		<-d.host.ended
	}
	server := gitServer(d.t)
	cmd := command("writ", nil, append([]string{"wrap", "--name", "git", "--account-from", "GIT_AUTHOR_NAME", "--wait", "0s", "--"}, server.Args...)...)
	cmd.Dir, cmd.Env = server.Dir, slices.Concat(server.Env, []string{"WRIT_URL=" + d.URL, "WRIT_API_KEY=" + d.Agent.Key})
	d.host = startWrap(d.t, cmd)
	d.host.Greet("{}")
}

func (d *gitDesk) latest() string {
	return d.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.runId")
}

// do makes a write that must succeed.
func (d *gitDesk) do(tool, args string) *wire.Action {
	d.t.Helper()
	Lacks(d.t, d.host.Call(tool, args), `"isError":true`)
	return d.Alice.Reach(d.latest(), action.Succeeded)
}

// undo asks for a write's undo, approves whatever that asks, and returns it once it has ended.
func (d *gitDesk) undo(a *wire.Action) (ended *Response) {
	d.t.Helper()
	if a.Undo == nil {
		d.t.Fatalf("%s has no undo: %+v", a.Envelope.Tool, a.Simulation.Preview)
	}
	runID := d.Agent.Post(a, "compensations", a.Undo.CompensationRequest).Text("action.runId")
	Eventually(d.t, "the undo has ended", func() bool {
		ended = d.Alice.Get(runID)
		state := action.State(ended.Text("action.state"))
		if state == action.AwaitingApproval {
			d.Alice.Do("POST", "/v1/actions/"+runID+"/approve", ended.Action(state).Binding())
		}
		return state == action.Succeeded || state == action.Failed
	})
	return ended
}

func TestGitUndoStaysInItsRepository(t *testing.T) {
	t.Parallel()
	d, r, twin := newGitDesk(t, allowAll), newGitRepository(t), gitRepository{t, t.TempDir()}
	d.do("git_set_working_dir", r.args(`"validateGitRepo":true`))
	start := r.git("rev-parse", "HEAD")
	r.stage("first")
	first := d.do("git_commit", `{"message":"First"}`)
	r.stage("second")
	second := d.do("git_commit", `{"message":"Second"}`)

	// The twin has the same commits, so nothing but its path tells it apart.
	twin.git("clone", r.dir, ".")
	was := twin.state()
	d.connect()
	d.do("git_set_working_dir", twin.args(`"validateGitRepo":true`))
	d.undo(second).Action(action.Succeeded)
	d.undo(first).Action(action.Succeeded)
	Equal(t, "the head", r.git("rev-parse", "HEAD"), start)
	Equal(t, "what is staged", r.git("status", "--short"), "A  first\nA  second")
	Equal(t, "the twin", twin.state(), was)
}

func TestGitApprovalIsForOneRepository(t *testing.T) {
	t.Parallel()
	d := newGitDesk(t, `policy: {rules: [{name: move, when: 'tool == "git_set_working_dir"', effect: allow}]}`+"\n")
	shown, other := newGitRepository(t), newGitRepository(t)
	other.save("draft", "work")
	d.do("git_set_working_dir", shown.args(`"validateGitRepo":true`))
	Contains(t, d.host.Call("git_clean", `{"force":true}`), "AWAITING_APPROVAL")
	held := d.Alice.Get(d.latest()).Action(action.AwaitingApproval)
	Contains(t, held.Simulation.Preview.Summary, shown.dir+" on refs/heads/main")
	d.Alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)

	d.do("git_set_working_dir", other.args(`"validateGitRepo":true`))
	Contains(t, d.host.Call("git_clean", `{"force":true}`), "AWAITING_APPROVAL", "has changed")
	Equal(t, "the draft", readFile(filepath.Join(other.dir, "draft")), "work")
}

func TestGitUndoDestroysNoLaterWork(t *testing.T) {
	t.Parallel()
	d := newGitDesk(t, allowAll)
	for _, c := range []struct {
		tool, args, refusal string
		later               func(gitRepository)
	}{
		{"git_commit", `"message":"Mine","allowEmpty":true`, "no longer the last", func(r gitRepository) { r.commit("later") }},
		{"git_commit", `"message":"Mine","allowEmpty":true`, "another branch", func(r gitRepository) { r.git("checkout", "-b", "topic") }},
		{"git_branch", `"mode":"create","branchName":"topic"`, "not fully merged", func(r gitRepository) {
			r.git("checkout", "topic")
			r.commit("later")
			r.git("checkout", "main")
		}},
		{"git_branch", `"mode":"create","branchName":"topic","startPoint":"side"`, "not fully merged", func(r gitRepository) { r.git("branch", "-D", "side") }},
		{"git_branch", `"mode":"delete","branchName":"side","force":true`, "already exists", func(r gitRepository) { r.git("branch", "side") }},
		{"git_checkout", `"target":"side"`, "would be overwritten", func(r gitRepository) { r.save("aside", "later") }},
		{"git_checkout", `"target":"side"`, "left behind", func(r gitRepository) {
			r.git("checkout", "--detach")
			r.commit("later")
		}},
		{"git_checkout", `"target":"side"`, "earlier branch is gone", func(r gitRepository) {
			r.git("branch", "-D", "main")
			r.stage("main")
			r.save("main", "later")
		}},
	} {
		r := newGitRepository(t)
		a := d.do(c.tool, r.args(c.args))
		c.later(r)
		was := r.state()
		ended := d.undo(a)
		ended.Action(action.Failed)
		Contains(t, ended.Body, c.refusal)
		Equal(t, c.refusal+": the repository", r.state(), was)
	}
}

func TestGitWritesThatCannotBeUndoneSaySo(t *testing.T) {
	t.Parallel()
	d, r := newGitDesk(t, `policy: {rules: [{name: safe, when: 'undoable || tool == "git_set_working_dir"', effect: allow}]}`+"\n"), newGitRepository(t)
	empty, detached, twoTrees := emptyGitRepository(t), newGitRepository(t), newGitRepository(t)
	r.git("branch", "--track", "follower", "side")
	detached.git("checkout", "--detach")
	twoTrees.git("worktree", "add", t.TempDir(), "side")
	d.do("git_set_working_dir", twoTrees.args(`"validateGitRepo":true`))
	for _, call := range [][2]string{
		{"git_commit", r.args(`"message":"m","amend":true`)},
		{"git_commit", r.args(`"message":"m","filesToStage":["notes"]`)},
		{"git_commit", empty.args(`"message":"m"`)},
		{"git_commit", detached.args(`"message":"m"`)},
		{"git_commit", `{"message":"m"}`},
		{"git_branch", `{"mode":"create","branchName":"topic"}`},
		{"git_branch", r.args(`"mode":"create","branchName":"side","force":true`)},
		{"git_branch", r.args(`"mode":"create","branchName":"topic","startPoint":"side~1"`)},
		{"git_branch", r.args(`"mode":"delete","branchName":"follower"`)},
		{"git_branch", r.args(`"mode":"rename","branchName":"side","newBranchName":"topic"`)},
		{"git_checkout", `{"path":".","target":"side"}`},
		{"git_checkout", r.args(`"target":"notes"`)},
		{"git_checkout", r.args(`"target":"side","force":true`)},
		{"git_checkout", r.args(`"target":"side","paths":["notes"]`)},
		{"git_checkout", r.args(`"target":"topic","createBranch":true`)},
		{"git_checkout", detached.args(`"target":"side"`)},
		{"git_worktree", r.args(`"mode":"remove","worktreePath":"tree","dryRun":true`)},
		{"git_stash", r.args(`"message":"m"`)},
	} {
		Contains(t, d.host.Call(call[0], call[1]), "AWAITING_APPROVAL")
		preview := d.Alice.Get(d.latest()).Action(action.AwaitingApproval).Simulation.Preview
		Equal(t, call[1]+" can be undone", preview.CanUndo, false)
		Lacks(t, fmt.Sprint(preview.Warnings), "cannot be evaluated")
	}
	if a := d.do("git_commit", twoTrees.args(`"message":"m","allowEmpty":true`)); a.Undo == nil {
		t.Error("a commit that names its working tree has no undo")
	}
}

func TestGitListsAndDryRunsAreReads(t *testing.T) {
	t.Parallel()
	d, r, remote := newGitDesk(t, ""), newGitRepository(t), gitRepository{t, t.TempDir()}
	remote.git("init", "--bare")
	r.git("remote", "add", "origin", remote.dir)
	r.save("draft", "work")
	was := r.state()
	for _, call := range [][2]string{
		{"git_branch", `"all":true`}, {"git_branch", `"mode":"show-current"`}, {"git_tag", `"mode":"list"`}, {"git_stash", `"mode":"list"`},
		{"git_remote", `"mode":"list"`}, {"git_remote", `"mode":"get-url","name":"origin"`},
		{"git_worktree", `"mode":"list"`}, {"git_worktree", `"mode":"prune","dryRun":true`},
		{"git_clean", `"dryRun":true,"force":true`}, {"git_push", `"dryRun":true,"branch":"side","setUpstream":true`},
	} {
		Equal(t, call[0]+" "+call[1]+" succeeds", Field(d.host.Call(call[0], r.args(call[1])), "result.structuredContent.success"), "true")
	}
	Equal(t, "the repository", r.state(), was)
	Equal(t, "the remote's branches", remote.git("for-each-ref"), "")
}
