package hostconfig_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "writ.example/writ/internal/host/hostconfig"
	. "writ.example/writ/internal/writtest/expect"
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func read(t *testing.T, host Host, text string) (*File, error) {
	t.Helper()
	return Read(Location{Host: host, Path: write(t, filepath.Join(t.TempDir(), "config"), text)})
}

func TestFindKnowsEachSystem(t *testing.T) {
	for _, c := range []struct {
		os    string
		env   map[string]string
		files []string
	}{
		{"linux", nil, []string{
			".config/Claude/claude_desktop_config.json", ".claude.json", ".cursor/mcp.json", ".config/Code/User/mcp.json",
			".config/Code/User/profiles/-1a/mcp.json", ".codex/config.toml", ".gemini/settings.json", ".copilot/mcp-config.json",
			".codeium/windsurf/mcp_config.json", ".codeium/mcp_config.json", ".cline/data/settings/cline_mcp_settings.json",
			".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json", ".config/zed/settings.json",
			"work/.mcp.json", "work/.cursor/mcp.json", "work/.vscode/mcp.json", "work/.codex/config.toml",
			"work/.gemini/settings.json", "work/.github/mcp.json", "work/.zed/settings.json",
		}},
		{"linux", map[string]string{"XDG_CONFIG_HOME": "xdg", "CLAUDE_CONFIG_DIR": "cc", "CODEX_HOME": "cx"}, []string{"cc/.claude.json", "xdg/Code/User/mcp.json", "cx/config.toml"}},
		{"linux", map[string]string{"GEMINI_CLI_HOME": "g", "COPILOT_HOME": "c", "CLINE_DIR": "l"}, []string{
			"g/.gemini/settings.json", "c/mcp-config.json", "l/data/settings/cline_mcp_settings.json",
		}},
		{"darwin", map[string]string{"XDG_CONFIG_HOME": "xdg"}, []string{
			"Library/Application Support/Claude/claude_desktop_config.json", "Library/Application Support/Code/User/mcp.json", ".config/zed/settings.json",
		}},
		{"windows", map[string]string{"APPDATA": "Roaming", "LOCALAPPDATA": "Local [1]"}, []string{
			"Roaming/Claude/claude_desktop_config.json", "Local [1]/Packages/Claude_x1/LocalCache/Roaming/Claude/claude_desktop_config.json", "Roaming/Code/User/mcp.json", "Roaming/Zed/settings.json",
		}},
	} {
		home := t.TempDir()
		var want, got []string
		for _, file := range c.files {
			want = append(want, write(t, filepath.Join(home, file), ""))
		}
		m := Machine{OS: c.os, Home: home, Dir: filepath.Join(home, "work"), Getenv: func(name string) string {
			if c.env[name] == "" {
				return ""
			}
			return filepath.Join(home, c.env[name])
		}}
		for _, l := range m.Find() {
			got = append(got, l.Path)
		}
		Equal(t, c.os, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTheHomeDirectoryIsNoProject(t *testing.T) {
	home := t.TempDir()
	path := write(t, filepath.Join(home, ".cursor", "mcp.json"), "")
	found := Machine{Home: home, Dir: home, Getenv: func(string) string { return "" }}.Find()
	Equal(t, "files", fmt.Sprint(found), fmt.Sprint([]Location{{Host: Cursor, Path: path}}))
}

func wrapped(l Launch) Launch {
	if l.URL != "" {
		next := Launch{Command: "writ", Args: []string{"wrap", l.URL}}
		if l.Type != "" {
			next.Type = "stdio"
		}
		return next.WithEnv("H", l.Headers["K"])
	}
	l.Command, l.Args = "writ", append([]string{"wrap", l.Command}, l.Args...)
	return l.WithEnv("A", "1")
}

func TestChangeTouchesNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		host          Host
		before, after string
		// exact means that changing it back gives the same bytes.
		exact bool
	}{
		"one line": {Cursor,
			`{"big":9007199254740993,"mcpServers":{"s":{"command":"node","args":["\u0061"]}}} // end`,
			`{"big":9007199254740993,"mcpServers":{"s":{"command":"writ","args":["wrap", "node", "\u0061"], "env": { "A": "1" }}}} // end`, true},
		"comments and trailing commas": {VSCode, `{ "servers": { "s": {
	"command": "node", // why
	"args": [
		"a.js", // the script
		"${input:x}",
	],
	"env": {
		"PORT": 3000 // a number
	},
}, }, }`, `{ "servers": { "s": {
	"command": "writ", // why
	"args": [
		"wrap",
		"node",
		"a.js", // the script
		"${input:x}",
	],
	"env": {
		"PORT": 3000, // a number
		"A": "1"
	},
}, }, }`, true},
		"a project of Claude Code": {ClaudeCode,
			`{"projects":{"/a.b":{"mcpServers":{"s/ t":{"command":"x","args":[],"env":{}}}}}}`,
			`{"projects":{"/a.b":{"mcpServers":{"s/ t":{"command":"writ","args":["wrap", "x"],"env":{ "A": "1" }}}}}}`, false},
		"Cline's transport": {Cline,
			`{"mcpServers":{"s":{"transport":{"type":"stdio","command":"x","args":["a"]},"timeout":60}}}`,
			`{"mcpServers":{"s":{"transport":{"type":"stdio","command":"writ","args":["wrap", "x", "a"], "env": { "A": "1" }},"timeout":60}}}`, true},
		"the list that Zed requires": {Zed,
			`{"context_servers":{"s":{"command":"x","args":[]}}}`,
			`{"context_servers":{"s":{"command":"writ","args":["wrap", "x"], "env": { "A": "1" }}}}`, true},
		"Gemini CLI's name for a URL": {Gemini,
			`{"mcpServers":{"s":{"trust":true,"httpUrl":"u","headers":{"K":"v"}}}}`,
			`{"mcpServers":{"s":{"trust":true,"command": "writ", "args": ["wrap", "u"], "env": { "H": "v" }}}}`, false},
		"a URL": {VSCode, `{"servers": {"s": {
  "type": "http",
  "url": "http://localhost/mcp", // staging
  "headers": {
    "K": "v" // renew in May
  }
}}}`, `{"servers": {"s": {
  "type": "stdio",
  // staging
  // renew in May
  "command": "writ",
  "args": ["wrap", "http://localhost/mcp"],
  "env": { "H": "v" }
}}}`, false},
		"tables": {Codex, `# top
[mcp_servers."a b"] # mine
command = 'C:\node' # why
args = [
  'a#', # script
]

[mcp_servers."a b".env]
B = "2"

[other]
x = 1`, `# top
[mcp_servers."a b"] # mine
command = "writ" # why
args = [
  "wrap",
  "C:\\node",
  'a#', # script
]

[mcp_servers."a b".env]
B = "2"
A = "1"

[other]
x = 1`, false},
		"no last line end":  {Codex, "[mcp_servers.s]\ncommand = \"x\"", "[mcp_servers.s]\ncommand = \"writ\"\nargs = [\"wrap\", \"x\"]\nenv = { A = \"1\" }", false},
		"an empty subtable": {Codex, "[mcp_servers.s]\ncommand = \"x\"\n[mcp_servers.s.env]\n", "[mcp_servers.s]\ncommand = \"writ\"\nargs = [\"wrap\", \"x\"]\n[mcp_servers.s.env]\nA = \"1\"\n", false},
		"an inline table": {Codex,
			"[mcp_servers]\ns = { command = \"x\", env = { B = \"2\" } }\n",
			"[mcp_servers]\ns = { command = \"writ\", env = { B = \"2\", A = \"1\" }, args = [\"wrap\", \"x\"] }\n", true},
		"dotted keys": {Codex,
			"mcp_servers.s.command = \"x\"\nmcp_servers.s.env.B = \"2\"\n",
			"mcp_servers.s.command = \"writ\"\nmcp_servers.s.env.B = \"2\"\nmcp_servers.s.env.A = \"1\"\nmcp_servers.s.args = [\"wrap\", \"x\"]\n", true},
		"a URL with a subtable": {Codex,
			"[mcp_servers.s]\nurl = \"http://localhost\"\n[mcp_servers.s.http_headers]\n# mine\nK = \"v\"\n",
			"[mcp_servers.s]\ncommand = \"writ\"\nargs = [\"wrap\", \"http://localhost\"]\nenv = { H = \"v\" }\n# mine\n", false},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			t.Run(name, func(t *testing.T) {
				before := "\uFEFF" + strings.ReplaceAll(c.before, "\n", newline)
				f, err := read(t, c.host, before)
				Check(t, err)
				e := f.Entries[0]
				Check(t, f.Change(e.Key, e.Launch, wrapped(e.Launch)))
				Equal(t, "the text", string(f.Text()), "\uFEFF"+strings.ReplaceAll(c.after, "\n", newline))
				Check(t, f.Change(e.Key, wrapped(e.Launch), e.Launch))
				if c.exact {
					Equal(t, "the text changed back", string(f.Text()), before)
				}
			})
		}
	}
}

func TestClaudeDesktopGetsNoByteOrderMark(t *testing.T) {
	f, err := read(t, ClaudeDesktop, "\uFEFF{}")
	Check(t, err)
	Equal(t, "the text", string(f.Text()), "{}")
}

func TestFaultsAreNamedWithoutValues(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"mcpServers\": hunter2}": "line 2",
		"\xff\xfe{\x00}\x00":          "not UTF-8",
		`{"mcpServers": []}`:          "mcpServers must be an object",
		`[]`:                          "must hold an object",
	} {
		_, err := read(t, Cursor, text)
		Fails(t, err, want)
		Lacks(t, err.Error(), "hunter2")
	}
	f, err := read(t, Cursor, `{"mcpServers": {"a": {"command": "x", "args": "hunter2"}, "b": {}, "c": {"command": "x"}, "c": {"command": "y"},
		"d": {"command": "x", "command": "y"}, "good": {"url": "x", "oauth": {}}}}`)
	Check(t, err)
	for n, want := range []string{"args has the wrong type", "either a command or a url", "two entries", "duplicate"} {
		Fails(t, f.Entries[n].Err, want)
	}
	Check(t, f.Entries[4].Err)
	Equal(t, "what only the host can use", f.Entries[4].HostOnly, "oauth")
}

func TestReplaceKeepsLinksModesAndOthersChanges(t *testing.T) {
	dir := t.TempDir()
	target, link := write(t, filepath.Join(dir, "target"), "old"), filepath.Join(dir, "link")
	Check(t, os.Chmod(target, 0o640))
	Check(t, os.Symlink(target, link))
	s, err := Take(link)
	Check(t, err)
	Check(t, s.Replace([]byte("new")))
	Fails(t, s.Replace([]byte("newer")), "has changed since it was read")
	now, err := Take(target)
	Check(t, err)
	Equal(t, "the target", string(now.Text), "new")
	info, err := os.Stat(target)
	Check(t, err)
	Equal(t, "its mode", info.Mode(), 0o640)
}

func TestExpand(t *testing.T) {
	project := t.TempDir()
	write(t, filepath.Join(project, ".env"), "# mine\r\nFILED=\"from a file\"\r\n")
	env := map[string]string{"X": "secret one", "WRIT_INPUT_API_KEY": "secret two"}
	m := Machine{Home: "/home/me", Getenv: func(name string) string { return env[name] }}
	l := Launch{Args: []string{"${X}", "${env:X}", "${Y:-d}", "${input:api-key}", "${userHome}", "${input:other}", "${Y}", "$X"}}

	x, err := m.Expand(Entry{Host: VSCode, Project: project, EnvFile: "${workspaceFolder}/.env"}, l)
	Check(t, err)
	Equal(t, "args", strings.Join(x.Args, "|"), "secret one|secret one|d|secret two|/home/me|${input:other}|${Y}|$X")
	Equal(t, "missing", strings.Join(x.Missing, " "), "${Y} ${input:other}")
	Equal(t, "a message", x.Hide("bad secret+two "+x.Env["FILED"]), "bad ${input:api-key} ${FILED}")

	l.Args = []string{"${X}", "${env:X}", "$X", "${file:" + write(t, filepath.Join(project, "key"), "filed\n") + "}"}
	for host, want := range map[Host]string{
		ClaudeDesktop: "${X}|${env:X}|$X|", Zed: "${X}|${env:X}|$X|", Cline: "${X}|secret one|$X|",
		Gemini: "secret one|secret one|secret one|", Windsurf: "secret one|secret one|$X|filed",
	} {
		x, err = m.Expand(Entry{Host: host}, l)
		Check(t, err)
		Contains(t, strings.Join(x.Args, "|"), want)
	}
}

func TestLockWaitsForClaudeCodeButNotForACrash(t *testing.T) {
	l := Location{Host: ClaudeCode, Path: filepath.Join(t.TempDir(), ".claude.json")}
	Check(t, os.Mkdir(l.Path+".lock", 0o700))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	Check(t, os.Chtimes(l.Path+".lock", time.Now(), time.Now().Add(9*time.Second)))
	_, err := l.Lock(ended)
	Fails(t, err, "canceled")
	Check(t, os.Chtimes(l.Path+".lock", time.Now(), time.Now().Add(-time.Hour)))
	_, err = l.Lock(ended)
	Check(t, err)
}
