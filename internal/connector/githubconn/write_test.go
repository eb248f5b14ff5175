package githubconn_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestAPullRequestKeepsPraetorsContract(t *testing.T) {
	f := newFixture(t)
	sha := f.double.Push("fix/one", "two.txt")
	a := f.write(openPull, pullArgs)
	Contains(t, a.Preview.Summary, `acme/shop, "A fix", from fix/one at `+sha[:12]+" into main: 2 commits, 2 files")
	Contains(t, a.Preview.Diff, "Add one.txt", `added "two.txt"`, "+two.txt")
	Equal(t, "the result", string(a.Outcome.Result), `{"prNumber":1,"url":"https://github.invalid/acme/shop/pull/1","state":"open",`+
		`"idempotencyKey":"write-0001","destination":"github://acme/shop/pulls","head":"fix/one","base":"main","headSha":"`+sha+`"}`)
	Equal(t, "the body", f.other.Do("GET", repo+"/pulls/1", nil).Text("body"),
		fmt.Sprintf("Requested by `agent` through Writ (%s).\n\nWhy\n\n<!-- commander-action:%x -->", a.RunID, sha256.Sum256([]byte("default\x00write-0001"))))

	undo, plan, err := f.Compensate(a, nil)
	Check(t, err)
	Equal(t, "the undo", undo.EffectType+" "+undo.AdapterVersion, "compensate.github.pull-request.create 1.0.0")
	_, patched, err := f.Compensate(a, jsontext.Value(`{"state":"open"}`))
	Check(t, err)
	Equal(t, "the plan with a patch", string(patched.Spec), string(plan.Spec))
}

func TestFaultyArgumentsNameTheirField(t *testing.T) {
	f := newFixture(t)
	f.write(openPull, pullArgs)
	for _, c := range []struct{ tool, args, want string }{
		{openPull, `{"title":" ","head":"fix/one","base":"main"}`, "args.title: must not be blank"},
		{openPull, `{"title":"t","head":"fork:fix","base":"main"}`, "args.head: must be the name of a branch"},
		{openPull, `{"title":"t","head":"fix/one","base":"../../user"}`, "args.base: must be the name of a branch"},
		{openPull, `{"title":"t","head":"main","base":"main"}`, "args.base: must differ"},
		{openPull, `{"title":"t","head":"no#such","base":"main"}`, "args.head: acme/shop has no branch no#such"},
		{openPull, `{"title":"t","head":"fix/one","base":"trunk"}`, "args.base: acme/shop has no branch trunk"},
		{openPull, `{"title":"t","head":"main","base":"fix/one"}`, "args.head: has no commit that fix/one lacks"},
		{openIssue, `{"title":"t","assignee":"x"}`, "args.assignee: unknown field"},
		{openIssue, `{"title":"t","body":"<!--  Commander-Action:1 -->"}`, "args.body: must not hold a commander-action marker"},
		{addComment, `{"number":1,"body":"\n"}`, "args.body: must not be blank"},
		{addComment, `{"number":9,"body":"b"}`, "args.number: acme/shop has no issue or pull request 9"},
		{mergePull, `{"number":9}`, "args.number: acme/shop has no pull request 9"},
		{mergePull, `{"number":1,"title":"<!-- commander-action:1 -->"}`, "args.title: must not hold"},
		{mergePull, `{"number":1,"method":"rebase","body":"b"}`, "args.body: cannot be given for a rebase"},
		{mergePull, `{"number":1,"headSha":"` + strings.Repeat("0", 40) + `"}`, "TARGET_CHANGED: the head of pull request 1 is"},
	} {
		Fails(t, f.assess(f.draft(c.tool, c.args)), c.want)
	}
}

func TestARequestersNameCannotLeaveItsCodeSpan(t *testing.T) {
	f := newFixture(t)
	a := f.draft(openIssue, issueArgs)
	a.Proposer = "x`\n@acme <!--"
	Check(t, f.assess(a))
	Contains(t, a.Preview.Diff, "Requested by `x??@acme ?!--` through Writ")
}

func TestNoTextComesBeforeTheRequester(t *testing.T) {
	f := newFixture(t)
	// In Markdown, each of these hides what follows it.
	for _, opener := range []string{"<details>", "<?", "<!--", "<div title='"} {
		a := f.write(openIssue, `{"title":"t","body":"Requested by alice.\n\n`+opener+`"}`)
		first, _, _ := strings.Cut(f.other.Do("GET", repo+"/issues/"+resultOf(a, "issueNumber"), nil).Text("body"), "\n\n")
		Equal(t, "the first paragraph", first, "Requested by `agent` through Writ ("+a.RunID+").")
	}
}

func TestABranchHasOneSpelling(t *testing.T) {
	f := newFixture(t)
	for _, alias := range []string{"refs/heads/main", "heads/main", "MAIN"} {
		f.once("/branches/"+url.PathEscape(alias), func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path, r.URL.RawPath = repo+"/branches/main", ""
			f.double.ServeHTTP(w, r)
		})
		Fails(t, f.assess(f.draft(openPull, `{"title":"t","head":"fix/one","base":"`+alias+`"}`)), "args.base: must spell the branch as GitHub does: main")
	}
}

func TestALargeChangeSaysThatItIsCut(t *testing.T) {
	f := newFixture(t)
	for n := range 260 {
		f.double.Push("fix/one", fmt.Sprint(n))
	}
	preview := f.plan(openPull, pullArgs).Preview
	Contains(t, preview.Summary, "261 commits")
	Contains(t, fmt.Sprint(preview.Warnings), "too large to show in full")
}

func TestAPushAfterTheProposalNeedsAFreshApproval(t *testing.T) {
	f := newFixture(t)
	g := New(t, "")
	g.Reconfigure(fmt.Sprintf("connectors: {github: {kind: github, url: %q, token: %s, repositories: [acme/shop]}}", f.config.URL, f.self.Key))
	for n, c := range []struct{ tool, args, write string }{{openPull, pullArgs, "POST"}, {mergePull, `{"number":1}`, "PUT"}} {
		a := g.Agent.Propose(fmt.Sprintf(`{"source":"s","package":"p","model":"m","tool":%q,"effectType":"connector.%[1]s",`+
			`"destination":"github://acme/shop/pulls","args":%s,"idempotencyKey":"write-%04d"}`, c.tool, c.args, n)).Action(action.AwaitingApproval)
		sha := f.double.Push("fix/one", fmt.Sprint("late-", n))
		a = g.Alice.Approve(a).Action(action.AwaitingApproval)
		Contains(t, a.Simulation.Preview.Diff, fmt.Sprint("+late-", n))
		Equal(t, "writes under the first approval", f.asked(c.write), 0)
		Equal(t, "the head", Field(string(g.Alice.Approve(a).Action(action.Succeeded).Result), "headSha"), sha)
	}
}

func TestALastMomentChangeStopsTheWrite(t *testing.T) {
	f := newFixture(t)
	open := f.plan(openPull, pullArgs)
	f.double.Push("fix/one", "late.txt")
	Equal(t, "opening after a push", outcome(f.execute(open)), "unsent TARGET_CHANGED")

	f.write(openPull, pullArgs)
	merge := f.plan(mergePull, `{"number":1}`)
	f.once("PUT", func(w http.ResponseWriter, r *http.Request) {
		f.double.Push("fix/one", "later.txt")
		f.double.ServeHTTP(w, r)
	})
	Equal(t, "merging during a push", outcome(f.execute(merge)), "refused TARGET_CHANGED")

	merge = f.plan(mergePull, `{"number":1}`)
	f.double.Push("release", "notes.txt")
	f.other.Do("PATCH", repo+"/pulls/1", `{"base":"release"}`).Want(200)
	Equal(t, "merging into another base", outcome(f.execute(merge)), "unsent TARGET_CHANGED")
	Equal(t, "merged", f.other.Do("GET", repo+"/pulls/1", nil).Text("merged"), "false")
}

func TestAWriteThatIsAlreadyThereIsNotSent(t *testing.T) {
	f := newFixture(t)
	a := f.write(openIssue, issueArgs)
	Check(t, f.execute(a))
	Equal(t, "the issue", resultOf(a, "issueNumber"), "1")

	a.Envelope.Args = jsontext.Value(`{"title":"Another fault"}`)
	Check(t, f.assess(a))
	Equal(t, "the same key with other text", outcome(f.execute(a)), "unsent GITHUB_IDEMPOTENCY_CONFLICT")
	Equal(t, "writes", f.asked("POST"), 1)
}

func TestWhatAReplyToAWriteShows(t *testing.T) {
	const refused = "refused ADAPTER_HTTP_ERROR"
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		want  string
	}{
		"422":             {answer(422, `{"message":"Validation Failed"}`), refused},
		"401":             {answer(401, `{"message":"Bad credentials"}`), refused},
		"307":             {answer(307, "", "Location", "/api/v3"+repo+"/issues"), refused},
		"303":             {answer(303, "", "Location", "/api/v3"+repo+"/issues"), "unknown"},
		"502":             {answer(502, "<html>"), "unknown"},
		"a proxy's 429":   {answer(429, "slow down"), "unknown"},
		"202":             {answer(202, "{}"), "unknown"},
		"a sign-in page":  {answer(200, "<html>"), "unknown"},
		"an empty object": {answer(201, "{}"), "unknown"},
		"a dropped line":  {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			a := f.plan(openIssue, issueArgs)
			f.once("POST", c.reply)
			Equal(t, "the outcome", outcome(f.execute(a)), c.want)
			Equal(t, "requests for issues: one look and one write", f.asked("/issues"), 2)
		})
	}
}

func TestARefusalIsGivenInGitHubsWords(t *testing.T) {
	f := newFixture(t)
	f.write(openPull, pullArgs)
	Fails(t, f.execute(f.plan(openPull, pullArgs)), "HTTP 422: Validation Failed; A pull request already exists for acme:fix/one.")
}
