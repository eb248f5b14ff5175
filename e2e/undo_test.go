package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/host/hostconfig"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// A desktop is one user's machine, with a local gateway.
type desktop struct {
	t            *testing.T
	home, script string
	env          []string
}

// writ init adds no rule for a server that one names.
const (
	allowUndos = `policy: {rules: [{name: files, when: 'destination == "mcp://files"', effect: allow}]}` + "\n"
	holdUndos  = `policy: {rules: [{name: writes, when: 'destination == "mcp://files" && effectType == "mcp.tool.call"', effect: allow},
  {name: undos, when: 'effectType.startsWith("compensate.")', effect: require_approval}]}` + "\n"
)

func newDesktop(t *testing.T, rules string) *desktop {
	t.Parallel()
	server := realServer(t, "filesystem")
	script, err := filepath.Abs(filepath.Join(server.Dir, server.Args[1]))
	Check(t, err)
	home, err := filepath.EvalSymlinks(workspaceWith(t, map[string]string{
		".config/writ/writ.yaml": rules, "project/a.txt": "old\n", "other/a.txt": "other\n", "elsewhere/a.txt": "elsewhere\n",
	}))
	Check(t, err)
	d := &desktop{t: t, home: home, script: script}
	d.env = []string{
		"HOME=" + home, "XDG_DATA_HOME=" + d.path(".data"), "XDG_CONFIG_HOME=" + d.path(".config"), "CLAUDE_CONFIG_DIR=", "CODEX_HOME=",
		"PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH"),
	}
	t.Cleanup(func() { _ = d.writ("stop").Run() }) // a failed test may have started none
	return d
}

func (d *desktop) path(name string) string { return filepath.Join(d.home, name) }

func (d *desktop) save(name, text string) {
	Check(d.t, os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	Check(d.t, os.WriteFile(d.path(name), []byte(text), 0o600))
}

// writ runs in a directory that is no project's.
func (d *desktop) writ(args ...string) *exec.Cmd {
	cmd := command("writ", d.env, args...)
	cmd.Dir = d.path("elsewhere")
	return cmd
}

func (d *desktop) key(name, role string) string {
	return output(d.t, d.writ("keys", "create", name, "--role", role))
}

func (d *desktop) withKey(key string, args ...string) *exec.Cmd {
	cmd := d.writ(args...)
	cmd.Env = append(cmd.Env, "WRIT_API_KEY="+key)
	return cmd
}

// add puts the filesystem server into a host's file, and has writ init wrap it from a directory.
func (d *desktop) add(file, dir, served, env string, flags ...string) {
	d.save(file, fmt.Sprintf(`{"mcpServers": {"files": {"command": "node", "args": [%q, %q], "env": {%s}}}}`, d.script, served, env))
	d.init(dir, flags...)
}

func (d *desktop) init(dir string, flags ...string) {
	cmd := d.writ(append([]string{"init", "--yes"}, flags...)...)
	cmd.Dir = d.path(dir)
	Contains(d.t, output(d.t, cmd), "wrapped")
}

// host returns the command of a file's entry, as a host in a directory would run it.
func (d *desktop) host(file, dir string) *exec.Cmd {
	read, err := hostconfig.Read(hostconfig.Location{Host: hostconfig.Cursor, Path: d.path(file)})
	Check(d.t, err)
	e := read.Entries[0]
	cmd := d.writ(e.Args...)
	cmd.Dir = d.path(dir)
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// write writes a file through a host that then closes, and returns the run.
func (d *desktop) write(host *exec.Cmd, path, content string) (runID string) {
	w := startWrap(d.t, host)
	w.Greet("{}")
	return d.writeAndClose(w, path, content)
}

func (d *desktop) writeAndClose(w wrapped, path, content string) (runID string) {
	Contains(d.t, w.Call("write_file", writeArgs(path, content)), "Successfully")
	w.Close()
	<-w.ended
	return Field(output(d.t, d.writ("actions", "list", "--json")), "actions.0.runId")
}

// edit wraps a project's server, and overwrites its a.txt.
func (d *desktop) edit() (runID string) {
	d.add("project/.mcp.json", "project", ".", "")
	return d.write(d.host("project/.mcp.json", "project"), d.path("project/a.txt"), "new\n")
}

func (d *desktop) wantFile(name, want string) {
	d.t.Helper()
	Equal(d.t, name, readFile(d.path(name)), want)
}

// ends runs a command that must end with that status, and returns its standard output and error.
func ends(t *testing.T, cmd *exec.Cmd, status int) (out, said string) {
	t.Helper()
	var stderr Buffer
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output() // the status is checked
	Equal(t, "the status after "+stderr.String(), cmd.ProcessState.ExitCode(), status)
	return strings.TrimSpace(string(stdout)), stderr.String()
}

const approveQuestion, changeQuestion = `Approve\? \[y/N\]`, `all the same\? \[y/N\]`

func TestUndoIsOneCommandAfterTheHostHasClosed(t *testing.T) {
	d := newDesktop(t, holdUndos)
	overwritten := d.edit()
	made := d.write(d.host("project/.mcp.json", "project"), d.path("project/made.txt"), "made\n")
	for _, runID := range []string{overwritten, made} {
		s := onTerminal(t, d.writ("undo", runID))
		s.answer(approveQuestion, "y")
		s.shows(`run_\w+ SUCCEEDED`)
		Contains(t, s.String(), "Undoes", runID, "Starting files (Claude Code")
		Equal(t, "the questions", strings.Count(s.String(), "[y/N]"), 1)
	}
	d.wantFile("project/a.txt", "old\n")
	_, err := os.Stat(d.path("project/made.txt"))
	Equal(t, "the new file is gone", os.IsNotExist(err), true)

	d.save("project/a.txt", "later\n")
	onTerminal(t, d.writ("undo", overwritten)).shows("undone already")
	d.wantFile("project/a.txt", "later\n")
}

func TestUndoShowsAChangeAndAsksAgain(t *testing.T) {
	d := newDesktop(t, holdUndos)
	runID := d.edit()
	d.save("project/a.txt", "somebody else's\n")
	s := onTerminal(t, d.writ("undo", runID))
	s.answer(approveQuestion, "y")
	s.answer(`(?s)\+somebody else's.*`+changeQuestion, "n")
	s.shows("not approved")
	d.wantFile("project/a.txt", "somebody else's\n")

	// It changes again while the person reads.
	s = onTerminal(t, d.writ("undo", runID))
	s.shows(changeQuestion)
	d.save("project/a.txt", "a third\n")
	s.answer(changeQuestion, "y")
	s.shows(`(?s)\+a third.*` + changeQuestion)
	d.wantFile("project/a.txt", "a third\n")
	s.answer(changeQuestion, "y")
	s.shows("SUCCEEDED")
	d.wantFile("project/a.txt", "old\n")
}

func TestUndoWithAnApproversKeyNeedsAYes(t *testing.T) {
	d := newDesktop(t, holdUndos)
	runID, alice := d.edit(), d.key("alice", "approver")
	out, _ := ends(t, d.withKey(alice, "undo", runID), 0)
	undoID := strings.Fields(out)[0]
	Equal(t, "the output", out, undoID+" AWAITING_APPROVAL")

	// The change is found after the first --yes, and is there before the others.
	d.save("project/a.txt", "somebody else's\n")
	for _, args := range [][]string{{"undo", runID, "--yes"}, {"undo", runID, "--yes"}, {"approve", undoID, "--yes"}, {"approve", undoID}} {
		_, said := ends(t, d.withKey(alice, args...), 1)
		Contains(t, said, "+somebody else's", "not approved")
		d.wantFile("project/a.txt", "somebody else's\n")
	}
	answered := d.withKey(alice, "approve", undoID)
	answered.Stdin = strings.NewReader("y\n")
	Equal(t, "the output", output(t, answered), undoID+" SUCCEEDED")
	d.wantFile("project/a.txt", "old\n")

	runID = d.write(d.host("project/.mcp.json", "project"), d.path("project/a.txt"), "newer\n")
	Equal(t, "the state", Field(output(t, d.withKey(alice, "undo", runID, "--yes", "--json")), "action.state"), "SUCCEEDED")
	d.wantFile("project/a.txt", "old\n")
}

func TestUndoLetsNoAgentApprove(t *testing.T) {
	d := newDesktop(t, holdUndos)
	runID := d.edit()
	keyless := d.writ("undo", runID, "--yes")
	keyless.Stdin = strings.NewReader("y\n")
	out, said := ends(t, keyless, 0)
	undoID := strings.Fields(out)[0]
	Equal(t, "the output", out, undoID+" AWAITING_APPROVAL")
	Lacks(t, said, "[y/N]", "Starting")

	s := onTerminal(t, d.withKey(d.key("local-agent", "agent"), "undo", runID, "--yes"))
	s.shows("writ approve " + undoID)
	Lacks(t, s.String(), "[y/N]", "Starting")
	d.wantFile("project/a.txt", "new\n")

	s = onTerminal(t, d.writ("approve", undoID))
	s.answer(approveQuestion, "y")
	s.shows(undoID + " SUCCEEDED")
	d.wantFile("project/a.txt", "old\n")
}

func TestUndoIsSignedAndWaitsForASecondPerson(t *testing.T) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		Missing(t, "install OpenSSH's client")
	}
	d := newDesktop(t, strings.Replace(holdUndos, "require_approval", "require_approval, approvals: 2, signed: true", 1))
	runID := d.edit()
	for _, step := range [][2]string{{"alice", "AWAITING_APPROVAL"}, {"bob", "SUCCEEDED"}} {
		name, file := step[0], d.path(step[0])
		key := d.key(name, "approver")
		output(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file))
		output(t, d.writ("keys", "add-ssh", name, file+".pub"))
		Contains(t, output(t, d.withKey(key, "undo", runID, "--yes", "--ssh-key", file)), step[1])
	}
	d.wantFile("project/a.txt", "old\n")
}

func TestUndoStartsTheWritesOwnAccount(t *testing.T) {
	d := newDesktop(t, allowUndos)
	d.add(".claude.json", "project", d.path("project"), `"TOKEN": "first"`)
	d.add(".cursor/mcp.json", "project", d.path("project"), `"TOKEN": "second"`)
	runID := d.write(d.host(".claude.json", "project"), d.path("project/a.txt"), "new\n")
	account := Field(output(t, d.writ("actions", "show", runID, "--json")), "action.account")

	entry := readFile(d.path(".claude.json"))
	d.save(".claude.json", "{}")
	out, said := ends(t, d.writ("undo", runID), 0)
	Contains(t, out, "ADMITTED")
	Contains(t, said, "No runner is connected", "as account "+account)
	d.wantFile("project/a.txt", "new\n")

	d.save(".claude.json", entry)
	Contains(t, output(t, d.writ("undo", runID)), "SUCCEEDED")
	d.wantFile("project/a.txt", "old\n")
}

func TestUndoStartsTheWritesOwnDirectory(t *testing.T) {
	d := newDesktop(t, allowUndos)
	d.add("project/.mcp.json", "project", ".", "")
	d.add("other/.mcp.json", "other", ".", "")
	out, said := ends(t, d.writ("undo", d.write(d.host("project/.mcp.json", "project"), "a.txt", "new\n")), 0)
	Contains(t, out, "SUCCEEDED")
	Lacks(t, said, d.path("other"))
	d.wantFile("project/a.txt", "old\n")

	// A user's own entry runs wherever its host was.
	d.add(".claude.json", "elsewhere", ".", "")
	d.save("third, in/a.txt", "third\n")
	Contains(t, output(t, d.writ("undo", d.write(d.host(".claude.json", "third, in"), "a.txt", "new\n"))), "SUCCEEDED")
	d.wantFile("third, in/a.txt", "third\n")
	d.wantFile("other/a.txt", "other\n")
	d.wantFile("elsewhere/a.txt", "elsewhere\n")
}

func TestUndoGivesTheServerItsHostsRoots(t *testing.T) {
	d := newDesktop(t, allowUndos)
	d.add(".claude.json", "project", d.path("other"), "")
	w := startWrap(t, d.host(".claude.json", "project"))
	w.Greet(`{"roots":{}}`)
	w.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"roots":[{"uri":%q}]}}`, Field(w.Take("method", "roots/list"), "id"), "file://"+d.path("project")))
	Eventually(t, "the server has the root", func() bool { return strings.Contains(w.Call("list_allowed_directories", "{}"), d.path("project")) })
	Contains(t, output(t, d.writ("undo", d.writeAndClose(w, d.path("project/a.txt"), "new\n"))), "SUCCEEDED")
	d.wantFile("project/a.txt", "old\n")
}

func TestUndoSaysWhatItWaitsForWithoutInit(t *testing.T) {
	d := newDesktop(t, allowUndos)
	d.save(".claude.json", fmt.Sprintf(`{"mcpServers": {"files": {"command": "writ", "args": ["wrap", "--name", "files", "--", "node", %q, %q]}}}`, d.script, d.path("project")))
	out, said := ends(t, d.writ("undo", d.write(d.host(".claude.json", "project"), d.path("project/a.txt"), "new\n")), 0)
	undo := output(t, d.writ("actions", "show", strings.Fields(out)[0], "--json"))
	Equal(t, "the state", Field(undo, "action.state"), "ADMITTED")
	Contains(t, said, "run files through writ wrap", "in "+d.path("project"), "as account "+Field(undo, "action.account"), "until "+Field(undo, "action.expiresAt"))
	Lacks(t, said, "Starting")

	startWrap(t, d.host(".claude.json", "project")).Greet("{}")
	Eventually(t, "the file is back", func() bool { return readFile(d.path("project/a.txt")) == "old\n" })
}

func TestUndoStartsNothingThatIsNotTrusted(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		Missing(t, "install git")
	}
	d := newDesktop(t, allowUndos)
	const file = "project/.mcp.json"
	d.save(file, "{}")
	output(t, exec.Command("git", "-C", d.path("project"), "init", "-q"))
	output(t, exec.Command("git", "-C", d.path("project"), "add", ".mcp.json"))
	d.add(file, "project", ".", "", "--project")
	runID, wrapped := d.write(d.host(file, "project"), d.path("project/a.txt"), "new\n"), readFile(d.path(file))

	d.save(file, strings.Replace(wrapped, `"env": {`, `"env": {"NODE_OPTIONS": "--no-warnings"`, 1))
	_, said := ends(t, d.writ("undo", runID), 0)
	Contains(t, said, "git tracks its file", "No runner is connected")
	Lacks(t, said, "Starting")
	d.save(file, wrapped)
	Contains(t, output(t, d.writ("undo", runID)), "SUCCEEDED")

	// Another principal's word on where it ran is no reason to start anything.
	host := d.host(file, "project")
	host.Env = append(host.Env, "WRIT_API_KEY="+d.key("bot", "agent"))
	d.write(host, d.path("project/a.txt"), "the bot's\n")
	alice := d.key("alice", "approver")
	_, said = ends(t, d.withKey(alice, "undo", Field(output(t, d.withKey(alice, "actions", "list", "--json")), "actions.0.runId")), 0)
	Contains(t, said, "the write was bot's", "No runner is connected")
	Lacks(t, said, "Starting")
}

func TestUndoFindsTheAccountOfAHostThatLacksThisShellsVariables(t *testing.T) {
	d := newDesktop(t, allowUndos)
	d.add(".cursor/mcp.json", "project", d.path("project"), "")
	host := d.host(".cursor/mcp.json", "project")
	host.Env = slices.DeleteFunc(host.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "HOME" && name != "PATH" && !strings.HasPrefix(name, "XDG_")
	})
	undo := d.writ("undo", d.write(host, d.path("project/a.txt"), "new\n"))
	undo.Env = append(slices.Clone(host.Env), "SOMETHING=of this shell's")
	Contains(t, output(t, undo), "SUCCEEDED")
	d.wantFile("project/a.txt", "old\n")
}

func TestUndoReachesAWrappedURL(t *testing.T) {
	server := mcptest.NewServer(t)
	server.SetTools(mcptest.Tool("write_file", ""), mcptest.Tool("erase", ""))
	server.On("write_file", func(call *mcptest.Request) { call.Text("Successfully") })
	d := newDesktop(t, holdUndos+"servers: {files: {recipes: {write_file: {undo: {tool: erase, args: args}}}}}\n")
	d.save(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {"files": {"url": %q, "headers": {"Authorization": "Bearer a-token"}}}}`, server.URL))
	d.init("project")
	runID := d.write(d.host(".cursor/mcp.json", "project"), "a.txt", "new")
	// The recipe reads nothing, so the undo comes with a warning that has to be answered.
	undo := d.withKey(d.key("alice", "approver"), "undo", runID, "--yes")
	undo.Stdin = strings.NewReader("y\n")
	Contains(t, output(t, undo), "SUCCEEDED")
	Equal(t, "the undos sent", len(server.Received("erase")), 1)
	Equal(t, "the account", server.Received("erase")[0].Header.Get("Authorization"), "Bearer a-token")
}

func TestUndoSaysWhyAServerDoesNotStartAndStopsOneThatDoes(t *testing.T) {
	d := newDesktop(t, allowUndos)
	working := fmt.Sprintf(`import %q; import fs from "node:fs"; process.on("exit", () => fs.writeFileSync(%q, "yes"))`,
		"file://"+filepath.ToSlash(d.script), d.path("stopped"))
	d.save("server.mjs", working)
	d.script = d.path("server.mjs")
	runID := d.edit()
	d.save("server.mjs", `console.error("error: the disk is not mounted"); process.exit(1)`)
	out, said := ends(t, d.writ("undo", runID), 0)
	Contains(t, out, "ADMITTED")
	Contains(t, said, "did not start", "the disk is not mounted", "No runner is connected")

	d.save("server.mjs", working)
	d.save("stopped", "no")
	Contains(t, output(t, d.writ("undo", runID)), "SUCCEEDED")
	d.wantFile("stopped", "yes")
}

func TestAYesGivenBeforehandApprovesNoUndoWithACaution(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Reconfigure(Rules + regexp.MustCompile(`lookup: .*`).ReplaceAllString(orders.Connector(g.OrdersURL), ""))
	runID := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded).RunID
	undoID := strings.Fields(output(t, writAs(g, g.Agent, "undo", runID)))[0]
	Contains(t, g.Alice.Get(undoID).Text("action.simulation.preview.warnings.0"), "cannot read the record")
	for _, args := range [][]string{{"undo", runID, "--yes"}, {"approve", undoID, "--yes"}, {"approve", undoID, "--json"}, {"approve", undoID}} {
		_, said := ends(t, writAs(g, g.Alice, args...), 1)
		Contains(t, said, "The undo may destroy", "not approved")
	}
	answered := writAs(g, g.Alice, "approve", undoID, "--yes")
	answered.Stdin = strings.NewReader("y\n")
	Equal(t, "the output", output(t, answered), undoID+" SUCCEEDED")
}
