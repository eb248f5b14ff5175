//go:build unix

package workspace_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

func TestAChangedFileKeepsItsOwner(t *testing.T) {
	w := open(t, map[string]string{"f": "old"})
	path := filepath.Join(w.Dir, "f")
	// Root can give a file away. Anyone else can give it to another of their groups.
	user, group := 1234, 1234
	if os.Getuid() != 0 {
		groups, err := os.Getgroups()
		Check(t, err)
		groups = append([]int{os.Getgid()}, groups...)
		user, group = os.Getuid(), groups[len(groups)-1]
	}
	Check(t, os.Chown(path, user, group))
	_, err := write(t, w, "f", "new")
	Check(t, err)
	info, err := os.Stat(path)
	Check(t, err)
	now := info.Sys().(*syscall.Stat_t)
	Equal(t, "the owner", [2]int{int(now.Uid), int(now.Gid)}, [2]int{user, group})
}
