package hostconfig

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

// machineWith returns a machine whose home holds some files, and whose working directory is app/sub below it.
func machineWith(t *testing.T, files func(home string) map[string]string) Machine {
	home := t.TempDir()
	for name, text := range files(home) {
		Check(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		Check(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	return Machine{OS: "linux", Home: home, Root: home, Dir: filepath.Join(home, "app", "sub"), Getenv: func(string) string { return "" }}
}

func TestOnlyWritsServersCountAsGoverned(t *testing.T) {
	const wrapped, bare = `{"command": "/bin/writ", "args": ["wrap", "--", "x"]}`, `{"command": "x"}`
	m := machineWith(t, func(home string) map[string]string {
		return map[string]string{
			".claude.json": `{"mcpServers": {"my.notes": ` + wrapped + `, "bare": ` + bare + `, "shadowed": ` + wrapped + `, "here": ` + wrapped + `,
				"own": {"command": "commander-mcp-server"}, "hosted": {"url": "http://localhost:7/mcp/servers/a"}, "root": {"url": "http://127.0.0.1:7/mcp"},
				"port": {"url": "http://localhost:77/mcp/servers/a"}, "path": {"url": "http://localhost:7/mcpx"}},
				"projects": {"/elsewhere": {"mcpServers": {"my.notes": ` + bare + `, "far": ` + wrapped + `}},
				` + strconv.Quote(filepath.Join(home, "app")) + `: {"mcpServers": {"here": ` + bare + `}}}}`,
			"app/.mcp.json":         `{"mcpServers": {"shadowed": ` + bare + `, "shared": ` + wrapped + `}}`,
			".codex/config.toml":    "[mcp_servers.my-files]\ncommand = 'writ'\nargs = ['mcp']\n",
			".gemini/settings.json": `{"mcpServers": {"notes": ` + wrapped + `}}`, "app/sub/.gemini/settings.json": "{",
		}
	})
	for call, want := range map[[2]string]bool{
		{"claude", "my.notes"}: true, {"claude", "my_notes"}: true, {"claude", "own"}: true, {"claude", "shared"}: true,
		{"claude", "hosted"}: true, {"claude", "root"}: true, {"claude", "port"}: false, {"claude", "path"}: false,
		{"claude", "bare"}: false, {"claude", "shadowed"}: false, {"claude", "here"}: false, {"claude", "far"}: false, {"claude", "unknown"}: false,
		{"codex", "my_files"}: true, {"codex", "my_notes"}: false, {"gemini", "notes"}: false,
	} {
		Equal(t, call[0]+" "+call[1], m.governs(call[0], call[1], []string{"", "http://127.0.0.1:7/"}), want)
	}
}

func TestSettingsFilesAreTheUsersAndTheProjects(t *testing.T) {
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"} {
		t.Setenv(name, "")
	}
	m := machineWith(t, func(string) map[string]string { return map[string]string{"app/.git/HEAD": ""} })
	files := SettingsFiles(m.Home, m.Dir)
	for _, dir := range []string{".", "app", "app/sub"} {
		for _, name := range []string{".claude/settings.json", ".codex/config.toml", ".codex/hooks.json", ".gemini/settings.json"} {
			Equal(t, dir+"/"+name, slices.Contains(files, filepath.Join(m.Home, dir, name)), true)
		}
	}
}
