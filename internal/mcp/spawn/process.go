package spawn

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// grace is how long a child gets for each step of stopping.
const grace = 2 * time.Second

// A Process is a running child and whatever it has started. Its methods are safe for concurrent use.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.Reader // stays readable to its end after the child exits

	pid  int
	stop func()
	done chan struct{}
	err  error // written before done is closed
}

// Start checks a command and starts it. The child's standard error is copied to stderr, which may be nil.
func (g Guard) Start(c Command, stderr io.Writer) (*Process, error) {
	if err := g.Check(c); err != nil {
		return nil, err
	}
	p, err := start(c, cmp.Or(stderr, io.Discard), true)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", c.Path, err)
	}
	return p, nil
}

// PID returns the child's process ID.
func (p *Process) PID() int { return p.pid }

// Done is closed once the child has exited, what it left behind has been ended, and its standard error has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err is nil until Done is closed. Then it is nil for exit status 0, and otherwise an *[exec.ExitError].
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Stop closes the child's input, then asks the tree to end, then kills it, with a short wait after each step. It
// returns when the tree is gone, and may be called again.
func (p *Process) Stop() {
	p.stop()
	<-p.done
}

// start starts a child. One that endsOnEOF gets time to do so when it is stopped.
func start(c Command, stderr io.Writer, endsOnEOF bool) (*Process, error) {
	env := c.environment(os.Environ())
	path, err := lookPath(c.Path, env.get("PATH"))
	if err != nil {
		return nil, err
	}
	if refusal := batchArguments(path, c.Args); refusal != nil { // only now is it known that npm means npm.cmd
		return nil, refusal
	}
	if _, err := os.Stat(cmp.Or(c.Dir, ".")); err != nil { // os/exec would blame the program
		return nil, fmt.Errorf("working directory: %w", err)
	}

	// The pipes are ours because those of os/exec close when the child exits, and lose its last words.
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	logR, logW, logErr := os.Pipe()
	defer closeAll(inR, outW, logW)
	cmd := exec.Command(path, c.Args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, env, inR, outW, logW
	var t *tree
	if err = errors.Join(inErr, outErr, logErr); err == nil {
		t, err = startTree(cmd)
	}
	if err != nil {
		closeAll(inW, outR, logR)
		return nil, err
	}

	exited, stopping, gone, copied := make(chan struct{}), make(chan struct{}), make(chan struct{}), make(chan struct{})
	p := &Process{
		Stdin: inW, Stdout: newOutput(outR, gone),
		pid: cmd.Process.Pid, stop: sync.OnceFunc(func() { close(stopping) }), done: make(chan struct{}),
	}
	go func() {
		defer close(exited)
		p.err = cmd.Wait()
	}()
	go func() {
		defer close(copied)
		log := newOutput(logR, gone)
		if _, err := io.Copy(stderr, log); err != nil {
			_, _ = io.Copy(io.Discard, log) // a broken log must not block the child
		}
	}()
	go func() {
		defer close(p.done)
		select {
		case <-exited:
		case <-stopping:
			t.survey() // while the child lives, its descendants can still be told from strangers
		}
		if inW.Close(); endsOnEOF {
			await(exited)
		}
		t.end()
		<-exited
		close(gone)
		await(copied)
	}()
	return p, nil
}

// lookPath finds a bare name in the child's PATH, as hosts do. [exec.LookPath] would search ours.
func lookPath(name, search string) (string, error) {
	if filepath.Base(name) != name {
		return name, nil
	}
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) { // would run whatever a project keeps under that name
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w; install it, or give its full path", exec.ErrNotFound)
}

func await(event <-chan struct{}) {
	select {
	case <-event:
	case <-time.After(grace):
	}
}

// eventually waits until something holds, or the grace period ends.
func eventually(holds func() bool) {
	for deadline := time.Now().Add(grace); !holds() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
