package githubconn

import (
	"context"
	"fmt"
	"time"

	"writ.example/writ/internal/action"
)

// clockMargin is how far GitHub's clock may be behind the gateway's.
const clockMargin = 5 * time.Minute

// A post is a pull request, an issue or a comment, as GitHub has it now.
type post struct {
	// id is the number of a pull request or an issue, or the id of a comment.
	id                  int64
	author              int64
	url, title, body    string
	head, base, headSHA string
	state               string
	merged, reopened    bool
	// additions describes what no write of Writ's puts on a post, such as labels and replies.
	additions []string
	created   time.Time
}

// A post's states. The first two are GitHub's.
const (
	stateOpen    = "open"
	stateClosed  = "closed"
	stateDeleted = "deleted"
)

func (r postReply) post() post {
	return post{author: r.User.accountID(), url: r.HTMLURL, body: r.Body, created: r.CreatedAt}
}

func (r threadReply) post() post {
	p := r.postReply.post()
	p.id, p.title, p.state = int64(r.Number), r.Title, r.State
	for _, label := range r.Labels {
		p.additions = append(p.additions, "Label: "+label.Name)
	}
	for _, user := range r.Assignees {
		p.additions = append(p.additions, "Assignee: "+user.Login)
	}
	if r.Milestone != nil {
		p.additions = append(p.additions, "Milestone: "+r.Milestone.Title)
	}
	if r.Comments > 0 {
		p.additions = append(p.additions, "It has "+count(r.Comments, "comment"))
	}
	return p
}

// says reports whether the post has the text and branches that the job sends.
func (p post) says(j *job) bool {
	return sameText(p.title, j.Title) && sameText(p.body, j.Body) && p.head == j.Head && p.base == j.Base
}

// A postKind is what differs between pull requests, issues and comments.
type postKind interface {
	checkArguments(*action.Checker, arguments)
	// pin reads what the approval is for into the target, or if that is there, checks that it still holds.
	pin(context.Context, *job) error
	describe(context.Context, *job) (action.Preview, error)
	create(context.Context, *job) (post, error)
	// list returns at least those posts, made after since, that could be the job's.
	list(ctx context.Context, j *job, since time.Time) (listing, error)
	result(*job, post) *result

	// get and retract act on the post that an undo is for, and undoWords says what retract does to it.
	get(context.Context, *job) (post, error)
	retract(context.Context, *job) (post, error)
	undoWords(*job) (verb, name string)
}

// A creation is the write that makes a post.
type creation struct{ postKind }

func (c creation) preview(ctx context.Context, j *job) (action.Preview, error) {
	preview, err := c.describe(ctx, j)
	preview.CanUndo = true
	return preview, err
}

// prepare looks for the marker first: a gateway restored from a backup may not know that it has sent this.
func (c creation) prepare(ctx context.Context, j *job) (*result, error) {
	earlier, _, err := c.find(ctx, j)
	switch {
	case err != nil:
		return nil, err
	case earlier == nil:
		return nil, c.pin(ctx, j)
	case !earlier.says(j):
		return nil, conflict(earlier)
	}
	return c.result(j, *earlier), nil
}

func (c creation) send(ctx context.Context, j *job) (*result, error) {
	made, err := c.create(ctx, j)
	if err != nil {
		return nil, err
	}
	if made.id == 0 {
		return nil, errUnreadable
	}
	return c.result(j, made), nil
}

func (c creation) lookUp(ctx context.Context, j *job) (*result, error) {
	found, all, err := c.find(ctx, j)
	if err == nil && found == nil && all.pages > 1 {
		// A deletion between two pages moves an item back, to a page that has been read.
		found, all, err = c.find(ctx, j)
	}
	sentAfter := j.action.Attempt.StartedAt.Std().Add(-clockMargin)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, absence(j, all, sentAfter)
	// Bots and people edit a new post at once. An old one with other text is another write's.
	case !found.says(j) && found.created.Before(sentAfter):
		return nil, conflict(found)
	}
	return c.result(j, *found), nil
}

// find returns the post that has the job's marker and author, or nil. Anyone can copy a marker.
func (c creation) find(ctx context.Context, j *job) (found *post, all listing, err error) {
	if all, err = c.list(ctx, j, j.action.CreatedAt.Std().Add(-clockMargin)); err != nil {
		return nil, all, err
	}
	for _, p := range all.posts {
		if p.author != j.Author || !j.marks(p.body) {
			continue
		}
		if found != nil {
			return nil, all, action.Errorf(codeMultiMarker, "both %s and %s have this action's marker", found.url, p.url)
		}
		found = &p
	}
	return found, all, nil
}

// absence returns [action.ErrAbsent] if a listing without the job's post shows that it was never made.
func absence(j *job, all listing, sentAfter time.Time) error {
	if all.clockLag > clockMargin-time.Minute {
		return fmt.Errorf("GitHub's clock is %s behind the gateway's, so its list may leave the write out", all.clockLag.Round(time.Second))
	}
	for _, p := range all.posts {
		switch {
		case p.created.Before(sentAfter):
		case p.author == j.Author && !anyMarker.MatchString(p.body):
			return fmt.Errorf("%s is new and by the connector's account, and may be the write with its marker edited out", p.url)
		case p.author == 0 && j.marks(p.body):
			return action.Errorf(codeActorMismatch, "%s has this action's marker, and its author's account is gone", p.url)
		}
	}
	return action.ErrAbsent
}

func conflict(p *post) error {
	return action.Errorf(codeConflict, "%s has the marker of this idempotencyKey, and other content", p.url)
}
