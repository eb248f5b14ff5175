package githubconn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
)

// GitHub merges a stacked pull request only in the background, and with all that are below it.
// The request pins just one head commit, so only the lowest can be merged as it was approved.

const (
	backgroundMergePath = "/merge-async"
	firstPoll           = 50 * time.Millisecond
	longestPoll         = time.Second
)

// errMayStillMerge replaces absence: GitHub sets no limit on how long such a merge takes.
var errMayStillMerge = errors.New("GitHub merges a stacked pull request in the background, and does not show this merge so far")

// checkStacked refuses a stacked pull request that GitHub would not merge, or not alone.
func checkStacked(ctx context.Context, j *job, pull pullReply) error {
	refuse := func(why string) error {
		return invalid.Under(invalid.Errorf("number", "pull request %d is in a stack, and %s", j.Number, why), "args")
	}
	base := pull.Base.Ref
	switch state := pull.MergeableState; {
	case base != pull.Stack.Base.Ref:
		return refuse("GitHub would also merge those below it, at commits that an approval cannot pin; merge them first, from the lowest")
	case pull.Draft:
		return refuse("is a draft")
	case pull.Mergeable != nil && !*pull.Mergeable:
		return refuse("GitHub says that it cannot be merged as it stands")
	case state == "blocked" || state == "behind":
		return refuse(fmt.Sprintf("does not meet the rules of %s yet, which Writ does not bypass for a stack", base))
	}
	err := eachPage(ctx, j, "rules/branches/"+url.PathEscape(base), url.Values{}, func(rules []ruleReply, _ http.Header) error {
		if slices.Contains(rules, ruleReply{Type: "merge_queue"}) {
			return refuse(base + " takes merges only from its queue, which would drop Writ's marker")
		}
		return nil
	})
	// These are the answers for a repository whose plan has no rulesets.
	if hasStatus(err, http.StatusForbidden, http.StatusNotFound) {
		return nil
	}
	return err
}

// sendStacked asks for the merge, and waits for it as long as the attempt may take.
func (m merge) sendStacked(ctx context.Context, j *job, request mergeRequest) (*result, error) {
	request.Action = "direct_merge"
	reply, err := call[backgroundMergeReply](ctx, j, http.MethodPut, fmt.Sprint("pulls/", j.Number, backgroundMergePath), request)
	switch status := reply.Status; {
	case hasStatus(err, http.StatusConflict):
		return nil, action.Changed("pull request %d was not merged at %s: %v", j.Number, short(j.HeadSHA), err)
	case err != nil:
		return nil, err
	// An answer at once is about somebody else's request.
	case status == "merged" || status == "enqueued":
		return nil, action.Changed("pull request %d has already been %s", j.Number, status)
	case reply.Details.UUID == "":
		return nil, errUnreadable
	}
	return m.awaitStacked(ctx, j, url.PathEscape(reply.Details.UUID))
}

// awaitStacked keeps only the text of a failed read, so that its fate cannot be taken for that of the merge.
func (m merge) awaitStacked(ctx context.Context, j *job, id string) (*result, error) {
	why := "it is still pending"
	for pause := firstPoll; ; pause = min(2*pause, longestPoll) {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %s", action.ErrAccepted, why)
		case <-time.After(pause):
		}
		reply, err := call[backgroundMergeReply](ctx, j, http.MethodGet, fmt.Sprintf("pulls/%d%s/%s", j.Number, backgroundMergePath, id), nil)
		switch details := reply.Details; {
		case err != nil && ctx.Err() == nil:
			why = err.Error()
		case reply.Status == "merged" && details.SHA != "":
			return m.result(j, details.SHA), nil
		case reply.Status == "failed":
			return nil, action.Errorf(action.CodeTargetRefused, "GitHub did not merge pull request %d: %s", j.Number, details.Message)
		}
	}
}
