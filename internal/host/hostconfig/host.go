// Package hostconfig finds, reads and edits the files in which MCP hosts list their servers.
// An edit changes the bytes of the settings concerned and no others.
package hostconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// A Host is a program that starts MCP servers. The value is its name as people write it.
type Host string

// The hosts whose files are known.
const (
	ClaudeDesktop Host = "Claude Desktop"
	ClaudeCode    Host = "Claude Code"
	Cursor        Host = "Cursor"
	VSCode        Host = "VS Code"
	Codex         Host = "Codex"
)

func (h Host) serversKey() string {
	switch h {
	case VSCode:
		return "servers"
	case Codex:
		return "mcp_servers"
	default:
		return "mcpServers"
	}
}

func (h Host) syntax() *syntax {
	if h == Codex {
		return &tomlSyntax
	}
	return &jsonSyntax
}

// InProject spells a path below the project's directory so that it holds in every checkout.
func (h Host) InProject(path string) string {
	path = filepath.ToSlash(path)
	switch h {
	case Cursor, VSCode:
		return "${workspaceFolder}/" + path
	case ClaudeCode:
		return "${CLAUDE_PROJECT_DIR:-.}/" + path
	default:
		return "./" + path
	}
}

// A Location is one host's file.
type Location struct {
	Host Host   `json:"host"`
	Path string `json:"path"`
	// Project is the directory that the file belongs to. It is empty for a user's own file.
	Project string `json:"project,omitempty"`
}

// A Machine is what decides where the files are, and what their placeholders stand for.
type Machine struct {
	OS     string // as in runtime.GOOS
	Home   string
	Dir    string // the working directory
	Getenv func(name string) string
}

// Find returns the files that exist, the user's own first. A file with several names is returned once.
func (m Machine) Find() []Location {
	var found []Location
	var seen []os.FileInfo
	for _, l := range append(m.userFiles(), m.projectFiles()...) {
		info, err := os.Stat(l.Path)
		switch {
		case os.IsPermission(err): // Read will say so
			found = append(found, l)
		case err == nil && !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
			found, seen = append(found, l), append(seen, info)
		}
	}
	return found
}

func (m Machine) userFiles() []Location {
	var files []Location
	add := func(host Host, path ...string) {
		files = append(files, Location{Host: host, Path: filepath.Join(path...)})
	}
	const desktopFile = "claude_desktop_config.json"
	add(ClaudeDesktop, m.configDir(), "Claude", desktopFile)
	if m.OS == "windows" {
		local := cmp.Or(m.Getenv("LOCALAPPDATA"), filepath.Join(m.Home, "AppData", "Local"))
		for _, store := range matching(filepath.Join(local, "Packages"), "Claude_*") {
			add(ClaudeDesktop, store, "LocalCache", "Roaming", "Claude", desktopFile)
		}
	}
	add(ClaudeCode, cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), m.Home), ".claude.json")
	add(Cursor, m.Home, ".cursor", "mcp.json")
	for _, edition := range []string{"Code", "Code - Insiders"} {
		user := filepath.Join(m.configDir(), edition, "User")
		add(VSCode, user, "mcp.json")
		for _, profile := range matching(filepath.Join(user, "profiles"), "*") {
			add(VSCode, profile, "mcp.json")
		}
	}
	add(Codex, cmp.Or(m.Getenv("CODEX_HOME"), filepath.Join(m.Home, ".codex")), "config.toml")
	return files
}

func (m Machine) configDir() string {
	switch m.OS {
	case "windows":
		return cmp.Or(m.Getenv("APPDATA"), filepath.Join(m.Home, "AppData", "Roaming"))
	case "darwin":
		return filepath.Join(m.Home, "Library", "Application Support")
	default:
		return cmp.Or(m.Getenv("XDG_CONFIG_HOME"), filepath.Join(m.Home, ".config"))
	}
}

// matching is [filepath.Glob] for a directory whose own name may hold brackets.
func matching(dir, pattern string) (paths []string) {
	entries, _ := os.ReadDir(dir) // most machines have no such directory
	for _, entry := range entries {
		if ok, _ := filepath.Match(pattern, entry.Name()); ok {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// projectFiles looks in the working directory, and at the top of the repository around it.
func (m Machine) projectFiles() (files []Location) {
	for _, dir := range []string{m.Dir, Repository(m.Dir)} {
		if dir != "" {
			files = append(files,
				Location{ClaudeCode, filepath.Join(dir, ".mcp.json"), dir},
				Location{Cursor, filepath.Join(dir, ".cursor", "mcp.json"), dir},
				Location{VSCode, filepath.Join(dir, ".vscode", "mcp.json"), dir},
				Location{Codex, filepath.Join(dir, ".codex", "config.toml"), dir})
		}
	}
	return files
}

// Repository returns the top of the git work tree that holds dir, or "".
func Repository(dir string) string {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}
