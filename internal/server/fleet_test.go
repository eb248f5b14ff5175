package server_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/store/packed"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	os.Exit(m.Run())
}

func TestTwoNodes(t *testing.T) {
	database := os.Getenv(DatabaseVariable)
	if database == "" {
		database = StartPostgres(t).URL
	}
	for name, test := range map[string]func(t *testing.T, a, b *Gateway){
		"changes hold on both at once": changesHoldAtOnce, "a wait ends on the other": waitsEnd, "keys and caps are exact": keysAndCapsAreExact,
		"one policy": onePolicy, "sessions": sessionsWorkThroughEither, "missions": missionsWorkThroughEither,
		"a stalled writer is ended": stalledWriterIsEnded, "a lost commit is sent once": lostCommitIsSentOnce,
		"a lost outcome wakes its waiter": lostOutcomeWakesItsWaiter, "a rollout loses nothing": rolloutLosesNothing, "a lost claim": lostClaimIsTakenUpAfresh,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := NewOn(t, NewSchema(t, database), "discovery: {allow: [127.0.0.1]}\n"+Rules)
			test(t, a, a.NewNode())
		})
	}
}

func TestTwoNodesThroughAPooler(t *testing.T) {
	t.Parallel()
	a := NewOn(t, PooledPostgres(t), Rules)
	waitsEnd(t, a, a.NewNode())
}

func changesHoldAtOnce(t *testing.T, a, b *Gateway) {
	b.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	a.Admin.Do("PUT", "/v1/actions/kill-switches/tool/create", `{"enabled":true}`).Want(200)
	b.Agent.Propose(Order("order-0002", 5)).Refused(403, "KILL_SWITCH_ACTIVE")
	a.Admin.Do("DELETE", "/v1/actions/kill-switches/tool/create", nil).Want(204)
	done := b.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)

	_, err := a.Home().RotateSigningKey(t.Context(), a.Store)
	Check(t, err)
	b.Agent.Receipt(a.Agent.Propose(Order("order-0003", 5)).Action(action.Succeeded).RunID)
	b.As(a.Agent.Token("actions:read").Key).Get(done.RunID).Want(200)
	_, err = keyring.Of(a.Store).RevokeKeys(identity.DefaultTenant, "agent")
	Check(t, err)
	b.Agent.Get(done.RunID).Refused(401, "AUTHENTICATION_REQUIRED", "revoked")
}

func waitsEnd(t *testing.T, a, b *Gateway) {
	held := a.Agent.Propose(Order("order-0001", 500)).Action(action.AwaitingApproval)
	answer := make(chan *Response)
	go func() { answer <- a.Agent.Do("GET", "/v1/actions/"+held.RunID+"?wait=5m&until=settled", nil) }()
	b.Agent.Get(held.RunID)
	b.Alice.Approve(held).Action(action.Succeeded)
	select {
	case r := <-answer:
		r.Action(action.Succeeded)
	case <-time.After(Patience):
		t.Fatal("the wait was not woken")
	}
}

func keysAndCapsAreExact(_ *testing.T, a, b *Gateway) {
	a.Reconfigure(Rules + "    - {name: rate, when: 'true', over: {max: 10, per: 1h}, effect: deny}\n" + orders.Connector(a.OrdersURL))
	var agents sync.WaitGroup
	for n := range 60 {
		agents.Go(func() { []*Gateway{a, b}[n%2].Agent.Propose(Order(fmt.Sprint("order-000", n/4), 5)) })
	}
	agents.Wait()
	a.WantOrders(10)
}

func onePolicy(t *testing.T, a, b *Gateway) {
	deny := `policy: {rules: [{name: none, when: "true", effect: deny}]}` + "\n" + orders.Connector(a.OrdersURL)
	a.Reconfigure(deny)
	b.Agent.Propose(Order("order-0001", 5)).Refused(403, "ACTION_POLICY_DENIED", "none")
	// A node that comes back with the old file must not bring the old policy back.
	b.Stop()
	b.Start()
	Contains(t, b.Log.String(), "follows the policy in force")
	a.Agent.Propose(Order("order-0002", 5)).Refused(403, "ACTION_POLICY_DENIED")
	b.Agent.Propose(Order("order-0003", 5)).Refused(403, "ACTION_POLICY_DENIED")
	b.Reconfigure(Rules + orders.Connector(a.OrdersURL))
	a.Agent.Propose(Order("order-0004", 5)).Action(action.Succeeded)
}

func sessionsWorkThroughEither(t *testing.T, a, b *Gateway) {
	server := mcptest.NewServer(t)
	a.Admin.Do("POST", "/mcp/connect", fmt.Sprintf(`{"url":%q,"name":"mine"}`, server.URL)).Want(200)
	host := mcptest.NewHTTPHost(t, Balance(t, nil, a.URL, b.URL)+"/mcp/servers/mine", a.Agent.Key).Greet("{}")
	greetings := len(server.Received("initialize"))
	for range 4 {
		Equal(t, "the tools", host.Tools(), "read write")
	}
	Equal(t, "greetings", len(server.Received("initialize")), greetings)
	host.Close()
	b.Admin.Do("DELETE", "/mcp/connect/mine", nil).Want(204)
	a.Agent.Do("POST", "/mcp/servers/mine", "{}").Want(404)
}

func missionsWorkThroughEither(t *testing.T, a, b *Gateway) {
	m := a.Agent.Start(Steps("stop", WaitStep("pause", "go"), OrderStep("first", 5, "pause"), WaitStep("again", "more", "first"), OrderStep("last", 5, "again")), Budget)
	m.Caller = b.Agent
	events := make(chan string)
	go func() { events <- m.Events() }()
	m.Signal("go", "{}").Want(200)
	m.Reach("waiting pause=completed first=completed again=waiting last=pending")
	a.Stop()
	m.Signal("more", "{}").Want(200)
	Equal(t, "completed steps", strings.Count(<-events, "event: mission.step.completed"), 4)
	a.WantOrders(2)
}

// This holder of the write lock has no timeout of its own, like a node that was paused in the middle of a message.
func stalledWriterIsEnded(t *testing.T, a, _ *Gateway) {
	stalled, err := a.OpenDatabase().Begin()
	Check(t, err)
	_, err = stalled.Exec(`LOCK TABLE write_lock IN EXCLUSIVE MODE`)
	Check(t, err)
	a.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	Fails(t, stalled.Commit())
}

func rolloutLosesNothing(t *testing.T, a, old *Gateway) {
	var told atomic.Int64
	slack := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { told.Add(1) }))
	t.Cleanup(slack.Close)
	old.Reconfigure(Rules)
	a.Reconfigure(Rules + orders.Connector(a.OrdersURL) + "notify: {ops: {kind: slack, url: " + slack.URL + "}}\n")
	held := make([]*wire.Action, 10)
	for n := range held {
		held[n] = a.Agent.Propose(Order(fmt.Sprint("order-000", n), 500)).Action(action.AwaitingApproval)
	}
	Eventually(t, "every notice has arrived", func() bool { return told.Load() == 10 })
	var approvals sync.WaitGroup
	for _, waiting := range held {
		approvals.Go(func() { old.Alice.Approve(waiting).Action(action.Succeeded) })
	}
	approvals.Wait()
	Lacks(t, old.Log.String(), "cannot be checked") // it would be putting the other node off
}

// The edit stands for a node that takes the mission, and then dies.
func lostClaimIsTakenUpAfresh(t *testing.T, a, _ *Gateway) {
	m := a.Agent.Start(Steps("stop", WaitStep("pause", "go"), OrderStep("first", 5, "pause")), Budget)
	m.Reach("waiting pause=waiting first=pending")
	_, err := a.OpenDatabase().Exec(`UPDATE missions SET runner = 'other', node = 'dead'`)
	Check(t, err)
	m.Signal("go", "{}").Want(200)
	m.Reach("succeeded pause=completed first=completed")
	a.WantOrders(1)
}

func lostCommitIsSentOnce(t *testing.T, a, _ *Gateway) {
	nodeThatLoses(t, a, "action.attempted").Agent.Propose(Order("order-0001", 5)).Refused(503, "KERNEL_UNAVAILABLE")
	Equal(t, "the basis", a.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded).Basis, receipt.BasisReply)
	a.WantOrders(1)
}

func lostOutcomeWakesItsWaiter(t *testing.T, a, _ *Gateway) {
	nodeThatLoses(t, a, "action.concluded").Agent.Start(Steps("stop", OrderStep("first", 5)), Budget).Reach("succeeded first=completed")
}

// nodeThatLoses returns a node whose connection drops just after the database has committed the first such event.
func nodeThatLoses(t *testing.T, a *Gateway, event string) *Gateway {
	address, err := url.Parse(a.Database)
	Check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var dropped atomic.Bool
	t.Cleanup(func() { Equal(t, "that a connection was dropped", dropped.Load(), true) })
	// The log holds its entries packed. These five bytes stand for the event and the year.
	marker := packed.Pack([]byte(`,"event":"` + event + `","at":"` + action.Time(time.Now().UnixMilli()).String()))[1:6]
	go func(database string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go dropAnswerTo(client, database, marker, &dropped)
		}
	}(address.Host)
	direct := a.Database
	address.Host = listener.Addr().String()
	a.Database = address.String()
	defer func() { a.Database = direct }()
	return a.NewNode()
}

// dropAnswerTo relays a connection. It closes it in place of the answer to the first message that holds the marker.
func dropAnswerTo(client net.Conn, address string, marker []byte, dropped *atomic.Bool) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var doomed atomic.Bool
	go func() {
		defer server.Close()
		for buffer := make([]byte, 1<<16); ; {
			n, err := client.Read(buffer)
			if bytes.Contains(buffer[:n], marker) && dropped.CompareAndSwap(false, true) {
				doomed.Store(true)
			}
			if _, _ = server.Write(buffer[:n]); err != nil {
				return
			}
		}
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := server.Read(buffer)
		if err != nil || doomed.Load() {
			return
		}
		_, _ = client.Write(buffer[:n])
	}
}
