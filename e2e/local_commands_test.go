package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// Files alone can make a repository without a .git, whose configuration names a program.
func TestLocalGitTakesNoConfigurationFromTheProjectsFiles(t *testing.T) {
	t.Parallel()
	g, dir := New(t, allowAll), workspaceWith(t, map[string]string{
		"src/HEAD": "ref: refs/heads/main\n", "src/objects/keep": "", "src/refs/keep": "",
		"src/config": "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = \"touch ran; false\"\n",
	})
	d := sitAt(t, dir, localServer(g.URL, g.Agent.Key, dangerous))
	before := tree(t, dir)
	Contains(t, d.call("git", args{"command": "status", "workdir": "src"}), "failed: ", "bare repository")
	Equal(t, "the workspace", tree(t, dir), before)
}

func TestLocalGitReadsQuotesAsAShellDoes(t *testing.T) {
	t.Parallel()
	g := New(t, allowAll)
	d := sitAt(t, t.TempDir(), localServer(g.URL, g.Agent.Key, dangerous))
	const line = `git rev-parse --sq-quote "a\sb\n" 'c\d' e\ f "g\"h\\" "" i"; "'j' "k` + "\n" + `l" HEAD@{1}`
	Equal(t, "the words", d.call("git", args{"command": line}), d.call("shell_execute", args{"command": line}))
	for _, line := range []string{"", "git", `log "a`, `log a\`, "log $(a)", "add .\ngit commit", "log > a"} {
		Contains(t, d.call("git", args{"command": line}), "failed: INVALID_REQUEST", "no shell")
	}
}

func TestADaemonEndsWithItsLocalCommand(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		return // only Linux hands a process its orphans
	}
	g := New(t, allowAll)
	const daemon = `rm -f pid; (setsid sh -c 'sleep 30 & echo $! > pid' >/dev/null 2>&1 &); until test -s pid; do sleep 0.01; done`
	for _, flags := range [][]string{{dangerous}, {dangerous, "--allow-unconfined-commands"}} {
		d := sitAt(t, t.TempDir(), localServer(g.URL, g.Agent.Key, flags...))
		for want, call := range map[string]args{"passed": {"command": daemon}, "time limit": {"command": daemon + "; sleep 30", "timeout": 2}} {
			Contains(t, d.call("shell_execute", call), want)
			Lacks(t, readFile(filepath.Join("/proc", strings.TrimSpace(d.file("pid")), "stat")), "(sleep) S")
		}
	}
}

func TestPythonChecksUseTheProjectsEnvironment(t *testing.T) {
	t.Parallel()
	g, dir := New(t, allowAll), workspaceWith(t, map[string]string{
		"app/setup.cfg": "", "app/sound.py": "x = 1\n", "app/.venv/lib/old.py": "print 'two'\n", "app/.venv/bin/pytest": "#!/bin/sh\necho own pytest \"$@\"\n",
	})
	Check(t, os.Chmod(filepath.Join(dir, "app/.venv/bin/pytest"), 0o755))
	d := sitAt(t, dir, localServer(g.URL, g.Agent.Key, dangerous))
	Equal(t, "the tests", d.call("verify", args{"directory": "app", "checks": []string{"test"}, "testPattern": "sum"}), "own pytest -k sum\n")
	build := args{"directory": "app", "checks": []string{"build"}}
	Lacks(t, d.call("verify", build), "failed")
	d.put("app/broken.py", "def (")
	Contains(t, d.call("verify", build), "failed: ", "broken.py")
}

func TestASecondSignalEndsALocalCommandAndLeavesItToAPerson(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		return // it has no such signals
	}
	g := New(t, allowAll)
	server := localServer(g.URL, g.Agent.Key, dangerous)
	server.Dir = t.TempDir()
	host := startWrap(t, server)
	host.Greet("{}").StartCall("shell_execute", `{"command":"echo yes > begun; sleep 100"}`)
	Eventually(t, "the command has begun", func() bool { return readFile(filepath.Join(server.Dir, "begun")) == "yes\n" })
	Check(t, host.Process.Signal(syscall.SIGTERM))
	Check(t, host.Process.Signal(syscall.SIGHUP)) // two of a kind may arrive as one
	select {
	case <-host.ended:
	case <-time.After(Patience):
		t.Fatal("the server outlived its second signal")
	}
	g.Agent.Reach(g.Agent.Do("GET", "/v1/actions", nil).Text("actions.0.runId"), action.Escalated)
}
