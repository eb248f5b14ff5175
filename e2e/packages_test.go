package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

const packagedVersion = "1.2.3-test"

// An outsider runs programs in an empty directory, with an npm cache of its own and no registry.
type outsider struct {
	t   *testing.T
	dir string
}

func newOutsider(t *testing.T, programs ...string) *outsider {
	t.Parallel()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, "put "+program+" on PATH: Debian or conda-forge has it")
		}
	}
	return &outsider{t, t.TempDir()}
}

func (o *outsider) path(parts ...string) string { return filepath.Join(o.dir, filepath.Join(parts...)) }

func (o *outsider) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = o.dir
	cmd.Env = append(cleanEnvironment(), "WRIT_DATA="+o.path("data"), "npm_config_cache="+o.path("npm-cache"), "npm_config_prefix="+o.path("global"),
		"npm_config_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
	return cmd
}

func (o *outsider) run(program string, args ...string) string {
	o.t.Helper()
	return output(o.t, o.command(program, args...))
}

func (o *outsider) wantTools(program string, args ...string) {
	o.t.Helper()
	h := startHost(o.t, o.command(program, args...))
	h.initialize("2025-06-18")
	Equal(o.t, "the last tool", Field(h.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), "result.tools.7.name"), "commander_action_evidence")
	Check(o.t, h.in.Close())
	Check(o.t, h.cmd.Wait())
}

// wantWorking tries both commands in dir, and checks that the quick hook has come with them.
func (o *outsider) wantWorking(dir string) {
	o.t.Helper()
	Contains(o.t, o.run(filepath.Join(dir, "writ"), "demo"), "receipt")
	o.wantTools(filepath.Join(dir, "commander-mcp-server"))
	Check(o.t, os.MkdirAll(o.path(".codex"), 0o700))
	dryRun := o.command(filepath.Join(dir, "writ"), "init", "--dry-run")
	dryRun.Env = append(dryRun.Env, "HOME="+o.dir)
	Contains(o.t, output(o.t, dryRun), "writ-hook codex")
}

// release runs the real configuration for this machine only, and without the flags that would miss Go's build cache.
func (o *outsider) release() (dist string) {
	text, err := os.ReadFile("../.goreleaser.yaml")
	Check(o.t, err)
	config, dist := string(text), o.path("dist")
	for old, replacement := range map[string]string{
		"goos: [linux, darwin, windows]": "goos: [" + runtime.GOOS + "]", "goarch: [amd64, arm64]": "goarch: [" + runtime.GOARCH + "]",
		"env: [CGO_ENABLED=0]": "", "flags: [-trimpath]": "",
	} {
		Contains(o.t, config, old)
		config = strings.ReplaceAll(config, old, replacement)
	}
	config += fmt.Sprintf("\ndist: %q\nsnapshot: {version_template: %s}\n", dist, packagedVersion)
	Check(o.t, os.WriteFile(o.path("goreleaser.yaml"), []byte(config), 0o600))
	for _, cmd := range []*exec.Cmd{
		o.command("goreleaser", "release", "--snapshot", "--config", o.path("goreleaser.yaml")),
		o.command("node", "packaging/npm/pack.js", dist),
	} {
		cmd.Dir = ".."
		output(o.t, cmd)
	}
	return dist
}

func TestPackages(t *testing.T) {
	builder := newOutsider(t, "goreleaser", "node", "npm")
	dist, platform := builder.release(), builder.run("node", "--print", "process.platform + '-' + process.arch")
	tarball := filepath.Join(dist, "commander-mcp-server-"+packagedVersion+"-"+platform+".tgz")

	t.Run("archive", func(t *testing.T) {
		o := newOutsider(t, "tar", "sha256sum")
		check := o.command("sha256sum", "--check", "checksums.txt")
		check.Dir = dist
		Contains(t, output(t, check), ".tar.gz: OK", ".tgz: OK")
		o.run("tar", "-xzf", filepath.Join(dist, fmt.Sprintf("writ_%s_%s_%s.tar.gz", packagedVersion, runtime.GOOS, runtime.GOARCH)))
		o.wantWorking(o.dir)
		Contains(t, o.run("ls", "completions"), "writ.bash", "writ.zsh", "writ.fish", "writ.ps1")
	})
	t.Run("deb", func(t *testing.T) { testDeb(t, filepath.Join(dist, "writ_1.2.3~test_"+runtime.GOARCH+".deb")) })
	t.Run("npx", func(t *testing.T) { newOutsider(t).wantTools("npx", "-y", "file:"+tarball) })
	t.Run("npm", func(t *testing.T) {
		o := newOutsider(t)
		o.run("npm", "install", "--global", "--ignore-scripts", tarball)
		o.wantWorking(o.path("global", "bin"))
		writ := o.path("global", "bin", "writ")
		Equal(t, "the version", o.run(writ, "--version"), "writ version v"+packagedVersion)

		o.wantTransparent(writ)
		// As on Windows, and before Node.js 22.15.
		Check(t, os.WriteFile(o.path("old.cjs"), []byte("delete process.execve"), 0o600))
		o.wantTransparent("node", "--require", o.path("old.cjs"), writ)
	})
}

// wantTransparent checks that the launcher passes on arguments, exit status and signals.
func (o *outsider) wantTransparent(launcher ...string) {
	writ := func(args ...string) *exec.Cmd {
		return o.command(launcher[0], append(launcher[1:len(launcher):len(launcher)], args...)...)
	}
	wrong := writ(`two "words" $HOME`)
	said, _ := wrong.CombinedOutput()
	Contains(o.t, string(said), `unknown command "two \"words\" $HOME"`)
	Equal(o.t, "the exit status", wrong.ProcessState.ExitCode(), 1)

	for signal, want := range map[os.Signal]string{syscall.SIGTERM: "exit status 0", syscall.SIGINT: "exit status 0", syscall.SIGHUP: "signal: hangup"} {
		p := startProcess(o.t, writ("serve", "--listen", "127.0.0.1:0")).awaitServing(o.t)
		Check(o.t, p.Process.Signal(signal))
		<-p.ended // which takes the binary's end too, since it holds the log open
		Equal(o.t, "the end after "+signal.String(), p.ProcessState.String(), want)
	}
}

// testDeb unpacks the package, and so makes no account and installs no service.
func testDeb(t *testing.T, deb string) {
	o := newOutsider(t, "dpkg-deb", "systemd-analyze", "bash")
	o.run("dpkg-deb", "--raw-extract", deb, "root")
	root := o.path("root")
	o.wantWorking(root + "/usr/bin")
	Equal(t, "the version", o.run(root+"/usr/bin/writ", "--version"), "writ version v"+packagedVersion)
	Contains(t, o.run("cat", "root/DEBIAN/conffiles"), "/etc/writ/writ.yaml", "/etc/writ/environment")
	Contains(t, o.run("ls", "-l", "root/etc/writ/environment"), "-rw-------")
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		o.run("sh", "-n", "root/DEBIAN/"+script)
	}
	Contains(t, o.run("bash", "-c", ". root/usr/share/bash-completion/completions/writ && complete -p writ"), "__start_writ")
	Contains(t, o.run(root+"/usr/bin/writ", "__complete", "appr"), "approve")

	unit := strings.NewReplacer("/usr/bin/", root+"/usr/bin/", "/etc/", root+"/etc/", "/var/", root+"/var/").Replace(o.run("cat", "root/usr/lib/systemd/system/writ.service"))
	Contains(t, unit, "\nUser=writ\n")
	Check(t, os.WriteFile(o.path("writ.service"), []byte(unit), 0o644))
	complaints, err := o.command("systemd-analyze", "verify", "--man=no", o.path("writ.service")).CombinedOutput()
	Lacks(t, string(complaints), "writ.service")
	Check(t, err)
	o.run("systemd-analyze", "security", "--offline=true", "--threshold=20", o.path("writ.service"))

	start := regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(unit)[1]
	service := o.command("sh", "-c", "exec "+start)
	service.Env = append(service.Env, "WRIT_SERVE_FLAGS=--listen 127.0.0.1:0")
	startProcess(t, service).awaitServing(t)
}

// The package's build step is the go install that a Go user runs in a clone, so this covers both.
func TestInstallFromGit(t *testing.T) {
	o := newOutsider(t, "git", "npm")
	checkout, err := filepath.Abs("..")
	Check(t, err)
	o.run("git", "init", "--bare", "writ.git")
	git := []string{"--git-dir", o.path("writ.git"), "--work-tree", checkout, "-c", "user.name=test", "-c", "user.email=test@writ.example", "-c", "commit.gpgSign=false"}
	o.run("git", append(git, "add", "--all")...)
	o.run("git", append(git, "commit", "--message", "The files as they are now")...)

	o.run("npm", "install", "--global", "git+file://"+o.path("writ.git"))
	o.wantWorking(o.path("global", "bin"))
}
