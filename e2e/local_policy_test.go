package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestLocalReadsAreDecidedAndLogged(t *testing.T) {
	t.Parallel()
	g := New(t, `policy:
  rules:
    - {name: private, when: 'readOnly && has(args.path) && args.path.startsWith("private")', effect: deny}
    - {name: plans, when: 'tool == "workspace_read" && args.path == "plans.txt"', effect: require_approval}
`)
	dir := workspaceWith(t, map[string]string{"notes.txt": notes, "private/a.txt": "HIDDEN", "plans.txt": "the plans"})
	Check(t, os.Symlink("private", filepath.Join(dir, "open")))
	d := impatient(t, g, dir)
	reader := sitAt(t, dir, command("writ", []string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Agent.Key}, "mcp", "--tools", "local"))
	Equal(t, "a read", reader.call("workspace_read", args{"path": "notes.txt"}), notes)
	Equal(t, "a read", d.call("file", args{"action": "read", "path": "notes.txt"}), notes)
	Eventually(t, "both reads are logged", func() bool { return strings.Count(g.VerifyLog(), "read.decided") == 2 })

	for _, path := range []string{"private", "./private/", "x/../private", "open", filepath.Join(dir, "private")} {
		for _, said := range []string{
			reader.call("workspace_read", args{"path": path + "/a.txt"}),
			reader.call("workspace_search", args{"path": path, "pattern": "."}),
			d.call("file", args{"action": "read", "path": path + "/a.txt"}),
			d.call("file", args{"action": "list", "path": path}),
			d.call("file", args{"action": "glob", "pattern": path + "/*"}),
			d.call("code", args{"action": "search", "path": path, "query": "hidden"}),
		} {
			Contains(t, said, "failed: "+string(action.CodeDenied))
		}
	}

	Equal(t, "a search from above", reader.call("workspace_search", args{"pattern": "HIDDEN|plans"}), "No line matches.")
	Contains(t, d.call("code", args{"action": "search", "query": "o"}), "notes.txt")

	plans := args{"action": "read", "path": "./plans.txt"}
	Contains(t, d.call("file", plans), "AWAITING_APPROVAL")
	g.Alice.Approve(held(g)).Want(200)
	Equal(t, "an approved read", d.finish("file", plans), "the plans")

	output(t, command("writ", []string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Admin.Key}, "kill", "destination", "mcp://local"))
	Contains(t, reader.call("workspace_read", args{"path": "notes.txt"}), "failed: KILL_SWITCH_ACTIVE")
}

func TestAChangeShowsNothingOfAFileThatMayNotBeRead(t *testing.T) {
	t.Parallel()
	g := New(t, `policy:
  rules:
    - {name: private, when: 'readOnly && args.path.startsWith("private")', effect: deny}
    - {name: plans, when: 'readOnly && args.path == "plans.txt"', effect: require_approval}
`)
	d := impatient(t, g, workspaceWith(t, map[string]string{
		"notes.txt": notes, "private/a.txt": "known\nHIDDEN\n", "plans.txt": "HIDDEN", "private/package.json": `{"scripts":{"test":"HIDDEN"}}`,
	}))
	before := tree(t, d.dir)
	patch := func(lines string) args { return args{"patch": "*** Begin Patch\n" + lines + "*** End Patch\n"} }
	for _, call := range []struct {
		tool string
		args
	}{
		{"file_write", args{"path": "./private/a.txt", "content": ""}},
		{"file_write", args{"path": "private/missing.txt", "content": ""}},
		{"file_delete", args{"path": "plans.txt"}},
		// A right guess and a wrong one must get the same answer.
		{"file", args{"action": "edit", "path": "private/a.txt", "oldString": "known", "newString": ""}},
		{"file", args{"action": "edit", "path": "private/a.txt", "oldString": "wrong", "newString": ""}},
		{"file_hash_edit", args{"input": "@@ private/a.txt\n@ 2#000000\n+x\n"}},
		{"apply_patch", patch("*** Add File: new.txt\n+x\n*** Delete File: private/a.txt\n")},
		{"apply_patch", patch("*** Update File: private/a.txt\n*** Move to: open.txt\n@@\n-known\n+x\n")},
		{"refine_code", args{"prompt": "a", "testCommand": "exit 1", "codeFile": "private/a.txt"}},
		{"verify", args{"directory": "private", "checks": []string{"test"}}},
	} {
		Contains(t, d.call(call.tool, call.args), "failed: "+string(action.CodeDenied), "policy does not allow workspace_read of")
	}
	Lacks(t, g.Agent.Do("GET", "/v1/actions", nil).Want(200).Body, "HIDDEN")
	Equal(t, "the workspace", tree(t, d.dir), before)
	Contains(t, g.VerifyLog(), `"deny"`)
	Contains(t, d.call("file", editNotes), "AWAITING_APPROVAL")
}

func TestRulesSeeAnAliasAsItsTarget(t *testing.T) {
	t.Parallel()
	node(t)
	g := New(t, `policy:
  rules:
    - {name: all, when: "true", effect: allow}
    - {name: commands, when: 'tool == "exec" || tool == "code" && args.action == "refine"', effect: deny}
    - {name: notes, when: 'tool == "file" && args.path == "notes.txt"', effect: deny}
    - {name: deletions, when: 'tool == "file" && args.action == "delete"', effect: require_approval}
`)
	d := impatient(t, g, workspaceWith(t, project))
	before := tree(t, d.dir)
	for tool, arguments := range map[string]args{
		"shell_execute": {"command": "touch a"}, "python_execute": {"code": "1"}, "execute_script": {"script": "1"},
		"refine_code": {"prompt": "a", "testCommand": "touch a"}, "file_write": {"path": "notes.txt", "content": "", "action": nil},
		"file_delete": {"path": filepath.Join(d.dir, "notes.txt")}, "file": {"action": "write", "path": "./notes.txt", "content": ""},
	} {
		Contains(t, d.call(tool, arguments), "failed: "+string(action.CodeDenied))
	}
	Equal(t, "the workspace", tree(t, d.dir), before)

	Contains(t, d.call("file", args{"action": "delete", "path": "ugly.go"}), "AWAITING_APPROVAL")
	g.Alice.Approve(held(g)).Want(200)
	Contains(t, d.finish("file_delete", args{"path": "./ugly.go"}), "Done: delete ugly.go")
}

func TestTheApproverIsToldOfASummaryThatIsCutShort(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	impatient(t, g, t.TempDir()).call("shell_execute", args{"command": "echo" + strings.Repeat(" ", 5000) + "; touch a"})
	Contains(t, strings.Join(held(g).Simulation.Preview.Warnings, " "), "summary is cut short")
}
