//go:build unix

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

var fleetRounds = flag.Int("fleet-rounds", 1, "how often the fleet test goes through its kills, its pause and its restart of the database")

// A fleet is several processes on one database, each with its own data directory.
type fleet struct {
	*site
	nodes []*process
	// urls holds those of the nodes that a load balancer would pick.
	urls sync.Map
}

func newFleet(t *testing.T, database string, size int, rules string, settings ...string) *fleet {
	f := &fleet{site: newSite(t, rules, settings...), nodes: make([]*process, size)}
	f.env = []string{"WRIT_DATABASE=" + database}
	// They start together, on a database that has no tables yet.
	for n := range size {
		f.launch(n)
	}
	for n := range size {
		f.admit(n)
	}
	return f
}

func (f *fleet) launch(n int) { f.nodes[n] = f.start("--data", fmt.Sprint(f.data, n)) }

func (f *fleet) admit(n int) { f.urls.Store(n, f.nodes[n].awaitServing(f.t).url) }

func (f *fleet) signal(n int, signal syscall.Signal) {
	f.urls.Delete(n)
	Check(f.t, f.nodes[n].Process.Signal(signal))
}

func (f *fleet) anyURL() string {
	for {
		if url, ok := f.urls.Load(rand.IntN(len(f.nodes))); ok {
			return url.(string)
		}
	}
}

func (f *fleet) caller(name, role string) *Caller {
	return &Caller{T: f.t, Key: f.key(name, role), URL: f.anyURL}
}

func TestThreeNodesSurviveKillsPausesAndTheDatabase(t *testing.T) {
	t.Logf("-seed %d -fleet-rounds %d", *crashSeed, *fleetRounds)
	postgres := StartPostgres(t)
	f := newFleet(t, postgres.URL, 3, crashRules, "timeout: 1s", "settle: 500ms")
	f.orders.SetFault(seededFault)
	l := &load{agent: f.caller("agent", "agent"), alice: f.caller("alice", "approver"), told: map[string]*wire.Action{}, patient: true, pace: 20 * time.Millisecond}
	ctx, stopLoad := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopLoad()
	for worker := range uint64(12) {
		workers.Go(func() { l.work(ctx, worker) })
	}
	goesOn := func(what string) {
		before := len(f.orders.Orders())
		Eventually(t, "orders go on "+what, func() bool { return len(f.orders.Orders()) > before+20 })
	}

	random := rand.New(rand.NewPCG(*crashSeed, 0))
	for range *fleetRounds {
		for range 6 {
			n := random.IntN(3)
			goesOn("between kills")
			f.urls.Delete(n)
			f.nodes[n].kill()
			Lacks(t, f.nodes[n].log.String(), "panic")
			goesOn("without a node")
			f.launch(n)
			f.admit(n)
		}
		n := random.IntN(3)
		f.signal(n, syscall.SIGSTOP)
		time.Sleep(6 * time.Second) // past every lease, deadline and time to settle
		l.agent.Propose(Order(fmt.Sprint("during-pause-", random.Int()), 5)).Want(202)
		f.signal(n, syscall.SIGCONT)
		f.admit(n)
		goesOn("after a pause")

		Check(t, postgres.Crash())
		l.agent.Propose(Order("without-a-database", 5)).Refused(503, "KERNEL_UNAVAILABLE")
		Check(t, postgres.Resume())
		goesOn("after the database is back")
	}
	stopLoad()
	workers.Wait()
	l.conclude(t, f.site)
}

func TestAPausedSenderIsNeverTakenForDead(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Postgres(t), 2, Rules, "timeout: 500ms", "settle: 50ms", "escalate_after: 50ms")
	arrived, release := make(chan bool, 2), make(chan bool)
	f.orders.SetFault(func(r *http.Request) orders.Fault {
		if r.Method == http.MethodGet {
			return orders.None
		}
		arrived <- true
		if <-release; strings.Contains(r.URL.Path, "lost") {
			return orders.DropRequest
		}
		return orders.None
	})
	agent := f.caller("agent", "agent")
	f.urls.Delete(1)
	late := agent.Do("POST", "/v1/actions", Envelope("order-0001", `{"customer":"late","amount":5}`)).Action(action.Running)
	lost := agent.Do("POST", "/v1/actions", Envelope("order-0002", `{"customer":"lost","amount":5}`)).Action(action.Running)
	_, _ = <-arrived, <-arrived
	f.admit(1)
	f.signal(0, syscall.SIGSTOP)

	// Lookups find nothing, long after the time to settle. That proves nothing while the sender may yet wake.
	agent.Reach(late.RunID, action.Escalated)
	agent.Reach(lost.RunID, action.Escalated)
	close(release)
	Eventually(t, "the late write lands", func() bool { return len(f.orders.Orders()) == 1 })
	f.signal(0, syscall.SIGCONT)
	agent.Reach(late.RunID, action.Succeeded)
	agent.Reach(lost.RunID, action.Failed)
	Equal(t, "orders", len(f.orders.Orders()), 1)
}

func TestADeadNodesMissionIsTakenOver(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Postgres(t), 2, Rules)
	agent := f.caller("agent", "agent")
	f.urls.Delete(1)
	m := agent.Start(Steps("stop", OrderStep("a", 5), WaitStep("pause", "go", "a"), OrderStep("b", 5, "pause")), Budget)
	m.Reach("waiting a=completed pause=waiting b=pending")
	f.admit(1)
	f.signal(0, syscall.SIGSTOP)
	m.Signal("go", "{}").Want(200)
	m.Reach("succeeded a=completed pause=completed b=completed")
	f.signal(0, syscall.SIGCONT)
	f.admit(0)
	f.urls.Delete(1)
	Equal(t, "completions", strings.Count(m.Events(), "event: mission.completed"), 1)
	Equal(t, "orders", len(f.orders.Orders()), 2)
}
