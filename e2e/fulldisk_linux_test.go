package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// A limit on the size of files makes the gateway's writes fail as a full disk does, and needs no privilege.
func (p *process) limitFiles(t *testing.T, bytes uint64) {
	Check(t, unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

func TestAFullDiskRefusesWorkUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	s := newSite(t, Rules)
	agent := s.caller("agent", "agent")
	p := serveAt(s, agent)
	first := agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	p.limitFiles(t, 1)
	refused := agent.Propose(Order("order-0002", 5)).Refused(503, "KERNEL_UNAVAILABLE")
	Equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
	agent.Get(first.RunID).Action(action.Succeeded)
	Equal(t, "orders", len(s.orders.Orders()), 1)

	p.limitFiles(t, unix.RLIM_INFINITY)
	agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)
	Equal(t, "orders", len(s.orders.Orders()), 2)
}

func TestEveryReadThatPassesAFullDiskIsLogged(t *testing.T) {
	t.Parallel()
	// With a little room, the last reads still fit into a small file, though not into the database.
	for name, room := range map[string]uint64{"no room": 1, "a little room": 8 << 10} {
		for ending, end := range map[string]func(*testing.T, *process){
			"room again": func(t *testing.T, p *process) { p.limitFiles(t, unix.RLIM_INFINITY) },
			"stopped":    func(t *testing.T, p *process) { Check(t, p.Process.Signal(unix.SIGTERM)); <-p.ended },
			"killed":     func(_ *testing.T, p *process) { p.kill() },
		} {
			t.Run(name+", "+ending, func(t *testing.T) {
				server := mcptest.NewServer(t)
				s := newSite(t, fmt.Sprintf("servers: {scripted: {url: %q}}\n", server.URL))
				key, p := s.key("agent", "agent"), s.start().awaitServing(t)
				host := mcptest.NewHTTPHost(t, p.url+"/mcp/servers/scripted", key).Greet("{}")
				Contains(t, host.Call("read", "{}"), "done")

				p.limitFiles(t, room)
				for n := 0; strings.Contains(host.Call("read", "{}"), "done"); n++ {
					Equal(t, "reads have stopped in time", n < 100, true)
				}
				Lacks(t, host.Call("read", "{}"), "done")

				if end(t, p); ending == "room again" {
					Contains(t, host.Call("read", "{}"), "done")
				} else {
					s.start().awaitServing(t)
				}
				output(t, s.writ("stop"))
				Equal(t, "reads in the log", strings.Count(output(t, s.writ("log", "export")), `"read.decided"`), len(server.Received("read")))
			})
		}
	}
}
