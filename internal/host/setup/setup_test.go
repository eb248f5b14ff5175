package setup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/host/hostconfig"
	"writ.example/writ/internal/mcp/upstream"
	. "writ.example/writ/internal/writtest/expect"
)

func TestNpxCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"npx|-y|@a/b|/dir|-y":                       "@a/b@latest  [/dir -y]",
		"/usr/bin/npx|--yes|b@1.2.3":                "b@1.2.3  []",
		`C:\Program Files\nodejs\npx.cmd|b@^1`:      "b@^1  []",
		"cmd|/c|npx|-y|b|x y":                       "b@latest  [x y]",
		"CMD.EXE|/C|npx -y b":                       "b@latest  []",
		"npx -y b|x":                                "b@latest  [x]",
		"npx|-p|@a/b@next|tool|x":                   "@a/b@next tool [x]",
		"npx|--package=b|--registry|http://r|--|go": "b@latest go []",
		"npx|-c|b":                                  "no pinned equivalent",
		"npx|-p|a|-p|b|c":                           "twice",
		"npx|github:a/b":                            "other than a registry's",
		"npx|../b":                                  "other than a registry's",
		"npx|b@file:../b":                           "other than a registry's",
		"npx|${PACKAGE}":                            "other than a registry's",
		"npx|-y":                                    "nothing to run",
	} {
		words := strings.Split(line, "|")
		l := plain(hostconfig.Cursor, hostconfig.Launch{Command: words[0], Args: words[1:]})
		Equal(t, line, hostconfig.Program(l.Command), "npx")
		if call, err := parseNpx(l.Args); err != nil {
			Fails(t, err, want)
		} else {
			Equal(t, line, fmt.Sprintf("%s %s %v", call.request, call.bin, call.args), want)
		}
	}
	chained := hostconfig.Launch{Command: "cmd", Args: []string{"/c", "npx", "a", "&&", "b"}}
	Equal(t, "a real shell command", plain(hostconfig.Cursor, chained).Command, "cmd")
}

func TestRulesAreAddedToAnyLayoutAndRemovedAgain(t *testing.T) {
	const mine = `{name: mine, when: "true", effect: allow}`
	for _, c := range []struct{ text, afterRemoval string }{
		{text: ""},
		{text: "# only a comment\n"},
		{text: "\uFEFF---\r\npolicy:\r\n  # mine\r\n  rules: # all\r\n\r\n  # first\r\n  - " + mine + "\r\n"},
		{text: "policy:\n    rules:\n        -   name: mine\n            when: |\n              true\n            effect: allow\nservers:\n    other: {reads: [x]}\n"},
		{text: "policy:\nservers:\nconnectors:\n"},
		{text: "policy:\n  rules:\n"},
		{text: "policy:\n  rules: []  # none\nservers: {}\n"},
		{text: "{policy: {rules: [" + mine + "]}}\n"},
		{text: "policy:\n  rules: &all\n    - " + mine + "\n"},
		{"policy: null # later\n", "policy: # later\n"},
		{"connectors: {}", "connectors: {}\n"},
	} {
		t.Run(c.text, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "writ.yaml")
			Check(t, os.WriteFile(path, []byte(c.text), 0o600))
			r, err := readRules(path)
			Check(t, err)
			had := len(r.Policy.Rules)
			for _, server := range []string{`my "files"/é: #1`, "true"} {
				Check(t, r.add(&Writes{
					Server: server, Tools: []string{"a", "${b}", "c"}, Routine: []string{"a", "c"}, reads: []string{"look"},
					Conditions: map[string]string{"c": "undoable ||\n  args.text == '${x}: #'"},
					readsIf:    map[string]string{"a": `args.mode == "list"`, "${b}": "args.dryRun"},
				}, UsePreset))
				Equal(t, "a tool's reads_if", r.Servers[server].ReadsIf["a"], `args.mode == "list"`)
				Equal(t, "mentioned", r.mentions(server), true)
			}
			Equal(t, "rules", len(r.Policy.Rules), had+8)
			r.remove(r.added)
			Equal(t, "the text", string(r.whole()), cmp.Or(c.afterRemoval, c.text))
		})
	}
}

func TestAPresetDoesNotOverruleTheOperatorOnWhatReads(t *testing.T) {
	known := preset{ReadsIf: map[string]string{"a": "args.dryRun"}}
	for settings, want := range map[string]int{"{}": 1, "{writes: [b]}": 1, "{writes: [a]}": 0, `{writes: ["*"]}`: 0, "{reads_if: {b: args.list}}": 0} {
		p := &planner{rules: &rules{}}
		Check(t, p.rules.setText("servers: {s: "+settings+"}"))
		p.noteWrites("s", known, []upstream.Tool{{Name: "a"}})
		Equal(t, "conditions added to "+settings, len(p.writes[0].readsIf), want)
	}
}

func TestAnEditedRuleOutlivesUndo(t *testing.T) {
	r, err := readRules(filepath.Join(t.TempDir(), "writ.yaml"))
	Check(t, err)
	Check(t, r.add(&Writes{Server: "kept", Tools: []string{"a"}}, Hold))
	Check(t, r.add(&Writes{Server: "gone", Tools: []string{"a"}}, Hold))
	Check(t, r.setText(r.text+"        && !undoable\n"))
	r.remove(r.added)
	Contains(t, r.text, "mcp://kept", "!undoable")
	Lacks(t, r.text, "gone")
}

func TestRulesThatRequireApprovalAreStillKnownAndRemoved(t *testing.T) {
	const written = "policy:\n  rules:\n    - name: \"old: hold\"\n      effect: require_approval\n      when: |-\n        destination == \"mcp://old\"\n"
	r, err := readRules(filepath.Join(t.TempDir(), "writ.yaml"))
	Check(t, err)
	Check(t, r.setText(written))
	Check(t, r.add(&Writes{Server: "new", Tools: []string{"a"}}, Hold))
	Equal(t, "it is mentioned", r.mentions("old"), true)
	Contains(t, r.text, "effect: require_approval", "effect: confirm", `"new: hold"`)
	r.remove(append([]string{written}, r.added...))
	Equal(t, "what is left", r.text, "")
}

func TestAFileThatChangesAtTheLastInstantIsReadAgain(t *testing.T) {
	s := &Setup{data: t.TempDir()}
	j, err := s.readJournal()
	Check(t, err)
	l := hostconfig.Location{Host: hostconfig.ClaudeCode, Path: filepath.Join(t.TempDir(), ".claude.json")}
	rewrite := func(starts int) {
		Check(t, os.WriteFile(l.Path, fmt.Appendf(nil, `{"starts": %d, "mcpServers": {"s": {"command": "x"}}}`, starts), 0o600))
	}
	rewrite(0)
	starts, p := 0, &planner{trial: trial{Setup: s}}
	plan := &Plan{setup: s, journal: j, steps: []step{{l, func(j *journal) (*Edit, []Finding, error) {
		Equal(t, "Claude Code's lock is held", exists(l.Path+".lock"), true)
		edit, faults, err := p.editFile(j, l, []change{{[]string{"mcpServers", "s"}, hostconfig.Launch{Command: "x"}, hostconfig.Launch{Command: "y"}}})
		if starts++; starts < 3 {
			rewrite(starts)
		}
		return edit, faults, err
	}}}}
	Check(t, plan.Apply(t.Context()))
	Equal(t, "the file", text(t, l.Path), `{"starts": 2, "mcpServers": {"s": {"command": "y"}}}`)
	Equal(t, "the lock is held", exists(l.Path+".lock"), false)
	j, err = s.readJournal()
	Check(t, err)
	Equal(t, "records", len(j.Files), 1)
	Contains(t, text(t, j.Files[0].Backup), `"starts": 2`, `"x"`)
}

func text(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Check(t, err)
	return string(content)
}

func TestAnEntrysOwnVariablesNameItsAccount(t *testing.T) {
	entry := hostconfig.Launch{Command: "node", Forward: []string{"TOKEN", "TERM"}, Env: map[string]string{"HOME": "/profiles/work", "PATH": "/bin", "WRIT_DATA": "/data"}}
	Equal(t, "the arguments", strings.Join(wrap("writ", hostconfig.Gemini, "notes", entry).Args, " "), "wrap --name notes --account-from HOME,TOKEN -- node")

	bare := hostconfig.Launch{Command: "node"}
	Lacks(t, strings.Join(wrap("writ", hostconfig.ClaudeCode, "notes", bare).Args, " "), "--account-from")
	Contains(t, strings.Join(wrap("writ", hostconfig.Gemini, "notes", bare).Args, " "), "--account-from AWS_PROFILE,")
}
