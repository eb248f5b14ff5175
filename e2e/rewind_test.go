package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/console/consoletest"
	. "writ.example/writ/internal/writtest/expect"
)

// rewind runs the command at a terminal, and returns what it shows.
func (h *hooked) rewind(ending string, args ...string) string {
	h.t.Helper()
	s := onTerminal(h.t, h.writ(append([]string{"rewind", "--yes"}, args...)...))
	s.shows(ending)
	return s.String()
}

const rewound = `writ rewind rewind-\w{8}`

func TestARewindRestoresTheTreeAndCanBeUndone(t *testing.T) {
	h := newHooked(t, "claude", "")
	before := h.tree()
	for _, script := range []string{"sed -i s/old/new/ a.txt", "rm -r src .env", "mkdir -p x/y && echo 1 > x/y/z", "chmod 755 a.txt", "ln -s a.txt link", "mv x/y/z a.txt"} {
		h.run(script)
	}
	after := h.tree()
	Contains(t, output(t, h.writ("sessions")), "talk-1", "claude", h.path("project"))
	Contains(t, output(t, h.writ("rewind", "talk", "--dry-run")), "bring back .env", "remove link", "put back a.txt")
	_, said := ends(t, h.writ("rewind", "last", "--yes"), 1)
	Contains(t, said, "takes a person")
	_, said = ends(t, h.writ("rewind", "last", "--dry-run", "--diff"), 1)
	Lacks(t, said, "KEY=1")
	s := onTerminal(t, h.writ("rewind", "last", "--diff"))
	s.shows(`-KEY=1`)
	s.answer(`Undo 6 writes\? \[y/N\]`, "n")
	s.shows("nothing was undone")
	Equal(t, "the tree", h.tree(), after)

	undos := strings.Fields(h.rewind(rewound, "last"))
	Equal(t, "the rewound tree", h.tree(), before)
	h.rewind("nothing to undo", "last")
	h.rewind(rewound, undos[len(undos)-1])
	Equal(t, "the tree, brought back", h.tree(), after)
	h.rewind(rewound, "last")
	Equal(t, "the tree, rewound again", h.tree(), before)
}

func TestARewindLeavesWhatOthersHaveChanged(t *testing.T) {
	h := newHooked(t, "gemini", "")
	h.run("echo first > first.txt")
	kept := h.newest("runId")
	h.run("echo agent > a.txt; echo agent > src/b.txt")
	h.save("project/format.sh", "echo formatted > src/c.txt")
	c := h.ask("sh format.sh")
	h.shell("sh format.sh; echo meanwhile > notes.txt")
	c.end()
	h.save("project/a.txt", "the person's\n")

	Contains(t, h.rewind(rewound, "last", "--to", kept), "leave a.txt", "leave notes.txt", "--also")
	for name, want := range map[string]string{"a.txt": "the person's\n", "src/b.txt": "b\n", "src/c.txt": "formatted\n", "notes.txt": "meanwhile\n", "first.txt": "first\n"} {
		h.wantFile("project/"+name, want)
	}
	h.rewind(rewound, "last", "--to", kept, "--also", "src")
	h.wantFile("project/src/c.txt", "")
	h.wantFile("project/notes.txt", "meanwhile\n")

	s := onTerminal(t, h.writ("undo", kept))
	s.answer(approveQuestion, "y")
	s.shows("SUCCEEDED")
	h.wantFile("project/first.txt", "")
}

func TestACallThatTheHostHasDroppedTakesNothingFromTheNext(t *testing.T) {
	h := newHooked(t, "codex", "")
	h.ask("sed -i s/olde/new/ a.txt")
	h.run("sed -i s/old/new/ a.txt")
	h.tell("Stop")
	h.rewind(rewound, "last")
	h.wantFile("project/a.txt", "old\n")
}

func TestARewindKeepsCommitsAndStopsAtAnotherBranch(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		Missing(t, "install git")
	}
	h := newHooked(t, "codex", "")
	const commit = "git add -A && git -c user.name=me -c user.email=me@example.com commit -qm work"
	h.shell("git init -q -b main && " + commit)
	h.run("echo on-main > a.txt")
	h.run("git switch -qc feature")
	h.run("echo on-feature > src/b.txt")
	h.run(commit)
	Contains(t, h.rewind("it stopped there", "last"), "Commits stay in place", "main")
	h.wantFile("project/src/b.txt", "b\n")
	h.wantFile("project/a.txt", "on-main\n")
	h.shell("test $(git rev-list --count HEAD) = 2")
}

func TestARewindOffersWhatAKilledHostHasLeft(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.ask("rm -r src")
	h.shell("rm -r src")
	Contains(t, h.rewind("nothing to undo", "last"), "leave src/b.txt")
	h.rewind(rewound, "last", "--also", "**")
	h.wantFile("project/src/b.txt", "b\n")
}

func TestARewindGoesOnAfterItIsKilled(t *testing.T) {
	h := newHooked(t, "claude", "")
	for n := range 600 {
		h.save(fmt.Sprintf("project/many/%d/%d.txt", n/100, n), fmt.Sprint(n))
	}
	before := h.tree()
	h.run("echo new > a.txt")
	h.run("rm -r many")
	first := h.withKey(h.key("alice", "approver"), "rewind", "last", "--yes")
	Check(t, first.Start())
	for _, err := os.Stat(h.path("project/many")); err != nil; _, err = os.Stat(h.path("project/many")) {
		Check(t, t.Context().Err())
	}
	Check(t, first.Process.Kill())
	_ = first.Wait() // it has been killed
	h.rewind(rewound, "last")
	Equal(t, "the tree", h.tree(), before)
	Equal(t, "what is open", output(t, h.writ("actions", "list", "--state", "RUNNING,COMPLETION_UNKNOWN,ESCALATED")), "")
}

func TestARewindUndoesTheSessionsMCPWritesInTheirTurn(t *testing.T) {
	d := newDesktop(t, holdUndos)
	h := &hooked{desktop: d, host: "claude", session: "talk-1"}
	d.add("project/.mcp.json", "project", ".", "")
	h.run("echo shell >> a.txt")
	call := h.prepare("mcp__files__write_file", map[string]any{"path": d.path("project/a.txt"), "content": "mcp\n"})
	Equal(t, "the answer", call.say("PreToolUse"), "")
	d.write(d.host("project/.mcp.json", "project"), d.path("project/a.txt"), "mcp\n")
	call.end()
	h.run("echo again >> a.txt")

	listed := output(t, h.writ("sessions", "--json"))
	Equal(t, "the sessions", strings.Count(listed, `"key"`), 1)
	Equal(t, "its writes", Field(listed, "sessions.0.writes")+Field(listed, "sessions.0.destinations.0"), "3mcp://files")
	Contains(t, h.rewind(rewound, "talk-1"), "Undid 3 writes")
	d.wantFile("project/a.txt", "old\n")
}

func TestARewindInTheConsole(t *testing.T) {
	h := newHooked(t, "claude", "")
	before := h.tree()
	h.run("rm -r src; echo '<b>' > '<i>.txt'")
	c := h.ask("make")
	h.shell("echo made > 'made[1].txt'")
	c.end()

	alice, err := consoletest.SignIn(Field(readFile(h.path(".data/writ/gateway.json")), "url"), h.key("alice", "approver"))
	Check(t, err)
	read := func(path string) string {
		page, err := alice.Page(path)
		Check(t, err)
		return page
	}
	path := "sessions/" + Field(output(t, h.writ("sessions", "--json")), "sessions.0.key")
	Contains(t, read("sessions"), path, "2 writes")
	page := read(path)
	Contains(t, page, "src/b.txt", "&lt;i&gt;.txt", "made[1].txt")
	digest := regexp.MustCompile(`name="digest" value="(\w+)"`).FindStringSubmatch(page)[1]
	for _, try := range [][2]string{{"another", "read it again"}, {digest, "location"}} {
		answer, err := alice.Post(path+"/rewind", "digest", try[0], "also", url.QueryEscape("made[1].txt"))
		Check(t, err)
		Contains(t, answer.Body, try[1])
	}
	Equal(t, "the tree", h.tree(), before)
	Contains(t, read(path), "Nothing to undo")
}

func TestARewindUndoesTheLocalRuntimesCommands(t *testing.T) {
	h := newHooked(t, "", `policy: {rules: [{name: local, when: 'effectType == "mcp.tool.call"', effect: allow}]}`)
	before := h.tree()
	host := startWrap(t, h.writ("mcp", "--tools", "local", "--workspace", h.path("project"), "--allow-dangerous-tools", "--allow-unconfined-commands"))
	host.Greet("{}")
	Contains(t, host.Call("shell_execute", `{"command":"rm -r src"}`), "passed")
	Contains(t, host.Call("shell_execute", `{"command":"echo new > a.txt; exit 3"}`), "failed")
	host.Close()
	Contains(t, h.rewind(rewound, "last"), "Undid 2 writes")
	Equal(t, "the tree", h.tree(), before)
}

func TestAnApproverRewindsAnAgentWithAKeyOfItsOwn(t *testing.T) {
	h := newHooked(t, "claude", "")
	h.run("ls")
	address := "WRIT_URL=" + Field(readFile(h.path(".data/writ/gateway.json")), "url")
	h.extra = []string{address, "WRIT_API_KEY=" + h.key("bob", "agent")}
	h.run("rm -r src")
	rewind := h.withKey(h.key("alice", "approver"), "rewind", "last", "--yes")
	rewind.Env = append(rewind.Env, address)
	output(t, rewind)
	h.wantFile("project/src/b.txt", "b\n")
}
