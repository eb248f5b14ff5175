package e2e

import (
	"context"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

var (
	kills     = flag.Int("kills", 25, "how many times the crash test kills the gateway")
	crashSeed = flag.Uint64("seed", 1, "the seed of the crash test's faults, pauses and load")
)

const crashRules = Rules + `    - {name: undo, when: 'tool == "create.undo"', effect: allow}` + "\n"

// A load proposes, approves and undoes orders, and remembers all that it was told.
type load struct {
	agent, alice *Caller
	// patient takes a 503 as it does no answer. pace is the pause between orders.
	patient bool
	pace    time.Duration

	mu   sync.Mutex
	told map[string]*wire.Action // the last answer about each action
}

func TestKillNine(t *testing.T) {
	t.Logf("-seed %d -kills %d", *crashSeed, *kills)
	s := newSite(t, crashRules, "timeout: 2s", "settle: 1s")
	s.orders.SetFault(seededFault)
	var url atomic.Value
	url.Store(ClosedURL(t))
	caller := func(name, role string) *Caller {
		return &Caller{T: t, Key: s.key(name, role), URL: func() string { return url.Load().(string) }}
	}
	l := &load{agent: caller("agent", "agent"), alice: caller("alice", "approver"), told: map[string]*wire.Action{}}

	ctx, stopLoad := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopLoad()
	for worker := range uint64(8) {
		workers.Go(func() { l.work(ctx, worker) })
	}
	random := rand.New(rand.NewPCG(*crashSeed, 0))
	for range *kills {
		p := s.start()
		// One kill in five falls while the gateway is starting and recovering.
		if random.IntN(5) > 0 {
			url.Store(p.awaitServing(t).url)
		}
		time.Sleep(time.Duration(random.IntN(120_000)) * time.Microsecond)
		p.kill()
		Lacks(t, p.log.String(), "panic", "error")
	}
	stopLoad()
	workers.Wait()

	url.Store(s.start().awaitServing(t).url)
	l.conclude(t, s)
}

// conclude waits for every action to settle, audits them, and verifies the log.
func (l *load) conclude(t *testing.T, s *site) {
	Eventually(t, "every action has settled", func() bool {
		return l.agent.Do("GET", "/v1/actions?limit=1&state=ADMITTED,RUNNING,COMPLETION_UNKNOWN", nil).Want(200).Text("actions") == "[]"
	})
	l.audit(t, s.orders.Orders())

	dir := t.TempDir()
	log, keys := filepath.Join(dir, "log"), filepath.Join(dir, "keys")
	Check(t, os.WriteFile(log, []byte(output(t, s.writ("log", "export"))), 0o600))
	Check(t, os.WriteFile(keys, []byte(output(t, s.writ("keys", "public"))), 0o600))
	t.Log(output(t, s.writ("verify", log, "--keys", keys)))
}

// seededFault gives each write the same fault and delay in every run, whatever the order of arrival.
func seededFault(r *http.Request) orders.Fault {
	if r.Method == http.MethodGet {
		return orders.None
	}
	key := fnv.New64()
	key.Write([]byte(r.Header.Get("Idempotency-Key")))
	random := rand.New(rand.NewPCG(*crashSeed, key.Sum64()))
	time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
	if faults := []orders.Fault{orders.DropRequest, orders.DropReply, orders.ErrorAfter, orders.Refuse}; random.IntN(8) == 0 {
		return faults[random.IntN(len(faults))]
	}
	return orders.None
}

func (l *load) work(ctx context.Context, worker uint64) {
	random := rand.New(rand.NewPCG(*crashSeed, worker+1))
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(l.pace)
		amount, wait, undo := []int{5, 5, 5, 500}[random.IntN(4)], []string{"0s", "20ms"}[random.IntN(2)], random.IntN(4) == 0
		a := l.post(ctx, l.agent, "?wait="+wait, Order(fmt.Sprintf("order-%d-%06d", worker, n), amount))
		if a != nil && a.State == action.AwaitingApproval {
			a = l.post(ctx, l.alice, "/"+a.RunID+"/approve?wait="+wait, a.Binding())
		}
		if a != nil && a.Undo != nil && undo {
			l.post(ctx, l.agent, "/"+a.RunID+"/compensations", a.Undo.CompensationRequest)
		}
	}
}

// post repeats a request until it is answered, as a careful client would.
func (l *load) post(ctx context.Context, c *Caller, route string, body any) *wire.Action {
	for ctx.Err() == nil {
		response, err := c.Try("POST", "/v1/actions"+route, body)
		if err != nil || l.patient && response.Status == http.StatusServiceUnavailable {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		var reply wire.Reply
		if err := json.Unmarshal([]byte(response.Body), &reply); err != nil || reply.Action == nil {
			// Only an approval whose first answer was lost may be refused.
			if response.Text("error.code") != "ACTION_ALREADY_REVIEWED" {
				c.T.Errorf("POST %s: HTTP %d: %s", route, response.Status, response.Body)
			}
			return nil
		}
		l.mu.Lock()
		l.told[reply.Action.RunID] = reply.Action
		l.mu.Unlock()
		return reply.Action
	}
	return nil
}

// audit compares what the gateway now says with what it said before, and with what the service did.
func (l *load) audit(t *testing.T, taken []orders.Order) {
	stored := map[string]*wire.Action{}
	for cursor := new(""); cursor != nil; {
		var page wire.List
		l.agent.Do("GET", "/v1/actions?limit=500&cursor="+*cursor, nil).Want(200).Decode(&page)
		for _, a := range page.Actions {
			stored[a.RunID] = a
		}
		cursor = page.NextCursor
	}
	for runID, told := range l.told {
		if now := stored[runID]; now == nil {
			t.Errorf("%s was acknowledged, and is lost", runID)
		} else if told.State.Settled() && now.State != told.State || len(now.Approvals) < len(told.Approvals) {
			t.Errorf("%s was %s with %d approvals, and is %s with %d", runID, told.State, len(told.Approvals), now.State, len(now.Approvals))
		}
	}

	applied := map[string]bool{}
	for _, order := range taken {
		a := stored[order.Key]
		switch {
		case applied[order.Key] || order.Deletions > 1:
			t.Errorf("%s or its undo was sent twice", order.Key)
		case a == nil:
			t.Errorf("%s ran unrecorded", order.Key)
		case len(a.Approvals) < a.ApprovalsRequired:
			t.Errorf("%s ran unapproved", order.Key)
		case a.Undone != (order.Deletions == 1):
			t.Errorf("%s reads undone=%t, after %d deletions", order.Key, a.Undone, order.Deletions)
		default:
			applied[a.CompensationRunID] = a.Undone
		}
		applied[order.Key] = true
	}

	tally := map[string]int{}
	for runID, a := range stored {
		tally[strings.TrimSpace(fmt.Sprint(a.State, " ", a.Basis))]++
		if (a.State == action.Succeeded) != applied[runID] || a.State == action.Escalated {
			t.Errorf("%s is %s, but applied=%t", runID, a.State, applied[runID])
		}
		if a.State.Settled() && l.agent.Receipt(runID).State != string(a.State) {
			t.Errorf("the receipt of %s does not say %s", runID, a.State)
		}
	}
	t.Logf("%d actions, %d acknowledged, %d orders: %v", len(stored), len(l.told), len(taken), tally)
	if tally["SUCCEEDED lookup"] == 0 || tally["FAILED lookup"] == 0 {
		t.Error("the load was too light to need both answers of a lookup")
	}
}
