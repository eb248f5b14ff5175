package policy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/policy"
	. "writ.example/writ/internal/writtest/expect"
)

func facts(args string) policy.Facts {
	return policy.Facts{Principal: "agent", Tenant: "acme", Now: time.Date(2027, 1, 1, 9, 0, 0, 0, time.UTC), Envelope: action.Envelope{
		Source: "mcp", Package: "shop", Model: "m", Tool: "create", Destination: "api://orders", EffectType: "connector.http.call", Args: []byte(args),
	}}
}

func compile(t *testing.T, rules ...policy.Rule) *policy.Policy {
	t.Helper()
	p, err := policy.Compile(rules)
	Check(t, err)
	return p
}

func TestConditions(t *testing.T) {
	const matches, differs, fails = action.Allow, action.RequireApproval, action.Deny
	for _, c := range []struct {
		when, args string
		want       action.Effect
	}{
		{`principal == "agent" && tenant == "acme" && source == "mcp" && model == "m" && !readOnly`, `{}`, matches},
		{`tool == "create" && destination.startsWith("api://") && effectType.endsWith("call") && now.getHours() == 9`, `{}`, matches},
		{`package == "shop" && args.package == "a package" && args["package"] == r'a package' // package's`, `{"package":"a package"}`, matches},
		{`args.a == 1`, `{"a":1}`, matches},
		{`args.a == 1`, `{"a":1.0}`, matches},
		{`args.a == 1`, `{"a":2}`, differs},
		{`args.a == 1`, `{}`, fails},
		{`args.a < 100`, `{"a":99.5}`, matches},
		{`args.a < 100`, `{"a":"5"}`, fails},
		{`args.a < 100`, `{"a":1` + strings.Repeat("0", 30) + `}`, differs},
		{`args.a`, `{"a":"yes"}`, fails},
		{`args.a == 9007199254740993`, `{"a":9007199254740993}`, matches},
		{`args.a == 9007199254740993`, `{"a":9007199254740992}`, differs},
		{`has(args.a) && args.a == 1`, `{}`, differs},
		{`args.?a.orValue(1) == 1`, `{}`, matches},
		{`args.lines.all(l, l.n > 0) && size(args.lines) == 2 && args.lines[1] == {"n": 2}`, `{"lines":[{"n":1},{"n":2}]}`, matches},
		{`"x" in args.tags && args.tags + ["z"] == ["x", "y", "z"] && args.none == null`, `{"tags":["x","y"],"none":null}`, matches},
		{`args.exists(k, args[k] == true) && {"a": true} == args`, `{"a":true}`, matches},
		{`args.tags.join(",") == "x,y"`, `{"tags":["x","y"]}`, matches},
		// A service that ignores case would act on the other value.
		{`args.amount < 100`, `{"amount":1,"Amount":50000}`, fails},
		{`!has(args.force)`, `{"FORCE":true}`, fails},
		{`!("force" in args.options)`, `{"options":{"Force":true}}`, fails},
		{`args.amount < 100`, `{"amount":1,"env":{"http_proxy":"a","HTTP_PROXY":"a"}}`, matches},
	} {
		decision := compile(t, policy.Rule{Name: "r", When: c.when, Effect: action.Allow}).Decide(facts(c.args))
		if decision.Effect != c.want || c.want == fails && !strings.Contains(decision.Reason, `rule "r"`) {
			t.Errorf("%s on %s: got %s (%s), want %s", c.when, c.args, decision.Effect, decision.Reason, c.want)
		}
	}
}

func TestStrictestRuleWinsInAnyOrder(t *testing.T) {
	rules := []policy.Rule{
		{Name: "allow", When: "true", Effect: action.Allow},
		{Name: "signed", When: "args.n >= 1", Effect: action.RequireApproval, Signed: true, Expires: "4h"},
		{Name: "three", When: "args.n >= 2", Effect: action.RequireApproval, Approvals: new(3.0), Expires: "9h"},
		{Name: "deny", When: "args.n >= 3", Effect: action.Deny},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 24 {
		random.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] })
		p := compile(t, rules...)
		for n, want := range []string{"allow rule:allow 0 false 0s", "require_approval rule:signed 1 true 4h0m0s", "require_approval rule:three 3 true 4h0m0s", "deny rule:deny 0 false 0s"} {
			d := p.Decide(facts(fmt.Sprintf(`{"n":%d}`, n)))
			Equal(t, "the decision", fmt.Sprintf("%s %s %d %t %s", d.Effect, d.ID, d.Approvals, d.Signed, d.Expires.Std()), want)
		}
	}
}

func TestWithNoMatchAReadPassesAndAWriteWaits(t *testing.T) {
	call := facts("{}")
	Equal(t, "a write", compile(t).Decide(call).Effect, action.RequireApproval)
	call.ReadOnly = true
	Equal(t, "a read", compile(t).Decide(call).Effect, action.Allow)
}

func TestEndlessRuleDenies(t *testing.T) {
	t.Parallel()
	p := compile(t, policy.Rule{Name: "cubic", When: "args.n.all(a, args.n.all(b, args.n.all(c, true)))", Effect: action.Allow})
	Equal(t, "the effect", p.Decide(facts(`{"n":[0`+strings.Repeat(",0", 5000)+`]}`)).Effect, action.Deny)
}

func TestSnapshotFollowsMeaning(t *testing.T) {
	rule := policy.Rule{Name: "r", When: "true", Effect: action.RequireApproval, Expires: "60m"}
	same, other := rule, rule
	same.Approvals, same.Expires, other.Approvals = new(1.0), "1h", new(2.0)
	Equal(t, "the same rule, spelt out", compile(t, same).SnapshotID(), compile(t, rule).SnapshotID())
	Equal(t, "another rule differs", compile(t, other).SnapshotID() != compile(t, rule).SnapshotID(), true)
}
