package githubconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
)

// A rebase makes no commit of its own, so it can carry neither marker nor requester.
const rebase = "rebase"

// merge is the write that merges a pull request. Its marker goes in the new commit's message.
type merge struct{}

func (merge) checkArguments(check *action.Checker, args arguments) {
	const unused = "cannot be given for a rebase, which makes no commit of its own"
	check.That("title", args.Method != rebase || args.Title == "", unused)
	check.That("body", args.Method != rebase || args.Body == "", unused)
}

func (m merge) pin(ctx context.Context, j *job) error {
	pull, err := m.mergeable(ctx, j)
	if err != nil {
		return err
	}
	j.Head, j.Base, j.HeadSHA = pull.Head.Label, pull.Base.Ref, pull.Head.SHA
	j.Stacked = pull.Stack != nil
	if j.Method = cmp.Or(j.Method, "merge"); j.Method == rebase {
		j.Body = ""
	}
	return nil
}

func (merge) get(ctx context.Context, j *job) (pullReply, error) {
	pull, err := call[pullReply](ctx, j, http.MethodGet, fmt.Sprint("pulls/", j.Number), nil)
	// Without a head commit to send, GitHub would merge whatever is there.
	if err == nil && (pull.Number != j.Number || pull.Head.SHA == "") {
		err = errUnreadable
	}
	return pull, err
}

// mergeable returns the pull request if it is open, and has whatever the target pins so far.
func (m merge) mergeable(ctx context.Context, j *job) (pullReply, error) {
	pull, err := m.get(ctx, j)
	switch p := pullPost(pull); {
	case isMissing(err):
		return pull, invalid.Under(invalid.Errorf("number", "%s has no pull request %d", j.repository(), j.Number), "args")
	case err != nil:
		return pull, err
	case p.merged:
		return pull, action.Changed("pull request %d has already been merged", j.Number)
	case p.state != stateOpen:
		return pull, action.Changed("pull request %d is closed", j.Number)
	case j.HeadSHA != "" && p.headSHA != j.HeadSHA:
		return pull, action.Changed("the head of pull request %d is %s, not %s", j.Number, short(p.headSHA), short(j.HeadSHA))
	case j.Base != "" && p.base != j.Base:
		return pull, action.Changed("the base of pull request %d is %s, not %s", j.Number, p.base, j.Base)
	case pull.Stack != nil:
		return pull, checkStacked(ctx, j, pull)
	}
	return pull, nil
}

func (m merge) preview(ctx context.Context, j *job) (action.Preview, error) {
	pull, err := m.get(ctx, j)
	if err != nil {
		return action.Preview{}, err
	}
	preview, _, err := j.previewChanges(ctx, "number", fmt.Sprintf("Merge (method %s) pull request %s#%d, %q", j.Method, j.repository(), j.Number, pull.Title))
	warn := func(applies bool, warning string) {
		if applies {
			preview.Warnings = append(preview.Warnings, warning)
		}
	}
	warn(pull.Draft, "It is a draft, which GitHub does not merge.")
	warn(pull.Mergeable != nil && !*pull.Mergeable, "GitHub says that it cannot be merged as it stands.")
	warn(pull.MergeableState == "blocked", "The branch's rules block it. An account that may bypass them will merge it all the same.")
	warn(j.Stacked, "It is the lowest of a stack. GitHub then rebases the pull requests above it, which rewrites their branches.")
	warn(j.Method == rebase, "A rebase carries no marker and does not name the requester. If its reply is lost, a person may have to resolve it.")
	return preview, err
}

// prepare is for the base and the stack, which the request cannot pin as it does the head.
func (m merge) prepare(ctx context.Context, j *job) (*result, error) {
	pull, err := m.mergeable(ctx, j)
	if err == nil && j.Stacked != (pull.Stack != nil) {
		err = action.Changed("pull request %d has joined or left a stack", j.Number)
	}
	return nil, err
}

// A mergeRequest leaves out what is empty, for which GitHub has defaults.
type mergeRequest struct {
	SHA     string `json:"sha"`
	Method  string `json:"merge_method"`
	Title   string `json:"commit_title,omitzero"`
	Message string `json:"commit_message,omitzero"`
	// Action is only for a merge in the background.
	Action string `json:"merge_action,omitzero"`
}

func (m merge) send(ctx context.Context, j *job) (*result, error) {
	request := mergeRequest{SHA: j.HeadSHA, Method: j.Method, Title: j.Title, Message: j.Body}
	if j.Stacked {
		return m.sendStacked(ctx, j, request)
	}
	reply, err := call[mergeReply](ctx, j, http.MethodPut, fmt.Sprintf("pulls/%d/merge", j.Number), request)
	switch {
	case hasStatus(err, http.StatusConflict):
		return nil, action.Changed("pull request %d was not merged at %s: %v", j.Number, short(j.HeadSHA), err)
	case err != nil:
		return nil, err
	case !reply.Merged:
		return nil, errUnreadable
	}
	return m.result(j, reply.SHA), nil
}

func (m merge) lookUp(ctx context.Context, j *job) (*result, error) {
	made, err := m.find(ctx, j)
	if j.Stacked && errors.Is(err, action.ErrAbsent) {
		return nil, errMayStillMerge
	}
	return made, err
}

// find relies on a pull request's being merged only once: any other merge shows that this one was not applied.
func (m merge) find(ctx context.Context, j *job) (*result, error) {
	pull, err := m.get(ctx, j)
	if err != nil {
		return nil, err
	}
	switch merger := pull.MergedBy.accountID(); {
	case !pull.Merged, merger != 0 && merger != j.Author:
		return nil, action.ErrAbsent
	case merger == 0 || pull.MergeCommitSHA == "":
		return nil, errors.New("the pull request is merged, but GitHub does not say by whom, or in which commit")
	case j.Method == rebase:
		return nil, errors.New("the connector's account merged the pull request, but a rebase has no marker to show that it was this action")
	}
	commit, err := call[commitReply](ctx, j, http.MethodGet, "git/commits/"+url.PathEscape(pull.MergeCommitSHA), nil)
	switch {
	case err != nil:
		return nil, err
	case commit.SHA != pull.MergeCommitSHA:
		return nil, errUnreadable
	case !j.marks(commit.Message):
		return nil, action.ErrAbsent
	}
	return m.result(j, commit.SHA), nil
}

func (merge) result(j *job, mergeSHA string) *result {
	return &result{PRNumber: int64(j.Number), State: "merged", Base: j.Base, HeadSHA: j.HeadSHA, MergeSHA: mergeSHA}
}
