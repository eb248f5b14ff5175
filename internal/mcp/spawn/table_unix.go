//go:build unix

package spawn

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
)

// An entry is a row of the system's process table.
type entry struct {
	parent, group int
	zombie        bool // dead, though in a container nobody may ever reap it
}

// processes returns the process table by process ID.
func processes() (map[int]entry, error) {
	if runtime.GOOS == "linux" {
		return processesFromProc()
	}
	return processesFromPS()
}

func processesFromProc() (map[int]entry, error) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		return nil, err
	}
	dirs, err := os.ReadDir("/proc")
	table := map[int]entry{}
	for _, dir := range dirs {
		if _, err := strconv.Atoi(dir.Name()); err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + dir.Name() + "/stat") // it may have exited since
		// The process's name comes first, in parentheses, and may contain anything.
		addRow(table, dir.Name()+string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	}
	return table, err
}

func processesFromPS() (map[int]entry, error) {
	ps := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "stat=", "-o", "ppid=", "-o", "pgid=")
	ps.Env = []string{}
	rows, err := ps.Output()
	table := map[int]entry{}
	for row := range strings.Lines(string(rows)) {
		addRow(table, row)
	}
	return table, err
}

// addRow reads an ID, a state, a parent and a group. Kernel threads have group 0, which to kill(2) means our own.
func addRow(table map[int]entry, row string) {
	var pid, parent, group int
	var state string
	if _, err := fmt.Sscan(row, &pid, &state, &parent, &group); err == nil && group > 0 {
		table[pid] = entry{parent: parent, group: group, zombie: strings.HasPrefix(state, "Z")}
	}
}
