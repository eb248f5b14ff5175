package localgateway

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps the gateway out of reach of the signals that end its first client.
var detached = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.DETACHED_PROCESS}
