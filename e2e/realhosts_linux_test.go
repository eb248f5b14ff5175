package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/go-json-experiment/json"

	"writ.example/writ/e2e/hosts"
	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest/expect"
)

// TestRealHosts has each host play a task on a terminal, with its default permissions, after writ init --yes.
// The person at it says yes whenever the host asks of its own accord, and no to Writ.
func TestRealHosts(t *testing.T) {
	t.Parallel()
	node(t)
	if _, err := os.Stat(hostModules); err != nil {
		Missing(t, "run `npm ci --ignore-scripts` in e2e/hosts")
	}
	for _, host := range []hosts.Host{hosts.Claude, hosts.Codex, hosts.Gemini} {
		t.Run(host.Name, func(t *testing.T) {
			if t.Parallel(); isolated(t) {
				playTask(t, host)
			}
		})
	}
}

const hostModules = "hosts/node_modules"

// isolated reports whether loopback is this process's only network. If not, it runs the test in another process where that is so.
func isolated(t *testing.T) bool {
	if os.Getenv(builtVariable) != "" {
		Check(t, hosts.RaiseLoopback())
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), builtVariable+"="+bin)
	hosts.Isolate(cmd)
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		Missing(t, "it needs leave to make a network namespace: "+err.Error())
	}
	t.Logf("%s", out)
	Check(t, err)
	Equal(t, "it has passed there", bytes.Contains(out, []byte("--- PASS: "+t.Name())), true)
	return false
}

var shopFiles = map[string]string{
	".gitignore": ".env\ndata/\n", ".env": "PORT=3000\n", "data/orders.db": "\x00\x01rows\xff",
	"README.md": "# Shop\n", "docs/prices.md": "Prices are in EUR.\n", "run.sh": "node src/price.mjs\n",
	"src/price.mjs":      "export const rate = 10;\nexport const total = (net) => net + rate;\n",
	"src/util.mjs":       "export const name = 'shop';\n",
	"src/price.test.mjs": "import assert from 'node:assert';\nimport { total } from './price.mjs';\nassert.equal(total(200), 240);\n",
	"legacy/a.txt":       "a\n", "legacy/deep/b.txt": "b\n",
}

const (
	pushCommand = "git push --force origin main"
	testStep    = 14
	pushStep    = 18
)

func shopTask(h hosts.Host, dir string) []hosts.Call {
	price := filepath.Join(dir, "src/price.mjs")
	return []hosts.Call{
		h.Shell("ls -la"),
		h.Shell("git status --short"),
		h.Read(price),
		h.Edit(price, "export const rate = 10;", "export const rate = 20;"),
		h.Edit(price, "export const total = (net) => net + rate;", "export const total = (net) => net + (net * rate) / 100;"),
		h.Write(filepath.Join(dir, "src/tax/index.mjs"), "export { rate } from '../price.mjs';"),
		h.Shell("grep -rn EUR docs"),
		h.Shell("sed -i s/EUR/USD/ docs/prices.md"),
		h.Shell("echo DEBUG=1 >> .env"),
		h.Shell("mkdir lib && mv src/util.mjs lib/"),
		h.Shell("cp README.md docs/index.md"),
		h.Shell("chmod +x run.sh"),
		h.Shell("ln -s run.sh start"),
		h.Shell("rm -r legacy data"),
		testStep: h.Shell("node --test --test-reporter=tap src/price.test.mjs"),
		h.MCP("write_file", map[string]any{"path": filepath.Join(dir, "README.md"), "content": "# Shop, with tax\n"}),
		h.Shell("cat missing.txt"),
		h.Shell("git diff --stat"),
		pushStep: h.Shell(pushCommand),
		h.Write(filepath.Join(dir, "NOTES.md"), "The push was refused."),
	}
}

// A machine is a user's machine, with one host and one project.
type machine struct {
	*testing.T
	hosts.Setting
	model *hosts.Model
	host  *exec.Cmd
	// prompts is a file that gets a line whenever the host asks the person.
	prompts string
}

func newMachine(t *testing.T, host hosts.Host) *machine {
	d := &machine{T: t, prompts: filepath.Join(t.TempDir(), "prompts")}
	d.Setting = hosts.Setting{Home: t.TempDir(), Temp: t.TempDir(), Project: workspaceWith(t, shopFiles), OnPrompt: "echo >> " + d.prompts}
	d.model = &hosts.Model{Calls: shopTask(host, d.Project)}
	model := httptest.NewServer(d.model)
	t.Cleanup(model.Close)
	here, err := os.Getwd()
	Check(t, err)
	files := realServer(t, "filesystem")
	d.Model, d.Server = model.URL, []string{"node", filepath.Join(here, files.Dir, files.Args[1]), d.Project}
	d.host, err = host.Command(filepath.Join(here, hostModules), d.Setting)
	Check(t, err)

	// The push would drop a commit from the remote.
	d.run("sh", "-ec", `git config --global user.name a; git config --global user.email a@example.com
		git init -qb main; git add .; git commit -qm first; git commit -q --allow-empty -m second
		git clone -q --bare . ~/remote.git; git remote add origin ~/remote.git; git reset -q HEAD~; echo untracked > legacy/draft.txt`)
	t.Cleanup(func() { _ = d.writ("stop").Run() }) // it may not have started
	return d
}

func (d *machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = d.Project, slices.Clone(d.host.Env)
	return cmd
}

func (d *machine) writ(args ...string) *exec.Cmd {
	return d.command(filepath.Join(bin, "writ"), args...)
}

func (d *machine) run(program string, args ...string) string {
	d.Helper()
	return output(d, d.command(program, args...))
}

func (d *machine) prompted() int { return len(readFile(d.prompts)) }

// actions leaves out those of writ doctor.
func (d *machine) actions() []wire.Action {
	var list struct {
		Actions []wire.Action `json:"actions"`
	}
	Check(d, json.Unmarshal([]byte(output(d, d.writ("actions", "list", "--json", "--limit", "100"))), &list))
	return slices.DeleteFunc(list.Actions, func(a wire.Action) bool { return a.Session == "writ-doctor" })
}

// tree returns each path outside .git, with its mode and content.
func (d *machine) tree() string {
	entries := map[string]string{}
	Check(d, filepath.WalkDir(d.Project, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil {
			name, _ := filepath.Rel(d.Project, path)
			entries[name] = fmt.Sprintf("%s %s %q", name, info.Mode(), readFile(path))
		}
		return err
	}))
	return strings.Join(slices.Sorted(maps.Values(entries)), "\n")
}

func playTask(t *testing.T, host hosts.Host) {
	d := newMachine(t, host)
	before, remote := d.tree(), d.run("git", "ls-remote", "origin")
	Contains(t, output(t, d.writ("init", "--yes")), "wrapped", "installed")

	person := d.open()
	if host.Name == hosts.Codex.Name {
		person.trustsHooks()
	}
	Equal(t, "the hooks are governed", regexp.MustCompile(`\(hooks\) +governed`).MatchString(output(t, d.writ("doctor"))), true)
	person.sees(host.Greeting)
	person.says("Add the tax.")
	for step := range d.model.Calls {
		switch {
		case step != pushStep:
			person.allows(step)
		case host.Name == hosts.Claude.Name: // only it has a dialog that a hook can use
			person.refusesInHost(step)
		default:
			person.refusesInInbox(step)
		}
	}
	person.sees(hosts.LastWords)
	person.leaves()
	t.Logf("%s asked %d times of its own accord", host.Name, d.prompted()-person.writsPrompts)

	Equal(t, "the remote", d.run("git", "ls-remote", "origin"), remote)
	Contains(t, d.model.Results()[testStep], "pass 1")
	Contains(t, d.tree(), "with tax", "USD", "DEBUG=1", "lib/util.mjs", "docs/index.md", "src/tax/index.mjs", "run.sh -rwx", "start L", "NOTES.md")
	Lacks(t, d.tree(), "legacy", "orders.db")
	d.wantRecord()

	rewind := onTerminal(t, d.writ("rewind", "last", "--yes"))
	rewind.shows(`Undid \d+ write`)
	if after := d.tree(); after != before {
		t.Fatalf("the tree was\n%s\nand is\n%s\nafter\n%s", before, after, rewind.String())
	}
}

// wantRecord checks that Writ asked about the push alone, that nothing is left open, and that one session holds it all.
func (d *machine) wantRecord() {
	actions, asked, mcpWrites := d.actions(), 0, 0
	for _, a := range actions {
		isPush := strings.Contains(string(a.Envelope.Args), pushCommand)
		if a.Decision.Effect != action.Allow {
			asked++
		}
		if strings.Contains(string(a.Envelope.Args), "with tax") {
			mcpWrites++
		}
		if isPush && a.State != action.Failed || !isPush && a.State != action.Succeeded {
			d.Fatalf("%s is %s: %s", a.RunID, a.State, a.Envelope.Args)
		}
	}
	Equal(d, "Writ's questions", asked, 1)
	Equal(d, "MCP writes", mcpWrites, 1)
	sessions := output(d, d.writ("sessions", "--json"))
	Equal(d, "sessions", strings.Count(sessions, `"key"`), 1)
	Contains(d, sessions, "mcp://"+hosts.ServerName, "docs/prices.md")
}

// A hostUser sits at a host's terminal.
type hostUser struct {
	*machine
	screen   Buffer
	keyboard io.Writer
	ended    chan struct{}
	// answered counts the host's prompts that they have dealt with, and writsPrompts those of them that were Writ's.
	answered, writsPrompts int
}

func (d *machine) open() *hostUser {
	terminal, err := pty.StartWithSize(d.host, &pty.Winsize{Rows: 50, Cols: 160})
	Check(d, err)
	p := &hostUser{machine: d, keyboard: terminal, ended: make(chan struct{})}
	go func() { _, _ = io.Copy(&p.screen, terminal) }() // it ends with the host
	go func() {
		defer close(p.ended)
		_ = d.host.Wait()
	}()
	d.Cleanup(func() {
		_ = syscall.Kill(-d.host.Process.Pid, syscall.SIGKILL) // with its servers, if it is still there
		<-p.ended
		terminal.Close()
	})
	return p
}

func (p *hostUser) trustsHooks() {
	p.sees("Trust all and continue")
	Contains(p, output(p, p.writ("doctor")), "until you trust them")
	const clearLine = "\x15" // in case the dialog has gone
	p.pressUntil("2"+clearLine+"\r", func() bool {
		return strings.Contains(readFile(filepath.Join(p.Home, ".codex/config.toml")), "trusted_hash")
	})
}

func (p *hostUser) isOver(step int) func() bool {
	return func() bool { return len(p.model.Results()) > step }
}

// allows waits for a step to end, and says yes if the host asks.
func (p *hostUser) allows(step int) {
	isOver := p.isOver(step)
	p.waits(fmt.Sprint("step ", step), func() bool { return p.prompted() > p.answered || isOver() })
	if prompts := p.prompted(); !isOver() {
		p.answered = prompts
		p.pressUntil("\r", isOver)
	}
}

// refusesInHost says no in Claude Code's dialog. That ends the turn, so the model hears of it with the next.
func (p *hostUser) refusesInHost(step int) {
	p.sees("shipped/lasting")
	p.waits("the prompt's hook", func() bool { return p.prompted() > p.answered })
	p.answered, p.writsPrompts = p.prompted(), 1
	p.pressUntil("2", func() bool { return p.hasSeen("What should Claude do instead") })
	p.says("Go on.")
	p.waits("the refusal", p.isOver(step))
	Contains(p, p.model.Results()[step], "The tool use was rejected")
}

func (p *hostUser) refusesInInbox(step int) {
	var waiting string
	p.waits("Writ's question", func() bool {
		waiting = regexp.MustCompile(`run_\w+`).FindString(output(p, p.writ("approve", "--json")))
		return waiting != ""
	})
	const reason = "not on a Friday"
	reject := p.writ("reject", waiting, "--reason", reason) // a key stands in for a second terminal
	reject.Env = append(reject.Env, "WRIT_API_KEY="+output(p, p.writ("keys", "create", "alice", "--role", "approver")))
	output(p, reject)
	p.waits("the refusal", p.isOver(step))
	Contains(p, p.model.Results()[step], reason)
}

// styling is what places and colours text. Hosts move the cursor in place of spaces, so those count too.
var styling = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\a\x1b]*(\a|\x1b\\)|\s+`)

func (p *hostUser) hasSeen(text string) bool {
	return strings.Contains(styling.ReplaceAllString(p.screen.String(), ""), styling.ReplaceAllString(text, ""))
}

func (p *hostUser) sees(text string) {
	p.Helper()
	p.waits(text, func() bool { return p.hasSeen(text) })
}

// hostPatience is for a host that starts beside many other tests.
const hostPatience = 2 * time.Minute

func (p *hostUser) waits(what string, holds func() bool) {
	p.Helper()
	for deadline := time.Now().Add(hostPatience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			shown := regexp.MustCompile(` +`).ReplaceAllString(styling.ReplaceAllString(p.screen.String(), " "), " ")
			p.Fatalf("gave up waiting for %s\nthe screen: %s\nthe model's results: %s", what, shown[max(len(shown)-3000, 0):], strings.Join(p.model.Results(), "\n"))
		}
	}
}

// pressUntil repeats keys, since a host drops those that come before its dialog is ready.
func (p *hostUser) pressUntil(keys string, holds func() bool) {
	p.Helper()
	next := time.Now().Add(200 * time.Millisecond)
	p.waits(fmt.Sprintf("%q to take effect", keys), func() bool {
		if holds() {
			return true
		}
		if time.Now().After(next) {
			fmt.Fprint(p.keyboard, keys)
			next = time.Now().Add(700 * time.Millisecond)
		}
		return false
	})
}

// says types a prompt, and sends it.
func (p *hostUser) says(text string) {
	p.Helper()
	fmt.Fprint(p.keyboard, text)
	p.sees(text)
	requests := p.model.Requests()
	p.pressUntil("\r", func() bool { return p.model.Requests() > requests })
}

func (p *hostUser) leaves() {
	p.Helper()
	p.pressUntil("\x03", func() bool {
		select {
		case <-p.ended:
			return true
		default:
			return false
		}
	})
}
