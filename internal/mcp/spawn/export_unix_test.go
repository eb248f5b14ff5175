//go:build unix

package spawn

// Running reports whether a process is alive.
func Running(pid int) bool {
	table, err := processes()
	p, found := table[pid]
	return err != nil || found && !p.zombie
}

// ParentAndGroupFromPS reads the process table as systems without /proc do.
func ParentAndGroupFromPS(pid int) (parent, group int, err error) {
	table, err := processesFromPS()
	return table[pid].parent, table[pid].group, err
}
