package notify

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

func TestTheBusIsFoundWithoutTheDesktopsVariables(t *testing.T) {
	dir, err := os.MkdirTemp("", "run") // the path of a socket must be short
	Check(t, err)
	defer os.RemoveAll(dir)
	defer func(usual string) { runtimeDirs = usual }(runtimeDirs)
	runtimeDirs = dir
	Check(t, os.WriteFile(filepath.Join(dir, "notify-send"), []byte("#!/bin/sh\necho \"bus=$DBUS_SESSION_BUS_ADDRESS.\" >&2\nexit 1\n"), 0o700))
	t.Setenv("PATH", dir)
	for _, name := range DesktopVariables {
		t.Setenv(name, "")
	}
	wantBus := func(want string) {
		t.Helper()
		got, _ := url.PathUnescape(TryDesktop(t.Context()).Error())
		if got != errNoDesktop.Error()+": notify-send said: bus="+want+"." || FindsDesktop(os.Getenv) != (want != "") {
			t.Errorf("got %q, want the bus %q", got, want)
		}
	}
	wantBus("")

	socket := filepath.Join(dir, strconv.Itoa(os.Getuid()), "bus")
	Check(t, os.Mkdir(filepath.Dir(socket), 0o700))
	listener, err := net.Listen("unix", socket)
	Check(t, err)
	defer listener.Close()
	wantBus("unix:path=" + socket)
	t.Setenv(busVariable, "unix:abstract=given")
	wantBus("unix:abstract=given")
}
