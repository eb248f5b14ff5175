package httpconn_test

import (
	"fmt"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

const restorable = `{"name":"a","level":1,"tags":["x","y"],"note":"","owner":null,"size":5}`

func restoring(t *testing.T, s *script, method string, more string) *fixture {
	return s.operation(t, method, "/things/{args.key}", `before: {path: "/things/{args.key}"}`, "body: [name, level, tags, note, owner, size, other]",
		`undo: {method: `+method+`, path: "/things/{args.key}", restore: [name, level, tags, note, owner], restore_empty: [owner]`+more+`}`)
}

func TestRestorePutsBackWhatTheWriteChanged(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ method, sets, result, want string }{
		{"PATCH", `"level":2`, `{}`, `{"level":1}`},
		{"PATCH", `"owner":"bo","note":"","size":5`, `{}`, `{"note":"","owner":null,"size":5}`},
		// The service has cleared what was left out.
		{"PATCH", `"level":2`, `{"name":"a","level":2,"tags":[],"size":6}`, `{"level":1,"tags":["x","y"]}`},
		{"PUT", `"level":2`, `{}`, `{"level":1,"name":"a","note":"","tags":["x","y"]}`},
		{"PATCH", `"note":"text"`, `{}`, ""},
		{"PATCH", `"size":6`, `{}`, ""},
		{"PATCH", `"level":2,"other":1`, `{}`, ""},
		{"PATCH", `"name":"b"`, `{}`, ""},
	} {
		s := newScript(t)
		f := restoring(t, s, c.method, "")
		s.answer(reply{body: restorable}, reply{body: c.result})
		done := f.write(`{"key":"a",` + c.sets + `}`)
		Equal(t, "whether "+c.sets+" can be undone", fmt.Sprint(done.Preview.CanUndo, done.Plan.Undoable), fmt.Sprint(c.want != "", c.want != ""))
		if c.want != "" {
			s.answer(reply{body: restorable}, reply{})
			_, err := f.Execute(t.Context(), f.undo(done, ""))
			Check(t, err)
			_, request := s.last()
			Equal(t, "the undo of "+c.sets, request, c.method+" /things/a "+c.want)
		}
	}
}

func TestARestoreThatTheServiceIgnoresIsNoSuccess(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	f := restoring(t, s, "PATCH", "")
	s.answer(reply{body: restorable}, reply{})
	undo := f.undo(f.write(`{"key":"a","level":2,"tags":["z"]}`), "")
	for answer, isApplied := range map[string]bool{`{"level":2}`: false, `{"tags":["x","z"]}`: false, `{"level":1,"tags":["y","x"]}`: true, `[]`: true, ``: true} {
		s.answer(reply{}, reply{body: answer})
		_, err := f.Execute(t.Context(), undo)
		Equal(t, "whether "+answer+" is a success", err == nil, isApplied)
	}
}

func TestAnUndoThatIsNotReviewedWorksButRulesDoNotCountOnIt(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	for _, reviewed := range []bool{false, true} {
		s.answer(reply{body: restorable}, reply{})
		done := restoring(t, s, "PATCH", fmt.Sprint(", reviewed: ", reviewed)).write(`{"key":"a","level":2}`)
		Equal(t, "undoable", done.Plan.Undoable, reviewed)
		Equal(t, "canUndo", done.Preview.CanUndo, true)
		Equal(t, "the warning", strings.Contains(fmt.Sprint(done.Preview.Warnings), "not been reviewed"), !reviewed)
	}
}

func TestAListIsPutBackOnlyWholeAndOnlyIfTheWriteChangedIt(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	f := s.operation(t, "POST", "/tags", "before: {path: /tags, list: true}", "undo: {method: DELETE, path: /tags, body: [name]}")
	s.answer(reply{body: `["a"]`, link: `</tags?page=2>; rel="next"`}, reply{})
	paged := f.plan(`{"name":"b"}`).Preview
	Equal(t, "canUndo", paged.CanUndo, false)
	Contains(t, fmt.Sprint(paged.Warnings), "more than one page")

	for _, c := range []struct{ before, after, want string }{
		{`null`, `["b"]`, `DELETE /tags {"name":"b"}`}, {`["a"]`, `["a","b"]`, `DELETE /tags {"name":"b"}`}, {`["b"]`, `["b"]`, ""}, {`["a","b"]`, `["b","a"]`, ""},
	} {
		s.answer(reply{body: c.before}, reply{})
		done := f.plan(`{"name":"b"}`)
		Equal(t, "undoable", done.Plan.Undoable, true)
		s.answer(reply{body: c.after}, reply{})
		done.Outcome.Result = []byte("{}")
		f.settle(done, done.Outcome)
		undo := f.undo(done, "")
		if _, err := f.Preview(t.Context(), undo); c.want == "" {
			Fails(t, err, "nothing of the write")
			continue
		}
		Equal(t, "why it needs a person", undo.Plan.Caution+undo.Plan.Change.Drift, "")
		_, err := f.Execute(t.Context(), undo)
		Check(t, err)
		_, request := s.last()
		Equal(t, "the undo", request, c.want)
	}
}
