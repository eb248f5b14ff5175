//go:build unix

package spawn

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// watch ends its own process group when its input closes, which the kernel sees to however Writ dies. A parent-death
// signal would reach only the child, and only on Linux. It is told the child's ID, since a child such as timeout(1)
// founds a group of its own.
const watch = `trap '' HUP INT PIPE TERM TSTP TTIN TTOU; echo; read child; read _
for signal in TERM KILL; do kill -s $signal -- -$child; kill -s $signal 0; sleep 2; done`

// A tree is the child's process group, and the groups that its descendants have founded. One goroutine uses it.
type tree struct {
	child    *os.Process
	watcher  *exec.Cmd // leads the child's group, so its ID cannot be reused while we signal it
	lifeline io.Writer // the watcher's input, which stays open until it is reaped
	sentinel int       // the watcher's process ID, or 0 without one
	groups   map[int]bool
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	t := &tree{}
	// An image without a shell gets no watcher. There Writ is the first process, whose death ends all the others.
	if err := t.startWatcher(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("start its watcher: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: t.sentinel}
	if err := cmd.Start(); err != nil {
		t.dismissWatcher()
		return nil, err
	}
	t.child, t.groups = cmd.Process, map[int]bool{cmd.Process.Pid: true}
	if t.watcher != nil {
		t.groups[t.sentinel] = true
		fmt.Fprintln(t.lifeline, cmd.Process.Pid)
	}
	return t, nil
}

// startWatcher runs before the child starts, so that there is no moment at which our death would orphan it.
func (t *tree) startWatcher() error {
	watcher := exec.Command("/bin/sh", "-c", watch, "writ-watcher")
	watcher.Dir, watcher.Env = "/", []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watcher.StdinPipe()
	if err != nil {
		return err
	}
	ready, err := watcher.StdoutPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		return err
	}
	t.watcher, t.lifeline, t.sentinel = watcher, lifeline, watcher.Process.Pid
	if _, err = ready.Read(make([]byte, 1)); err != nil {
		t.dismissWatcher()
	}
	return err
}

func (t *tree) dismissWatcher() {
	if t.watcher != nil {
		_ = t.watcher.Process.Kill()
		_ = t.watcher.Wait()
	}
}

// end asks the tree to exit, kills what does not, and waits until it is gone.
func (t *tree) end() {
	defer t.dismissWatcher()
	gone := func() bool { return !t.survey() }
	if !gone() {
		t.signal(syscall.SIGTERM)
		eventually(gone)
	}
	t.signal(syscall.SIGKILL) // even if it seems gone: a survey can miss a process in the middle of a fork
	eventually(gone)
}

func (t *tree) signal(signal syscall.Signal) {
	for group := range t.groups {
		_ = syscall.Kill(-group, signal)
	}
	if signal == syscall.SIGKILL {
		_ = t.child.Kill() // wherever it has moved
	}
}

// survey brings the groups up to date, and reports whether anything but the watcher may still run in them.
func (t *tree) survey() bool {
	table, err := processes()
	if err != nil {
		return true
	}
	for grown := true; grown; {
		grown = false
		for pid, p := range table {
			if p.group == pid && !t.groups[pid] && t.groups[table[p.parent].group] {
				t.groups[pid], grown = true, true
			}
		}
	}
	running := false
	occupied := map[int]bool{} // the ID of an empty group may go to a stranger
	for pid, p := range table {
		if t.groups[p.group] {
			occupied[p.group] = true
			running = running || pid != t.sentinel && !p.zombie
		}
	}
	t.groups = occupied
	return running
}
