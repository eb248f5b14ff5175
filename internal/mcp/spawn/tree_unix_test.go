//go:build unix

package spawn_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"writ.example/writ/internal/mcp/spawn"
	. "writ.example/writ/internal/writtest/expect"
)

// The steps after a "(" are those of the process that fork or relay starts.
func init() {
	inner := func(rest []string) spawn.Command { return child(strings.Join(rest[slices.Index(rest, "(")+1:], " ")) }
	steps["pid"] = func([]string) { fmt.Println(os.Getpid()) }
	steps["deaf"] = func([]string) { signal.Ignore(syscall.SIGTERM) }
	steps["detach"] = func([]string) { _, _ = syscall.Setsid() }
	steps["polite"] = func([]string) {
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, syscall.SIGTERM)
		fmt.Println(os.Getpid())
		<-asked
		fmt.Print("goodbye")
	}
	steps["fork"] = func(rest []string) {
		cmd := exec.Command(self, inner(rest).Args...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		_ = cmd.Start()
	}
	steps["relay"] = func(rest []string) {
		if p, err := (spawn.Guard{}).Allowing(self).Start(inner(rest), nil); err == nil {
			_, _ = io.Copy(os.Stdout, p.Stdout)
		}
	}
}

// readPIDs waits until n processes have said that they are ready.
func readPIDs(t *testing.T, from io.Reader, n int) []int {
	t.Helper()
	pids := make([]int, n)
	for i := range pids {
		_, err := fmt.Fscanln(from, &pids[i])
		Check(t, err)
	}
	return pids
}

func TestStopEndsTheTree(t *testing.T) {
	for name, steps := range map[string]string{
		"both ignore SIGTERM":     "deaf pid fork hang ( deaf pid hang",
		"the child exits at once": "pid fork echo ( pid hang",
		"the grandchild detaches": "pid fork echo ( detach deaf pid hang",
		"the child detaches":      "detach pid fork hang ( pid hang",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, child(steps), nil)
			pids := readPIDs(t, p.Stdout, 2)
			watcher, err := syscall.Getpgid(p.PID())
			Check(t, err)
			p.Stop()
			Equal(t, "whether any still runs", slices.ContainsFunc(append(pids, watcher), spawn.Running), false)
		})
	}
}

func TestExitEndsTheTree(t *testing.T) {
	for _, steps := range []string{"fork echo ( polite", "detach fork echo ( polite"} {
		p := start(t, child(steps), nil)
		grandchild := readPIDs(t, p.Stdout, 1)[0]
		p.Stdin.Close()
		Equal(t, "the answer to SIGTERM", readAll(t, p), "goodbye")
		<-p.Done()
		Check(t, p.Err())
		Equal(t, "whether the grandchild runs", spawn.Running(grandchild), false)
	}
}

func TestKilledParentEndsTheTree(t *testing.T) {
	for _, steps := range []string{"deaf pid fork hang ( deaf pid hang", "detach deaf pid fork hang ( deaf pid hang"} {
		t.Run(steps, func(t *testing.T) {
			t.Parallel()
			relay := exec.Command(self, child("relay ( "+steps).Args...)
			out, err := relay.StdoutPipe()
			Check(t, err)
			Check(t, relay.Start())
			pids := readPIDs(t, out, 2)
			Check(t, relay.Process.Kill())
			Fails(t, relay.Wait(), "killed")
			Eventually(t, "the tree is gone", func() bool { return !slices.ContainsFunc(pids, spawn.Running) })
		})
	}
}

func TestEscapedDaemonDoesNotHoldTheOutputOpen(t *testing.T) {
	t.Parallel()
	p := start(t, child("fork echo speak ( detach pid hang"), nil)
	daemon := readPIDs(t, p.Stdout, 1)[0]
	defer func() { _ = syscall.Kill(daemon, syscall.SIGKILL) }()
	p.Stdin.Close()
	<-p.Done()
	Equal(t, "the length of the output", len(readAll(t, p)), 4000)
	Equal(t, "whether the daemon runs", spawn.Running(daemon), true)
}

func TestProcessTableFromPS(t *testing.T) {
	p := start(t, child("echo"), nil)
	parent, group, err := spawn.ParentAndGroupFromPS(p.PID())
	if errors.Is(err, fs.ErrNotExist) {
		Missing(t, "install procps")
	}
	Check(t, err)
	want, err := syscall.Getpgid(p.PID())
	Check(t, err)
	Equal(t, "the parent and group", [2]int{parent, group}, [2]int{os.Getpid(), want})
}
