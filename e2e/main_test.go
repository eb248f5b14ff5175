// Package e2e tests the built binaries, as users and real MCP clients meet them.
package e2e

import (
	"bufio"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// bin is the directory of the built binaries.
var bin string

// builtVariable passes bin to a test that runs in a process of its own.
const builtVariable = "WRIT_TEST_BUILT"

func TestMain(m *testing.M) {
	mcptest.Main()
	os.Exit(buildAndRun(m))
}

func buildAndRun(m *testing.M) int {
	if bin = os.Getenv(builtVariable); bin != "" {
		return m.Run()
	}
	var err error
	if bin, err = os.MkdirTemp("", "writ-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	// Node.js starts sooner with what its earlier runs have compiled.
	if err := os.Setenv("NODE_COMPILE_CACHE", filepath.Join(bin, "compiled")); err != nil {
		panic(err)
	}
	if out, err := exec.Command("go", "build", "-o", bin+string(filepath.Separator), "../cmd/...").CombinedOutput(); err != nil {
		fmt.Printf("go build: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// command runs a built binary without the developer's own settings.
func command(name string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(bin, name), args...)
	if cmd.Env = cleanEnvironment(); name == "commander-mcp-server" { // its commands' snapshots go there
		cmd.Env = append(cmd.Env, "WRIT_DATA="+filepath.Join(bin, "data"))
	}
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

var ownSetting = regexp.MustCompile(`^(WRIT_|PRAXA_|AURA_|PRAETOR_|COMMANDER_|NODE_ENV=|XDG_|OTEL_|CLAUDE_CONFIG_DIR=|CODEX_HOME=|GEMINI_CLI_HOME=)`)

func cleanEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), ownSetting.MatchString)
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

// A process is a running writ serve.
type process struct {
	*exec.Cmd
	url string
	log Buffer
	// serving is closed once url is set, or the process has ended.
	serving, ended chan struct{}
}

var servingAt = regexp.MustCompile(`serving at (\S+)`)

func startProcess(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: cmd, serving: make(chan struct{}), ended: make(chan struct{})}
	stderr, err := p.StderrPipe()
	Check(t, err)
	Check(t, p.Start())
	go func() {
		defer close(p.ended)
		announce := sync.OnceFunc(func() { close(p.serving) })
		defer announce()
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			fmt.Fprintln(&p.log, lines.Text())
			if match := servingAt.FindStringSubmatch(lines.Text()); match != nil {
				p.url = match[1]
				announce()
			}
		}
		_ = p.Wait()
	}()
	t.Cleanup(p.kill)
	return p
}

func (p *process) awaitServing(t testing.TB) *process {
	t.Helper()
	if <-p.serving; p.url == "" {
		t.Fatalf("the gateway did not start:\n%s", p.log.String())
	}
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.ended
}

// A site is a data directory and a configuration, in front of the order service.
type site struct {
	t            testing.TB
	data, config string
	orders       *orders.Service
	env          []string
}

func newSite(t testing.TB, rules string, settings ...string) *site {
	t.Helper()
	dir := t.TempDir()
	s := &site{t: t, data: filepath.Join(dir, "data"), config: filepath.Join(dir, "writ.yaml"), orders: orders.New()}
	service := httptest.NewServer(s.orders)
	t.Cleanup(service.Close)
	Check(t, os.WriteFile(s.config, []byte(rules+orders.Connector(service.URL, settings...)), 0o600))
	return s
}

func (s *site) writ(args ...string) *exec.Cmd {
	return command("writ", append([]string{"WRIT_DATA=" + s.data}, s.env...), args...)
}

func (s *site) start(flags ...string) *process {
	s.t.Helper()
	return startProcess(s.t, s.writ(append([]string{"serve", "--listen", "127.0.0.1:0", "--config", s.config}, flags...)...))
}

func (s *site) key(name, role string) string {
	s.t.Helper()
	return output(s.t, s.writ("keys", "create", name, "--role", role))
}

// node returns a command that runs a script of the node directory, or skips the test.
func node(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	const install = "install Node.js 22 or later, and run `npm ci` in e2e/node"
	if _, err := os.Stat(filepath.Join("node", "node_modules")); err != nil {
		Missing(t, install)
	}
	if err := exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)").Run(); err != nil {
		Missing(t, install)
	}
	cmd := exec.Command("node", args...)
	cmd.Dir, cmd.Env = "node", append(cleanEnvironment(), "BIN="+bin)
	return cmd
}
