package githubconn_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

const lowest, upper = `{"number":1}`, `{"number":2}`

// twoPulls has the pull requests 1 and 2.
func twoPulls(t *testing.T) *fixture {
	f := newFixture(t)
	f.double.Push("fix/two", "two.txt")
	for _, head := range []string{"fix/one", "fix/two"} {
		f.other.Do("POST", repo+"/pulls", fmt.Sprintf(`{"title":"A fix","head":%q,"base":"main"}`, head)).Want(201)
	}
	return f
}

func newStack(t *testing.T) *fixture {
	f := twoPulls(t)
	f.double.Stack(1, 2)
	return f
}

func (f *fixture) merged(number int) string {
	return f.other.Do("GET", fmt.Sprint(repo, "/pulls/", number), nil).Text("merged")
}

func TestAStackIsMergedFromTheLowest(t *testing.T) {
	f := newStack(t)
	g := New(t, "")
	g.Reconfigure(fmt.Sprintf("connectors: {github: {kind: github, url: %q, token: %s, repositories: [acme/shop]}}", f.config.URL, f.self.Key))
	propose := func(args, key string) *Response {
		return g.Agent.Propose(fmt.Sprintf(`{"source":"s","package":"p","model":"m","tool":%q,"effectType":"connector.%[1]s",`+
			`"destination":"github://acme/shop/pulls","args":%s,"idempotencyKey":%q}`, mergePull, args, key))
	}
	propose(upper, "too-early").Refused(400, "INVALID_REQUEST", "merge them first")
	for n, args := range []string{lowest, upper} {
		a := propose(args, fmt.Sprint("write-000", n)).Action(action.AwaitingApproval)
		Contains(t, fmt.Sprint(a.Simulation.Preview.Warnings), "rewrites their branches")
		Equal(t, "the upper one, before its approval", f.merged(2), "false")
		sha := Field(string(g.Alice.Approve(a).Action(action.Succeeded).Result), "mergeSha")
		Contains(t, f.other.Do("GET", repo+"/git/commits/"+sha, nil).Text("message"), "Requested by `agent`", "commander-action:")
	}
	Equal(t, "writes", f.asked("PUT"), 2)
}

func TestAStackedMergeThatMustFailIsNotProposed(t *testing.T) {
	f := newStack(t)
	for _, c := range []struct{ was, is, want string }{
		{`"draft":false`, `"draft":true`, "is a draft"},
		{`"mergeable":true`, `"mergeable":false`, "cannot be merged as it stands"},
		{`"clean"`, `"blocked"`, "does not meet the rules of main"},
	} {
		f.once("/pulls/1", func(w http.ResponseWriter, r *http.Request) {
			reply := httptest.NewRecorder()
			f.double.ServeHTTP(reply, r)
			fmt.Fprint(w, strings.Replace(reply.Body.String(), c.was, c.is, 1))
		})
		Fails(t, f.assess(f.draft(mergePull, lowest)), "args.number: pull request 1 is in a stack", c.want)
	}
	f.once("/rules/", answer(403, `{"message":"Upgrade to enable this feature."}`))
	f.plan(mergePull, lowest)
	f.double.RequireQueue()
	Fails(t, f.assess(f.draft(mergePull, lowest)), "main takes merges only from its queue")
}

func TestJoiningAStackStopsAnApprovedMerge(t *testing.T) {
	f := twoPulls(t)
	one, two := f.plan(mergePull, lowest), f.plan(mergePull, upper)
	f.double.Stack(1, 2)
	Equal(t, "the lowest", outcome(f.execute(one)), "unsent TARGET_CHANGED")
	Equal(t, "the upper", outcome(f.execute(two)), "unsent TARGET_CHANGED")
	Equal(t, "writes", f.asked("PUT"), 0)
}

func TestWhatBecomesOfAStackedMerge(t *testing.T) {
	first := func(do func(*fixture)) func(*fixture) {
		return func(f *fixture) {
			f.once("PUT", func(w http.ResponseWriter, r *http.Request) {
				do(f)
				f.double.ServeHTTP(w, r)
			})
		}
	}
	theirs := func(hold bool) func(*fixture) {
		return first(func(f *fixture) {
			f.other.Do("PUT", repo+"/pulls/1/merge-async", "{}")
			f.double.HoldMerges(hold)
		})
	}
	for name, c := range map[string]struct {
		arrange      func(*fixture)
		want, merged string
	}{
		"a push":                  {first(func(f *fixture) { f.double.Push("fix/one", "late.txt") }), "refused ADAPTER_HTTP_ERROR", "false"},
		"a new queue":             {first(func(f *fixture) { f.double.RequireQueue() }), "refused ADAPTER_HTTP_ERROR", "false"},
		"another's request":       {theirs(true), "refused TARGET_CHANGED", "false"},
		"another's merge":         {theirs(false), "refused TARGET_CHANGED", "true"},
		"a refusal of the read":   {func(f *fixture) { f.once("merge-async/", answer(403, `{"message":"No"}`)) }, "applied", "true"},
		"a reply that has no id ": {func(f *fixture) { f.once("PUT", answer(202, `{}`)) }, "unknown", "false"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStack(t)
			a := f.plan(mergePull, lowest)
			c.arrange(f)
			Equal(t, "the outcome", outcome(f.execute(a)), c.want)
			Equal(t, "merged", f.merged(1), c.merged)
			Equal(t, "writes", f.asked("PUT"), 1)
		})
	}
}

func TestASlowStackedMergeIsNeverCalledAbsent(t *testing.T) {
	f := newStack(t)
	a := f.plan(mergePull, lowest)
	f.double.HoldMerges(true)
	ctx, giveUp := context.WithCancel(t.Context())
	f.once("merge-async/", func(http.ResponseWriter, *http.Request) { giveUp() })
	_, err := f.Execute(ctx, a)
	Equal(t, "accepted for later", errors.Is(err, action.ErrAccepted), true)
	Equal(t, "the outcome", outcome(err), "unknown")
	Contains(t, f.verdict(a), "cannot tell: ", "in the background")
	f.double.HoldMerges(false)
	Equal(t, "the lookup", Field(f.verdict(a), "state"), "merged")
}
