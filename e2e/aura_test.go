package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/toolset/aura"
)

func TestTypeScriptClientsCallAllTwelveAuraTools(t *testing.T) {
	for _, c := range [][2]string{{"stdio", "sdk"}, {"stdio", "client"}, {"stdio-as-praxa", "sdk"}, {"http-key", "client"}, {"http-token", "sdk"}} {
		t.Run(c[0]+"/"+c[1], func(t *testing.T) {
			t.Parallel()
			script := node(t, "aura-tools.mjs")
			g := New(t, Rules)
			g.UseSkills(Rules, OrderSkill)
			script.Env = append(script.Env, "DOOR="+c[0], "CLIENT="+c[1], "GATEWAY="+g.URL, "AGENT_KEY="+g.Agent.Key, "AGENT_TOKEN="+g.Agent.Token("").Key)
			answers := output(t, script)
			for _, contract := range aura.Contracts() {
				Conforms(t, contract.OperationID, Field(answers, contract.OperationID))
			}
			g.WantOrders(1)
		})
	}
}

// A crashingSite holds each write at the service, so that the gateway can be killed while it waits for the reply.
type crashingSite struct {
	*site
	process      *process
	agent, alice *Caller
	arrived      chan string
	gate         atomic.Pointer[chan struct{}]
}

func newCrashingSite(t *testing.T) *crashingSite {
	s := &crashingSite{site: newSite(t, Rules+UndoRule), arrived: make(chan string, 16)}
	s.gate.Store(new(make(chan struct{})))
	t.Cleanup(func() { close(*s.gate.Load()) })
	s.orders.SetFault(func(r *http.Request) orders.Fault {
		if gate := *s.gate.Load(); r.Method != http.MethodGet {
			s.arrived <- r.Method + " " + r.PathValue("customer") + r.PathValue("id")
			<-gate
		}
		return orders.None
	})
	caller := func(name, role string) *Caller {
		return &Caller{T: t, Key: s.key(name, role), URL: func() string { return s.process.url }}
	}
	s.agent, s.alice = caller("agent", "agent"), caller("alice", "approver")
	s.process = s.start().awaitServing(t)
	return s
}

// crashDuring waits for the given requests, kills the gateway, lets the service apply them, and starts another.
func (s *crashingSite) crashDuring(requests ...string) {
	s.t.Helper()
	var got []string
	for range requests {
		Eventually(s.t, fmt.Sprint(requests, " have arrived"), func() bool { return len(s.arrived) > 0 })
		got = append(got, <-s.arrived)
	}
	slices.Sort(got)
	Equal(s.t, "the requests", strings.Join(got, ", "), strings.Join(requests, ", "))
	s.process.kill()
	close(*s.gate.Swap(new(make(chan struct{}))))
	s.process = s.start().awaitServing(s.t)
}

func TestMissionSurvivesKillNineAtEachStep(t *testing.T) {
	t.Parallel()
	s := newCrashingSite(t)
	m := s.agent.Start(Steps("stop",
		OrderStep("first", 5), OrderStep("left", 5, "first"), OrderStep("right", 500, "first"), WaitStep("confirm", "go", "left", "right"),
		ActionStep("last", `{"customer":"last","amount":1,"after":"${steps.first.result.id}","note":"${steps.confirm.result.note}"}`, "confirm")), Budget)
	s.crashDuring("POST first")
	s.crashDuring("POST left")
	m.Reach("waiting first=completed left=completed right=awaiting_approval confirm=pending last=pending")
	s.crashDuring()
	held := s.alice.Held()
	s.alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)
	s.crashDuring("POST right")
	m.Reach("waiting first=completed left=completed right=completed confirm=waiting last=pending")
	s.crashDuring()
	m.Signal("go", `{"note":"confirmed"}`).Want(200)
	s.crashDuring("POST last")
	m.Reach("succeeded first=completed left=completed right=completed confirm=completed last=completed")
	s.crashDuring()

	taken := s.orders.Orders()
	Equal(t, "orders, and requests after them", fmt.Sprint(len(taken), len(s.arrived)), "4 0")
	Equal(t, "the last order", string(taken[3].Body), `{"customer":"last","amount":1,"after":1,"note":"confirmed"}`)
	for _, order := range taken {
		Equal(t, "the receipt of "+order.Customer, s.agent.Receipt(order.Key).State, "SUCCEEDED")
	}
	for event, want := range map[string]int{"mission.step.started": 5, "mission.step.completed": 5, "mission.completed": 1} {
		Equal(t, event, strings.Count(m.Events(), "event: "+event+"\n"), want)
	}
}

func TestFailedMissionIsCompensatedThroughKillNine(t *testing.T) {
	t.Parallel()
	s := newCrashingSite(t)
	// A 404 shows a removal only once Writ has seen the one that follows an undo which succeeded.
	close(*s.gate.Load())
	made := s.agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	s.agent.Reach(s.agent.Post(made, "compensations", made.Undo.CompensationRequest).Text("action.runId"), action.Succeeded)
	<-s.arrived
	<-s.arrived
	s.gate.Store(new(make(chan struct{})))

	m := s.agent.Start(Steps("compensate", OrderStep("a", 5), OrderStep("b", 5, "a"), OrderStep("denied", 10000, "b")), Budget)
	s.crashDuring("POST a")
	s.crashDuring("POST b")
	for _, request := range []string{"DELETE 3", "DELETE 2"} {
		// Writ first saw each order after the crash, and cannot tell what happened to it before. So a person decides.
		undo := s.alice.Held()
		Contains(t, strings.Join(undo.Simulation.Preview.Warnings, " "), "lost")
		s.alice.Do("POST", "/v1/actions/"+undo.RunID+"/approve", undo.Binding()).Want(200)
		s.crashDuring(request)
	}
	m.Reach("failed a=compensated b=compensated denied=failed")
	taken := s.orders.Orders()[1:]
	Equal(t, "orders, their deletions, and requests after them", fmt.Sprint(len(taken), taken[0].Deletions, taken[1].Deletions, len(s.arrived)), "2 1 1 0")
}
