package spawn_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/mcp/spawn"
	. "writ.example/writ/internal/writtest/expect"
)

var self, _ = os.Executable()

// steps are what the test binary can do when it is started as a child. Each gets the steps that follow it.
var steps = map[string]func(rest []string){
	"echo":  func([]string) { _, _ = io.Copy(os.Stdout, os.Stdin) },
	"hang":  func([]string) { time.Sleep(2 * Patience) },
	"fail":  func([]string) { fmt.Fprint(os.Stderr, "it broke"); os.Exit(3) },
	"speak": func([]string) { fmt.Print(strings.Repeat("a", 4000)) },
	"shout": func([]string) { fmt.Fprint(os.Stderr, strings.Repeat("a", 1<<20)) },
	"env":   func([]string) { fmt.Println("\n" + strings.Join(os.Environ(), "\n")) },
	"ls":    func([]string) { fmt.Println(filepath.Glob("*")) },
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "child" {
		for n := 2; n < len(os.Args) && os.Args[n] != "("; n++ {
			steps[os.Args[n]](os.Args[n+1:])
		}
		return
	}
	os.Unsetenv("NODE_OPTIONS")
	m.Run()
}

func child(steps string) spawn.Command {
	return spawn.Command{Path: self, Args: strings.Fields("child " + steps)}
}

func start(t *testing.T, c spawn.Command, stderr io.Writer) *spawn.Process {
	t.Helper()
	p, err := spawn.Guard{}.Allowing(self).Start(c, stderr)
	Check(t, err)
	t.Cleanup(p.Stop)
	return p
}

func readAll(t *testing.T, p *spawn.Process) string {
	t.Helper()
	text, err := io.ReadAll(p.Stdout)
	Check(t, err)
	return string(text)
}

func TestStopClosesInputFirst(t *testing.T) {
	p := start(t, child("echo"), nil)
	fmt.Fprint(p.Stdin, "hello")
	var stops sync.WaitGroup
	for range 3 {
		stops.Go(p.Stop)
	}
	stops.Wait()
	Check(t, p.Err())
	Equal(t, "the output", readAll(t, p), "hello")
}

func TestLastWordsOutliveTheChild(t *testing.T) {
	var log Buffer
	p := start(t, child("speak fail"), &log)
	<-p.Done()
	Contains(t, log.String(), "it broke")
	Equal(t, "the length of the output", len(readAll(t, p)), 4000)
	if exit, ok := errors.AsType[*exec.ExitError](p.Err()); !ok || exit.ExitCode() != 3 {
		t.Fatalf("got %v, want exit status 3", p.Err())
	}
}

func TestBrokenLogDoesNotBlockTheChild(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	p := start(t, child("shout"), w)
	<-p.Done()
	Check(t, p.Err())
}

func TestStopReleasesABlockedWriter(t *testing.T) {
	t.Parallel()
	p := start(t, child("hang"), nil)
	written := make(chan error)
	go func() {
		_, err := p.Stdin.Write(make([]byte, 4<<20))
		written <- err
	}()
	p.Stop()
	Fails(t, <-written)
	Fails(t, p.Err())
}

func TestChildEnvironment(t *testing.T) {
	for name := range strings.FieldsSeq("WRIT_API_KEY PRAETOR_API_KEY COMMANDER_ACTION_GATEWAY_URL writ_url") {
		t.Setenv(name, "ours")
	}
	t.Setenv("ORDERS_TOKEN", "theirs")
	t.Setenv("TZ", "UTC")
	t.Setenv("LANG", "C")
	for _, inherit := range []bool{true, false} {
		c := child("env")
		c.Inherit, c.Env = inherit, map[string]string{"LANG": "given", "WRIT_DATA": "given"}
		env := readAll(t, start(t, c, nil))
		Contains(t, env, "\nTZ=UTC\n", "\nLANG=given\n", "\nWRIT_DATA=given\n")
		Lacks(t, env, "=ours\n", "\nLANG=C\n")
		Equal(t, "whether another secret is passed", strings.Contains(env, "ORDERS_TOKEN"), inherit)
	}
}

func TestLookupAndDirectory(t *testing.T) {
	c := child("ls")
	c.Path, c.Dir, c.Env = filepath.Base(self), t.TempDir(), map[string]string{"PATH": filepath.Dir(self)}
	Check(t, os.WriteFile(filepath.Join(c.Dir, "marker"), nil, 0o600))
	Contains(t, readAll(t, start(t, c, nil)), "marker")
}

func TestStartFailures(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(filepath.Dir(self))
	for want, c := range map[string]spawn.Command{
		"not an allowed command": {Path: "other"},
		"give its full path":     {Path: filepath.Base(self), Env: map[string]string{"PATH": "."}},
		"working directory":      {Path: self, Dir: filepath.Join(dir, "missing")},
		dir:                      {Path: filepath.Join(dir, filepath.Base(self))},
	} {
		_, err := spawn.Guard{}.Allowing(self).Start(c, nil)
		Fails(t, err, want)
	}
}
