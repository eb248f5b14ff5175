package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

func TestInitAsksTwiceForTenServersAndKeepsWhatAHostWritesMeanwhile(t *testing.T) {
	t.Parallel()
	remote := httptest.NewServer(remoteServer("key"))
	t.Cleanup(remote.Close)
	memory := realServer(t, "memory")
	script, err := filepath.Abs(filepath.Join(memory.Dir, memory.Args[1]))
	Check(t, err)
	launcher := fmt.Sprintf("#!/bin/sh\nexec node %q\n", script)
	home := workspaceWith(t, map[string]string{"first": launcher, "second": launcher, "app/.keep": ""})
	var entries []string
	for _, name := range []string{"first", "second"} {
		Check(t, os.Chmod(filepath.Join(home, name), 0o700))
		entries = append(entries, fmt.Sprintf(`%q: {"command": %q}`, name, filepath.Join(home, name)))
	}
	for n := range 8 {
		entries = append(entries, fmt.Sprintf(`"s%d": {"type": "http", "url": "%s/mcp?%[1]d", "headers": {"Authorization": "Bearer key"}}`, n, remote.URL))
	}
	own, project := filepath.Join(home, ".claude.json"), filepath.Join(home, "app", ".mcp.json")
	save := func(path, more string, entries []string) {
		Check(t, os.WriteFile(path, []byte("{"+more+`"mcpServers": {`+strings.Join(entries, ",\n")+"}}"), 0o600))
	}
	save(own, "", entries[:8])
	save(project, "", entries[8:])
	cmd := command("writ", []string{
		"HOME=" + home, "CLAUDE_CONFIG_DIR=", "CODEX_HOME=", "PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH"),
	}, "init", "--rehearse=false")
	cmd.Dir = filepath.Dir(project)

	terminal := onTerminal(t, cmd)
	terminal.answer("Do all this", "y")
	terminal.shows("Make these changes")
	entries[2] = strings.Replace(entries[2], "?0", "?edited", 1)
	save(own, `"numStartups": 2, `, entries[:8])
	Check(t, os.MkdirAll(filepath.Join(home, ".config", "writ"), 0o700))
	Check(t, os.WriteFile(filepath.Join(home, ".config", "writ", "writ.yaml"), []byte("# Mine\n"), 0o600))
	terminal.answer("Make these changes", "y")
	terminal.shows(`s0 +fault +the entry has changed`)
	terminal.shows("found 1 fault")

	Equal(t, "questions", len(regexp.MustCompile(`\? `).FindAllString(terminal.String(), -1)), 2)
	Lacks(t, terminal.String(), "@@")
	Contains(t, readFile(own), `"numStartups": 2`, entries[2])
	Equal(t, "wrapped entries", strings.Count(readFile(own)+readFile(project), `"wrap"`), 9)
	Contains(t, readFile(filepath.Join(home, ".config", "writ", "writ.yaml")), "# Mine", "mcp://first", "mcp://s7")
}
