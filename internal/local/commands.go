package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"writ.example/writ/internal/mcp/spawn"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = time.Hour
)

// A command is a program to run in the workspace.
type command struct {
	words []string
	input string
	// shown is what an approver reads, if not the words.
	shown string
	// tools are the read-only tools that a script may call.
	tools   []string
	dir     string
	timeout time.Duration
}

func program(words ...string) command { return command{words: words} }

func shellCommand(line string) command {
	if runtime.GOOS == "windows" {
		return command{words: []string{"cmd", "/d", "/c", line}, shown: line}
	}
	return command{words: []string{"sh", "-c", line}, shown: line}
}

func (c command) String() string {
	text := cmp.Or(c.shown, strings.Join(c.words, " "))
	if c.dir != "." {
		text += " in " + c.dir
	}
	return text
}

// confines reports whether commands must be confined. Only Linux can do that.
func (r *Runtime) confines() bool {
	return runtime.GOOS == "linux" && !r.options.AllowUnconfinedCommands
}

// prepare gives a command its directory and time, and refuses one that could not start, before anyone is asked.
func (r *Runtime) prepare(c command, a *arguments) (_ command, err error) {
	if a.Timeout < 0 || a.Timeout > maxTimeout.Seconds() {
		return c, fmt.Errorf("timeout is in seconds, and at most %.0f", maxTimeout.Seconds())
	}
	c.timeout = cmp.Or(time.Duration(a.Timeout*float64(time.Second)), defaultTimeout)
	if c.dir, err = r.workspace.Locate(cmp.Or(a.Workdir, a.Directory), true); err != nil {
		return c, err
	}
	if err := spawn.CanConfine(); err != nil && r.confines() {
		return c, fmt.Errorf("no command can run: %w. The user can start this server with --allow-unconfined-commands", err)
	}
	_, err = spawn.Command{Path: c.words[0]}.Find()
	return c, err
}

func (r *Runtime) running(a *arguments, commands ...command) (_ *plan, err error) {
	for n := range commands {
		if commands[n], err = r.prepare(commands[n], a); err != nil {
			return nil, err
		}
	}
	return &plan{commands: commands}, nil
}

func (r *Runtime) shell(a *arguments) (*plan, error) {
	if strings.TrimSpace(a.Command) == "" {
		return nil, errors.New("the command is empty")
	}
	return r.running(a, shellCommand(a.Command))
}

func pythonProgram() string {
	if runtime.GOOS == "windows" {
		return "python"
	}
	return "python3"
}

func (r *Runtime) python(a *arguments) (*plan, error) {
	return r.running(a, command{words: []string{pythonProgram(), "-u", "-"}, input: a.Code, shown: "Python: " + a.Code})
}

// toolchainVariables say where compilers and their libraries are. A command gets these and the basics, and so no key.
var toolchainVariables = strings.Fields(`GOPATH GOROOT GOMODCACHE GOFLAGS GOTOOLCHAIN CGO_ENABLED CARGO_HOME RUSTUP_HOME JAVA_HOME PYENV_ROOT PYENV_VERSION CONDA_PREFIX NVM_DIR`)

// run returns the command's output, also if it fails.
func (r *Runtime) run(ctx context.Context, c command) (string, error) {
	scratch, err := r.scratchDir()
	if err != nil {
		return "", err
	}
	// A confined command cannot write to the user's own caches.
	env := map[string]string{
		"TMPDIR": scratch, "TMP": scratch, "TEMP": scratch, "XDG_CACHE_HOME": filepath.Join(scratch, "cache"), "npm_config_cache": filepath.Join(scratch, "npm"),
		"TERM": "dumb", "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "false",
	}
	for _, name := range toolchainVariables {
		if value, set := os.LookupEnv(name); set {
			env[name] = value
		}
	}
	var job spawn.Job
	if job.Command, err = reaped(spawn.Command{Path: c.words[0], Args: c.words[1:], Dir: filepath.Join(r.workspace.Dir, c.dir), Env: env}); err != nil {
		return "", err
	}
	if r.confines() {
		job.Writable = []string{r.workspace.Dir, scratch}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("it was stopped at its time limit of %v", c.timeout))
	defer cancel()
	var out cappedOutput
	job.Talk = func(stdin io.WriteCloser, stdout io.Reader) {
		if c.tools != nil {
			r.serveScript(ctx, c, stdin, stdout, &out)
			return
		}
		go func() {
			_, _ = io.WriteString(stdin, c.input) // a command need not read its input
			stdin.Close()
		}()
		_, _ = io.Copy(&out, stdout) // neither end fails
	}
	err = job.Run(ctx, &out)
	return out.String(), err
}

// scratchDir returns the commands' temporary directory, which lasts as long as the runtime.
func (r *Runtime) scratchDir() (_ string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A link in its place would open what it leads to.
	if info, missing := os.Lstat(r.scratch); missing != nil || !info.IsDir() {
		r.scratch, err = os.MkdirTemp("", "writ-local-")
	}
	return r.scratch, err
}

// keptBytes is how much is kept of the start of a command's output, and how much of its end.
const keptBytes = 16 << 10

// A cappedOutput is safe for concurrent use.
type cappedOutput struct {
	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (o *cappedOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(p))
	n := min(len(p), keptBytes-len(o.head))
	o.head, o.tail = append(o.head, p[:n]...), append(o.tail, p[max(n, len(p)-keptBytes):]...)
	o.tail = slices.Delete(o.tail, 0, max(0, len(o.tail)-keptBytes))
	return len(p), nil
}

func (o *cappedOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	gap := ""
	if left := o.total - int64(len(o.head)+len(o.tail)); left > 0 {
		gap = fmt.Sprintf("\n[%d bytes of output are left out]\n", left)
	}
	return strings.ToValidUTF8(string(o.head)+gap+string(o.tail), "\uFFFD")
}
