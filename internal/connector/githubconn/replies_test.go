package githubconn

import (
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
)

func decoded[T any](t *testing.T, text string) (reply T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &reply, lenient); err != nil {
		t.Fatal(err)
	}
	return reply
}

// An undo stops for a person if there are any of these, and the double makes only some.
func TestAllThatPeopleAddToAPostIsRead(t *testing.T) {
	t.Parallel()
	pull := pullPost(decoded[pullReply](t, `{"number":1,"user":null,"body":"half a pair: \ud83d","labels":[{"name":"bug"}],
		"assignees":[{"login":"ann"}],"milestone":{"title":"v2"},"comments":1,"review_comments":2}`))
	comment := commentPost(decoded[commentReply](t, `{"id":1,"reactions":{"total_count":1}}`))
	issue := issuePost(decoded[issueReply](t, `{"number":1,"labels":[],"assignees":null,"milestone":null,"comments":0}`))
	got := slices.Concat(pull.additions, comment.additions, issue.additions)
	if want := []string{"Label: bug", "Assignee: ann", "Milestone: v2", "It has 3 comments", "It has 1 reaction"}; !slices.Equal(got, want) {
		t.Errorf("the additions are %q, want %q", got, want)
	}
}
