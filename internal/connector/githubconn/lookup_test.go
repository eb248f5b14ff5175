package githubconn_test

import (
	"net/http"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
)

func (f *fixture) addComments(n int) (ids []string) {
	for range n {
		ids = append(ids, f.other.Do("POST", repo+"/issues/1/comments", `{"body":"Me too"}`).Want(201).Text("id"))
	}
	return ids
}

func TestALookupReadsEveryPage(t *testing.T) {
	f := newFixture(t)
	f.double.PageSize = 2
	f.write(openIssue, issueArgs)
	ids := f.addComments(24)
	a := f.plan(addComment, `{"number":1,"body":"Last"}`)
	Equal(t, "before the write", f.verdict(a), "absent")
	Check(t, f.execute(a))
	Equal(t, "on page 13", f.verdict(a), string(a.Outcome.Result))

	f.once("page=7", answer(502, ""))
	Contains(t, f.verdict(a), "cannot tell", "HTTP 502")

	f.once("page=13", func(w http.ResponseWriter, r *http.Request) {
		f.other.Do("DELETE", repo+"/issues/comments/"+ids[0], nil).Want(204)
		f.double.ServeHTTP(w, r)
	})
	Equal(t, "when a deletion moves it to a page already read", f.verdict(a), string(a.Outcome.Result))

	f.once("page=2", answer(200, "[]", "Link", `</x?page=2>; rel="next"`))
	Contains(t, f.verdict(a), "cannot tell: GITHUB_PAGINATION_INVALID")
}

func TestALookupSurvivesRotation(t *testing.T) {
	f := newFixture(t)
	a := f.write(openPull, pullArgs)
	f.double.Revoke(f.self.Key)
	Contains(t, f.verdict(a), "cannot tell", "Bad credentials")

	for login, samePlan := range map[string]bool{"writ": true, "successor": false} {
		f.config.Token = f.double.SignIn(login).Key
		f.reload()
		Equal(t, "with a token of "+login, f.verdict(a), string(a.Outcome.Result))
		today, err := f.Validate(t.Context(), a)
		Check(t, err)
		Equal(t, "an approval holds for "+login, string(today.Spec) == string(a.Plan.Spec), samePlan)
	}
}

func TestALookupChecksTheAuthor(t *testing.T) {
	f := newFixture(t)
	a := f.plan(openIssue, issueArgs)
	f.other.Do("POST", repo+"/issues", postWith(a)).Want(201)
	Equal(t, "with a stranger's copy", f.verdict(a), "absent")
	Check(t, f.execute(a))
	Equal(t, "the issue found", Field(f.verdict(a), "issueNumber"), "2")
	f.self.Do("POST", repo+"/issues", postWith(a)).Want(201)
	Contains(t, f.verdict(a), "cannot tell: GITHUB_MULTI_MARKER")

	a = f.plan(openIssue, issueArgs)
	f.double.SignIn("ghost").Do("POST", repo+"/issues", postWith(a)).Want(201)
	Contains(t, f.verdict(a), "cannot tell: GITHUB_ACTOR_MISMATCH")
}

func TestALookupOfAnEditedPost(t *testing.T) {
	f := newFixture(t)
	a := f.write(openPull, pullArgs)
	f.other.Do("PATCH", repo+"/pulls/1", `{"title":"Retitled","state":"closed"}`).Want(200)
	Equal(t, "with its marker", Field(f.verdict(a), "prNumber"), "1")

	later := *a
	later.Attempt.StartedAt = action.Now().Add(action.Hour)
	Contains(t, f.verdict(&later), "cannot tell: GITHUB_IDEMPOTENCY_CONFLICT")

	quoted := postWith(f.plan(openIssue, issueArgs))["body"]
	f.other.Do("PATCH", repo+"/pulls/1", map[string]string{"body": postWith(a)["body"] + "\n\nSee also: " + quoted}).Want(200)
	Equal(t, "with another's marker after its own", Field(f.verdict(a), "prNumber"), "1")

	f.other.Do("PATCH", repo+"/pulls/1", `{"body":"Rewritten"}`).Want(200)
	Contains(t, f.verdict(a), "cannot tell", "marker edited out")
}

func TestOnlyARealListShowsAbsence(t *testing.T) {
	f := newFixture(t)
	a := f.plan(openIssue, issueArgs)
	for _, reply := range []http.HandlerFunc{
		answer(404, `{"message":"Not Found"}`), answer(301, "", "Location", "/api/v3"+repo+"/issues"), answer(204, ""),
		answer(200, ""), answer(200, "null"), answer(200, "{}"), answer(200, "[null]"), answer(200, "["), answer(200, "<html>"),
	} {
		f.once("/issues", reply)
		Contains(t, f.verdict(a), "cannot tell")
	}
	Equal(t, "with the real list", f.verdict(a), "absent")

	f.double.Lag(time.Hour)
	Check(t, f.execute(a))
	Contains(t, f.verdict(a), "cannot tell: GitHub's clock is 1h0m")
}

func TestOnlyItsOwnMergeIsWrits(t *testing.T) {
	byOther := func(f *fixture, a *action.Action) {
		f.other.Do("PUT", repo+"/pulls/1/merge", map[string]string{"commit_message": postWith(a)["body"]}).Want(200)
	}
	byItself := func(f *fixture, a *action.Action) { Check(f, f.execute(a)) }
	for name, c := range map[string]struct {
		method string
		merge  func(*fixture, *action.Action)
		want   string
	}{
		"its own":                  {"squash", byItself, `"state":"merged"`},
		"none":                     {"merge", func(*fixture, *action.Action) {}, "absent"},
		"another's, with a marker": {"merge", byOther, "absent"},
		"its account's, by hand":   {"merge", func(f *fixture, _ *action.Action) { f.self.Do("PUT", repo+"/pulls/1/merge", "{}").Want(200) }, "absent"},
		"another action's":         {"merge", func(f *fixture, _ *action.Action) { f.write(mergePull, `{"number":1}`) }, "absent"},
		"another's, for a rebase":  {"rebase", byOther, "absent"},
		"its own rebase":           {"rebase", byItself, "cannot tell"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write(openPull, pullArgs)
			a := f.plan(mergePull, `{"number":1,"method":"`+c.method+`"}`)
			c.merge(f, a)
			Contains(t, f.verdict(a), c.want)
		})
	}
}
