package hostconfig_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "writ.example/writ/internal/host/hostconfig"
	. "writ.example/writ/internal/writtest/expect"
)

// survey makes a machine with these files. In them @ stands for its root, which is also the home directory.
func survey(t *testing.T, files map[string]string) (s *Survey, project string) {
	root := t.TempDir()
	for name, text := range files {
		write(t, filepath.Join(root, name), strings.ReplaceAll(text, `"@`, `"`+filepath.ToSlash(root)))
	}
	project = filepath.Join(root, "app")
	return Machine{OS: "linux", Root: root, Home: root, Dir: project, Getenv: func(string) string { return "" }}.Survey(), project
}

const (
	managed  = "etc/claude-code/managed-settings.json"
	settings = ".claude/settings.json"
)

func TestWhatKeepsAHostFromStartingAnEntry(t *testing.T) {
	command, remote := Launch{Command: "node", Args: []string{"${DIR:-.}/s.js"}}, Launch{URL: "https://MCP.example.com./api"}
	for _, c := range []struct {
		host       Host
		launch     Launch
		file, text string
		want       string
	}{
		{ClaudeCode, command, "etc/claude-code/managed-mcp.json", `{}`, "loads only"},
		{ClaudeCode, command, managed, `{"strictPluginOnlyCustomization": ["mcp"]}`, "only plugins'"},
		{ClaudeCode, command, ".claude.json", `{"projects": {"@/app": {"disabledMcpServers": ["s"]}}}`, "disabledMcpServers"},
		{ClaudeCode, command, ".claude.json", `{"projects": {"@/other": {"disabledMcpServers": ["s"]}}}`, ""},
		{ClaudeCode, command, "app/.claude/settings.local.json", `{"disabledMcpjsonServers": ["s"]}`, "disabledMcpjsonServers"},
		{ClaudeCode, command, settings, `{"deniedMcpServers": [7, {"serverCommand": ["node", "./s.js"]}]}`, "deniedMcpServers"},
		{ClaudeCode, command, settings, `{"deniedMcpServers": [{"serverCommand": ["node"]}]}`, ""},
		{ClaudeCode, remote, settings, `{"deniedMcpServers": [{"serverUrl": "*://*.example.com"}]}`, "deniedMcpServers"},
		{ClaudeCode, remote, settings, `{"deniedMcpServers": [{"serverUrl": "https://mcp.example.com/API"}]}`, ""},
		{ClaudeCode, command, managed, `{"allowedMcpServers": []}`, "allowedMcpServers"},
		{ClaudeCode, command, managed, `{"allowedMcpServers": [{"serverName": "s"}, {"serverUrl": "https://x"}]}`, ""},
		{ClaudeCode, remote, "etc/claude-code/managed-settings.d/1.json", `{"allowedMcpServers": [{"serverName": "s"}, {"serverUrl": "https://x"}]}`, "allowedMcpServers"},
		{Cursor, command, managed, `{"allowedMcpServers": []}`, ""},
		{Copilot, command, "etc/github-copilot/managed-settings.json", `{"deniedMcpServers": [{"serverName": "s"}]}`, "deniedMcpServers"},
		{Copilot, command, ".copilot/settings.json", "\uFEFF// mine\n{\"disabledMcpServers\": [\"s\",]}", "disabledMcpServers"},
		{Gemini, command, ".gemini/mcp-server-enablement.json", `{"s": {"enabled": false}}`, "it is off"},
		{Gemini, command, ".gemini/settings.json", `{"mcp": {"excluded": ["s"]}}`, "excluded"},
		{Gemini, command, "etc/gemini-cli/settings.json", `{"mcp": {"allowed": ["t"]}}`, "allowed"},
		{Gemini, command, "app/.gemini/settings.json", `{"mcp": {"allowed": ["s"]}}`, ""},
	} {
		s, project := survey(t, map[string]string{c.file: c.text})
		got := s.Off(Location{Host: c.host, Project: project}, Entry{Host: c.host, Key: []string{"s"}, Project: project, Launch: c.launch})
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s with %s: got %q, want %q", c.host, c.text, got, c.want)
		}
	}
}

func TestAnAllowListCanRuleOutTheWrappedEntry(t *testing.T) {
	e := Entry{Host: ClaudeCode, Key: []string{"s"}, Launch: Launch{Command: "node"}}
	files := map[string]string{managed: `{"allowedMcpServers": [{"serverCommand": ["node"]}]}`}
	s, _ := survey(t, files)
	Equal(t, "what is wrong as it is", s.Off(Location{}, e), "")
	Contains(t, s.Objection(e, Launch{Command: "writ"}), "would not start it behind Writ", "managed-settings.json")

	files[settings] = `{"allowedMcpServers": [{"serverCommand": ["writ"]}]}`
	s, _ = survey(t, files)
	Equal(t, "the objection once the user allows it", s.Objection(e, Launch{Command: "writ"}), "")
	files[managed] = `{"allowManagedMcpServersOnly": true, ` + files[managed][1:]
	s, _ = survey(t, files)
	Contains(t, s.Objection(e, Launch{Command: "writ"}), "would not start it")
}

func TestServersThatOthersProvideAreFound(t *testing.T) {
	one := func(list, name string) string { return `{"` + list + `": {"` + name + `": {"command": "x"}}}` }
	s, _ := survey(t, map[string]string{
		".config/Claude/Claude Extensions/bundle/manifest.json": "{}",
		"etc/claude-code/managed-mcp.json":                      one("mcpServers", "fixed"),
		managed:                                                 one("managedMcpServers", "given"),
		".claude/plugins/installed_plugins.json":                `{"plugins": {"p@m": [{"installPath": "@/p"}], "q@m": [{"installPath": "@/q"}]}}`,
		"p/.mcp.json":                                           `{"bare": {"command": "x"}}`,
		"p/.claude-plugin/plugin.json":                          one("mcpServers", "inline"),
		"q/.claude-plugin/plugin.json":                          `{"mcpServers": ["./.mcp.json", "./more.json"]}`,
		"q/.mcp.json":                                           "{",
		"q/more.json":                                           one("mcpServers", "named"),
		".claude.json":                                          `{"claudeAiMcpEverConnected": ["claude.ai Mail"]}`,
		".codex/plugins/cache/m/p/1/.mcp.json":                  one("mcpServers", "codex"),
		"etc/gemini-cli/settings.json":                          one("mcpServers", "system"),
		".gemini/extensions/e/gemini-extension.json":            one("mcpServers", "extension"),
		".copilot/installed-plugins/m/p/mcp.json":               one("mcpServers", "copilot"),
	})
	var names []string
	for _, p := range s.Provided {
		if names = append(names, p.Name()); p.Name() == "" {
			Fails(t, p.Err, "not valid JSON")
		}
	}
	Equal(t, "the servers", strings.Join(names, ","),
		"bundle,fixed,given,plugin:p:bare,plugin:p:inline,,plugin:q:named,claude.ai Mail,codex,system,extension,github-mcp-server,copilot")
}
