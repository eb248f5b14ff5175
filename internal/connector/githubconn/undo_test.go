package githubconn_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/connector"
	. "writ.example/writ/internal/writtest/expect"
)

func TestAnUndoStopsAtAChangeThatItHasNotShown(t *testing.T) {
	patch := func(path string, bodies ...string) func(*fixture) {
		return func(f *fixture) {
			for _, body := range bodies {
				f.other.Do("PATCH", repo+path, body).Want(200)
			}
		}
	}
	for want, c := range map[string]struct {
		tool, args string
		change     func(*fixture)
	}{
		"GITHUB_COMPENSATE_MERGED":          {openPull, pullArgs, func(f *fixture) { f.other.Do("PUT", repo+"/pulls/1/merge", "{}").Want(200) }},
		"GITHUB_COMPENSATE_MARKER_MISMATCH": {openPull, pullArgs, patch("/pulls/1", `{"body":"Mine now"}`)},
		"+From fix/one at":                  {openPull, pullArgs, func(f *fixture) { f.double.Push("fix/one", "more.txt") }},
		"into fix/one":                      {openPull, pullArgs, patch("/pulls/1", `{"base":"fix/one"}`)},
		"has been closed and reopened":      {openIssue, issueArgs, patch("/issues/1", `{"state":"closed"}`, `{"state":"open"}`)},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			undo := f.undoOf(f.write(c.tool, c.args))
			c.change(f)
			Equal(t, "the attempt", outcome(f.execute(undo)), "unsent TARGET_CHANGED")
			Equal(t, "writes", f.asked("PATCH"), 0)
			if _, err := f.Preview(t.Context(), undo); strings.HasPrefix(want, "GITHUB_") {
				Fails(t, err, "TARGET_CHANGED", want)
				return
			}
			Contains(t, undo.Since, want)
			Check(t, f.execute(undo))
		})
	}
}

func TestAnUndoOfWhatIsAlreadyUndoneSendsNothing(t *testing.T) {
	f := newFixture(t)
	pull := f.write(openPull, pullArgs)
	comment := f.write(addComment, `{"number":1,"body":"Hello"}`)
	closing := f.undoOf(pull)
	preview, err := f.Preview(t.Context(), closing)
	Check(t, err)
	Equal(t, "the summary", preview.Summary, `Close pull request acme/shop#1, "A fix"`)
	Contains(t, closing.Since, "+It has 1 comment")

	f.other.Do("PATCH", repo+"/pulls/1", `{"state":"closed"}`).Want(200)
	f.other.Do("DELETE", repo+"/issues/comments/"+resultOf(comment, "commentId"), nil).Want(204)
	Check(t, f.execute(f.undoOf(pull)))
	Check(t, f.execute(f.undoOf(comment)))
	Equal(t, "writes", f.asked("PATCH")+f.asked("DELETE"), 0)
}

func TestAHiddenCommentIsNotADeletedOne(t *testing.T) {
	f := newFixture(t)
	f.write(openIssue, issueArgs)
	undo := f.undoOf(f.write(addComment, `{"number":1,"body":"Hello"}`))
	hidden := answer(404, `{"message":"Not Found"}`)
	f.once("/issues/comments/", hidden)
	Equal(t, "while its thread has it", f.verdict(undo), "absent")
	f.once("/issues/comments/", hidden)
	f.once("/issues/1/comments", hidden)
	Contains(t, f.verdict(undo), "cannot tell")
}

func TestAnUndoDoesNotTrustAResultThatAPersonGave(t *testing.T) {
	f := newFixture(t)
	a := f.plan(openIssue, issueArgs)
	f.other.Do("POST", repo+"/issues", postWith(a)).Want(201)
	a.Outcome.Result = jsontext.Value(`{"issueNumber":1}`)
	Fails(t, f.execute(f.undoOf(a)), "GITHUB_ACTOR_MISMATCH")

	comment := f.write(addComment, `{"number":1,"body":"Hello"}`)
	comment.Outcome.Result = jsontext.Value(`{"commentId":5}`)
	Fails(t, f.execute(f.undoOf(comment)), "not the 5 that its result names")

	a.Outcome.Result = jsontext.Value(`{}`)
	_, _, err := f.Compensate(a, nil)
	Fails(t, err, "the result has no prNumber, issueNumber or commentId")
}

func TestAMergeHasNoUndo(t *testing.T) {
	f := newFixture(t)
	f.write(openPull, pullArgs)
	_, _, err := f.Compensate(f.write(mergePull, `{"number":1}`), nil)
	Equal(t, "ErrNoUndo", errors.Is(err, connector.ErrNoUndo), true)
}
