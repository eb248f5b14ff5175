package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/creack/pty"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/server/localgateway"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// A screen is a command's terminal.
type screen struct {
	Buffer
	t        *testing.T
	keyboard io.Writer
}

func onTerminal(t *testing.T, cmd *exec.Cmd) *screen {
	t.Helper()
	if runtime.GOOS == "windows" {
		Missing(t, "it needs a pseudo-terminal")
	}
	terminal, err := pty.Start(cmd)
	Check(t, err)
	s := &screen{t: t, keyboard: terminal}
	go func() { _, _ = io.Copy(s, terminal) }() // it ends with the command
	t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() })
	return s
}

func (s *screen) shows(pattern string) (match string) {
	s.t.Helper()
	defer func() {
		if match == "" {
			s.t.Log(s.String())
		}
	}()
	Eventually(s.t, "the terminal shows "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindString(s.String())
		return match != ""
	})
	return match
}

func (s *screen) answer(question, line string) {
	s.t.Helper()
	s.shows(question)
	fmt.Fprintln(s.keyboard, line)
}

const enrolLink = `http://localhost:\d+/console/enrol\S*#\w{26}`

func wantNotOnDisk(t *testing.T, dir, link string) {
	_, secret, _ := strings.Cut(link, "#")
	Check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		Equal(t, "the link is in "+path, strings.Contains(readFile(path), secret), false)
		return err
	}))
}

func TestServeInvitesTheFirstApproverOnATerminal(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, ""), newBrowser(t)
	serve := func() *screen { return onTerminal(t, s.writ("serve", "--listen", "127.0.0.1:0", "--config", s.config)) }
	link := serve().shows(enrolLink)
	wantNotOnDisk(t, s.data, link)
	b.person().open(link).fill("#name", "alice").click("#create").sees("Nothing is waiting", "alice")

	output(t, s.writ("stop"))
	again := serve()
	again.shows("See what waits")
	Lacks(t, again.String(), "enrol")
}

func TestInitRehearsesInTheBrowserBeforeItChangesAFile(t *testing.T) {
	t.Parallel()
	home, b := t.TempDir(), newBrowser(t)
	memory := realServer(t, "memory")
	script, err := filepath.Abs(filepath.Join(memory.Dir, memory.Args[1]))
	Check(t, err)
	hostFile, config := filepath.Join(home, ".cursor", "mcp.json"), filepath.Join(home, "config", "writ", "writ.yaml")
	before := fmt.Sprintf(`{"mcpServers": {"notes": {"command": "node", "args": [%q]}}}`, script)
	service := newSite(t, "")
	for path, text := range map[string]string{
		hostFile: before, config: readFile(service.config),
		// These stand in for the system's way of opening a browser.
		filepath.Join(home, "xdg-open"): "#!/bin/sh\ntouch \"$HOME/opened\"\n", filepath.Join(home, "open"): "#!/bin/sh\ntouch \"$HOME/opened\"\n",
	} {
		Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Check(t, os.WriteFile(path, []byte(text), 0o700))
	}
	writ := func(args ...string) *exec.Cmd {
		cmd := command("writ", []string{
			"HOME=" + home, "WRIT_DATA=" + filepath.Join(home, "data"), "XDG_CONFIG_HOME=" + filepath.Join(home, "config"),
			"PATH=" + home + string(filepath.ListSeparator) + os.Getenv("PATH"),
		}, args...)
		cmd.Dir = home
		return cmd
	}
	t.Cleanup(func() { output(t, writ("stop")) })

	terminal := onTerminal(t, writ("init", "--writes", "hold"))
	terminal.answer("Make these changes", "y")
	terminal.answer("Approve it in your browser", "")
	link := terminal.shows(enrolLink)
	Eventually(t, "a browser is opened", func() bool { _, err := os.Stat(filepath.Join(home, "opened")); return err == nil })
	wantNotOnDisk(t, home, link)
	me := b.person().open(link).click("#create").sees("This is a rehearsal", "Your decision")
	Equal(t, "the host's file", readFile(hostFile), before)
	me.click("#approve").sees("Succeeded", localgateway.UserName()+" approved with a passkey")
	terminal.shows("Restart your hosts")
	Contains(t, readFile(hostFile), `"wrap"`)

	// Alone on their own gateway, they can also undo.
	address := output(t, writ("console"))
	agent := &Caller{T: t, Key: strings.TrimSpace(readFile(filepath.Join(home, "data", "agent.key"))), URL: func() string { return strings.TrimSuffix(address, "/console/") }}
	a := agent.Propose(Order("order-0001", 5)).Action(action.AwaitingApproval)
	me.open(address + "actions/" + a.RunID).click("#approve").sees("Ask to undo").click("#undo").sees("to undo an earlier write").click("#approve").sees("Succeeded")
	Equal(t, "deletions", service.orders.Orders()[0].Deletions, 1)
}
