package e2e

import (
	"os/exec"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

func (h *hooked) plan() string { return output(h.t, h.writ("rewind", h.session, "--dry-run")) }

func TestARewindLeavesOpenACallThatWaitsAtItsHostsPrompt(t *testing.T) {
	h := newHooked(t, "claude", "")
	waiting := h.ask("rm -r src")
	output(t, h.withKey(h.key("alice", "approver"), "rewind", h.session, "--yes"))
	h.shell("rm -r src")
	waiting.end()
	Equal(t, "the call", h.newest("state"), "SUCCEEDED")
	Contains(t, h.plan(), "bring back src/b.txt")
}

func TestACommandOfCodexMayOutliveItsTurn(t *testing.T) {
	h := newHooked(t, "codex", "")
	slow := h.ask("sleep 20; rm -r src")
	h.tell("Stop")
	h.shell("rm -r src")
	slow.end()
	Equal(t, "the call", h.newest("state"), "SUCCEEDED")
	Contains(t, h.plan(), "bring back src/b.txt")

	h.ask("make")
	h.tell("SessionEnd")
	Equal(t, "one that was never reported", h.newest("state"), "COMPLETION_UNKNOWN")
}

func TestWhatACallInTheBackgroundNamesCanBePutBack(t *testing.T) {
	h := newHooked(t, "claude", "")
	c := h.prepare("Bash", map[string]any{"command": "make; rm -r src", "run_in_background": true})
	c.say("PreToolUse")
	c.end()
	h.shell("rm -r src")
	h.tell("Stop")
	Equal(t, "the call", h.newest("state"), "SUCCEEDED")
	Contains(t, h.plan(), "bring back src/b.txt")
}

func TestHooksThatGetOneEventAtOnceAgree(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.run("ls")
	for range 5 {
		c := h.prepare("Bash", map[string]any{"command": "echo more >> a.txt"})
		var said Buffer
		var hooks []*exec.Cmd
		for range 6 {
			hook := h.hook(c.event)
			hook.Stdout, hooks = &said, append(hooks, hook)
			Check(t, hook.Start())
		}
		for _, hook := range hooks {
			Check(t, hook.Wait())
		}
		Equal(t, "their answers", said.String(), "")
		c.end()
	}
}

func TestAPlanNamesALostFileThatNoSnapshotHeld(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.shell("dd if=/dev/null of=big.bin bs=1048576 seek=100 2>/dev/null")
	c := h.ask("make clean")
	h.shell("rm big.bin")
	c.end()
	Contains(t, h.plan(), "leave big.bin", "no snapshot holds it")
}

func TestASessionWithoutAWorkspaceSaysSo(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.extra = []string{"CLAUDE_PROJECT_DIR=" + h.home}
	Contains(t, Field(output(t, h.hook(map[string]any{"hook_event_name": "SessionStart"})), "systemMessage"), "no snapshots")
	h.run("umask 022")
	Equal(t, "the note of its call", strings.HasPrefix(h.newest("result.note"), "No snapshot"), true)
}

func TestARewindGoesPastANewBranchAtTheSameCommit(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.shell("git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first")
	h.run("echo more >> a.txt")
	h.run("git checkout -qb topic")
	Contains(t, h.plan(), "put back a.txt")
}
