//go:build unix

package localgateway

import "syscall"

// detached keeps the gateway out of reach of the signals that end its first client.
var detached = &syscall.SysProcAttr{Setsid: true}
