package local

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"writ.example/writ/internal/mcp/spawn"
)

// reapFlag makes this program a command's parent, to which its orphans fall. A daemon leaves
// the command's process group, and could otherwise go on writing long after its grant.
const reapFlag = "--reap-orphans-of"

func reaped(c spawn.Command) (spawn.Command, error) {
	path, err := c.Find()
	c.Path, c.Args = "/proc/self/exe", slices.Concat([]string{reapFlag, path}, c.Args)
	return c, err
}

// This is an init so that no program which has the local tools can lack it.
func init() {
	if len(os.Args) < 3 || os.Args[1] != reapFlag {
		return
	}
	status, err := reap(os.Args[2:])
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "the command was not started:", err)
		os.Exit(126)
	case status.Signaled():
		os.Exit(128 + int(status.Signal()))
	}
	os.Exit(status.ExitStatus())
}

// reap runs a command, and then kills all that it has left behind.
func reap(command []string) (status syscall.WaitStatus, _ error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return status, err
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	child, err := syscall.ForkExec(command[0], command, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return status, err
	}
	go func() {
		// The command has had the signal too. We have two seconds before we are killed ourselves.
		<-stop
		time.Sleep(time.Second)
		killChildren()
	}()
	for ended := 0; ended != child; {
		ended, _ = syscall.Wait4(-1, &status, 0, nil) // with a child, it can only be interrupted
	}
	for {
		ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return status, nil
		}
		if ended == 0 {
			killChildren()
			_, _ = syscall.Wait4(-1, nil, 0, nil) // its children are then ours
		}
	}
}

func killChildren() {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc") // we were started from there
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		// After the name, which may hold anything, come the state and the parent.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == self {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}
