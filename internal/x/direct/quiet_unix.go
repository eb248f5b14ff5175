//go:build unix

package direct

import (
	"errors"
	"net"
	"syscall"
)

const canSeeClose = true

// isQuiet reports whether the server has neither closed an idle connection nor said anything on it.
func isQuiet(socket net.Conn) (quiet bool) {
	system, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	return err == nil && raw.Read(func(fd uintptr) bool {
		var first [1]byte
		_, err := syscall.Read(int(fd), first[:])
		quiet = errors.Is(err, syscall.EAGAIN)
		return true
	}) == nil && quiet
}
