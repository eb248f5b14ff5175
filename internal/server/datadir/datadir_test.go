package datadir_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"writ.example/writ/internal/server/datadir"
	. "writ.example/writ/internal/writtest/expect"
)

func TestAHoldIsLostWhenItsDirectoryCannotBeSeen(t *testing.T) {
	if runtime.GOOS == "windows" {
		return // its open files cannot be deleted there
	}
	dir := filepath.Join(t.TempDir(), "data")
	hold, err := datadir.Dir(dir).Lock()
	Check(t, err)
	defer func() { Check(t, hold.Release()) }()
	Check(t, hold.Check())
	Check(t, os.RemoveAll(dir))
	Check(t, os.WriteFile(dir, nil, 0o600))
	Fails(t, hold.Check(), "out of reach", "not a directory")
}
