package githubconn

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/textdiff"
)

// issues is the [postKind] of issues.
type issues struct{}

func (issues) checkArguments(check *action.Checker, args arguments) {
	checkNotBlank(check, "title", args.Title)
}

func (issues) pin(context.Context, *job) error { return nil }

func (issues) describe(_ context.Context, j *job) (action.Preview, error) {
	return action.Preview{
		Summary: fmt.Sprintf("Open an issue in %s, %q", j.repository(), j.Title),
		Diff:    textdiff.Of("issue", "", j.Body+"\n"),
	}, nil
}

func (issues) create(ctx context.Context, j *job) (post, error) {
	issue, err := call[issueReply](ctx, j, http.MethodPost, "issues", fields{"title": j.Title, "body": j.Body})
	return issuePost(issue), err
}

// list does not filter by creator, whose name can be changed. GitHub lists pull requests among the issues.
func (issues) list(ctx context.Context, j *job, since time.Time) (listing, error) {
	filters := url.Values{"state": {"all"}, "since": {since.Format(time.RFC3339)}}
	return readAll(ctx, j, "issues", filters, func(issue issueReply) (post, bool) {
		return issuePost(issue), issue.PullRequest == nil
	})
}

func (issues) result(_ *job, p post) *result {
	return &result{IssueNumber: p.id, URL: p.url, State: p.state}
}

func (issues) get(ctx context.Context, j *job) (post, error) {
	issue, err := call[issueReply](ctx, j, http.MethodGet, fmt.Sprint("issues/", j.Undoes), nil)
	return issuePost(issue), err
}

func (issues) retract(ctx context.Context, j *job) (post, error) {
	issue, err := call[issueReply](ctx, j, http.MethodPatch, fmt.Sprint("issues/", j.Undoes), fields{"state": stateClosed, "state_reason": "not_planned"})
	return issuePost(issue), err
}

func (issues) undoWords(j *job) (verb, name string) {
	return "Close", fmt.Sprintf("issue %s#%d", j.repository(), j.Undoes)
}

func issuePost(issue issueReply) post {
	p := issue.post()
	p.reopened = issue.StateReason == "reopened"
	return p
}
