//go:build unix

package e2e

import (
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// Launchers such as socat and systemd start a server that way.
func TestWrapAnswersWholeOnOneSocketForInputAndOutput(t *testing.T) {
	t.Parallel()
	server, long := mcptest.NewServer(t), strings.Repeat("x", 4<<20)
	server.On("read", func(call *mcptest.Request) { call.Text(long) })
	g := New(t, "")
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	syscall.ForkLock.RUnlock()
	Check(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "host"), os.NewFile(uintptr(pair[1]), "wrap")
	defer ours.Close()
	defer theirs.Close()
	host, err := net.FileConn(ours)
	Check(t, err)

	cmd := wrapCommand([]string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Agent.Key}, server)
	cmd.Stdin, cmd.Stdout = theirs, theirs
	startProcess(t, cmd)
	Equal(t, "the result is whole", strings.Contains(mcptest.NewStdioHost(t, host, host).Greet("{}").Call("read", "{}"), long), true)
}
