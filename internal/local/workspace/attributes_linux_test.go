package workspace_test

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	. "writ.example/writ/internal/writtest/expect"
)

func TestAChangedFileKeepsItsAttributes(t *testing.T) {
	w := open(t, map[string]string{"f": "old"})
	path := filepath.Join(w.Dir, "f")
	if err := unix.Setxattr(path, "user.origin", []byte("kept"), 0); err != nil {
		Missing(t, "set TMPDIR to a file system with extended attributes")
	}
	_, err := write(t, w, "f", "new")
	Check(t, err)
	value := make([]byte, 16)
	size, err := unix.Getxattr(path, "user.origin", value)
	Check(t, err)
	Equal(t, "the attribute", string(value[:size]), "kept")
}
