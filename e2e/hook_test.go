package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	. "writ.example/writ/internal/writtest/expect"
)

// A hooked host plays a host's part towards its hook, and runs the commands that the hook lets through.
type hooked struct {
	*desktop
	host, session string
	flags, extra  []string
	calls         int
}

func newHooked(t *testing.T, host, rules string) *hooked {
	t.Parallel()
	home, err := filepath.EvalSymlinks(workspaceWith(t, map[string]string{
		".config/writ/writ.yaml": rules, "project/a.txt": "old\n", "project/.env": "KEY=1\n", "project/src/b.txt": "b\n", "elsewhere/a.txt": "elsewhere\n",
	}))
	Check(t, err)
	d := &desktop{t: t, home: home}
	d.env = []string{"HOME=" + home, "XDG_DATA_HOME=" + d.path(".data"), "XDG_CONFIG_HOME=" + d.path(".config"), "CLAUDE_PROJECT_DIR=", "CLAUDE_CODE_SESSION_ATTENDED=0"}
	t.Cleanup(func() { _ = d.writ("stop").Run() }) // a failed test may have started none
	return &hooked{desktop: d, host: host, session: "talk-1", flags: []string{"--wait", "0s"}}
}

func (h *hooked) hook(event map[string]any) *exec.Cmd {
	event["session_id"], event["cwd"] = h.session, h.path("project")
	text, err := json.Marshal(event)
	Check(h.t, err)
	cmd := command("writ-hook", append(h.env, h.extra...), append([]string{h.host}, h.flags...)...)
	cmd.Stdin = strings.NewReader(string(text))
	return cmd
}

func (h *hooked) tell(name string) {
	Equal(h.t, "the answer to "+name, output(h.t, h.hook(map[string]any{"hook_event_name": name})), "")
}

// A hookedCall is one call, which has been put to the hook.
type hookedCall struct {
	*hooked
	event  map[string]any
	answer string
}

func (h *hooked) prepare(tool string, input map[string]any) *hookedCall {
	h.calls++
	c := &hookedCall{hooked: h, event: map[string]any{"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("call-", h.calls)}}
	if h.host == "gemini" {
		c.event["hook_event_name"], c.event["tool_name"] = "BeforeTool", strings.Replace(tool, "Bash", "run_shell_command", 1)
		delete(c.event, "tool_use_id")
	}
	return c
}

func (h *hooked) ask(script string) *hookedCall {
	h.t.Helper()
	c := h.prepare("Bash", map[string]any{"command": script})
	c.answer = output(h.t, h.hook(c.event))
	return c
}

func (c *hookedCall) say(name string) string {
	c.event["hook_event_name"] = name
	return output(c.t, c.hook(c.event))
}

func (c *hookedCall) end() {
	c.t.Helper()
	Equal(c.t, "the answer after the call", c.say(map[bool]string{true: "AfterTool", false: "PostToolUse"}[c.host == "gemini"]), "")
}

func (h *hooked) shell(script string) {
	h.t.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = h.path("project"), append(cleanEnvironment(), h.env...)
	output(h.t, cmd)
}

// run is a call about which the hook has nothing to say.
func (h *hooked) run(script string) {
	h.t.Helper()
	c := h.ask(script)
	Equal(h.t, "the answer to "+script, c.answer, "")
	h.shell(script)
	c.end()
}

func (h *hooked) newest(field string) string {
	return Field(output(h.t, h.writ("actions", "list", "--json")), "actions.0."+field)
}

// tree describes all that is in the project.
func (h *hooked) tree() string {
	var all strings.Builder
	Check(h.t, filepath.WalkDir(h.path("project"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		link, _ := os.Readlink(path)
		fmt.Fprintf(&all, "%s %v %s %q\n", path, info.Mode(), link, readFile(path))
		return err
	}))
	return all.String()
}

var runIDPattern = regexp.MustCompile(`run_[0-9a-f]{40}`)

func TestAHookRecordsEachRunOfACommandAndPassesReads(t *testing.T) {
	for _, host := range []string{"claude", "codex", "gemini"} {
		t.Run(host, func(t *testing.T) {
			h := newHooked(t, host, "")
			h.run("echo more >> a.txt")
			h.run("cat a.txt | wc -l")
			h.run("echo more >> a.txt")
			listed := output(t, h.writ("actions", "list", "--json"))
			Equal(t, "the writes", strings.Count(listed, `"state": "SUCCEEDED"`), 2)
			Equal(t, "the destination", Field(listed, "actions.0.envelope.destination"), "host://"+host)
			Equal(t, "the change", Field(listed, "actions.0.result.files.0.path"), "a.txt")
			Lacks(t, listed, "old")

			for _, script := range []string{"writ approve run_0", "echo 'mode: observe' > ~/.config/writ/writ.yaml", "cat ~/.data/writ/agent.key"} {
				Contains(t, h.ask(script).answer, `"deny"`, "shipped/writ")
			}
		})
	}
}

func TestAHookTurnsItsOwnFailuresIntoDenials(t *testing.T) {
	h := newHooked(t, "claude", "")
	for _, program := range [][]string{{"writ-hook"}, {"writ", "hook"}} {
		for input, args := range map[string][]string{"{": {"claude"}, "": {"claude"}, "{}": {"cursor"}, `{"a":1}`: {"claude", "--wait", "soon"}} {
			cmd := command(program[0], append(h.env, "WRIT_LOG_LEVEL=loud"), append(program[1:], args...)...)
			cmd.Stdin = strings.NewReader(input)
			_, said := ends(t, cmd, 2)
			Contains(t, said, "the call is not made")
		}
	}
	h.save(".config/writ/writ.yaml", "policy: [")
	Contains(t, h.ask("ls").answer, `"deny"`, "NOT_SENT", "writ.yaml")

	h.save(".config/writ/writ.yaml", "")
	h.run("ls")
	output(t, h.withKey(h.key("root", "admin"), "kill", "tool", "Bash"))
	Contains(t, h.ask("ls").answer, `"deny"`, "KILL_SWITCH_ACTIVE")
}

const forcePush = "git push --force origin main"

func TestThePersonAtClaudeCodeIsAskedThere(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.extra = []string{"CLAUDE_CODE_SESSION_ATTENDED=1"}
	agreed := h.ask(forcePush)
	Contains(t, agreed.answer, `"permissionDecision":"ask"`, "cannot undo", "shipped/lasting")
	agreed.end()
	Equal(t, "the action", h.newest("state")+" "+h.newest("confirmed")+" "+h.newest("approvals"), "SUCCEEDED true []")

	declined := h.ask(forcePush)
	output(t, h.hook(map[string]any{"hook_event_name": "PostToolBatch", "tool_calls": []any{declined.event}}))
	Equal(t, "the declined one", h.newest("state")+" "+h.newest("error.code"), "FAILED NOT_SENT")

	refused := h.ask(forcePush)
	h.save("transcript.jsonl", fmt.Sprintf(`{"message":{"content":[{"type":"tool_result","tool_use_id":%q}]},"toolDenialBeforeRun":true}`, refused.event["tool_use_id"]))
	output(t, h.hook(map[string]any{"hook_event_name": "UserPromptSubmit", "transcript_path": h.path("transcript.jsonl")}))
	Equal(t, "the one that the person refused", h.newest("state"), "FAILED")

	h.ask(forcePush)
	h.tell("UserPromptSubmit")
	Equal(t, "one that was never reported", h.newest("state"), "COMPLETION_UNKNOWN")
	Equal(t, "the inbox", output(t, h.writ("actions", "list", "--state", "AWAITING_APPROVAL,ESCALATED")), "")
}

func TestWithNobodyAtTheHostACallWaitsInTheInbox(t *testing.T) {
	h := newHooked(t, "codex", "")
	held := h.ask(forcePush).answer
	Contains(t, Field(held, "hookSpecificOutput.permissionDecisionReason"), "PENDING_APPROVAL")
	Lacks(t, Field(held, "hookSpecificOutput"), "writ approve")
	alice, runID := h.key("alice", "approver"), runIDPattern.FindString(Field(held, "systemMessage"))
	output(t, h.withKey(alice, "approve", runID, "--yes"))

	again := h.ask(forcePush)
	Equal(t, "the answer", again.answer, "")
	Contains(t, again.say("PermissionRequest"), `"behavior":"allow"`)
	again.end()
	Equal(t, "the action", h.newest("runId")+" "+h.newest("state"), runID+" SUCCEEDED")
	Equal(t, "the host's own prompt for another call", h.ask("make").say("PermissionRequest"), "")

	// The approval has been used, and a rejection reaches a hook that waits.
	h.flags = []string{"--wait", "1m"}
	waiting := h.hook(h.prepare("Bash", map[string]any{"command": forcePush}).event)
	var answer Buffer
	waiting.Stdout = &answer
	Check(t, waiting.Start())
	Eventually(t, "the call is held", func() bool { return h.newest("state") == "AWAITING_APPROVAL" })
	output(t, h.withKey(alice, "reject", h.newest("runId"), "--reason", "not on a Friday"))
	Check(t, waiting.Wait())
	Contains(t, answer.String(), `"deny"`, "not on a Friday")
}

func TestAHookAnswersTheHostsPromptOnlyIfItIsLetAndCanUndo(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.flags = append(h.flags, "--answer")
	Contains(t, h.ask("sed -i s/old/new/ a.txt").answer, `"permissionDecision":"allow"`)
	for _, script := range []string{"make", "cp ~/elsewhere/a.txt c.txt", "curl https://example.com > c.txt", "cat /etc/passwd"} {
		Equal(t, "the answer to "+script, h.ask(script).answer, "")
	}
}

func TestAShippedRuleCanBeReplaced(t *testing.T) {
	h := newHooked(t, "claude", `policy: {rules: [{name: shipped/lasting, when: 'commands.exists(c, c.does == "lasting" && "--force" in c.args)', effect: deny}]}`)
	Contains(t, h.ask("sh -c 'cd . && "+forcePush+"'").answer, `"deny"`, "ACTION_POLICY_DENIED")
	Equal(t, "the answer to a plain push", h.ask("git push").answer, "")
	Contains(t, output(t, h.writ("policy", "shipped")), "name: shipped/lasting")
}
