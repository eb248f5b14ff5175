package githubconn

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
)

// pulls is the [postKind] of pull requests.
type pulls struct{}

// notABranch finds what git allows in no branch's name. A colon would name another repository's branch.
var notABranch = regexp.MustCompile(`^$|[\p{Z}\p{Cc}:~^?*\[\\]|\.\.|@\{|//|^[./-]|/\.|[./]$`)

func (pulls) checkArguments(check *action.Checker, args arguments) {
	const rule = "must be the name of a branch of this repository"
	checkNotBlank(check, "title", args.Title)
	check.That("head", !notABranch.MatchString(args.Head), rule)
	check.That("base", !notABranch.MatchString(args.Base), rule)
	check.That("base", args.Base != args.Head, "must differ from head")
}

func (pulls) pin(ctx context.Context, j *job) error {
	sha, err := j.tipOf(ctx, "head", j.Head)
	if err != nil {
		return err
	}
	if j.HeadSHA != "" && j.HeadSHA != sha {
		return action.Changed("%s has moved from %s to %s", j.Head, short(j.HeadSHA), short(sha))
	}
	j.HeadSHA = sha
	return nil
}

// tipOf returns the commit that a branch is at. field is the argument that leads to the branch.
func (j *job) tipOf(ctx context.Context, field, name string) (string, error) {
	branch, err := call[branchReply](ctx, j, http.MethodGet, "branches/"+url.PathEscape(name), nil)
	switch {
	case isMissing(err):
		return "", invalid.Under(invalid.Errorf(field, "%s has no branch %s", j.repository(), name), "args")
	case err != nil:
		return "", err
	case branch.Name == "" || branch.Commit.SHA == "" && branch.Commit.ID == "":
		return "", errUnreadable
	// An alias such as refs/heads/main would escape a rule about main, and a lookup's filter.
	case branch.Name != name:
		return "", invalid.Under(invalid.Errorf(field, "must spell the branch as GitHub does: %s", branch.Name), "args")
	}
	return cmp.Or(branch.Commit.SHA, branch.Commit.ID), nil
}

func (pulls) describe(ctx context.Context, j *job) (action.Preview, error) {
	what := "a pull request"
	if j.Draft {
		what = "a draft pull request"
	}
	preview, commits, err := j.previewChanges(ctx, "base", fmt.Sprintf("Open %s in %s, %q", what, j.repository(), j.Title))
	if err == nil && commits == 0 {
		err = invalid.Under(invalid.Errorf("head", "has no commit that %s lacks", j.Base), "args")
	}
	return preview, err
}

func (pulls) create(ctx context.Context, j *job) (post, error) {
	pull, err := call[pullReply](ctx, j, http.MethodPost, "pulls", fields{"title": j.Title, "body": j.Body, "head": j.Head, "base": j.Base, "draft": j.Draft})
	return pullPost(pull), err
}

// list does not filter by base, which can be changed.
func (pulls) list(ctx context.Context, j *job, _ time.Time) (listing, error) {
	filters := url.Values{"state": {"all"}, "head": {j.Owner + ":" + j.Head}}
	return readAll(ctx, j, "pulls", filters, func(pull pullReply) (post, bool) {
		p := pullPost(pull)
		return p, p.head == j.Head || j.marks(p.body)
	})
}

func (pulls) result(_ *job, p post) *result {
	return &result{PRNumber: p.id, URL: p.url, State: p.state, Head: p.head, Base: p.base, HeadSHA: p.headSHA}
}

func (pulls) get(ctx context.Context, j *job) (post, error) {
	pull, err := call[pullReply](ctx, j, http.MethodGet, fmt.Sprint("pulls/", j.Undoes), nil)
	return pullPost(pull), err
}

func (pulls) retract(ctx context.Context, j *job) (post, error) {
	pull, err := call[pullReply](ctx, j, http.MethodPatch, fmt.Sprint("pulls/", j.Undoes), fields{"state": stateClosed})
	return pullPost(pull), err
}

func (pulls) undoWords(j *job) (verb, name string) {
	return "Close", fmt.Sprintf("pull request %s#%d", j.repository(), j.Undoes)
}

func pullPost(pull pullReply) post {
	pull.Comments += pull.ReviewComments
	p := pull.post()
	p.head, p.base, p.headSHA, p.merged = pull.Head.Ref, pull.Base.Ref, pull.Head.SHA, pull.Merged
	return p
}
