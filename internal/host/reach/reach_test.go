package reach_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/host/reach"
	"writ.example/writ/internal/policy"
	. "writ.example/writ/internal/writtest/expect"
)

// place makes a home with a workspace in it.
func place(t testing.TB) reach.Place {
	home := reach.Resolve(t.TempDir())
	dir := filepath.Join(home, "app")
	for name := range strings.FieldsSeq(`app/README.md app/package.json app/.env app/app.log app/app.db app/run.sh app/src/a.go app/src/b.go
		app/src/__pycache__/a.pyc app/docs/a.md app/.git/HEAD app/.git/index app/.claude/settings.json app/node_modules/a/a.js app/.data/huge.bin
		other/.git/HEAD other/file Documents/a.db .claude/settings.json .config/writ/writ.yaml .local/share/writ/key`) {
		Check(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		Check(t, os.WriteFile(filepath.Join(home, name), []byte("one two\n"), 0o600))
	}
	Check(t, os.Symlink("../other", filepath.Join(dir, "out")))
	zones := reach.Zones{
		Workspace: dir, Data: home + "/.local/share/writ", Scratch: []string{reach.Resolve("/tmp")},
		Settings: []string{home + "/.config/writ", home + "/.claude/settings.json", dir + "/.claude/settings.json"},
		Cover: func(path string, tree bool) action.Zone {
			switch name := strings.TrimPrefix(path, dir) + "/"; {
			case strings.HasPrefix(name, "/.git/") || name == "/.data/huge.bin/" || tree && name == "/.data/":
				return action.UnsavedZone
			case strings.HasPrefix(name, "/node_modules/"):
				return action.GeneratedZone
			}
			return action.SavedZone
		},
	}
	return reach.Place{Dir: dir, Home: home, Getenv: func(string) string { return "" }, Zone: func(path string, tree bool) action.Zone {
		// This home is in a temporary directory, as no real one is.
		zone := zones.Of(path, tree)
		if zone == action.ScratchZone && strings.HasPrefix(path, home) {
			return action.OutsideZone
		}
		return zone
	}}
}

func answer(rules *policy.Policy, r action.Reach) string {
	switch effect := rules.Decide(policy.Facts{Tenant: "local", Principal: "local-agent", Reach: &r}).Effect; {
	case effect != action.Allow:
		return string(effect)
	case r.OnlyReads():
		return "read"
	case r.IsUndoable():
		return "undoable"
	}
	return "recorded"
}

// table returns pairs of an answer and a command.
func table(t testing.TB) (rows [][2]string) {
	text, err := os.ReadFile("testdata/commands.txt")
	Check(t, err)
	want := ""
	for line := range strings.SplitSeq(string(text), "\n") {
		if strings.HasPrefix(line, "[") && !strings.Contains(line, " ") {
			want = strings.Trim(line, "[]")
		} else if line != "" && line[0] != '#' {
			for command := range strings.SplitSeq(line, " ¦ ") {
				rows = append(rows, [2]string{want, strings.ReplaceAll(command, "⏎", "\n")})
			}
		}
	}
	return rows
}

func TestCommandsGetTheAnswerThatAUserWants(t *testing.T) {
	rules, err := policy.Compile(nil)
	Check(t, err)
	at, rows := place(t), table(t)
	stops := func(answer string) bool { return answer == "confirm" || answer == "deny" }
	var needless, missed, others int
	for _, row := range rows {
		r := reach.OfScript(row[1], at)
		got, want := answer(rules, r), row[0]
		switch {
		case got == want:
			continue
		case stops(got) && !stops(want):
			needless++
		case stops(want) && !stops(got):
			missed++
		default:
			others++
		}
		t.Errorf("%q: %s, want %s; %v", row[1], got, want, r.Hazards())
	}
	t.Logf("%d commands: %d asked needlessly, %d passed that should have asked, %d otherwise wrong", len(rows), needless, missed, others)
}

func changes(r action.Reach) string {
	var all []string
	for _, f := range r.Files {
		if f.Use != action.ReadsFile {
			all = append(all, fmt.Sprint(f.Use, " ", strings.TrimPrefix(f.Path, r.Dir+"/"), map[bool]string{true: "/..."}[f.Tree]))
		}
	}
	return strings.Join(all, ", ")
}

func TestFilesAreNamedExactly(t *testing.T) {
	at := place(t)
	for script, want := range map[string]string{
		"cp README.md docs/":            "write docs/README.md",
		"mv README.md b":                "remove README.md, write b",
		"mkdir -p a/b && cp run.sh a/b": "write a/b, write a/b/run.sh",
		"rm -r docs out":                "remove docs/..., remove out",
		"find . -name '*.pyc' -delete":  "remove src/__pycache__/a.pyc",
		"cd missing; rm x":              "remove missing/x, remove x",
	} {
		equal(t, script, changes(reach.OfScript(script, at)), want)
	}
}

func TestTools(t *testing.T) {
	rules, err := policy.Compile(nil)
	Check(t, err)
	at := place(t)
	for _, c := range []struct{ host, tool, input, answer, summary, content string }{
		{"claude", "Bash", `{"command":"ls\ngit push"}`, "confirm", "ls ⏎ git push", ""},
		{"claude", "Bash", `{"command":`, "confirm", "Bash", ""},
		{"claude", "Edit", `{"file_path":"src/a.go","old_string":"one","new_string":"1"}`, "undoable", "Edit src/a.go", "1 two\n"},
		{"claude", "Edit", `{"file_path":"src/a.go","old_string":"o","new_string":"1"}`, "undoable", "Edit src/a.go", ""},
		{"claude", "Read", `{"file_path":"~/.local/share/writ/key"}`, "deny", "Read ~/.local/share/writ/key", ""},
		{"claude", "TodoWrite", `{"todos":[]}`, "read", "TodoWrite", ""},
		{"claude", "mcp__a__b", `{}`, "recorded", "mcp__a__b", ""},
		{"codex", "shell", `{"command":["bash","-lc","rm file"],"workdir":"../other"}`, "confirm", "bash -lc rm file", ""},
		{"codex", "apply_patch", `{"command":"*** Begin Patch\n*** Delete File: src/a.go\n*** End Patch"}`, "undoable", "apply_patch src/a.go", ""},
		{"gemini", "write_file", `{"file_path":"src/a.go","content":"new"}`, "undoable", "write_file src/a.go", "new"},
	} {
		call := reach.OfTool(c.host, c.tool, []byte(c.input), at)
		equal(t, c.input, answer(rules, call.Reach), c.answer)
		equal(t, c.input, call.Summary, c.summary)
		equal(t, c.input, string(call.Foreseen()[filepath.Join(at.Dir, "src/a.go")]), c.content)
	}
}

func TestHugeScriptsStayWithinLimitsAndHideNothing(t *testing.T) {
	at := place(t)
	for _, start := range []string{"touch f{1..2500}", strings.Repeat("a; ", 50_000), "x=aa" + strings.Repeat("; x=$x$x", 60),
		"for a in {1..200}; do for b in {1..200}; do echo $a$b; done; done", strings.Repeat("(", 50_000), strings.Repeat("eval ", 500)} {
		r := reach.OfScript(start+"\ngit push", at)
		if len(r.Files) > action.MostFiles || len(r.Commands) > action.MostCommands ||
			!slices.ContainsFunc(r.Commands, func(c action.Command) bool { return c.Does == action.Lasts }) {
			t.Errorf("%.40q: %d files, %d commands, hazards %v", start, len(r.Files), len(r.Commands), r.Hazards())
		}
	}
}

// A command that is cut off anywhere is still answered, and what lasts says why.
func TestCutCommands(t *testing.T) {
	at := place(t)
	for _, row := range table(t) {
		for end := range len(row[1]) {
			for _, c := range reach.OfScript(row[1][:end], at).Commands {
				if c.Does == "" || c.Does == action.Lasts && c.Why == "" {
					t.Errorf("%q: %+v", row[1][:end], c)
				}
			}
		}
	}
}

func equal(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}
