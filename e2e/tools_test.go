package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestTypeScriptClientsDriveAllEightTools(t *testing.T) {
	for _, door := range []string{"commander", "writ", "http"} {
		for _, client := range []string{"sdk", "client"} {
			t.Run(door+"/"+client, func(t *testing.T) {
				t.Parallel()
				script := node(t, "action-tools.mjs")
				s := newSite(t, Rules)
				var down atomic.Bool
				s.orders.SetFault(func(r *http.Request) orders.Fault {
					if r.Method == "POST" {
						down.Store(r.PathValue("customer") == "lossy")
					}
					switch {
					case !down.Load():
						return orders.None
					case r.Method == "POST":
						return orders.DropReply
					default:
						return orders.Unavailable
					}
				})
				script.Env = append(script.Env, "DOOR="+door, "CLIENT="+client, "GATEWAY="+s.start().awaitServing(t).url,
					"AGENT_KEY="+s.key("agent", "agent"), "APPROVER_KEY="+s.key("alice", "approver"))
				output(t, script)

				taken := s.orders.Orders()
				Equal(t, "orders", len(taken), 3)
				Equal(t, "deletions of the first", taken[0].Deletions, 1)
				Equal(t, "the large one is whole", len(taken[2].Body) > 4<<20, true)
			})
		}
	}
}

func TestTypeScriptClientsUseTypedTools(t *testing.T) {
	for _, door := range []string{"writ", "http"} {
		for _, client := range []string{"sdk", "client"} {
			t.Run(door+"/"+client, func(t *testing.T) {
				t.Parallel()
				script, s := node(t, "typed-tools.mjs"), newSite(t, Rules)
				script.Env = append(script.Env, "DOOR="+door, "CLIENT="+client, "GATEWAY="+s.start().awaitServing(t).url,
					"AGENT_KEY="+s.key("agent", "agent"), "APPROVER_KEY="+s.key("alice", "approver"))
				output(t, script)
				Equal(t, "orders", len(s.orders.Orders()), 2)
			})
		}
	}
}
