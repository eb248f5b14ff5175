package upstream_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/spawn"
	"writ.example/writ/internal/mcp/upstream"
	. "writ.example/writ/internal/writtest/expect"
)

func TestADirectoryCountsOnlyWhereItCanMakeADifference(t *testing.T) {
	here, there, data := t.TempDir(), t.TempDir(), t.TempDir()
	script := filepath.Join(data, "server.js")
	for _, file := range []string{script, filepath.Join(here, "own.js"), filepath.Join(there, "own.js")} {
		Check(t, os.WriteFile(file, nil, 0o600))
	}
	inFull := fmt.Sprintf(`{"path":%q}`, filepath.Join(data, "new", "a.txt"))
	for _, c := range []struct {
		args []string
		call string
		same bool
	}{
		{[]string{script, data}, `{"id":1}`, true},
		{[]string{script, "--root=" + data}, `{"id":1}`, true},
		{[]string{script, data}, inFull, true},
		{[]string{script}, inFull, true},
		{[]string{script, data}, `{"path":"a.txt"}`, false},
		{[]string{script, data}, fmt.Sprintf(`{"paths":[%q,"a.txt"]}`, script), false},
		{[]string{script}, `{"message":"it may work where it is started"}`, false},
		{[]string{script}, `{"path":"/no-such-folder/7"}`, false},
		{[]string{script, "--config", filepath.Join(data, "c.json")}, `{"id":1}`, false},
		{[]string{script, "."}, inFull, false},
		{[]string{"own.js", data}, inFull, false},
	} {
		at := func(dir string) action.Target {
			return upstream.Endpoint{Command: spawn.Command{Path: "node", Args: c.args, Dir: dir}}.Target("files")
		}
		Equal(t, fmt.Sprint("the same target for ", c.args, c.call), at(here).Same(at(there), upstream.PathsIn([]byte(c.call))), c.same)
	}
}

func TestAnAccountIsTheCredentialsAndNotTheHost(t *testing.T) {
	command, url := upstream.Endpoint{Command: spawn.Command{Path: "node"}}, upstream.Endpoint{URL: "https://example.com"}
	changes := func(e upstream.Endpoint, variable string, named ...string) bool {
		before := e.Account(named)
		t.Setenv(variable, rand.Text())
		return e.Account(named) != before
	}
	for _, variable := range []string{"PWD", "TERM_PROGRAM", "CLAUDECODE", "CLAUDE_PROJECT_DIR", "VSCODE_PID", "npm_config_prefix", "WRIT_API_KEY"} {
		Equal(t, variable+" counts", changes(command, variable), false)
	}
	for _, variable := range []string{"GITHUB_TOKEN", "AWS_PROFILE", "NPM_TOKEN"} {
		Equal(t, variable+" counts", changes(command, variable), true)
		Equal(t, variable+" counts for a URL", changes(url, variable), false)
		Equal(t, variable+" counts if it is named", changes(command, variable, variable), true)
		Equal(t, variable+" counts if another is named", changes(command, variable, "OTHER"), false)
	}
}
