package gateway_test

import (
	"fmt"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func capped(effect, over string) string {
	return fmt.Sprintf(`policy:
  rules:
    - {name: orders, when: 'tool == "create" && !has(args.held)', effect: allow}
    - {name: cap, when: 'tool == "create"', effect: %s, over: {%s}}
`, effect, over)
}

func TestACapIsExactUnderConcurrencyAndAcrossRestarts(t *testing.T) {
	t.Parallel()
	g := New(t, capped("deny", "max: 10, per: 1h"))
	var callers sync.WaitGroup
	for n := range 64 {
		callers.Go(func() { g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)) })
	}
	callers.Wait()
	g.WantOrders(10)
	g.Stop()
	g.Start()
	g.Agent.Propose(Order("order-late", 5)).Refused(403, "ACTION_POLICY_DENIED", "the cap of 10 in 1h")
	Equal(t, "a simulation", g.Agent.Do("POST", "/v1/actions/simulate", Order("order-later", 5)).Text("simulation.effect"), "deny")
	g.NewCaller("other", "agent", identity.Agent).Propose(Order("order-late", 5)).Action(action.Succeeded)
}

func TestSumsAreExactAndApprovedWritesCount(t *testing.T) {
	t.Parallel()
	g := New(t, capped("require_approval", "max: 0.3, sum: args.amount, by: args.customer, per: 1h"))
	proposed := 0
	order := func(customer, amount string) *Response {
		proposed++
		return g.Agent.Propose(Envelope(fmt.Sprint("order-000", proposed), fmt.Sprintf(`{"customer":%q,"amount":%s}`, customer, amount)))
	}
	g.Agent.Do("POST", "/v1/actions/simulate", Envelope("order-simulated", `{"customer":"ada","amount":0.3}`)).Want(200)
	order("ada", "0.1").Action(action.Succeeded)
	order("ada", "0.2").Action(action.Succeeded)
	g.Agent.Propose(Envelope("order-0002", `{"customer":"ada","amount":0.2}`)).Action(action.Succeeded) // a replay adds nothing
	order("ada", "0").Action(action.Succeeded)
	order("ada", "0.01").Action(action.AwaitingApproval)

	g.Alice.Approve(order("bo", "1e300").Action(action.AwaitingApproval)).Action(action.Succeeded)
	order("bo", "0.01").Action(action.AwaitingApproval)
	for _, amount := range []string{"-5", `"5"`, "null"} {
		order("cy", amount).Refused(403, "ACTION_POLICY_DENIED", "could not be evaluated")
	}
	g.WantOrders(4)
}

func TestACapIsCheckedAgainAtDispatch(t *testing.T) {
	t.Parallel()
	g := New(t, capped("deny", "max: 1, per: 1h"))
	held := g.Agent.Propose(Envelope("order-0001", `{"customer":"ada","held":true}`)).Action(action.AwaitingApproval)
	g.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)
	Contains(t, g.Alice.Approve(held).Action(action.Failed).Error.Message, "the cap of 1 in 1h")
	g.WantOrders(1)
}

func TestOldWritesLeaveTheWindow(t *testing.T) {
	t.Parallel()
	g := New(t, capped("deny", "max: 2, per: 1h"))
	for n, want := range []int{202, 202, 403, 202, 403} {
		if n == 3 {
			_, err := g.OpenDatabase().Exec(`UPDATE charges SET charged_at = charged_at - 3600000 WHERE n = 1`)
			Check(t, err)
		}
		g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)).Want(want)
	}
}

func TestAnObservedCapStopsNothing(t *testing.T) {
	t.Parallel()
	g := New(t, "mode: observe\n"+capped("deny", "max: 1, per: 1h"))
	for n, want := range []string{"", "deny"} {
		a := g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)).Action(action.Succeeded)
		Equal(t, "what was observed", g.Agent.Receipt(a.RunID).Decision.Observed, want)
	}
}
