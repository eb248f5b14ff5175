package spawn

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// CanConfine returns why this system cannot confine a [Job], or nil.
func CanConfine() error {
	// Before version 3, Landlock lets any file be truncated.
	if version, _ := ll.LandlockGetABIVersion(); version < 3 {
		return fmt.Errorf("confining a command takes Landlock 3 (Linux 6.2), and this kernel offers version %d", max(version, 0))
	}
	return nil
}

// confineFlag makes this program confine itself and turn into a command. Go can run no code between fork and exec.
const confineFlag = "--confine-writes-to"

func confined(c Command, writable []string) (Command, error) {
	c.Path, c.Args = "/proc/self/exe", slices.Concat([]string{confineFlag}, writable, []string{"--", c.Path}, c.Args)
	return c, CanConfine()
}

// This is an init so that no program which can start a confined job can lack it.
func init() {
	if end := slices.Index(os.Args, "--"); end > 1 && end+1 < len(os.Args) && os.Args[1] == confineFlag {
		fmt.Fprintln(os.Stderr, "the command was not started:", execConfined(os.Args[2:end], os.Args[end+1:]))
		os.Exit(126)
	}
}

func execConfined(writable, command []string) error {
	const (
		writeFile = ll.AccessFSWriteFile | ll.AccessFSTruncate
		writeDir  = writeFile | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSRefer |
			ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
		// A device node would be a way to write anywhere.
		makeDevice = ll.AccessFSMakeChar | ll.AccessFSMakeBlock
	)
	err := landlock.Config{HandledAccessFS: writeDir | makeDevice}.RestrictPaths(
		landlock.PathAccess(writeDir, writable...),
		landlock.PathAccess(writeFile, "/dev/null", "/dev/zero", "/dev/full").IgnoreIfMissing(),
	)
	if err == nil {
		err = landlock.V6.BestEffort().RestrictScoped() // since Linux 6.12: no signal to any process outside
	}
	if err = cmp.Or(err, dropCapabilities()); err != nil {
		return err
	}
	return syscall.Exec(command[0], command, os.Environ())
}

// dropCapabilities leaves root only those that concern files and users. With the others it could read the keys in
// our environment, Landlock or not. It acts on this thread, to which an init is locked, and no_new_privs makes it last.
func dropCapabilities() error {
	const kept = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets = [2]unix.CapUserData{{Effective: sets[0].Effective & kept, Permitted: sets[0].Permitted & kept}}
	return unix.Capset(&header, &sets[0])
}
