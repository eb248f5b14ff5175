package githubconn

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/textdiff"
)

// comments is the [postKind] of comments on issues and pull requests.
type comments struct{}

func (comments) checkArguments(check *action.Checker, args arguments) {
	checkNotBlank(check, "body", args.Body)
}

func (comments) pin(context.Context, *job) error { return nil }

func (comments) describe(ctx context.Context, j *job) (action.Preview, error) {
	issue, err := call[issueReply](ctx, j, http.MethodGet, fmt.Sprint("issues/", j.Number), nil)
	if isMissing(err) {
		err = invalid.Under(invalid.Errorf("number", "%s has no issue or pull request %d", j.repository(), j.Number), "args")
	}
	return action.Preview{
		Summary: fmt.Sprintf("Comment on %s#%d, %q, which is %s", j.repository(), j.Number, issue.Title, issue.State),
		Diff:    textdiff.Of("comment", "", j.Body+"\n"),
	}, err
}

func (comments) create(ctx context.Context, j *job) (post, error) {
	comment, err := call[commentReply](ctx, j, http.MethodPost, fmt.Sprintf("issues/%d/comments", j.Number), fields{"body": j.Body})
	return commentPost(comment), err
}

func (comments) list(ctx context.Context, j *job, since time.Time) (listing, error) {
	filters := url.Values{}
	if !since.IsZero() {
		filters.Set("since", since.Format(time.RFC3339))
	}
	return readAll(ctx, j, fmt.Sprintf("issues/%d/comments", j.Number), filters, func(comment commentReply) (post, bool) {
		return commentPost(comment), true
	})
}

func (comments) result(_ *job, p post) *result {
	return &result{CommentID: p.id, URL: p.url, State: p.state}
}

func (c comments) get(ctx context.Context, j *job) (post, error) {
	comment, err := call[commentReply](ctx, j, http.MethodGet, fmt.Sprint("issues/comments/", j.Undoes), nil)
	if !hasStatus(err, http.StatusNotFound) {
		return commentPost(comment), err
	}
	// GitHub also answers 404 for what an account may not see. The comment is gone only if its thread can be read without it.
	thread, err := c.list(ctx, j, time.Time{})
	if err != nil {
		return post{}, err
	}
	for _, p := range thread.posts {
		if p.id == j.Undoes {
			return p, nil
		}
		if p.author == j.Author && j.marks(p.body) {
			return post{}, action.Changed("the write's comment is %d, and not the %d that its result names", p.id, j.Undoes)
		}
	}
	return post{id: j.Undoes, state: stateDeleted}, nil
}

func (comments) retract(ctx context.Context, j *job) (post, error) {
	_, err := j.api.send(ctx, http.MethodDelete, j.address(fmt.Sprint("issues/comments/", j.Undoes)), nil)
	return post{id: j.Undoes, state: stateDeleted}, err
}

func (comments) undoWords(j *job) (verb, name string) {
	return "Delete", fmt.Sprintf("comment %d on %s#%d", j.Undoes, j.repository(), j.Number)
}

func commentPost(comment commentReply) post {
	p := comment.post()
	p.id = comment.ID
	if n := comment.Reactions.TotalCount; n > 0 {
		p.additions = []string{"It has " + count(n, "reaction")}
	}
	return p
}
