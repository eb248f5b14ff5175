package mission_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/gateway/limit"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// Under this, a principal's large work shares 11 MiB, and it may have 103 steps under way.
const littleMemory = "limits: {total: {memoryMiB: 16}}\n"

const stepCost = 40 << 10

func awaitHeld(t *testing.T, g *Gateway, want int64) {
	t.Helper()
	Eventually(t, fmt.Sprint(want, " bytes are counted"), func() bool { return g.Gateway.Limiter().Memory() == want })
}

// amplified returns a goalSpec of 64 KiB, in which each step's arguments come to 1 MiB.
func amplified(amount int, ids ...string) string {
	var steps []string
	for _, id := range ids {
		steps = append(steps, ActionStep(id, fmt.Sprintf(`{"customer":"acme","amount":%d,"note":%q}`, amount, strings.Repeat("${inputs.note}", 16))))
	}
	return fmt.Sprintf(`{"inputs":{"note":%q},"steps":[%s]}`, strings.Repeat("x", 64<<10), strings.Join(steps, ","))
}

func TestLargeStepsCountWhileTheyAreSentAndTakeTurns(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	var sending atomic.Int64
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	g.Orders.SetFault(func(r *http.Request) orders.Fault {
		if r.Method == http.MethodPost {
			if sending.Add(1) > 1 {
				t.Error("two steps are being sent, with room for one")
			}
			<-released
			sending.Add(-1)
		}
		return orders.None
	})
	m := g.Agent.Start(amplified(1, "a", "b", "c"), Budget)
	Eventually(t, "a step is being sent", func() bool { return sending.Load() == 1 })
	Equal(t, "it counts", g.Gateway.Limiter().Memory() > 6<<20, true)
	release()
	m.Reach("succeeded a=completed b=completed c=completed")
	g.WantOrders(3)
	awaitHeld(t, g, 0)
	m.Do("GET", "/v8/traces/"+m.RunID, nil).Want(http.StatusOK)
}

func TestAMissionThatWaitsHoldsNothingLarge(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	m := g.Agent.Start(amplified(500, "a", "b", "c"), Budget)
	m.Reach("waiting a=awaiting_approval b=awaiting_approval c=awaiting_approval")
	awaitHeld(t, g, 3*stepCost)
}

func TestStepsPastTheirPartWaitAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	g := New(t, littleMemory+Rules)
	var ends []func()
	for {
		ctx, end := g.Gateway.OnBehalf(t.Context(), identity.Caller{Tenant: identity.DefaultTenant, Principal: "agent"})
		if ends = append(ends, end); limit.BeginStep(ctx) != nil {
			break
		}
	}
	awaitHeld(t, g, 103*stepCost)
	waiting, cancelled := g.Agent.Start(Steps("stop", OrderStep("a", 1)), Budget), g.Agent.Start(Steps("stop", OrderStep("b", 1)), Budget)
	cancelled.Reach("running b=running")
	cancelled.Change(cancelled.Path+"/cancel", `{"reason":"no longer needed"}`)
	cancelled.Reach("cancelled b=cancelled")
	g.NewCaller(identity.DefaultTenant, "another", identity.Agent).Start(Steps("stop", OrderStep("c", 1)), Budget).Reach("succeeded c=completed")
	g.WantOrders(1)

	for _, end := range ends {
		end()
	}
	waiting.Reach("succeeded a=completed")
	awaitHeld(t, g, 0)
}
