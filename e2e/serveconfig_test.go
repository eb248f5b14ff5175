package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"writ.example/writ/internal/layout"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// denying returns a configuration that can be told by the rule which denies every call.
func denying(rule string) string {
	return fmt.Sprintf("policy: {rules: [{name: %s, when: 'true', effect: deny}]}\n", rule)
}

// dirWithConfig returns a new directory with a writ.yaml.
func dirWithConfig(t *testing.T, config string) string {
	dir := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(dir, "writ.yaml"), []byte(config), 0o600))
	return dir
}

func (l *laptop) writeOwnConfig(config string) (path string) {
	path = filepath.Join(string(l.data), "..", "..", "config", "writ", "writ.yaml")
	Check(l.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(l.t, os.WriteFile(path, []byte(config), 0o600))
	return path
}

func (l *laptop) serveIn(dir string, flags ...string) *exec.Cmd {
	cmd := command("writ", l.env, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Dir = dir
	return cmd
}

// serveOnce starts a gateway, and stops it.
func (l *laptop) serveOnce(dir string, flags ...string) {
	l.t.Helper()
	startProcess(l.t, l.serveIn(dir, flags...)).awaitServing(l.t)
	l.stop()
}

func (l *laptop) stop() { output(l.t, command("writ", l.env, "stop")) }

// answer returns what a host's call gets, from the gateway that runs or else the one that it starts.
func (l *laptop) answer() string {
	host := startWrap(l.t, wrapCommand(l.env, mcptest.NewServer(l.t)))
	defer host.Close()
	return host.Greet("{}").Call("write", "{}")
}

func (l *laptop) refusesToServeIn(dir string) string {
	l.t.Helper()
	p := startProcess(l.t, l.serveIn(dir))
	<-p.serving
	Equal(l.t, "where it serves", p.url, "")
	return p.log.String()
}

func TestANearbyFileDoesNotTakeOverADataDirectory(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ ownFile, hosts, forgets bool }{
		"hosts, and a file of the user's":   {ownFile: true, hosts: true},
		"hosts, and no file":                {hosts: true},
		"a file, and no host opened so far": {ownFile: true},
		"a directory from before":           {ownFile: true, hosts: true, forgets: true},
	} {
		t.Run(name, func(t *testing.T) {
			l, clone := newLaptop(t), dirWithConfig(t, denying("the-clones"))
			if c.ownFile {
				l.writeOwnConfig(denying("my-own"))
			}
			if c.hosts {
				output(t, command("writ", l.env, "actions", "list"))
			}
			if c.forgets {
				Check(t, os.Remove(l.data.Path(layout.ConfigRecord)))
			}
			Contains(t, l.refusesToServeIn(clone), "and not by "+filepath.Join(clone, "writ.yaml"), "--config writ.yaml")
			if c.ownFile {
				Contains(t, l.answer(), "my-own")
			}
		})
	}
}

func TestADataDirectoryTakesAnotherFileByConsentOrByName(t *testing.T) {
	t.Parallel()
	l, clone := newLaptop(t), dirWithConfig(t, denying("the-clones"))
	own := l.writeOwnConfig(denying("my-own"))
	for _, c := range []struct{ says, want string }{{"", "my-own"}, {"y", "the-clones"}} {
		terminal := onTerminal(t, l.serveIn(clone))
		terminal.answer("Take it from now on", c.says)
		terminal.shows("serving at")
		Contains(t, l.answer(), c.want)
		l.stop()
	}
	Contains(t, l.answer(), "the-clones")
	l.serveOnce(clone) // nobody is asked again

	l.serveOnce(clone, "--config", own)
	Contains(t, l.answer(), "my-own")
	l.refusesToServeIn(clone)
}

func TestAFreshDataDirectoryTakesTheNearbyFileAndKeepsToIt(t *testing.T) {
	t.Parallel()
	l, elsewhere := newLaptop(t), t.TempDir()
	// Neither keys nor a gateway that had no file and did nothing make it any less fresh.
	l.serveOnce(elsewhere)
	output(t, command("writ", l.env, "keys", "create", "agent", "--role", "agent"))
	mine := dirWithConfig(t, denying("the-projects")+"skills: skills\n")
	Check(t, os.Mkdir(filepath.Join(mine, "skills"), 0o700))
	l.serveOnce(mine)

	l.writeOwnConfig(denying("my-own"))
	Contains(t, l.answer(), "the-projects")
	p := startProcess(t, l.serveIn(elsewhere)).awaitServing(t)
	Contains(t, l.answer(), "the-projects")
	if workDir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.Process.Pid)); err == nil {
		Equal(t, "where its servers start", workDir, mine)
	}
	l.refusesToServeIn(dirWithConfig(t, denying("the-clones")))
	l.stop()

	// A directory that was last used before directories remembered is known by the file's text.
	Check(t, os.Remove(l.data.Path(layout.ConfigRecord)))
	l.serveOnce(mine)

	Check(t, os.Remove(filepath.Join(mine, "writ.yaml")))
	Contains(t, l.refusesToServeIn(elsewhere), "is gone", layout.ConfigRecord)
	Contains(t, l.answer(), "is gone", "was not sent")
	Check(t, os.Remove(l.data.Path(layout.ConfigRecord)))
	Contains(t, l.answer(), "my-own")
}

func TestCommandsReadTheFileThatTheDirectoryRemembers(t *testing.T) {
	t.Parallel()
	l, project := newLaptop(t), dirWithConfig(t, denying("the-projects"))
	l.serveOnce(project)
	l.writeOwnConfig("policy: [")
	check := command("writ", l.env, "policy", "check")
	check.Dir = t.TempDir()
	Contains(t, output(t, check), filepath.Join(project, "writ.yaml"))
}
