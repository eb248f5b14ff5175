package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/spawn"
	"writ.example/writ/internal/server/datadir"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func TestRealServersWithBothClients(t *testing.T) {
	modules, err := filepath.Abs(filepath.Join("node", "node_modules", "@modelcontextprotocol"))
	Check(t, err)
	script := func(name string) string { return filepath.Join(modules, "server-"+name, "dist", "index.js") }
	for _, door := range []string{"wrap", "hosted"} {
		for _, client := range []string{"sdk", "client"} {
			t.Run(door+"/"+client, func(t *testing.T) {
				t.Parallel()
				host, work := node(t, "real-servers.mjs"), t.TempDir()
				s := newSite(t, fmt.Sprintf(`policy: {rules: [{name: everything, when: 'destination == "mcp://everything"', effect: allow}]}
servers:
  filesystem: {command: node, args: [%q, %q]}
  memory: {command: node, args: [%q], env: {MEMORY_FILE_PATH: %q}}
  everything: {command: node, args: [%q], writes: [trigger-long-running-operation]}
`, script("filesystem"), work, script("memory"), filepath.Join(work, "memory.jsonl"), script("everything")))
				host.Env = append(host.Env, "DOOR="+door, "CLIENT="+client, "WORK="+work, "GATEWAY="+s.start().awaitServing(t).url,
					"AGENT_KEY="+s.key("agent", "agent"), "APPROVER_KEY="+s.key("alice", "approver"))
				output(t, host)
			})
		}
	}
}

const allowAll = `policy: {rules: [{name: all, when: "true", effect: allow}]}` + "\n"

// A wrapped is a running writ wrap.
type wrapped struct {
	*mcptest.Host
	*process
}

func startWrap(t *testing.T, cmd *exec.Cmd) wrapped {
	t.Helper()
	in, err := cmd.StdinPipe()
	Check(t, err)
	fromWrap, out, err := os.Pipe()
	Check(t, err)
	defer out.Close()
	cmd.Stdout = out
	return wrapped{process: startProcess(t, cmd), Host: mcptest.NewStdioHost(t, in, fromWrap)}
}

func wrapCommand(env []string, server *mcptest.Server) *exec.Cmd {
	return command("writ", append(env, spawn.AllowedCommands+"="+filepath.Base(server.Command[0])), append([]string{"wrap", "--name", "scripted", "--"}, server.Command...)...)
}

// stall has the server hold each write until release is called.
func stall(t *testing.T, server *mcptest.Server) (arrived <-chan struct{}, release func()) {
	reached, released := make(chan struct{}, 16), make(chan struct{})
	server.On("write", func(call *mcptest.Request) {
		reached <- struct{}{}
		<-released
		call.Text("finished")
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return reached, release
}

const lookupRecipe = `recipes: {write: {lookup: {tool: read, args: args, applied: 'result.content[0].text == "1"'}}}`

// countingServer returns one whose read says how many writes have reached it.
func countingServer(t *testing.T) *mcptest.Server {
	server := mcptest.NewServer(t)
	server.On("read", func(call *mcptest.Request) { call.Text(fmt.Sprint(len(server.Received("write")))) })
	return server
}

func TestKilledWrapLeavesAWriteThatIsLookedUpAndNeverResent(t *testing.T) {
	t.Parallel()
	server := countingServer(t)
	g := New(t, allowAll+"servers: {scripted: {timeout: 500ms, "+lookupRecipe+"}}\n")
	env := []string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Agent.Key}
	arrived, _ := stall(t, server)
	first := startWrap(t, wrapCommand(env, server))
	first.Greet("{}").StartCall("write", "{}")
	<-arrived
	first.kill()
	g.Agent.Reach(g.Agent.Do("GET", "/v1/actions", nil).Text("actions.0.runId"), action.Unknown)

	Contains(t, startWrap(t, wrapCommand(env, server)).Greet("{}").Call("write", "{}"), "a lookup has confirmed")
	Equal(t, "writes", len(server.Received("write")), 1)
}

func TestKilledGatewayLeavesAHostedWriteThatIsLookedUpAndNeverResent(t *testing.T) {
	t.Parallel()
	server := countingServer(t)
	s := newSite(t, fmt.Sprintf("%sservers: {scripted: {url: %q, %s}}\n", allowAll, server.URL, lookupRecipe))
	key := s.key("agent", "agent")
	arrived, _ := stall(t, server)
	first := s.start().awaitServing(t)
	mcptest.NewHTTPHost(t, first.url+"/mcp/servers/scripted", key).Greet("{}").StartCall("write", "{}")
	<-arrived
	first.kill()

	Contains(t, mcptest.NewHTTPHost(t, s.start().awaitServing(t).url+"/mcp/servers/scripted", key).Greet("{}").Call("write", "{}"), "a lookup has confirmed")
	Equal(t, "writes", len(server.Received("write")), 1)
}

func TestWrapLetsAWriteFinishBeforeItEnds(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	g := New(t, allowAll)
	arrived, release := stall(t, server)
	w := startWrap(t, wrapCommand([]string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Agent.Key}, server))
	w.Greet("{}").StartCall("write", "{}")
	<-arrived
	w.Close()
	if runtime.GOOS != "windows" {
		Check(t, w.Process.Signal(syscall.SIGTERM))
	}
	a := g.Agent.Do("GET", "/v1/actions", nil).Text("actions.0.runId")
	g.Agent.Do("GET", "/v1/actions/"+a+"?wait=300ms", nil).Action(action.Running)
	release()
	<-w.ended
	Equal(t, "the exit status", w.ProcessState.ExitCode(), 0)
	g.Agent.Get(a).Action(action.Succeeded)
}

func TestWrapWithTheGatewayDown(t *testing.T) {
	t.Parallel()
	server := mcptest.NewServer(t)
	w := startWrap(t, command("writ", []string{"WRIT_URL=" + ClosedURL(t), "WRIT_API_KEY=key", "TOKEN=t0ken"}, "wrap", "--bearer-from", "TOKEN", server.URL))
	Contains(t, Field(w.Greet("{}").Call("write", "{}"), "result.content.0.text"), "ACTION_GATEWAY_REQUIRED", "was not sent")
	Equal(t, "writes", len(server.Received("write")), 0)
	Equal(t, "the server's credential", server.Received("initialize")[0].Header.Get("Authorization"), "Bearer t0ken")
}

// A laptop has no gateway running, and no key.
type laptop struct {
	t    *testing.T
	env  []string
	data datadir.Dir
}

func newLaptop(t *testing.T) *laptop {
	home := t.TempDir()
	l := &laptop{t: t, data: datadir.Dir(filepath.Join(home, "data", "writ")), env: []string{"XDG_DATA_HOME=" + filepath.Join(home, "data"), "XDG_CONFIG_HOME=" + filepath.Join(home, "config")}}
	t.Cleanup(func() { output(t, command("writ", l.env, "stop")) })
	return l
}

func (l *laptop) starts() int {
	log, _ := os.ReadFile(l.data.Path("gateway.log"))
	return strings.Count(string(log), "Writ is serving")
}

func (l *laptop) running() bool {
	inUse, err := l.data.InUse()
	Check(l.t, err)
	return inUse
}

func TestManyHostsStartOneGatewayThatHandsOverAndLeaves(t *testing.T) {
	t.Parallel()
	l, server := newLaptop(t), mcptest.NewServer(t)
	var hosts []wrapped
	for range 6 {
		hosts = append(hosts, startWrap(t, wrapCommand(l.env, server)))
		hosts[len(hosts)-1].Greet("{}").StartCall("read", "{}")
	}
	for _, host := range hosts {
		Contains(t, host.Take("id", "2"), "done")
	}
	log, err := os.ReadFile(l.data.Path("gateway.log"))
	Check(t, err)
	Lacks(t, string(log), "another gateway")
	Equal(t, "starts", l.starts(), 1)

	binary, err := os.ReadFile(hosts[0].Path)
	Check(t, err)
	newer := command("writ", l.env, "actions", "list")
	newer.Path = filepath.Join(t.TempDir(), filepath.Base(hosts[0].Path))
	syscall.ForkLock.RLock() // a child forked meanwhile would hold the file open, and keep it from running
	err = os.WriteFile(newer.Path, binary, 0o700)
	syscall.ForkLock.RUnlock()
	Check(t, err)
	output(t, newer)
	Contains(t, hosts[0].Call("read", "{}"), "done")
	Equal(t, "starts", l.starts(), 2)

	for _, host := range hosts {
		host.Close()
	}
	Eventually(t, "the gateway leaves", func() bool { return !l.running() })
}

func TestAGatewayWhoseDirectoryHasGoneStops(t *testing.T) {
	if runtime.GOOS == "windows" {
		return // its open files cannot be deleted there
	}
	t.Parallel()
	l, server := newLaptop(t), mcptest.NewServer(t)
	config := filepath.Join(string(l.data), "..", "..", "config", "writ", "writ.yaml")
	Check(t, os.MkdirAll(filepath.Dir(config), 0o700))
	Check(t, os.WriteFile(config, []byte(allowAll), 0o600))
	gateway := startProcess(t, command("writ", l.env, "serve", "--listen", "127.0.0.1:0")).awaitServing(t)
	host := startWrap(t, wrapCommand(l.env, server)).Greet("{}")
	Contains(t, host.Call("write", `{"n":1}`), "done")

	Check(t, os.RemoveAll(string(l.data)))
	output(t, command("writ", l.env, "actions", "list"))
	Eventually(t, "the gateway says why it stops", func() bool { return strings.Contains(gateway.log.String(), "has been deleted, moved or replaced") })
	<-gateway.ended
	Equal(t, "the exit status", gateway.ProcessState.ExitCode(), 1)

	Contains(t, host.Call("write", `{"n":2}`), "was not sent") // the new gateway has yet to see the server's tools
	Contains(t, host.Call("write", `{"n":2}`), "done")
	listed := output(t, command("writ", l.env, "actions", "list"))
	Contains(t, listed, `{"n":2}`)
	Lacks(t, listed, `{"n":1}`)
	Equal(t, "writes", len(server.Received("write")), 2)
	Equal(t, "starts", l.starts(), 1)
}

func TestServeTakesOverFromTheLocalGateway(t *testing.T) {
	t.Parallel()
	l, server := newLaptop(t), mcptest.NewServer(t)
	own := filepath.Join(string(l.data), "..", "..", "config", "writ", "writ.yaml")
	other := filepath.Join(t.TempDir(), "writ.yaml")
	Check(t, os.MkdirAll(filepath.Dir(own), 0o700))
	Check(t, os.WriteFile(own, nil, 0o600))
	Check(t, os.WriteFile(other, []byte("policy: {rules: [{name: no-reads, when: 'tool == \"read\"', effect: deny}]}"), 0o600))
	host := startWrap(t, wrapCommand(l.env, server))
	Contains(t, host.Greet("{}").Call("read", "{}"), "done")

	Contains(t, refusal(t, command("writ", l.env, "serve", "--config", other+".missing")), "missing")
	Equal(t, "it outlives a serve that cannot start", l.running(), true)

	p := startProcess(t, command("writ", l.env, "serve", "--listen", "127.0.0.1:0", "--config", other)).awaitServing(t)
	Contains(t, host.Call("read", "{}"), "no-reads")
	Equal(t, "starts in the background", l.starts(), 1)
	Eventually(t, "it says which rules are left out", func() bool { return strings.Contains(p.log.String(), "The rules in "+own+" do not apply") })
}

func TestLocalGatewayStaysForAnUnfinishedAction(t *testing.T) {
	t.Parallel()
	l, server := newLaptop(t), mcptest.NewServer(t)
	cmd := wrapCommand(l.env, server)
	cmd.Args = slices.Insert(cmd.Args, 2, "--wait", "0s")
	w := startWrap(t, cmd)
	Contains(t, w.Greet("{}").Call("write", "{}"), "AWAITING_APPROVAL")
	w.Close()
	time.Sleep(11 * time.Second) // longer than an idle one lingers
	Equal(t, "it runs", l.running(), true)
}
